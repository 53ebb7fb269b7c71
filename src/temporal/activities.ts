import type * as Sdk from "@temporalio/activity";
import type { AgentRunOptions } from "../agent/options.ts";
import {
  APIConnectionError,
  APIStatusError,
  APITimeoutError,
  ConfigError,
  describeStop,
  errorCode,
  errorMessage,
} from "../core/errors.ts";
import type { Outcome } from "../core/outcome.ts";
import { didYouMean, excerpt } from "../core/text.ts";
import { queuedId } from "../journal/backend.ts";
import { NO_USAGE } from "../journal/budget.ts";
import { failedToStart } from "../journal/drive.ts";
import { readPast } from "../journal/journal.ts";
import type { Past } from "../journal/past.ts";
import type { Store } from "../journal/store.ts";
import { reviveError } from "../journal/stored-error.ts";
import { record, text } from "../providers/wire-values.ts";
import type { Activities, Driven, Order } from "./protocol.ts";
import type { Site } from "./site.ts";

/** A cancellation arrives as the answer to a heartbeat. */
export const HEARTBEAT_MS = 1000;
/** How long a provider's outage is sat out: with Temporal's backoff, about four minutes. */
const MAX_OUTAGE_ATTEMPTS = 10;
const NOT_THE_RUNS_FAULT = /^(run_busy|session_busy|folder_busy|run_taken_over|store_(failed|locked|full|closed))$/;

export function createActivities(sdk: typeof Sdk, site: Site): Activities {
  const beating = async <T>(work: (context: Sdk.Context) => Promise<T>): Promise<T> => {
    const context = sdk.Context.current();
    const timer = setInterval(() => context.heartbeat(), HEARTBEAT_MS / 2);
    return work(context).finally(() => clearInterval(timer));
  };
  return {
    agentliteDrive: (order) =>
      beating(async ({ cancellationSignal: signal, info: { attempt } }) => {
        if (await isDone(site.store, order.runId)) return { status: "done" };
        // A later attempt means that Temporal has given up on the last worker, which may still look alive to the store.
        const outcome = await drive(site, order, { signal, takesOver: attempt > 1 });
        // If it is this worker that is going, and not the run, Temporal hands the run to another.
        if (outcome.status !== "done") signal.throwIfAborted();
        const code = outcome.status === "failed" ? (errorCode(outcome.error) ?? "failed") : "";
        const mayPass = outcome.status === "failed" && attempt < MAX_OUTAGE_ATTEMPTS && isOutage(outcome.error);
        if (mayPass || NOT_THE_RUNS_FAULT.test(code)) throw sdk.ApplicationFailure.retryable(code, code);
        if (outcome.status === "failed" && !(await site.store.backend.run(order.runId)))
          // A listener's error has no run left to fail.
          tellOfRefusal(site, order, code).catch(() => {});
        await unqueue(site.store, order.runId);
        return report(site.store, outcome);
      }),
    agentliteAbandon: (order) =>
      beating(async () => {
        const row = await site.store.backend.run(order.runId);
        if (row?.status !== "stopped") await drive(site, order, { signal: AbortSignal.abort(), takesOver: true });
        await unqueue(site.store, order.runId);
      }),
  };
}

async function isDone(store: Store, runId: string): Promise<boolean> {
  // If the store is down, driving the run finds that out.
  const row = await Promise.resolve(store.backend.run(runId)).catch(() => undefined);
  if (row?.status === "done") await unqueue(store, runId);
  return row?.status === "done";
}

/** A run that could not even begin has made no event, and is in no store. */
async function tellOfRefusal({ onEvent }: Site, { runId, program: source }: Order, code: string): Promise<void> {
  return onEvent?.({ type: "run_end", status: "failed", code, usage: NO_USAGE, runId, path: "", source, depth: 0 });
}

async function drive(site: Site, { runId, program, budget }: Order, how: AgentRunOptions): Promise<Outcome<unknown>> {
  const { store, programs, deps, onEvent } = site;
  try {
    const isNew = !(await store.backend.run(runId));
    const { header } = await readPast(store.backend, isNew ? queuedId(runId) : runId);
    const { input, session } = header;
    // A run stays with the program that it was first submitted to.
    const name = isNew ? header.name : text(record(header.options).submitted) || program;
    if (!Object.hasOwn(programs, name)) {
      const hint = didYouMean(name, Object.keys(programs)) || ` It has ${Object.keys(programs).join(", ")}.`;
      throw new ConfigError("unknown_program", `The worker has no program "${excerpt(name, 80)}".${hint}`);
    }
    // An agent serves many runs, so none of them may use its own history.
    const conversation = session === undefined ? { history: [] } : { session };
    const options: AgentRunOptions = {
      ...how,
      ...conversation,
      store,
      runId,
      budget,
      deps,
      onEvent,
      setup: { submitted: name },
      answerToStore: (state) => state,
    };
    // A program checks its own input.
    return await programs[name]!.start(input as never, options as never).outcome;
  } catch (error) {
    return failedToStart(error, { runId });
  }
}

async function report({ backend }: Store, outcome: Outcome<unknown>): Promise<Driven> {
  switch (outcome.status) {
    case "done":
      return { status: "done" };
    case "paused": {
      const wakeAt = Math.min(...outcome.waits.map(({ deadline = Infinity }) => deadline));
      return { status: "paused", ...(wakeAt < Infinity && { wakeAt }) };
    }
    case "stopped":
      return { status: "stopped", code: outcome.reason, message: describeStop(outcome.reason) };
    case "failed": {
      const code = errorCode(outcome.error) ?? "failed";
      const row = await backend.run(outcome.runId);
      const isStored = row && storedFailure(await readPast(backend, row.id), code);
      // The message may quote the transcript, so Temporal gets it only where the store does not have it.
      return {
        status: "failed",
        code,
        message: isStored ? "The store has the error." : excerpt(errorMessage(outcome.error), 500),
      };
    }
  }
}

/** The error that the run last ended with, if it has this code. */
export function storedFailure({ ending }: Past, code: string): Error | undefined {
  return ending?.status === "failed" && (ending.error.code ?? "failed") === code
    ? reviveError(ending.error)
    : undefined;
}

/** Says whether the run was queued. */
export async function unqueue({ backend }: Store, runId: string): Promise<boolean> {
  return backend.deleteRun({ runId: queuedId(runId), epoch: 1 });
}

function isOutage(error: Error): boolean {
  if (error instanceof APIStatusError) return error.statusCode === 429 || error.statusCode >= 500;
  return error instanceof APIConnectionError || error instanceof APITimeoutError;
}
