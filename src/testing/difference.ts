import { diffLines } from "diff";
import { clipMiddle } from "../util/index.ts";

const CONTEXT_LINES = 2;

/** The lines in which two JSON values differ, as `- expected` and `+ actual`. */
export function difference(expected: unknown, actual: unknown): string {
  const show = (value: unknown): string => `${JSON.stringify(value ?? null, null, 2).replaceAll("\\n", "\\n\n")}\n`;
  const lines = diffLines(show(expected), show(actual)).flatMap(({ added, removed, value }) =>
    value
      .trimEnd()
      .split("\n")
      .map((line) => `${added ? "+" : removed ? "-" : " "} ${clipMiddle(line, 400)}`),
  );
  const isNearChange = (index: number): boolean =>
    lines.slice(Math.max(0, index - CONTEXT_LINES), index + CONTEXT_LINES + 1).some((line) => !line.startsWith(" "));
  return clipMiddle(lines.filter((_, index) => isNearChange(index)).join("\n"), 4000);
}
