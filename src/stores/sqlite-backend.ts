import { resolve } from "node:path";
import {
  type Activity,
  type Backend,
  type Commit,
  type Dependents,
  type Lease,
  type MeantRun,
  type MaybePromise,
  type Notice,
  placeKey,
  type RunFilter,
  type RunRow,
  type SessionFilter,
  type SessionHead,
  type Stretch,
} from "../journal/backend.ts";
import { canCommit, isMeant } from "../journal/commit-rules.ts";
import type { Entry, EntryBody, HistoryRef } from "../journal/entry.ts";
import type { LedgerQuery, LedgerSum } from "../journal/ledger.ts";
import { askReader, type Found, type Shelf, type ShelfQuery } from "../journal/shelves.ts";
import { encodeEntry, hashesIn, restoreBlobs } from "./blobs.ts";
import { toSums, usageQuery } from "./ledger-queries.ts";
import {
  ACTIVE,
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
import { SqliteBatch } from "./sqlite-batch.ts";
import type { SqliteConnection } from "./sqlite-connection.ts";
import { DIALECT, keyOf, LISTED } from "./sqlite-schema.ts";
import { SqliteShelf } from "./sqlite-shelves.ts";
import { SqliteSpace } from "./sqlite-space.ts";
import { type NumberedRow, SqliteWriter } from "./sqlite-writer.ts";

/** The place of the last entry of the run that the query is about. */
const LAST_PLACE = "(SELECT max(place) FROM entries WHERE place > (number << 32) AND place < ((number + 1) << 32))";
const RUN = `number, id, kind, name, session, data_owner AS owner, tenant, excerpt, route, when_busy AS whenBusy, status, epoch, driver,
  is_cancelling AS isCancelling, wake_at AS wakeAt, notify_at AS notifyAt, feedback, problems,
  ${LAST_PLACE} & 4294967295 AS lastSeq, created_at AS createdAt, updated_at AS updatedAt`;
/** One statement is one transaction, so neither the epoch nor a cancel can come between the check and the write. */
const APPEND = `INSERT INTO entries (place, at, is_result, body)
  SELECT ${LAST_PLACE} + 1, ?, ?, ? FROM runs WHERE id_key = ? AND epoch = ? AND NOT (is_cancelling AND ?)`;
const NUMBERS_OF = `(SELECT number FROM runs WHERE id_key IN ${LISTED})`;
const idOf = (number: string): string => `(SELECT id FROM named_runs WHERE number = ${number})`;
const STRETCHES = `SELECT ${idOf("run")} AS runId, seq, ${idOf("base")} AS base, base_seq AS baseSeq, alone_from AS aloneFrom FROM stretches`;
const HEAD = `${idOf("run")} AS runId, seq, length`;

/** The first entry of the stretch that has the entry `last` of the run `number`. */
const firstOf = (number: string, last: string): string =>
  `coalesce((SELECT max(own.seq) FROM stretches AS own WHERE own.run = ${number} AND own.seq <= ${last}), 1)`;
const TRANSCRIPTS = `WITH RECURSIVE chain (run, last, first) AS (
    SELECT number, wanted, ${firstOf("number", "wanted")} FROM runs, (SELECT CAST(? AS INTEGER) AS wanted) WHERE id_key = ?
    UNION ALL
    SELECT stretches.base, stretches.base_seq, ${firstOf("stretches.base", "stretches.base_seq")}
    FROM chain JOIN stretches ON stretches.run = chain.run AND stretches.seq = chain.first
    WHERE stretches.base IS NOT NULL AND (alone_from IS NULL OR alone_from > chain.last))
  SELECT ${idOf("run")} AS runId, last AS seq, (SELECT '[' || group_concat(body ORDER BY place) || ']' FROM entries
    WHERE place BETWEEN (run << 32) + first AND (run << 32) + last AND (is_result OR place & 4294967295 IN (first, last))) AS bodies
  FROM chain`;

/** The spare file is brought up to the size that the store now needs after this many commits. */
const COMMITS_PER_UPKEEP = 200;
/** After a write has failed for want of room, a health check writes about as much as a step does. */
const PROBE_BYTES = 65_536;

export class SqliteBackend implements Backend {
  readonly file: string | undefined;
  readonly #db: SqliteConnection;
  readonly #space: SqliteSpace;
  readonly #writer: SqliteWriter;
  readonly #batch: SqliteBatch;
  /** The keys of the runs that are being driven, as each of their appends needs one. */
  readonly #keys = new WeakMap<Lease, string>();
  #commits = 0;

  constructor(db: SqliteConnection, path: string) {
    this.#db = db;
    this.file = path === ":memory:" ? undefined : resolve(path);
    this.#space = new SqliteSpace(db, this.file);
    this.#writer = new SqliteWriter(db, this.#space, (id) => this.run(id));
    this.#batch = new SqliteBatch(db);
  }

  commit(commit: Commit): MaybePromise<number[] | false> {
    if (++this.#commits % COMMITS_PER_UPKEEP === 0) this.#space.keepSpare();
    const [sync, isDeletion] = [commit.sync === true, commit.deletions !== undefined];
    const work = (): number[] | false =>
      this.#space.commit(() => canCommit(this, commit) && this.#writer.apply(commit), { isDeletion });
    const runId = commit.runs?.[0]?.runId;
    // A deletion may have to make room on the disk, which cannot be done inside a transaction.
    if (runId !== undefined && !isDeletion) return this.#batch.add({ runId, sync, work });
    this.#batch.flush();
    this.#db.setSyncing(sync);
    return work();
  }

  append(lease: Lease, entry: EntryBody, { sync = false }: { sync?: boolean }): MaybePromise<boolean> {
    const { body, blobs } = encodeEntry(entry);
    const key = this.#keyOf(lease);
    const [isResult, isStart] = [Number(entry.type === "finished"), Number(entry.type === "started")];
    const push = (): boolean => this.#db.run(APPEND, Date.now(), isResult, body, key, lease.epoch, isStart);
    const pushWithBlobs = (): boolean =>
      this.#db.atomically(() => {
        if (!push()) return false;
        this.#writer.addBlobs(this.run(lease.runId)!.number, blobs);
        return true;
      });
    return this.#batch.add({ runId: lease.runId, sync, work: blobs.size === 0 ? push : pushWithBlobs });
  }

  answer(runId: string, entry: Extract<EntryBody, { type: "answered" }>, meant: MeantRun = {}): Entry | undefined {
    const key = keyOf(JSON.stringify(entry.key));
    this.#batch.flush();
    this.#db.setSyncing(true);
    return this.#db.atomically(() => {
      const row = this.run(runId);
      if (!row || !isMeant(this, row, meant)) return undefined;
      if (this.#db.run("INSERT OR IGNORE INTO answers VALUES (?, ?, ?)", row.number, key, row.lastSeq + 1)) {
        this.#writer.addEntry(row.number, entry, { seq: row.lastSeq + 1 });
        this.#db.run("UPDATE runs SET wake_at = 0 WHERE number = ?", row.number);
      }
      const { seq } = this.#db.all<{ seq: number }>(
        "SELECT seq FROM answers WHERE run = ? AND key = ?",
        row.number,
        key,
      )[0]!;
      return this.entries(runId, seq - 1, 1)[0];
    });
  }

  heartbeat(lease: Lease): MaybePromise<boolean> {
    const sql = "UPDATE runs SET updated_at = ? WHERE id_key = ? AND epoch = ?";
    const work = (): boolean => this.#db.run(sql, Date.now(), this.#keyOf(lease), lease.epoch);
    return this.#batch.add({ runId: lease.runId, sync: false, work });
  }

  cancelling(): string[] {
    return this.#db.all<{ id: string }>("SELECT id FROM named_runs WHERE is_cancelling = 1").map(({ id }) => id);
  }

  run(id: string): NumberedRow | undefined {
    return this.#runs("id_key = +?", keyOf(id))[0];
  }

  runs(filter: RunFilter): RunRow[] {
    const { sql, values } = runsWhere(filter, DIALECT);
    return this.#runs(`${sql} ${runsOrder(filter)}`, ...values);
  }

  countActive({ owner, tenant }: NonNullable<Commit["room"]>): number {
    const sql = `SELECT count(*) AS count FROM runs INDEXED BY runs_active
      WHERE data_owner_key = +? AND tenant_key IS +? AND ${ACTIVE} AND when_busy IS NOT 'append'`;
    return this.#db.all<{ count: number }>(sql, keyOf(owner), tenant === undefined ? null : keyOf(tenant))[0]!.count;
  }

  entries(runId: string, afterSeq = 0, limit = -1): Entry[] {
    // `DIALECT.placeholder` says what the plus sign is for.
    const sql = `SELECT place & 4294967295 AS seq, at, body FROM runs, entries
      WHERE id_key = +? AND place > (number << 32) + CAST(? AS INTEGER) AND place < ((number + 1) << 32)
      ORDER BY place LIMIT CAST(? AS INTEGER)`;
    const rows = this.#db.all<{ seq: number; at: number; body: string }>(sql, keyOf(runId), afterSeq, limit);
    const entries = this.#db.guard((): Entry[] =>
      rows.map(({ seq, at, body }) => Object.assign(JSON.parse(body), { seq, at })),
    );
    this.#restoreBlobs([entries]);
    return entries;
  }

  transcripts({ runId, seq }: HistoryRef): Map<string, EntryBody[]> {
    const rows = this.#db.all<HistoryRef & { bodies: string | null }>(TRANSCRIPTS, seq, keyOf(runId));
    const places = this.#db.guard(() => new Map(rows.map((row) => [placeKey(row), JSON.parse(row.bodies ?? "[]")])));
    this.#restoreBlobs([...places.values()]);
    return places;
  }

  sumUsage(query: LedgerQuery): LedgerSum[] {
    const { sql, values } = usageQuery(query, DIALECT);
    return toSums(this.#db.all(sql, ...values));
  }

  readShelf<Query extends ShelfQuery>(shelf: Shelf, query: Query, ...values: unknown[]): Found<Query> {
    return askReader(new SqliteShelf(this.#db, shelf), query, values);
  }

  activity(filter: RunFilter, spanMs: number): Activity[] {
    const { sql, values } = activityQuery(filter, spanMs, DIALECT);
    return this.#db.all(sql, ...values);
  }

  copies(origins: readonly string[]): RunRow[] {
    return this.#runs(`number IN (SELECT run FROM origins WHERE origin_key IN ${LISTED})`, keysOf(origins));
  }

  stretches(runIds?: readonly string[]): Stretch[] {
    if (!runIds) return this.#db.all<StretchRow>(STRETCHES).map(toStretch);
    return this.#db.all<StretchRow>(`${STRETCHES} WHERE run IN ${NUMBERS_OF}`, keysOf(runIds)).map(toStretch);
  }

  dependents(runIds: readonly string[]): Dependents {
    const keys = keysOf(runIds);
    const sql = `SELECT name, ${HEAD} FROM sessions JOIN session_names USING (label) WHERE run IN ${NUMBERS_OF}`;
    const sessions = this.#db.all<SessionHead & { name: string }>(sql, keys).map(withoutNulls);
    return {
      stretches: this.#db.all<StretchRow>(`${STRETCHES} WHERE stretches.base IN ${NUMBERS_OF}`, keys).map(toStretch),
      sessions: sessions.map(({ name, ...head }) => ({ name, head })),
    };
  }

  reclaiming(deletions: () => Promise<void>, purpose: "erase" | "prune"): Promise<void> {
    return this.#space.reclaiming(deletions, purpose);
  }

  notices(routes: readonly string[]): Notice[] {
    return this.#db.all(`SELECT run_id AS runId, route FROM notices WHERE route IN ${LISTED}`, JSON.stringify(routes));
  }

  deleteNotice(runId: string): void {
    this.#db.run("DELETE FROM notices WHERE run_id = ?", runId);
  }

  setting(name: string): string | undefined {
    return this.#db.all<{ json: string }>("SELECT json FROM settings WHERE name = ?", name)[0]?.json;
  }

  putSetting(name: string, json: string): void {
    this.#writer.putSetting(name, json);
  }

  probe(): void {
    this.#db.setSyncing(false);
    this.#db.run("UPDATE upkeep SET probe = randomblob(?)", this.#db.wasFull ? PROBE_BYTES : 8);
    this.#db.wasFull = false;
  }

  session(name: string): SessionHead | undefined {
    return this.#db
      .all<SessionHead>(`SELECT ${HEAD} FROM sessions WHERE name_key = ?`, keyOf(name))
      .map(withoutNulls)[0];
  }

  sessions({ after, limit, ...whose }: SessionFilter): string[] {
    const conditions = sessionsWhere(whose, "number", DIALECT);
    const { sql, values } = where([...conditions, ["name > ?", after]], DIALECT.placeholder);
    const names = `SELECT name FROM sessions JOIN session_names USING (label) WHERE ${sql} ORDER BY name ${limitClause(limit)}`;
    return this.#db.all<{ name: string }>(names, ...values).map(({ name }) => name);
  }

  close(): void {
    this.#batch.flush();
    this.#db.close();
    this.#space.keepSpare();
  }

  #keyOf(lease: Lease): string {
    const key = this.#keys.get(lease) ?? keyOf(lease.runId);
    this.#keys.set(lease, key);
    return key;
  }

  #runs(condition: string, ...values: string[]): NumberedRow[] {
    const rows = this.#db.all<NumberedRow>(`SELECT ${RUN} FROM named_runs WHERE ${condition}`, ...values);
    return rows.map((row) => Object.assign(withoutNulls(row), { isCancelling: Boolean(row.isCancelling) }));
  }

  #restoreBlobs(lists: readonly EntryBody[][]): void {
    const hashes = hashesIn(lists);
    if (hashes.length === 0) return;
    const sql = `SELECT hash, json FROM blobs WHERE hash IN ${LISTED} GROUP BY hash`;
    restoreBlobs(lists, this.#db.all(sql, JSON.stringify(hashes)));
  }
}

function keysOf(names: readonly string[]): string {
  return JSON.stringify(names.map(keyOf));
}
