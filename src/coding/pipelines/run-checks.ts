import { ConfigError, type Context } from "../../index.ts";
import { clipMiddle } from "../../util/index.ts";
import { isTest, onlyFailures } from "../fix/internal.ts";
import type { Base } from "./base.ts";
import type { Checkout } from "./checkout.ts";
import { RERUN } from "./stage.ts";

const MAX_OUTPUT_CHARS = 4000;
export const MAX_DIFF_CHARS = 400_000;
const WORKFLOWS =
  /^\.(github|gitea|forgejo)\/(workflows|actions)(\/|$)|^\.(github|gitea|forgejo)$|^\.(circleci|woodpecker)\/|^\.(gitlab-ci|woodpecker|drone|travis)\.ya?ml$/i;
const TESTING = /test|\bspec|unit/i;
const PRE_COMMIT = `hook=$(git rev-parse --git-path hooks/pre-commit); test -x "$hook" || exit 0
git add --all && "$hook"; status=$?; git reset --quiet; exit $status`;

/** The program itself is missing, as opposed to a check that runs and fails. */
const CANNOT_RUN = /No module named '?pytest|^npm (error|ERR!) Missing script|^make: .*Error 127$/m;
export const CONFLICT_MARKER = /^(<{7}|>{7}) [\da-f]{40}/m;

export const HOOK = "pre-commit hook";
export const MARKERS = "check for conflict markers";

type Named = readonly [name: string, command: string];
type Result = Pick<Check, "name" | "passes" | "output"> & { readonly cannotRun?: boolean };

export interface Check {
  readonly name: string;
  readonly command: string;
  readonly passes: boolean;
  readonly failedOnBase: boolean;
  /** Of a failure. */
  readonly output: string;
}

/** What the tests of a bug fix do without the fix. */
export type Evidence =
  | "not_a_bug"
  | "fails_without"
  /** No test is new, but those that failed on the base pass. */
  | "mends_base"
  | "passes_without"
  | "no_test"
  | "base_fails"
  | "not_checked";

export interface GateReport {
  readonly passes: boolean;
  /** How often the gate has failed in this run. */
  readonly failures: number;
  readonly checks: readonly Check[];
  /** The names of the checks that fail on the base, once those have been run. */
  readonly failOnBase?: readonly string[];
  readonly evidence: Evidence;
  readonly tests: readonly string[];
  /** The tests of the base from which the change takes or rewrites a line. */
  readonly editedTests: readonly string[];
  /** The CI files that the change touches, though it may not. */
  readonly workflows: readonly string[];
  readonly diff: string;
}

export interface GateInput {
  readonly checkout: Checkout;
  readonly base: Base;
  readonly isBug: boolean;
  readonly earlier: Pick<GateReport, "failures" | "failOnBase"> | undefined;
  /** The files in which a merge put markers. */
  readonly conflicts?: readonly string[];
}

/** The names of the checks that fail on the base. It throws for one that cannot run there, as no change could mend that. */
export async function checkBase(checkout: Checkout, base: Base, signal: AbortSignal): Promise<string[]> {
  const results = await checkout.at(checkout.start, () => runAll(checkout, commandsOf(base), signal));
  const broken = results.find(({ name, cannotRun }) => cannotRun && name !== HOOK);
  if (!broken) return results.filter(({ passes }) => !passes).map(({ name }) => name);
  const next = "Install what it needs, or set pipelines.setup or pipelines.gate in agentlite.yaml.";
  const what = `The check \`${base.gate[broken.name]}\` cannot run on ${base.branch}, so no model was called`;
  throw new ConfigError("gate_cannot_run", `${what}. ${next}\n${broken.output}`);
}

function commandsOf({ gate }: Base): Named[] {
  return [...Object.entries(gate), [HOOK, PRE_COMMIT]];
}

export function forbiddenPaths({ settings }: Base, paths: readonly string[]): string[] {
  return settings.allow_workflow_changes ? [] : paths.filter((path) => WORKFLOWS.test(path));
}

/** Runs the checks on the work, and where that tells something, on the base and on the tests alone. */
export async function runGate(input: GateInput, context: Context): Promise<GateReport> {
  const { checkout, base, isBug, earlier } = input;
  const { repository, start, inherited, head } = checkout;
  const commands = commandsOf(base);
  // One step for them all, as a command may need what the one before it built.
  const run = (key: string, commit: string, some = commands): Promise<Result[]> =>
    context.step(key, ({ signal }) => checkout.at(commit, () => runAll(checkout, some, signal)), RERUN);
  let failOnBase = earlier?.failOnBase;
  const failsOnBase = async (name: string): Promise<boolean> =>
    (failOnBase ??= (await run("base", start)).filter(({ passes }) => !passes).map((each) => each.name)).includes(name);

  const checks: Check[] = [];
  const { failure } = checkout.packages;
  if (failure)
    checks.push({ name: "setup", command: base.update ?? "", passes: false, failedOnBase: false, output: failure });
  for (const { cannotRun: _, ...result } of await run("work", head)) {
    if (result.name === HOOK && result.passes) continue;
    const command = base.gate[result.name] ?? HOOK;
    checks.push({ ...result, command, failedOnBase: !result.passes && (await failsOnBase(result.name)) });
  }

  const changes = await repository.changes(start, head);
  const diff = await repository.diff(start, head);
  const changedTests = changes.filter(({ path }) => isTest(path));
  const tests = changedTests.filter(({ status }) => status !== "deleted").map(({ path }) => path);
  const evidence = async (): Promise<Evidence> => {
    const named = checks.find(({ name }) => /^tests?$/.test(name)) ?? checks.find(({ name }) => TESTING.test(name));
    const test = named ?? checks.findLast(({ command }) => TESTING.test(command));
    const isOldTestEnough = tests.length === 0 && named?.passes;
    if (isOldTestEnough && (await failsOnBase(named.name))) return "mends_base";
    // Rust's unit tests are in the files that they test, so they cannot be run without the change.
    if (tests.length === 0) return /^\+\s*#\[(\w+::)?test\b/m.test(diff) ? "not_checked" : "no_test";
    if (!test?.passes) return "not_checked";
    const onlyTests = await repository.mix(start, { source: head, paths: tests });
    const results = await run(
      "tests",
      onlyTests,
      commands.slice(0, commands.findIndex(([name]) => name === test.name) + 1),
    );
    // A command that only mentions tests may be a linter.
    if (results.at(-1)?.passes) return named ? "passes_without" : "not_checked";
    return (await failsOnBase(test.name)) ? "base_fails" : "fails_without";
  };
  const found = isBug ? await evidence() : "not_a_bug";
  // What people have put in the pull request is theirs to answer for.
  const ownPaths = (await repository.changes(inherited, head)).map(({ path }) => path);
  const workflows = forbiddenPaths(base, ownPaths);
  const conflicts: string[] = [];
  for (const path of input.conflicts ?? []) {
    if (CONFLICT_MARKER.test((await repository.read(head, path)).toString())) conflicts.push(path);
  }
  const output = `The markers of a merge conflict are still in ${conflicts.join(", ")}.`;
  if (conflicts.length > 0)
    checks.push({ name: MARKERS, command: MARKERS, passes: false, failedOnBase: false, output });
  const shortened = await repository.shortened(start, head);
  const hasEvidence = found !== "no_test" && found !== "passes_without";
  const passes = checks.every((each) => each.passes) && hasEvidence && workflows.length === 0;
  return {
    passes,
    failures: (earlier?.failures ?? 0) + (passes ? 0 : 1),
    checks,
    failOnBase,
    evidence: found,
    tests,
    editedTests: changedTests
      .filter(({ path, status }) => status !== "added" && shortened.includes(path))
      .map(({ path }) => path),
    workflows,
    diff: clipMiddle(diff, MAX_DIFF_CHARS),
  };
}

async function runAll(checkout: Checkout, commands: readonly Named[], signal: AbortSignal): Promise<Result[]> {
  const results: Result[] = [];
  for (const [name, command] of commands) {
    const { exitCode, timedOut, output } = await checkout.run(command, { signal, writesGit: command === PRE_COMMIT });
    const said = output.replaceAll(`${checkout.worktree.root}/`, "") + (timedOut ? "\nIt timed out." : "");
    results.push({
      name,
      passes: exitCode === 0,
      output: exitCode === 0 ? "" : clipMiddle(onlyFailures(said), MAX_OUTPUT_CHARS),
      ...((exitCode === 126 || exitCode === 127 || (exitCode !== 0 && CANNOT_RUN.test(output))) && { cannotRun: true }),
    });
  }
  return results;
}
