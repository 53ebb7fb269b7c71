/** Reads from a trial's records what its agent did. */
import { extractText, type RecordedError, type RunRecord, type RunUsage } from "../index.ts";
import { jsonOrText } from "../util/index.ts";
import { addUsage, NO_USAGE } from "../runs/internal.ts";
import { type Call, RunFold } from "../views/internal.ts";
import { isOutage } from "./outage.ts";
import type { CalledTool } from "./scorer.ts";
import { USER_STEPS } from "./trial-program.ts";

export interface TrialFacts {
  readonly toolCalls: readonly CalledTool[];
  readonly usage: RunUsage;
  /** Without the time between a kill or a pause and the resume. */
  readonly durationMs: number;
  /** A model call at some depth that was lost to its provider, and that no fallback or later try made up for. */
  readonly outage: RecordedError | undefined;
}

export function factsOf(records: readonly RunRecord[]): TrialFacts {
  const fold = RunFold.of("", records);
  const isUsers = (step: object): boolean => "key" in step && String(step.key).startsWith(USER_STEPS);
  let usage = NO_USAGE;
  let durationMs = 0;
  for (const [index, record] of records.entries()) {
    if (isUsers(record)) continue;
    if (record.type !== "run_resume") durationMs += Math.max(0, record.at - (records[index - 1] ?? record).at);
    if (record.type === "step_end" && record.usage) usage = addUsage(usage, record.usage);
  }
  const toolCalls = [...fold.calls.values()].filter((call) => !isUsers(call)).flatMap(calledTool);
  const outage = [...fold.turns.values()].find(({ error }) => error && isOutage(error))?.error;
  return { toolCalls, usage, durationMs, outage };
}

function calledTool({ made, result }: Call): CalledTool[] {
  if (!made) return [];
  const called = { name: made.name, arguments: jsonOrText(made.arguments) };
  return [result ? { ...called, output: extractText(result), isError: result.isError === true } : called];
}
