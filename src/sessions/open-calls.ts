/** The calls that a session has gone on without, as the store has them now. */
import { isRecord, type Json, jsonOrText } from "../util/json.ts";
import { extractText, type ToolCall } from "../core/message.ts";
import type { Wait } from "../core/outcome.ts";
import type { Backend, RunRow } from "../journal/backend.ts";
import { deliver } from "../journal/journal.ts";
import { Masking } from "../journal/masking.ts";
import { finalResult } from "../views/call-state.ts";
import { hasEnded } from "../views/changes.ts";
import { cancelRun } from "./endings.ts";
import { hasResult, UNDER_WAY, waitsFor } from "./prompts.ts";
import { StoredRun } from "./stored-run.ts";

export interface OpenCall {
  readonly runId: string;
  readonly key: string;
  readonly made: ToolCall;
  readonly waits: readonly Wait[];
  /** How it stands, in words that follow its name. */
  readonly state: string;
}

/** Oldest first. `rows` are unfinished runs of one session. `withHolder` adds the calls of the run that nobody has spoken after. */
export async function readOpenCalls(
  backend: Backend,
  rows: readonly RunRow[],
  { withHolder = false } = {},
): Promise<OpenCall[]> {
  const open: OpenCall[] = [];
  for (const row of rows.filter(({ kind }) => kind === "agent")) {
    const run = await StoredRun.read(backend, row);
    if (!run) continue;
    for (const call of withHolder ? run.outstandingCalls : run.untoldCalls) {
      const { key, made } = call;
      if (!made) continue;
      const waits = hasEnded(call) ? [] : run.fold.waitsOf(call).map(({ wait }) => wait);
      const state = hasEnded(call)
        ? hasResult(extractText(finalResult(call, made)))
        : waits.map(waitsFor).join(", and ") || UNDER_WAY;
      open.push({ runId: row.id, key, made, waits, state });
    }
  }
  return open;
}

/** Two calls have the same one if they have the same tool and arguments, in any order of the fields. */
export function signatureOf(name: string, input: Json): string {
  const inOrder = (_key: string, value: unknown): unknown =>
    isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  return JSON.stringify([name, input ?? {}], inOrder);
}

/** Those of the call itself, and of the calls inside it that wait for approval. */
export function signaturesOf({ made, waits }: OpenCall): string[] {
  const asked = waits.flatMap((wait) => (wait.kind === "approval" ? signatureOf(wait.name, wait.arguments) : []));
  return [signatureOf(made.name, jsonOrText(made.arguments)), ...asked];
}

/** Ends a call's waits so that it does nothing more. Says `false` if one of them has been answered first. */
export async function withdrawCall(backend: Backend, call: OpenCall, { byRun }: { byRun: string }): Promise<boolean> {
  const { runId, key: withdraws, waits } = call;
  const hold = { backend, runId, masking: new Masking() };
  for (const { id: key, kind } of waits) {
    const decision = kind === "approval" ? { approved: false, reason: "It was withdrawn." } : undefined;
    if ((await deliver(hold, { key, decision, withdraws })).withdraws === undefined) return false;
  }
  // A run that waited for nothing else is over, and needs no runner to find that out.
  const run = runId === byRun ? undefined : await StoredRun.read(backend, await backend.run(runId));
  if (run?.outstandingCalls.every(({ status }) => status === "withdrawn")) await cancelRun(backend, runId);
  return waits.length > 0;
}
