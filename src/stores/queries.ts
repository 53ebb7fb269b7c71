/** The parts of queries that are the same on SQLite and PostgreSQL. */
import type { RunFilter, Stretch } from "../journal/backend.ts";
import { problemText, TRIAL_PROGRAMS, wordsOf } from "../journal/run-search.ts";
import type { Whose } from "../journal/whose.ts";

/** A condition with `?` for its one value. It is left out if it has no value. */
export type Condition = readonly [sql: string, value: string | undefined];

export interface Where {
  readonly sql: string;
  readonly values: string[];
}

export function where(conditions: readonly Condition[], placeholder: (number: number) => string): Where {
  const values: string[] = [];
  const parts = conditions.flatMap(([sql, value]) =>
    value === undefined ? [] : sql.replace("?", () => placeholder(values.push(value))),
  );
  return { sql: parts.join(" AND ") || "TRUE", values };
}

/** How one database names its tables and finds a name. */
export interface Dialect {
  /** The runs, with the columns `id`, `session`, `data_owner`, `tenant` and `excerpt`. */
  readonly runs: string;
  readonly spend: string;
  readonly ledger: string;
  /** The ledger with its accounts' names, and their keys as `tenant_key` and `data_owner_key`. */
  readonly namedLedger: string;
  readonly placeholder: (number: number) => string;
  /** The indexed column that stands for a name's column, and the value that stands for a name in it. */
  readonly keyColumn: (column: "id" | "session" | "data_owner" | "tenant") => string;
  readonly key: (name: string) => string;
  /** The condition that a column is in a list, which is given as JSON. */
  readonly isListed: (column: string) => string;
  /** The condition that some text has these characters in a row, each in any of its forms. */
  readonly contains: (text: string, characters: readonly (readonly string[])[]) => Condition;
}

/** The partial indexes are on exactly this text. */
export const UNFINISHED = "status IN ('queued', 'running', 'paused')";
export const ACTIVE = "status IN ('queued', 'running')";

const NOT_OF_TRIAL = TRIAL_PROGRAMS.map(
  (name) => `NOT (name = '${name}' AND substr(id, 1, ${name.length + 1}) = '${name}_')`,
).join(" AND ");

const SEARCHED = ["id", "name", "session", "data_owner", "excerpt", "problems"]
  .map((column) => `coalesce(${column}, '')`)
  .join(" || ' ' || ");

export function runsWhere(filter: RunFilter, dialect: Dialect): Where {
  const { status, session, owner, program, from, to, search, dueBy, routes, after } = filter;
  const { tenant, feedback, notifyBy, problem, ids } = filter;
  const { runs, keyColumn, placeholder } = dialect;
  const key = (name: string | undefined): string | undefined => name && dialect.key(name);
  // A column has no index as an expression, which makes the planner take the narrower index of another condition.
  const unless = (hasBetterIndex: boolean, column: string): string => (hasBetterIndex ? `${column} || ''` : column);
  const conditions: Condition[] = [
    [`${unless(dueBy !== undefined, "status")} = ?`, status],
    ["wake_at <= CAST(? AS BIGINT)", dueBy?.toFixed()],
    [dialect.isListed("route"), routes && JSON.stringify(routes)],
    [dialect.isListed(keyColumn("id")), ids && JSON.stringify(ids.map(dialect.key))],
    [`${keyColumn("session")} = ?`, key(session)],
    [`${unless(session !== undefined, keyColumn("data_owner"))} = ?`, key(owner)],
    [`${unless((session ?? owner) !== undefined, keyColumn("tenant"))} = ?`, key(tenant)],
    ["notify_at <= CAST(? AS BIGINT)", notifyBy?.toFixed()],
    ["feedback = ?", feedback],
    ["name = ?", program],
    ["created_at >= CAST(? AS BIGINT)", from?.toFixed()],
    ["created_at < CAST(? AS BIGINT)", to?.toFixed()],
    ...wordsOf(search).map((word) => dialect.contains(`(${SEARCHED})`, Array.from(word, formsOf))),
    [
      "problems IS NOT NULL AND ' ' || problems || ' ' LIKE ? ESCAPE '!'",
      problem && `%${problemText(problem).replace(/[%_!]/g, "!$&")}%`,
    ],
    [`number < (SELECT number FROM ${runs} WHERE ${keyColumn("id")} = ?)`, key(after)],
  ];
  const { sql, values } = where(conditions, placeholder);
  const fixed = [filter.isUnfinished && UNFINISHED, filter.withoutTrials && NOT_OF_TRIAL];
  return { sql: [sql, ...fixed.filter(Boolean)].join(" AND "), values };
}

/** A database's own `lower` knows only ASCII, or only its locale. */
function formsOf(character: string): string[] {
  const forms = new Set([character, character.toLowerCase(), character.toUpperCase()]);
  return [...forms].filter((form) => Array.from(form).length === 1);
}

/** Newest first. Few runs are due or unfinished, so those are found by their own index and then sorted. */
export function runsOrder({ dueBy, notifyBy, isUnfinished, limit }: RunFilter): string {
  return `ORDER BY ${(dueBy ?? notifyBy) !== undefined || isUnfinished ? "number + 0" : "number"} DESC ${limitClause(limit)}`;
}

/** 1 for a row of spend with tokens that its cost leaves out. */
export const IS_UNPRICED =
  "CASE WHEN cost_usd IS NULL AND input_tokens + output_tokens > 0 THEN 1 ELSE is_cost_partial END";

export function activityQuery(filter: RunFilter, spanMs: number, dialect: Dialect): Where {
  const { sql, values } = runsWhere(filter, dialect);
  const span = Math.floor(spanMs);
  const number = (expression: string): string => `CAST(coalesce(${expression}, 0) AS DOUBLE PRECISION)`;
  const columns = `${number(`created_at / ${span} * ${span}`)} AS at, ${number("count(*)")} AS runs,
    ${number("sum(CASE status WHEN 'failed' THEN 1 END)")} AS failed,
    ${number(`sum((SELECT sum(cost_usd) FROM ${dialect.spend} WHERE run = number))`)} AS "costUsd",
    ${number(`sum((SELECT max(${IS_UNPRICED}) FROM ${dialect.spend} WHERE run = number))`)} AS "unpricedRuns"`;
  return { sql: `SELECT ${columns} FROM ${dialect.runs} WHERE ${sql} GROUP BY 1 ORDER BY 1`, values };
}

/** The columns of a stretch, as both databases give them. */
export interface StretchRow {
  readonly runId: string;
  readonly seq: number;
  readonly base: string | null;
  readonly baseSeq: number;
  readonly aloneFrom: number | null;
}

export function toStretch({ runId, seq, base, baseSeq, aloneFrom }: StretchRow): Stretch {
  return {
    runId,
    seq,
    base: base === null ? undefined : { runId: base, seq: baseSeq },
    aloneFrom: aloneFrom ?? undefined,
  };
}

export function limitClause(limit: number | undefined): string {
  return limit === undefined || limit === Infinity ? "" : `LIMIT ${Math.floor(limit)}`;
}

/** The condition that a session's run is of this owner and this tenant. `column` is what a session knows its run by. */
export function sessionsWhere(
  { owner, tenant }: Whose,
  column: string,
  { runs, keyColumn, key }: Dialect,
): Condition[] {
  const isOf = (field: "data_owner" | "tenant"): string =>
    `run IN (SELECT ${column} FROM ${runs} WHERE ${keyColumn(field)} = ?)`;
  return [
    [isOf("data_owner"), owner && key(owner)],
    [isOf("tenant"), tenant && key(tenant)],
  ];
}
