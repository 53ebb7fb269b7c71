/** Holds the reports of one eval, one for each model, to their minimums, to a baseline and to each other. */
import { ConfigError } from "../index.ts";
import { didYouMean } from "../util/index.ts";
import { baselineFor } from "./baseline.ts";
import { type Comparison, compare } from "./compare.ts";
import type { EvalReport, Trial } from "./report.ts";

/** A mean that is below its minimum by less than this differs only by rounding. */
const ROUNDING = 1e-9;

export interface Requirements {
  /** By scorer, the least that its mean may be. */
  readonly minimums?: Readonly<Record<string, number>>;
  readonly baselines?: readonly EvalReport[];
}

export interface Minimum {
  readonly scorer: string;
  readonly minimum: number;
  readonly isMet: boolean;
}

export interface Result {
  readonly report: EvalReport;
  readonly minimums: readonly Minimum[];
  readonly baseline?: EvalReport;
  readonly againstBaseline?: Readonly<Record<string, Comparison>>;
  /** Every model but the first has it. */
  readonly againstFirst?: Readonly<Record<string, Comparison>>;
}

export function checkMinimums({ minimums = {} }: Requirements, scorers: readonly string[]): void {
  const unknown = Object.keys(minimums).find((name) => !scorers.includes(name));
  if (unknown === undefined) return;
  throw new ConfigError(
    "invalid_option",
    `There is no scorer "${unknown}" to set a minimum for.${didYouMean(unknown, scorers)} The scorers are: ${scorers.join(", ")}.`,
  );
}

export function resultsOf(reports: readonly EvalReport[], { minimums = {}, baselines = [] }: Requirements): Result[] {
  return reports.map((report, index) => {
    const baseline = baselineFor(report.model, baselines);
    return {
      report,
      minimums: Object.entries(minimums).map(([scorer, minimum]) => ({
        scorer,
        minimum,
        isMet: (report.scores[scorer]?.mean ?? Number.NaN) >= minimum - ROUNDING,
      })),
      baseline,
      againstBaseline: baseline && compare(baseline, report),
      againstFirst: index > 0 ? compare(reports[0]!, report) : undefined,
    };
  });
}

/** One model's JSON is its report with more fields. That of several has those in `reports`. */
export function resultsToJson(results: readonly Result[]): object {
  const reports = results.map(({ report, baseline: _baseline, ...verdicts }) => ({ ...report, ...verdicts }));
  return reports.length === 1 ? reports[0]! : { reports };
}

export function isFailure({ status, scores }: Trial): boolean {
  return status === "failed" || Object.values(scores).some(({ value }) => value < 1);
}

/** Each case's first failure comes before any case's second, so a short list shows the most cases. */
export function failuresOf({ trials }: EvalReport): Trial[] {
  const firsts = new Map<string, Trial>();
  const others: Trial[] = [];
  for (const trial of trials.filter(isFailure)) {
    if (firsts.has(trial.caseId)) others.push(trial);
    else firsts.set(trial.caseId, trial);
  }
  return [...firsts.values(), ...others];
}
