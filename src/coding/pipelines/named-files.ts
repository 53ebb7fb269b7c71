import { posix } from "node:path";
import { toText, tryRead, Workspace } from "../../workspace/internal.ts";

const MAX_FILES = 5;

export interface ShownFile {
  readonly path: string;
  readonly text: string;
}

/** The text files that these words name, by a path or by an end of one that only they have, as far as they fit whole. */
export function namedFiles(root: string, words: string, maxChars: number): ShownFile[] {
  const workspace = new Workspace(root);
  const byName = new Map<string, string[]>();
  for (const path of workspace.list())
    byName.set(posix.basename(path), [...(byName.get(posix.basename(path)) ?? []), path]);
  const paths = (words.match(/[\w@./-]+/g) ?? []).flatMap((word) => {
    const name = word.replace(/^\.\/|\.+$/g, "");
    const namesakes = byName.get(posix.basename(name)) ?? [];
    // A link or a trace has more before the path, and a person may give less.
    const exact = namesakes.filter((path) => `/${name}`.endsWith(`/${path}`)).sort((a, b) => b.length - a.length);
    const partial = namesakes.filter((path) => path.endsWith(`/${name}`));
    return name.includes(".") ? (exact[0] ?? (partial.length === 1 ? partial : [])) : [];
  });
  const files: ShownFile[] = [];
  let room = maxChars;
  for (const path of new Set(paths)) {
    const bytes = tryRead(workspace, path);
    if (!bytes || bytes.includes(0) || bytes.length > room || files.length === MAX_FILES) continue;
    room -= bytes.length;
    files.push({ path, text: toText(bytes) });
  }
  return files;
}
