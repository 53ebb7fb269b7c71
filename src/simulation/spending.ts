/** Counts the model calls that are stored, and holds the quota and the store's ledger to that count. */

import type { Quota } from "../index.ts";
import { dayOf, type EntryBody, type MemoryBackend, ownerKey, type RunRow } from "../runs/internal.ts";
import { turnStepOf } from "../views/internal.ts";
import type { Ledger } from "./ledger.ts";
import { describeRun } from "./words.ts";

export class Spending {
  readonly #ledger: Ledger;
  readonly #quota: Quota | undefined;
  readonly #byTenant = new Map<string, number>();
  /** By day, and by whom the quota is of. */
  readonly #used = new Map<string, number>();
  /** For each agent of each run, the day on which its quota was spent when it last got a reply. */
  readonly #spentOn = new Map<string, string>();

  constructor(ledger: Ledger, quota: Quota | undefined) {
    this.#ledger = ledger;
    this.#quota = quota;
  }

  sawStored(row: RunRow, entry: EntryBody): void {
    const calls = "spend" in entry ? (entry.spend?.modelCalls ?? 0) : 0;
    if (row.tenant !== undefined) this.#byTenant.set(row.tenant, (this.#byTenant.get(row.tenant) ?? 0) + calls);
    const { of, maxModelCalls = Infinity } = this.#quota ?? {};
    const step = "key" in entry ? turnStepOf(entry.key) : undefined;
    if (!of || row.id.startsWith("fork_") || this.#ledger.wishesFor(row, "erase").length > 0) return;
    const day = dayOf(Date.now());
    const account = `${day} ${ownerKey(of === "owner" ? row : { tenant: row.tenant })}`;
    const used = (this.#used.get(account) ?? 0) + calls;
    this.#used.set(account, used);
    const agent = `${row.id}/${step?.agent}`;
    if (step && calls > 0 && used >= maxModelCalls) this.#spentOn.set(agent, day);
    if (step && entry.type === "started" && entry.kind === "model" && !entry.hooked && this.#spentOn.get(agent) === day)
      this.#ledger.broken("settles", `The quota is spent, and ${describeRun(row)} calls the model again.`);
  }

  checkLedger(backend: MemoryBackend): void {
    for (const [tenant, made] of this.#byTenant) {
      if (this.#ledger.wishes.some((wish) => wish.kind === "erase" && wish.tenant === tenant)) continue;
      const booked = backend.sumUsage({ by: [], tenant })[0]?.modelCalls ?? 0;
      if (booked !== made)
        this.#ledger.broken("tells_truth", `A tenant has made ${made} model calls, and the ledger has ${booked}.`);
    }
  }
}
