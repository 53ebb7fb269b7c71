/** Keeps a chat's changes in the user's own data folder, so that `/diff` and `/undo` outlast the process. */
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { deserialize, serialize } from "node:v8";
import { digest } from "../../util/index.ts";
import { userFolders } from "../user-folders.ts";
import type { Difference, Listing } from "./snapshot.ts";

const KEPT_MS = 30 * 86_400_000;

export type Turn = Difference;

export interface Kept {
  readonly turns: Turn[];
  /** The folder as it was before a command that has not ended. */
  readonly beforeCommand?: Listing;
}

export function fileOfTurns(root: string, session: string): string {
  return join(userFolders().data, "changes", `${digest(root)}-${digest(session)}`);
}

/** It also deletes those of chats that have changed nothing for a month. */
export function readTurns(file: string): Kept {
  const folder = dirname(file);
  for (const path of existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : []) {
    if ((statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0) < Date.now() - KEPT_MS)
      rmSync(path, { force: true, recursive: true });
  }
  return existsSync(file) ? deserialize(readFileSync(file)) : { turns: [] };
}

export function writeTurns(file: string, kept: Kept): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeFileSync(`${file}.new`, serialize(kept));
  renameSync(`${file}.new`, file);
}

/** A command's changes cannot be told from what the user saves while it runs, so `/undo` keeps what it replaces. */
export function keepCopy(folder: string, path: string, bytes: Buffer): void {
  mkdirSync(dirname(join(folder, path)), { recursive: true, mode: 0o700 });
  writeFileSync(join(folder, path), bytes);
}
