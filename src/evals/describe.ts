/** The words and figures that the text, the XML and the page of an eval share. */
import type { RunUsage } from "../index.ts";
import type { Estimate, EvalReport, Trial } from "./report.ts";
import type { Result } from "./results.ts";

/** Gives the command that shows a stored run. */
export type ShowCommand = (runId: string) => string;

/** A minimum or a comparison. */
export interface Finding {
  readonly name: string;
  readonly text: string;
  /** It fails the eval. To be worse than another model does not. */
  readonly isMissed: boolean;
}

export function labelOf({ model, name }: EvalReport): string {
  return model ?? name;
}

export function percent(share: number | undefined): string {
  return share === undefined || Number.isNaN(share) ? "-" : `${(share * 100).toFixed(1)}%`;
}

export function describeEstimate(estimate: Estimate | undefined): string {
  if (!estimate || Number.isNaN(estimate.mean)) return "no score";
  return `${percent(estimate.mean)} (${percent(estimate.low)} to ${percent(estimate.high)})`;
}

export function scorersOf(reports: readonly EvalReport[]): string[] {
  return [...new Set(reports.flatMap(({ scores }) => Object.keys(scores)))];
}

/** A heading row, and then a row for each figure, with a column for each report. */
export function tableOf(reports: readonly EvalReport[]): string[][] {
  const row = (name: string, cell: (report: EvalReport) => string): string[] => [name, ...reports.map(cell)];
  const k = reports[0]?.repeat ?? 1;
  const scoreRows = scorersOf(reports).flatMap((name) => {
    const mean = row(name, ({ scores }) => describeEstimate(scores[name]));
    if (k === 1) return [mean];
    return [
      mean,
      row(`  pass@${k}`, ({ scores }) => percent(scores[name]?.passAtK[k])),
      row(`  pass^${k}`, ({ scores }) => percent(scores[name]?.passAllK[k])),
    ];
  });
  return [
    row("", (report) => report.model ?? ""),
    ...scoreRows,
    row("trials", ({ counts, trials }) => `${counts.answered + counts.failed} of ${trials.length} scored`),
    row("reused", ({ counts }) => `${counts.reused}`),
    row("tokens", ({ usage }) => usage.totalTokens.toLocaleString("en")),
    row("cost", ({ usage }) => describeCost(usage)),
    row("latency", ({ latencyMs }) => `${duration(latencyMs.median)} median, ${duration(latencyMs.p95)} p95`),
  ];
}

function describeCost({ costUsd: usd, isCostPartial }: RunUsage): string {
  if (usd === undefined) return "unknown";
  if (isCostPartial) return `at least $${usd.toFixed(4)}`;
  return usd > 0 && usd < 0.0001 ? "under $0.0001" : `$${usd.toFixed(4)}`;
}

function duration(ms: number): string {
  if (Number.isNaN(ms)) return "-";
  return ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;
}

export function findingsOf({ report, minimums, againstBaseline, againstFirst }: Result, first: EvalReport): Finding[] {
  return [
    ...minimums.map(({ scorer, minimum, isMet }) => ({
      name: `minimum of ${scorer}`,
      text: `"${scorer}" ${isMet ? "meets" : "misses"} its minimum of ${percent(minimum)}: ${describeEstimate(report.scores[scorer])}.`,
      isMissed: !isMet,
    })),
    ...Object.entries(againstBaseline ?? {}).map(([scorer, { summary, verdict }]) => ({
      name: `${scorer} against the baseline`,
      text: `Against the baseline, ${summary}`,
      isMissed: verdict === "worse",
    })),
    ...Object.entries(againstFirst ?? {}).map(([scorer, { summary }]) => ({
      name: `${scorer} against ${labelOf(first)}`,
      text: `Against ${labelOf(first)}, ${summary}`,
      isMissed: false,
    })),
  ];
}

/** The report's own notes, and then its flaky cases. */
export function notesOf({ notes, scores }: EvalReport, maxNamed: number): string[] {
  const withFlaky = Object.entries(scores).filter(([, { flaky }]) => flaky.length > 0);
  const flakyNotes = withFlaky.map(([name, { flaky }]) => {
    const rest = flaky.length > maxNamed ? ` and ${flaky.length - maxNamed} more` : "";
    return `Flaky cases, which pass "${name}" only in some trials: ${flaky.slice(0, maxNamed).join(", ")}${rest}.`;
  });
  return [...notes, ...flakyNotes];
}

export function trialName({ caseId, repeat }: Trial, report: EvalReport): string {
  return report.repeat > 1 ? `${caseId} (trial ${repeat})` : caseId;
}

/** Why a trial has less than full scores. */
export function reasonsOf({ status, problem, scores }: Trial): string[] {
  if (status !== "answered") return [problem ?? "It gave no answer."];
  const low = Object.entries(scores).filter(([, { value }]) => value < 1);
  const reasons = low.map(([name, { value, reason }]) => {
    const scored = `${name} scored ${Number(value.toFixed(3))}`;
    return reason ? `${scored}: ${reason}` : `${scored}.`;
  });
  return problem ? [...reasons, problem] : reasons;
}
