import { resolve } from "node:path";
import { AgentLiteError, errorMessage, StoreError } from "../core/errors.ts";
import { sameJson } from "../core/json.ts";
import type { Backend, Lease, RunFilter, RunRow, SessionHead, SessionMove } from "../journal/backend.ts";
import type { Entry, EntryBody } from "../journal/entry.ts";
import { withoutNulls } from "./rows.ts";
import type { Database, Statement, Value } from "./sqlite-driver.ts";
import { transaction } from "./sqlite-schema.ts";

const RUN = "id, kind, name, session, base, status, epoch, owner, created_at AS createdAt, updated_at AS updatedAt";
/** The entries of the run in `runs`. */
const OWN = "place > (runs.number << 32) AND place < ((runs.number + 1) << 32)";
const APPEND = `INSERT INTO entries
  SELECT coalesce((SELECT max(place) FROM entries WHERE ${OWN}), runs.number << 32) + 1, ?, ? FROM runs WHERE id = ?`;

/** Rows are cast to the shape of their query's columns. */
export class SqliteBackend implements Backend {
  readonly file: string | undefined;
  readonly #db: Database;
  readonly #path: string;
  readonly #statements = new Map<string, Statement>();
  #isSyncing = false;
  #isClosed = false;

  constructor(db: Database, path: string) {
    this.#db = db;
    this.#path = path;
    this.file = path === ":memory:" ? undefined : resolve(path);
  }

  create(row: RunRow, first: EntryBody, move?: SessionMove): boolean {
    const { id, kind, name, session = null, base = null, status, epoch, owner = null, createdAt, updatedAt } = row;
    return this.#atomically(() => {
      if (this.run(id) || (base !== null && !this.run(base))) return false;
      if (move) {
        const head = this.session(move.name);
        if (!sameJson(head, move.from)) return false;
        if (head && move.fromEpoch !== undefined && this.run(head.runId)?.epoch !== move.fromEpoch) return false;
        this.#run("INSERT OR REPLACE INTO sessions VALUES (?, ?, NULL, NULL)", move.name, id);
      }
      const values = [id, kind, name, session, base, status, epoch, owner, createdAt, updatedAt];
      this.#run("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", ...values);
      return this.#push(id, first);
    });
  }

  claim({ runId, epoch }: Lease, owner: string): boolean {
    const sql =
      "UPDATE runs SET status = 'running', epoch = epoch + 1, owner = ?, updated_at = ? WHERE id = ? AND epoch = ?";
    return this.#atomically(
      () => this.#run(sql, owner, Date.now(), runId, epoch) && this.#push(runId, { type: "resumed" }),
    );
  }

  append({ runId, epoch }: Lease, entry: EntryBody, sync: boolean): number | false {
    this.#setSyncing(sync);
    const values = [Date.now(), JSON.stringify(entry), runId, epoch];
    // One statement is one transaction, so the epoch cannot change between the check and the write.
    if (entry.type !== "ended") return this.#run(`${APPEND} AND epoch = ?`, ...values) && 0;
    return this.#atomically(() => {
      if (!this.#run(`${APPEND} AND epoch = ?`, ...values)) return false;
      this.#run(
        "UPDATE runs SET status = ?, owner = NULL, updated_at = ? WHERE id = ?",
        entry.status,
        Date.now(),
        runId,
      );
      const sql = `SELECT (SELECT max(place) FROM entries WHERE ${OWN}) & 4294967295 AS seq FROM runs WHERE id = ?`;
      return this.#all<{ seq: number }>(sql, runId)[0]!.seq;
    });
  }

  answer(runId: string, entry: Extract<EntryBody, { type: "answered" }>): Entry {
    const standing = (): Entry | undefined =>
      this.#entries(`body LIKE '{"type":"answered"%' AND json_extract(body, '$.key') = ?`, runId, entry.key)[0];
    this.#setSyncing(true);
    return this.#atomically(() => standing() ?? (this.#push(runId, entry), standing()!));
  }

  heartbeat({ runId, epoch }: Lease): boolean {
    return this.#run("UPDATE runs SET updated_at = ? WHERE id = ? AND epoch = ?", Date.now(), runId, epoch);
  }

  run(id: string): RunRow | undefined {
    return this.#all<RunRow>(`SELECT ${RUN} FROM runs WHERE id = ?`, id).map(withoutNulls)[0];
  }

  runs({ status, session, limit = -1 }: RunFilter): RunRow[] {
    const filters = Object.entries({ status, session }).filter(
      (filter): filter is [string, string] => filter[1] !== undefined,
    );
    const where = filters.map(([column]) => `${column} = ?`).join(" AND ") || "1";
    const sql = `SELECT ${RUN} FROM runs WHERE ${where} ORDER BY number DESC LIMIT CAST(? AS INTEGER)`;
    return this.#all<RunRow>(sql, ...filters.map(([, value]) => value), limit).map(withoutNulls);
  }

  entries(runId: string, afterSeq = 0): Entry[] {
    return this.#entries("seq > ?", runId, afterSeq);
  }

  deleteRun({ runId, epoch }: Lease): boolean {
    const isNeeded = "SELECT 1 FROM runs WHERE base = ? UNION ALL SELECT 1 FROM sessions WHERE run = ? LIMIT 1";
    return this.#atomically(() => {
      if (this.run(runId)?.epoch !== epoch || this.#all(isNeeded, runId, runId).length > 0) return false;
      this.#run(`DELETE FROM entries WHERE place IN (SELECT place FROM runs, entries WHERE id = ? AND ${OWN})`, runId);
      return this.#run("DELETE FROM runs WHERE id = ?", runId);
    });
  }

  session(name: string): SessionHead | undefined {
    return this.#all<SessionHead>("SELECT run AS runId, seq, length FROM sessions WHERE name = ?", name).map(
      withoutNulls,
    )[0];
  }

  sessions(): string[] {
    return this.#all<{ name: string }>("SELECT name FROM sessions ORDER BY name").map(({ name }) => name);
  }

  createSession(name: string, head: SessionHead): boolean {
    const length = "length" in head ? head.length : undefined;
    return this.#run(
      "INSERT OR IGNORE INTO sessions VALUES (?, ?, ?, ?)",
      name,
      head.runId,
      head.seq ?? null,
      length ?? null,
    );
  }

  deleteSession(name: string): boolean {
    return this.#run("DELETE FROM sessions WHERE name = ?", name);
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    try {
      // So that the one file holds everything: libsql does not do this itself while statements are alive.
      this.#db.exec("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)");
    } catch {
      // Another process is using the file, or the disk is full. The log beside the file still holds it all.
    }
    this.#db.close();
  }

  #push(runId: string, entry: EntryBody): boolean {
    return this.#run(APPEND, Date.now(), JSON.stringify(entry), runId);
  }

  #entries(where: string, runId: string, value: Value): Entry[] {
    const sql = `SELECT place & 4294967295 AS seq, at, body FROM runs, entries WHERE id = ? AND ${OWN} AND ${where} ORDER BY place`;
    const rows = this.#all<{ seq: number; at: number; body: string }>(sql, runId, value);
    return this.#guard(() =>
      rows.map(({ seq, at, body }) => Object.assign(JSON.parse(body) as EntryBody, { seq, at })),
    );
  }

  /** Every commit survives the process. Only a synced one is sure to survive a power cut, and it is far slower. */
  #setSyncing(sync: boolean): void {
    if (sync !== this.#isSyncing) this.#guard(() => this.#db.exec(`PRAGMA synchronous = ${sync ? "FULL" : "NORMAL"}`));
    this.#isSyncing = sync;
  }

  #atomically<T>(work: () => T): T {
    return this.#guard(() => transaction(this.#db, work));
  }

  /** Whether it changed a row. */
  #run(sql: string, ...values: Value[]): boolean {
    return this.#guard(() => this.#prepare(sql).run(...values).changes > 0);
  }

  #all<Row>(sql: string, ...values: Value[]): Row[] {
    return this.#guard(() => this.#prepare(sql).all(...values) as Row[]);
  }

  #prepare(sql: string): Statement {
    const statement = this.#statements.get(sql) ?? this.#db.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }

  #guard<T>(work: () => T): T {
    if (this.#isClosed)
      throw new StoreError("store_closed", `The store ${this.#path} was closed. Let its runs end before you close it.`);
    try {
      return work();
    } catch (error) {
      throw explain(error, this.#path);
    }
  }
}

/** The two drivers agree on SQLite's messages, though not on where they put its codes. */
export function explain(cause: unknown, path: string): Error {
  if (cause instanceof AgentLiteError) return cause;
  const why = errorMessage(cause);
  const error = (code: string, message: string): Error =>
    new StoreError(code, `The store ${path} ${message}`, { cause });
  if (/disk is full|ENOSPC|EDQUOT|I\/O error/.test(why)) {
    return error("store_full", `cannot be written (${why}). Free some disk space, then resume the run.`);
  }
  if (cause instanceof SyntaxError || /malformed|not a database|corrupt/i.test(why)) {
    return error(
      "store_corrupt",
      `is damaged, or is not a store (${why}). Restore it from a backup, or move it away to start afresh.`,
    );
  }
  if (/locked|busy/i.test(why))
    return error("store_locked", "is locked by another program. Close that, and try again.");
  return error("store_failed", `cannot be used (${why}). Check the path and its permissions.`);
}
