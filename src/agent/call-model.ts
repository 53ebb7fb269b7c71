import { allForModel } from "../core/for-model.ts";
import { admitModelCall } from "../journal/step.ts";
import { abandonable } from "../util/abort.ts";
import { APIEmptyResponseError, ConfigError } from "../core/errors.ts";
import { guessInputTokens, guessTokens } from "../core/guess-tokens.ts";
import { ReasoningSplitter, splitReasoning } from "../core/inline-reasoning.ts";
import { type AssistantMessage, extractText, type ToolCall } from "../core/message.ts";
import { parseReply } from "../core/parse-message.ts";
import { type ChatProvider, type ChatRequest, type Delta, factsOf, type ModelFacts } from "../core/provider.ts";
import { randomId } from "../util/text.ts";
import { chatWithTextTools } from "../core/text-tools.ts";
import { costUsd, type Prices, toUsage, type Usage } from "../core/usage.ts";
import { modelName } from "../journal/keys.ts";
import type { Scope } from "../journal/scope.ts";
import type { TextFilter } from "./extension.ts";
import { asContentRefused } from "./refused-content.ts";
import type { TextStream } from "./text-stream.ts";

const MAX_EMPTY_RETRIES = 2;

interface ModelRequest {
  readonly provider: ChatProvider;
  readonly prices: Prices | undefined;
  readonly toolMode?: "native" | "text";
  readonly request: Omit<ChatRequest, "signal" | "onDelta" | "onRetry">;
  /** Where the reply's text is shown as events. A call of our own, such as a summary, has none. */
  readonly turn?: Scope;
  /** Receives the text so far, which outlives a call that is cancelled. */
  readonly partial?: { text: string };
  /** Nothing of the reply is shown, as it may still be refused. */
  readonly isHeld?: boolean;
  readonly stream?: TextStream;
  readonly filterText?: TextFilter;
}

/** The body of a model step: streams events, counts usage however the call ends, and asks again after an empty reply. */
export async function callModel(scope: Scope, call: ModelRequest): Promise<AssistantMessage> {
  const { prices, turn, stream, partial = { text: "" } } = call;
  const provider = scope.env.run.intercept?.standInFor?.(call.provider) ?? call.provider;
  const { signal, standIn } = scope;
  const events = turn?.env.sink && turn;
  let usage: Usage | undefined;
  /** The characters that have streamed since the server last gave a count. */
  let uncountedChars = 0;
  let isOpen = true;

  const settleUsage = ({ isQuiet = false } = {}): void => {
    if (uncountedChars > 0) usage = estimateUnfinished(request, usage, uncountedChars);
    uncountedChars = 0;
    if (!usage) return;
    const cost = prices && { costUsd: costUsd(usage, prices) };
    const { billing: _billing, ...tokens } = usage;
    scope.spend({ modelCalls: 0, ...tokens, ...cost });
    if (!isQuiet) (turn ?? scope).emit({ type: "usage", usage, ...cost });
    usage = undefined;
  };
  /** The end of the text so far, if the filter has held that back. */
  let held = "";
  const filtered = (text: string): string => {
    const result = call.filterText?.(held + text);
    held = result?.held ?? "";
    return result?.shown ?? text;
  };
  const show = (given: Exclude<Delta, { type: "usage" }>): void => {
    const delta = given.type === "text" && call.filterText ? { ...given, text: filtered(given.text) } : given;
    if (!delta.text || call.isHeld) return;
    if (delta.type === "text") {
      partial.text += delta.text;
      stream?.add(delta.text);
    }
    events?.emit(delta);
  };
  let splitter = new ReasoningSplitter(call.request, show);
  const onDelta = (delta: Delta): void => {
    if (!isOpen) return;
    if (delta.type === "usage") {
      if (delta.usage.outputTokens > (usage?.outputTokens ?? 0)) uncountedChars = 0;
      usage = delta.usage;
      return;
    }
    uncountedChars += delta.text.length;
    if (delta.type === "text") splitter.add(delta.text);
    else show(delta);
  };
  const onRetry = (error: Error, delayMs: number): void => {
    stream?.retract(partial.text);
    // A try that the server never counted is estimated for the budget, and makes no event.
    settleUsage({ isQuiet: usage === undefined });
    partial.text = held = "";
    splitter = new ReasoningSplitter(call.request, show);
    (scope.retries ??= []).push(error.message);
    turn?.emit({ type: "retry", error: error.message, delayMs });
  };
  const onPause = (used: Usage | undefined): void => {
    if (used) [usage, uncountedChars] = [used, 0];
    settleUsage();
    admitModelCall(scope, scope);
  };

  const { systemPrompt, tools, outputSchema, settings, isSummary } = call.request;
  const messages = allForModel(call.request.messages);
  const request: ChatRequest = {
    systemPrompt,
    messages,
    tools,
    outputSchema,
    settings,
    isSummary,
    signal,
    onDelta,
    onRetry,
    onPause,
  };
  const chat = (each: ChatRequest): ReturnType<ChatProvider["chat"]> => provider.chat(each);
  try {
    for (let retries = 0; ; retries++) {
      const pending = standIn?.() ?? (call.toolMode === "text" ? chatWithTextTools(request, chat) : chat(request));
      const given = withDistinctIds(parseReply(await abandonable(pending, signal)));
      // A recorded reply stays as it was recorded.
      const reply = standIn ? given : splitReasoning(given, request);
      splitter.end();
      uncountedChars = 0;
      usage = reply.usage ?? usage ?? estimateForLimits(scope, request, reply);
      if (!isEmpty(reply)) {
        if (!partial.text) show({ type: "text", text: extractText(reply) });
        return reply;
      }
      const error = new APIEmptyResponseError(`${provider.model} gave an empty reply. Try again, or another model.`);
      if (retries === MAX_EMPTY_RETRIES) throw error;
      onRetry(error, 0);
    }
  } catch (error) {
    const refused = standIn ? undefined : asContentRefused(error, call.request.messages);
    throw refused ?? (error instanceof ConfigError ? misconfigured(scope, error) : error);
  } finally {
    isOpen = false;
    settleUsage();
  }
}

/** A reply that was cancelled or cut off is billed, though most servers give their count only at its end. */
function estimateUnfinished(request: ChatRequest, counted: Usage | undefined, uncountedChars: number): Usage {
  return toUsage({
    ...counted,
    inputTokens: counted?.inputTokens || guessInputTokens(request),
    outputTokens: (counted?.outputTokens ?? 0) + Math.floor(uncountedChars / 4) || 1,
  });
}

/** A limit on tokens or cost has to hold on a server that reports no usage, too. */
function estimateForLimits(scope: Scope, request: ChatRequest, reply: AssistantMessage): Usage | undefined {
  if (!scope.hasLimit("maxTokens") && !scope.hasLimit("maxUncachedTokens") && !scope.hasLimit("maxCostUsd"))
    return undefined;
  return toUsage({ inputTokens: guessInputTokens(request), outputTokens: guessTokens(reply) });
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

/** The model's prices and context size. A cost limit cannot be kept without prices, so that fails the run. */
export async function modelFacts(turn: Scope, provider: ChatProvider, key = modelName(1)): Promise<ModelFacts> {
  const { signal, env } = turn;
  const callsNoModel = env.run.intercept?.recorded || env.run.intercept?.watcher || env.run.intercept?.standInFor;
  const facts = await factsOf(provider, {
    signal,
    mayAsk: !callsNoModel && !signal.aborted && !turn.hasFinished(key),
    onWarning: (text) => turn.emit({ type: "warning", text }),
  });
  if (facts.prices || !turn.hasLimit("maxCostUsd")) return facts;
  const message = `The run has a cost limit, but ${provider.model} has no prices. Give it \`prices\`, or limit tokens.`;
  throw misconfigured(turn, new ConfigError("prices_missing", message));
}

/** Fails the whole run. A tool around a sub-agent would turn a plain throw into a result that no model can mend. */
function misconfigured(scope: Scope, error: ConfigError): Error {
  return scope.raise({ status: "failed", error });
}
