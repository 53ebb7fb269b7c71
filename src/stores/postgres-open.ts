import { ConfigError } from "../core/errors.ts";
import { checkKeys, checkLimit } from "../core/options.ts";
import { missingPeer } from "../core/peer.ts";
import { Store } from "../runs/store.ts";
import { PostgresBackend } from "./postgres-backend.ts";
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
  const limits = { max: options.maxConnections, connectionTimeoutMillis: 30_000, query_timeout: 60_000 };
  const pool = new pg.Pool({ connectionString: url, keepAlive: true, allowExitOnIdle: true, ...limits });
  // A connection that breaks fails its query, or is replaced at the next one. Unheard, it would end the process.
  pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
  const name = withoutPassword(url);
  const db = new PostgresConnection(pool, { name, retryForMs: options.retryForMs ?? 60_000 });
  try {
    await db.transaction(async (query) => (await prepare(query, name), true));
    return new Store(new PostgresBackend(db));
  } catch (error) {
    await db.close();
    throw error;
  }
}
