/** The calls that a session has gone on without, as the store has them now. */
import { isRecord, type Json, jsonOrText } from "../util/json.ts";
import { extractText, type ToolCall } from "../core/message.ts";
import type { Wait } from "../core/outcome.ts";
import type { Backend, RunRow } from "../journal/backend.ts";
import { isApproval } from "../journal/decision.ts";
import { isDriven } from "../journal/driver.ts";
import { deliver } from "../journal/journal.ts";
import { outermostCallOf, turnStepOf } from "../journal/keys.ts";
import { Masking } from "../journal/masking.ts";
import { finalResult } from "../views/call-state.ts";
import { type Call, hasEnded, mayHaveActed } from "../views/changes.ts";
import { COLLECT, type RunFold } from "../views/run-fold.ts";
import { cancelRun } from "./endings.ts";
import { describeCall, hasResult, HELD, madeInside, UNDER_WAY, waitsFor } from "./prompts.ts";
import { StoredRun } from "./stored-run.ts";

export interface OpenCall {
  readonly runId: string;
  /** When its run was opened, which tells that from a new run with the same id after an erasure. */
  readonly openedAt: number;
  readonly key: string;
  readonly made: ToolCall;
  readonly waits: readonly Wait[];
  /** How it stands, in words that follow its name. */
  readonly state: string;
  /** The calls inside it that may have acted, or that a person has approved. */
  readonly inner: readonly Call[];
  /** Those of the calls inside it that wait for approval, as the model wrote them. */
  readonly asking: readonly ToolCall[];
  /** The keys of the calls that have not begun because they come after this one. */
  readonly held: readonly string[];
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
      const inner = madeOrApproved(run.fold, call);
      const asking = hasEnded(call) ? [] : run.fold.waitsOf(call).flatMap((each) => each.call?.made ?? []);
      const held = waits.length > 0 ? heldBehind(run.fold, call) : [];
      const idle = open.some((each) => each.runId === row.id && each.held.includes(key)) ? HELD : UNDER_WAY;
      const state = hasEnded(call)
        ? hasResult(extractText(finalResult(call, made)))
        : (waits.map(waitsFor).join(", and ") || idle) +
          madeInside(inner.map((each) => describeCall(each.name, each.input)));
      open.push({ runId: row.id, openedAt: run.past.header.at, key, made, waits, state, inner, asking, held });
    }
  }
  return open;
}

function madeOrApproved(fold: RunFold, around: Pick<Call, "key">): Call[] {
  const approved = new Set([...fold.waits.values()].map(({ call, decision }) => isApproval(decision) && call));
  return fold.callsInside(around).filter((each) => mayHaveActed(each) || approved.has(each));
}

/** Where calls run side by side, a paused run has none that has neither begun nor asked anybody. */
function heldBehind(fold: RunFold, call: Call): string[] {
  const turn = fold.turns.get(turnStepOf(call.key)?.turn ?? "");
  if (!turn || !fold.ending) return [];
  const calls = fold.callsOf(turn);
  const asking = new Set([...fold.waits.keys()].map(outermostCallOf));
  const later = calls.slice(calls.indexOf(call) + 1);
  const held = later.filter((each) => !hasEnded(each) && !each.hasBegun && !asking.has(each.key));
  return held.flatMap(({ key, name }) => (name === COLLECT ? [] : key));
}

/** Two calls have the same one if they have the same tool and arguments, in any order of the fields. */
export function signatureOf(name: string, input: Json): string {
  const inOrder = (_key: string, value: unknown): unknown =>
    isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  return JSON.stringify([name, input ?? {}], inOrder);
}

/** Those of the call itself, and of the calls inside it that wait for approval. A child's id means nothing in another run. */
export function signaturesOf({ made, asking }: OpenCall): string[] {
  const calls = made.name === COLLECT ? asking : [made, ...asking];
  return calls.map(({ name, arguments: written }) => signatureOf(name, jsonOrText(written)));
}

/** Ends a call's waits so that it does nothing more. Says `false` if an answer has come first. */
export async function withdrawCall(backend: Backend, call: OpenCall, { byRun }: { byRun: string }): Promise<boolean> {
  const { runId, openedAt, key: withdraws, waits, held } = call;
  const hold = { backend, runId, masking: new Masking() };
  for (const [index, { id: key, kind }] of waits.entries()) {
    const decision = kind === "approval" ? { approved: false, reason: "It was withdrawn." } : undefined;
    const stored = await deliver(hold, { key, decision, withdraws, held }, { openedAt });
    // The first answer that withdraws the call settles it, whatever becomes of its other waits.
    if (index === 0 && stored.withdraws === undefined) return false;
  }
  // A run that waited for nothing else is over, and needs no runner to find that out.
  const run = runId === byRun ? undefined : await StoredRun.read(backend, await backend.run(runId));
  if (run?.outstandingCalls.every(({ status }) => status === "withdrawn")) await cancelRun(backend, runId);
  return waits.length > 0;
}

/** The calls inside a withdrawn one that are not undone. One that is only approved will never run, unless its run is at work. */
export async function madeBeforeWithdrawal(backend: Backend, { runId, key, inner }: OpenCall): Promise<Call[]> {
  const run = await StoredRun.read(backend, await backend.run(runId));
  if (!run) return [];
  // The work of a team's child no longer counts as inside the call, now that this has ended.
  const known = inner.flatMap((each) => run.fold.calls.get(each.key) ?? []);
  const calls = new Set([...known, ...madeOrApproved(run.fold, { key })]);
  const isAtWork = run.row.status === "running" && isDriven(run.row);
  return [...calls].filter((each) => isAtWork || mayHaveActed(each));
}
