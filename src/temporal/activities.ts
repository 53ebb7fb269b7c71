import type * as Sdk from "@temporalio/activity";
import {
  type AgentRunOptions,
  APIConnectionError,
  APIStatusError,
  APITimeoutError,
  ConfigError,
  type Outcome,
  type RunEvent,
  type Store,
} from "../index.ts";
import {
  describeStop,
  didYouMean,
  errorCode,
  errorMessage,
  excerpt,
  noteKeysInEnvironment,
  record,
  text,
} from "../core/internal.ts";
import {
  failedToStart,
  type Header,
  keyMissing,
  Masking,
  nextMove,
  NO_USAGE,
  type Past,
  queuedId,
  readHeader,
  readPast,
  reviveError,
  unqueue,
} from "../runs/internal.ts";
import { type Activities, type Driven, type Order, WAKE } from "./protocol.ts";
import type { WorkerSetup } from "./worker-setup.ts";

/** A cancellation arrives as the answer to a heartbeat. */
export const HEARTBEAT_MS = 1000;
/** How long a provider's outage is sat out: with Temporal's backoff, about four minutes. */
const MAX_OUTAGE_ATTEMPTS = 10;
const NOT_THE_RUNS_FAULT = /^(run_busy|session_busy|folder_busy|run_taken_over|store_(failed|locked|full|closed))$/;

export function createActivities(sdk: typeof Sdk, worker: WorkerSetup): Activities {
  const beating = async <T>(work: (context: Sdk.Context) => Promise<T>): Promise<T> => {
    const context = sdk.Context.current();
    const timer = setInterval(() => context.heartbeat(), HEARTBEAT_MS / 2);
    return work(context).finally(() => clearInterval(timer));
  };
  return {
    agentliteDrive: (order) =>
      beating(async (context) => {
        const {
          cancellationSignal: signal,
          info: { attempt },
        } = context;
        const ended = await finalEnding(worker.store, order.runId);
        if (ended) return ended;
        const heldBack = await waitInQueue(worker.store, order.runId, context);
        if (heldBack) return heldBack;
        let waking: Promise<void> | undefined;
        const onEvent = (event: RunEvent): void => {
          const hasSession = event.type === "run_start" && event.depth === 0 && event.session !== undefined;
          if (hasSession) waking ??= wakeRunBefore(worker.store, order.runId, context);
          return worker.onEvent?.(event);
        };
        // A later attempt means that Temporal has given up on the last worker, which may still look alive to the store.
        const outcome = await drive(worker, order, { signal, onEvent, takeOver: attempt > 1 });
        await waking;
        // If it is this worker that is going, and not the run, Temporal hands the run to another.
        if (outcome.status !== "done") signal.throwIfAborted();
        const code = outcome.status === "failed" ? (errorCode(outcome.error) ?? "failed") : "";
        const mayPass = outcome.status === "failed" && attempt < MAX_OUTAGE_ATTEMPTS && isOutage(outcome.error);
        if (mayPass || NOT_THE_RUNS_FAULT.test(code)) throw sdk.ApplicationFailure.retryable(code, code);
        if (outcome.status === "failed" && !(await worker.store.backend.run(order.runId)))
          // A listener's error has no run left to fail.
          tellOfRefusal(worker, order, code).catch(() => {});
        await unqueue(worker.store.backend, order.runId);
        return report(worker.store, outcome);
      }),
    agentliteAbandon: (order) =>
      beating(async () => {
        const row = await worker.store.backend.run(order.runId);
        // To begin the run of a message that still waits for its session would end the run that it waits for.
        const hasNothingToEnd = row ? row.status === "stopped" : await queuedHeader(worker.store, order.runId);
        if (!hasNothingToEnd) await drive(worker, order, { signal: AbortSignal.abort(), takeOver: true });
        await unqueue(worker.store.backend, order.runId);
      }),
  };
}

/** How the run has ended, if nothing can take it further: it is done, or its session has had a new message. */
async function finalEnding(store: Store, runId: string): Promise<Driven | undefined> {
  const { backend } = store;
  try {
    const row = await backend.run(runId);
    const hasSession = row?.status === "stopped" && row.session !== undefined;
    const isSuperseded = hasSession && (await backend.session(row.session))?.runId !== runId;
    if (row?.status !== "done" && !isSuperseded) return undefined;
    await unqueue(backend, runId);
    if (row.status === "done") return { status: "done" };
    const { ending } = await readPast(backend, runId);
    const reason = ending?.status === "stopped" ? ending.reason : "cancelled";
    return { status: "stopped", code: reason, message: describeStop(reason) };
  } catch {
    // If the store is down, driving the run finds that out.
    return undefined;
  }
}

/** Says how long a message waits for its session, unless it is its turn. Its workflow sleeps, so it holds no worker. */
async function waitInQueue(store: Store, runId: string, context: Sdk.Context): Promise<Driven | undefined> {
  const queued = await queuedHeader(store, runId);
  if (!queued) return undefined;
  const move = await nextMove(store.backend, runId, queued);
  if (move.kind === "start" || move.kind === "gone") return undefined;
  if (move.kind === "joined") return { status: "done" };
  // That run may have no workflow, and then this one goes on waiting for it.
  if (move.kind === "resume")
    await context.client.workflow
      .getHandle(move.run.id)
      .signal(WAKE)
      .catch(() => {});
  const waitedMs = Date.now() - queued.at;
  return { status: "paused", wakeAt: Date.now() + Math.min(Math.max(waitedMs / 10, 250), 60_000) };
}

/** What was submitted, if it is a message in its session's queue. */
async function queuedHeader({ backend }: Store, runId: string): Promise<(Header & { at: number }) | undefined> {
  const [first] = await backend.entries(queuedId(runId), 0, 1);
  return first?.type === "opened" && first.whenBusy !== undefined ? first : undefined;
}

/** A new message ends its session's paused run, whose workflow would otherwise wait for ever. */
async function wakeRunBefore({ backend }: Store, runId: string, context: Sdk.Context): Promise<void> {
  try {
    const { base } = (await backend.run(runId)) ?? {};
    if (base === undefined || (await backend.run(base))?.status !== "stopped") return;
    await context.client.workflow.getHandle(base).signal(WAKE);
  } catch {
    // That run has no workflow, or Temporal is away. `follow` wakes it too.
  }
}

/** A run that could not even begin has made no event, and is in no store. */
async function tellOfRefusal({ onEvent }: WorkerSetup, { runId, program: source }: Order, code: string): Promise<void> {
  return onEvent?.({ type: "run_end", status: "failed", code, usage: NO_USAGE, runId, path: "", source, depth: 0 });
}

async function drive(
  worker: WorkerSetup,
  { runId, program, budget }: Order,
  how: AgentRunOptions,
): Promise<Outcome<unknown>> {
  const { store, programs, deps, depsFor, onEvent } = worker;
  try {
    const isNew = !(await store.backend.run(runId));
    noteKeysInEnvironment();
    const header = new Masking().reveal(await readHeader(store.backend, isNew ? queuedId(runId) : runId));
    const missing = isNew && keyMissing(header, "The run's input");
    if (missing) throw missing;
    const { input, session, owner } = header;
    // A run stays with the program that it was first submitted to.
    const name = isNew ? header.name : text(record(header.options).submitted) || program;
    if (!Object.hasOwn(programs, name)) {
      const hint = didYouMean(name, Object.keys(programs)) || ` It has ${Object.keys(programs).join(", ")}.`;
      throw new ConfigError("unknown_program", `The worker has no program "${excerpt(name, 80)}".${hint}`);
    }
    // An agent serves many runs, so none of them may use its own history.
    const history = isNew && Array.isArray(header.history) ? header.history : [];
    const conversation = session === undefined ? { history } : { session };
    const options: AgentRunOptions = {
      onEvent,
      ...how,
      ...conversation,
      store,
      runId,
      budget,
      deps: depsFor ? await depsFor(owner) : deps,
      owner,
      metadata: { ...header.metadata, agentlite: { submitted: name } },
      storeState: true,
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

function isOutage(error: Error): boolean {
  if (error instanceof APIStatusError) return error.statusCode === 429 || error.statusCode >= 500;
  return error instanceof APIConnectionError || error instanceof APITimeoutError;
}
