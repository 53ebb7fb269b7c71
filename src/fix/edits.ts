import { isUtf8 } from "node:buffer";
import { existsSync, mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import { AgentLiteError } from "../core/errors.ts";
import type { Workspace } from "../workspace/files.ts";
import type { Edit } from "./state.ts";

/** Nothing, if the bytes are those that the file has. */
export function toEdit(workspace: Workspace, path: string, after: Buffer): Edit | undefined {
  const before = workspace.read(path);
  if (before?.equals(after)) return undefined;
  const encoding = isUtf8(after) && isUtf8(before ?? after) ? "utf8" : "base64";
  const edit = { path, encoding, before: before?.toString(encoding) ?? null, after: after.toString(encoding) } as const;
  const folders = [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
  const newFolder = folders.find((folder) => !existsSync(join(workspace.root, folder)));
  return newFolder ? { ...edit, newFolder } : edit;
}

function has(workspace: Workspace, { path, encoding }: Edit, content: string | null): boolean {
  const bytes = workspace.read(path);
  return content === null ? bytes === undefined : bytes?.equals(Buffer.from(content, encoding)) === true;
}

/** Writes all of the edits or, if someone has changed one of their files since, none. Doing it twice is harmless. */
export function applyEdits(workspace: Workspace, edits: readonly Edit[]): void {
  const changed = edits.find((edit) => !has(workspace, edit, edit.before) && !has(workspace, edit, edit.after));
  if (changed)
    throw new AgentLiteError(
      "file_changed",
      `${changed.path} was changed by someone else meanwhile, so it was left as it is.`,
    );
  try {
    for (const { path, after, encoding } of edits) workspace.write(path, Buffer.from(after, encoding));
  } catch (error) {
    undoEdits(workspace, edits);
    throw error;
  }
}

/** Whether the file holds our edit, as it is or as a formatter in the command has laid it out. */
function holds(workspace: Workspace, { path, encoding, after }: Edit): boolean {
  const bare = (bytes: Buffer | undefined): string | undefined =>
    bytes
      ?.toString("latin1")
      .replace(/[ \t\r\n;,]/g, "")
      .replaceAll("'", '"');
  return bare(workspace.read(path)) === bare(Buffer.from(after, encoding));
}

/** Puts back each file that holds our edit, and gives the paths of those that someone else has changed. */
export function undoEdits(workspace: Workspace, edits: readonly Edit[]): string[] {
  for (const edit of edits) {
    if (has(workspace, edit, edit.before) || !holds(workspace, edit)) continue;
    if (edit.before === null) workspace.remove(edit.path, edit.newFolder);
    else workspace.write(edit.path, Buffer.from(edit.before, edit.encoding));
  }
  return edits.filter((edit) => !has(workspace, edit, edit.before)).map(({ path }) => path);
}

/** Copies the files as they were before these edits to a new folder, and gives that. */
export function saveOriginals(edits: readonly Edit[]): string {
  const folder = mkdtempSync(join(tmpdir(), "agentlite-original-"));
  for (const { path, before, encoding } of edits) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    if (before !== null) writeFileSync(join(folder, path), before, encoding);
  }
  return folder;
}

/** A unified diff, as `git apply` takes it. */
export function toDiff(edits: readonly Edit[]): string {
  const patch = ({ path, encoding, before, after }: Edit): string => {
    const [old = "", now = ""] = [before ?? "", after].map((text) => Buffer.from(text, encoding).toString());
    const options = { context: 3, headerOptions: FILE_HEADERS_ONLY };
    return createTwoFilesPatch(
      before === null ? "/dev/null" : `a/${path}`,
      `b/${path}`,
      old,
      now,
      undefined,
      undefined,
      options,
    );
  };
  return edits.map(patch).join("");
}
