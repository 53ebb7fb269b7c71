import { StoreError } from "../core/errors.ts";

export type Query = <Row>(sql: string, ...values: unknown[]) => Promise<Row[]>;

/** "AgLt". One process at a time migrates. */
const LOCK = 0x41674c74;

/** The one at index N takes a store from format N to N + 1. Add to the end; never change one that was released. */
export const MIGRATIONS: readonly string[] = [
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
];

/** Brings a database to today's format. `query` must be inside a transaction. */
export async function migrate(query: Query, name: string): Promise<void> {
  await query(`SELECT pg_advisory_xact_lock(${LOCK})`);
  const exists =
    (await query("SELECT 1 FROM pg_tables WHERE tablename = 'agentlite_format' AND schemaname = current_schema"))
      .length > 0;
  const version = exists ? (await query<{ version: number }>("SELECT version FROM agentlite_format"))[0]!.version : 0;
  if (version > MIGRATIONS.length) {
    throw new StoreError(
      "store_too_new",
      `${name} has format ${version}, and this AgentLite reads up to ${MIGRATIONS.length}. Upgrade AgentLite.`,
    );
  }
  for (const sql of MIGRATIONS.slice(version)) await query(sql);
  if (version < MIGRATIONS.length) await query("UPDATE agentlite_format SET version = $1", MIGRATIONS.length);
}
