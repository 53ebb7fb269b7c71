import { badEdit, changeFile, reindent, replaceOnce } from "../workspace/edit.ts";
import { type Files, tryRead } from "../workspace/files.ts";
import { splitLines, toText } from "../workspace/text-file.ts";
import { findDefinitions, outermost } from "./definitions.ts";

/** A piece of code in a reply, with the path that stood before it. */
export interface Block {
  readonly path: string | undefined;
  readonly code: string;
  /** Set for a SEARCH/REPLACE block, whose `code` replaces this. */
  readonly search?: string;
}

const FENCE = /^ {0,3}(`{3,}|~{3,})\s*([^`\s]*)[^`]*$/;
const SEARCH = /^<{5,9} ?SEARCH[^\n]*\n([^]*?)^={5,9}[ \t]*\n([^]*?)^>{5,9} ?REPLACE/gm;
const IMPORT = /^(import\b|from\s+\S+\s+import\b|use\s|(const|let|var)\b.*\brequire\()/;
const EXPORT = /^(module\.exports\b|export\s*(\{|default\s+\w+;?$))/;

/** The path that a line holds alone, however it is dressed up. */
function pathIn(line: string | undefined): string | undefined {
  const bare = line?.replace(/^[\s#>*/-]*(?=[\s`*])|^\W*(file(name)?|path):|[`*]|:\W*$/gi, "").trim();
  return bare && /^([\w@./\\-]*\w\.[a-z]\w{0,7}|([\w.-]+\/)*(Makefile|Dockerfile))$/i.test(bare)
    ? bare.replaceAll("\\", "/")
    : undefined;
}

export function parseBlocks(reply: string): Block[] {
  const text = reply.replaceAll("\r\n", "\n");
  const blocks: Block[] = [];
  let [path, from] = [undefined as string | undefined, 0];
  for (const match of text.matchAll(SEARCH)) {
    path = text.slice(from, match.index).split("\n").map(pathIn).findLast(Boolean) ?? path;
    from = match.index + match[0].length;
    blocks.push({ path, search: match[1]!, code: match[2]! });
  }
  if (blocks.length < (text.match(/^<{5,9} ?SEARCH/gm)?.length ?? 0))
    throw badEdit("A SEARCH block lacks its ======= or its >>>>>>> REPLACE.");
  return [
    ...fencedBlocks(text.replace(SEARCH, "\0").split("\n")).filter(({ code }) => !code.includes("\0")),
    ...blocks,
  ];
}

function fencedBlocks(lines: readonly string[]): Block[] {
  const blocks: Block[] = [];
  for (let i = 0; i < lines.length; i++) {
    const [, marks, info] = FENCE.exec(lines[i]!) ?? [];
    if (!marks) continue;
    const path =
      pathIn(lines.slice(Math.max(0, i - 2), i).findLast((line) => line.trim())) ?? pathIn(info?.split(":").at(-1));
    const end = closingFence(lines, i, path);
    if (end === undefined) throw badEdit("A code block is not closed, so it may be incomplete.");
    blocks.push({
      path,
      code: lines
        .slice(i + 1, end)
        .map((line) => `${line}\n`)
        .join(""),
    });
    i = end;
  }
  return blocks;
}

/** A fence inside the block opens another if it names a language; a bare one is inside a string, or in Markdown comes in pairs. */
function closingFence(lines: readonly string[], open: number, path: string | undefined): number | undefined {
  const marks = FENCE.exec(lines[open]!)![1]!;
  let [depth, quotes, last] = [0, 0, undefined as number | undefined];
  for (let i = open + 1; i < lines.length; i++) {
    const [, inner, info] = FENCE.exec(lines[i]!) ?? [];
    if (!inner?.startsWith(marks)) quotes += inner ? 0 : lines[i]!.split(/"""|'''|(?<!\\)`/).length - 1;
    else if (last !== undefined && pathIn(lines[i - 1])) break;
    else if (info) depth++;
    else if (depth > 0) depth--;
    else if (marks.length > 3 || (quotes % 2 === 0 && !/\.mdx?$/.test(path ?? ""))) return i;
    else last = i;
  }
  return last;
}

/** Stages a reply's blocks. One without a path goes to the one of `likely` that it fits; if none, it is only talk. */
export function applyBlocks(blocks: readonly Block[], files: Files, likely: readonly string[]): void {
  const named = blocks.filter((block) => block.path !== undefined || block.search !== undefined);
  for (const block of named.length > 0 ? named : blocks) {
    const path = placeOf(block, files, likely);
    if (!path && block.search !== undefined) throw badEdit("Put the file's path on a line before each SEARCH block.");
    if (!path) continue;
    changeFile(files, path, (text) => {
      if (text === undefined && block.search?.trim()) throw badEdit(`There is no file ${path}.`);
      if (text === undefined) return block.code;
      return block.search === undefined ? merge(text, block.code, path) : replaceOnce(text, block.search, block.code);
    });
  }
}

function placeOf({ path, code, search }: Block, files: Files, likely: readonly string[]): string | undefined {
  if (path) return files.read(path) ? path : (likely.find((each) => each.endsWith(`/${path}`)) ?? path);
  return likely.find((each) => {
    const text = toText(tryRead(files, each) ?? Buffer.alloc(0));
    if (search !== undefined) return text.includes(search.trim().split("\n")[0]!.trim());
    const names = new Set(findDefinitions(splitLines(text), each).map(({ name }) => name));
    return outermost(findDefinitions(splitLines(code), each)).some(({ name }) => names.has(name));
  });
}

/** Takes `code` for the whole file if it has all of the file's parts, and otherwise puts its definitions in their places. */
function merge(text: string, code: string, path: string): string {
  const given = splitLines(code);
  let lines = splitLines(text);
  const isOwn = ({ start }: { start: number }, source: readonly string[]): boolean => !IMPORT.test(source[start]!);
  const before = outermost(findDefinitions(lines, path)).filter((each) => isOwn(each, lines));
  const offered = outermost(findDefinitions(given, path)).filter((each) => isOwn(each, given));
  const hasKind = (kind: RegExp): boolean =>
    !lines.some((line) => kind.test(line)) || given.some((line) => kind.test(line));
  const hasHead = lines[0]?.trim() === given[0]?.trim();
  const hasAll = before.every(({ name }) => offered.some((each) => each.name === name));
  const loose = (source: readonly string[], parts: typeof before): string[] =>
    source.filter((line, i) => /^\s*[^\s/*#]/.test(line) && !parts.some(({ start, end }) => i >= start && i < end));
  const isOnlyDefinitions = offered.length > 0 && loose(given, offered).length === 0;
  if (
    hasAll &&
    hasKind(IMPORT) &&
    hasKind(EXPORT) &&
    (!isOnlyDefinitions || (hasHead && loose(lines, before).length === 0))
  ) {
    if (before.length > 0 || given.length * 2 >= lines.length) return code;
  }

  const matchesOf = (name: string): typeof before => findDefinitions(lines, path).filter((each) => each.name === name);
  const first = offered.find(({ name }) => matchesOf(name).length > 0);
  if (!first)
    throw badEdit(
      `The code for ${path} is neither the whole file nor one of its functions. Use a SEARCH/REPLACE block.`,
    );
  for (const { name, start, end } of offered) {
    const [old = { ...matchesOf(first.name)[0]!, end: -1 }, ...others] = matchesOf(name);
    if (others.length > 0) throw badEdit(`${path} defines ${name} more than once. Use a SEARCH/REPLACE block.`);
    const body = reindent(given.slice(start, end), [given[start]!], [lines[old.start]!]);
    if (old.end === -1) lines = lines.toSpliced(commentStart(lines, old.start), 0, ...body, "");
    else lines = lines.toSpliced(old.start, old.end - old.start, ...keepExport(body, lines[old.start]!));
  }
  const imports = given.filter(
    (line) => IMPORT.test(line) && !/[{(,]\s*$|["']\.\.?\//.test(line) && !lines.includes(line),
  );
  return `${lines.toSpliced(lines.findLastIndex((line) => IMPORT.test(line) && !/[{(,]\s*$/.test(line)) + 1, 0, ...imports).join("\n")}\n`;
}

function keepExport([head = "", ...rest]: readonly string[], oldHead: string): string[] {
  const lost = /^\s*(export|pub)\b/.test(head) ? "" : (/^(export (default )?|pub )/.exec(oldHead)?.[0] ?? "");
  return [lost + head, ...rest];
}

/** The first line of the comment or decorators that belong to a definition. */
export function commentStart(lines: readonly string[], start: number): number {
  if (lines[start - 1]?.trimEnd().endsWith("*/"))
    return Math.max(
      0,
      lines.slice(0, start).findLastIndex((line) => line.includes("/*")),
    );
  return lines.slice(0, start).findLastIndex((line) => !/^\s*(\/\/|#|@)/.test(line)) + 1;
}
