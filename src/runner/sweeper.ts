/** Looks in the store for runs that can go on. The store is the schedule, so a run that waits holds nothing here. */
import type { Backend, RunRow } from "../journal/backend.ts";
import { isDriven } from "../journal/driver.ts";
import { QUEUED, ROUTES } from "../journal/labels.ts";
import type { Store } from "../runs/store.ts";
import { blockerOf, flushAppended } from "../sessions/take-session.ts";

const EVERY_MS = 500;
/** Every working run has to be read to find the crashed ones, so that is done less often. */
const CRASHED_EVERY_MS = 2000;
/** The pause after a look is at least this many times as long as the look, however many runs are due. */
const REST_FACTOR = 4;

export interface SweeperSetup {
  readonly store: Store;
  /** Those of the runs to look for. */
  readonly routes: readonly string[];
  /** Whether a run is under way here, or is known not to be for this process. */
  readonly skips: (row: RunRow) => boolean;
  /** Is given the runs that can go on, oldest first. */
  readonly onFound: (rows: RunRow[]) => void | Promise<void>;
  readonly onError: (error: unknown) => void;
}

export class Sweeper {
  readonly #setup: SweeperSetup;
  #isStopped = false;
  #sweeping: Promise<void> | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #crashedAt = 0;

  constructor(setup: SweeperSetup) {
    this.#setup = setup;
  }

  start(): this {
    if (this.#setup.routes.length > 0) this.#schedule(0);
    return this;
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    clearTimeout(this.#timer);
    await this.#sweeping;
  }

  #schedule(delayMs: number): void {
    if (!this.#isStopped) this.#timer = setTimeout(() => void (this.#sweeping = this.#sweep()), delayMs).unref();
  }

  async #sweep(): Promise<void> {
    const startedAt = performance.now();
    try {
      const withCrashed = Date.now() - this.#crashedAt >= CRASHED_EVERY_MS;
      if (withCrashed) this.#crashedAt = Date.now();
      const rows = await this.find({ withCrashed });
      if (!this.#isStopped) await this.#setup.onFound(rows);
      this.#schedule(Math.max(EVERY_MS, Math.min(REST_FACTOR * (performance.now() - startedAt), CRASHED_EVERY_MS)));
    } catch (error) {
      this.#setup.onError(error);
      this.#schedule(CRASHED_EVERY_MS);
    }
  }

  /** The runs that can go on, oldest first. */
  async find({ withCrashed }: { withCrashed: boolean }): Promise<RunRow[]> {
    const { store, routes, skips } = this.#setup;
    const { backend } = store;
    const list = async (filter: { status: RunRow["status"]; dueBy?: number }): Promise<RunRow[]> =>
      (await backend.runs({ routes, ...filter })).filter((row) => !skips(row)).reverse();
    const crashed = withCrashed ? (await list({ status: "running" })).filter((row) => !isDriven(row)) : [];
    if (withCrashed) await addLeftMessages(backend);
    const due = await list({ status: "paused", dueBy: store.clock.now() });
    return [...crashed, ...due, ...(await whoseTurnItIs(backend, await list({ status: "queued" })))];
  }
}

/** The run that these waited for adds them when it ends, unless its process dies at that moment. */
async function addLeftMessages(backend: Backend): Promise<void> {
  const rows = await backend.runs({ routes: [ROUTES.toAppend], status: "queued" });
  for (const session of new Set(rows.flatMap((row) => row.session ?? []))) await flushAppended(backend, session);
}

/** Those of these queued runs, oldest first, that nothing in their sessions holds up. */
async function whoseTurnItIs(backend: Backend, queued: readonly RunRow[]): Promise<RunRow[]> {
  const free: RunRow[] = [];
  const busySessions = new Set<string | undefined>();
  const queuedIn = new Set<string | undefined>();
  for (const row of queued) {
    if (busySessions.has(row.session) && row.wakeAt === undefined) continue;
    // A message that is to queue goes after every earlier one of its kind.
    if (row.kind === QUEUED && row.whenBusy === "queue") {
      if (queuedIn.has(row.session)) continue;
      queuedIn.add(row.session);
    }
    const blocker = await blockerOf(backend, row.id);
    if (!blocker) free.push(row);
    // What waits only for a paused run holds up no other message.
    if (row.whenBusy === "steer") busySessions.add(row.session);
  }
  return free;
}

/** The next runs of a session that can go on, now that one of its runs has let go of it. */
export async function nextInSession(backend: Backend, session: string): Promise<RunRow[]> {
  const queued = await backend.runs({ session, status: "queued", isUnfinished: true });
  return whoseTurnItIs(
    backend,
    queued.filter(({ route }) => route !== undefined && route !== ROUTES.toAppend).reverse(),
  );
}

/** Whether the row says that its run can go on now. */
export async function canGoOn(store: Store, row: RunRow): Promise<boolean> {
  const { backend, clock } = store;
  if (row.status === "running") return !isDriven(row);
  if (row.status === "paused") return (row.wakeAt ?? Infinity) <= clock.now();
  return row.status === "queued" && !(await blockerOf(backend, row.id));
}
