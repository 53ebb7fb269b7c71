/** The figures of one eval. The methods and their measured coverage are in docs/eval-statistics.md. */
import { plural } from "../util/index.ts";
import type { Estimate, ScoreSummary } from "./report.ts";

/** The normal distribution's 97.5th percentile. */
export const Z_95 = 1.959963984540054;

/** An interval that is wider than this on each side comes from too few cases. */
export const USEFUL_MARGIN = 0.1;

const UNKNOWN: Estimate = { mean: Number.NaN, low: 0, high: 1 };

/** Wilson's 95% score interval for a share. */
export function wilson(successes: number, count: number): Estimate {
  if (count === 0) return UNKNOWN;
  const mean = successes / count;
  return { mean, low: wilsonLow(mean, count), high: 1 - wilsonLow(1 - mean, count) };
}

/** The smaller root of Wilson's quadratic, written without a subtraction so that a share of 0 gives exactly 0. */
function wilsonLow(share: number, count: number): number {
  const center = share + Z_95 ** 2 / (2 * count);
  const margin = Z_95 * Math.sqrt((share * (1 - share)) / count + (Z_95 / (2 * count)) ** 2);
  return share ** 2 / (center + margin);
}

/** Sums up one scorer's values, each from 0 to 1. A case without values is left out. */
export function summarize(valuesByCase: ReadonlyMap<string, readonly number[]>): ScoreSummary {
  const cases = [...valuesByCase]
    .filter(([, values]) => values.length > 0)
    .map(([id, values]) => ({
      id,
      mean: average(values),
      trials: values.length,
      passes: values.filter((value) => value === 1).length,
    }));

  const passAtK: Record<number, number> = {};
  const passAllK: Record<number, number> = {};
  const repeat = cases.reduce((most, { trials }) => Math.max(most, trials), 0);
  for (let k = 1; k <= repeat; k++) {
    // A case with fewer than k trials has no unbiased estimate.
    const usable = cases.filter(({ trials }) => trials >= k);
    passAtK[k] = average(usable.map(({ trials, passes }) => 1 - chanceOfDrawingOnly(trials - passes, trials, k)));
    passAllK[k] = average(usable.map(({ trials, passes }) => chanceOfDrawingOnly(passes, trials, k)));
  }

  return {
    ...estimateMean(cases.map(({ mean }) => mean)),
    cases: cases.length,
    trials: sum(cases.map(({ trials }) => trials)),
    passAtK,
    passAllK,
    flaky: cases.filter(({ trials, passes }) => passes > 0 && passes < trials).map(({ id }) => id),
  };
}

/** The chance that k of `total` trials, drawn without putting any back, are all among `wanted` of them. */
function chanceOfDrawingOnly(wanted: number, total: number, k: number): number {
  if (wanted < k) return 0;
  let chance = 1;
  for (let drawn = 0; drawn < k; drawn++) chance *= (wanted - drawn) / (total - drawn);
  return chance;
}

function estimateMean(values: readonly number[]): Estimate {
  if (values.length === 0) return UNKNOWN;
  const shortfalls = values.map((value) => 1 - value);
  return { mean: average(values), low: lowerBound(values), high: 1 - lowerBound(shortfalls) };
}

/**
 * Wilson's bound, for any values from 0 to 1. It supposes that a lower true mean comes from unseen cases that score 0.
 * The variance at a true mean m is then m * (scale - m), that of a case which scores either `scale` or 0.
 * For passes and fails, `scale` is 1.
 */
function lowerBound(values: readonly number[]): number {
  const sumOfSquares = sum(values.map((value) => value ** 2));
  if (sumOfSquares === 0) return 0;
  const scale = sumOfSquares / sum(values);
  const share = Math.min(1, average(values) / scale);
  return scale * wilsonLow(share, values.length);
}

/** The value that `share` of the values lie below, interpolated between its neighbours. It is NaN for no values. */
export function percentile(values: readonly number[], share: number): number {
  const sorted = [...values].sort((a, b) => a - b);
  const position = share * (sorted.length - 1);
  const below = sorted[Math.floor(position)] ?? Number.NaN;
  const above = sorted[Math.ceil(position)] ?? Number.NaN;
  return below + (above - below) * (position - Math.floor(position));
}

/** A sentence for an interval that is more than 20 points wide, with about how many cases would narrow it to that. */
export function tooFewCases(name: string, summary: ScoreSummary): string | undefined {
  const { mean, low, high, cases } = summary;
  if (cases === 0) return `No case has a score for "${name}", so there is nothing to tell.`;
  if (high - low <= 2 * USEFUL_MARGIN) return undefined;

  // The middle of the interval is a safer guess than a mean of 0 or 1 from a few cases.
  const middle = (low + high) / 2;
  const neededForPassOrFail = Z_95 ** 2 * ((middle * (1 - middle)) / USEFUL_MARGIN ** 2 - 1);
  // Repeats and partial scores vary less than passes and fails do, and so need fewer cases.
  const passOrFail = wilson(mean * cases, cases);
  const relativeWidth = (high - low) / (passOrFail.high - passOrFail.low);
  const needed = roundCasesUp(neededForPassOrFail * relativeWidth ** 2, cases);
  return (
    `With ${plural(cases, "case")}, "${name}" could be anywhere from ${Math.round(low * 100)}% to ${Math.round(high * 100)}%: ` +
    `that is too few to tell, and about ${needed} cases would give it to within ${USEFUL_MARGIN * 100} points.`
  );
}

/** A round number of cases that is at least `needed` and more than there are. */
export function roundCasesUp(needed: number, cases: number): number {
  return Math.ceil(Math.max(needed, cases + 1) / 10) * 10;
}

export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

/** It is NaN for no values. */
export function average(values: readonly number[]): number {
  return sum(values) / values.length;
}
