import type { Files } from "./files.ts";
import { followHabits, reindent } from "./fit-to-file.ts";
import { findPlaceholder } from "./placeholder.ts";
import { badEdit, splitLines, toBytes, toText } from "./text-file.ts";

/** Changes a file through its text, which is `undefined` for a new one. Nothing is written if `change` throws. */
export function changeFile(files: Files, path: string, change: (text: string | undefined) => string): void {
  const original = files.read(path);
  const before = original && toText(original);
  const after = change(before);
  const placeholder = findPlaceholder(before ?? "", after);
  if (placeholder) {
    const next = "Write the code in full. If it is a real comment, add it by an edit of its own.";
    throw badEdit(`"${placeholder}" stands for code that you left out. ${next}`);
  }
  files.write(path, toBytes(after, original));
}

/** Replaces the one place where `search` stands, letter for letter. Gives nothing if it stands nowhere. */
export function replaceExactly(text: string, search: string, replacement: string): string | undefined {
  const at = findOnce(text, search);
  return at === -1 ? undefined : text.slice(0, at) + replacement + text.slice(at + search.length);
}

/** Replaces the one place where the lines of `search` stand, however they are indented, and indents the new ones to fit. */
export function replaceLines(text: string, search: string, replacement: string): string {
  const [wanted, given] = [search.replaceAll("\r\n", "\n"), replacement.replaceAll("\r\n", "\n")];
  const at = findOnce(text, wanted);
  // A match that begins inside a line's indentation would leave the later lines of its replacement too far left.
  const isInIndent = at > 0 && /^[ \t]+$/.test(text.slice(text.lastIndexOf("\n", at - 1) + 1, at));
  const exact = replaceExactly(text, wanted, given);
  if (exact !== undefined && !isInIndent) return exact;

  const lines = text.split("\n");
  const sought = splitLines(wanted.replace(/^\n+/, ""));
  const starts = lines.flatMap((_, start) =>
    sought.every((line, i) => lines[start + i]?.trim() === line.trim()) ? [start] : [],
  );
  if (starts.length === 0 && exact !== undefined) return exact;
  // A SEARCH block always ends its last line, even when it quotes only a part of it.
  if (starts.length === 0 && wanted.endsWith("\n"))
    return replaceLines(text, wanted.slice(0, -1), given.replace(/\n$/, ""));
  if (starts.length === 0) throw notFound(text, wanted);
  if (starts.length > 1) throw ambiguous();
  const found = lines.slice(starts[0], starts[0]! + sought.length);
  const after = lines.toSpliced(starts[0]!, sought.length, ...reindent(splitLines(given), sought, found));
  return followHabits(text, after.join("\n"), given);
}

function findOnce(text: string, search: string): number {
  if (!search.trim()) throw badEdit("The text to replace is empty. Quote the lines that should change.");
  const at = indexOfWhole(text, search, 0);
  if (at !== -1 && indexOfWhole(text, search, at + 1) !== -1) throw ambiguous();
  return at;
}

/** `limit = 10` is not in `limit = 100`, nor `count` in `max_count`. */
function indexOfWhole(text: string, wanted: string, from: number): number {
  const splitsWord = (at: number): boolean => at > 0 && /^\w\w$/.test(text.slice(at - 1, at + 1));
  let at = text.indexOf(wanted, from);
  while (at !== -1 && (splitsWord(at) || splitsWord(at + wanted.length))) at = text.indexOf(wanted, at + 1);
  return at;
}

function notFound(text: string, wanted: string): Error {
  const lead = "The text to replace is not in the file";
  if (text.includes(wanted)) return badEdit(`${lead}, except as part of a longer word. Quote whole words.`);
  if (/^\d+\t/.test(wanted)) return badEdit(`${lead}. Leave out the line numbers that \`read\` shows.`);
  return badEdit(`${lead}. Copy it exactly as it stands there.`);
}

function ambiguous(): Error {
  return badEdit("The text to replace stands in more than one place. Quote more of the lines around it.");
}
