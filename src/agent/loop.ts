import { abandonable } from "../core/abort.ts";
import { AgentLiteError } from "../core/errors.ts";
import { isRecord } from "../core/json.ts";
import {
  type AssistantMessage,
  extractText,
  hasToolCalls,
  type Message,
  type ToolCall,
  userMessage,
} from "../core/message.ts";
import { parseMessage } from "../core/parse-message.ts";
import type { Scope } from "../journal/scope.ts";
import { step } from "../journal/step.ts";
import { askModel } from "./ask-model.ts";
import type { Verdict } from "./extension.ts";
import { handoffToolName } from "./handoffs.ts";
import { firstRefusal, hasHook, notesBeforeTurn, objectionToFinish } from "./hooks.ts";
import type { Inbox } from "./inbox.ts";
import { hasBegun, hookCaller, type LoopState } from "./loop-state.ts";
import { showText } from "./model-step.ts";
import { goalNotMet, invalidOutput } from "./prompts.ts";
import { type Answer, readAnswer } from "./read-answer.ts";
import { runCalls } from "./run-calls.ts";

/** How many answers have been refused. */
interface Refusals {
  outputs: number;
  goals: number;
}

/** The agent: ask the model, run the tools, check the goal. `run`, `stream`, `start` and `resume` all end up here. */
export async function runLoop<Deps>(scope: Scope, state: LoopState<Deps>, inbox?: Inbox<Deps>): Promise<Answer> {
  const { conversation } = state;
  const refusals: Refusals = { outputs: 0, goals: 0 };
  /** The limit of turns counts from the last news. */
  let firstCounted = 1;
  /** Set while calls wait, and the model has nothing new to answer. */
  let idle: { reply: string | undefined } | undefined;
  try {
    for (let n = 1; ; n++) {
      const turn = scope.child(`turn-${n}`, state.agent.name);
      if (inbox && n > 1 && (await inbox.deliver(turn))) firstCounted = n;
      else if (idle && !turn.has("news")) throw scope.raise({ status: "paused", waits: [], ...idle });
      // A check has refused all of the news.
      else if (idle) continue;
      idle = undefined;
      if (n - firstCounted >= state.agent.maxIterations && !turn.has("model")) throw scope.stop("max_iterations");

      const hasExtensions = state.agent.extensions.length > 0;
      const notes = hasExtensions ? await notesBeforeTurn(turn, hookCaller(state)) : [];
      for (const { text } of notes) if (text) conversation.add(userMessage(text));
      const reply = await askModel(turn, state, { mustFinish: true, isFirst: n === 1 });
      if (notes.some(({ isLast }) => isLast)) return await lastWords(turn, state, reply);

      if (hasToolCalls(reply)) {
        const waitingBefore = inbox?.waitingCalls;
        const succeeded = await runCalls(turn, reply, { state, inbox });
        if (state.agent.handoffs().length > 0) await followHandoff(turn, state, succeeded);
        if (inbox?.waitingCalls !== waitingBefore) idle = { reply: undefined };
        continue;
      }

      const next = scope.child(`turn-${n + 1}`);
      const text = extractText(reply);
      if (inbox?.waitingCalls) {
        const isAccepted = await checkGoal({ turn, next, state, refusals }, { text, value: text, isFinal: false });
        if (isAccepted) idle = { reply: turn.hasFinished("model") ? undefined : text };
        continue;
      }
      const objection = hasExtensions ? await objectionToFinish(turn, hookCaller(state)) : undefined;
      if (objection) conversation.add(userMessage(objection));
      const answer = objection ? undefined : await checkAnswer({ turn, next, state, refusals }, text);
      if (answer) return answer;
    }
  } catch (error) {
    throw inbox?.keepWaiting(scope, error) ?? error;
  } finally {
    inbox?.close(scope);
  }
}

/** If a reply has several handoffs, its first counts. */
async function followHandoff<Deps>(turn: Scope, state: LoopState<Deps>, succeeded: readonly ToolCall[]): Promise<void> {
  const from = state.agent;
  const [target] = succeeded.flatMap(({ name }) => from.handoffs().filter((each) => handoffToolName(each) === name));
  if (!target) return;
  Object.assign(state, await state.speakerFor(target));
  state.conversation.agent = target.name;
  const wasReplayed = succeeded.every((_, index) => turn.hasFinished(`tool-${index + 1}`));
  if (!wasReplayed) turn.emit({ type: "handoff", from: from.name, to: target.name });
}

interface Checking<Deps> {
  readonly turn: Scope;
  readonly next: Scope;
  readonly state: LoopState<Deps>;
  readonly refusals: Refusals;
}

/** A limit or a schema that differs from when the journal was written does not undo what already followed. */
function wentOn({ next }: { readonly next: Scope }): boolean {
  return hasBegun(next) || next.has("news");
}

/** Gives the answer, or else tells the model why it was refused. */
async function checkAnswer<Deps>(checking: Checking<Deps>, text: string): Promise<Answer | undefined> {
  const { turn, next, state, refusals } = checking;
  const { agent, conversation } = state;
  const allowsRounding = wasAcceptedRounded(turn);
  const answer = await abandonable(readAnswer(text, agent.output, { allowsRounding }), turn.signal);
  const wasRefused = wentOn(checking) && !turn.has("until");
  if (answer.ok && !wasRefused) {
    return (await checkGoal(checking, { text, value: answer.value.value, isFinal: true })) ? answer.value : undefined;
  }
  const reason = answer.ok ? "It was refused." : answer.error;
  if (++refusals.outputs > agent.maxOutputRetries && !wentOn(checking)) throw outputError(refusals.outputs, reason);
  conversation.add(recordedFeedback(next) ?? userMessage(invalidOutput(reason)));
  return undefined;
}

/** A step, as a check may look at the world. Only the extensions check what is said before the final answer. */
async function checkGoal<Deps>(
  checking: Checking<Deps>,
  { text, value, isFinal }: { text: string; value: unknown; isFinal: boolean },
): Promise<boolean> {
  const { turn, state, refusals } = checking;
  const { agent, conversation, deps } = state;
  const until = isFinal ? agent.until : undefined;
  const isHeld = hasHook(agent.extensions, "answer");
  if (!until && !isHeld && !turn.has("until")) return true;
  const verdict = await step(turn, { key: "until", onCrash: "rerun" }, async (scope) => {
    const { signal } = scope;
    const refusal = await verdictOnAnswer(scope, state, value);
    if (refusal !== true) return refusal;
    const context = { history: until ? structuredClone(conversation.messages) : [], deps, signal };
    const goal = until ? await abandonable(until(value as never, context), signal) : true;
    if (goal === true && isHeld) showText(turn, state, text);
    return goal === true || (typeof goal === "string" && goal);
  });
  if (verdict === true) return true;
  if (++refusals.goals >= agent.maxGoalChecks && !wentOn(checking)) throw turn.stop("goal_not_met");
  conversation.add(userMessage(goalNotMet(verdict || undefined)));
  return false;
}

/** Format 1 accepted a number with too many digits, so its journals have no turn that corrects one. */
function wasAcceptedRounded(turn: Scope): boolean {
  const { journal } = turn.env.run;
  return journal?.past.header.format === undefined && turn.hasFinished("model");
}

/** What the model was told of its answer, which the next turn's request has as its first new message. */
function recordedFeedback(next: Scope): Message | undefined {
  const input = next.env.run.journal?.past.steps.get(next.keyOf("model"))?.start.input;
  const messages = isRecord(input) ? input.messages : undefined;
  return Array.isArray(messages) ? parseMessage(messages[0]) : undefined;
}

/** The extensions check these too. No turn is left to mend them in, so a refusal stops the run. */
async function lastWords<Deps>(turn: Scope, state: LoopState<Deps>, reply: AssistantMessage): Promise<Answer> {
  const text = extractText(reply);
  if (!text.trim())
    throw new AgentLiteError("no_answer", "It was asked to wrap up, and gave no answer in its last turn.");
  if (!hasHook(state.agent.extensions, "answer")) return { json: text, value: text };
  const verdict = await step(turn, { key: "until", onCrash: "rerun" }, async (scope) => {
    const given = await verdictOnAnswer(scope, state, text);
    // Text beside a tool call has been shown.
    if (given === true && !hasToolCalls(reply)) showText(turn, state, text);
    return given;
  });
  if (verdict !== true) throw turn.stop("goal_not_met");
  return { json: text, value: text };
}

function verdictOnAnswer<Deps>(scope: Scope, state: LoopState<Deps>, value: unknown): Promise<Verdict> {
  return firstRefusal(scope, hookCaller(state), (extension, context) =>
    extension.answer ? extension.answer(value, context) : true,
  );
}

function outputError(answers: number, reason: string): AgentLiteError {
  const message = `None of the model's ${answers} answers fitted the output schema. The last:\n${reason}`;
  return new AgentLiteError("invalid_output", `${message}\nRaise maxOutputRetries, or simplify the schema.`);
}
