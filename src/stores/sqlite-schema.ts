import { hash } from "node:crypto";
import { StoreError } from "../core/errors.ts";
import type { Dialect } from "./queries.ts";
import { addedInFormat3 } from "./rows.ts";
import { type Database, readNumber } from "./sqlite-driver.ts";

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
  `ALTER TABLE runs RENAME COLUMN owner TO driver;
   ALTER TABLE runs ADD data_owner TEXT;
   -- The entry of its base that a run starts from, and its first ending whose transcript needs no base.
   ALTER TABLE runs ADD base_seq INTEGER;
   ALTER TABLE runs ADD alone_from INTEGER;
   -- When a paused run can go on: its earliest deadline, or 0 once it has an answer.
   ALTER TABLE runs ADD wake_at INTEGER;
   ALTER TABLE runs ADD excerpt TEXT;
   CREATE INDEX runs_by_wake ON runs (wake_at) WHERE wake_at IS NOT NULL;
   CREATE INDEX runs_by_status ON runs (status);
   CREATE INDEX runs_queued ON runs (kind) WHERE kind = 'queued';
   CREATE INDEX runs_by_owner ON runs (data_owner) WHERE data_owner IS NOT NULL;
   CREATE INDEX runs_by_session_status ON runs (session, status) WHERE session IS NOT NULL;
   -- key is JSON text, which can hold any string.
   CREATE TABLE answers (run INTEGER, key TEXT, seq INTEGER NOT NULL, PRIMARY KEY (run, key)) WITHOUT ROWID;
   CREATE TABLE blobs (run INTEGER NOT NULL, hash TEXT NOT NULL, json TEXT NOT NULL, UNIQUE (run, hash));
   CREATE INDEX blobs_by_hash ON blobs (hash);
   CREATE TABLE spend (
     run INTEGER,
     day TEXT,
     model_calls INTEGER NOT NULL,
     input_tokens INTEGER NOT NULL,
     output_tokens INTEGER NOT NULL,
     cached_tokens INTEGER NOT NULL,
     cache_write_tokens INTEGER NOT NULL,
     cost_usd REAL,
     PRIMARY KEY (run, day)
   ) WITHOUT ROWID;

   -- Format 1 does not say when they are due, so each is looked at once.
   UPDATE runs SET wake_at = 0 WHERE status = 'paused';
   UPDATE runs SET excerpt =
     (SELECT substr(body ->> '$.input', 1, 200) FROM entries WHERE place = (runs.number << 32) + 1 AND json_valid(body));
   UPDATE runs SET base_seq =
     (SELECT body ->> '$.history.seq' FROM entries WHERE place = (runs.number << 32) + 1 AND json_valid(body))
     WHERE base IS NOT NULL;
   UPDATE runs SET alone_from = (
     SELECT max(place) & 4294967295 FROM entries WHERE place > (runs.number << 32) AND place < ((runs.number + 1) << 32)
       AND body LIKE '{"type":"ended"%' AND json_valid(body) AND body ->> '$.transcript.continues' = 0);
   INSERT OR IGNORE INTO answers SELECT place >> 32, body -> '$.key', place & 4294967295 FROM entries
     WHERE body LIKE '{"type":"answered"%' AND json_valid(body);
   INSERT INTO spend
     SELECT run, day, total(used ->> 'modelCalls'), total(used ->> 'inputTokens'), total(used ->> 'outputTokens'),
       total(used ->> 'cachedTokens'), 0, sum(used ->> 'costUsd')
     FROM (SELECT place >> 32 AS run, date(at / 1000, 'unixepoch') AS day, body -> '$.spend' AS used FROM entries
       WHERE body LIKE '{"key":%"spend":%' AND json_valid(body))
     WHERE used IS NOT NULL GROUP BY run, day;`,
  // Text is kept only in the tables that `sqlite-space.ts` lists, which says why. An index has only a hash of a name or a word.
  `-- A message was a row "queued:ID" beside its run. One whose run has begun hands on its signals and goes.
   CREATE TEMP TABLE begun AS SELECT queued.number AS queued, runs.number AS run,
       (SELECT max(place) FROM entries WHERE place > (runs.number << 32) AND place < ((runs.number + 1) << 32)) AS last
     FROM runs AS queued JOIN runs ON runs.id = substr(queued.id, 8) WHERE queued.kind = 'queued';
   CREATE TEMP TABLE handed AS SELECT begun.run, key, at, body, last + row_number() OVER (PARTITION BY queued ORDER BY seq) AS place
     FROM begun JOIN answers ON answers.run = queued JOIN entries ON entries.place = (queued << 32) + seq
     WHERE key NOT IN (SELECT key FROM answers WHERE run = begun.run);
   INSERT INTO entries SELECT place, at, body FROM handed;
   INSERT INTO answers SELECT run, key, place & 4294967295 FROM handed;
   DELETE FROM runs WHERE number IN (SELECT queued FROM begun);
   DROP TABLE begun;
   DROP TABLE handed;
   UPDATE runs SET id = substr(id, 8), status = 'queued', wake_at = NULL WHERE kind = 'queued';
   UPDATE runs SET status = 'done', driver = NULL WHERE kind = 'joined';

   ALTER TABLE runs RENAME TO old_runs;
   ALTER TABLE entries RENAME TO old_entries;
   ALTER TABLE sessions RENAME TO old_sessions;
   ALTER TABLE answers RENAME TO old_answers;
   ALTER TABLE blobs RENAME TO old_blobs;

   CREATE TABLE labels (label INTEGER PRIMARY KEY, id TEXT, session TEXT, data_owner TEXT, tenant TEXT, excerpt TEXT);
   INSERT INTO labels SELECT number, id, session, data_owner, NULL, excerpt FROM old_runs;
   CREATE TABLE runs (
     number INTEGER PRIMARY KEY AUTOINCREMENT,
     label INTEGER NOT NULL,
     id_key TEXT NOT NULL UNIQUE,
     session_key TEXT,
     data_owner_key TEXT,
     kind TEXT NOT NULL,
     name TEXT NOT NULL,
     route TEXT,
     when_busy TEXT,
     status TEXT NOT NULL,
     epoch INTEGER NOT NULL,
     driver TEXT,
     is_cancelling INTEGER NOT NULL,
     wake_at INTEGER,
     created_at INTEGER NOT NULL,
     updated_at INTEGER NOT NULL,
     tenant_key TEXT,
     notify_at INTEGER,
     feedback TEXT,
     problems TEXT
   );
   INSERT INTO runs SELECT number, number, key_of(id), key_of(session), key_of(data_owner), kind, name,
       label_of(body, 'route'), label_of(body, 'whenBusy'), status, epoch, driver, 0, wake_at, created_at, updated_at,
       NULL, iif(status = 'paused', 0, NULL), NULL, iif(status = 'failed', 'error:unknown', NULL)
     FROM old_runs LEFT JOIN old_entries ON place = (number << 32) + 1;
   CREATE VIEW named_runs AS SELECT * FROM runs CROSS JOIN labels USING (label);

   -- place is (runs.number << 32) + seq, and NULL once the entry is blanked. is_result is 0 if it ends no step.
   CREATE TABLE entries (arrival INTEGER PRIMARY KEY, place INTEGER, at INTEGER NOT NULL, is_result INTEGER NOT NULL, body TEXT NOT NULL);
   INSERT INTO entries (place, at, is_result, body)
     SELECT place, at, iif(json_valid(body), body ->> '$.type' = 'finished', 1), body FROM old_entries
     WHERE place >> 32 IN (SELECT number FROM runs);
   CREATE TABLE blobs (arrival INTEGER PRIMARY KEY, run INTEGER, hash TEXT, json TEXT NOT NULL);
   INSERT INTO blobs (run, hash, json) SELECT run, hash, json FROM old_blobs WHERE run IN (SELECT number FROM runs);
   CREATE TABLE answers (run INTEGER, key TEXT, seq INTEGER NOT NULL, PRIMARY KEY (run, key)) WITHOUT ROWID;
   INSERT INTO answers SELECT run, key_of(key), seq FROM old_answers WHERE run IN (SELECT number FROM runs);
   CREATE TABLE stretches (run INTEGER, seq INTEGER, base INTEGER, base_seq INTEGER, alone_from INTEGER, PRIMARY KEY (run, seq)) WITHOUT ROWID;
   INSERT INTO stretches SELECT later.number, 1, earlier.number, later.base_seq, later.alone_from
     FROM old_runs AS later JOIN old_runs AS earlier ON earlier.id = later.base;
   CREATE TABLE session_names (label INTEGER PRIMARY KEY, name TEXT);
   INSERT INTO session_names (name) SELECT name FROM old_sessions;
   CREATE TABLE sessions (name_key TEXT PRIMARY KEY, label INTEGER NOT NULL, run INTEGER NOT NULL, seq INTEGER, length INTEGER) WITHOUT ROWID;
   INSERT INTO sessions SELECT key_of(session_names.name), label, number, seq, length
     FROM session_names JOIN old_sessions USING (name) JOIN old_runs ON id = run;
   CREATE TABLE origins (run INTEGER, origin_key TEXT, PRIMARY KEY (run, origin_key)) WITHOUT ROWID;
   INSERT INTO origins SELECT number, key_of(label_of(body, 'origin')) FROM runs JOIN old_entries ON place = (number << 32) + 1
     WHERE label_of(body, 'origin') IS NOT NULL;
   CREATE TABLE notices (run_id TEXT PRIMARY KEY, route TEXT NOT NULL) WITHOUT ROWID;
   CREATE TABLE settings (name TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID;
   ALTER TABLE spend ADD is_cost_partial INTEGER NOT NULL DEFAULT 0;
   ALTER TABLE spend ADD time_ms REAL NOT NULL DEFAULT 0;
   -- A key is '' for nobody, and NULL for an owner who has been erased.
   CREATE TABLE accounts (account INTEGER PRIMARY KEY, tenant_key TEXT NOT NULL, data_owner_key TEXT, UNIQUE (tenant_key, data_owner_key));
   CREATE TABLE account_names (account INTEGER PRIMARY KEY, tenant TEXT, data_owner TEXT);
   CREATE TABLE ledger (
     account INTEGER,
     day TEXT,
     name TEXT,
     model_calls INTEGER NOT NULL,
     input_tokens INTEGER NOT NULL,
     output_tokens INTEGER NOT NULL,
     cached_tokens INTEGER NOT NULL,
     cache_write_tokens INTEGER NOT NULL,
     cost_usd REAL,
     is_cost_partial INTEGER NOT NULL,
     time_ms REAL NOT NULL,
     PRIMARY KEY (account, day, name)
   ) WITHOUT ROWID;
   CREATE VIEW named_ledger AS SELECT * FROM accounts JOIN account_names USING (account) JOIN ledger USING (account);
   INSERT INTO account_names (data_owner) SELECT DISTINCT data_owner FROM named_runs JOIN spend ON run = number;
   INSERT INTO accounts SELECT account, '', coalesce(key_of(data_owner), '') FROM account_names;
   INSERT INTO ledger SELECT account, day, name, sum(model_calls), sum(input_tokens), sum(output_tokens), sum(cached_tokens),
       sum(cache_write_tokens), sum(cost_usd), max(cost_usd IS NULL AND input_tokens + output_tokens > 0), 0
     FROM spend JOIN runs ON run = number JOIN accounts ON accounts.tenant_key = '' AND accounts.data_owner_key = coalesce(runs.data_owner_key, '')
     GROUP BY account, day, name;
   CREATE TABLE shelves (
     shelf INTEGER PRIMARY KEY,
     name_key TEXT NOT NULL,
     tenant_key TEXT NOT NULL,
     data_owner_key TEXT NOT NULL,
     passages INTEGER NOT NULL,
     length INTEGER NOT NULL,
     UNIQUE (data_owner_key, tenant_key, name_key)
   );
   CREATE TABLE passages (
     number INTEGER PRIMARY KEY AUTOINCREMENT,
     shelf INTEGER NOT NULL,
     item_key TEXT NOT NULL,
     group_key TEXT NOT NULL,
     length INTEGER NOT NULL
   );
   CREATE INDEX passages_by_shelf ON passages (shelf);
   CREATE INDEX passages_by_item ON passages (shelf, item_key);
   CREATE INDEX passages_by_group ON passages (shelf, group_key);
   CREATE TABLE passage_texts (number INTEGER PRIMARY KEY, json TEXT NOT NULL, terms TEXT NOT NULL);
   CREATE TABLE passage_origins (passage INTEGER, origin_key TEXT, PRIMARY KEY (passage, origin_key)) WITHOUT ROWID;
   CREATE INDEX passage_origins_by_key ON passage_origins (origin_key);
   CREATE VIRTUAL TABLE passage_terms USING fts5 (terms, content = '', columnsize = 0, detail = none, tokenize = ascii);
   INSERT INTO passage_terms (passage_terms, rank) VALUES ('secure-delete', 1);
   CREATE TABLE vectors (arrival INTEGER PRIMARY KEY, passage INTEGER UNIQUE, shelf INTEGER, embedder TEXT NOT NULL, vector BLOB NOT NULL);
   CREATE INDEX vectors_by_shelf ON vectors (shelf, passage, embedder);
   -- needs_vacuum is 1 while pages may hold stale copies of text. A health check writes to probe.
   CREATE TABLE upkeep (needs_vacuum INTEGER NOT NULL, probe BLOB);
   INSERT INTO upkeep VALUES (EXISTS (SELECT 1 FROM sqlite_sequence WHERE name = 'old_runs' AND seq > 0), NULL);

   DROP TABLE old_runs;
   DROP TABLE old_entries;
   DROP TABLE old_sessions;
   DROP TABLE old_answers;
   DROP TABLE old_blobs;
   CREATE UNIQUE INDEX entries_by_place ON entries (place);
   CREATE UNIQUE INDEX blobs_by_run ON blobs (run, hash);
   CREATE INDEX blobs_by_hash ON blobs (hash);
   CREATE INDEX runs_by_session ON runs (session_key) WHERE session_key IS NOT NULL;
   CREATE INDEX runs_by_owner ON runs (data_owner_key) WHERE data_owner_key IS NOT NULL;
   CREATE INDEX runs_by_tenant ON runs (tenant_key) WHERE tenant_key IS NOT NULL;
   CREATE INDEX runs_by_notify ON runs (route, notify_at) WHERE notify_at IS NOT NULL;
   CREATE INDEX runs_by_feedback ON runs (feedback) WHERE feedback IS NOT NULL;
   CREATE INDEX runs_with_problems ON runs (number) WHERE problems IS NOT NULL;
   CREATE INDEX accounts_by_owner ON accounts (data_owner_key);
   CREATE INDEX runs_by_status ON runs (status);
   CREATE INDEX runs_by_wake ON runs (route, wake_at) WHERE wake_at IS NOT NULL;
   CREATE INDEX runs_unfinished ON runs (session_key, status) WHERE status IN ('queued', 'running', 'paused');
   CREATE INDEX runs_active ON runs (data_owner_key, status) WHERE status IN ('queued', 'running');
   CREATE INDEX runs_cancelling ON runs (is_cancelling) WHERE is_cancelling = 1;
   CREATE INDEX stretches_by_base ON stretches (base) WHERE base IS NOT NULL;
   CREATE INDEX origins_by_key ON origins (origin_key);
   CREATE INDEX sessions_by_run ON sessions (run);`,
];

/** The items of a list that is given as JSON. */
export const LISTED = "(SELECT value FROM json_each(?))";

export const DIALECT: Dialect = {
  runs: "named_runs",
  spend: "spend",
  ledger: "ledger",
  namedLedger: "named_ledger",
  // The plus sign hides a value from the planner, which would otherwise compile the statement again for each new one.
  placeholder: () => "+?",
  keyColumn: (column) => `${column}_key`,
  key: keyOf,
  isListed: (column) => `${column} IN ${LISTED}`,
  contains: (text, characters) => [
    `${text} GLOB ?`,
    `*${characters.map((forms) => (forms[0] === "^" ? "^" : `[${forms.join("")}]`)).join("")}*`,
  ],
};

/** Brings the file to today's format, in one transaction. A file that is not ours, or is newer, is left untouched. */
export function migrate(db: Database, path: string, migrations = MIGRATIONS): void {
  if (formatOf(db, path, migrations.length) === migrations.length) return;
  // This lets a new file shrink with no copy of it being made. An older one gets it at its first VACUUM.
  db.exec("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL");
  db.function("key_of", (name) => (typeof name === "string" ? keyOf(name) : null));
  db.function("label_of", (body, field) => Reflect.get(addedInFormat3(String(body)), String(field)) ?? null);
  transaction(db, () => {
    // Again, as another process may have got here first.
    for (const sql of migrations.slice(formatOf(db, path, migrations.length))) db.exec(sql);
    db.exec(`PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${migrations.length}`);
  });
}

/** What stands for a name in an index. */
export function keyOf(name: string): string {
  return hash("sha256", name, "base64url").slice(0, 20);
}

export function formatOf(db: Database, path: string, newest: number): number {
  // In this order, as another process may be making the file: once it has tables, it has its id too.
  const tables = readNumber(db, "SELECT count(*) FROM sqlite_master");
  const id = readNumber(db, "SELECT * FROM pragma_application_id");
  const format = readNumber(db, "SELECT * FROM pragma_user_version");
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
