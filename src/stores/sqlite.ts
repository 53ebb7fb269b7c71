import { closeSync, existsSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ConfigError, errorCode } from "../core/errors.ts";
import { Store } from "../runs/store.ts";
import { SqliteBackend } from "./sqlite-backend.ts";
import { explain, SqliteConnection } from "./sqlite-connection.ts";
import { attachFile, closeFile, type Database, loadDriver } from "./sqlite-driver.ts";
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
  // libsql would connect to a URL.
  if (typeof path !== "string" || !path || /^[a-z][a-z\d+]+:/i.test(path)) {
    throw new ConfigError(
      "invalid_option",
      'A SQLite store needs the path of a file, such as "runs.db", and not a URL.',
    );
  }
  const Driver = await loadDriver();
  let isDiskFull = false;
  for (let tries = 1; ; tries++) {
    let db: Database | undefined;
    try {
      if (path !== ":memory:" && !existsSync(path)) {
        mkdirSync(dirname(path), { recursive: true });
        // Conversations are private, and SQLite would let everyone read them.
        closeSync(openSync(path, "a", 0o600));
      }
      db = new Driver(":memory:");
      db.exec("PRAGMA busy_timeout = 10000");
      // Sharing the file takes a second one beside it. Without that it can still be pruned.
      if (isDiskFull) db.exec("PRAGMA locking_mode = EXCLUSIVE");
      attachFile(db, path);
      migrate(db, path);
      db.exec("PRAGMA store.synchronous = NORMAL; PRAGMA store.journal_size_limit = 1000000");
      db.exec("PRAGMA wal_autocheckpoint = 200");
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
