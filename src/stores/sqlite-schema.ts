import { StoreError } from "../core/errors.ts";
import type { Database } from "./sqlite-driver.ts";

/** "AgLt", which marks a file as ours. */
const APPLICATION_ID = 0x41674c74;

/** The one at index N takes a store from format N to N + 1. Add to the end; never change one that was released. */
export const MIGRATIONS: readonly string[] = [
  `CREATE TABLE runs (
     number INTEGER PRIMARY KEY AUTOINCREMENT,
     id TEXT NOT NULL UNIQUE,
     kind TEXT NOT NULL,
     name TEXT NOT NULL,
     session TEXT,
     base TEXT,
     status TEXT NOT NULL,
     epoch INTEGER NOT NULL,
     owner TEXT,
     created_at INTEGER NOT NULL,
     updated_at INTEGER NOT NULL
   );
   CREATE INDEX runs_by_session ON runs (session) WHERE session IS NOT NULL;
   CREATE INDEX runs_by_base ON runs (base) WHERE base IS NOT NULL;
   -- place is (runs.number << 32) + seq. With no other index, an append touches one page.
   CREATE TABLE entries (place INTEGER PRIMARY KEY, at INTEGER NOT NULL, body TEXT NOT NULL);
   CREATE TABLE sessions (name TEXT PRIMARY KEY, run TEXT NOT NULL, seq INTEGER, length INTEGER) WITHOUT ROWID;
   CREATE INDEX sessions_by_run ON sessions (run);`,
];

/** Brings a file to today's format, in one transaction. A file that is not ours, or is newer, is left untouched. */
export function migrate(db: Database, path: string, migrations = MIGRATIONS): void {
  if (formatOf(db, path, migrations.length) === migrations.length) return;
  db.exec("PRAGMA journal_mode = WAL");
  transaction(db, () => {
    // Again, as another process may have got here first.
    for (const sql of migrations.slice(formatOf(db, path, migrations.length))) db.exec(sql);
    db.exec(`PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${migrations.length}`);
  });
}

function formatOf(db: Database, path: string, newest: number): number {
  const sql = `SELECT application_id AS id, user_version AS format, (SELECT count(*) FROM sqlite_master) AS tables
               FROM pragma_application_id, pragma_user_version`;
  // These are the query's columns.
  const { id, format, tables } = db.prepare(sql).all()[0] as { id: number; format: number; tables: number };
  if (id !== APPLICATION_ID && (tables > 0 || id !== 0)) {
    throw new StoreError("store_foreign", `${path} is another program's database. Give the runs a file of their own.`);
  }
  if (format <= newest) return format;
  throw new StoreError(
    "store_too_new",
    `${path} has format ${format}, and this AgentLite reads up to ${newest}. Upgrade AgentLite.`,
  );
}

export function transaction<T>(db: Database, work: () => T): T {
  db.exec("BEGIN IMMEDIATE");
  try {
    const result = work();
    db.exec("COMMIT");
    return result;
  } catch (error) {
    try {
      db.exec("ROLLBACK");
    } catch {
      // After a full disk, SQLite has rolled back by itself.
    }
    throw error;
  }
}
