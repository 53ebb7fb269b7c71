import { isUtf8 } from "node:buffer";
import { existsSync, mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import { AgentLiteError } from "../../index.ts";
import { digest } from "../../util/index.ts";
import type { Staged, Workspace } from "../../workspace/internal.ts";
import type { Edit } from "./state.ts";

const BRACED = /\.([cm]?[jt]sx?|rs|go|java|kt|cs|c|cc|cpp|h|hpp|swift|php|css|json)$/;

export function stagedEdits(workspace: Workspace, staged: Staged): Edit[] {
  return [...staged.changes].flatMap(
    ([path, after]) => toEdit(workspace, path, { before: staged.originals.get(path), after }) ?? [],
  );
}

export function digestOf(edits: readonly Edit[]): string {
  return digest(JSON.stringify(edits));
}

/** Nothing, if the bytes are those that the file had. */
function toEdit(
  workspace: Workspace,
  path: string,
  { before, after }: { before: Buffer | undefined; after: Buffer },
): Edit | undefined {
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

/** Puts back each file that holds exactly our edit, and gives the paths of those that someone else has changed. */
export function undoEdits(workspace: Workspace, edits: readonly Edit[]): string[] {
  for (const edit of edits) {
    if (!has(workspace, edit, edit.after)) continue;
    if (edit.before === null) workspace.remove(edit.path, edit.newFolder);
    else workspace.write(edit.path, Buffer.from(edit.before, edit.encoding));
  }
  return edits.filter((edit) => !has(workspace, edit, edit.before)).map(({ path }) => path);
}

/** The edit as it now stands on disk, if only its layout has changed, as when the command runs a formatter. */
export function reformatted(workspace: Workspace, edit: Edit): Edit | undefined {
  const now = workspace.read(edit.path);
  // Where blocks have no braces, indentation is not layout.
  const layout = BRACED.test(edit.path) ? /[ \t\r\n;,]/g : /(?<=\S)[ \t]+|^[ \t]*\r?\n/gm;
  const bare = (bytes: Buffer): string => bytes.toString("latin1").replace(layout, "").replaceAll("'", '"');
  return now && bare(now) === bare(Buffer.from(edit.after, edit.encoding))
    ? { ...edit, after: now.toString(edit.encoding) }
    : undefined;
}

/** Writes one side of these edits to a new folder, and gives that. */
export function saveCopies(edits: readonly Edit[], side: "before" | "after"): string {
  const folder = mkdtempSync(join(tmpdir(), "agentlite-copy-"));
  for (const { path, encoding, [side]: content } of edits) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    if (content !== null) writeFileSync(join(folder, path), content, encoding);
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
