import { posix } from "node:path";
import { indentOf } from "../../workspace/internal.ts";

/** A named function, method, class or constant: the lines from `start` up to `end`. */
export interface Definition {
  readonly name: string;
  readonly start: number;
  readonly end: number;
}

export type Range = Pick<Definition, "start" | "end">;

const MODIFIERS = String.raw`(?:(?:export|default|async|static|public|private|protected|final|override|unsafe|const|pub(?:\([^)]*\))?)\s+)*`;
const HEADS = [
  String.raw`^\s*${MODIFIERS}(?:function\*?|def|fn|func(?:\s*\([^)]*\))?|class)\s+([\w$]+)`,
  String.raw`^(?:export\s+|pub\s+)?(?:const|let|var|static)\s+([\w$]+)[^=]*=`,
  String.raw`^(?:module\.)?exports\.([\w$]+)\s*=\s*(?:async\s*)?(?:function|\()`,
  String.raw`^([A-Z][A-Z\d_]*)\s*=`,
  // A function that is assigned to a variable or a property, at any depth.
  String.raw`^\s*(?:(?:const|let|var)\s+)?(?:[\w$]+\.)*([\w$]+)\s*[=:]\s*(?:async\s*)?(?:function\b.*|(?:\([^()]*\)|[\w$]+)\s*=>\s*)\{\s*$`,
  // A method, or a function in Java or C.
  String.raw`^\s*(?!(?:if|for|while|switch|catch|return|else|with|match|new|await)\b)(?:[\w<>\[\],*]+\s+){0,5}\*?([\w$#]+)\s*\([^()'"\x60]*\)[^=;(){}]*\{\s*$`,
].map((source) => new RegExp(source));

export const MAIN_EXPORT = /^(?:module\.exports\s*=|export default)\s*(?:async\s+)?function\b\*?\s*([\w$]+)?/;

/** In order, with those inside others. By the look of the lines, which is enough for the usual languages. */
export function findDefinitions(lines: readonly string[], path: string): Definition[] {
  return lines.flatMap((line, start) => {
    const name = line.length > 400 ? undefined : nameIn(line, path);
    return name ? [{ name, start, end: endOf(lines, start, path) }] : [];
  });
}

function nameIn(line: string, path: string): string | undefined {
  const [isMainExport, name] = MAIN_EXPORT.exec(line) ?? [];
  // Those who import a function without a name mostly call it by its file's.
  if (isMainExport) return name ?? posix.parse(path).name;
  return HEADS.map((head) => head.exec(line)?.[1]).find(Boolean);
}

export function outermost<Each extends Definition>(definitions: readonly Each[]): Each[] {
  let end = 0;
  return definitions.filter((each) => each.start >= end && (end = each.end));
}

/** The line after the block that begins at `start`. */
export function endOf(lines: readonly string[], start: number, path: string): number {
  return path.endsWith(".py") ? endByIndent(lines, start) : endByBrackets(lines, start);
}

function endByIndent(lines: readonly string[], start: number): number {
  const depth = indentOf(lines[start]!).length;
  let end = start + 1;
  let inString = false;
  for (let i = end; i < lines.length; i++) {
    const line = lines[i]!;
    if (!inString && /^\s*(#|$)/.test(line)) continue;
    if (!inString && indentOf(line).length <= depth && !/^\s*[)\]}]/.test(line)) break;
    inString = inString !== (line.split(/"""|'''/).length % 2 === 0);
    end = i + 1;
  }
  return end;
}

const NOT_CODE = /"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`|\/\/.*|\/\*.*?\*\/|(?<=[(=,:!&|]\s*)\/(?:\\.|[^/\\])+\//g;

/** Rust's `&'a` and `<'a>`, which would pass for the start of a string. */
const LIFETIME = /(?<=&|\w<|<'\w+, )'\w+\b(?!')/g;

export function endByBrackets(lines: readonly string[], start: number): number {
  let depth = 0;
  for (let i = start; i < lines.length; i++) {
    const code = lines[i]!.replace(LIFETIME, "").replace(NOT_CODE, '""');
    depth += code.split(/[{([]/).length - code.split(/[})\]]/).length;
    if (depth <= 0 && !/[=>,+*&|?:-]\s*$/.test(code) && !/^\s*[{.?:&|]/.test(lines[i + 1] ?? "")) return i + 1;
  }
  return lines.length;
}

/** The first line of the comment or decorators that belong to a definition. */
export function commentStart(lines: readonly string[], start: number): number {
  const isBlock = lines[start - 1]?.trimEnd().endsWith("*/");
  let at = start;
  if (isBlock) while (at > 0 && !lines[--at]!.includes("/*"));
  else while (at > 0 && /^\s*(\/\/|#|@)/.test(lines[at - 1]!)) at--;
  return at;
}
