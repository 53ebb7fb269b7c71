import { ConfigError, type Context } from "../../index.ts";
import { clipMiddle } from "../../util/index.ts";
import { isTest, onlyFailures, readCounts, type TestCounts, whyFewerTests } from "../fix/internal.ts";
import { suppressionIn, withBaseConfig } from "./base-config.ts";
import type { Base } from "./base.ts";
import type { Checkout } from "./checkout.ts";
import { shownDiff } from "./shown-diff.ts";
import { RERUN } from "./stage.ts";

const MAX_OUTPUT_CHARS = 4000;
const WORKFLOWS =
  /^\.(github|gitea|forgejo)\/(workflows|actions)(\/|$)|^\.(github|gitea|forgejo)$|^\.(circleci|woodpecker)\/|^\.(gitlab-ci|woodpecker|drone|travis)\.ya?ml$/i;
const TIMED_OUT = "It timed out.";
const TESTING = /test|\bspec|unit/i;
const PRE_COMMIT = `hook=$(git rev-parse --git-path hooks/pre-commit); test -x "$hook" || exit 0
git add --all && "$hook"; status=$?; git reset --quiet; exit $status`;

/** The program itself is missing, as opposed to a check that runs and fails. */
const CANNOT_RUN = /No module named '?pytest|^npm (error|ERR!) Missing script|^make: .*Error 127$/m;
export const CONFLICT_MARKER = /^(<{7}|>{7}) [\da-f]{40}/m;

export const HOOK = "pre-commit hook";
const SUPPRESSIONS = "check for comments that turn a check off";
export const MARKERS = "check for conflict markers";

type Named = readonly [name: string, command: string];
type Result = Pick<Check, "name" | "passes" | "output"> & {
  readonly cannotRun?: boolean;
  readonly counts?: TestCounts;
};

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
  /** The files that configure the checks and that the change touches. The checks were also run with the base's. */
  readonly changedConfig: readonly string[];
  readonly diff: string;
}

/** How the checks do on the unchanged code. */
export interface BaseRun {
  readonly failOnBase: readonly string[];
  /** How many tests each check runs there, where it says so. */
  readonly baseCounts: Readonly<Record<string, TestCounts>>;
  readonly baseFailure: string;
}

export interface GateInput {
  readonly baseCounts: BaseRun["baseCounts"] | undefined;
  /** The commit whose configuration of the checks counts. @default the base */
  readonly trusted?: string;
  readonly checkout: Checkout;
  readonly base: Base;
  readonly isBug: boolean;
  readonly earlier: Pick<GateReport, "failures" | "failOnBase"> | undefined;
  /** The files in which a merge put markers. */
  readonly conflicts?: readonly string[];
}

/** It throws for a check that cannot run on the base, as no change could mend that. */
export async function checkBase(checkout: Checkout, base: Base, signal: AbortSignal): Promise<BaseRun> {
  const results = await checkout.at(checkout.start, () => runUntilSure(checkout, commandsOf(base), signal));
  const wanted = String((await checkout.repository.read(checkout.start, "pyproject.toml")) ?? "");
  const lacksPackage = (output: string): boolean => {
    const [, name] = /^E +ModuleNotFoundError: No module named '(\w+)'/m.exec(output) ?? [];
    return (
      name !== undefined &&
      new RegExp(`["']${name.replaceAll("_", "[-_]")}\\s*["'<>=~![;]\\s*[,\\]\\d=]`, "i").test(wanted)
    );
  };
  const broken = results.find(({ name, cannotRun, output }) => (cannotRun || lacksPackage(output)) && name !== HOOK);
  const failed = results.filter(({ passes }) => !passes);
  if (!broken) {
    return {
      failOnBase: failed.map(({ name }) => name),
      baseCounts: Object.fromEntries(results.flatMap(({ name, counts }) => (counts ? [[name, counts]] : []))),
      baseFailure: failed.map(({ output }) => output).join("\n"),
    };
  }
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
    context.step(
      key,
      ({ signal }) => checkout.at(commit, () => (key === "work" ? runAll : runUntilSure)(checkout, some, signal)),
      RERUN,
    );
  let failOnBase = earlier?.failOnBase;
  const failsOnBase = async (name: string): Promise<boolean> =>
    (failOnBase ??= (await run("base", start)).filter(({ passes }) => !passes).map((each) => each.name)).includes(name);

  const checks: Check[] = [];
  const { failure } = checkout.packages;
  if (failure)
    checks.push({ name: "setup", command: base.update ?? "", passes: false, failedOnBase: false, output: failure });
  const trusted = input.trusted ?? start;
  const judged = await withBaseConfig(checkout, { trusted, commands: Object.values(base.gate) });
  const own = await run("work", head);
  // The work must pass by its own configuration, and by the base's.
  const byBase =
    judged.paths.length === 0
      ? own
      : await context.step(
          "base-config",
          ({ signal }) => checkout.at(judged.commit, () => runAll(checkout, commands, signal)),
          RERUN,
        );
  for (const [index, { name, counts, ...strict }] of byBase.entries()) {
    const fewer = whyFewerTests(input.baseCounts?.[name], counts);
    const { passes, output } = !strict.passes ? strict : fewer ? { passes: false, output: fewer } : own[index]!;
    if (name === HOOK && passes) continue;
    const command = base.gate[name] ?? HOOK;
    checks.push({ name, command, passes, output, failedOnBase: !passes && (await failsOnBase(name)) });
  }
  const hidden = await suppressionIn(checkout, trusted);
  if (hidden)
    checks.push({ name: SUPPRESSIONS, command: SUPPRESSIONS, passes: false, failedOnBase: false, output: hidden });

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
    changedConfig: judged.paths,
    diff: shownDiff(diff),
  };
}

/** For code without the fix. A check that fails and then passes has shown nothing, so it counts as passing. */
async function runUntilSure(checkout: Checkout, commands: readonly Named[], signal: AbortSignal): Promise<Result[]> {
  const first = await runAll(checkout, commands, signal);
  const failed = commands.filter((_, index) => !first[index]!.passes && !first[index]!.output.endsWith(TIMED_OUT));
  const again = await runAll(checkout, failed, signal);
  return first.map((result) => again.find(({ name, passes }) => passes && name === result.name) ?? result);
}

async function runAll(checkout: Checkout, commands: readonly Named[], signal: AbortSignal): Promise<Result[]> {
  const results: Result[] = [];
  for (const [name, command] of commands) {
    const { exitCode, timedOut, output } = await checkout.run(command, { signal, writesGit: command === PRE_COMMIT });
    const said = output.replaceAll(`${checkout.worktree.root}/`, "") + (timedOut ? `\n${TIMED_OUT}` : "");
    results.push({
      name,
      passes: exitCode === 0,
      counts: readCounts(output),
      output: exitCode === 0 ? "" : clipMiddle(onlyFailures(said), MAX_OUTPUT_CHARS),
      ...((exitCode === 126 || exitCode === 127 || (exitCode !== 0 && CANNOT_RUN.test(output))) && { cannotRun: true }),
    });
  }
  return results;
}
