import { abandonable } from "../core/abort.ts";
import { APIEmptyResponseError, ConfigError } from "../core/errors.ts";
import { type AssistantMessage, extractText, type ToolCall } from "../core/message.ts";
import { parseReply } from "../core/parse-message.ts";
import type { ChatProvider, ChatRequest, Delta } from "../core/provider.ts";
import { randomId } from "../core/text.ts";
import { chatWithTextTools } from "../core/text-tools.ts";
import { costUsd, toUsage, type Usage } from "../core/usage.ts";
import type { Scope } from "../journal/scope.ts";
import { guessOverhead, guessTokens } from "./conversation.ts";

const MAX_EMPTY_RETRIES = 2;

export interface ModelCall {
  readonly provider: ChatProvider;
  readonly toolMode?: "native" | "text";
  readonly request: Omit<ChatRequest, "signal" | "onDelta" | "onRetry">;
  /** Where the reply's text is shown as events. A call of our own, such as a summary, has none. */
  readonly turn?: Scope;
  /** Receives the text so far, which outlives a call that is cancelled. */
  readonly partial?: { text: string };
  readonly onText?: (text: string) => void;
}

/** The body of a model step: streams events, counts usage however the call ends, and asks again after an empty reply. */
export async function callModel(scope: Scope, call: ModelCall): Promise<AssistantMessage> {
  const { provider, turn, onText, partial = { text: "" } } = call;
  const { signal } = scope;
  const events = turn?.env.sink && turn;
  let usage: Usage | undefined;
  let isOpen = true;

  const settleUsage = (): void => {
    if (!usage) return;
    const { inputTokens, outputTokens, cachedTokens, totalTokens } = usage;
    const cost = provider.prices && { costUsd: costUsd(usage, provider.prices) };
    scope.spend({ inputTokens, outputTokens, cachedTokens, totalTokens, modelCalls: 0, ...cost });
    (turn ?? scope).emit({ type: "usage", usage, ...cost });
    usage = undefined;
  };
  const onDelta = (delta: Delta): void => {
    if (!isOpen) return;
    if (delta.type === "usage") return void (usage = delta.usage);
    if (!delta.text) return;
    if (delta.type === "text") {
      partial.text += delta.text;
      onText?.(delta.text);
    }
    events?.emit(delta);
  };
  const onRetry = (error: Error, delayMs: number): void => {
    if (onText && partial.text.trim()) throw error;
    settleUsage();
    partial.text = "";
    (scope.retries ??= []).push(error.message);
    turn?.emit({ type: "retry", error: error.message, delayMs });
  };

  const { systemPrompt, messages, tools, outputSchema, settings } = call.request;
  const request: ChatRequest = { systemPrompt, messages, tools, outputSchema, settings, signal, onDelta, onRetry };
  const chat = (each: ChatRequest): ReturnType<ChatProvider["chat"]> => provider.chat(each);
  try {
    for (let retries = 0; ; retries++) {
      const pending =
        scope.standIn?.() ?? (call.toolMode === "text" ? chatWithTextTools(request, chat) : chat(request));
      const reply = withDistinctIds(parseReply(await abandonable(pending, signal)));
      usage = reply.usage ?? usage ?? estimateForLimits(scope, request, reply);
      if (!isEmpty(reply)) {
        if (!partial.text) onDelta({ type: "text", text: extractText(reply) });
        return reply;
      }
      const error = new APIEmptyResponseError(`${provider.model} gave an empty reply. Try again, or another model.`);
      if (retries === MAX_EMPTY_RETRIES) throw error;
      onRetry(error, 0);
    }
  } catch (error) {
    throw error instanceof ConfigError ? misconfigured(scope, error) : error;
  } finally {
    isOpen = false;
    settleUsage();
  }
}

/** A limit on tokens or cost has to hold on a server that reports no usage, too. */
function estimateForLimits(
  { env: { meter } }: Scope,
  request: ChatRequest,
  reply: AssistantMessage,
): Usage | undefined {
  if (!meter.limits("maxTokens") && !meter.limits("maxCostUsd")) return undefined;
  const inputTokens = request.messages.reduce((sum, each) => sum + guessTokens(each), guessOverhead(request));
  return toUsage({ inputTokens, outputTokens: guessTokens(reply) });
}

/** Reasoning alone is no answer. A filter or the token limit explains an empty reply, and asking again cannot help. */
function isEmpty(reply: AssistantMessage): boolean {
  if (reply.toolCalls || reply.finish === "length" || reply.finish === "content_filter") return false;
  return reply.content.every((part) => part.type === "reasoning" || (part.type === "text" && !/\S/.test(part.text)));
}

/** Results are paired with calls by id, and some servers leave ids out or repeat them. */
function withDistinctIds(reply: AssistantMessage): AssistantMessage {
  if (!reply.toolCalls) return reply;
  const seen = new Set([""]);
  const distinct = (call: ToolCall): ToolCall => {
    if (seen.has(call.id)) return { ...call, id: randomId() };
    seen.add(call.id);
    return call;
  };
  return { ...reply, toolCalls: reply.toolCalls.map(distinct) };
}

export function checkPrices(scope: Scope, provider: ChatProvider): void {
  if (provider.prices || !scope.env.meter.limits("maxCostUsd")) return;
  const message = `The run has a cost limit, but ${provider.model} has no prices. Give it \`prices\`, or limit tokens.`;
  throw misconfigured(scope, new ConfigError("prices_missing", message));
}

/** Fails the whole run. A tool around a sub-agent would turn a plain throw into a result that no model can mend. */
function misconfigured(scope: Scope, error: ConfigError): Error {
  return scope.raise({ status: "failed", error });
}
