import {
  type Activity,
  type Backend,
  type Commit,
  type Dependents,
  type Lease,
  type MeantRun,
  type Notice,
  placeKey,
  type RunFilter,
  type RunRow,
  type SessionFilter,
  type SessionHead,
  type Stretch,
} from "../journal/backend.ts";
import type { Entry, EntryBody, HistoryRef } from "../journal/entry.ts";
import type { LedgerQuery, LedgerSum } from "../journal/ledger.ts";
import { askReader, type Found, type Shelf, type ShelfQuery } from "../journal/shelves.ts";
import { encodeEntry, hashesIn, restoreBlobs } from "./blobs.ts";
import { toSums, usageQuery } from "./ledger-queries.ts";
import type { PostgresChannel } from "./postgres-channel.ts";
import { addBlobs, applyCommit, changes, CONFLICT, unless } from "./postgres-commit.ts";
import type { PostgresConnection } from "./postgres-connection.ts";
import { DIALECT, type Query } from "./postgres-schema.ts";
import { PostgresShelf } from "./postgres-shelves.ts";
import {
  activityQuery,
  limitClause,
  runsOrder,
  runsWhere,
  sessionsWhere,
  type StretchRow,
  toStretch,
  where,
} from "./queries.ts";
import { withoutNulls } from "./rows.ts";

const RUN = `id, kind, name, session, data_owner AS owner, tenant, excerpt, route, when_busy AS "whenBusy", status, epoch, driver,
  is_cancelling AS "isCancelling", wake_at::float8 AS "wakeAt", notify_at::float8 AS "notifyAt", feedback, problems, last_seq AS "lastSeq",
  created_at::float8 AS "createdAt", updated_at::float8 AS "updatedAt"`;
const ENTRIES =
  "SELECT seq, at::float8, body FROM agentlite_entries WHERE run = (SELECT number FROM agentlite_runs WHERE id = $1)";
const STRETCHES = `SELECT id AS "runId", seq, base, base_seq AS "baseSeq", alone_from AS "aloneFrom"
  FROM agentlite_stretches JOIN agentlite_runs ON run = number`;

/**
 * Numbers and adds an entry in one statement, so that no lock is held while a client thinks, or is frozen.
 * Its values begin with the run's id, the time and the body.
 */
function appending({ set, condition, answers, isResult }: Record<string, string>): string {
  return `WITH run AS (UPDATE agentlite_runs SET last_seq = last_seq + 1, ${set} WHERE id = $1 AND ${condition} RETURNING number, last_seq)
    INSERT INTO agentlite_entries SELECT number, last_seq, $2::bigint, $3::text, ${answers}, ${isResult} FROM run RETURNING seq`;
}

const APPEND = appending({
  set: "last_write = $5",
  condition: "epoch = $4 AND last_write < $5 AND NOT (is_cancelling AND $6::text = 'started')",
  answers: "NULL",
  isResult: "$6::text = 'finished'",
});
/** The condition that a run is the one meant, from the numbers of the two values of a `MeantRun`. */
const isMeant = (
  epoch: number,
  openedAt: number,
): string => `epoch = coalesce($${epoch}, epoch) AND ($${openedAt}::bigint IS NULL
  OR EXISTS (SELECT 1 FROM agentlite_entries AS opened WHERE opened.run = number AND opened.seq = 1 AND opened.at = $${openedAt}))`;
const ANSWER = appending({ set: "wake_at = 0", condition: isMeant(5, 6), answers: "$4::text", isResult: "FALSE" });
const STANDING_ANSWER = `${ENTRIES} AND answers IS NOT NULL AND md5(answers) = md5($2)
  AND EXISTS (SELECT 1 FROM agentlite_runs WHERE id = $1 AND ${isMeant(3, 4)})`;
/** The number of a run's last entry that is no answer, if its driver's last write was the one numbered `$3`. */
const LAST_WRITE = `SELECT (SELECT max(seq) FROM agentlite_entries WHERE run = number AND answers IS NULL) AS seq
  FROM agentlite_runs WHERE id = $1 AND epoch = $2 AND last_write = $3`;

/** The stretch of the run `runs` that has the entry `last`. */
const stretchAt = (last: string): string =>
  `LEFT JOIN LATERAL (SELECT * FROM agentlite_stretches WHERE run = runs.number AND seq <= ${last} ORDER BY seq DESC LIMIT 1) AS stretch ON TRUE`;
const CHAIN_COLUMNS = "coalesce(stretch.seq, 1) AS first, stretch.base, stretch.base_seq, stretch.alone_from";
const TRANSCRIPTS = `WITH RECURSIVE chain AS (
    SELECT id, number, $2::integer AS last, ${CHAIN_COLUMNS} FROM agentlite_runs AS runs ${stretchAt("$2")} WHERE id = $1
    UNION ALL
    SELECT runs.id, runs.number, chain.base_seq, ${CHAIN_COLUMNS}
    FROM chain CROSS JOIN LATERAL (SELECT id, number FROM agentlite_runs WHERE id = chain.base LIMIT 1) AS runs ${stretchAt("chain.base_seq")}
    WHERE chain.alone_from IS NULL OR chain.alone_from > chain.last)
  SELECT id AS "runId", last AS seq, (SELECT '[' || string_agg(body, ',' ORDER BY seq) || ']' FROM agentlite_entries
    WHERE run = number AND seq BETWEEN first AND last AND (seq IN (first, last) OR is_result)) AS bodies FROM chain`;

/** Every commit is as durable as the server is set to make it. */
export class PostgresBackend implements Backend {
  readonly url: string;
  readonly channel: PostgresChannel;
  readonly #db: PostgresConnection;
  readonly #query: Query;
  /** By lease, its last write under way. The pool would otherwise let a later one land first. */
  readonly #writing = new Map<string, Promise<unknown>>();
  #writes = 0;

  constructor(db: PostgresConnection, channel: PostgresChannel, url: string) {
    this.url = url;
    this.channel = channel;
    this.#db = db;
    this.#query = db.query;
  }

  async commit(commit: Commit): Promise<number[] | false> {
    const apply = (write?: number): Promise<number[] | false> =>
      unless(
        CONFLICT,
        this.#db.transaction((query) => applyCommit(query, commit, write)),
      );
    const [own] = commit.runs ?? [];
    if (!commit.isByDriver || typeof own?.from !== "object") return apply();
    const lease = { runId: own.runId, epoch: own.from.epoch };
    return this.#asDriver(lease, async (write) => (await apply(write)) || this.#earlierTry(lease, write));
  }

  append(lease: Lease, entry: EntryBody): Promise<boolean> {
    const { runId, epoch } = lease;
    const { body, blobs } = encodeEntry(entry);
    const at = Date.now();
    return this.#asDriver(lease, async (write) => {
      await addBlobs(this.#query, runId, blobs);
      if (await changes(this.#query(APPEND, runId, at, body, epoch, write, entry.type))) return true;
      return (await this.#earlierTry(lease, write)) !== false;
    });
  }

  answer(
    runId: string,
    entry: Extract<EntryBody, { type: "answered" }>,
    meant: MeantRun = {},
  ): Promise<Entry | undefined> {
    const key = JSON.stringify(entry.key);
    const { epoch = null, openedAt = null } = meant;
    return this.#db.persistently(async () => {
      await unless(
        CONFLICT,
        changes(this.#query(ANSWER, runId, Date.now(), JSON.stringify(entry), key, epoch, openedAt)),
      );
      return (await this.#entries(STANDING_ANSWER, runId, key, epoch, openedAt))[0];
    });
  }

  heartbeat({ runId, epoch }: Lease): Promise<boolean> {
    const sql = "UPDATE agentlite_runs SET updated_at = $3 WHERE id = $1 AND epoch = $2 RETURNING 1";
    return changes(this.#query(sql, runId, epoch, Date.now()));
  }

  async cancelling(): Promise<string[]> {
    return (await this.#query<{ id: string }>("SELECT id FROM agentlite_runs WHERE is_cancelling")).map(({ id }) => id);
  }

  async run(id: string): Promise<RunRow | undefined> {
    return (await this.#runs("id = $1", id))[0];
  }

  runs(filter: RunFilter): Promise<RunRow[]> {
    const { sql, values } = runsWhere(filter, DIALECT);
    return this.#runs(`${sql} ${runsOrder(filter)}`, ...values);
  }

  entries(runId: string, afterSeq = 0, limit?: number): Promise<Entry[]> {
    return this.#entries(`${ENTRIES} AND seq > $2 ORDER BY seq ${limitClause(limit)}`, runId, afterSeq);
  }

  async transcripts({ runId, seq }: HistoryRef): Promise<Map<string, EntryBody[]>> {
    const rows = await this.#query<HistoryRef & { bodies: string | null }>(TRANSCRIPTS, runId, seq);
    const runs = new Map<string, EntryBody[]>(rows.map((row) => [placeKey(row), JSON.parse(row.bodies ?? "[]")]));
    await this.#restoreBlobs([...runs.values()]);
    return runs;
  }

  async sumUsage(query: LedgerQuery): Promise<LedgerSum[]> {
    const { sql, values } = usageQuery(query, DIALECT);
    return toSums(await this.#query(sql, ...values));
  }

  readShelf<Name extends ShelfQuery>(shelf: Shelf, query: Name, ...values: unknown[]): Promise<Found<Name>> {
    return askReader(new PostgresShelf(this.#query, shelf), query, values);
  }

  activity(filter: RunFilter, spanMs: number): Promise<Activity[]> {
    const { sql, values } = activityQuery(filter, spanMs, DIALECT);
    return this.#query(sql, ...values);
  }

  copies(origins: readonly string[]): Promise<RunRow[]> {
    return this.#runs("number IN (SELECT run FROM agentlite_origins WHERE origin = ANY($1))", origins);
  }

  async stretches(runIds?: readonly string[]): Promise<Stretch[]> {
    const rows = runIds
      ? this.#query<StretchRow>(`${STRETCHES} WHERE id = ANY($1)`, runIds)
      : this.#query<StretchRow>(STRETCHES);
    return (await rows).map(toStretch);
  }

  async dependents(runIds: readonly string[]): Promise<Dependents> {
    const sql = `SELECT name, run AS "runId", seq, length FROM agentlite_sessions WHERE run = ANY($1)`;
    const sessions = (await this.#query<SessionHead & { name: string }>(sql, runIds)).map(withoutNulls);
    return {
      stretches: (await this.#query<StretchRow>(`${STRETCHES} WHERE base = ANY($1)`, runIds)).map(toStretch),
      sessions: sessions.map(({ name, ...head }) => ({ name, head })),
    };
  }

  notices(routes: readonly string[]): Promise<Notice[]> {
    return this.#query(`SELECT run_id AS "runId", route FROM agentlite_notices WHERE route = ANY($1)`, routes);
  }

  async deleteNotice(runId: string): Promise<void> {
    await this.#query("DELETE FROM agentlite_notices WHERE run_id = $1", runId);
  }

  async setting(name: string): Promise<string | undefined> {
    return (await this.#query<{ json: string }>("SELECT json FROM agentlite_settings WHERE name = $1", name))[0]?.json;
  }

  async putSetting(name: string, json: string): Promise<void> {
    const sql = "INSERT INTO agentlite_settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET json = $2";
    await this.#query(sql, name, json);
  }

  async probe(): Promise<void> {
    await this.#query("UPDATE agentlite_format SET version = version");
  }

  async session(name: string): Promise<SessionHead | undefined> {
    const sql = `SELECT run AS "runId", seq, length FROM agentlite_sessions WHERE name = $1`;
    return (await this.#query<SessionHead>(sql, name)).map(withoutNulls)[0];
  }

  async sessions({ after, limit, ...whose }: SessionFilter): Promise<string[]> {
    const conditions = sessionsWhere(whose, "id", DIALECT);
    const { sql, values } = where([...conditions, [`name COLLATE "C" > ?`, after]], DIALECT.placeholder);
    const names = `SELECT name FROM agentlite_sessions WHERE ${sql} ORDER BY name COLLATE "C" ${limitClause(limit)}`;
    return (await this.#query<{ name: string }>(names, ...values)).map(({ name }) => name);
  }

  async close(): Promise<void> {
    await Promise.all([this.channel.close(), this.#db.close()]);
  }

  /** Makes a driver's writes in order, each until it lands. After one that failed, those behind it fail too, so the journal has no gap. */
  async #asDriver<T>({ runId, epoch }: Lease, attempt: (write: number) => Promise<T>): Promise<T> {
    const number = ++this.#writes;
    const write = (): Promise<T> => this.#db.persistently(() => attempt(number));
    const line = `${epoch} ${runId}`;
    const mine = this.#writing.get(line)?.then(write) ?? write();
    this.#writing.set(line, mine);
    try {
      return await mine;
    } finally {
      if (this.#writing.get(line) === mine) this.#writing.delete(line);
    }
  }

  /** A write that is refused may have landed at an earlier try, of which only the answer was lost. */
  async #earlierTry({ runId, epoch }: Lease, write: number): Promise<number[] | false> {
    const [landed] = await this.#query<{ seq: number }>(LAST_WRITE, runId, epoch, write);
    return landed ? [landed.seq] : false;
  }

  async #runs(condition: string, ...values: unknown[]): Promise<RunRow[]> {
    return (await this.#query<RunRow>(`SELECT ${RUN} FROM agentlite_runs WHERE ${condition}`, ...values)).map(
      withoutNulls,
    );
  }

  async #entries(sql: string, ...values: unknown[]): Promise<Entry[]> {
    const rows = await this.#query<{ seq: number; at: number; body: string }>(sql, ...values);
    const entries = rows.map(({ seq, at, body }): Entry => Object.assign(JSON.parse(body), { seq, at }));
    await this.#restoreBlobs([entries]);
    return entries;
  }

  async #restoreBlobs(lists: readonly EntryBody[][]): Promise<void> {
    const hashes = hashesIn(lists);
    if (hashes.length === 0) return;
    const sql = "SELECT DISTINCT ON (hash) hash, json FROM agentlite_blobs WHERE hash = ANY($1)";
    restoreBlobs(lists, await this.#query(sql, hashes));
  }
}
