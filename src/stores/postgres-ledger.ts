/** Books spend on PostgreSQL, inside the transaction of a commit. */

import { type Booking, type LedgerSum, unbooked } from "../journal/ledger.ts";
import type { Whose } from "../journal/whose.ts";
import { accountConditions, bookingStatements, countsOf, toDailySpend } from "./ledger-queries.ts";
import { DIALECT, type Query } from "./postgres-schema.ts";
import { where } from "./queries.ts";

const STATEMENTS = bookingStatements(DIALECT);

/** The run's row is locked by then, so nobody else books for it meanwhile. */
export async function book(query: Query, run: string, { account: whose, program, days }: Booking): Promise<void> {
  for (const [day, spent] of unbooked(days, toDailySpend(await query<LedgerSum>(STATEMENTS.booked, run)))) {
    await query(STATEMENTS.addToRun, run, day, ...countsOf(spent));
    await query(STATEMENTS.addToLedger, await accountOf(query, whose), day, program, ...countsOf(spent));
  }
}

export async function forget(query: Query, whose: Whose): Promise<void> {
  const { sql, values } = where(accountConditions(whose, DIALECT), DIALECT.placeholder);
  await query(
    `DELETE FROM agentlite_accounts WHERE ${sql} ${whose.owner === undefined ? "" : "AND tenant_key = ''"}`,
    ...values,
  );
  await query(`UPDATE agentlite_accounts SET data_owner_key = NULL WHERE ${sql}`, ...values);
}

async function accountOf(query: Query, { tenant = "", owner = "" }: Whose): Promise<string> {
  const find = "SELECT account FROM agentlite_accounts WHERE tenant_key = $1 AND data_owner_key = $2";
  // Another run may be opening the same account. The update waits for that one, and then gives its number.
  const open = `INSERT INTO agentlite_accounts (tenant_key, data_owner_key) VALUES ($1, $2)
    ON CONFLICT (tenant_key, data_owner_key) DO UPDATE SET tenant_key = $1 RETURNING account`;
  const [known] = await query<{ account: string }>(find, tenant, owner);
  return (known ?? (await query<{ account: string }>(open, tenant, owner))[0]!).account;
}
