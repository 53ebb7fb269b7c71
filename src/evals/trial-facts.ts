/** Reads from a trial's records what its agent did. */
import { extractText, parseMessage, type RecordedError, type RunRecord, type RunUsage } from "../index.ts";
import { jsonOrText, parseReply } from "../core/internal.ts";
import { addUsage, NO_USAGE } from "../runs/internal.ts";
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
  const calls = new Map<string, CalledTool>();
  const outages = new Map<string, RecordedError>();
  let usage = NO_USAGE;
  let durationMs = 0;
  for (const [index, record] of records.entries()) {
    const isUsers = "key" in record && record.key.startsWith(USER_STEPS);
    if (record.type !== "run_resume" && !isUsers)
      durationMs += Math.max(0, record.at - (records[index - 1] ?? record).at);
    if (record.type !== "step_end") continue;
    const { key, status, value, error } = record;
    const turn = /^(.*turn-\d+)\/model(-\d+)?$/.exec(key)?.[1];
    if (turn && error && isOutage(error)) outages.set(turn, error);
    if (turn && status === "finished") outages.delete(turn);
    if (isUsers) continue;
    if (record.usage) usage = addUsage(usage, record.usage);
    if (status !== "finished") continue;

    for (const [at, { name, arguments: json }] of (turn ? (parseReply(value).toolCalls ?? []) : []).entries()) {
      calls.set(`${turn}/tool-${at + 1}`, { name, arguments: jsonOrText(json) });
    }
    const call = calls.get(key);
    const result = call && parseMessage(value);
    if (call && result?.role === "tool")
      calls.set(key, { ...call, output: extractText(result), isError: result.isError === true });
  }
  return { toolCalls: [...calls.values()], usage, durationMs, outage: [...outages.values()][0] };
}
