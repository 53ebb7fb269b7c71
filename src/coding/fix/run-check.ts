import { clipMiddle, record, text, tryParseJson } from "../../util/index.ts";
import { cannotStart, type Command, runCommand } from "../../workspace/internal.ts";
import { onlyFailures } from "./failures.ts";
import type { Project } from "./project.ts";
import type { Job, TestCounts } from "./state.ts";
import { readCounts } from "./test-counts.ts";

/** Of each end of the output. A failure may stand anywhere among the passes, so little is cut before those are taken out. */
const READ_CHARS = 1_000_000;
const KEPT_CHARS = 20_000;

const SHELL_SCRIPT = /^#!.*\b(ba|da|z)?sh\b/;
const CHECK_NAME = /([Cc]hecks?|[Vv]erify)(?![a-z])|(^|\/)(run|self|unit)?tests?(\.\w+)?$/;
const TEST_RUNNER =
  /\b(node --test|(npm|pnpm|yarn|bun)( run)? test|vitest|jest|mocha|pytest|unittest|(cargo|go) test|mvn|tsc|eslint)\b/;
/** These copy or lint a script, and do not run it. */
const ONLY_HANDLES = /\b(cp|mv|ln|chmod|shellcheck|shfmt) [^;&|\n]*/g;
const ASSERTION = /\bassert([A-Z_]\w*)?\b|\bexpect\(|AssertionError/;

export interface CheckRun {
  readonly passes: boolean;
  readonly output: string;
  readonly counts?: TestCounts;
  readonly timedOut?: boolean;
  /** It failed, and then passed with nothing changed. */
  readonly isFlaky?: boolean;
}

export function describeCommand(command: Command): string {
  return typeof command === "string" ? command : command.join(" ");
}

/** Runs the user's command, and gives its output in a form that is worth a model's reading. */
export async function runCheck(
  { workspace: { root }, cwd, commandOptions }: Job,
  command: Command,
  signal: AbortSignal,
): Promise<CheckRun> {
  const launch = { ...commandOptions, root, cwd, signal, keptChars: READ_CHARS };
  const { exitCode, timedOut, output } = await runCommand(command, launch);
  const plain = output.replaceAll("\r\n", "\n").replaceAll(`file://${root}/`, "").replaceAll(`${root}/`, "");
  const said = clipMiddle(onlyFailures(plain), KEPT_CHARS);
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
      : `The command exited with ${exitCode}, and named no failure.`;
  return { passes: exitCode === 0, output: `${said}\n${ending}`.trim(), counts: readCounts(output), timedOut };
}

/** Any edit would seem to mend a failure that comes and goes, so a failure counts only if it comes again. */
export async function runUnchanged(job: Job, command: Command, signal: AbortSignal): Promise<CheckRun> {
  const first = await runCheck(job, command, signal);
  if (first.passes || first.timedOut) return first;
  return { ...first, isFlaky: (await runCheck(job, command, signal)).passes };
}

/** The project's files that the command names, itself or through the scripts that it runs. */
export function filesNamedBy(project: Project, command: Command | undefined, { without = /^$/ } = {}): string[] {
  const line = command === undefined ? "" : describeCommand(command);
  // `npm test` and `make` run what their own files name.
  const manifest = /\b(npm|pnpm|yarn|bun)\b/.test(line) ? project.text(project.named("package.json") ?? "") : "";
  const scripts = scriptsRunBy(line, record(record(tryParseJson(manifest)).scripts));
  const recipes = /\bmake\b/.test(line) ? project.text(project.named("Makefile") ?? "").match(/^\t.*/gm) : undefined;
  const words = wordsOf([line, ...scripts, ...(recipes ?? [])].join("\n").replace(without, ""));
  const fileOf = (word: string): string | undefined => {
    if (/^[^-]\S*\.\w+$/.test(word)) return project.named(word);
    // A bare word such as `test` must not be taken for a file of that name in some other folder.
    return /^[\w.]/.test(word) ? project.named(word.includes("/") ? word : `./${word}`) : undefined;
  };
  return words.flatMap((word) => fileOf(word) ?? []);
}

/** Those of them that judge the code, as opposed to a program that is itself run. */
export function checksIn(project: Project, command: Command | undefined): string[] {
  const found = new Set<string>();
  const named = new Set(filesNamedBy(project, command, { without: ONLY_HANDLES }));
  for (const path of named) {
    const content = project.text(path);
    const isShellScript = path.endsWith(".sh") || SHELL_SCRIPT.test(content);
    const testsOtherFiles = ASSERTION.test(content) && project.importsOf(path).length > 0;
    if (isShellScript || CHECK_NAME.test(path) || testsOtherFiles) found.add(path);
    // A script may leave the tests to another one. Any other script that it calls may be the program that is tested.
    const called = isShellScript ? filesNamedBy(project, content) : [];
    for (const each of called) if (TEST_RUNNER.test(project.text(each))) named.add(each);
  }
  return [...found];
}

/** The package scripts that a line runs, with their `pre` and `post` ones and those that they run in turn. */
function scriptsRunBy(line: string, scripts: Readonly<Record<string, unknown>>): string[] {
  const lines = new Set([line.replace(/\bnpm (t|tst)\b/, "npm test")]);
  for (const each of lines) {
    for (const word of wordsOf(each)) {
      const isMeant = (name: string): boolean =>
        word.includes("*") ? name.startsWith(word.split("*")[0]!) : [word, `pre${word}`, `post${word}`].includes(name);
      for (const name of Object.keys(scripts).filter(isMeant)) lines.add(text(scripts[name]));
    }
  }
  return [...lines];
}

function wordsOf(line: string): string[] {
  return line.split(/[\s;&|'"]+/);
}
