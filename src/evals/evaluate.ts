import { type Agent, Budget, ConfigError, createMemoryStore, type Json } from "../index.ts";
import { follow } from "../util/index.ts";
import { type Case, checkCases, checkForAgent } from "./case.ts";
import { buildReport } from "./build-report.ts";
import { checkEvalOptions, type EvalOptions } from "./options.ts";
import type { EvalReport, Trial } from "./report.ts";
import { type Evaluation, runTrial } from "./run-trial.ts";
import { openSeries } from "./series.ts";
import { keepReport } from "./stored-reports.ts";
import { isAgent } from "./trial-program.ts";

/**
 * Runs an agent on cases, scores its answers, and says how sure the figures are. Each trial is a stored run, so an eval
 * that was killed goes on where it was, and changed scorers need no model call.
 *
 * @example
 * const report = await evaluate({ agent, cases: [{ id: "sum", input: "2 + 3?", expected: "5" }], scorers: { exact: equals() } });
 * expect(report.scores.exact.mean).toBeGreaterThan(0.9);
 */
export async function evaluate<
  Input = Json,
  Expected = Json,
  Answer = unknown,
  Name extends string = string,
  Deps = unknown,
>(given: EvalOptions<Input, Expected, Answer, Name, Deps>): Promise<EvalReport<Name>> {
  // The types only tie the cases, the agent and the scorers to each other.
  const options = given as unknown as EvalOptions;
  checkEvalOptions(options);
  const { name = "eval", id = name, store = createMemoryStore(), repeat = 1, budget: limits = {} } = options;
  const cases = await casesOf(options);
  const budget = limits instanceof Budget ? limits : new Budget(limits);
  const series = await openSeries({ ...options, store, id }, cases);

  const stopping = new AbortController();
  const unlink = options.signal && follow(stopping, options.signal);
  const evaluation = { ...options, store, budget, series, signal: stopping.signal };
  const trials = await runAll(evaluation, cases, () => stopping.abort()).finally(unlink);
  const model = (options.agent as Partial<Agent> | undefined)?.provider?.model;
  const report = buildReport({
    name,
    id,
    model,
    repeat,
    cases,
    trials,
    scorers: Object.keys(options.scorers),
    change: series.change,
  });
  if (options.store) await keepReport(store, series, report);
  // The scorers' names are the keys of its scores.
  return report as EvalReport<Name>;
}

async function casesOf({ cases: given, user, agent }: EvalOptions): Promise<readonly Case<unknown, unknown>[]> {
  const cases =
    typeof given === "string" ? await (await import("./load-cases.ts")).loadCases(given) : checkCases(given);
  if (isAgent(agent)) cases.forEach(checkForAgent);
  const simulated = cases.find((each) => each.user !== undefined);
  if (!simulated || user) return cases;
  throw new ConfigError(
    "invalid_option",
    `The case "${simulated.id}" has a user to simulate. Give evaluate user: { provider }.`,
  );
}

/** Every case has its first trial before any has its second, so a budget that runs out leaves the most cases covered. */
async function runAll(
  evaluation: Evaluation,
  cases: readonly Case<unknown, unknown>[],
  stop: () => void,
): Promise<Trial[]> {
  const { repeat = 1, concurrency = 4, onTrial } = evaluation;
  const total = cases.length * repeat;
  const trials: Trial[] = [];
  const errors: unknown[] = [];
  let [begun, done] = [0, 0];
  const work = async (): Promise<void> => {
    while (begun < total && errors.length === 0) {
      const [index, number] = [begun % cases.length, Math.floor(begun++ / cases.length)];
      try {
        const trial = await runTrial(evaluation, cases[index]!, number + 1);
        trials[index * repeat + number] = trial;
        onTrial?.(trial, { done: ++done, total });
      } catch (error) {
        errors.push(error);
        stop();
      }
    }
  };
  await Promise.all(Array.from({ length: Math.min(Math.floor(concurrency), total) }, work));
  if (errors.length > 0) throw errors[0];
  return trials;
}
