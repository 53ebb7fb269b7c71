import { ConfigError } from "../core/errors.ts";
import { checkKeys, checkLimit } from "../core/options.ts";
import { missingPeer } from "../core/peer.ts";
import { Store } from "../runs/store.ts";
import { PostgresBackend } from "./postgres-backend.ts";
import { PostgresChannel } from "./postgres-channel.ts";
import { PostgresConnection } from "./postgres-connection.ts";
import type { migrate } from "./postgres-schema.ts";
import { isPostgresUrl, withoutPassword } from "./rows.ts";

export interface PostgresOptions {
  /** A run holds one only while it writes. @default 10 */
  readonly maxConnections?: number;
  /** How long a run tries to write a step while the server is away, as in a restart. @default 60000 */
  readonly retryForMs?: number;
}

/** Connects, and has `prepare` upgrade or check the format before the store is used. */
export async function openPostgres(url: string, options: PostgresOptions, prepare: typeof migrate): Promise<Store> {
  checkKeys("openPostgresStore", options, ["maxConnections", "retryForMs"]);
  checkLimit("maxConnections", options.maxConnections);
  checkLimit("retryForMs", options.retryForMs, 0);
  if (typeof url !== "string" || !isPostgresUrl(url)) {
    throw new ConfigError("invalid_option", "A PostgreSQL store needs a URL such as postgres://user@host/database.");
  }
  // A socket's URL may have no host, which `pg` allows.
  if (!URL.canParse(url.replace("@/", "@localhost/"))) {
    const next = "If its password holds #, / or ?, write those as %23, %2F and %3F.";
    throw new ConfigError("invalid_option", `${withoutPassword(url)} is not a valid URL. ${next}`);
  }
  const { default: pg } = await import("pg").catch((cause: unknown) => {
    throw missingPeer(cause, { feature: "The PostgreSQL store", install: "pg" });
  });
  const name = withoutPassword(url);
  const connection = { connectionString: url, keepAlive: true, connectionTimeoutMillis: 30_000 };
  const connect = (limits: { max?: number; query_timeout?: number }): PostgresConnection => {
    const pool = new pg.Pool({ ...connection, allowExitOnIdle: true, ...limits });
    // A connection that breaks fails its query, or is replaced at the next one. Unheard, it would end the process.
    pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
    return new PostgresConnection(pool, { name, retryForMs: options.retryForMs ?? 60_000 });
  };
  // A migration takes as long as the store is large, so its queries have no time limit.
  const preparing = connect({ max: 1 });
  await preparing.transaction(async (query) => (await prepare(query, name), true)).finally(() => preparing.close());
  const db = connect({ max: options.maxConnections, query_timeout: 60_000 });
  return new Store(new PostgresBackend(db, new PostgresChannel(db, () => new pg.Client(connection)), name));
}
