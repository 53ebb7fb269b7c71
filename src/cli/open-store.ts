import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { ConfigError, createMemoryStore, type Store, StoreError } from "../index.ts";
import { errorMessage } from "../core/internal.ts";
import { isPostgresUrl, withoutPassword, withUnchangedStore } from "../stores/internal.ts";
import { openSqliteStore } from "../stores/sqlite.ts";
import type { Flags } from "./flags.ts";

const FOLDER = ".agentlite";

/** Opens the store, hands it to `use`, and closes it. A command that only reads does not make the default one. */
export async function withStore<T>(
  { store: named, trust }: Flags,
  { creates }: { creates: boolean },
  use: (store: Store) => Promise<T>,
): Promise<T> {
  if (!named && !trust) refuseIfCommitted();
  const store = await open(named || undefined, creates);
  try {
    return await use(store);
  } finally {
    await store.close();
  }
}

/** For a command that must leave the store as it is, even in an older format. A store that is missing is an error. */
export async function withStoreUnchanged<T>({ store: named }: Flags, use: (store: Store) => Promise<T>): Promise<T> {
  if (named && isPostgresUrl(named)) return withUnchangedStore(named, use);
  const path = fileOf(named || undefined);
  if (!existsSync(path)) throw notFound(named || path);
  return withUnchangedStore(path, use);
}

/** A sentence to follow "nothing was found", for someone who has forgotten to name their store. */
export function whichStore({ store: named }: Flags): string {
  return named ? "" : ` This looked in ${FOLDER}/runs.db, and --store names another place.`;
}

async function open(named: string | undefined, creates: boolean): Promise<Store> {
  if (named && isPostgresUrl(named)) return (await import("../stores/postgres.ts")).openPostgresStore(named);
  const path = fileOf(named);
  if (!creates && !existsSync(path)) {
    if (named === undefined) return createMemoryStore();
    throw notFound(named);
  }
  if (named === undefined) makeFolder();
  return openSqliteStore(path);
}

function fileOf(named: string | undefined): string {
  if (named?.includes("://")) {
    throw new ConfigError(
      "invalid_option",
      `--store takes a file or a postgres:// URL, and not ${withoutPassword(named)}.`,
    );
  }
  const path = resolve(named ?? `${FOLDER}/runs.db`);
  if (existsSync(path) && statSync(path).isDirectory())
    throw new ConfigError(
      "invalid_option",
      `--store takes a file, and ${path} is a folder. Try ${join(path, "runs.db")}.`,
    );
  return path;
}

/** A stored run has its flags and its approved calls, so a stranger's store could run commands and name hosts. */
function refuseIfCommitted(): void {
  if (!existsSync(FOLDER)) return;
  const { stdout } = spawnSync("git", [
    "-c",
    "core.fsmonitor=false",
    "ls-files",
    `${FOLDER}/runs.db*`,
    `:(glob)${FOLDER}`,
  ]);
  if (!stdout?.length) return;
  const next = "Remove it from git and delete it, name another with --store, or pass --trust.";
  throw new ConfigError("config_untrusted", `The store in ${FOLDER} has come with the repository. ${next}`);
}

function notFound(place: string): StoreError {
  return new StoreError("store_not_found", `There is no store at ${place}. Check --store.`);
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
