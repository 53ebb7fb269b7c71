import { runInNewContext } from "node:vm";
import picomatch from "picomatch";
import type { JsonObject } from "../core/json.ts";
import { type Tool, tool } from "../core/tool.ts";
import { toolError, toolOk, type ToolResult } from "../core/tool-result.ts";
import { type CommandOptions, runCommand } from "./command.ts";
import { badEdit, changeFile, replaceOnce } from "./edit.ts";
import { type Files, tryRead, Workspace } from "./files.ts";
import { splitLines, toText } from "./text-file.ts";
import { TOOL_NAMES, type ToolName } from "./tool-names.ts";

const MAX_LINES = 2000;
const MAX_HITS = 200;
const SEARCH_MS = 10_000;

export interface WorkspaceOptions extends CommandOptions {
  /** @default the current folder */
  readonly root?: string;
  /** @default all */
  readonly tools?: readonly ToolName[];
  /** Whether `write`, `edit` and `shell` wait for a person. @default true */
  readonly needsApproval?: boolean;
}

/**
 * Tools to read, search and change the files of one folder, and to run commands there.
 *
 * @example
 * new Agent({ provider, tools: workspaceTools({ root: "docs", tools: ["read", "glob", "grep"] }) });
 */
export function workspaceTools({
  root = ".",
  tools = TOOL_NAMES,
  needsApproval = true,
  ...command
}: WorkspaceOptions = {}): Tool[] {
  const workspace = new Workspace(root);
  const shell = tool({
    name: "shell",
    description: "Run a shell command in the project's root, with no input.",
    input: fields({ command: "The command line." }),
    needsApproval,
    async run(input, { signal }) {
      const { exitCode, timedOut, output } = await runCommand(String(input.command), {
        ...command,
        root: workspace.root,
        signal,
      });
      const ending = timedOut ? "It timed out, and was killed." : `Exit code ${exitCode}.`;
      return (exitCode === 0 ? toolOk : toolError)(`${output}\n${ending}`.trimStart(), ending);
    },
  });
  return [...fileTools(workspace, needsApproval), shell].filter(({ name }) => tools.some((each) => each === name));
}

export function fileTools(files: Files, needsApproval: boolean): Tool[] {
  const path = "From the project's root.";
  const reading = { onCrash: "rerun" } as const;
  const change = (where: unknown, edit: (text: string | undefined) => string): string => (
    changeFile(files, String(where), edit), "Done."
  );
  const matching = (pattern: unknown): string[] => {
    const glob = typeof pattern === "string" && pattern ? pattern.replace(/^\.\//, "") : "**";
    const isMatch = picomatch(glob.includes("/") ? glob : `**/${glob}`, { dot: true });
    const all = files.list();
    return inTime(() => all.filter((each) => isMatch(each)));
  };
  return [
    tool({
      ...reading,
      name: "read",
      description: "Read a text file.",
      input: fields({ path }, { from_line: { type: "integer", minimum: 1 } }),
      run(input) {
        const lines = splitLines(existing(input.path, textOf(files.read(String(input.path)))));
        const from = Number(input.from_line ?? 1) - 1;
        const more =
          lines.length > from + MAX_LINES
            ? [`[${lines.length} lines; go on with from_line ${from + MAX_LINES + 1}]`]
            : [];
        return toolOk([...lines.slice(from, from + MAX_LINES), ...more].join("\n"), `${lines.length} lines`);
      },
    }),
    tool({
      name: "write",
      description: "Create a file, or replace all of one.",
      input: fields({ path, content: "The whole file." }),
      needsApproval,
      run: (input) => change(input.path, () => String(input.content)),
    }),
    tool({
      name: "edit",
      description: "Replace one piece of a file.",
      input: fields({ path, old_text: "Exactly as it stands, in one place only.", new_text: "What replaces it." }),
      needsApproval,
      run: (input) =>
        change(input.path, (text) =>
          replaceOnce(existing(input.path, text), String(input.old_text), String(input.new_text)),
        ),
    }),
    tool({
      ...reading,
      name: "glob",
      description: "List the files whose paths match a pattern.",
      input: fields({ pattern: "Such as src/**/*.ts" }),
      run: ({ pattern }) => hits(matching(pattern)),
    }),
    tool({
      ...reading,
      name: "grep",
      description: "Find the lines that match a regular expression.",
      input: fields(
        { pattern: "In JavaScript's syntax." },
        { glob: { type: "string", description: "Only these files." } },
      ),
      run({ pattern, glob }) {
        const [expression, paths] = [new RegExp(String(pattern)), matching(glob)];
        const search = (each: string): string[] => {
          const bytes = tryRead(files, each);
          const lines = bytes && !bytes.includes(0) ? splitLines(toText(bytes)) : [];
          return lines.flatMap((line, i) => (expression.test(line) ? [`${each}:${i + 1}: ${line.slice(0, 300)}`] : []));
        };
        return hits(inTime(() => paths.flatMap(search)));
      },
    }),
  ];
}

/** The schema of required strings, by their descriptions, and optional others. */
function fields(required: Readonly<Record<string, string>>, optional: JsonObject = {}): JsonObject {
  const strings = Object.entries(required).map(([name, description]) => [name, { type: "string", description }]);
  return {
    type: "object",
    properties: { ...Object.fromEntries(strings), ...optional },
    required: Object.keys(required),
  };
}

function textOf(bytes: Buffer | undefined): string | undefined {
  return bytes && toText(bytes);
}

function existing(path: unknown, text: string | undefined): string {
  if (text === undefined) throw badEdit(`There is no file ${String(path)}. Use glob to find it.`);
  return text;
}

function hits(lines: readonly string[]): ToolResult {
  const more = lines.length > MAX_HITS ? [`[${lines.length - MAX_HITS} more; narrow the pattern]`] : [];
  return toolOk([...lines.slice(0, MAX_HITS), ...more].join("\n") || "No matches.", `${lines.length} found`);
}

/** A model's pattern can backtrack for ever, and only `vm` can interrupt that. */
function inTime<T>(work: () => T): T {
  return runInNewContext("work()", { work }, { timeout: SEARCH_MS });
}
