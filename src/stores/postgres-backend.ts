import type { Pool, PoolClient } from "pg";
import { AgentLiteError, errorCode, errorMessage, StoreError } from "../core/errors.ts";
import type { Backend, Lease, RunFilter, RunRow, SessionHead, SessionMove } from "../journal/backend.ts";
import type { Entry, EntryBody } from "../journal/entry.ts";
import type { Query } from "./postgres-schema.ts";
import { withoutNulls } from "./rows.ts";

const RUN = `id, kind, name, session, base, status, epoch, owner, created_at::float8 AS "createdAt", updated_at::float8 AS "updatedAt"`;
const ENTRIES =
  "SELECT seq, at::float8, body FROM agentlite_entries WHERE run = (SELECT number FROM agentlite_runs WHERE id = $1)";
const [STILL_REFERENCED, NOT_UNIQUE] = ["23503", "23505"];

/** Numbers and adds an entry in one statement, so that no lock is held while a client thinks, or is frozen. */
function appending({ set = "", where = "AND epoch = $4", answers = "NULL" }): string {
  return `WITH run AS (UPDATE agentlite_runs SET last_seq = last_seq + 1 ${set} WHERE id = $1 ${where} RETURNING number, last_seq)
    INSERT INTO agentlite_entries SELECT number, last_seq, $2::bigint, $3::text, ${answers} FROM run RETURNING seq`;
}

const APPEND = appending({});
const END = appending({ set: ", status = $5, owner = NULL, updated_at = $2" });
const CLAIM = appending({ set: ", status = 'running', epoch = epoch + 1, owner = $5, updated_at = $2" });
const ANSWER = appending({ where: "", answers: "$4::text" });

/** Rows are cast to the shape of their query's columns. Every commit is as durable as the server is set to make it. */
export class PostgresBackend implements Backend {
  readonly #pool: Pool;
  readonly #name: string;
  readonly #query: Query;
  /** By run, its last append under way. The pool would otherwise let a later one land first. */
  readonly #appending = new Map<string, Promise<unknown>>();
  #closing: Promise<void> | undefined;

  /** `name` stands for the database in errors. */
  constructor(pool: Pool, name: string) {
    this.#pool = pool;
    this.#name = name;
    this.#query = this.#queryOn(pool);
  }

  create(row: RunRow, first: EntryBody, move?: SessionMove): Promise<boolean> {
    const { id, kind, name, session, base, status, epoch, owner, createdAt, updatedAt } = row;
    const sql = `WITH run AS (INSERT INTO agentlite_runs VALUES (DEFAULT, $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, 1)
        ON CONFLICT DO NOTHING RETURNING number)
      INSERT INTO agentlite_entries SELECT number, 1, $11::bigint, $12::text FROM run RETURNING seq`;
    const values = [
      id,
      kind,
      name,
      session,
      base,
      status,
      epoch,
      owner,
      createdAt,
      updatedAt,
      Date.now(),
      JSON.stringify(first),
    ];
    const insert = (query: Query): Promise<boolean> => changes(query(sql, ...values));
    return unless(
      STILL_REFERENCED,
      move
        ? this.transaction(async (query) => (await insert(query)) && moveSession(query, move, id))
        : insert(this.#query),
    );
  }

  claim({ runId, epoch }: Lease, owner: string): Promise<boolean> {
    return changes(this.#query(CLAIM, runId, Date.now(), JSON.stringify({ type: "resumed" }), epoch, owner));
  }

  async append({ runId, epoch }: Lease, entry: EntryBody): Promise<number | false> {
    const values = [runId, Date.now(), JSON.stringify(entry), epoch];
    const write = (): Promise<{ seq: number }[]> =>
      entry.type === "ended" ? this.#query(END, ...values, entry.status) : this.#query(APPEND, ...values);
    // After one that failed, those behind it fail too, so the journal has no gap.
    const mine = this.#appending.get(`${epoch} ${runId}`)?.then(write) ?? write();
    this.#appending.set(`${epoch} ${runId}`, mine);
    try {
      return (await mine)[0]?.seq ?? false;
    } finally {
      if (this.#appending.get(`${epoch} ${runId}`) === mine) this.#appending.delete(`${epoch} ${runId}`);
    }
  }

  async answer(runId: string, entry: Extract<EntryBody, { type: "answered" }>): Promise<Entry> {
    const key = JSON.stringify(entry.key);
    await unless(NOT_UNIQUE, changes(this.#query(ANSWER, runId, Date.now(), JSON.stringify(entry), key)));
    return (await this.#entries(`${ENTRIES} AND answers IS NOT NULL AND md5(answers) = md5($2)`, runId, key))[0]!;
  }

  heartbeat({ runId, epoch }: Lease): Promise<boolean> {
    return changes(
      this.#query(
        "UPDATE agentlite_runs SET updated_at = $3 WHERE id = $1 AND epoch = $2 RETURNING 1",
        runId,
        epoch,
        Date.now(),
      ),
    );
  }

  async run(id: string): Promise<RunRow | undefined> {
    return (await this.#query<RunRow>(`SELECT ${RUN} FROM agentlite_runs WHERE id = $1`, id)).map(withoutNulls)[0];
  }

  async runs({ status, session, limit }: RunFilter): Promise<RunRow[]> {
    const where = "($1::text IS NULL OR status = $1) AND ($2::text IS NULL OR session = $2)";
    const most = limit === undefined || limit === Infinity ? null : Math.floor(limit);
    const sql = `SELECT ${RUN} FROM agentlite_runs WHERE ${where} ORDER BY number DESC LIMIT $3`;
    return (await this.#query<RunRow>(sql, status, session, most)).map(withoutNulls);
  }

  entries(runId: string, afterSeq = 0): Promise<Entry[]> {
    return this.#entries(`${ENTRIES} AND seq > $2 ORDER BY seq`, runId, afterSeq);
  }

  deleteRun({ runId, epoch }: Lease): Promise<boolean> {
    return unless(
      STILL_REFERENCED,
      changes(this.#query("DELETE FROM agentlite_runs WHERE id = $1 AND epoch = $2 RETURNING 1", runId, epoch)),
    );
  }

  async session(name: string): Promise<SessionHead | undefined> {
    const sql = `SELECT run AS "runId", seq, length FROM agentlite_sessions WHERE name = $1`;
    return (await this.#query<SessionHead>(sql, name)).map(withoutNulls)[0];
  }

  async sessions(): Promise<string[]> {
    return (await this.#query<{ name: string }>(`SELECT name FROM agentlite_sessions ORDER BY name COLLATE "C"`)).map(
      ({ name }) => name,
    );
  }

  createSession(name: string, head: SessionHead): Promise<boolean> {
    return unless(STILL_REFERENCED, insertSession(this.#query, name, head));
  }

  deleteSession(name: string): Promise<boolean> {
    return changes(this.#query("DELETE FROM agentlite_sessions WHERE name = $1 RETURNING 1", name));
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#pool.end());
  }

  /** Commits if `work` gives `true`. */
  async transaction(work: (query: Query) => Promise<boolean>): Promise<boolean> {
    const client = await this.#pool.connect().catch((cause: unknown) => Promise.reject(this.#explain(cause)));
    const query = this.#queryOn(client);
    try {
      // A process that freezes here must not keep its locks.
      await query("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'");
      const commits = await work(query);
      await query(commits ? "COMMIT" : "ROLLBACK");
      client.release();
      return commits;
    } catch (error) {
      // Closing the connection rolls back.
      client.release(true);
      throw error;
    }
  }

  async #entries(sql: string, ...values: unknown[]): Promise<Entry[]> {
    const rows = await this.#query<{ seq: number; at: number; body: string }>(sql, ...values);
    return rows.map(({ seq, at, body }) => Object.assign(JSON.parse(body) as EntryBody, { seq, at }));
  }

  #queryOn(connection: Pool | PoolClient): Query {
    return async <Row>(sql: string, ...values: unknown[]) => {
      try {
        return (await connection.query(sql, values)).rows as Row[];
      } catch (cause) {
        throw this.#explain(cause);
      }
    };
  }

  #explain(cause: unknown): Error {
    if (cause instanceof AgentLiteError) return cause;
    if (this.#closing)
      return new StoreError(
        "store_closed",
        `The store ${this.#name} was closed. Let its runs end before you close it.`,
      );
    // A value that it cannot hold, such as a name with NUL in it. Trying again cannot help.
    if (/^(22|54)/.test(errorCode(cause) ?? ""))
      return new StoreError(
        "store_refused",
        `The store ${this.#name} refused a name or a value (${errorMessage(cause)}). Change it.`,
        { cause },
      );
    const why = errorMessage(cause instanceof AggregateError ? cause.errors[0] : cause);
    return new StoreError(
      "store_failed",
      `The store ${this.#name} cannot be used (${why}). Check its URL, and that the server is up.`,
      { cause },
    );
  }
}

async function moveSession(query: Query, { name, from, fromEpoch }: SessionMove, runId: string): Promise<boolean> {
  if (!from) return insertSession(query, name, { runId });
  // The lock makes a claim of that run wait, and then see that the session has gone on.
  const isUnclaimed = "SELECT 1 FROM agentlite_runs WHERE id = $1 AND epoch = $2 FOR SHARE";
  if (fromEpoch !== undefined && !(await changes(query(isUnclaimed, from.runId, fromEpoch)))) return false;
  const sql = `UPDATE agentlite_sessions SET run = $5, seq = NULL, length = NULL
    WHERE name = $1 AND run = $2 AND seq IS NOT DISTINCT FROM $3 AND length IS NOT DISTINCT FROM $4 RETURNING 1`;
  return changes(query(sql, name, ...columnsOf(from), runId));
}

function insertSession(query: Query, name: string, head: SessionHead): Promise<boolean> {
  return changes(
    query(
      "INSERT INTO agentlite_sessions VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING 1",
      name,
      ...columnsOf(head),
    ),
  );
}

function columnsOf(head: SessionHead): unknown[] {
  return [head.runId, head.seq, "length" in head ? head.length : undefined];
}

async function changes(rows: Promise<readonly unknown[]>): Promise<boolean> {
  return (await rows).length > 0;
}

/** `false` where a constraint with this SQLSTATE refused the write. */
function unless(state: string, write: Promise<boolean>): Promise<boolean> {
  return write.catch((error: unknown) =>
    error instanceof Error && errorCode(error.cause) === state ? false : Promise.reject(error),
  );
}
