/** The ledger of a store in memory. */

import {
  addSpent,
  type Booking,
  type DailySpend,
  type LedgerQuery,
  type LedgerSum,
  NOTHING_SPENT,
  type Spent,
  unbooked,
} from "./ledger.ts";
import { ownerKey, type Whose } from "./whose.ts";

interface Account extends Whose {
  readonly lines: Map<string, { readonly day: string; readonly program: string; readonly spent: Spent }>;
}

export class MemoryLedger {
  /** By their owners' keys. That of an owner who has been erased has a key of its own. */
  readonly #accounts = new Map<string | symbol, Account>();

  book({ account: whose, program, days }: Booking, booked: DailySpend): void {
    const account = this.#accounts.get(ownerKey(whose)) ?? { ...whose, lines: new Map() };
    this.#accounts.set(ownerKey(whose), account);
    for (const [day, more] of unbooked(days, booked)) {
      const key = `${day} ${program}`;
      account.lines.set(key, { day, program, spent: addSpent(account.lines.get(key)?.spent ?? NOTHING_SPENT, more) });
    }
  }

  forget({ owner, tenant }: Whose): void {
    const forgotten = [...this.#accounts].filter(([, each]) => fits(each.owner, owner) && fits(each.tenant, tenant));
    for (const [key, account] of forgotten) {
      this.#accounts.delete(key);
      if (owner !== undefined && account.tenant !== undefined)
        this.#accounts.set(Symbol(), { ...account, owner: undefined });
    }
  }

  sum({ by, owner, tenant, program, from = "", to = "9" }: LedgerQuery): LedgerSum[] {
    const sums = new Map<string, LedgerSum>();
    for (const account of this.#accounts.values()) {
      if (!fits(account.owner, owner) || !fits(account.tenant, tenant)) continue;
      for (const line of account.lines.values()) {
        if (!fits(line.program, program) || line.day < from || line.day > to) continue;
        const all = { ...account, ...line };
        const group = Object.fromEntries(
          by.flatMap((field) => (all[field] === undefined ? [] : [[field, all[field]]])),
        );
        const key = JSON.stringify(group);
        sums.set(key, { ...group, ...addSpent(sums.get(key) ?? NOTHING_SPENT, line.spent) });
      }
    }
    return [...sums.values()];
  }
}

/** Whether a value is the one that a filter wants, if that wants any. */
export function fits(value: string | undefined, wanted: string | undefined): boolean {
  return wanted === undefined || value === wanted;
}
