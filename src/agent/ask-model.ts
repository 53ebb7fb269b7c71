import { ConfigError, ContextOverflowError, errorCode } from "../core/errors.ts";
import { isRecord } from "../util/json.ts";
import type { AssistantMessage, Message } from "../core/message.ts";
import { parseReply } from "../core/parse-message.ts";
import { forcesCall, type ModelSettings } from "../core/settings.ts";
import { compactionName, modelName } from "../journal/keys.ts";
import type { Scope } from "../journal/scope.ts";
import { withoutText } from "../core/call-prompts.ts";
import { modelFacts } from "./call-model.ts";
import { compact, mustCompact } from "./compaction.ts";
import type { LoopState } from "./loop-state.ts";
import { modelStep } from "./model-step.ts";
import { isContentRefused, withNotes } from "./refused-content.ts";
import { hasHook } from "./hooks.ts";

const MAX_OVERFLOWS = 3;

interface Asking {
  /** An answer that a limit or a filter cut short stops the run. */
  readonly mustFinish: boolean;
  /** This is the run's first turn. */
  readonly isFirst: boolean;
}

/** Gets the next reply into the conversation, which is shortened first if it is too long, or when the server says so. */
export async function askModel<Deps>(turn: Scope, state: LoopState<Deps>, asking: Asking): Promise<AssistantMessage> {
  const { agent, conversation } = state;
  const facts = await modelFacts(turn, agent.provider);
  if (mustCompact(turn, state, facts)) await compact(turn, state, { key: compactionName(1), facts });
  let overflows = 0;
  /** The conversation as it was before attachments were taken out on a guess. */
  let beforeGuess: Message[] | undefined;
  const warnings: string[] = [];
  for (let attempt = 1; ; attempt++) {
    const key = modelName(attempt);
    const isLive = !turn.hasFinished(key);
    try {
      const settings = settingsFor(turn, state, asking.isFirst);
      const reply = await modelStep(turn, state, {
        key,
        prices: facts.prices,
        settings,
        mustFinish: asking.mustFinish,
      });
      if (isLive) for (const text of warnings) turn.emit({ type: "warning", text });
      return reply;
    } catch (error) {
      if (errorCode(error) === "reply_unfinished" && isRecord(error)) {
        const reply = parseReply(error.reply);
        conversation.add(hasHook(agent.extensions, "answer") ? withoutText(reply, { keepsCalls: false }) : reply);
        throw turn.stop(reply.finish === "length" ? "length" : "content_filter", { cause: error });
      }
      if (isContentRefused(error)) {
        if (error.isGuess) beforeGuess ??= conversation.messages;
        conversation.revise(withNotes(conversation.messages, error));
        warnings.push(`An attachment was left out. ${error.message}`);
        continue;
      }
      if (beforeGuess && !turn.signal.aborted && !(error instanceof ContextOverflowError)) {
        // The attachments were not at fault. They are put back, and a resume tries again with them.
        conversation.revise(beforeGuess);
        for (let earlier = 1; earlier < attempt; earlier++) {
          turn.env.run.failures.failed(turn.path, turn.keyOf(modelName(earlier)), error);
        }
        throw error;
      }
      beforeGuess = undefined;
      if (!(error instanceof ContextOverflowError) || ++overflows > MAX_OVERFLOWS) throw error;
      if (!(await compact(turn, state, { key: compactionName(attempt + 1), facts, isOverflow: true }))) throw error;
    }
  }
}

/** A forced call holds for the first turn only. */
function settingsFor<Deps>(
  turn: Scope,
  { settings, agent }: LoopState<Deps>,
  isFirst: boolean,
): ModelSettings | undefined {
  const choice = settings?.toolChoice;
  if (!forcesCall(choice)) return settings;
  if (!isFirst) return { ...settings, toolChoice: undefined };
  const canCall = choice === "required" ? agent.tools.list().length > 0 : agent.tools.get(choice.name) !== undefined;
  if (canCall || turn.hasFinished(modelName(1))) return settings;
  const what = choice === "required" ? "a tool, but the agent has none" : `"${choice.name}", which is not a tool`;
  const error = new ConfigError("invalid_option", `toolChoice asks for ${what}. Add the tool, or change toolChoice.`);
  throw turn.raise({ status: "failed", error });
}
