/** Keeps a chat's changes in the user's own data folder, so that `/diff` and `/undo` outlast the process. */
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { deserialize, serialize } from "node:v8";
import { digest } from "../../util/index.ts";
import type { FileChange } from "../../workspace/internal.ts";
import { userFolders } from "../user-folders.ts";

const KEPT_MS = 30 * 86_400_000;

export interface Turn {
  readonly changes: FileChange[];
  /** The paths that it has changed, and that cannot be put back. */
  readonly unkept: string[];
}

export function fileOfTurns(root: string, session: string): string {
  return join(userFolders().data, "changes", `${digest(root)}-${digest(session)}`);
}

/** It also deletes those of chats that have changed nothing for a month. */
export function readTurns(file: string): Turn[] {
  const folder = dirname(file);
  for (const path of existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : []) {
    if ((statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0) < Date.now() - KEPT_MS) rmSync(path, { force: true });
  }
  return existsSync(file) ? deserialize(readFileSync(file)) : [];
}

export function writeTurns(file: string, turns: readonly Turn[]): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeFileSync(`${file}.new`, serialize(turns));
  renameSync(`${file}.new`, file);
}
