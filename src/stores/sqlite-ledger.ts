/** Books spend in a SQLite file, inside the transaction of a commit. */

import { type Booking, type LedgerSum, unbooked } from "../journal/ledger.ts";
import type { Whose } from "../journal/whose.ts";
import { accountConditions, bookingStatements, countsOf, toDailySpend } from "./ledger-queries.ts";
import { where } from "./queries.ts";
import type { SqliteConnection } from "./sqlite-connection.ts";
import { DIALECT, keyOf } from "./sqlite-schema.ts";
import type { SqliteSpace } from "./sqlite-space.ts";

const STATEMENTS = bookingStatements(DIALECT);

export function book(db: SqliteConnection, run: number, { account: whose, program, days }: Booking): void {
  for (const [day, spent] of unbooked(days, toDailySpend(db.all<LedgerSum>(STATEMENTS.booked, run)))) {
    db.run(STATEMENTS.addToRun, run, day, ...countsOf(spent));
    db.run(STATEMENTS.addToLedger, accountOf(db, whose), day, program, ...countsOf(spent));
  }
}

export function forget(db: SqliteConnection, space: SqliteSpace, whose: Whose): void {
  const { sql, values } = where(accountConditions(whose, DIALECT), DIALECT.placeholder);
  const accountsWhere = (condition: string): string => `account IN (SELECT account FROM accounts WHERE ${condition})`;
  const isDeleted = accountsWhere(whose.owner === undefined ? sql : `${sql} AND tenant_key = ''`);
  space.remove("account_names", isDeleted, ...values);
  for (const table of ["ledger", "accounts"]) db.run(`DELETE FROM ${table} WHERE ${isDeleted}`, ...values);
  db.run(`UPDATE account_names SET data_owner = NULL WHERE ${accountsWhere(sql)}`, ...values);
  db.run(`UPDATE accounts SET data_owner_key = NULL WHERE ${sql}`, ...values);
}

function accountOf(db: SqliteConnection, { tenant, owner }: Whose): number {
  const keys = [tenant, owner].map((name) => (name === undefined ? "" : keyOf(name)));
  const sql = "SELECT account FROM accounts WHERE tenant_key = ? AND data_owner_key = ?";
  const [known] = db.all<{ account: number }>(sql, ...keys);
  if (known) return known.account;
  const account = db.insert("INSERT INTO account_names VALUES (NULL, ?, ?)", tenant ?? null, owner ?? null);
  db.run("INSERT INTO accounts VALUES (?, ?, ?)", account, ...keys);
  return account;
}
