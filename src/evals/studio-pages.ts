/** What the studio and an eval's file show of reports, in the words of the eval command. */
import type { RunSummary, Store } from "../index.ts";
import { clipMiddle, plural } from "../util/index.ts";
import { type Comparison, compare, meansByCase, signedPoints } from "./compare.ts";
import { describeEstimate, percent, reasonsOf, tableOf, trialName } from "./describe.ts";
import { visible } from "./escape.ts";
import type { Estimate, EvalReport, Trial } from "./report.ts";
import {
  listReports,
  readSummary,
  type ReportedTrial,
  reportedTrials,
  type ReportSummary,
  summaryOf,
} from "./stored-reports.ts";
import { resultOf, type Tally, tallyOf, type TrialResult, trialsByCase } from "./tally.ts";
import { asText } from "./trial-program.ts";

const REPORTS_PER_PAGE = 50;
const CASES_PER_PAGE = 25;
const MAX_TRIALS_OF_CASE = 20;
const MAX_TEXT_CHARS = 2000;
const ORDER: readonly TrialResult[] = ["failed", "not scored", "passed"];

export interface ShownReport extends Pick<ReportSummary, "name" | "model" | "at" | "isComplete"> {
  readonly id: string;
  /** Such as "20 cases, 3 trials of each". */
  readonly size: string;
  readonly scores: readonly (Estimate & { readonly scorer: string; readonly text: string })[];
}

export interface ReportsPage {
  readonly reports: readonly ShownReport[];
  readonly next?: string;
}

export interface ReportPage {
  readonly report: ShownReport;
  /** The rows of the command's table, with a cell for each report. */
  readonly figures: readonly (readonly string[])[];
  readonly notes: readonly string[];
  /** The cases that pass a scorer only in some trials. */
  readonly flaky: readonly { readonly scorer: string; readonly cases: readonly string[] }[];
}

export interface ShownTrial {
  readonly name: string;
  readonly runId: string;
  readonly result: TrialResult;
  readonly answer?: string;
  readonly reasons: readonly string[];
}

export interface ShownCase {
  readonly id: string;
  readonly input: string;
  readonly expected?: string;
  readonly tally: readonly Tally[];
  /** Failures come first. */
  readonly trials: readonly ShownTrial[];
  readonly trialsLeftOut: number;
}

export interface CasesPage {
  readonly cases: readonly ShownCase[];
  /** From 1. */
  readonly page: number;
  readonly pages: number;
}

export interface ChangedCase {
  readonly id: string;
  readonly before: string;
  readonly after: string;
}

export interface ShownComparison extends Pick<Comparison, "verdict" | "summary"> {
  readonly scorer: string;
  /** It is missing when no case has the score in both reports. */
  readonly change?: Estimate & { readonly text: string };
  readonly better: readonly ChangedCase[];
  readonly worse: readonly ChangedCase[];
}

export interface ComparisonPage {
  readonly before: ShownReport;
  readonly after: ShownReport;
  readonly figures: ReportPage["figures"];
  readonly scorers: readonly ShownComparison[];
}

/** A report, with the id of its run. */
export interface KeptReport {
  readonly id: string;
  readonly report: EvalReport;
}

export async function reportsPage(store: Store, after: string | undefined): Promise<ReportsPage> {
  const { reports, next } = await listReports(store, { after, limit: REPORTS_PER_PAGE });
  return { reports: reports.map((summary) => shownReport(summary.id, summary)), next };
}

/** How a trial has fared in its report. */
export interface TrialPage extends ShownTrial, Pick<ShownCase, "input" | "expected"> {
  readonly reportId: string;
  readonly caseId: string;
}

/** By their ids, a line for each of these runs that is a report, and the result of each that is a trial. */
export async function factsOfRuns(
  store: Store,
  runs: readonly RunSummary[],
): Promise<Map<string, { report?: string; trial?: TrialPage }>> {
  const facts = new Map<string, { report?: string; trial?: TrialPage }>();
  const bySession = new Map<string | undefined, Map<string, ReportedTrial>>();
  for (const run of runs) {
    const summary = await readSummary(store, run);
    if (summary) {
      const { name, size, scores } = shownReport(run.id, summary);
      const figures = scores.map(({ scorer, mean }) => `${scorer} ${percent(mean)}`);
      facts.set(run.id, { report: [name, ...figures, size].join(" · ") });
    }
    if (run.name !== "trial") continue;
    if (!bySession.has(run.session)) bySession.set(run.session, await reportedTrials(store, run.session));
    const found = bySession.get(run.session)?.get(run.id);
    const asked = found?.report.cases.find(({ id }) => id === found.trial.caseId);
    if (!found || !asked) continue;
    const expected = asked.expected === undefined ? undefined : clipped(asked.expected);
    const trial = { reportId: found.id, caseId: asked.id, input: clipped(asked.input), expected };
    facts.set(run.id, { trial: { ...shownTrial(found.trial, found.report), ...trial } });
  }
  return facts;
}

export function reportPage({ id, report }: KeptReport): ReportPage {
  const flaky = Object.entries(report.scores).map(([scorer, summary]) => ({ scorer, cases: summary.flaky }));
  return {
    report: shownReport(id, summaryOf(report)),
    figures: figuresOf([report]).filter(([name = ""]) => !Object.hasOwn(report.scores, name)),
    notes: report.notes.map(clipped),
    flaky: flaky.filter(({ cases }) => cases.length > 0),
  };
}

/** Cases with a failure come first. With `only`, it has just the case of that id. */
export function casesPage(report: EvalReport, { page: asked, only }: { page: number; only?: string }): CasesPage {
  const ranked = rankedCases(report).filter(({ id }) => only === undefined || id === only);
  const pages = Math.max(1, Math.ceil(ranked.length / CASES_PER_PAGE));
  const page = Math.min(Math.max(1, asked), pages);
  const cases = ranked.slice((page - 1) * CASES_PER_PAGE, page * CASES_PER_PAGE).map((each) => shownCase(each, report));
  return { cases, page, pages };
}

type RankedCase = EvalReport["cases"][number] & { readonly trials: readonly Trial[] };

export function rankedCases(report: EvalReport): RankedCase[] {
  const byCase = trialsByCase(report);
  return report.cases
    .map((each) => ({ ...each, trials: (byCase.get(each.id) ?? []).toSorted((a, b) => rankOf(a) - rankOf(b)) }))
    .toSorted((a, b) => rankOf(a.trials[0]) - rankOf(b.trials[0]));
}

export function shownCase({ id, input, expected, trials }: RankedCase, report: EvalReport): ShownCase {
  return {
    id,
    input: clipped(input),
    expected: expected === undefined ? undefined : clipped(expected),
    tally: tallyOf(trials),
    trials: trials.slice(0, MAX_TRIALS_OF_CASE).map((trial) => shownTrial(trial, report)),
    trialsLeftOut: Math.max(0, trials.length - MAX_TRIALS_OF_CASE),
  };
}

export function comparisonPage(before: KeptReport, after: KeptReport): ComparisonPage {
  const scorers = Object.entries(compare(before.report, after.report)).map(([scorer, comparison]) => {
    const { difference, low, high, verdict, summary } = comparison;
    const [earlier, later] = [meansByCase(before.report, scorer), meansByCase(after.report, scorer)];
    const changed = (id: string): ChangedCase => ({
      id,
      before: percent(earlier.get(id)),
      after: percent(later.get(id)),
    });
    const text = `${signedPoints(difference)} points (${signedPoints(low)} to ${signedPoints(high)})`;
    return {
      scorer,
      verdict,
      summary,
      change: comparison.cases > 0 ? { mean: difference, low, high, text } : undefined,
      better: comparison.better.map(changed),
      worse: comparison.worse.map(changed),
    };
  });
  return {
    before: shownReport(before.id, summaryOf(before.report)),
    after: shownReport(after.id, summaryOf(after.report)),
    figures: figuresOf([before.report, after.report]),
    scorers,
  };
}

export function shownReport(
  id: string,
  { name, model, at, isComplete, cases, repeat, scores }: ReportSummary,
): ShownReport {
  const size = `${plural(cases, "case")}, ${plural(repeat, "trial")} of each`;
  const shown = Object.entries(scores).map(([scorer, estimate]) => ({
    ...estimate,
    scorer,
    text: describeEstimate(estimate),
  }));
  return { id, name, model, at, isComplete, size, scores: shown };
}

/** The table indents a row that belongs to the scorer above it. Here such a row has that scorer's name. */
export function figuresOf(reports: readonly EvalReport[]): string[][] {
  const [, ...rows] = tableOf(reports);
  let above = "";
  return rows.map(([name = "", ...cells]) => {
    if (name.startsWith(" ")) return [`${above} ${name.trim()}`, ...cells];
    above = name;
    return [name, ...cells];
  });
}

function shownTrial(trial: Trial, report: EvalReport): ShownTrial {
  return {
    name: trialName(trial, report),
    runId: trial.runId,
    result: resultOf(trial),
    answer: trial.answer === undefined ? undefined : clipped(trial.answer),
    reasons: reasonsOf(trial).map(clipped),
  };
}

function rankOf(trial: Trial | undefined): number {
  return trial ? ORDER.indexOf(resultOf(trial)) : ORDER.length;
}

function clipped(value: unknown): string {
  return visible(clipMiddle(asText(value), MAX_TEXT_CHARS));
}
