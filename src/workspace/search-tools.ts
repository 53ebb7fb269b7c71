import { isAbsolute } from "node:path";
import { runInNewContext } from "node:vm";
import picomatch from "picomatch";
import { errorCode } from "../core/errors.ts";
import { plural } from "../util/text.ts";
import { type Tool, tool } from "../core/tool.ts";
import { toolOk, type ToolResult } from "../core/tool-result.ts";
import { type Files, tryRead } from "./files.ts";
import { MAX_FILES } from "./list-files.ts";
import { PAGE_CHARS } from "./read-tool.ts";
import { splitLines, toText } from "./text-file.ts";
import { fields } from "./tool-input.ts";

const MAX_HITS = 200;
const MAX_LINE_CHARS = 300;
const SEARCH_MS = 10_000;

type Input = Readonly<Record<string, unknown>>;

/** A line that matches. Lines count from 0. */
interface Hit {
  readonly path: string;
  readonly lines: readonly string[];
  readonly index: number;
}

export function searchTools(files: Files): Tool[] {
  const path = { type: "string", description: "Only this file or folder. It may be one that git ignores." };
  const skip = { type: "integer", minimum: 0, description: "Leave out this many matches, to get the next ones." };
  return [
    tool({
      name: "glob",
      description: "List the files whose paths match a pattern.",
      input: fields({ pattern: "Such as src/**/*.ts" }, { path, skip }),
      readOnly: true,
      run(input) {
        const { paths, caveats } = select(files, input.path, input.pattern);
        return page(paths, { skip: input.skip, caveats, show: (each) => each });
      },
    }),
    tool({
      name: "grep",
      description: "Find the lines that match a regular expression.",
      input: fields(
        { pattern: "In JavaScript's syntax." },
        {
          path,
          glob: { type: "string", description: "Only these files, such as *.ts" },
          context: { type: "integer", minimum: 0, maximum: 50, description: "Lines to show around each match." },
          ignore_case: { type: "boolean" },
          skip,
        },
      ),
      readOnly: true,
      run: (input) => grep(files, input),
    }),
  ];
}

/** The files under a path that match a glob, and what to say of those that were not looked at. */
function select(files: Files, path: unknown, pattern: unknown): { paths: string[]; caveats: string[] } {
  const under = typeof path === "string" ? files.locate(path) : "";
  const all = files.list(under);
  if (under && all.length === 0) throw new Error(`There is no file or folder ${under}, or it has no files.`);
  const glob = typeof pattern === "string" && pattern ? fromRoot(files, pattern).normalize() : "**";
  const matches = picomatch(glob.includes("/") || isAbsolute(String(pattern)) ? glob : `**/${glob}`, { dot: true });
  const isMatch = (each: string): boolean => matches(each.normalize());
  const paths = inTime(() => all.filter((each) => isMatch(each) || (under && isMatch(each.slice(under.length + 1)))));
  const caveats = all.length >= MAX_FILES ? [`Only ${MAX_FILES} files were looked at. Give a narrower path.`] : [];
  return { paths, caveats };
}

/** The folder that a pattern begins with may be written in any way that `read` takes. */
function fromRoot(files: Files, pattern: string): string {
  if (!isAbsolute(pattern) && !pattern.startsWith("../")) return pattern.replace(/^\.\//, "");
  const { base, glob } = picomatch.scan(pattern);
  return [files.locate(base).replace(/[()[\]{}*?!]/g, "\\$&"), glob].filter(Boolean).join("/");
}

function grep(files: Files, input: Input): ToolResult {
  const expression = new RegExp(String(input.pattern), input.ignore_case ? "i" : "");
  const { paths, caveats } = select(files, input.path, input.glob);
  const unread: string[] = [];
  const search = (path: string): Hit[] => {
    const bytes = tryRead(files, path);
    const isText = bytes !== undefined && !bytes.includes(0);
    if (!isText) unread.push(path);
    const lines = isText ? splitLines(toText(bytes)) : [];
    return lines.flatMap((line, index) => (expression.test(line) ? [{ path, lines, index }] : []));
  };
  const hits = inTime(() => paths.flatMap(search));
  if (paths.length === 0) caveats.push("No file fits that glob, so nothing was searched.");
  if (unread.length > 0) {
    const names = unread.slice(0, 5).join(", ") + (unread.length > 5 ? ` and ${unread.length - 5} more` : "");
    caveats.push(`Not searched, as binary, unreadable or over 5 MB: ${names}.`);
  }
  const context = Number(input.context ?? 0);
  const show = (hit: Hit, before: Hit | undefined): string => showHit(hit, { before, context, expression });
  return inTime(() => page(hits, { skip: input.skip, caveats, show }));
}

/** As grep prints it: `:` marks a match, `-` its context, and `--` a gap. No line is shown twice. */
function showHit(
  { path, lines, index }: Hit,
  { before, context, expression }: { before: Hit | undefined; context: number; expression: RegExp },
): string {
  const firstUnshown = before?.path === path ? before.index + context + 1 : -1;
  const start = Math.max(0, index - context, firstUnshown);
  const shown = lines.slice(start, index + context + 1).map((line, offset) => {
    const at = line.search(expression);
    const mark = at === -1 ? "-" : ":";
    return `${path}${mark}${start + offset + 1}${mark} ${around(line, at)}`;
  });
  const hasGap = context > 0 && before !== undefined && start > firstUnshown;
  return [...(hasGap ? ["--"] : []), ...shown].join("\n");
}

/** Of a long line, the part with the match. */
function around(line: string, at: number): string {
  if (line.length <= MAX_LINE_CHARS) return line;
  const start = Math.max(0, at - MAX_LINE_CHARS / 3);
  const end = start + MAX_LINE_CHARS;
  return `${start > 0 ? "…" : ""}${line.slice(start, end).toWellFormed()}${end < line.length ? "…" : ""}`;
}

function page<Found>(
  found: readonly Found[],
  how: { skip: unknown; caveats: readonly string[]; show: (each: Found, before: Found | undefined) => string },
): ToolResult {
  const skip = Number(how.skip ?? 0);
  const shown: string[] = [];
  let chars = 0;
  for (const each of found.slice(skip, skip + MAX_HITS)) {
    const text = how.show(each, shown.length > 0 ? found[skip + shown.length - 1] : undefined);
    chars += text.length + 1;
    if (chars > PAGE_CHARS && shown.length > 0) break;
    shown.push(text);
  }
  const next = skip + shown.length;
  if (found.length === 0) shown.push("No matches. What git ignores is left out, unless `path` names it.");
  else if (shown.length === 0) shown.push(`That skips all of ${plural(found.length, "result")}.`);
  else if (next < found.length)
    shown.push(`[${found.length - next} more; narrow the search, or go on with skip ${next}]`);
  return toolOk([...shown, ...how.caveats].filter(Boolean).join("\n"), `${found.length} found`);
}

/** A model's pattern can backtrack for ever, and only `vm` can interrupt that. */
function inTime<T>(work: () => T): T {
  try {
    return runInNewContext("work()", { work }, { timeout: SEARCH_MS });
  } catch (error) {
    if (errorCode(error) !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    throw new Error(`The search took over ${SEARCH_MS / 1000} s. Simplify the pattern, or give a path.`);
  }
}
