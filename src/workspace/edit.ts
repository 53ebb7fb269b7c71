import { AgentLiteError } from "../core/errors.ts";
import type { Files } from "./files.ts";
import { indentOf, splitLines, toBytes, toText } from "./text-file.ts";

/** A comment, or an ellipsis, that stands for code. */
const PLACEHOLDER = new RegExp(
  String.raw`(?:^|\s|\{)(?://|#|/\*|<!--|\.\.\.|…)[\s.…([]*(?:${[
    String.raw`(?:the )?(?:rest|remainder|remaining)\b.*\b(?:unchanged|same|here|omitted|code|file|function)`,
    String.raw`(?:existing|previous|other|unchanged) (?:code|methods|functions|imports|lines|implementation)\b`,
    String.raw`(?:unchanged|no changes?|(?:same )?as before|omitted)\W*$`,
    String.raw`(?:code|body|implementation|methods?|functions?) (?:remains?|stays?|is|are) (?:the same|unchanged)`,
  ].join("|")})|(?://|#|/\*)\s*(?:\.\.\.|…)\s*(?:\*/[\s}]*)?$`,
  "i",
);

/** The message is for the model, which can try again. */
export function badEdit(message: string): AgentLiteError {
  return new AgentLiteError("bad_edit", message);
}

/** Changes a file through its text, which is `undefined` for a new one. Nothing is written if `change` throws. */
export function changeFile(files: Files, path: string, change: (text: string | undefined) => string): void {
  const original = files.read(path);
  const before = original && toText(original);
  const after = change(before);
  const known = new Set(splitLines(before ?? ""));
  const placeholder =
    before === undefined ? undefined : splitLines(after).find((line) => !known.has(line) && PLACEHOLDER.test(line));
  if (placeholder) throw badEdit(`"${placeholder.trim()}" stands for code that you left out. Write the code in full.`);
  files.write(path, toBytes(after, original));
}

/** Replaces the one place where `search` stands, exactly or else with other indentation. */
export function replaceOnce(text: string, search: string, replacement: string): string {
  const [wanted, given] = [search.replaceAll("\r\n", "\n"), replacement.replaceAll("\r\n", "\n")];
  if (!wanted.trim()) throw badEdit("The text to replace is empty. Quote the lines that should change.");
  const at = indexOfWhole(text, wanted, 0);
  if (at !== -1 && indexOfWhole(text, wanted, at + 1) !== -1) throw ambiguous();
  // A match that begins inside a line's indentation would leave the later lines of its replacement too far left.
  const isInIndent = at > 0 && /^[ \t]+$/.test(text.slice(text.lastIndexOf("\n", at - 1) + 1, at));
  const exact = at === -1 ? undefined : text.slice(0, at) + given + text.slice(at + wanted.length);
  if (exact !== undefined && !isInIndent) return exact;

  const lines = text.split("\n");
  const sought = splitLines(wanted.replace(/^\n+/, ""));
  const starts = lines.flatMap((_, start) =>
    sought.every((line, i) => lines[start + i]?.trim() === line.trim()) ? [start] : [],
  );
  if (starts.length === 0 && exact !== undefined) return exact;
  // A SEARCH block always ends its last line, even when it quotes only a part of it.
  if (starts.length === 0 && wanted.endsWith("\n"))
    return replaceOnce(text, wanted.slice(0, -1), given.replace(/\n$/, ""));
  if (starts.length === 0) throw badEdit("The text to replace is not in the file. Copy it exactly as it stands there.");
  if (starts.length > 1) throw ambiguous();
  const found = lines.slice(starts[0], starts[0]! + sought.length);
  return lines.toSpliced(starts[0]!, sought.length, ...reindent(splitLines(given), sought, found)).join("\n");
}

/** `limit = 10` is not in `limit = 100`, nor `count` in `max_count`. */
function indexOfWhole(text: string, wanted: string, from: number): number {
  const splitsWord = (at: number): boolean => at > 0 && /^\w\w$/.test(text.slice(at - 1, at + 1));
  let at = text.indexOf(wanted, from);
  while (at !== -1 && (splitsWord(at) || splitsWord(at + wanted.length))) at = text.indexOf(wanted, at + 1);
  return at;
}

/** Moves lines as `from` has to be moved to become `to`, level by level. */
export function reindent(lines: readonly string[], from: readonly string[], to: readonly string[]): string[] {
  const levels = new Map(
    from
      .flatMap((line, i): [string, string][] => (line.trim() ? [[indentOf(line), indentOf(to[i] ?? "")]] : []))
      .reverse(),
  );
  const known = [...levels.keys()].sort((a, b) => b.length - a.length);
  return lines.map((line) => {
    if (!line.trim()) return line;
    const level = known.find((each) => line.startsWith(each));
    if (level !== undefined) return levels.get(level) + line.slice(level.length);
    const outermost = known.at(-1) ?? "";
    return (levels.get(outermost) ?? "").slice(outermost.length - indentOf(line).length) + line.trimStart();
  });
}

function ambiguous(): AgentLiteError {
  return badEdit("The text to replace stands in more than one place. Quote more of the lines around it.");
}
