import { abandonable } from "../core/abort.ts";
import { type Json, tryParseJson } from "../core/json.ts";
import { type AssistantMessage, errorResult, type ToolCall, type ToolMessage } from "../core/message.ts";
import type { Checked } from "../core/schema.ts";
import { checkCall, invoke, needsApproval, type ValidCall } from "../core/toolset.ts";
import { createContext } from "../journal/context.ts";
import { isApproval } from "../journal/decision.ts";
import { parallel } from "../journal/parallel.ts";
import type { Scope } from "../journal/scope.ts";
import { step } from "../journal/step.ts";
import { wait } from "../journal/wait.ts";
import { AWAITING_PERSON, CUT_OFF, denied, NOT_RUN, UNCERTAIN } from "./prompts.ts";
import type { Task } from "./task.ts";

/** One call on its way to a result. */
interface Slot {
  readonly call: ToolCall;
  readonly number: number;
  readonly isCutOff: boolean;
  /** What the model is told if the run ends now. */
  fallback: string;
  result?: ToolMessage;
  stepKey?: string;
}

/** Runs a reply's calls side by side. However that ends, each call gets exactly one result, in call order. */
export async function runCalls<Deps>(
  turn: Scope,
  { toolCalls, finish }: AssistantMessage & { toolCalls: readonly ToolCall[] },
  task: Task<Deps>,
): Promise<void> {
  // The last call of a cut reply may parse and still be incomplete: `{}` is what is left of any arguments.
  const wasCut = finish === "length" || finish === "content_filter";
  const slots = toolCalls.map((call, index): Slot => {
    return { call, number: index + 1, isCutOff: wasCut && index === toolCalls.length - 1, fallback: NOT_RUN };
  });
  try {
    const tasks = slots.map((slot) => (scope: Scope) => runCall(scope, slot, task));
    await parallel(turn, tasks, task.agent.toolLimits?.maxConcurrent ?? 8);
  } finally {
    for (const { call, result, fallback, stepKey } of slots) {
      task.conversation.add(result ?? errorResult(call, fallback), stepKey);
    }
  }
}

async function runCall<Deps>(scope: Scope, slot: Slot, { agent, deps }: Task<Deps>): Promise<void> {
  const { call } = slot;
  const key = `tool-${slot.number}`;
  const past = scope.env.run.journal?.past.steps.get(scope.keyOf(key));
  const isLive = past?.end?.type !== "finished";
  if (past) slot.fallback = UNCERTAIN;
  if (isLive) scope.emit({ type: "tool_call", key: scope.keyOf(key), call });
  const checked: Checked<ValidCall<Deps>> = slot.isCutOff
    ? { ok: false, error: CUT_OFF }
    : await abandonable(checkCall(agent.tools, call), scope.signal);

  const approvalKey = `approval-${slot.number}`;
  const wasAsked = scope.has(approvalKey);
  const mustAsk = (valid: ValidCall<Deps>): Promise<boolean> =>
    needsApproval(valid, createContext(scope.child(approvalKey), deps));
  const wouldRun =
    !past || (isLive && checked.ok && (past.end?.type === "suspended" || checked.value.tool.onCrash === "rerun"));
  if (wasAsked || (wouldRun && checked.ok && checked.value.tool.needsApproval && (await mustAsk(checked.value)))) {
    if (!past) slot.fallback = AWAITING_PERSON;
    const request = { kind: "approval", name: call.name, arguments: argumentsOf(call) } as const;
    const decision = await wait(scope, { key: approvalKey, request });
    if (!isApproval(decision)) {
      slot.result = errorResult(call, denied(typeof decision === "object" ? decision.reason : undefined));
      return scope.emit({ type: "tool_result", key: scope.keyOf(key), call, result: slot.result });
    }
    if (!past) slot.fallback = NOT_RUN;
  }

  // A tool that has gone since a crash may have run then, so only a new refusal counts as safe to repeat.
  const onCrash = checked.ok ? checked.value.tool.onCrash : past && !agent.tools.get(call.name) ? "report" : "rerun";
  const uncertain = (): ToolMessage => errorResult(call, UNCERTAIN);
  const input = scope.env.run.journal && argumentsOf(call);
  slot.result = await step(scope, { key, kind: "tool", name: call.name, input, onCrash, uncertain }, (inner) => {
    if (!checked.ok) return errorResult(call, checked.error);
    slot.fallback = UNCERTAIN;
    return invoke(checked.value, {
      signal: inner.signal,
      contextFor: (signal) => createContext(signal === inner.signal ? inner : inner.branch(inner.frame, signal), deps),
      limits: agent.toolLimits,
    });
  });
  slot.stepKey = scope.keyOf(key);
  if (isLive) scope.emit({ type: "tool_result", key: scope.keyOf(key), call, result: slot.result });
}

function argumentsOf(call: ToolCall): Json {
  // Parsed JSON, or the text that failed to parse.
  return (tryParseJson(call.arguments) ?? call.arguments) as Json;
}
