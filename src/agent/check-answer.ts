/** Checks what the model has said: against the output schema, by the extensions, and by `until`. */
import { abandonable } from "../util/abort.ts";
import { AgentLiteError } from "../core/errors.ts";
import { type AssistantMessage, extractText, hasToolCalls, type Message, userMessage } from "../core/message.ts";
import { modelName, TURN_STEP } from "../journal/keys.ts";
import { allowedRounding, unrecordedFeedback } from "../journal/older-formats.ts";
import type { Scope } from "../journal/scope.ts";
import { step } from "../journal/step.ts";
import { redactText } from "../core/redaction.ts";
import type { Verdict } from "./extension.ts";
import { firstRefusal, hasHook, isUnreadByCheck } from "./hooks.ts";
import { hasBegun, hookCaller, type LoopState } from "./loop-state.ts";
import { showText } from "./model-step.ts";
import { goalNotMet, invalidOutput } from "./prompts.ts";
import { type Answer, readAnswer } from "./read-answer.ts";

export interface Checking<Deps> {
  readonly turn: Scope;
  readonly next: Scope;
  readonly state: LoopState<Deps>;
  /** How many answers of the run have been refused. */
  readonly refusals: { outputs: number; goals: number };
}

const CHECK = { key: TURN_STEP.check, onCrash: "rerun" } as const;

/** Gives the answer, or else tells the model why it was refused. */
export async function checkAnswer<Deps>(checking: Checking<Deps>, text: string): Promise<Answer | undefined> {
  const { turn, state, refusals } = checking;
  const { journal } = turn.env.run;
  const recorded = recordedFeedback(checking);
  if (recorded) {
    state.conversation.held = undefined;
    refusals.outputs++;
    state.conversation.add(recorded);
    return undefined;
  }

  const allowsRounding =
    journal !== undefined && allowedRounding(journal.past.header) && turn.hasFinished(modelName(1));
  const read = await abandonable(readAnswer(text, state.agent.output, { allowsRounding }), turn.signal);
  if (read.ok && (turn.has(CHECK.key) || !wentOn(checking))) {
    return (await checkGoal(checking, { text, value: read.value.value, isFinal: true })) ? read.value : undefined;
  }

  const reason = read.ok ? "It was refused." : read.error;
  const isOverLimit = ++refusals.outputs > state.agent.maxOutputRetries;
  if (isOverLimit && !wentOn(checking)) throw outputError(refusals.outputs, reason);
  const feedback = userMessage(invalidOutput(reason));
  state.conversation.held = undefined;
  if (!journal?.isReadOnly && !wentOn(checking)) await journal?.append({ type: "refused", key: turn.path, feedback });
  state.conversation.add(feedback);
  return undefined;
}

/** Only the extensions check what is said while other calls still wait, as that is not the run's answer. */
export function checkInterimReply<Deps>(checking: Checking<Deps>, text: string): Promise<boolean> {
  return checkGoal(checking, { text, value: text, isFinal: false });
}

/** The extensions check these too. No turn is left to mend them in, so a refusal stops the run. */
export async function checkLastWords<Deps>({ turn, state }: Checking<Deps>, reply: AssistantMessage): Promise<Answer> {
  const text = extractText(reply);
  if (!text.trim())
    throw new AgentLiteError("no_answer", "It was asked to wrap up, and gave no answer in its last turn.");
  if (!state.conversation.held && !hasHook(state.agent.extensions, "answer")) return { json: text, value: text };
  const verdict = await step(turn, CHECK, async (scope) => {
    const given = await verdictOnAnswer(scope, state, text);
    if (given === true) showText(turn, state, text);
    return given;
  });
  if (verdict !== true) throw turn.stop("goal_not_met");
  state.conversation.held = undefined;
  return { json: text, value: text };
}

/**
 * Checks text that is no answer to ask for again: what stands beside a call, and the reply of `generate`. Calls go on
 * without text that is refused. It gives the reply as it then stands.
 */
export async function checkText<Deps>(
  { turn, state }: Pick<Checking<Deps>, "turn" | "state">,
  reply: AssistantMessage,
): Promise<AssistantMessage> {
  const { agent, conversation } = state;
  if (!conversation.held) return reply;
  const text = extractText(reply);
  const verdict = await step(turn, CHECK, async (scope) => {
    const given = await verdictOnAnswer(scope, state, text).catch((error: unknown) => {
      if (agent.output && isUnreadByCheck(error)) return false;
      throw error;
    });
    if (given === true) showText(turn, state, text);
    else scope.facts = { isWithheld: true };
    return given;
  });
  if (verdict === true) conversation.held = undefined;
  else if (!hasToolCalls(reply)) throw turn.stop("goal_not_met", { detail: verdict || undefined });
  return conversation.withhold({ keepsCalls: true }) ?? reply;
}

/** A refusal stands, whatever schema the agent has now. */
function recordedFeedback<Deps>({ turn, next }: Checking<Deps>): Message | undefined {
  const past = turn.env.run.journal?.past;
  if (!past || turn.has(CHECK.key)) return undefined;
  return (
    past.refusals.get(turn.path) ?? unrecordedFeedback(past.header, past.steps.get(next.keyOf(modelName(1)))?.start)
  );
}

/** A limit or a schema that differs from when the journal was written does not undo what already followed. */
function wentOn<Deps>({ next }: Checking<Deps>): boolean {
  return hasBegun(next) || next.has(TURN_STEP.news);
}

/** A step, as a check may look at the world. */
async function checkGoal<Deps>(
  checking: Checking<Deps>,
  { text, value, isFinal }: { text: string; value: unknown; isFinal: boolean },
): Promise<boolean> {
  const { turn, state, refusals } = checking;
  const { agent, conversation, deps } = state;
  const until = isFinal ? agent.until : undefined;
  const isHeld = hasHook(agent.extensions, "answer");
  if (!until && !isHeld && !conversation.held && !turn.has(CHECK.key)) return true;
  const end = turn.env.run.journal?.past.steps.get(turn.keyOf(CHECK.key))?.end;
  let isWithheld = end?.type === "finished" && end.facts?.isWithheld === true;
  const verdict = await step(turn, CHECK, async (scope) => {
    const { signal } = scope;
    const refusal = await verdictOnAnswer(scope, state, value);
    if (refusal !== true) {
      isWithheld = true;
      scope.facts = { isWithheld };
      return refusal;
    }
    const context = { history: until ? structuredClone(conversation.messages) : [], deps, signal };
    const goal = until ? await abandonable(until(value as never, context), signal) : true;
    if (goal === true && isHeld) showText(turn, state, text);
    return goal === true || (typeof goal === "string" && redactText(scope.env.redactors, goal));
  });
  if (isWithheld) conversation.withhold();
  conversation.held = undefined;
  if (verdict === true) return true;
  if (++refusals.goals >= agent.maxGoalChecks && !wentOn(checking)) throw turn.stop("goal_not_met");
  conversation.add(userMessage(goalNotMet(verdict || undefined)));
  return false;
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
