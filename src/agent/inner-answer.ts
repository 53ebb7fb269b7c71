/** The user is shown a tool's result, so an agent's guards also check what another agent has answered through one. */
import { extractText, type ToolCall, type ToolMessage, userMessage } from "../core/message.ts";
import type { Scope } from "../journal/scope.ts";
import { firstRefusal, hasHook, isUnreadByCheck } from "./hooks.ts";
import { hookCaller, type LoopState } from "./loop-state.ts";
import { answerWithheld } from "./prompts.ts";

export function holdsInnerAnswer<Deps>(scope: Scope, { agent }: LoopState<Deps>, { name }: ToolCall): boolean {
  return (
    hasHook(agent.extensions, "answer") &&
    (scope.hasNestedRuns || /^agent__(collect|check)/.test(name)) &&
    !scope.frame.halt
  );
}

export async function checkInnerAnswer<Deps>(
  scope: Scope,
  state: LoopState<Deps>,
  result: ToolMessage,
): Promise<ToolMessage> {
  const verdict = await firstRefusal(scope, hookCaller(state), (extension, context) =>
    extension.readOnly && extension.answer ? extension.answer(extractText(result), context) : true,
  ).catch((error: unknown) => {
    if (state.agent.output && isUnreadByCheck(error)) return true;
    throw error;
  });
  return verdict === true ? result : { ...result, content: userMessage(answerWithheld(verdict)).content };
}
