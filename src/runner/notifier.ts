/**
 * Tells the application of each wait on a person, at least once. A run's row says when to look at it, and an entry that
 * a wait has been told of, so whatever one process leaves undone is done by another.
 */

import { needsNotice, type Wait } from "../core/outcome.ts";
import type { RunRow } from "../journal/backend.ts";
import { isExpired } from "../journal/decision.ts";
import { isUnfinished } from "../journal/labels.ts";
import { openWaitsOf } from "../runs/outcome-of.ts";
import type { RunDetails, Store } from "../runs/store.ts";
import { StoredRun } from "../sessions/stored-run.ts";

/** Other processes leave a run alone for this long after one has last said that it is telling of its waits. */
const CLAIM_MS = 6000;
const RUNS_AT_ONCE = 20;
/** After a failure, the next try comes in half the time that the wait has been open, within these bounds. */
const RETRY_MS = { least: 1000, most: 300_000 };

interface Setup {
  readonly store: Store;
  readonly routes: readonly string[];
  readonly notify: (run: RunDetails, wait: Wait) => unknown;
  readonly onError: (error: unknown, row: RunRow) => void;
}

export class Notifier {
  readonly #setup: Setup;
  readonly #underWay = new Map<string, Promise<void>>();

  constructor(setup: Setup) {
    this.#setup = setup;
  }

  /** Begins on the runs that are due, and says whether it has found any. */
  async look(): Promise<boolean> {
    const { store, routes, onError } = this.#setup;
    const due = await store.backend.runs({ routes, notifyBy: store.clock.now(), limit: 2 * RUNS_AT_ONCE });
    const rows = due.filter(({ id }) => !this.#underWay.has(id)).slice(0, RUNS_AT_ONCE - this.#underWay.size);
    for (const row of rows) {
      const telling = this.#tellOfRun(row).catch((error: unknown) => onError(error, row));
      this.#underWay.set(
        row.id,
        telling.finally(() => this.#underWay.delete(row.id)),
      );
    }
    return rows.length > 0;
  }

  async untilIdle(): Promise<void> {
    await Promise.all(this.#underWay.values());
  }

  async #tellOfRun(row: RunRow): Promise<void> {
    const { clock } = this.#setup.store;
    let claim = row.notifyAt;
    let moving = Promise.resolve(true);
    /** It says `false` if the time has been changed by another process, or by a new wait. */
    const move = (to: number | null): Promise<boolean> =>
      (moving = moving.then(async (isOurs) => {
        if (!isOurs || !(await this.#moveTime(row.id, { from: claim, to }))) return false;
        claim = to ?? undefined;
        return true;
      }));
    if (!(await move(clock.now() + CLAIM_MS))) return;
    // If the store fails, the last move below says so.
    const renewal = setInterval(() => void move(clock.now() + CLAIM_MS).catch(() => {}), CLAIM_MS / 3);
    const retryInMs = await this.#tellOfWaits(row.id).finally(() => clearInterval(renewal));
    await move(retryInMs === undefined ? null : Math.round(clock.now() + retryInMs));
  }

  /** Gives the time until the next try, if a wait could not be told of. */
  async #tellOfWaits(runId: string): Promise<number | undefined> {
    const { store, notify, onError } = this.#setup;
    const { backend, clock } = store;
    const stored = await StoredRun.read(backend, await backend.run(runId));
    // A fork is the staff's experiment, and its notice would look like that of a real payment.
    if (!stored || !isUnfinished(stored.row) || stored.past.header.forkedFrom) return undefined;
    const { row, past } = stored;
    const isUntold = (wait: Wait): boolean =>
      needsNotice(wait) && !past.notified.has(wait.id) && !isExpired(wait, clock);
    const untold = openWaitsOf(row, past).filter(isUntold);
    const run = untold.length > 0 ? await store.getRun(runId) : undefined;
    let retryInMs: number | undefined;
    for (const wait of run ? untold : []) {
      try {
        await notify(run!, wait);
      } catch (error) {
        onError(error, row);
        const openMs = Date.now() - (past.waits.get(wait.id)?.at ?? 0);
        retryInMs = Math.min(retryInMs ?? RETRY_MS.most, Math.max(openMs / 2, RETRY_MS.least));
        continue;
      }
      // The run may have been erased meanwhile, and its id given to another.
      if ((await backend.run(runId))?.createdAt !== row.createdAt) return undefined;
      await backend.commit({ runs: [{ runId, append: [{ type: "notified", waitId: wait.id }] }] });
    }
    return retryInMs;
  }

  async #moveTime(runId: string, { from, to }: { from: number | undefined; to: number | null }): Promise<boolean> {
    const { backend } = this.#setup.store;
    for (;;) {
      const row = await backend.run(runId);
      if (!row || row.notifyAt !== from) return false;
      if (
        await backend.commit({ runs: [{ runId, from: { epoch: row.epoch, notifyAt: from }, set: { notifyAt: to } }] })
      )
        return true;
    }
  }
}
