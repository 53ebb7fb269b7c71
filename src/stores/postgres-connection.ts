import { setTimeout as sleep } from "node:timers/promises";
import type { Pool, PoolClient } from "pg";
import { AgentLiteError, errorCode, errorMessage, StoreError } from "../core/errors.ts";
import type { Query } from "./postgres-schema.ts";

/** SQLSTATEs of a server that is going down, starting up, has no connection to spare, or has become a standby. */
const PASSING_STATES = /^(08|57P0[123]|53300|25006)/;

/** A pool of connections, and its errors. Rows are cast to the shape of their query's columns. */
export class PostgresConnection {
  readonly query: Query;
  readonly #pool: Pool;
  readonly #name: string;
  readonly #retryForMs: number;
  #closing: Promise<void> | undefined;

  /** `name` stands for the database in errors. */
  constructor(pool: Pool, { name, retryForMs }: { name: string; retryForMs: number }) {
    this.#pool = pool;
    this.#name = name;
    this.#retryForMs = retryForMs;
    this.query = this.#queryOn(pool);
  }

  /** Tries `write` again while the server is away. It must be safe to make twice, as a commit's answer can be lost. */
  async persistently<T>(write: () => Promise<T>): Promise<T> {
    const giveUpAt = performance.now() + this.#retryForMs;
    for (let waitMs = 50; ; waitMs = Math.min(2 * waitMs, 2000)) {
      try {
        return await write();
      } catch (error) {
        if (!isOutage(error) || performance.now() + waitMs > giveUpAt) throw error;
        await sleep(waitMs);
      }
    }
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#pool.end());
  }

  /** Commits unless `work` gives `false`. */
  async transaction<T>(work: (query: Query) => Promise<T | false>): Promise<T | false> {
    const client = await this.#pool.connect().catch((cause: unknown) => Promise.reject(this.#explain(cause)));
    const query = this.#queryOn(client);
    try {
      // A process that freezes here must not keep its locks.
      await query("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'");
      const result = await work(query);
      await query(result === false ? "ROLLBACK" : "COMMIT");
      client.release();
      return result;
    } catch (error) {
      // Closing the connection rolls back.
      client.release(true);
      throw error;
    }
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

/** An error that the server sent has a `severity`. Any other came from the network. */
function isOutage(error: unknown): boolean {
  if (!(error instanceof StoreError) || error.code !== "store_failed") return false;
  const { cause } = error;
  const isFromServer = cause instanceof Error && "severity" in cause;
  return !isFromServer || PASSING_STATES.test(errorCode(cause) ?? "");
}
