/** Decides which of the runs that can go on are driven next, so that no owner's runs keep another's waiting. */
import type { RunRow } from "../journal/backend.ts";
import { ownerKey } from "../journal/whose.ts";

/** After a long outage, thousands may be due at once. Past this, only owners with nothing under way get a place. */
const SHARED_PLACES = 200;
const PLACES_PER_OWNER = 100;
const ALL_PLACES = 1000;

/** The owners of one tenant take its turns together, so that a large tenant cannot keep a small one waiting. */
function ownerOf({ owner, tenant }: RunRow): string {
  return ownerKey(tenant === undefined ? { owner } : { tenant });
}

export class FairQueue {
  /** Each owner's runs, oldest last. The owner whose turn is next comes first. */
  #waiting = new Map<string, RunRow[]>();
  readonly #underWay = new Map<string, number>();
  #total = 0;

  /** `rows` are oldest first, and take the place of those that have been waiting. */
  refill(rows: readonly RunRow[]): void {
    this.#waiting = new Map();
    for (const row of rows) {
      const owner = ownerOf(row);
      if (!this.#waiting.has(owner)) this.#waiting.set(owner, []);
      this.#waiting.get(owner)?.push(row);
    }
    for (const own of this.#waiting.values()) own.reverse();
  }

  /** The next run that has a place, which is its own until `leave`. The owners take turns. */
  take(): RunRow | undefined {
    if (this.#total >= ALL_PLACES) return undefined;
    for (const [owner, own] of this.#waiting) {
      const count = this.#underWay.get(owner) ?? 0;
      if (count >= PLACES_PER_OWNER || (count > 0 && this.#total >= SHARED_PLACES)) continue;
      const row = own.pop();
      this.#waiting.delete(owner);
      if (own.length > 0) this.#waiting.set(owner, own);
      this.#underWay.set(owner, count + 1);
      this.#total++;
      return row;
    }
    return undefined;
  }

  leave(row: RunRow): void {
    const owner = ownerOf(row);
    const count = (this.#underWay.get(owner) ?? 1) - 1;
    if (count > 0) this.#underWay.set(owner, count);
    else this.#underWay.delete(owner);
    this.#total--;
  }
}
