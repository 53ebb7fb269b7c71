import { closeSync, existsSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isBuilding } from "../core/building.ts";
import { ConfigError, errorCode } from "../core/errors.ts";
import { Store } from "../runs/store.ts";
import { openedOnFirstUse } from "./on-first-use.ts";
import { SqliteBackend } from "./sqlite-backend.ts";
import { explain, SqliteConnection } from "./sqlite-connection.ts";
import { attachFile, BUSY_TIMEOUT_MS, closeFile, type Database, loadDriver, withFile } from "./sqlite-driver.ts";
import { migrate } from "./sqlite-schema.ts";

const MAX_OPEN_TRIES = 20;

/**
 * Opens the store in a SQLite file, or makes one. Any number of processes on one machine can share it.
 *
 * @example
 * await using store = await openSqliteStore("runs.db");
 * await agent.run("Refund order 17", { store, runId: "refund-17" });
 */
export async function openSqliteStore(path: string): Promise<Store> {
  return isBuilding() ? openedOnFirstUse(() => open(path)) : open(path);
}

async function open(path: string): Promise<Store> {
  // SQLite would take options from a `file:` URL.
  if (typeof path !== "string" || !path || /^[a-z][a-z\d+]+:/i.test(path)) {
    throw new ConfigError(
      "invalid_option",
      'A SQLite store needs the path of a file, such as "runs.db", and not a URL.',
    );
  }
  const Driver = loadDriver();
  let isDiskFull = false;
  for (let tries = 1; ; tries++) {
    let db: Database | undefined;
    try {
      if (path !== ":memory:" && !existsSync(path)) {
        mkdirSync(dirname(path), { recursive: true });
        // Conversations are private, and SQLite would let everyone read them.
        closeSync(openSync(path, "a", 0o600));
      }
      // Sharing the file takes a second one beside it. Without that it can still be pruned.
      const locking = `PRAGMA locking_mode = ${isDiskFull ? "EXCLUSIVE" : "NORMAL"}`;
      db = new Driver(":memory:");
      db.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}; ${locking}`);
      // A store in memory has its tables in the connection's own database.
      if (path === ":memory:") migrate(db, path);
      else withFile(path, (file) => migrateWith(file, { path, locking }));
      attachFile(db, path);
      db.exec("PRAGMA store.synchronous = NORMAL; PRAGMA store.secure_delete = ON; PRAGMA wal_autocheckpoint = 200");
      db.exec("PRAGMA store.journal_size_limit = 1000000");
      return new Store(new SqliteBackend(new SqliteConnection(db, path), path));
    } catch (cause) {
      if (db) closeFile(db);
      const error = explain(cause, path);
      if (errorCode(error) === "store_full" && !isDiskFull) {
        isDiskFull = true;
        continue;
      }
      // Two processes that switch a new file to WAL at once are refused without the usual wait.
      if (errorCode(error) !== "store_locked" || tries >= MAX_OPEN_TRIES) throw error;
      await sleep(Math.random() * 50);
    }
  }
}

function migrateWith(file: Database, { path, locking }: { path: string; locking: string }): void {
  file.exec(locking);
  migrate(file, path);
}
