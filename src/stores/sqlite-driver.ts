import { ConfigError, errorMessage } from "../core/errors.ts";
import { requireFromHere } from "../util/installed.ts";

const PACKAGE = "@photostructure/sqlite";

export const BUSY_TIMEOUT_MS = 10_000;

export type Value = string | number | Uint8Array | null;

export interface Statement {
  run(...values: Value[]): { changes: number | bigint; lastInsertRowid: number | bigint };
  get(...values: Value[]): unknown;
  all(...values: Value[]): unknown[];
}

/** What `node:sqlite` and `@photostructure/sqlite` have in common. */
export interface Database {
  exec(sql: string): unknown;
  prepare(sql: string): Statement;
  function(name: string, body: (...values: unknown[]) => Value): unknown;
  close(): unknown;
}

type Driver = new (path: string) => Database;

/** `node:sqlite` where it loads without a warning, else the package, else `node:sqlite` with its warning. */
export function loadDriver(): Driver {
  const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
  const isQuiet = major > 25 || (major === 25 && minor >= 7) || (major === 24 && minor >= 15);
  // Node 20's types do not know this module.
  const builtin = (): Driver | undefined =>
    (process.getBuiltinModule("node:sqlite") as { DatabaseSync: Driver } | undefined)?.DatabaseSync;
  try {
    return (isQuiet ? builtin() : undefined) ?? loadPackage();
  } catch (cause) {
    const fallback = builtin();
    if (fallback) return fallback;
    const message = `This Node has no SQLite, and ${PACKAGE} did not load (${errorMessage(cause).split("\n")[0]}).`;
    throw new ConfigError("peer_missing", `${message} Run npm install ${PACKAGE}@1.2, or use Node 24.15 or later.`, {
      cause,
    });
  }
}

/** It is required where it is installed, as a bundler that copied it in would cut it off from its binary. */
function loadPackage(): Driver {
  return requireFromHere()(PACKAGE).DatabaseSync;
}

/**
 * The package keeps a connection's own file open until each of its statements has been garbage collected. So statements
 * are prepared only on an empty database in memory, to which the file is attached as `store`. That is undone at once.
 */
export function attachFile(db: Database, path: string): void {
  db.prepare("ATTACH ? AS store").run(path);
}

export function closeFile(db: Database): void {
  try {
    db.exec("DETACH store");
  } catch {
    // Attaching it had failed.
  }
  db.close();
}

/** Opens the file itself, for work that prepares no statement. */
export function withFile<T>(path: string, work: (db: Database) => T): T {
  const db = new (loadDriver())(path);
  try {
    db.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
    return work(db);
  } finally {
    db.close();
  }
}

/** Gives the one number that a query selects, without preparing a statement. */
export function readNumber(db: Database, query: string): number {
  let number = 0;
  db.function("give_back", (value) => (number = Number(value)));
  db.exec(`SELECT give_back((${query}))`);
  return number;
}
