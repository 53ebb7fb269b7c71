import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { errorMessage, StoreError } from "../core/errors.ts";
import { createMemoryStore, type Store } from "../journal/store.ts";
import { openSqliteStore } from "../stores/sqlite.ts";
import type { Flags } from "./flags.ts";

const FOLDER = ".agentlite";

/** Opens the store, hands it to `use`, and closes it. A command that only reads does not make the default one. */
export async function withStore<T>(
  { store: named }: Flags,
  { creates }: { creates: boolean },
  use: (store: Store) => Promise<T>,
): Promise<T> {
  const path = named?.includes("://") ? named : resolve(named ?? `${FOLDER}/runs.db`);
  if (!creates && !existsSync(path)) {
    if (named === undefined) return use(createMemoryStore());
    if (path !== named || !named.includes("://"))
      throw new StoreError("store_not_found", `There is no store at ${named}. Check --store.`);
  }
  if (named === undefined) makeFolder();
  const store = await openSqliteStore(path);
  try {
    return await use(store);
  } finally {
    await store.close();
  }
}

function makeFolder(): void {
  try {
    mkdirSync(FOLDER, { recursive: true });
    if (!existsSync(`${FOLDER}/.gitignore`)) writeFileSync(`${FOLDER}/.gitignore`, "*\n");
  } catch (cause) {
    throw new StoreError(
      "store_failed",
      `Runs cannot be stored here (${errorMessage(cause)}). Name another file with --store.`,
      { cause },
    );
  }
}
