/** One tool call: its check, its approval and its step. */
import { stackFrames } from "../core/errors.ts";
import { abandonable } from "../util/abort.ts";
import { argumentsEdited, UNCERTAIN } from "../core/call-prompts.ts";
import { toolCanAct } from "../core/cannot-act.ts";
import type { Context } from "../core/context.ts";
import { type Json, type JsonObject, jsonOrText } from "../util/json.ts";
import { errorResult, type ToolCall, type ToolMessage, userMessage } from "../core/message.ts";
import type { Checked } from "../core/schema.ts";
import { fit } from "../core/tool-result.ts";
import { checkCall, invoke, MAX_OUTPUT_CHARS, needsApproval, type ValidCall } from "../core/toolset.ts";
import { noteApproved } from "../journal/ask-first.ts";
import { createContext } from "../journal/context.ts";
import type { CallFacts, EntryOf } from "../journal/entry.ts";
import { approvalName, callName } from "../journal/keys.ts";
import { factsInWords } from "../journal/older-formats.ts";
import type { PastStep } from "../journal/past.ts";
import type { Scope } from "../journal/scope.ts";
import { step } from "../journal/step.ts";
import { signatureOf } from "../sessions/open-calls.ts";
import { redactMessage, redactText } from "../core/redaction.ts";
import { hideSecrets } from "../core/secrets.ts";
import { keyMissing } from "../journal/masking.ts";
import type { CallOrder } from "./call-order.ts";
import { waitingForClient } from "./client-tools.ts";
import { handoffTarget } from "./handoffs.ts";
import type { LoopState } from "./loop-state.ts";
import { CUT_OFF } from "./prompts.ts";
import { askForApproval } from "./approval.ts";
import { keepingShown, parsedIfOther, shownArguments } from "./parsed-arguments.ts";
import { checkInnerAnswer, holdsInnerAnswer } from "./inner-answer.ts";

/** One of a reply's calls on its way to a result. */
export interface Slot {
  readonly call: ToolCall;
  readonly number: number;
  /** Its place in the run. */
  readonly key: string;
  readonly isCutOff: boolean;
  /** The order of the reply's calls, if it has several. */
  readonly order: CallOrder | undefined;
  /** How far it has come, which decides what the model is told if the run ends now. It never goes back from the last. */
  progress: "not_run" | "awaiting_person" | "may_have_acted";
  /** The calls that were parsed for its hooks, so that the tool gets the very values that those saw. */
  parsed?: Map<string, Checked<ValidCall<never>>>;
  result?: ToolMessage;
  /** Where its tool has thrown, if that was in this process. */
  stack?: readonly string[];
  /** Set if a step has stored the result. */
  stepKey?: string;
}

/** One try at a slot's call: the model's own, or one that a hook has passed on. `number` is for its keys. */
export interface Try<Deps> {
  readonly slot: Slot;
  readonly call: ToolCall;
  readonly number: number;
  readonly state: LoopState<Deps>;
  /** Is given the call as a person has edited it, before that runs. It throws to keep the call from running. */
  readonly onEdit?: (edited: ToolCall) => void;
  /** `call` is a person's edit, so it has its approval already. */
  readonly isEdited?: boolean;
}

export interface Tried {
  readonly result: ToolMessage;
  readonly facts: CallFacts;
  /** A call that a person has denied never becomes a step. */
  readonly isStep: boolean;
}

/** A try, with what an earlier process has stored of it. */
interface Known<Deps> extends Try<Deps> {
  readonly scope: Scope;
  readonly past: PastStep | undefined;
  /** An earlier process began it. Whatever has changed since, the model is never told that it did not run. */
  readonly wasBegun: boolean;
  /** An earlier process asked a person about it. */
  readonly wasAsked: boolean;
}

/** A call as it is to run, or to be refused. */
interface Ready<Deps> {
  readonly call: ToolCall;
  readonly checked: Checked<ValidCall<Deps>>;
  readonly isEdited: boolean;
}

export async function runCall<Deps>(scope: Scope, given: Try<Deps>): Promise<Tried> {
  const { slot, call, number, isEdited = false } = given;
  const past = scope.env.run.journal?.past.steps.get(scope.keyOf(callName(number)));
  const wasBegun = past !== undefined && !past.start.refused && !slot.isCutOff;
  const known: Known<Deps> = { ...given, scope, past, wasBegun, wasAsked: scope.has(approvalName(number)) };
  if (wasBegun) slot.progress = "may_have_acted";

  const proposed: Ready<Deps> = { call, checked: await check(known, call), isEdited };
  const mustAsk =
    !isEdited && (known.wasAsked || (mayNeedApproval(known, proposed) && (await needsPerson(known, proposed))));
  if (!mustAsk && !isEdited) return runAsStep(known, proposed);

  const approved = mustAsk ? await askPerson(known, proposed) : proposed;
  if ("result" in approved) return approved;
  noteApproval(known, approved);
  return runAsStep(known, approved);
}

function check<Deps>(known: Known<Deps>, call: ToolCall): Checked<ValidCall<Deps>> | Promise<Checked<ValidCall<Deps>>> {
  const { scope, slot, state, wasAsked, wasBegun, isEdited } = known;
  if (slot.isCutOff) return { ok: false, error: CUT_OFF };
  const wasAccepted = wasAsked || wasBegun;
  const standing = scope.env.run.journal?.standingCalls;
  const stands = ({ name, arguments: given }: ToolCall): string | undefined =>
    standing?.get(signatureOf(name, jsonOrText(given)));
  // A hook may have changed the model's call.
  const repeat = standing?.size && !wasAccepted && !isEdited && (stands(call) ?? stands(slot.call));
  if (repeat) return { ok: false, error: repeat };
  // `parseForHooks` has checked it with this agent's tools.
  const parsed = slot.parsed?.get(call.name + call.arguments) as Checked<ValidCall<Deps>> | undefined;
  if (parsed) return parsed;
  // A call that has already been accepted once keeps its rounded numbers, as that is what a person saw.
  return abandonable(checkCall(state.agent.tools, call, { allowsRounding: wasAccepted }), scope.signal);
}

export function keepParsed<Deps>(slot: Slot, { call, checked }: Omit<Ready<Deps>, "isEdited">): void {
  (slot.parsed ??= new Map()).set(call.name + call.arguments, checked);
}

export async function parseForHooks<Deps>(
  scope: Scope,
  { slot, call, state }: Omit<Try<Deps>, "number">,
): Promise<Json> {
  const key = call.name + call.arguments;
  const checked = slot.parsed?.get(key) ?? (await abandonable(checkCall(state.agent.tools, call), scope.signal));
  if (checked.ok) keepParsed<never>(slot, { call, checked });
  return shownArguments<never>(call, checked);
}

/** Whether the tool's code would be entered now, and has a rule about approval or is in a fork that asks first. */
function mayNeedApproval<Deps>({ scope, past }: Known<Deps>, { checked }: Ready<Deps>): boolean {
  if (!checked.ok) return false;
  const { tool } = checked.value;
  if (!tool.needsApproval && !asksFirst(scope, checked)) return false;
  if (!past) return true;
  if (past.end?.type === "finished") return false;
  return past.start.refused === true || past.end?.type === "suspended" || tool.onCrash === "rerun";
}

function asksFirst<Deps>(scope: Scope, checked: Checked<ValidCall<Deps>>): boolean {
  return scope.env.run.journal?.past.header.asksFirst === true && checked.ok && toolCanAct(checked.value.tool);
}

async function needsPerson<Deps>(
  { scope, slot, number, state }: Known<Deps>,
  { call, checked }: Ready<Deps>,
): Promise<boolean> {
  // The rule may take its time, and nobody waits behind a call that may be waiting for a person.
  slot.order?.pass(slot.number);
  if (asksFirst(scope, checked)) return true;
  return (
    checked.ok && needsApproval(checked.value, createContext(scope.child(approvalName(number)), state.deps, call.id))
  );
}

/** Pauses until a person has answered. Gives the call as they have approved it, or the result of their denial. */
async function askPerson<Deps>(known: Known<Deps>, proposed: Ready<Deps>): Promise<Ready<Deps> | Tried> {
  const { scope, slot, number, wasBegun, onEdit } = known;
  const { call } = proposed;
  const key = approvalName(number);
  if (!scope.env.run.journal?.past.answers.has(scope.keyOf(key))) slot.order?.pass(slot.number);
  if (slot.progress === "not_run") slot.progress = "awaiting_person";

  const isOver = known.past?.end?.type === "finished";
  const verdict = await askForApproval(scope, { ...proposed, key, isOver, check: (each) => check(known, each) });
  if (verdict.type === "denied") {
    const result = redactMessage(scope.env.redactors, errorResult(call, wasBegun ? UNCERTAIN : verdict.why));
    return { result, facts: wasBegun ? { isUncertain: true } : {}, isStep: false };
  }
  if (slot.progress === "awaiting_person") slot.progress = "not_run";
  if (verdict.type === "approved") return { ...proposed, checked: verdict.checked };
  keepParsed(slot, verdict);
  onEdit?.(verdict.call);
  return { call: verdict.call, checked: verdict.checked, isEdited: true };
}

/** An approval covers the steps inside the call. A check of new code is told of an approved call that could not run. */
function noteApproval<Deps>({ scope, number, past, wasBegun }: Known<Deps>, { checked }: Ready<Deps>): void {
  if (asksFirst(scope, checked)) noteApproved(scope, callName(number));
  const isStillToRun = !wasBegun && past?.end?.type !== "finished";
  if (!checked.ok && isStillToRun)
    scope.env.run.intercept?.watcher?.refused(scope.keyOf(approvalName(number)), checked.error);
}

async function runAsStep<Deps>(known: Known<Deps>, ready: Ready<Deps>): Promise<Tried> {
  const { scope, slot, number, past, wasBegun } = known;
  const { call } = ready;
  const checked = past?.start.parsed === undefined ? ready.checked : keepingShown(ready.checked, past.start.parsed);
  const { order } = slot;
  // Where calls run one at a time, this one waits with an earlier one that has paused.
  const heldBy = past?.end?.type === "finished" ? undefined : order?.heldBy;
  if (heldBy) throw scope.raise(heldBy.status === "paused" ? { status: "paused", waits: [] } : heldBy);

  const onCrash = checked.ok ? checked.value.tool.onCrash : "rerun";
  if (wasBegun && onCrash === "ask") order?.pass(slot.number);
  const mayAct = checked.ok && toolCanAct(checked.value.tool);
  const masked = past?.end?.type === "finished" ? undefined : scope.env.run.journal?.masking.missingIn(call.arguments);
  const error = masked && keyMissing(masked, `The call of "${call.name}"`);
  if (error) throw scope.raise({ status: "failed", error });
  let facts = recordedFacts(past);
  const record = (inner: Scope, result: ToolMessage, isUncertain: boolean): ToolMessage => {
    facts = inner.facts = factsOf(known, ready, { result, isUncertain });
    return result;
  };
  const spec = {
    key: callName(number),
    kind: "tool",
    name: call.name,
    input: scope.env.run.journal && storedArguments(call, past),
    parsed: scope.env.run.journal && parsedIfOther(call, checked),
    onCrash,
    refused: checked.ok || wasBegun ? undefined : true,
    cannotAct: checked.ok && !mayAct ? true : undefined,
    mayAct,
    alwaysNeedsApproval: checked.ok && checked.value.tool.needsApproval === true,
    uncertain: (inner: Scope) => record(inner, errorResult(call, UNCERTAIN), true),
  } as const;
  const result = await step(scope, spec, async (inner) => {
    const turn = order?.turnOf(slot.number);
    if (turn) await turn;
    order?.pass(slot.number);
    if (checked.ok) return record(inner, await enterTool(inner, known, { ...ready, valid: checked.value }), false);
    return record(inner, forModel(known, ready, errorResult(call, wasBegun ? UNCERTAIN : checked.error)), wasBegun);
  });
  return { result, facts: facts ?? {}, isStep: true };
}

async function enterTool<Deps>(
  inner: Scope,
  known: Known<Deps>,
  ready: Ready<Deps> & { valid: ValidCall<Deps> },
): Promise<ToolMessage> {
  const { agent, deps } = known.state;
  known.slot.progress = "may_have_acted";
  const contextFor = (signal: AbortSignal): Context<Deps> =>
    createContext(signal === inner.signal ? inner : inner.branch(inner.frame, signal), deps, ready.call.id);
  // Long output is cut once it has been redacted, as no pattern would match what a cut leaves of a secret.
  const redacts = inner.env.redactors.length > 0;
  const limits = redacts ? { ...agent.toolLimits, maxOutputChars: Infinity } : agent.toolLimits;
  const valid = ready.valid.tool.runsOn === "client" ? waitingForClient(inner, known.state, ready.valid) : ready.valid;
  const onThrow = (error: unknown): void => {
    // A line of an error's message can pass for a frame.
    known.slot.stack = stackFrames(error)?.map((frame) => hideSecrets(redactText(inner.env.redactors, frame)));
  };
  let given = await invoke(valid, { signal: inner.signal, contextFor, limits, onThrow });
  if (holdsInnerAnswer(inner, known.state, ready.call)) given = await checkInnerAnswer(inner, known.state, given);
  const result = forModel(known, ready, given);
  return redacts
    ? { ...result, content: fit(result.content, agent.toolLimits?.maxOutputChars ?? MAX_OUTPUT_CHARS) }
    : result;
}

/** The result as the model gets it: after a note on any edit, and redacted. */
function forModel<Deps>({ scope }: Known<Deps>, { call, isEdited }: Ready<Deps>, result: ToolMessage): ToolMessage {
  const content = isEdited && [...userMessage(argumentsEdited(call.arguments)).content, ...result.content];
  return redactMessage(scope.env.redactors, content ? { ...result, content } : result);
}

function factsOf<Deps>(
  { state }: Known<Deps>,
  { call, isEdited }: Ready<Deps>,
  { result, isUncertain }: { result: ToolMessage; isUncertain: boolean },
): CallFacts {
  return {
    // A person's edit is a JSON object.
    edited: isEdited ? (jsonOrText(call.arguments) as JsonObject) : undefined,
    isUncertain: isUncertain || undefined,
    handoff: result.isError ? undefined : handoffTarget(state.agent, call)?.name,
  };
}

function recordedFacts(past: PastStep | undefined): CallFacts | undefined {
  // A step's end is one of the run's entries.
  return past?.end?.type === "finished" ? (past.end.facts ?? factsInWords(past.end as EntryOf<"finished">)) : undefined;
}

/** Format 1 stored `null` for a number such as 1e999, where the text is stored now. */
function storedArguments(call: ToolCall, past: PastStep | undefined): Json | undefined {
  const value = jsonOrText(call.arguments);
  return past && typeof value === "string" ? past.start.input : value;
}
