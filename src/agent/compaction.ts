import { ContextOverflowError } from "../core/errors.ts";
import { guessOverhead, guessTokens } from "../core/guess-tokens.ts";
import { isRecord } from "../util/json.ts";
import { type AssistantMessage, extractText, type Message } from "../core/message.ts";
import type { ModelFacts } from "../core/provider.ts";
import { clipMiddle } from "../util/text.ts";
import type { Prices } from "../core/usage.ts";
import { compactionName, modelName } from "../journal/keys.ts";
import type { Scope } from "../journal/scope.ts";
import { step } from "../journal/step.ts";
import { callModel } from "./call-model.ts";
import type { Conversation } from "./conversation.ts";
import { hookCaller, type LoopState, wholeSystemPrompt } from "./loop-state.ts";
import { applyPlan, asText, type Plan, summaryPrompt } from "./shorten.ts";
import { hasHook } from "./hooks.ts";
import { requestThroughHooks } from "./hooked-request.ts";
import type { ModelCall } from "./extension.ts";

/** The share of the context window at which a conversation is shortened. */
const FULL = 0.8;

interface Compaction {
  readonly key: string;
  readonly facts: ModelFacts;
  /** The server has said that the conversation is too long. */
  readonly isOverflow?: boolean;
}

/** Whether to shorten the conversation before this turn's model call. */
export function mustCompact<Deps>(turn: Scope, state: LoopState<Deps>, facts: ModelFacts): boolean {
  if (turn.has(compactionName(1))) return true;
  if (turn.has(modelName(1))) return false;
  const { maxHistory = Infinity } = state.agent;
  // At the limit there is no room for the reply.
  if (state.conversation.messages.length >= maxHistory) return true;
  const contextTokens = state.agent.provider.contextTokens ?? lookedUpContext(turn, { key: compactionName(1), facts });
  if (contextTokens === undefined) return false;
  return state.conversation.estimateTokens(() => overheadTokens(state)) > contextTokens * FULL;
}

/** A size that was looked up can change, so it is stored with the step, and a resume or a replay uses that one. */
function lookedUpContext(turn: Scope, { key, facts }: Compaction): number | undefined {
  const { journal, intercept } = turn.env.run;
  const earlier = journal?.past.steps.get(turn.keyOf(key))?.start ?? intercept?.recorded?.(turn.keyOf(key));
  if (!earlier && !intercept?.recorded) return facts.contextTokens;
  return isRecord(earlier?.input) ? Number(earlier.input.contextTokens) : undefined;
}

/** Shortens the conversation to about half of what it may be. Returns whether there was anything to take out. */
export async function compact<Deps>(turn: Scope, state: LoopState<Deps>, compaction: Compaction): Promise<boolean> {
  const { key, facts, isOverflow } = compaction;
  const { conversation, agent } = state;
  const before = conversation.messages;
  const given = agent.provider.contextTokens;
  const lookedUp = given === undefined || turn.has(key) ? lookedUpContext(turn, compaction) : undefined;
  const input = lookedUp === undefined ? undefined : { contextTokens: lookedUp };
  let isLive = false;
  const plan = await step(turn, { key, input, onCrash: "rerun" }, async (scope): Promise<Plan | null> => {
    isLive = true;
    const size = total(before);
    const room = (given ?? lookedUp ?? Infinity) - overheadTokens(state);
    // Our guess can be well under the server's count, so it is scaled by the last count that we have.
    const scale = Math.min(1, size / Math.max(1, conversation.estimateTokens(() => 0) - overheadTokens(state)));
    const targetTokens = Math.max(0, Math.min(room * scale, isOverflow ? size : Infinity) / 2);
    const shape = makePlan(conversation, { targetTokens, maxHistory: agent.maxHistory ?? Infinity });
    if (!shape || shape.dropBefore === 0) return shape;
    const dropped = before.slice(0, shape.dropBefore);
    const maxChars = Math.min(targetTokens, 30_000) * 4;
    return { ...shape, summary: await summarize(scope, state, { dropped, maxChars, prices: facts.prices }) };
  });
  if (!plan) return false;
  const plannedAt = isLive ? Infinity : (turn.env.run.journal?.past.steps.get(turn.keyOf(key))?.startedAt ?? Infinity);
  if (plannedAt < conversation.cameBackAt) return true;
  conversation.replace(applyPlan(conversation, plan));
  const messagesAfter = conversation.messages.length;
  if (isLive) turn.emit({ type: "compaction", messagesBefore: before.length, messagesAfter });
  return true;
}

/** Takes out as little as will do: old tool output, then old turns, then part of the latest output. */
function makePlan(conversation: Conversation, limits: { targetTokens: number; maxHistory: number }): Plan | null {
  const { messages, prompt } = conversation;
  const { targetTokens, maxHistory } = limits;
  const lastTurn = Math.max(
    0,
    messages.findLastIndex((message) => message.role !== "tool"),
  );
  const pruneBefore = total(messages) > targetTokens ? lastTurn : 0;
  const pruned = applyPlan(conversation, { pruneBefore, dropBefore: 0 });
  const isOverCount = messages.length >= maxHistory;
  const changed = pruned.some((message, index) => message !== messages[index]);
  if (!isOverCount && total(pruned) <= targetTokens) return changed ? { pruneBefore, dropBefore: 0 } : null;

  // The kept part never begins with a result, which would part it from its call.
  const isKept = (message: Message): boolean => message === prompt || message.role === "system";
  const pinned = messages.slice(0, lastTurn).filter(isKept).length;
  // The model has not seen the latest results yet, so their turn stays whatever its size.
  let dropBefore = lastTurn;
  for (let i = dropBefore - 1, tokens = total(pruned.slice(dropBefore)); i > 0; i--) {
    tokens += guessTokens(pruned[i]!);
    if (tokens > targetTokens || pinned + messages.length - i + 2 > Math.ceil(maxHistory * 0.6)) break;
    if (messages[i]!.role !== "tool") dropBefore = i;
  }
  if (messages.slice(0, dropBefore).every(isKept)) dropBefore = 0;
  const latest = messages.slice(lastTurn + 1);
  const mustClip = total(latest) > Math.max(targetTokens, 100 * latest.length);
  const clipTo = mustClip ? Math.max(200, Math.floor((targetTokens * 4) / latest.length)) : undefined;
  return changed || dropBefore > 0 || mustClip ? { pruneBefore, dropBefore, clipTo } : null;
}

async function summarize<Deps>(
  scope: Scope,
  state: LoopState<Deps>,
  { dropped, maxChars, prices }: { dropped: readonly Message[]; maxChars: number; prices: Prices | undefined },
): Promise<string> {
  const { provider } = state.agent;
  // These two are meant for the agent's own replies.
  const settings = state.settings && { ...state.settings, toolChoice: undefined, stop: undefined };
  const hooked = hasHook(state.agent.extensions, "model") || undefined;
  const text = asText(dropped);
  for (let attempt = 1, chars = Math.max(maxChars, 2000); ; attempt++, chars /= 4) {
    const messages = [summaryPrompt(text, Math.floor(chars))];
    try {
      const key = modelName(attempt);
      const input = { model: provider.model, summarizes: dropped.length };
      const sent = { maxChars: Math.floor(chars) };
      const call = { provider, systemPrompt: undefined, messages, tools: [], settings, isSummary: true } as const;
      const reply = await step(scope, { key, kind: "model", onCrash: "rerun", input, sent, hooked }, (inner) =>
        hooked
          ? requestThroughHooks(inner, call, { caller: hookCaller(state), prices, send })
          : send(inner, call, prices),
      );
      return clipMiddle(extractText(reply).trim() || text, Math.floor(Math.max(maxChars / 2, 1000)));
    } catch (error) {
      if (!(error instanceof ContextOverflowError) || attempt === 3) throw error;
    }
  }
}

function send(
  scope: Scope,
  { provider, ...request }: ModelCall,
  prices: Prices | undefined,
): Promise<AssistantMessage> {
  return callModel(scope, { provider, prices, request });
}

function total(messages: readonly Message[]): number {
  return messages.reduce((sum, message) => sum + guessTokens(message), 0);
}

function overheadTokens<Deps>(state: LoopState<Deps>): number {
  return guessOverhead({ systemPrompt: wholeSystemPrompt(state), tools: state.agent.tools.list() });
}
