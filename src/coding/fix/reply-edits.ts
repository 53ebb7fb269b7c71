import {
  badEdit,
  changeFile,
  type Files,
  followHabits,
  replaceLines,
  splitLines,
  type Staged,
  toText,
  tryRead,
} from "../../workspace/internal.ts";
import { findDefinitions, outermost } from "./definitions.ts";
import { merge } from "./merge.ts";
import type { Suspect } from "./state.ts";

/** A piece of code in a reply, with the path that stood before it. */
export interface Block {
  readonly path: string | undefined;
  /** Paths in the sentence before it. */
  readonly mentions?: readonly string[];
  readonly code: string;
  /** Set for a SEARCH/REPLACE block, whose `code` replaces this. */
  readonly search?: string;
}

const FENCE = /^ {0,3}(`{3,}|~{3,})\s*([^`\s]*)[^`]*$/;
const SEARCH = /^<{5,9} ?SEARCH[^\n]*\n([^]*?)^={5,9}[ \t]*\n([^]*?)^>{5,9} ?REPLACE/gm;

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
    const mentions = mentionsIn(text.slice(from, match.index));
    from = match.index + match[0].length;
    blocks.push({ path, mentions, search: match[1]!, code: match[2]! });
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
      mentions: mentionsIn(lines.slice(Math.max(0, i - 2), i).join(" ")),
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
      if (block.search !== undefined) return replaceLines(text, block.search, block.code);
      return followHabits(text, merge(text, block.code, path), block.code);
    });
  }
}

/** The SEARCH/REPLACE blocks, less those that only repeat an edit that is staged. */
export function newReplacements(blocks: readonly Block[], staged: Staged): Block[] {
  const texts = [...staged.changes.values()].map(toText);
  const isMade = ({ search = "", code }: Block): boolean =>
    texts.some((text) => text.includes(code.trim()) && (code.includes(search) || !text.includes(search.trim())));
  return blocks.filter((block) => block.search !== undefined && !isMade(block));
}

/** Stages a reply about one function of a large file, where the same name or lines may stand elsewhere too. */
export function applyToSuspect(blocks: readonly Block[], files: Files, { path, line = 1, code: old }: Suspect): void {
  const [block] = blocks;
  if (!block) return;
  changeFile(files, path, (text = "") => {
    if (block.search === undefined) return followHabits(text, merge(text, block.code, path, line - 1), block.code);
    const lines = text.split("\n");
    const count = old.split("\n").length;
    const part = `${lines.slice(line - 1, line - 1 + count).join("\n")}\n`;
    const mended = blocks.reduce((each, { search = "", code }) => replaceLines(each, search, code), part);
    return lines.toSpliced(line - 1, count, ...splitLines(mended)).join("\n");
  });
}

/** What a reply says, without its code and the paths before that. */
export function proseOf(reply: string): string {
  const pieces = reply
    .replaceAll("\r\n", "\n")
    .replace(SEARCH, "")
    .split(/^ {0,3}(?:`{3,}|~{3,}).*$/m);
  const lines = pieces.flatMap((piece, index) => (index % 2 === 0 ? piece.split("\n") : []));
  return lines
    .filter((line) => !pathIn(line))
    .join("\n")
    .replace(/\n{3,}/g, "\n\n")
    .trim();
}

function placeOf(
  { path, mentions = [], code, search }: Block,
  files: Files,
  likely: readonly string[],
): string | undefined {
  const resolve = (name: string): string =>
    files.read(name) ? name : (likely.find((each) => each.endsWith(`/${name}`)) ?? name);
  if (path) return resolve(path);
  const fits = (each: string): boolean => {
    const text = toText(tryRead(files, each) ?? Buffer.alloc(0));
    if (search !== undefined) return text.includes(search.trim().split("\n")[0]!.trim());
    const names = new Set(findDefinitions(splitLines(text), each).map(({ name }) => name));
    return outermost(findDefinitions(splitLines(code), each)).some(({ name }) => names.has(name));
  };
  const mentioned = mentions.map((name) => likely.find((each) => each.endsWith(`/${name}`)) ?? name).filter(fits);
  const places = [...new Set(mentioned.length > 0 ? mentioned : likely.filter(fits))];
  if (places.length > 1)
    throw badEdit(`That code fits ${places.join(" and ")}. Put the file's path on a line before it.`);
  return places[0];
}

function mentionsIn(prose: string): string[] {
  return prose.match(/[\w@./-]*\w\.[a-z]\w{0,7}\b/g) ?? [];
}
