/** Runs one trial, or takes it up or reads it from the store, and scores it. */
import { type Budget, ConfigError, type Json, type Outcome, type Store, StoreError } from "../index.ts";
import { describeStop, errorMessage } from "../core/internal.ts";
import { ORIGINS } from "../runs/internal.ts";
import { answererOf, type Case, depsOf } from "./case.ts";
import type { EvalOptions } from "./options.ts";
import { originsOfCase } from "./origins.ts";
import { isOutage } from "./outage.ts";
import type { Score, Trial, TrialStatus } from "./report.ts";
import { type Answered, applyScorer } from "./scorer.ts";
import { type Series, trialId } from "./series.ts";
import { factsOf, type TrialFacts } from "./trial-facts.ts";
import { trialProgram, type TrialState } from "./trial-program.ts";

export interface Evaluation extends EvalOptions {
  readonly store: Store;
  readonly budget: Budget;
  readonly signal: AbortSignal;
  readonly series: Series;
}

interface Played {
  readonly runId: string;
  readonly outcome: Outcome<TrialState>;
  readonly facts: TrialFacts;
  readonly isReused: boolean;
}

export async function runTrial(
  evaluation: Evaluation,
  testCase: Case<unknown, unknown>,
  repeat: number,
): Promise<Trial> {
  const firstId = trialId(evaluation.series.session, testCase, repeat);
  let played = await play(evaluation, testCase, firstId);
  // A tool has turned the outage of a sub-agent into an error result, so that run is done and cannot be resumed.
  for (let attempt = 2; played.isReused && played.facts.outage; attempt++) {
    played = await play(evaluation, testCase, firstId.replace("trial_", `trial_try${attempt}_`));
  }
  const { runId, outcome, isReused } = played;
  const { toolCalls, usage, durationMs } = played.facts;
  const { status, problem } = statusOf(played);
  const trial = { caseId: testCase.id, repeat, runId, status, isReused, problem, scores: {}, usage, durationMs };
  const scorers = Object.entries(evaluation.scorers);
  if (status === "failed")
    return { ...trial, scores: Object.fromEntries(scorers.map(([name]) => [name, { value: 0 }])) };
  if (status !== "answered" || outcome.status !== "done") return trial;

  const { conversation = [] } = outcome.answer;
  const answer = conversation.at(-1)?.content ?? null;
  const { store, budget, signal } = evaluation;
  const { input, expected } = testCase;
  const options = {
    store,
    budget,
    signal,
    origins: [ORIGINS.run(runId), ...(await originsOfCase(store, testCase.id))],
  };
  const answered: Answered = {
    case: testCase,
    input,
    expected,
    answer,
    conversation,
    toolCalls,
    usage,
    durationMs,
    runId,
    options,
  };
  const scores: [string, Score][] = [];
  const problems: string[] = [];
  for (const [name, scorer] of scorers) {
    const score = await applyScorer(name, scorer, answered);
    if (typeof score === "string") problems.push(score);
    else scores.push([name, score]);
  }
  return { ...trial, answer, scores: Object.fromEntries(scores), problem: problems.join("\n") || undefined };
}

async function play(evaluation: Evaluation, testCase: Case<unknown, unknown>, runId: string): Promise<Played> {
  const { store, budget, signal, series, name } = evaluation;
  const deps = depsOf(testCase, evaluation.deps);
  const before = (await store.getRecords(runId)) ?? [];
  const isReused = before.some((record) => record.type === "run_end" && record.status === "done");
  const questionsAnswered = before.filter(
    (record) => record.type === "wait_end" && typeof record.decision === "string",
  ).length;
  // `caseOfRun` reads what the trial's input does not say. A case's history has been checked.
  const { history, turns, user } = testCase;
  const asked = JSON.parse(JSON.stringify({ history, turns, user }));
  const metadata = { eval: name ?? "eval", case: testCase.id, agentlite: { eval: series.fingerprint, asked } };
  const options = { store, runId, session: series.session, budget, signal, deps, metadata, storeState: true };
  // An eval that was interrupted goes on with the trials that this cancelled.
  const intent = before.length > 0 ? "resume" : "start";
  const origins = await originsOfCase(store, testCase.id);
  const onWait = answererOf(testCase, questionsAnswered);
  // The input has been checked. A trial that is done enters no code of the user's, and its spend counts.
  const outcome = await trialProgram(evaluation, testCase).start(
    { input: testCase.input as Json },
    { ...options, intent, origins, onWait },
  ).outcome;
  const isFatal =
    outcome.status === "failed" && (outcome.error instanceof ConfigError || outcome.error instanceof StoreError);
  if (isFatal) throw outcome.error;
  return { runId, outcome, isReused, facts: factsOf(isReused ? before : ((await store.getRecords(runId)) ?? [])) };
}

function statusOf({ outcome, facts: { outage } }: Played): { status: TrialStatus; problem?: string } {
  if (outage) return { status: "outage", problem: outage.message };
  switch (outcome.status) {
    case "done":
      return outcome.answer.problem === undefined
        ? { status: "answered" }
        : { status: "failed", problem: outcome.answer.problem };
    case "failed":
      return { status: isOutage(outcome.error) ? "outage" : "failed", problem: errorMessage(outcome.error) };
    case "stopped":
      return { status: "unfinished", problem: describeStop(outcome.reason) };
    case "paused": {
      const waits = outcome.waits.map((wait) =>
        wait.kind === "question" ? `an answer to "${wait.question}"` : `the ${wait.kind} "${wait.name}"`,
      );
      return {
        status: "failed",
        problem: `It waits for ${waits.join(" and ")}, which its case does not give. See \`approve\` and \`answers\`.`,
      };
    }
  }
}
