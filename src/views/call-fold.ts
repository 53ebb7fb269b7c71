/** The part of the fold that follows a run's calls and waits, at any depth. */
import { EXPIRED } from "../core/call-prompts.ts";
import { jsonOrText } from "../util/json.ts";
import { errorResult, type ToolCall, userMessage } from "../core/message.ts";
import type { Wait } from "../core/outcome.ts";
import { parseMessage } from "../core/parse-message.ts";
import type { KeptCall } from "../journal/entry.ts";
import { callKey, callOfStep, isOwnApproval, stepOfWait } from "../journal/keys.ts";
import { enclosing } from "../journal/past.ts";
import type { RunRecord } from "../journal/records.ts";
import { type Call, type ChangeBody, type FoldedWait, hasEnded } from "./changes.ts";

type RecordOf<Type> = Extract<RunRecord, { type: Type }>;

const INNER_FAILED = "The call failed, or was interrupted.";

const STATUS_AFTER = {
  finished: "finished",
  failed: "failed",
  suspended: "paused",
  interrupted: "interrupted",
} as const;

export class CallFold {
  /** By key, in the order in which they were made. */
  readonly calls = new Map<string, Call>();
  readonly waits = new Map<string, FoldedWait>();
  /** The outermost agent's calls, and those of any depth that the run has paused for. */
  readonly #shownCalls = new Set<Call>();
  readonly #shownWaits = new Set<FoldedWait>();
  readonly #usedIds = new Set<string>();

  /** The calls that were shown and have no result. */
  get unfinished(): Call[] {
    return [...this.#shownCalls].filter((call) => !hasEnded(call));
  }

  /** The waits that the run has paused on, and that have not ended. */
  get shownWaits(): FoldedWait[] {
    return [...this.#shownWaits].filter(({ isOpen }) => isOpen);
  }

  /** The first `count` calls of a turn. */
  of(turn: string, count: number): Call[] {
    return Array.from({ length: count }, (_, index) => this.calls.get(callKey(turn, index + 1)) ?? []).flat();
  }

  addCalls(turn: string, made: readonly ToolCall[], { isShown }: { isShown: boolean }): ChangeBody[] {
    return made.flatMap((each, index) => {
      const key = callKey(turn, index + 1);
      if (isShown) return { type: "call", call: { ...this.addShown(key, each) } };
      this.#add({ key, id: key, made: each, name: each.name, input: jsonOrText(each.arguments) });
      return [];
    });
  }

  /** A call of the outermost agent keeps the model's id for it, unless an earlier one has that. */
  addShown(key: string, made: ToolCall): Call {
    const id = this.#usedIds.has(made.id) ? key : made.id;
    const call = this.#add({ key, id, made, name: made.name, input: jsonOrText(made.arguments) });
    this.#usedIds.add(id);
    this.#shownCalls.add(call);
    return call;
  }

  /** Calls from before a rewind are shown as they ended. They are not this run's own. */
  showKept(kept: readonly KeptCall[]): ChangeBody[] {
    return kept.flatMap((each, index) => {
      if (each.wasShown) return [];
      const hidden = each.isInner && { arguments: {}, edited: undefined, result: each.isError ? INNER_FAILED : "null" };
      const { name, arguments: written, edited, result: text, isError } = { ...each, ...hidden };
      const key = `kept-${index + 1}`;
      const made = { id: key, name, arguments: JSON.stringify(written) };
      const result = isError
        ? errorResult(made, text)
        : ({ ...userMessage(text), role: "tool", toolCallId: key } as const);
      const call = { key, id: key, name, input: edited ?? written, hasBegun: true, hasSteps: false };
      return [
        { type: "call", call: { ...call, status: "running" } },
        { type: "result", call: { ...call, status: "finished", result } },
      ];
    });
  }

  startStep({ key, kind, hooked, cannotAct }: RecordOf<"step_start">): void {
    const call = kind === "tool" ? this.calls.get(callOfStep(key)) : this.calls.get(key);
    if (call) call.status = "running";
    if (call && !hooked && !cannotAct) call.hasBegun = true;
    for (const path of enclosing(key)) {
      const around = this.calls.get(path);
      if (around && around !== call) around.hasSteps = true;
    }
  }

  endStep({ key, status, value, facts }: RecordOf<"step_end">): ChangeBody[] {
    const call = this.calls.get(key);
    // The hooks round a call may wait after its tool has acted.
    const hooked = call ? undefined : this.calls.get(callOfStep(key));
    if (hooked?.hasBegun && status !== "suspended") hooked.hasSteps = true;
    if (!call) return [];
    call.status = STATUS_AFTER[status];
    const result = status === "finished" && call.made ? parseMessage(value) : undefined;
    if (result?.role === "tool") Object.assign(call, { result, facts, input: facts?.edited ?? call.input });
    return hasEnded(call) ? this.#resultOf(call) : [];
  }

  addWait(wait: Wait, askedAt: number): FoldedWait {
    const folded: FoldedWait = { wait, askedAt, isOpen: true };
    this.waits.set(wait.id, folded);
    if (wait.kind !== "approval" && wait.kind !== "rerun") return folded;
    const key = callOfStep(stepOfWait(wait.id));
    const asked = { name: wait.name, input: wait.arguments };
    folded.call = Object.assign(this.calls.get(key) ?? this.#add({ key, id: key, ...asked }), asked);
    // Only what may have acted is asked about again, and a graph's step has no card until then.
    if (wait.kind === "rerun") folded.call.hasBegun = true;
    return folded;
  }

  /** A wait is shown only when the run pauses on it, so one that ends in place never is. */
  pause(waits: readonly Wait[], at: number): ChangeBody[] {
    const added = waits
      .map((wait) => this.waits.get(wait.id) ?? this.addWait(wait, at))
      .filter((each) => each.isOpen && !this.#shownWaits.has(each));
    for (const each of added) {
      this.#shownWaits.add(each);
      if (each.call) this.#shownCalls.add(each.call);
    }
    return added.length > 0 ? [{ type: "waits", waits: added.map(copyOf) }] : [];
  }

  endWait(end: Pick<RecordOf<"wait_end">, "id" | "decision" | "by" | "withdraws" | "held">): ChangeBody[] {
    const { id, decision, by, withdraws, held = [] } = end;
    const folded = this.waits.get(id);
    if (!folded?.isOpen) return [];
    Object.assign(folded, { isOpen: false, decision, by });
    const { call, wait } = folded;
    const verdict = typeof decision === "object" ? decision : undefined;
    if (call && verdict?.arguments) call.input = verdict.arguments;
    const changes: ChangeBody[] = this.#shownWaits.has(folded) ? [{ type: "wait_end", ended: copyOf(folded) }] : [];

    // A call that is denied or withdrawn never gets a result from a step.
    const withdrawn = withdraws === undefined ? undefined : this.calls.get(withdraws);
    const isOpenCall = call && !hasEnded(call) && wait.kind === "approval" && call !== withdrawn;
    const hasExpired = decision === undefined && withdraws === undefined;
    if (isOpenCall && (hasExpired || verdict?.approved === false)) {
      Object.assign(call, { status: "denied", reason: hasExpired ? EXPIRED : verdict?.reason });
      changes.push(...this.#resultOf(call));
    } else if (isOpenCall && isOwnApproval(wait)) {
      // The card of a `context.approve` has no step that would end it.
      call.status = verdict ? "finished" : "withdrawn";
      changes.push(...this.#resultOf(call));
    }
    for (const each of [withdrawn, ...held.map((key) => this.calls.get(key))]) {
      if (!each || hasEnded(each)) continue;
      each.status = "withdrawn";
      changes.push(...this.#resultOf(each));
    }
    return changes;
  }

  #add(fields: Pick<Call, "key" | "id" | "made" | "name" | "input">): Call {
    const call: Call = { ...fields, status: "new", hasBegun: false, hasSteps: false };
    this.calls.set(call.key, call);
    return call;
  }

  /** A call's result is shown once. The hooks round a denied call still end their step after it. */
  #resultOf(call: Call): ChangeBody[] {
    return this.#shownCalls.delete(call) ? [{ type: "result", call: { ...call } }] : [];
  }
}

function copyOf(folded: FoldedWait): FoldedWait {
  return { ...folded, call: folded.call && { ...folded.call } };
}
