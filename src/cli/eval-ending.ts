/** Decides how `agentlite eval` ends. An eval that is not complete never passes, whatever its scores are so far. */
import type { Budget, StopReason } from "../index.ts";
import { findingsOf, type Result } from "../evals/internal.ts";
import { limitReached } from "../runs/internal.ts";
import { EXIT } from "./io.ts";

export interface Ending {
  readonly exitCode: number;
  /** The fields that every command's JSON has. */
  readonly json: object;
  readonly message?: string;
}

const NEXT_STEPS: Partial<Record<StopReason, string>> = {
  max_tokens: "Raise --max-tokens",
  max_cost: "Raise --max-cost",
};

interface Circumstances {
  readonly budget: Budget;
  readonly isInterrupted: boolean;
  readonly isFresh: boolean;
}

export function endingOf(results: readonly Result[], { budget, isInterrupted, isFresh }: Circumstances): Ending {
  const reports = results.map(({ report }) => report);
  if (reports.every(({ isComplete }) => isComplete)) {
    const missed = results.flatMap((result) => findingsOf(result, reports[0]!)).filter(({ isMissed }) => isMissed);
    if (missed.length === 0) return { exitCode: EXIT.done, json: { status: "done" } };
    const names = [...new Set(missed.map(({ name }) => name))].join("; ");
    return failed(EXIT.goalMissed, "eval_missed", `The eval did not pass: ${names}.`);
  }

  const again = `the same command${isFresh ? " without --fresh" : ""} goes on where this one stopped`;
  if (isInterrupted) return stopped(EXIT.interrupted, "cancelled", `Interrupted. The trials are stored, and ${again}.`);
  const isOutOfTime = budget.elapsedMs >= (budget.limits.maxTimeMs ?? Infinity);
  const limit = limitReached(budget.limits, budget.usage) ?? (isOutOfTime ? "max_time" : undefined);
  if (limit) {
    const next = NEXT_STEPS[limit] ?? "Raise the eval's `budget`";
    return stopped(EXIT.goalMissed, limit, `The budget ran out before the eval was complete. ${next}, and ${again}.`);
  }
  const message = `The eval is not complete, as a model gave no answer or no verdict. Once it does, ${again}.`;
  return failed(EXIT.serviceFailed, "eval_incomplete", message);
}

function failed(exitCode: number, code: string, message: string): Ending {
  return { exitCode, json: { status: "failed", error: { code, message } }, message };
}

function stopped(exitCode: number, reason: StopReason, message: string): Ending {
  return { exitCode, json: { status: "stopped", reason }, message };
}
