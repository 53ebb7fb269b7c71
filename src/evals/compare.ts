import { plural } from "../util/index.ts";
import { ConfigError } from "../index.ts";
import { casesToShow, type Difference, estimateDifference } from "./difference.ts";
import { parseReport } from "./parse-report.ts";
import type { EvalReport } from "./report.ts";
import { average, USEFUL_MARGIN } from "./statistics.ts";

export { parseReport };

/** Means that are closer than this differ only by rounding. */
const ROUNDING = 1e-9;
const MAX_NAMED = 10;

/** How one scorer's mean changed between two reports. */
export interface Comparison extends Difference {
  /** How many cases have this score in both reports. Only they are compared. */
  readonly cases: number;
  /** It is "better" or "worse" when the whole interval is on that side of 0. */
  readonly verdict: "better" | "worse" | "unclear";
  /** The result in sentences, with the cases that were left out or have changed. */
  readonly summary: string;
  /** The ids of the cases whose mean went up. */
  readonly better: readonly string[];
  /** The ids of the cases whose mean went down. */
  readonly worse: readonly string[];
}

/**
 * Compares two reports case by case, for each scorer that both have. Either may have been through JSON.
 *
 * @example
 * const { verdict, summary } = compare(baseline, report).exact;
 * if (verdict === "worse") throw new Error(summary);
 */
export function compare<Before extends string = string, After extends string = string>(
  before: EvalReport<Before>,
  after: EvalReport<After>,
): Readonly<Record<Before & After, Comparison>> {
  const first = parseReport(before, "The first argument of compare");
  const second = parseReport(after, "The second argument of compare");
  inCommon("case", caseIds(first), caseIds(second));
  const names = inCommon("scorer", Object.keys(first.scores), Object.keys(second.scores));
  const comparisons = names.map((name) => [name, compareScorer(name, first, second)]);
  return Object.fromEntries(comparisons);
}

function caseIds(report: EvalReport): string[] {
  return report.cases.map(({ id }) => id);
}

/** Throws when there is none, since an empty comparison would pass for one that found no loss. */
function inCommon(noun: "case" | "scorer", before: readonly string[], after: readonly string[]): string[] {
  const known = new Set(before);
  const shared = after.filter((name) => known.has(name));
  if (shared.length > 0) return shared;
  throw new ConfigError(
    "nothing_to_compare",
    `The reports have no ${noun} in common: the first has ${listNames(before)}, and the second has ${listNames(after)}. Run both evals with the same ${noun}s.`,
  );
}

function compareScorer(name: string, before: EvalReport, after: EvalReport): Comparison {
  const earlierMeans = meansByCase(before, name);
  const byCase = new Map<string, number>();
  for (const [id, mean] of meansByCase(after, name)) {
    const earlier = earlierMeans.get(id);
    if (earlier === undefined) continue;
    byCase.set(id, Math.abs(mean - earlier) < ROUNDING ? 0 : mean - earlier);
  }

  const differences = [...byCase.values()];
  const estimate = estimateDifference(differences);
  const sentences = [...describeResult(name, estimate, differences), ...describeCases(before, after, byCase)];
  return {
    ...estimate,
    cases: byCase.size,
    verdict: verdictOf(estimate),
    summary: sentences.join(" "),
    better: [...byCase].filter(([, difference]) => difference > 0).map(([id]) => id),
    worse: [...byCase].filter(([, difference]) => difference < 0).map(([id]) => id),
  };
}

/** In the order of the report's cases, without those that have no score. */
export function meansByCase(report: EvalReport, name: string): Map<string, number> {
  const valuesByCase = new Map(caseIds(report).map((id): [string, number[]] => [id, []]));
  for (const { caseId, scores } of report.trials) {
    const value = scores[name]?.value;
    if (value !== undefined) valuesByCase.get(caseId)?.push(value);
  }
  const scored = [...valuesByCase].filter(([, values]) => values.length > 0);
  return new Map(scored.map(([id, values]) => [id, average(values)]));
}

function verdictOf({ low, high }: Difference): Comparison["verdict"] {
  if (low > 0) return "better";
  if (high < 0) return "worse";
  return "unclear";
}

function describeResult(name: string, estimate: Difference, differences: readonly number[]): string[] {
  if (differences.length === 0) return [`No case has a score for "${name}" in both reports.`];
  const { difference, low, high } = estimate;
  const verdict = verdictOf(estimate);
  const figures = `${signedPoints(difference)} points over ${plural(differences.length, "case")} (95% interval ${signedPoints(low)} to ${signedPoints(high)})`;
  if (verdict !== "unclear") return [`"${name}" got ${verdict}: ${figures}.`];

  const result = `"${name}" shows no clear change: ${figures}.`;
  if (high - low <= 2 * USEFUL_MARGIN) return [result];
  const size = Math.max(Math.abs(difference), USEFUL_MARGIN);
  return [
    result,
    `The cases are too few to tell: it would take about ${casesToShow(size, differences)} to show a change of ${Math.round(size * 100)} points.`,
  ];
}

function describeCases(before: EvalReport, after: EvalReport, paired: ReadonlyMap<string, number>): string[] {
  const earlierDigests = new Map(before.cases.map(({ id, digest }) => [id, digest]));
  const laterIds = new Set(caseIds(after));
  const removed = caseIds(before).filter((id) => !laterIds.has(id));
  const added = caseIds(after).filter((id) => !earlierDigests.has(id));
  const unscored = caseIds(after).filter((id) => earlierDigests.has(id) && !paired.has(id));
  const changed = after.cases
    .filter(({ id, digest }) => paired.has(id) && earlierDigests.get(id) !== digest)
    .map(({ id }) => id);

  const groups: [string, string[]][] = [
    ["Cases that only the first report has are left out", removed],
    ["Cases that only the second report has are left out", added],
    ["Cases that lack this score in either report are left out", unscored],
    ["Cases that were edited between the reports are counted, and may explain a difference", changed],
  ];
  return groups.filter(([, ids]) => ids.length > 0).map(([opening, ids]) => `${opening}: ${listNames(ids)}.`);
}

export function signedPoints(share: number): string {
  const points = (Math.abs(share) * 100).toFixed(1);
  if (points === "0.0") return points;
  return share > 0 ? `+${points}` : `-${points}`;
}

function listNames(names: readonly string[]): string {
  if (names.length === 0) return "none";
  const quoted = names.slice(0, MAX_NAMED).map((name) => JSON.stringify(name));
  const rest = names.length - quoted.length;
  return rest > 0 ? `${quoted.join(", ")} and ${rest} more` : quoted.join(", ");
}
