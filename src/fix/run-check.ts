import { tryParseJson } from "../core/json.ts";
import { record, text } from "../providers/wire-values.ts";
import { cannotStart, type Command, runCommand } from "../workspace/command.ts";
import type { Project } from "./project.ts";
import { readCounts } from "./protection.ts";
import type { Job, TestCounts } from "./state.ts";

/** Lines that say nothing about the project: the runtime's own frames, timings and the runner's bookkeeping. */
const NOISE =
  /^.*(\(node:|at node:|^node:|\/node_modules\/|site-packages\/).*\n|^\s*(duration_ms:|failureType:|type: '|---$|\.\.\.$|TAP version|Node\.js v|throw err;|generatedMessage:|code: 'ERR_|name: '|operator:|diff: '|stack: \|).*\n?|^[#ℹ] (suites|cancelled|duration_ms).*\n/gm;

export interface CheckRun {
  readonly passes: boolean;
  readonly output: string;
  readonly counts?: TestCounts;
}

function describeCommand(command: Command): string {
  return typeof command === "string" ? command : command.join(" ");
}

/** Runs the user's command, and gives its output in a form that is worth a model's reading. */
export async function runCheck(
  { workspace: { root }, cwd, commandOptions }: Job,
  command: Command,
  signal: AbortSignal,
): Promise<CheckRun> {
  const { exitCode, timedOut, output } = await runCommand(command, { ...commandOptions, root, cwd, signal });
  const said = output
    .replaceAll("\r\n", "\n")
    .replaceAll(`file://${root}/`, "")
    .replaceAll(`${root}/`, "")
    .replace(NOISE, "")
    .replace(/\n{3,}/g, "\n\n")
    .trim();
  if (
    (typeof command === "string" && (exitCode === 126 || exitCode === 127)) ||
    /^npm (error|ERR!) (Missing script|code ENOENT)/m.test(output)
  ) {
    throw cannotStart(describeCommand(command), said.split("\n")[0]!);
  }
  const ending = timedOut
    ? "The command timed out: the code probably never ends."
    : said
      ? ""
      : `The command exited with ${exitCode}, and printed nothing.`;
  return { passes: exitCode === 0, output: `${said}\n${ending}`.trim(), counts: readCounts(output) };
}

/** The files on the command line that judge the code, as opposed to a program that is itself run. */
export function checksIn(project: Project, command: Command | undefined): string[] {
  const line = command === undefined ? "" : describeCommand(command);
  // `npm test` and `make` run what their own files name.
  const scripts = /\b(npm|pnpm|yarn|bun)\b/.test(line)
    ? record(tryParseJson(project.text(project.named("package.json") ?? ""))).scripts
    : undefined;
  const recipes = /\bmake\b/.test(line) ? project.text(project.named("Makefile") ?? "").match(/^\t.*/gm) : undefined;
  const words = [line, ...Object.values(record(scripts)).map(text), ...(recipes ?? [])].join(" ").split(/[\s;&|'"]+/);
  const paths = words.flatMap((word) => (/^[^-]\S*\.\w+$/.test(word) ? (project.named(word) ?? []) : []));
  return paths.filter(
    (path) =>
      path.endsWith(".sh") ||
      /check|verify/i.test(path) ||
      (/\bassert\b|\bexpect\(/.test(project.text(path)) && project.importsOf(path).length > 0),
  );
}
