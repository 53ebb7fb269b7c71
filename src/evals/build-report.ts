/** Adds trials up, and says in words what limits the figures. */
import type { Json } from "../index.ts";
import { plural } from "../util/index.ts";
import { addUsage, NO_USAGE } from "../runs/internal.ts";
import type { Case } from "./case.ts";
import type { EvalReport, ScoreSummary, Trial, TrialStatus } from "./report.ts";
import { hashOf } from "./series.ts";
import { percentile, summarize, tooFewCases } from "./statistics.ts";

interface Results extends Pick<EvalReport, "name" | "id" | "model" | "repeat" | "trials"> {
  readonly cases: readonly Case<unknown, unknown>[];
  readonly scorers: readonly string[];
  /** How the agent differs from that of the stored trials. */
  readonly change: string | undefined;
}

export function buildReport({ cases, scorers, change, trials, ...about }: Results): EvalReport {
  const count = (status: TrialStatus): number => trials.filter((trial) => trial.status === status).length;
  const counts = {
    answered: count("answered"),
    failed: count("failed"),
    outage: count("outage"),
    unfinished: count("unfinished"),
    reused: trials.filter(({ isReused }) => isReused).length,
  };
  const scores = Object.fromEntries(scorers.map((name) => [name, summaryOf(name, trials)]));
  const scored = trials.filter(({ status }) => status === "answered" || status === "failed");
  const durations = scored.map(({ durationMs }) => durationMs);
  const unjudged = scored.filter((trial) => Object.keys(trial.scores).length < scorers.length);
  const leftOut = (which: readonly Trial[], why: string): string | undefined =>
    which[0] &&
    `${plural(which.length, "trial")} of ${trials.length} ${why}, and ${which.length === 1 ? "is" : "are"} left out of the scores. The first: ${which[0].problem}`;
  const notes = [
    change && `The agent has changed since the stored trials (${change}), so all were run anew.`,
    leftOut(
      trials.filter(({ status }) => status === "outage"),
      "met an outage of the provider",
    ),
    leftOut(
      trials.filter(({ status }) => status === "unfinished"),
      "did not finish",
    ),
    leftOut(unjudged, "could not be judged"),
    ...Object.entries(scores).map(([name, summary]) => tooFewCases(name, summary)),
  ];
  return {
    format: "agentlite-eval",
    version: 1,
    ...about,
    at: Date.now(),
    isComplete: scored.length === trials.length && unjudged.length === 0,
    scores,
    counts,
    usage: trials.reduce((sum, { usage }) => addUsage(sum, usage), NO_USAGE),
    latencyMs: { median: percentile(durations, 0.5), p95: percentile(durations, 0.95) },
    notes: notes.filter((note): note is string => Boolean(note)),
    cases: cases.map(listed),
    trials,
  };
}

function summaryOf(scorer: string, trials: readonly Trial[]): ScoreSummary {
  const byCase = new Map<string, number[]>();
  for (const { caseId, scores } of trials) {
    if (!Object.hasOwn(scores, scorer)) continue;
    if (!byCase.has(caseId)) byCase.set(caseId, []);
    byCase.get(caseId)?.push(scores[scorer]!.value);
  }
  return summarize(byCase);
}

/** `expected` may be anything that a scorer can use, such as a pattern, and a report is JSON. */
function listed(testCase: Case<unknown, unknown>): EvalReport["cases"][number] {
  const plain = (_key: string, value: unknown): unknown =>
    value instanceof RegExp || typeof value === "function" || typeof value === "bigint" ? String(value) : value;
  const stored: Case<Json, Json> = JSON.parse(JSON.stringify(testCase, plain));
  return { id: stored.id, input: stored.input, expected: stored.expected, digest: hashOf(stored) };
}
