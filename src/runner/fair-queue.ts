/** Decides which of the runs that can go on are driven next, so that no owner's runs keep another's waiting. */
import type { RunRow } from "../journal/backend.ts";

/** After a long outage, thousands may be due at once. Past this, only owners with nothing under way get a place. */
const SHARED_PLACES = 200;
const PLACES_PER_OWNER = 100;
const ALL_PLACES = 1000;

type Owner = string | undefined;

export class FairQueue {
  /** Each owner's runs, oldest last. The owner whose turn is next comes first. */
  #waiting = new Map<Owner, RunRow[]>();
  readonly #underWay = new Map<Owner, number>();
  #total = 0;

  /** `rows` are oldest first, and take the place of those that have been waiting. */
  refill(rows: readonly RunRow[]): void {
    this.#waiting = new Map();
    for (const row of rows) {
      if (!this.#waiting.has(row.owner)) this.#waiting.set(row.owner, []);
      this.#waiting.get(row.owner)?.push(row);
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

  leave({ owner }: RunRow): void {
    const count = (this.#underWay.get(owner) ?? 1) - 1;
    if (count > 0) this.#underWay.set(owner, count);
    else this.#underWay.delete(owner);
    this.#total--;
  }
}
