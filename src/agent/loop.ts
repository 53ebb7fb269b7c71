/** The agent: ask the model, run the tools, check the goal. `run`, `stream`, `start` and `resume` all end up here. */
import { extractText, hasToolCalls, userMessage } from "../core/message.ts";
import { modelName, turnName } from "../journal/keys.ts";
import type { Scope } from "../journal/scope.ts";
import { askModel } from "./ask-model.ts";
import { checkAnswer, checkInterimReply, checkLastWords, checkText, type Checking } from "./check-answer.ts";
import { followHandoff } from "./handoffs.ts";
import { notesBeforeTurn, objectionToFinish } from "./hooks.ts";
import type { Inbox } from "./inbox.ts";
import { hookCaller, type LoopState } from "./loop-state.ts";
import type { Answer } from "./read-answer.ts";
import { runCalls } from "./run-calls.ts";

/** Only a run in a session has an `inbox`. */
export async function runLoop<Deps>(scope: Scope, state: LoopState<Deps>, inbox?: Inbox<Deps>): Promise<Answer> {
  const refusals = { outputs: 0, goals: 0 };
  let turnsSinceNews = 0;
  try {
    for (let number = 1; ; number++) {
      const turn = scope.child(turnName(number), state.agent.name);
      const next = scope.child(turnName(number + 1));
      const start = inbox ? await inbox.beginTurn(turn, next) : "work";
      if (start === "skip") continue;
      if (start === "news") turnsSinceNews = 0;

      // A turn that an earlier process began is finished, even if the limit has been lowered since.
      const isOverLimit = ++turnsSinceNews > state.agent.maxIterations;
      if (isOverLimit && !turn.has(modelName(1))) throw scope.stop("max_iterations");

      const answer = await takeTurn({ turn, next, state, refusals }, { inbox, isFirst: number === 1 });
      if (answer) return answer;
    }
  } catch (error) {
    inbox?.keepWaiting(scope, error);
    throw error;
  }
}

/** Gives the run's answer, or nothing if another turn has to follow. */
async function takeTurn<Deps>(
  checking: Checking<Deps>,
  { inbox, isFirst }: { inbox: Inbox<Deps> | undefined; isFirst: boolean },
): Promise<Answer | undefined> {
  const { turn, state } = checking;
  const { conversation } = state;
  const hasExtensions = state.agent.extensions.length > 0;
  const turnState = inbox ? await inbox.forTurn(turn) : state;

  const notes = hasExtensions ? await notesBeforeTurn(turn, hookCaller(state)) : [];
  for (const { text } of notes) if (text) conversation.add(userMessage(text));
  const reply = await askModel(turn, turnState, { mustFinish: true, isFirst });
  if (notes.some(({ isLast }) => isLast)) return checkLastWords(checking, reply);

  if (hasToolCalls(reply)) {
    if (conversation.held) await checkText(checking, reply);
    const succeeded = await runCalls(turn, reply, { state: turnState, inbox });
    if (state.agent.handoffs().length > 0) await followHandoff(turn, state, succeeded);
    return undefined;
  }

  const text = extractText(reply);
  if (inbox?.hasWaitingCalls) {
    // The reply is given to the caller only by the attempt in which the model wrote it.
    const wasReplayed = turn.hasFinished(modelName(1));
    if (await checkInterimReply(checking, text)) inbox.rest(wasReplayed ? undefined : text);
    return undefined;
  }

  const objection = hasExtensions ? await objectionToFinish(turn, hookCaller(state)) : undefined;
  if (!objection) return checkAnswer(checking, text);
  conversation.add(userMessage(objection));
  return undefined;
}
