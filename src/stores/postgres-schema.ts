import { StoreError } from "../core/errors.ts";
import type { Dialect } from "./queries.ts";
import { addedInFormat3 } from "./rows.ts";

export type Query = <Row>(sql: string, ...values: unknown[]) => Promise<Row[]>;

export const DIALECT: Dialect = {
  runs: "agentlite_runs",
  spend: "agentlite_spend",
  ledger: "agentlite_ledger",
  namedLedger: `(SELECT *, nullif(tenant_key, '') AS tenant, nullif(data_owner_key, '') AS data_owner
    FROM agentlite_accounts JOIN agentlite_ledger USING (account)) AS named_ledger`,
  placeholder: (number) => `$${number}`,
  keyColumn: (column) => column,
  key: (name) => name,
  isListed: (column) => `${column} = ANY(ARRAY(SELECT json_array_elements_text(?::json)))`,
  contains: (text, characters) => [
    `${text} ~ ?`,
    characters.map((forms) => `[${forms.join("").replace(/[\\[\]^-]/g, "\\$&")}]`).join(""),
  ],
};

/** "AgLt". One process at a time migrates. */
const LOCK = 0x41674c74;

const TO_FORMAT_3 = `-- A table that a publication has can be updated only if it has a key.
   ALTER TABLE agentlite_format ADD PRIMARY KEY (version);

   -- A message was a row "queued:ID" beside its run. One whose run has begun hands on its signals and goes.
   WITH handed AS (
     INSERT INTO agentlite_entries
     SELECT runs.number, runs.last_seq + row_number() OVER (PARTITION BY runs.number ORDER BY seq), at, body, answers
     FROM agentlite_runs AS queued JOIN agentlite_runs AS runs ON runs.id = substr(queued.id, 8)
       JOIN agentlite_entries AS signals ON signals.run = queued.number AND answers IS NOT NULL
     WHERE queued.kind = 'queued'
       AND NOT EXISTS (SELECT 1 FROM agentlite_entries WHERE run = runs.number AND answers = signals.answers)
     RETURNING run, seq)
   UPDATE agentlite_runs SET last_seq = last FROM (SELECT run, max(seq) AS last FROM handed GROUP BY run) AS grown WHERE run = number;
   DELETE FROM agentlite_runs AS queued WHERE kind = 'queued' AND EXISTS (SELECT 1 FROM agentlite_runs WHERE id = substr(queued.id, 8));
   UPDATE agentlite_runs SET id = substr(id, 8), status = 'queued', wake_at = NULL WHERE kind = 'queued';
   UPDATE agentlite_runs SET status = 'done', driver = NULL WHERE kind = 'joined' AND status <> 'done';

   -- A stretch begins at entry seq of its run, and goes on from entry base_seq of the run base.
   CREATE TABLE agentlite_stretches (
     run bigint REFERENCES agentlite_runs ON DELETE CASCADE,
     seq integer,
     base text REFERENCES agentlite_runs (id) DEFERRABLE INITIALLY DEFERRED,
     base_seq integer,
     alone_from integer,
     PRIMARY KEY (run, seq)
   );
   CREATE INDEX ON agentlite_stretches (base) WHERE base IS NOT NULL;
   -- An index on a dropped column goes with it.
   CREATE TEMP TABLE agentlite_bases ON COMMIT DROP AS SELECT number, base, base_seq, alone_from FROM agentlite_runs WHERE base IS NOT NULL;
   ALTER TABLE agentlite_runs DROP base, DROP base_seq, DROP alone_from,
     ADD route text, ADD when_busy text, ADD is_cancelling boolean NOT NULL DEFAULT FALSE,
     ADD tenant text, ADD notify_at bigint, ADD feedback text, ADD problems text;
   CREATE INDEX ON agentlite_runs (number) WHERE problems IS NOT NULL;
   CREATE INDEX ON agentlite_runs (tenant, number) WHERE tenant IS NOT NULL;
   CREATE INDEX ON agentlite_runs (route, notify_at) WHERE notify_at IS NOT NULL;
   CREATE INDEX ON agentlite_runs (feedback, number) WHERE feedback IS NOT NULL;
   DROP INDEX IF EXISTS agentlite_runs_wake_at_idx, agentlite_runs_number_idx;
   CREATE INDEX ON agentlite_runs (route, wake_at) WHERE wake_at IS NOT NULL;
   CREATE INDEX ON agentlite_runs (data_owner) WHERE status IN ('queued', 'running');
   CREATE INDEX ON agentlite_runs (number) WHERE is_cancelling;
   -- False for an entry that ends no step. Older entries are not rewritten, so any of them may be a result.
   ALTER TABLE agentlite_entries ADD is_result boolean NOT NULL DEFAULT TRUE;
   CREATE TABLE agentlite_origins (run bigint REFERENCES agentlite_runs ON DELETE CASCADE, origin text, PRIMARY KEY (run, origin));
   CREATE INDEX ON agentlite_origins (origin);
   CREATE TABLE agentlite_settings (name text PRIMARY KEY, json text NOT NULL);
   ALTER TABLE agentlite_spend ADD is_cost_partial integer NOT NULL DEFAULT 0, ADD time_ms float8 NOT NULL DEFAULT 0;
   -- A key is a name, '' for nobody, or NULL for an owner who has been erased.
   CREATE TABLE agentlite_accounts (
     account bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
     tenant_key text NOT NULL,
     data_owner_key text,
     UNIQUE (tenant_key, data_owner_key)
   );
   CREATE INDEX ON agentlite_accounts (data_owner_key);
   CREATE TABLE agentlite_ledger (
     account bigint REFERENCES agentlite_accounts ON DELETE CASCADE,
     day text,
     name text,
     model_calls float8 NOT NULL,
     input_tokens float8 NOT NULL,
     output_tokens float8 NOT NULL,
     cached_tokens float8 NOT NULL,
     cache_write_tokens float8 NOT NULL,
     cost_usd float8,
     is_cost_partial integer NOT NULL,
     time_ms float8 NOT NULL,
     PRIMARY KEY (account, day, name)
   );
   CREATE TABLE agentlite_shelves (
     shelf bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
     name text NOT NULL,
     tenant_key text NOT NULL,
     data_owner_key text NOT NULL,
     passages bigint NOT NULL DEFAULT 0,
     length bigint NOT NULL DEFAULT 0,
     UNIQUE (tenant_key, data_owner_key, name)
   );
   CREATE TABLE agentlite_passages (
     number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
     shelf bigint NOT NULL REFERENCES agentlite_shelves ON DELETE CASCADE,
     item_key text NOT NULL,
     group_key text NOT NULL,
     origins text[] NOT NULL,
     json text NOT NULL,
     terms bigint[] NOT NULL,
     length integer NOT NULL,
     embedder text,
     vector real[]
   );
   CREATE INDEX ON agentlite_passages (shelf, number);
   CREATE INDEX ON agentlite_passages (shelf, item_key);
   CREATE INDEX ON agentlite_passages (shelf, group_key, number);
   -- With a list of pending entries, a search would read through those of every shelf.
   CREATE INDEX ON agentlite_passages USING gin (terms) WITH (fastupdate = off);
   CREATE INDEX ON agentlite_passages USING gin (origins);
   CREATE TABLE agentlite_notices (run_id text PRIMARY KEY, route text NOT NULL);
   INSERT INTO agentlite_stretches SELECT number, 1, base, base_seq, alone_from FROM agentlite_bases;
   UPDATE agentlite_runs SET notify_at = 0 WHERE status = 'paused';
   UPDATE agentlite_runs SET problems = 'error:unknown' WHERE status = 'failed';
   INSERT INTO agentlite_accounts (tenant_key, data_owner_key)
     SELECT DISTINCT '', coalesce(data_owner, '') FROM agentlite_runs JOIN agentlite_spend ON run = number;
   INSERT INTO agentlite_ledger SELECT account, day, name, sum(model_calls), sum(input_tokens), sum(output_tokens), sum(cached_tokens),
       sum(cache_write_tokens), sum(cost_usd), max((cost_usd IS NULL AND input_tokens + output_tokens > 0)::integer), 0
     FROM agentlite_spend JOIN agentlite_runs ON run = number JOIN agentlite_accounts ON data_owner_key = coalesce(data_owner, '')
     GROUP BY account, day, name;`;

/** The one at index N takes a store from format N to N + 1. Add to the end; never change one that was released. */
export const MIGRATIONS: readonly (string | ((query: Query) => Promise<void>))[] = [
  `CREATE TABLE agentlite_runs (
     number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
     id text NOT NULL UNIQUE,
     kind text NOT NULL,
     name text NOT NULL,
     session text,
     base text REFERENCES agentlite_runs (id),
     status text NOT NULL,
     epoch integer NOT NULL,
     owner text,
     created_at bigint NOT NULL,
     updated_at bigint NOT NULL,
     last_seq integer NOT NULL
   ) WITH (fillfactor = 70);
   CREATE INDEX ON agentlite_runs (session) WHERE session IS NOT NULL;
   CREATE INDEX ON agentlite_runs (base) WHERE base IS NOT NULL;
   -- body is text, as jsonb refuses NUL and lone surrogates. answers is the key of the wait that an entry answers.
   CREATE TABLE agentlite_entries (
     run bigint REFERENCES agentlite_runs ON DELETE CASCADE,
     seq integer,
     at bigint NOT NULL,
     body text NOT NULL,
     answers text,
     PRIMARY KEY (run, seq)
   );
   CREATE UNIQUE INDEX ON agentlite_entries (run, md5(answers)) WHERE answers IS NOT NULL;
   CREATE TABLE agentlite_sessions (name text PRIMARY KEY, run text NOT NULL REFERENCES agentlite_runs (id), seq integer, length integer);
   CREATE INDEX ON agentlite_sessions (run);
   CREATE TABLE agentlite_format (version integer NOT NULL);
   INSERT INTO agentlite_format VALUES (0);`,
  // Bodies are read with patterns here, as a cast to json would refuse those that hold NUL.
  String.raw`ALTER TABLE agentlite_runs RENAME COLUMN owner TO driver;
   -- base_seq is the entry of its base that a run starts from, and alone_from its first ending whose transcript needs
   -- no base. last_write numbers the last append of this epoch, so that one which is sent twice counts once.
   ALTER TABLE agentlite_runs ADD data_owner text, ADD base_seq integer, ADD alone_from integer,
     ADD last_write bigint NOT NULL DEFAULT 0;
   -- When a paused run can go on: its earliest deadline, or 0 once it has an answer.
   ALTER TABLE agentlite_runs ADD wake_at bigint, ADD excerpt text;
   CREATE INDEX ON agentlite_runs (wake_at) WHERE wake_at IS NOT NULL;
   CREATE INDEX ON agentlite_runs (status, number);
   CREATE INDEX ON agentlite_runs (number) WHERE kind = 'queued';
   CREATE INDEX ON agentlite_runs (session, status) WHERE session IS NOT NULL;
   CREATE INDEX ON agentlite_runs (data_owner, number) WHERE data_owner IS NOT NULL;
   CREATE TABLE agentlite_blobs (
     run bigint REFERENCES agentlite_runs ON DELETE CASCADE,
     hash text,
     json text NOT NULL,
     PRIMARY KEY (run, hash)
   );
   CREATE INDEX ON agentlite_blobs (hash);
   CREATE TABLE agentlite_spend (
     run bigint REFERENCES agentlite_runs ON DELETE CASCADE,
     day text,
     model_calls float8 NOT NULL,
     input_tokens float8 NOT NULL,
     output_tokens float8 NOT NULL,
     cached_tokens float8 NOT NULL,
     cache_write_tokens float8 NOT NULL,
     cost_usd float8,
     PRIMARY KEY (run, day)
   );

   -- Format 1 does not say when they are due, so each is looked at once.
   UPDATE agentlite_runs SET wake_at = 0 WHERE status = 'paused';
   UPDATE agentlite_runs SET excerpt = substring(body FROM '"input":"([^"\\]{1,200})')
     FROM agentlite_entries WHERE run = number AND seq = 1;
   UPDATE agentlite_runs SET base_seq = substring(body FROM '.*"history":\{"runId":"(?:[^"\\]|\\.)*","seq":(\d{1,9})')::integer
     FROM agentlite_entries WHERE run = number AND seq = 1 AND base IS NOT NULL;
   UPDATE agentlite_runs SET alone_from = (SELECT max(seq) FROM agentlite_entries
     WHERE run = number AND body LIKE '{"type":"ended"%"transcript":{"continues":false,"items":[%');
   INSERT INTO agentlite_spend
     SELECT run, day, sum((used ->> 'modelCalls')::float8), sum((used ->> 'inputTokens')::float8),
       sum((used ->> 'outputTokens')::float8), sum((used ->> 'cachedTokens')::float8), 0, sum((used ->> 'costUsd')::float8)
     FROM (SELECT run, to_char(to_timestamp(at / 1000) AT TIME ZONE 'UTC', 'YYYY-MM-DD') AS day,
         substring(body FROM ',"spend":(\{[^{}]*\})(?:,"retries":\[.*\])?\}$')::json AS used
       FROM agentlite_entries WHERE body LIKE '{"key":%"spend":%') AS spent
     WHERE used IS NOT NULL GROUP BY run, day;`,
  async (query) => {
    await query(TO_FORMAT_3);
    await addLabels(query);
  },
];

/** It reads the headers of the runs that can still be taken up, and of those that may be forks or trials. */
async function addLabels(query: Query): Promise<void> {
  const page = `SELECT number, body FROM agentlite_runs JOIN agentlite_entries ON run = number AND seq = 1
    WHERE (status <> 'done' OR body LIKE '%"forkedFrom":%' OR body LIKE '%"eval":%') AND number > $1 ORDER BY number LIMIT 500`;
  const update = `WITH added AS (SELECT * FROM json_to_recordset($1) AS given (number bigint, route text, "whenBusy" text, origin text)),
      copies AS (INSERT INTO agentlite_origins SELECT number, origin FROM added WHERE origin IS NOT NULL)
    UPDATE agentlite_runs SET route = added.route, when_busy = added."whenBusy" FROM added WHERE agentlite_runs.number = added.number`;
  for (let after: string | undefined = "0"; after !== undefined; ) {
    const rows: { number: string; body: string }[] = await query(page, after);
    await query(update, JSON.stringify(rows.map(({ number, body }) => ({ number, ...addedInFormat3(body) }))));
    after = rows.at(-1)?.number;
  }
}

/** Brings a database to today's format. `query` must be inside a transaction. */
export async function migrate(query: Query, name: string): Promise<void> {
  await query(`SET LOCAL statement_timeout = 0; SELECT pg_advisory_xact_lock(${LOCK})`);
  const version = await formatOf(query);
  if (version > MIGRATIONS.length) {
    throw new StoreError(
      "store_too_new",
      `${name} has format ${version}, and this AgentLite reads up to ${MIGRATIONS.length}. Upgrade AgentLite.`,
    );
  }
  for (const each of MIGRATIONS.slice(version)) await (typeof each === "string" ? query(each) : each(query));
  if (version < MIGRATIONS.length) await query("UPDATE agentlite_format SET version = $1", MIGRATIONS.length);
}

/** Throws unless the database has today's format, and changes nothing. */
export async function requireFormat(query: Query, name: string): Promise<void> {
  const version = await formatOf(query);
  if (version === MIGRATIONS.length) return;
  if (version === 0) throw new StoreError("store_not_found", `There is no store in ${name}. Check its URL.`);
  const why = `${name} has format ${version}, and this AgentLite has format ${MIGRATIONS.length}.`;
  if (version > MIGRATIONS.length) throw new StoreError("store_too_new", `${why} Upgrade AgentLite.`);
  const next = "Copy the database, upgrade the copy with `agentlite runs --store COPY`, and check the copy.";
  throw new StoreError("store_mismatch", `${why} To read it would upgrade it under the release that uses it. ${next}`);
}

async function formatOf(query: Query): Promise<number> {
  const tables = await query(
    "SELECT 1 FROM pg_tables WHERE tablename = 'agentlite_format' AND schemaname = current_schema",
  );
  if (tables.length === 0) return 0;
  return (await query<{ version: number }>("SELECT version FROM agentlite_format"))[0]!.version;
}
