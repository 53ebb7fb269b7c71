/** Writes the changes of a commit to a SQLite file. Its conditions have been checked, in the same transaction. */
import {
  baseOf,
  type Commit,
  type RunRow,
  type RunWrite,
  type SessionWrite,
  transcriptOf,
} from "../journal/backend.ts";
import { changedRow } from "../journal/commit-rules.ts";
import type { EntryBody, Header } from "../journal/entry.ts";
import { labelsOf } from "../journal/labels.ts";
import { type Blobs, encodeEntry } from "./blobs.ts";
import type { SqliteConnection } from "./sqlite-connection.ts";
import { book, forget } from "./sqlite-ledger.ts";
import { keyOf } from "./sqlite-schema.ts";
import { SqliteShelfWriter } from "./sqlite-shelves.ts";
import type { SqliteSpace } from "./sqlite-space.ts";

/** A run's row, with the number that the other tables know it by. */
export type NumberedRow = RunRow & { readonly number: number };

const NUMBER_OF = "(SELECT number FROM runs WHERE id_key = ?)";
const LABEL_COLUMNS = "label, session_key, data_owner_key, tenant_key, kind, name, route, when_busy";
/** The place of an entry, from the number of its run and its own. */
const PLACE = "(CAST(? AS INTEGER) << 32) + CAST(? AS INTEGER)";

export class SqliteWriter {
  readonly #db: SqliteConnection;
  readonly #space: SqliteSpace;
  readonly #shelves: SqliteShelfWriter;
  readonly #rowOf: (runId: string) => NumberedRow | undefined;

  constructor(db: SqliteConnection, space: SqliteSpace, rowOf: (runId: string) => NumberedRow | undefined) {
    this.#db = db;
    this.#space = space;
    this.#shelves = new SqliteShelfWriter(db, space);
    this.#rowOf = rowOf;
  }

  apply({
    runs = [],
    sessions = [],
    deletions = [],
    releases = [],
    notices = [],
    setting,
    forget: whose,
    shelving,
    unshelve = [],
  }: Commit): number[] {
    const lastSeqs = runs.map((write) => this.#writeRun(write));
    for (const write of sessions) this.#writeSession(write);
    for (const { runId, seq } of releases) {
      this.#db.run(`UPDATE stretches SET base = NULL WHERE run = ${NUMBER_OF} AND seq = ?`, keyOf(runId), seq);
    }
    for (const { runId } of deletions) this.#delete(runId);
    for (const { runId, route } of notices) this.#db.run("INSERT OR IGNORE INTO notices VALUES (?, ?)", runId, route);
    if (setting) this.putSetting(setting.name, setting.to);
    if (unshelve.length > 0) this.#shelves.unshelve(unshelve);
    if (shelving) this.#shelves.shelve(shelving);
    if (whose) this.#shelves.forget(whose);
    if (whose) forget(this.#db, this.#space, whose);
    return lastSeqs;
  }

  addEntry(run: number, entry: EntryBody, { seq, at = Date.now() }: { seq: number; at?: number }): void {
    const { body, blobs } = encodeEntry(entry);
    const sql = `INSERT INTO entries (place, at, is_result, body) VALUES (${PLACE}, ?, ?, ?)`;
    this.#db.run(sql, run, seq, at, Number(entry.type === "finished"), body);
    this.addBlobs(run, blobs);
    const base = baseOf(entry);
    if (base) {
      const put = `INSERT INTO stretches VALUES (?, ?, ${NUMBER_OF}, ?, NULL)
        ON CONFLICT DO UPDATE SET base = excluded.base, base_seq = excluded.base_seq`;
      this.#db.run(put, run, seq, keyOf(base.runId), base.seq);
    }
    const transcript = transcriptOf(entry);
    if (!transcript) return;
    const note = `UPDATE stretches SET alone_from = iif(?, NULL, coalesce(alone_from, ?))
      WHERE run = +? AND seq = (SELECT max(seq) FROM stretches WHERE run = +?)`;
    this.#db.run(note, Number(transcript.continues), seq, run, run);
  }

  putSetting(name: string, json: string): void {
    this.#db.run("INSERT OR REPLACE INTO settings VALUES (?, ?)", name, json);
  }

  addBlobs(run: number, blobs: Blobs): void {
    for (const [hash, json] of blobs) {
      this.#db.run("INSERT OR IGNORE INTO blobs (run, hash, json) VALUES (?, ?, ?)", run, hash, json);
    }
  }

  #writeRun(write: RunWrite): number {
    const { runId, header, rewrite = [], append = [], set, spend } = write;
    const before = write.from === "new" ? undefined : this.#rowOf(runId);
    const { number, lastSeq } = before ?? this.#create(write);
    if (before && header) this.#replaceHeader(before, header);
    for (const entry of rewrite) this.#replaceEntry(number, entry, entry);
    for (const [index, entry] of append.entries()) {
      const seq = lastSeq + index + 1;
      this.addEntry(number, entry, { seq });
      if (entry.type === "answered")
        this.#db.run("INSERT INTO answers VALUES (?, ?, ?)", number, keyOf(JSON.stringify(entry.key)), seq);
    }
    if (before && set) this.#changeRow(changedRow(before, set));
    if (spend) book(this.#db, number, spend);
    return lastSeq + append.length;
  }

  #changeRow(row: NumberedRow): void {
    const { status, epoch, driver = null, isCancelling, wakeAt = null, notifyAt = null, feedback = null } = row;
    const sql = `UPDATE runs SET (status, epoch, driver, is_cancelling, wake_at, notify_at, feedback, problems, updated_at) = (?, ?, ?, ?, ?, ?, ?, ?, ?)
      WHERE number = ?`;
    this.#db.run(
      sql,
      status,
      epoch,
      driver,
      isCancelling ? 1 : 0,
      wakeAt,
      notifyAt,
      feedback,
      row.problems ?? null,
      row.updatedAt,
      row.number,
    );
  }

  #create({ runId, header, set = {} }: RunWrite): { number: number; lastSeq: number } {
    const { status = "queued", epoch = 1, driver = null, wakeAt = null } = set;
    const now = Date.now();
    const sql = `INSERT INTO runs (${LABEL_COLUMNS}, id_key, status, epoch, driver, is_cancelling, wake_at, created_at, updated_at)
      VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, ?, ?, ?)`;
    // A write that makes a run has its header.
    const number = this.#db.insert(
      sql,
      ...this.#label(runId, header!),
      keyOf(runId),
      status,
      epoch,
      driver,
      wakeAt,
      now,
      now,
    );
    this.addEntry(number, { ...header!, type: "opened" }, { seq: 1, at: now });
    for (const origin of header?.origins ?? [])
      this.#db.run("INSERT OR IGNORE INTO origins VALUES (?, ?)", number, keyOf(origin));
    return { number, lastSeq: 1 };
  }

  #replaceHeader({ id, number, lastSeq, createdAt }: NumberedRow, header: Header): void {
    this.#space.remove("labels", "label = (SELECT label FROM runs WHERE number = ?)", number);
    this.#db.run(
      `UPDATE runs SET (${LABEL_COLUMNS}) = (?, ?, ?, ?, ?, ?, ?, ?) WHERE number = ?`,
      ...this.#label(id, header),
      number,
    );
    // A message that has not begun has no other entry with a long text, and its own may be redacted now.
    if (lastSeq === 1) this.#space.remove("blobs", "run = ?", number);
    this.#replaceEntry(number, { ...header, type: "opened" }, { seq: 1, at: createdAt });
  }

  #replaceEntry(run: number, entry: EntryBody, place: { seq: number; at: number }): void {
    this.#space.remove("entries", `place = ${PLACE}`, run, place.seq);
    this.#db.run("UPDATE stretches SET base = NULL WHERE run = ? AND seq = ?", run, place.seq);
    this.addEntry(run, entry, place);
  }

  /** Stores a run's names, and gives the values of `LABEL_COLUMNS`. */
  #label(runId: string, header: Header): (string | number | null)[] {
    const {
      kind,
      name,
      session = null,
      owner = null,
      tenant = null,
      excerpt = null,
      route = null,
      whenBusy = null,
    } = labelsOf(header);
    const label = this.#db.insert(
      "INSERT INTO labels VALUES (NULL, ?, ?, ?, ?, ?)",
      runId,
      session,
      owner,
      tenant,
      excerpt,
    );
    return [
      label,
      session && keyOf(session),
      owner && keyOf(owner),
      tenant && keyOf(tenant),
      kind,
      name,
      route,
      whenBusy,
    ];
  }

  #writeSession({ name, from, to }: SessionWrite): void {
    const key = keyOf(name);
    if (!to) {
      this.#space.remove("session_names", "label = (SELECT label FROM sessions WHERE name_key = ?)", key);
      return void this.#db.run("DELETE FROM sessions WHERE name_key = ?", key);
    }
    const head = [keyOf(to.runId), to.seq ?? null, ("length" in to ? to.length : undefined) ?? null];
    if (from)
      return void this.#db.run(
        `UPDATE sessions SET run = ${NUMBER_OF}, seq = ?, length = ? WHERE name_key = ?`,
        ...head,
        key,
      );
    const label = this.#db.insert("INSERT INTO session_names VALUES (NULL, ?)", name);
    this.#db.run(`INSERT INTO sessions VALUES (?, ?, ${NUMBER_OF}, ?, ?)`, key, label, ...head);
  }

  #delete(runId: string): void {
    const { number } = this.#rowOf(runId) ?? {};
    if (number === undefined) return;
    this.#space.remove("entries", `place > ${PLACE} AND place < ${PLACE}`, number, 0, number + 1, 0);
    this.#space.remove("blobs", "run = ?", number);
    this.#space.remove("labels", "label = (SELECT label FROM runs WHERE number = ?)", number);
    for (const table of ["answers", "stretches", "origins", "spend"])
      this.#db.run(`DELETE FROM ${table} WHERE run = ?`, number);
    this.#db.run("DELETE FROM runs WHERE number = ?", number);
  }
}
