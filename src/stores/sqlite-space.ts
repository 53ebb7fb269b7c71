/**
 * Takes text out of a SQLite file for good, at a cost that follows the text, and gives space back.
 *
 * When SQLite rebalances pages, it leaves stale copies of their rows in the gaps, which `secure_delete` never reaches.
 * So the tables that hold text are only appended to, and a row of theirs is blanked where it stands, neither of which
 * rebalances. Blank rows are deleted only directly before a VACUUM, which writes the file anew.
 */
import { existsSync, rmSync, statSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { errorCode, StoreError } from "../core/errors.ts";
import type { SqliteConnection } from "./sqlite-connection.ts";
import { BUSY_TIMEOUT_MS, type Value } from "./sqlite-driver.ts";

/** How each table with text blanks a row, and knows a blank one. */
const TEXT_TABLES = {
  entries: { blank: "place = NULL, body = ''", isBlank: "place IS NULL" },
  blobs: { blank: "run = NULL, hash = NULL, json = ''", isBlank: "run IS NULL" },
  labels: {
    blank: "id = NULL, session = NULL, data_owner = NULL, tenant = NULL, excerpt = NULL",
    isBlank: "id IS NULL",
  },
  session_names: { blank: "name = NULL", isBlank: "name IS NULL" },
  passage_texts: { blank: "json = '', terms = ''", isBlank: "json = ''" },
  vectors: { blank: "passage = NULL, shelf = NULL, vector = x''", isBlank: "passage IS NULL" },
  account_names: {
    blank: "tenant = NULL, data_owner = NULL",
    isBlank: "account NOT IN (SELECT account FROM accounts)",
  },
};

/** Pruning writes the file anew once this share of the entries and passages is blank, so that costs a few times what was deleted. */
const BLANK_SHARE = 0.25;
/** How long an erasure waits for other programs to finish reading the log. */
const READERS_WAIT_MS = 3000;
/** The spare file is a hundredth of the store within these sizes. A store that is smaller than the least has none. */
const SPARE_BYTES = { least: 160_000, most: 8_000_000 };

export class SqliteSpace {
  readonly #db: SqliteConnection;
  readonly #file: string | undefined;
  /** The disk is full, so rows are deleted outright, and their pages are given back after each commit. */
  #isTight = false;

  constructor(db: SqliteConnection, file: string | undefined) {
    this.#db = db;
    this.#file = file;
    this.#tryToVacuum();
    this.keepSpare();
  }

  /** Removes the text of the rows that fit the condition. */
  remove(table: keyof typeof TEXT_TABLES, condition: string, ...values: Value[]): void {
    const change = this.#isTight ? `DELETE FROM ${table}` : `UPDATE ${table} SET ${TEXT_TABLES[table].blank}`;
    this.#db.run(`${change} WHERE ${condition}`, ...values);
  }

  /** Makes a commit. On a full disk, a deletion that does not fit is refused, as others may make room for it. */
  commit<T>(work: () => T | false, { isDeletion }: { isDeletion: boolean }): T | false {
    if (!this.#isTight) return this.#db.atomically(work);
    try {
      return this.#db.atomically(work);
    } catch (error) {
      if (isDeletion && errorCode(error) === "store_full") return false;
      throw error;
    } finally {
      this.#shrink();
    }
  }

  async reclaiming(deletions: () => Promise<void>, purpose: "erase" | "prune"): Promise<void> {
    try {
      await deletions();
    } catch (error) {
      if (errorCode(error) !== "store_full") throw error;
      await this.#onFullDisk(deletions);
    }
    if (purpose === "prune") {
      unlessFull(() => this.#deleteBlankRows());
      this.#tryToVacuum();
    } else this.#vacuumIfNeeded();
    this.#shrink();
    if (purpose === "erase") await this.#emptyLog();
    this.keepSpare();
  }

  /** A deletion is written to the log first, which takes room. On a full disk, removing this file gives that room. */
  keepSpare(): void {
    if (this.#file === undefined) return;
    const spare = `${this.#file}-spare`;
    try {
      const { size } = statSync(this.#file);
      const wanted = Math.min(Math.max(size / 100, SPARE_BYTES.least), SPARE_BYTES.most);
      const isThere = existsSync(spare) && statSync(spare).size >= wanted * 0.9;
      if (size >= 2 * SPARE_BYTES.least && !isThere) writeFileSync(spare, Buffer.alloc(wanted, 1), { mode: 0o600 });
    } catch {
      // There is no room for it, or the folder cannot be written. The store works without it.
    }
  }

  /** The log stays in use, so a crash at any point leaves the file whole. */
  async #onFullDisk(deletions: () => Promise<void>): Promise<void> {
    if (this.#file !== undefined) rmSync(`${this.#file}-spare`, { force: true });
    this.#checkpoint();
    this.#db.exec("UPDATE upkeep SET needs_vacuum = 1");
    // Overwriting freed pages would take as much room in the log as they have. The VACUUM clears them.
    this.#db.exec("PRAGMA store.secure_delete = OFF");
    this.#isTight = true;
    try {
      await deletions();
    } finally {
      this.#isTight = false;
      this.#db.exec("PRAGMA store.secure_delete = ON");
    }
  }

  #deleteBlankRows(): void {
    const sql = `SELECT count(*) - count(place) + (SELECT count(*) FROM passage_texts) - (SELECT count(*) FROM passages) AS blank,
      count(*) + (SELECT count(*) FROM passage_texts) AS total FROM entries`;
    const { blank, total } = this.#db.all<{ blank: number; total: number }>(sql)[0]!;
    if (blank === 0 || blank < total * BLANK_SHARE) return;
    this.#db.atomically(() => {
      for (const [table, { isBlank }] of Object.entries(TEXT_TABLES))
        this.#db.exec(`DELETE FROM ${table} WHERE ${isBlank}`);
      this.#db.exec("UPDATE upkeep SET needs_vacuum = 1");
    });
  }

  #vacuumIfNeeded(): void {
    if (this.#db.all("SELECT 1 FROM upkeep WHERE needs_vacuum = 1").length === 0) return;
    this.#db.exec("PRAGMA store.auto_vacuum = INCREMENTAL; VACUUM store; UPDATE upkeep SET needs_vacuum = 0");
    this.#checkpoint();
  }

  /** If it cannot be done now, the next erasure does it. */
  #tryToVacuum(): void {
    unlessFull(() => this.#vacuumIfNeeded());
  }

  /** Gives free pages back to the disk, in steps that grow as the room for their log does. */
  #shrink(): void {
    const freePages = (): number =>
      this.#db.all<{ freelist_count: number }>("PRAGMA store.freelist_count")[0]!.freelist_count;
    unlessFull(() => {
      this.#checkpoint();
      for (let pages = 4, left = freePages(); left > 0; left -= pages, pages = Math.min(pages * 2, 4096)) {
        this.#db.exec(`PRAGMA store.incremental_vacuum(${pages})`);
        this.#checkpoint();
      }
    });
  }

  /** The log has the old versions of pages. It waits without blocking, as other requests must go on meanwhile. */
  async #emptyLog(): Promise<void> {
    for (const giveUpAt = Date.now() + READERS_WAIT_MS; !this.#checkpoint(); await sleep(50)) {
      if (Date.now() < giveUpAt) continue;
      const why = `The data is deleted, but its text stays in the log of ${this.#file} while another program reads that.`;
      throw new StoreError("store_locked", `${why} Erase it again when that has finished.`);
    }
  }

  /** Says whether the log is now empty. */
  #checkpoint(): boolean {
    this.#db.exec("PRAGMA busy_timeout = 20");
    try {
      return this.#db.all<{ busy: number }>("PRAGMA store.wal_checkpoint(TRUNCATE)")[0]?.busy !== 1;
    } finally {
      this.#db.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
    }
  }
}

/** For upkeep that can wait until there is room, or until another program has let go of the file. */
function unlessFull(work: () => void): void {
  try {
    work();
  } catch (error) {
    if (errorCode(error) !== "store_full" && errorCode(error) !== "store_locked") throw error;
  }
}
