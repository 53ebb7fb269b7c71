/** What a worker does for a workflow: one attempt at its run, and a report of what the store then says. */
import type * as Sdk from "@temporalio/activity";
import { ConfigError, type RunOptions, type Store } from "../../index.ts";
import { describeStop, errorCode } from "../../core/internal.ts";
import { didYouMean, excerpt } from "../../util/index.ts";
import { Attempts, canGoOn, type LiveRuns, type LogLine } from "../internal.ts";
import { isSubmitted, NO_USAGE, readPast, ROUTES, type RunRow } from "../../runs/internal.ts";
import type { Outbox } from "./outbox.ts";
import type { Activities, Driven, Order } from "./protocol.ts";
import type { Runnable, WorkerSetup } from "./worker-setup.ts";

/** A cancellation arrives as the answer to a heartbeat. */
export const HEARTBEAT_MS = 1000;
/** A queued run is woken when it is its turn. Its workflow also looks this often, in case no worker sweeps for it. */
const QUEUED_LOOK_MS = 60_000;
const DRIVEN_LOOK_MS = 2000;

interface Worker extends WorkerSetup {
  readonly outbox: Outbox;
  readonly live: LiveRuns;
}

export function createActivities(sdk: typeof Sdk, worker: Worker): Activities {
  const { store, outbox } = worker;
  const attempts = new Attempts(store, worker.live, (line) => void tellOfRefusal(worker, line).catch(() => {}));
  /** Temporal tries the activity again. It is told only a code, as a message may quote the conversation. */
  const tryAgain = (code: string): Error => sdk.ApplicationFailure.retryable(code, code);

  async function drive(order: Order, { cancellationSignal: signal, info }: Sdk.Context): Promise<Driven> {
    const row = await store.backend.run(order.runId);
    // A later attempt means that Temporal has given up on the last worker, which may still look alive to the store.
    const takeOver = info.attempt > 1;
    if (row && ((row.status === "running" && takeOver) || (await canGoOn(store, row)))) {
      // A run stays with the program that it was first submitted to.
      const key = isSubmitted(row) ? row.route!.slice(ROUTES.submitted("").length) : order.program;
      const prepare = (): ReturnType<typeof prepared> => prepared(worker, { row, key, order, takeOver });
      const error = await attempts.add({ row, key, prepare, signal, onEvent: worker.onEvent }).ended;
      // If it is this worker that is going, Temporal hands the run to another.
      if (errorCode(error) === "store_released") signal.throwIfAborted();
      if (error !== undefined && errorCode(error) !== "run_busy") throw tryAgain(errorCode(error) ?? "failed");
      // The workers' sweep delivers it if this fails.
      if (row.session !== undefined) await outbox.deliverNextIn(row.session).catch(() => {});
    }
    return report(store, order.runId);
  }

  const beating = async <T>(work: (context: Sdk.Context) => Promise<T>): Promise<T> => {
    const context = sdk.Context.current();
    const timer = setInterval(() => context.heartbeat(), HEARTBEAT_MS / 2);
    return work(context).finally(() => clearInterval(timer));
  };
  return {
    agentliteDrive: (order) => beating((context) => drive(order, context)),
    agentliteAbandon: ({ runId }) =>
      beating(async () => ((await store.backend.run(runId)) ? store.cancel(runId) : undefined)),
  };
}

async function prepared(
  { store, programs, deps, depsFor }: Worker,
  { row, key, order, takeOver }: { row: RunRow; key: string; order: Order; takeOver: boolean },
): Promise<{ program: Runnable; options: RunOptions }> {
  if (!Object.hasOwn(programs, key)) {
    const hint = didYouMean(key, Object.keys(programs)) || ` It has ${Object.keys(programs).join(", ")}.`;
    throw new ConfigError("unknown_program", `The worker has no program "${excerpt(key, 80)}".${hint}`);
  }
  const budget =
    order.budget && (await readPast(store.backend, row.id)).limits === undefined ? order.budget : undefined;
  return {
    program: programs[key]!,
    options: { deps: depsFor ? await depsFor(row.owner, row.tenant) : deps, budget, takeOver },
  };
}

/** A run that could not even be opened has made no event. A listener's error has no run left to fail. */
async function tellOfRefusal(
  { onEvent }: WorkerSetup,
  { runId = "", agent: source = "", code, usage }: LogLine,
): Promise<void> {
  if (usage) return;
  return onEvent?.({ type: "run_end", status: "failed", code, usage: NO_USAGE, runId, path: "", source, depth: 0 });
}

async function report({ backend }: Store, runId: string): Promise<Driven> {
  const row = await backend.run(runId);
  // Some other process is driving it. To fail here would make the next attempt take the run from that one.
  if (row?.status === "running") return { status: "paused", wakeAt: Date.now() + DRIVEN_LOOK_MS };
  if (row?.status === "done") return { status: "done" };
  if (row?.status === "paused") return { status: "paused", wakeAt: row.wakeAt };
  if (row?.status === "queued") return { status: "paused", wakeAt: Date.now() + QUEUED_LOOK_MS };
  const ending = row && (await readPast(backend, runId)).ending;
  if (ending?.status === "failed")
    return { status: "failed", code: ending.error.code ?? "failed", message: "The store has the error." };
  const reason = ending?.status === "stopped" ? ending.reason : "cancelled";
  return { status: "stopped", code: reason, message: describeStop(reason) };
}
