import { isBuilding } from "../core/building.ts";
import type { Store } from "../runs/store.ts";
import { openedOnFirstUse } from "./on-first-use.ts";
import { openPostgres, type PostgresOptions } from "./postgres-open.ts";
import { migrate } from "./postgres-schema.ts";

export type { PostgresOptions };

/**
 * Opens the store in a PostgreSQL database, and makes its tables if they are missing. Any number of machines can share it.
 *
 * @example
 * await using store = await openPostgresStore("postgres://agents@db.example.com/agents");
 */
export async function openPostgresStore(url: string, options: PostgresOptions = {}): Promise<Store> {
  const open = (): Promise<Store> => openPostgres(url, options, migrate);
  return isBuilding() ? openedOnFirstUse(open) : open();
}
