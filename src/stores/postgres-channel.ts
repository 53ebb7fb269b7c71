/** Carries messages between processes with LISTEN and NOTIFY. Behind a pooler that passes none, nothing arrives. */
import type { Client } from "pg";
import type { Channel } from "../journal/backend.ts";
import type { PostgresConnection } from "./postgres-connection.ts";

const RECONNECT_MS = 2000;
/** Stores in several schemas of one database each have their own. */
const CHANNEL = "'agentlite_' || md5(current_schema)";

export class PostgresChannel implements Channel {
  readonly #db: PostgresConnection;
  readonly #newClient: () => Client;
  readonly #listeners = new Set<(text: string) => void>();
  /** The connection that listens. It is not the pool's, so it keeps no write waiting. */
  #client: Client | undefined;
  #unsent: string[] = [];
  #isSending = false;

  constructor(db: PostgresConnection, newClient: () => Client) {
    this.#db = db;
    this.#newClient = newClient;
  }

  /** The text must be shorter than 8,000 bytes. */
  publish(text: string): void {
    this.#unsent.push(text);
    if (!this.#isSending) void this.#send();
  }

  listen(listener: (text: string) => void): () => void {
    this.#listeners.add(listener);
    void this.#connect();
    return () => {
      this.#listeners.delete(listener);
      if (this.#listeners.size === 0) void this.close();
    };
  }

  async close(): Promise<void> {
    const client = this.#client;
    this.#listeners.clear();
    this.#client = undefined;
    await client?.end().catch(() => {});
  }

  /** One statement at a time keeps the messages in order, and takes all that have gathered. */
  async #send(): Promise<void> {
    this.#isSending = true;
    while (this.#unsent.length > 0) {
      const sql = `SELECT pg_notify(${CHANNEL}, text) FROM unnest($1::text[]) AS text`;
      await this.#db.query(sql, this.#unsent.splice(0)).catch(() => {});
    }
    this.#isSending = false;
  }

  async #connect(): Promise<void> {
    if (this.#client || this.#listeners.size === 0) return;
    const client = this.#newClient();
    this.#client = client;
    const reconnect = (): void => {
      if (this.#client !== client) return;
      this.#client = undefined;
      client.end().catch(() => {});
      setTimeout(() => void this.#connect(), RECONNECT_MS).unref();
    };
    client.on("error", reconnect).on("end", reconnect);
    client.on("notification", ({ payload = "" }) => this.#listeners.forEach((listener) => listener(payload)));
    try {
      await client.connect();
      await client.query(`DO $$ BEGIN EXECUTE format('LISTEN %I', ${CHANNEL}); END $$`);
      // Listening alone must not keep the process alive. The types of `pg` lack this method.
      if (this.#client === client) (client as Client & { unref(): void }).unref();
    } catch {
      reconnect();
    }
  }
}
