import { ConfigError, type Json, type RunOptions, type RunUsage } from "../index.ts";
import { errorCode, errorMessage } from "../core/internal.ts";
import { excerpt, isRecord } from "../util/index.ts";
import type { Case } from "./case.ts";
import { isOutage } from "./outage.ts";
import type { Score } from "./report.ts";

/** A call that the model made, at any depth. It has no `output` if it never ran. */
export interface CalledTool {
  readonly name: string;
  readonly arguments: Json;
  readonly output?: string;
  readonly isError?: boolean;
}

/** A trial that has an answer. */
export interface Answered<Input = unknown, Expected = unknown, Answer = unknown> {
  readonly case: Case<Input, Expected>;
  readonly input: Input;
  readonly expected: Expected;
  /** The reply to the last message. */
  readonly answer: Answer;
  /** Each message of the user's, and the answer to it. */
  readonly conversation: readonly { readonly role: "user" | "assistant"; readonly content: Json }[];
  /** In the order in which the model made them. */
  readonly toolCalls: readonly CalledTool[];
  readonly usage: RunUsage;
  readonly durationMs: number;
  readonly runId: string;
  /** For a scorer's own runs, which then count toward the eval's budget. */
  readonly options: Pick<RunOptions, "store" | "budget" | "signal">;
}

/** A pass or a fail, a number from 0 to 1, or either with a reason. */
export type Scored = boolean | number | { readonly score: boolean | number; readonly reason?: string };

/** Judges the answer of one trial. */
export type Scorer<Input = unknown, Expected = unknown, Answer = unknown> = (
  trial: Answered<Input, Expected, Answer>,
) => Scored | Promise<Scored>;

/** A scorer that could not judge, through no fault of the answer's, gives the reason in place of a score. */
export async function applyScorer(name: string, scorer: Scorer, trial: Answered): Promise<Score | string> {
  let given: unknown;
  try {
    given = await scorer(trial);
  } catch (error) {
    if (error instanceof ConfigError) throw error;
    const couldNotJudge = isOutage(error) || /^(run_stopped|invalid_output|store_\w+)$/.test(errorCode(error) ?? "");
    if (couldNotJudge) return `The scorer "${name}" gave no score: ${errorMessage(error)}`;
    // A failed assertion is a verdict. So is a scorer that trips over an answer of the wrong shape.
    return { value: 0, reason: `The scorer threw: ${errorMessage(error)}` };
  }
  const { score, reason } = isRecord(given) ? given : { score: given, reason: undefined };
  const value = typeof score === "boolean" ? Number(score) : score;
  if (typeof value === "number" && value >= 0 && value <= 1)
    return typeof reason === "string" ? { value, reason } : { value };
  const what = typeof given === "number" ? given : excerpt(JSON.stringify(given) ?? "undefined", 80);
  const next = "Return true, false, a number from 0 to 1, or { score, reason }.";
  throw new ConfigError("invalid_score", `The scorer "${name}" gave ${what} for the case "${trial.case.id}". ${next}`);
}
