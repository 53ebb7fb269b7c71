/**
 * Tells a client's own retry from a new request with the same messages, on any server of the store. The runs of one
 * request's repeats are numbered, so each server can work out their ids. The numbers begin again in each period, so
 * that pruning old runs leaves no gaps among those that count.
 */
import { handoversOf, isUnfinished, type RunRow } from "../../runs/internal.ts";
import { hashOf, type Service } from "../service.ts";
import { isStoreFault } from "../../runner/internal.ts";

/** The stock client gives up on a request after ten minutes. */
const RETRY_WITHIN_MS = 15 * 60_000;
/** The stock client's last retry comes after twenty minutes, so its first try is in one of this many periods. */
const PERIODS = 3;
/** How many of the last runs of a request may be the one that is retried. */
const MAX_CANDIDATES = 16;
const MAX_REFUSED = 1000;
/** The channel of the marks that say whether a response has reached its client. */
const RESPONSE = "agentlite.response";

export interface Found {
  readonly runId: string;
  /** An earlier request has begun the run, and its response was lost. */
  readonly isRetry: boolean;
}

export class Retries {
  readonly #service: Service;
  /** The requests that this server has last refused. Their retries have no run to join. */
  readonly #refused = new Set<string>();

  constructor(service: Service) {
    this.#service = service;
  }

  /** `start` stores a run under an id, and says `false` if that is taken. `isMarked` says that the client calls this a retry. */
  async runFor(
    request: string,
    { isMarked, start }: { isMarked: boolean; start: (runId: string) => Promise<boolean> },
  ): Promise<Found> {
    const wasRefused = this.#refused.delete(request);
    const period = Math.floor(Date.now() / RETRY_WITHIN_MS);
    const series = `${request}/${period}`;
    const count = await this.#countRuns(series);
    const earlier = await this.#retriedRun(this.#lastRuns(request, { period, count }), isMarked && !wasRefused);
    if (earlier) return { runId: earlier, isRetry: true };
    try {
      let number = count + 1;
      while (!(await start(idOf(series, number)))) number++;
      return { runId: idOf(series, number), isRetry: false };
    } catch (error) {
      // The store may have made the write that it has failed to answer, and the retry then has a run to join.
      if (isStoreFault(error)) throw error;
      if (this.#refused.add(request).size > MAX_REFUSED) this.#refused.delete(this.#refused.values().next().value!);
      throw error;
    }
  }

  /** Nothing is written for a first response that arrives from an unbroken run, which is the usual case. */
  async note({ runId, isRetry }: Found, { hasArrived }: { hasArrived: boolean }): Promise<void> {
    const { inside } = this.#service;
    try {
      const row = hasArrived && !isRetry ? await inside.row(runId) : undefined;
      // An unbroken run changes hands once, when its message is begun.
      const mayLookLost = isRetry || (row !== undefined && handoversOf(row) > 1);
      if (hasArrived ? !mayLookLost : isRetry) return;
      await inside.mark(runId, { channel: RESPONSE, id: hasArrived ? "delivered" : "lost" });
    } catch (error) {
      this.#service.explain(error);
    }
  }

  /** It takes a number of lookups that grows with the logarithm of the count. */
  async #countRuns(series: string): Promise<number> {
    const exists = async (number: number): Promise<boolean> => !!(await this.#service.inside.row(idOf(series, number)));
    let [taken, free] = [0, 1];
    while (await exists(free)) [taken, free] = [free, free * 2];
    while (free - taken > 1) {
      const middle = Math.floor((taken + free) / 2);
      if (await exists(middle)) taken = middle;
      else free = middle;
    }
    return taken;
  }

  /** The ids of a request's runs, newest first. `count` is that of the present period. */
  async *#lastRuns(request: string, { period, count }: { period: number; count: number }): AsyncGenerator<string> {
    for (let age = 0; age < PERIODS; age++) {
      const series = `${request}/${period - age}`;
      const last = age === 0 ? count : await this.#countRuns(series);
      for (let number = last; number > Math.max(0, last - MAX_CANDIDATES); number--) yield idOf(series, number);
    }
  }

  /** A wrapper's retry looks like a new request, so it joins only a run whose response is known to be lost. */
  async #retriedRun(candidates: AsyncIterable<string>, isMarked: boolean): Promise<string | undefined> {
    let newest: RunRow | undefined;
    for await (const runId of candidates) {
      const row = await this.#service.inside.row(runId);
      const isWorking = row && isUnfinished(row) && row.status !== "paused";
      if (!row || (!isWorking && Date.now() - row.updatedAt > RETRY_WITHIN_MS)) break;
      if (await this.#isLost(row)) return row.id;
      newest ??= row;
    }
    return isMarked ? newest?.id : undefined;
  }

  async #isLost({ id, status }: RunRow): Promise<boolean> {
    const { store } = this.#service;
    const records = (await store.getRecords(id)) ?? [];
    const marks = records.flatMap((each) => (each.type === "signal" && each.channel === RESPONSE ? each.id : []));
    if (marks.length > 0) return !marks.some((mark) => mark.endsWith("delivered"));
    const firstEnd = records.find(({ type }) => type === "run_end")?.seq ?? Infinity;
    const wasRecovered = records.some((each) => each.type === "run_resume" && each.afterDeath && each.seq < firstEnd);
    return wasRecovered || (status === "running" && (await store.getRun(id))?.status === "crashed");
  }
}

function idOf(series: string, number: number): string {
  return `chatcmpl-${hashOf(series, number)}`;
}
