import type { Context } from "../core/context.ts";
import { plural } from "../util/text.ts";
import { type Tool, tool } from "../core/tool.ts";
import { toolError, toolOk } from "../core/tool-result.ts";
import type { Files } from "./files.ts";
import { numbered, splitLines } from "./text-file.ts";
import { existingText, fields, PATH } from "./tool-input.ts";

const MAX_LINES = 2000;
/** Under the size at which a tool's result loses its middle. */
export const PAGE_CHARS = 40_000;

/** Lines and columns count from 1, and `to` is included. */
interface Span {
  readonly from: number;
  readonly to: number;
  readonly column: number;
}

/** What `onRead` gives is added to the page. */
export function readTool(files: Files, onRead?: (path: string, context: Context) => string): Tool {
  const position = { type: "integer", minimum: 1 };
  return tool({
    name: "read",
    description: "Read a text file. Each line comes after its number and a tab, which are not part of the file.",
    input: fields(
      { path: PATH },
      {
        from_line: position,
        to_line: position,
        from_column: { ...position, description: "Only to go on with a very long line." },
      },
    ),
    readOnly: true,
    run(input, context) {
      const lines = splitLines(existingText(files, String(input.path)));
      const more = onRead?.(String(input.path), context) ?? "";
      const size = plural(lines.length, "line");
      const [from, to] = [Number(input.from_line ?? 1), Math.min(Number(input.to_line ?? Infinity), lines.length)];
      if (lines.length === 0) return toolOk("[The file is empty.]", size);
      if (from > to) return toolError(`There are no such lines. The file has ${size}.`);
      return toolOk(page(lines, { from, to, column: Number(input.from_column ?? 1) }) + more, size);
    },
  });
}

/** As much of the span as fits, and where to go on. */
function page(lines: readonly string[], { from, to, column }: Span): string {
  const first = lines[from - 1]!.slice(column - 1);
  if (first.length > PAGE_CHARS) {
    const piece = first.slice(0, PAGE_CHARS).replace(/[\uD800-\uDBFF]$/, "");
    const next = `from_line ${from} and from_column ${column + piece.length}`;
    return `${numbered([piece], from)}\n[The line is longer; go on with ${next}]`;
  }
  const shown = [first];
  let chars = first.length;
  for (const line of lines.slice(from, Math.min(to, from + MAX_LINES - 1))) {
    chars += `${from + shown.length}\t${line}\n`.length;
    if (chars > PAGE_CHARS) break;
    shown.push(line);
  }
  const next = from + shown.length;
  return numbered(shown, from) + (next <= to ? `\n[${lines.length} lines; go on with from_line ${next}]` : "");
}
