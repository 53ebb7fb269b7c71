/** The queries on spend that are the same on SQLite and PostgreSQL. A run's own spend and the ledger have the same counts. */

import { toUsage } from "../core/usage.ts";
import { hasUnpricedTokens } from "../journal/budget.ts";
import type { DailySpend, LedgerQuery, LedgerSum, Spent } from "../journal/ledger.ts";
import type { Whose } from "../journal/whose.ts";
import { type Condition, type Dialect, IS_UNPRICED, where, type Where } from "./queries.ts";
import { withoutNulls } from "./rows.ts";

const GROUP_COLUMNS = { tenant: "tenant", owner: "data_owner", program: "name", day: "day" };
/** In the order of the tables' columns, after which comes `is_cost_partial`. */
const COUNT_COLUMNS = {
  modelCalls: "model_calls",
  inputTokens: "input_tokens",
  outputTokens: "output_tokens",
  cachedTokens: "cached_tokens",
  cacheWriteTokens: "cache_write_tokens",
  costUsd: "cost_usd",
  timeMs: "time_ms",
};
const SUMS = [
  ...Object.entries(COUNT_COLUMNS).map(([name, column]) => `CAST(sum(${column}) AS DOUBLE PRECISION) AS "${name}"`),
  `max(${IS_UNPRICED}) AS "isCostPartial"`,
].join();

/** The statements that book spend. Each of those that add takes its keys, and then the values of `countsOf`. */
export function bookingStatements({
  spend,
  ledger,
  placeholder,
}: Dialect): Record<"booked" | "addToRun" | "addToLedger", string> {
  const adding = (table: string, keys: readonly string[]): string => {
    const counts = Object.values(COUNT_COLUMNS);
    const columns = [...keys, ...counts, "is_cost_partial"];
    // A cost stays NULL for as long as nothing had a price.
    const sums = counts.map(
      (each) => `${each} = coalesce(old.${each} + excluded.${each}, old.${each}, excluded.${each})`,
    );
    return `INSERT INTO ${table} AS old (${columns.join()}) VALUES (${columns.map((_, index) => placeholder(index + 1)).join()})
      ON CONFLICT (${keys.join()}) DO UPDATE SET ${sums.join()}, is_cost_partial = old.is_cost_partial | excluded.is_cost_partial`;
  };
  return {
    booked: `SELECT day, ${SUMS} FROM ${spend} WHERE run = ${placeholder(1)} GROUP BY day`,
    addToRun: adding(spend, ["run", "day"]),
    addToLedger: adding(ledger, ["account", "day", "name"]),
  };
}

export function countsOf(spent: Spent): (number | null)[] {
  const { modelCalls, inputTokens, outputTokens, cachedTokens, cacheWriteTokens = 0, costUsd = null, timeMs } = spent;
  const isCostPartial = Number(hasUnpricedTokens(spent));
  return [modelCalls, inputTokens, outputTokens, cachedTokens, cacheWriteTokens, costUsd, timeMs, isCostPartial];
}

/** The conditions on the accounts of an owner, of a tenant, or of one owner in one tenant. */
export function accountConditions({ owner, tenant }: Whose, { key }: Dialect): Condition[] {
  return [
    ["tenant_key = ?", tenant && key(tenant)],
    ["data_owner_key = ?", owner && key(owner)],
  ];
}

export function usageQuery(query: LedgerQuery, dialect: Dialect): Where {
  const { by, program, from, to } = query;
  const conditions: Condition[] = [
    ...accountConditions(query, dialect),
    ["name = ?", program],
    ["day >= ?", from],
    ["day <= ?", to],
  ];
  const { sql, values } = where(conditions, dialect.placeholder);
  const groups = by.map((field) => `${GROUP_COLUMNS[field]} AS "${field}"`);
  const grouping = by.length > 0 ? `GROUP BY ${by.map((field) => GROUP_COLUMNS[field]).join()}` : "";
  return { sql: `SELECT ${[...groups, SUMS].join()} FROM ${dialect.namedLedger} WHERE ${sql} ${grouping}`, values };
}

/** With no groups and no runs, SQL gives one row of NULLs. */
export function toSums(rows: readonly LedgerSum[]): LedgerSum[] {
  const counted = rows.map(withoutNulls).filter((row) => "modelCalls" in row);
  return counted.map(({ cacheWriteTokens, isCostPartial, ...row }) => ({
    ...row,
    ...toUsage({ ...row, cacheWriteTokens }),
    ...(isCostPartial && row.costUsd !== undefined ? { isCostPartial: true } : {}),
  }));
}

/** Reads the rows of the statement `booked`. */
export function toDailySpend(rows: readonly LedgerSum[]): DailySpend {
  return new Map(toSums(rows).map(({ day = "", ...spent }) => [day, spent]));
}
