import { accessSync, constants, existsSync, mkdirSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { Budget, type BudgetLimits, ConfigError, type Store } from "../index.ts";
import { errorMessage } from "../core/internal.ts";
import { plural } from "../util/index.ts";
import { type EvalReport, evaluate } from "../evals/index.ts";
import {
  baselineFor,
  checkBaseline,
  checkMinimums,
  formatResults,
  readBaselines,
  type Requirements,
  resultsOf,
  resultsToJson,
  toJunit,
  toPage,
} from "../evals/internal.ts";
import { endingOf } from "./eval-ending.ts";
import { type PlannedEval, withEvals } from "./eval-file.ts";
import { DEFAULT_TOKENS_PER_TRIAL, type EvalFlags } from "./eval-flags.ts";
import { type Io, note, printJson } from "./io.ts";
import { withStore } from "./open-store.ts";
import { ProgressBar } from "./progress-bar.ts";
import { command, usageLine } from "./report.ts";
import { withReservedStdout } from "./reserved-stdout.ts";
import { save } from "./runs.ts";

const LEAST_DEFAULT_TOKENS = 1_000_000;

/** Standard output is reserved, since what a module logs would spoil a report that is saved as a baseline. */
export async function runEval(file: string, flags: EvalFlags, io: Io): Promise<number> {
  const requirements = {
    minimums: flags.min,
    baselines: flags.baseline === undefined ? [] : readBaselines(flags.baseline),
  };
  prepareOutputs(file, flags);
  return withReservedStdout(io, (stdout) =>
    withEvals({ file, flags, io }, (evals) => {
      for (const each of evals) checkRequirements(each, requirements);
      return withStore({ store: flags.store }, { creates: true }, (store) =>
        runAndReport(evals, { flags, requirements, store, io: { ...io, stdout } }),
      );
    }),
  );
}

interface Running {
  readonly flags: EvalFlags;
  readonly requirements: Requirements;
  readonly store: Store;
  readonly io: Io;
}

async function runAndReport(evals: readonly PlannedEval[], running: Running): Promise<number> {
  const { flags, requirements, store, io } = running;
  const budget = sharedBudget(evals, flags);
  const reports: EvalReport[] = [];
  for (const each of evals) reports.push(await runOne(each, budget, running));
  const results = resultsOf(reports, requirements);
  const ending = endingOf(results, { budget, isInterrupted: io.signal.aborted, isFresh: flags.fresh === true });

  const showCommand = (runId: string): string => command("show", { store: flags.store }, runId);
  if (flags.junit !== undefined) save(flags.junit, toJunit(results, showCommand), "--junit");
  if (flags.html !== undefined) save(flags.html, await toPage(results, store, showCommand), "--html");
  const text = formatResults(results, showCommand);
  if (flags.json) printJson(io, { ...ending.json, runId: null, ...resultsToJson(results) });
  (flags.json ? io.stderr : io.stdout).write(text);

  const reused = reports.reduce((sum, { counts }) => sum + counts.reused, 0);
  if (reused > 0) note(io, `Reused ${plural(reused, "stored trial")}. --fresh runs every trial anew.`);
  if (budget.usage.modelCalls > 0)
    note(io, `In all, counting any judges and reused trials: ${usageLine(budget.usage)}`);
  if (flags.html !== undefined)
    note(io, `Wrote ${flags.html}. It holds the cases, and the failures' prompts and outputs.`);
  if (ending.message) note(io, ending.message, "yellow");
  return ending.exitCode;
}

async function runOne(planned: PlannedEval, budget: Budget, { store, io }: Running): Promise<EvalReport> {
  const { model, options } = planned;
  const bar = new ProgressBar(io.stderr);
  const label = model ?? options.name ?? "";
  bar.draw(0, trialCount(planned), label);
  const report = await evaluate({
    ...options,
    store,
    budget,
    signal: options.signal ? AbortSignal.any([options.signal, io.signal]) : io.signal,
    onTrial(trial, progress) {
      options.onTrial?.(trial, progress);
      if (!io.signal.aborted) bar.draw(progress.done, progress.total, label);
    },
  }).finally(() => bar.clear());
  return { ...report, model: model ?? report.model };
}

function trialCount({ options: { cases, repeat = 1 } }: PlannedEval): number {
  return cases.length * repeat;
}

/** The flags replace the module's limits of the same kind. The default holds only where nobody has set any. */
function sharedBudget(evals: readonly PlannedEval[], { maxTokens, maxCost }: EvalFlags): Budget {
  const own = evals[0]?.options.budget ?? {};
  const chosen: BudgetLimits = {
    ...("limits" in own ? own.limits : own),
    ...(maxTokens && { maxTokens, maxUncachedTokens: Infinity }),
    ...(maxCost && { maxCostUsd: maxCost }),
  };
  const trials = evals.reduce((sum, each) => sum + trialCount(each), 0);
  const byDefault = Math.max(LEAST_DEFAULT_TOKENS, trials * DEFAULT_TOKENS_PER_TRIAL);
  const isChosen = Object.values(chosen).some((limit) => limit !== undefined);
  // A trial that was stopped keeps any stored limit that is not named again.
  const none = { maxTokens: Infinity, maxUncachedTokens: Infinity, maxCostUsd: Infinity };
  return new Budget({ ...none, ...(isChosen ? chosen : { maxUncachedTokens: byDefault }) });
}

function checkRequirements({ model, options }: PlannedEval, requirements: Requirements): void {
  const scorers = Object.keys(options.scorers);
  checkMinimums(requirements, scorers);
  const baseline = baselineFor(model, requirements.baselines ?? []);
  const caseIds = options.cases.map(({ id }) => id);
  if (baseline) checkBaseline(baseline, caseIds, scorers);
}

/** Makes the folders of the outputs, and finds out now if one could not be written when the eval has been paid for. */
function prepareOutputs(file: string, { baseline, store, junit, html }: EvalFlags): void {
  const taken = [file, baseline, store].flatMap((path) => (path ? resolve(path) : []));
  for (const [flag, path] of Object.entries({ "--junit": junit, "--html": html })) {
    if (path === undefined) continue;
    const why = taken.includes(resolve(path))
      ? "this command uses it for something else"
      : whyUnwritable(resolve(path));
    if (why) throw new ConfigError("invalid_option", `Cannot write ${path} (${why}). Check ${flag}.`);
    taken.push(resolve(path));
  }
}

function whyUnwritable(path: string): string | undefined {
  try {
    mkdirSync(dirname(path), { recursive: true });
    accessSync(existsSync(path) ? path : dirname(path), constants.W_OK);
    return statSync(path, { throwIfNoEntry: false })?.isDirectory() ? "it is a folder" : undefined;
  } catch (error) {
    return errorMessage(error);
  }
}
