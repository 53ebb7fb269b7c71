/** How code that a model wrote loosely is fitted to its file. An exact edit never comes here. */
import { indentOf, splitLines } from "./text-file.ts";

/** The new text, with the old one's final newline or lack of one, and with its tabs if the `given` code has none. */
export function followHabits(before: string, after: string, given: string): string {
  const indented = /^\t/m.test(given) ? after : withTabsOf(before, after);
  if (before === "" || indented === "") return indented;
  return indented.replace(/\n$/, "") + (before.endsWith("\n") ? "\n" : "");
}

/** Models write spaces. In a file that indents with tabs, new lines get tabs too. */
function withTabsOf(before: string, after: string): string {
  if (!/^\t/m.test(before) || /^ {2,}[^\s*]/m.test(before)) return after;
  const known = new Set(splitLines(before));
  const spaced = splitLines(after).filter((line) => !known.has(line) && /^\t* {2,}[^\s*]/.test(line));
  const width = spaced.some((line) => indentOf(line).replaceAll("\t", "").length % 4 !== 0) ? 2 : 4;
  const retab = (line: string): string =>
    line.replace(/^[ \t]+/, (indent) => indent.replaceAll(" ".repeat(width), "\t"));
  return after
    .split("\n")
    .map((line) => (known.has(line) ? line : retab(line)))
    .join("\n");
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
