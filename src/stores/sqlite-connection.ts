import { AgentLiteError, errorCode, errorMessage, StoreError } from "../core/errors.ts";
import { closeFile, type Database, type Statement, type Value } from "./sqlite-driver.ts";
import { transaction } from "./sqlite-schema.ts";

/** One open SQLite file: its statements and its errors. Rows are cast to the shape of their query's columns. */
export class SqliteConnection {
  readonly #db: Database;
  readonly #path: string;
  readonly #statements = new Map<string, Statement>();
  #isSyncing = false;
  #isInTransaction = false;
  #isClosed = false;
  /** A write has failed for want of room, and no health check has found room since. */
  wasFull = false;

  constructor(db: Database, path: string) {
    this.#db = db;
    this.#path = path;
  }

  /** Whether it changed a row. */
  run(sql: string, ...values: Value[]): boolean {
    return this.guard(() => this.#prepare(sql).run(...values).changes > 0);
  }

  /** Gives the rowid of the new row. */
  insert(sql: string, ...values: Value[]): number {
    return this.guard(() => Number(this.#prepare(sql).run(...values).lastInsertRowid));
  }

  all<Row>(sql: string, ...values: Value[]): Row[] {
    return this.guard(() => this.#prepare(sql).all(...values) as Row[]);
  }

  /** Inside another transaction, the work is a part of that one. */
  atomically<T>(work: () => T): T {
    if (this.#isInTransaction) return work();
    this.#isInTransaction = true;
    try {
      return this.guard(() => transaction(this.#db, work));
    } finally {
      this.#isInTransaction = false;
    }
  }

  /** Every commit survives the process. Only a synced one is sure to survive a power cut, and it is far slower. */
  setSyncing(sync: boolean): void {
    if (sync !== this.#isSyncing) this.exec(`PRAGMA store.synchronous = ${sync ? "FULL" : "NORMAL"}`);
    this.#isSyncing = sync;
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    try {
      // So that the one file holds everything.
      this.#db.exec("PRAGMA busy_timeout = 0; PRAGMA store.wal_checkpoint(TRUNCATE)");
    } catch {
      // Another process is using the file, or the disk is full. The log beside the file still holds it all.
    }
    this.#statements.clear();
    closeFile(this.#db);
  }

  guard<T>(work: () => T): T {
    if (this.#isClosed)
      throw new StoreError("store_closed", `The store ${this.#path} was closed. Let its runs end before you close it.`);
    try {
      return work();
    } catch (error) {
      const explained = explain(error, this.#path);
      if (errorCode(explained) === "store_full") this.wasFull = true;
      throw explained;
    }
  }

  exec(sql: string): void {
    this.guard(() => this.#db.exec(sql));
  }

  #prepare(sql: string): Statement {
    const statement = this.#statements.get(sql) ?? this.#db.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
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
