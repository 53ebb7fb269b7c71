import { badEdit, reindent, splitLines } from "../../workspace/internal.ts";
import { commentStart, type Definition, findDefinitions, outermost } from "./definitions.ts";

const IMPORT = /^(import\b|from\s+\S+\s+import\b|use\s|(const|let|var)\b.*\brequire\()/;
const GO_IMPORT = /^(?:import)?\s+((?:(?!return)(\w+) )?"([^"]+)")\s*(\/\/.*)?$/;
const EXPORT = /^(module\.exports\b|export\s*(\{|default\s+\w+;?$))/;
/** What must stay above any import. */
const PREAMBLE = /^(#!|#.*coding[:=]|["']use \w+["'];?$)/;
const PACKAGE = /^package\s+[\w.]+;?\s*$/;

interface Outline {
  readonly lines: readonly string[];
  /** Outermost definitions, but for a class, its methods too. */
  readonly parts: readonly Definition[];
  /** The lines of code outside them. */
  readonly loose: readonly string[];
}

function outline(lines: readonly string[], path: string): Outline {
  const all = findDefinitions(lines, path).filter(({ start }) => !IMPORT.test(lines[start]!));
  const top = outermost(all);
  return {
    lines,
    parts: top.flatMap((part) => [
      part,
      ...(isClass(lines, part) ? outermost(all.filter((each) => isInside(each, part))) : []),
    ]),
    loose: lines.filter((line, i) => /^\s*[^\s/*#]/.test(line) && !top.some(({ start, end }) => i >= start && i < end)),
  };
}

function isClass(lines: readonly string[], { start }: Definition): boolean {
  return /\bclass\s/.test(lines[start]!);
}

function isInside(inner: Definition, outer: Definition): boolean {
  return inner.start > outer.start && inner.start < outer.end;
}

/**
 * Takes `code` for the whole file if it has all of the file's parts, and otherwise puts its definitions in their places.
 * Of several with one name, that nearest to the line `near` is meant.
 */
export function merge(text: string, code: string, path: string, near?: number): string {
  const [file, given] = [outline(splitLines(text), path), outline(splitLines(code), path)];
  if (isWholeFile(file, given)) return code;

  let lines = [...file.lines];
  const matchesOf = (name: string): Definition[] => {
    const all = findDefinitions(lines, path).filter((each) => each.name === name);
    if (near === undefined) return all;
    return all.sort((a, b) => Math.abs(a.start - near) - Math.abs(b.start - near)).slice(0, 1);
  };
  // Of a class that leaves methods out, only those that are there are meant.
  const isPartial = (part: Definition): boolean =>
    isClass(given.lines, part) &&
    file.parts.some(
      (each) =>
        matchesOf(part.name).some((old) => isInside(each, old)) && !given.parts.some(({ name }) => name === each.name),
    );
  const offered = outermost(given.parts.filter((part) => !isPartial(part)));
  const first = offered.find(({ name }) => matchesOf(name).length > 0);
  if (!first)
    throw badEdit(
      `The code for ${path} is neither the whole file nor one of its functions. Use a SEARCH/REPLACE block.`,
    );
  for (const { name, start, end } of offered) {
    const [old, ...others] = matchesOf(name);
    if (others.length > 0) throw badEdit(`${path} defines ${name} more than once. Use a SEARCH/REPLACE block.`);
    const place = old ?? matchesOf(first.name)[0]!;
    const decorators = given.lines.slice(decoratorStart(given.lines, start), start);
    const body = [...decorators, ...keepExport(given.lines.slice(start, end), old ? lines[old.start]! : "")];
    const placed = reindent(body, [given.lines[start]!], [lines[place.start]!]);
    const from = decorators.length > 0 ? decoratorStart(lines, place.start) : place.start;
    lines = old
      ? lines.toSpliced(from, old.end - from, ...placed)
      : lines.toSpliced(commentStart(lines, place.start), 0, ...placed, "");
  }
  const at = lines.findLastIndex(
    (line, i) => (IMPORT.test(line) && !/[{(,]\s*$/.test(line)) || PACKAGE.test(line) || (i < 3 && PREAMBLE.test(line)),
  );
  const added = path.endsWith(".go") ? newGoImports(lines, given) : needs(file, given, offered);
  return `${lines.toSpliced(at + 1, 0, ...added).join("\n")}\n`;
}

function isWholeFile(file: Outline, given: Outline): boolean {
  const hasKind = (kind: RegExp): boolean =>
    !file.lines.some((line) => kind.test(line)) || given.lines.some((line) => kind.test(line));
  if (
    !hasKind(IMPORT) ||
    !hasKind(EXPORT) ||
    !file.parts.every(({ name }) => given.parts.some((each) => each.name === name))
  )
    return false;
  const isSame = (index: number): boolean => file.lines.at(index)?.trim() === given.lines.at(index)?.trim();
  if (file.parts.length === 0) return given.lines.length * 2 >= file.lines.length;
  if (given.loose.length === 0) return isSame(0) && file.loose.length === 0;
  const onlyIn = (a: Outline, b: Outline): number =>
    a.loose.filter((line) => !b.loose.some((each) => each.trim() === line.trim())).length;
  return onlyIn(file, given) <= onlyIn(given, file) || (isSame(0) && isSame(-1));
}

/** The new imports and variables that the offered code uses. Other loose lines, such as a sample call, are only talk. */
function needs(file: Outline, given: Outline, offered: readonly Definition[]): string[] {
  const wordsOf = (lines: readonly string[]): Set<string> => new Set(lines.join("\n").match(/[\w$]+/g));
  const used = wordsOf(offered.flatMap(({ start, end }) => given.lines.slice(start, end)));
  const declared = wordsOf([...file.loose, ...file.parts.map(({ name }) => name)]);
  return given.loose.filter((line) => {
    const names = IMPORT.test(line)
      ? line.replace(/\b(import|from|const|let|var|require|use|as)\b|["'].*["']/g, "")
      : (/^(\w+)\s*=[^=]/.exec(line)?.[1] ?? "");
    const isNeeded = [...wordsOf([names])].some((name) => used.has(name) && !declared.has(name));
    if (isNeeded && /[{([,]\s*$/.test(line)) throw badEdit(`Add "${line.trim()} …" with a SEARCH/REPLACE block.`);
    return isNeeded;
  });
}

/** Go refuses an import that is not used. */
function newGoImports(merged: readonly string[], given: Outline): string[] {
  const code = merged.join("\n");
  return given.loose.flatMap((line) => {
    const [, spec, alias, path = ""] = GO_IMPORT.exec(line) ?? [];
    const name =
      alias ??
      path
        .replace(/\/v\d+$/, "")
        .split("/")
        .at(-1);
    return spec && !merged.some((each) => GO_IMPORT.exec(each)?.[3] === path) && code.includes(`${name}.`)
      ? [`import ${spec}`]
      : [];
  });
}

function decoratorStart(lines: readonly string[], start: number): number {
  return lines.slice(0, start).findLastIndex((line) => !/^\s*@/.test(line)) + 1;
}

function keepExport([head = "", ...rest]: readonly string[], oldHead: string): string[] {
  const lost = /^\s*(export|pub)\b/.test(head) ? "" : (/^(export (default )?|pub )/.exec(oldHead)?.[0] ?? "");
  return [lost + head, ...rest];
}
