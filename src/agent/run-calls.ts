import { AWAITING_PERSON, NOT_RUN, UNCERTAIN, WITHDRAWN } from "../core/call-prompts.ts";
import { type AssistantMessage, errorResult, type ToolCall } from "../core/message.ts";
import { Frame, type Halt } from "../journal/frame.ts";
import { approvalName, callName } from "../journal/keys.ts";
import { parallel } from "../journal/parallel.ts";
import type { Scope } from "../journal/scope.ts";
import { waitingResult } from "../views/call-state.ts";
import { CallOrder } from "./call-order.ts";
import { runThroughHooks } from "./hooked-call.ts";
import { hasHook } from "./hooks.ts";
import type { Inbox } from "./inbox.ts";
import type { LoopState } from "./loop-state.ts";
import { runCall, type Slot } from "./run-call.ts";

/** What the model is told of a call that its run has ended without. */
const UNFINISHED = { not_run: NOT_RUN, awaiting_person: AWAITING_PERSON, may_have_acted: UNCERTAIN };

/**
 * Runs a reply's calls side by side. However that ends, each call gets exactly one result, in call order.
 * Gives the calls that succeeded.
 */
export async function runCalls<Deps>(
  turn: Scope,
  { toolCalls, finish }: AssistantMessage & { toolCalls: readonly ToolCall[] },
  { state, inbox }: { state: LoopState<Deps>; inbox: Inbox<Deps> | undefined },
): Promise<ToolCall[]> {
  const { tools, toolLimits } = state.agent;
  const isSequential = toolCalls.some(({ name }) => tools.get(name)?.sequential);
  const maxConcurrent = isSequential ? 1 : (toolLimits?.maxConcurrent ?? 8);
  const order = toolCalls.length > 1 ? new CallOrder() : undefined;
  // The last call of a cut reply may parse and still be incomplete: `{}` is what is left of any arguments.
  const wasCut = finish === "length" || finish === "content_filter";
  const slots = toolCalls.map((call, index): Slot => {
    const number = index + 1;
    const isCutOff = wasCut && number === toolCalls.length;
    return { call, number, key: turn.keyOf(callName(number)), isCutOff, order, progress: "not_run" };
  });
  const runInOrder = (slot: Slot, scope: Scope): Promise<void> =>
    fillSlot(scope, slot, state).finally(() => {
      order?.pass(slot.number);
      if (order && maxConcurrent === 1 && scope.frame.halt) order.heldBy ??= scope.frame.halt;
    });
  const branches = slots.map(
    (slot) => (scope: Scope) => (order ? runInOrder(slot, scope) : fillSlot(scope, slot, state)),
  );
  const runAll = (scope: Scope): Promise<unknown> => parallel(scope, branches, maxConcurrent);
  let left: readonly Slot[] = [];
  try {
    if (inbox) left = await runOrLeaveWaiting(turn, runAll, (halt) => inbox.leaveWaiting(slots, halt));
    else await runAll(turn);
  } finally {
    // If the run pauses here, its session may go on without it.
    const isPausing = inbox !== undefined && turn.frame.halt?.status === "paused" && !turn.signal.aborted;
    const waiting = isPausing ? slots.filter(({ result }) => !result) : left;
    if (isPausing) state.conversation.waiting = waiting.map(({ key }) => key);
    for (const slot of slots) {
      const { call, result, progress, stepKey } = slot;
      if (waiting.includes(slot)) state.conversation.add(waitingResult(call));
      else state.conversation.add(result ?? errorResult(call, UNFINISHED[progress]), stepKey);
    }
  }
  return slots.filter((slot) => !slot.result?.isError && !left.includes(slot)).map(({ call }) => call);
}

/** The calls get a frame of their own, so that a pause in them need not halt the run. */
async function runOrLeaveWaiting(
  turn: Scope,
  runAll: (scope: Scope) => Promise<unknown>,
  leaveWaiting: (halt: Halt | undefined) => Promise<readonly Slot[]>,
): Promise<readonly Slot[]> {
  const frame = new Frame();
  const failure = await runAll(turn.branch(frame)).then(
    () => undefined,
    (error: unknown) => ({ error }),
  );
  const hasFailed = failure && !frame.halt && !turn.signal.aborted;
  const waiting = hasFailed ? [] : await leaveWaiting(frame.halt);
  if (!failure || waiting.length > 0) return waiting;
  if (frame.halt) turn.frame.raise(frame.halt);
  turn.frame.interrupted ||= frame.interrupted;
  throw failure.error;
}

async function fillSlot<Deps>(scope: Scope, slot: Slot, state: LoopState<Deps>): Promise<void> {
  const { call, number, key } = slot;
  const { journal } = scope.env.run;
  const past = journal?.past.steps.get(key);
  const isLive = past?.end?.type !== "finished";
  if (isLive && journal?.past.withdrawnCalls.has(key)) {
    slot.result = errorResult(call, WITHDRAWN);
    return;
  }
  if (isLive) scope.emit({ type: "tool_call", key, call });
  // A call that has begun goes on with hooks or without, as it began, whichever extensions there are now.
  const hasBegun = past !== undefined || scope.has(approvalName(number));
  const isHooked = hasBegun ? past?.start.hooked : !slot.isCutOff && hasHook(state.agent.extensions, "tool");
  if (isHooked) {
    slot.result = await runThroughHooks(scope, slot, state);
    slot.stepKey = key;
  } else {
    const { result, isStep } = await runCall(scope, { slot, call, number, state });
    slot.result = result;
    if (isStep) slot.stepKey = key;
  }
  const { result, stack } = slot;
  if (isLive) scope.emit({ type: "tool_result", key, call, result, ...(result.isError && stack && { stack }) });
}
