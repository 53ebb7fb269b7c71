import type { LanguageModelV3, LanguageModelV3CallOptions, LanguageModelV3StreamPart } from "@ai-sdk/provider";
import { APIConnectionError, ChatProviderError, ConfigError, errorMessage } from "../../core/errors.ts";
import { isRecord, type JsonObject, jsonOrText } from "../../util/json.ts";
import type { Finish, Reply } from "../../core/message.ts";
import { type ChatProvider, type ChatRequest, checkModelOptions, type ModelFacts } from "../../core/provider.ts";
import { checkRealModelsAllowed } from "../../core/real-models.ts";
import { mergeSettings, type ModelSettings, stopsOf } from "../../core/settings.ts";
import { digest } from "../../util/text.ts";
import { type Prices, toUsage, type Usage } from "../../core/usage.ts";
import { anthropicBilling, discardedReply } from "../anthropic/assembler.ts";
import { type Block, Blocks, readable } from "../blocks.ts";
import { type RetryOptions, withRetries } from "../http/retry.ts";
import { errorFromStatus, errorInSuccess } from "../http/status-error.ts";
import { knownFacts } from "../known-facts.ts";
import { chatThroughPauses, type PausableReply } from "../paused-turns.ts";
import { serviceOfSdkModel } from "../services.ts";
import { chatWithoutStaleReasoning } from "../stale-reasoning.ts";
import { chatUntilStop } from "../stop-sequences.ts";
import { strictForOpenAI } from "../strict-schemas.ts";
import { withoutRootUnion } from "../tool-schemas.ts";
import { count, record, text } from "../../util/wire-values.ts";
import { toSdkPrompt } from "./prompt.ts";

/** A language model of AI SDK 5, 6 or 7. */
export interface AiSdkModel {
  readonly specificationVersion: string;
  readonly provider: string;
  readonly modelId: string;
  doStream(options: never): PromiseLike<unknown>;
}

export interface AiSdkProviderOptions
  extends Omit<ModelSettings, "toolChoice" | "extraBody">,
    ModelFacts,
    RetryOptions {
  readonly model: AiSdkModel;
  /** Tools that the model's server runs itself, such as `{ web_search: openai.tools.webSearch() }`. */
  readonly providerTools?: Readonly<Record<string, object>>;
  /** Passed to the model as they are, by provider name. */
  readonly providerOptions?: Readonly<Record<string, JsonObject>>;
}

/**
 * Any AI SDK language model as a provider, which brings Bedrock, Vertex and the rest. That model reads the wire itself.
 *
 * @example
 * new AiSdkProvider({ model: bedrock("anthropic.claude-sonnet-5") });
 */
export class AiSdkProvider implements ChatProvider {
  readonly name: string;
  readonly model: string;
  readonly contextTokens: number | undefined;
  readonly prices: Prices | undefined;
  readonly lookUpFacts: ChatProvider["lookUpFacts"];
  readonly #options: AiSdkProviderOptions;
  readonly #source: string;

  constructor(options: AiSdkProviderOptions) {
    if (!/^v[234]$/.test(options?.model?.specificationVersion)) {
      throw new ConfigError(
        "invalid_option",
        "`model` must be a language model object of AI SDK 5, 6 or 7, not its name.",
      );
    }
    checkModelOptions(options);
    const [wrong] =
      Object.entries(options.providerTools ?? {}).find(([, tool]) => typeof record(tool).id !== "string") ?? [];
    if (wrong !== undefined)
      throw new ConfigError(
        "invalid_option",
        `providerTools.${wrong} must be a tool of the provider's, such as openai.tools.webSearch().`,
      );
    this.#options = options;
    this.name = serviceOfSdkModel(String(options.model.provider));
    this.model = options.model.modelId;
    this.lookUpFacts = knownFacts(this.name, String(this.model));
    this.contextTokens = options.contextTokens;
    this.prices = options.prices;
    this.#source = digest(`${options.model.provider} ${this.model}`);
  }

  async chat(request: ChatRequest): Promise<Reply> {
    checkRealModelsAllowed(this.model);
    const stops = stopsOf(mergeSettings(this.#options, request.settings));
    const send = (each: ChatRequest): Promise<Reply> =>
      chatWithoutStaleReasoning(each, this.#source, (fresh) => chatThroughPauses(fresh, (next) => this.#send(next)));
    return stops.length > 0 ? chatUntilStop(request, stops, send) : send(request);
  }

  async #send(request: ChatRequest): Promise<PausableReply> {
    const options = this.#callOptions(request);
    // The three versions agree on all that is used here, but where the code says otherwise.
    const model = this.#options.model as unknown as LanguageModelV3;
    return withRetries(request, this.#options, async () => {
      try {
        return await read((await model.doStream(options)).stream, new Blocks(this.#source, request.onDelta), request);
      } catch (error) {
        request.signal.throwIfAborted();
        throw translate(error);
      }
    });
  }

  #callOptions(request: ChatRequest): LanguageModelV3CallOptions {
    const { model, providerOptions, providerTools = {} } = this.#options;
    const { tools, outputSchema: schema } = request;
    const settings = mergeSettings(this.#options, request.settings);
    const { temperature, topP, maxTokens, reasoning, seed, stop, toolChoice, extraBody } = settings;
    if (extraBody) {
      throw new ConfigError("invalid_option", "An AI SDK model takes no extraBody. Give it providerOptions instead.");
    }
    const refusesUnions = /^(openai|anthropic|azure|aws)/.test(this.name);
    const choice = typeof toolChoice === "object" ? { type: "tool", toolName: toolChoice.name } : { type: toolChoice };
    const ownTools = tools.map(({ name, description, parameters }) => {
      const strict = this.name === "openai" ? strictForOpenAI(parameters) : undefined;
      const inputSchema = strict ?? (refusesUnions || parameters.$ref ? withoutRootUnion(parameters) : parameters);
      return { type: "function", name, description, inputSchema, strict: strict && true };
    });
    const serversTools = Object.entries(request.isSummary ? {} : providerTools).map(([name, tool]) => {
      const { id, args = {} } = record(tool);
      return { type: model.specificationVersion === "v2" ? "provider-defined" : "provider", id, name, args };
    });
    const allTools = [...ownTools, ...serversTools];
    // Our JSON types are read-only, and theirs are not.
    return {
      prompt: toSdkPrompt(request, this.#source, model.specificationVersion),
      temperature,
      topP,
      maxOutputTokens: maxTokens,
      seed,
      stopSequences: stop && stopsOf(settings),
      toolChoice: toolChoice && tools.length > 0 ? choice : undefined,
      // Only the models of AI SDK 7 read this.
      reasoning,
      abortSignal: request.signal,
      providerOptions,
      responseFormat: schema?.type === "object" && tools.length === 0 ? { type: "json", schema } : undefined,
      tools: allTools.length > 0 ? allTools : undefined,
    } as LanguageModelV3CallOptions;
  }
}

async function read(
  stream: ReadableStream<LanguageModelV3StreamPart>,
  blocks: Blocks,
  { onDelta }: ChatRequest,
): Promise<PausableReply> {
  let end: { finish: Finish; usage: Usage; isPaused: boolean } | undefined;
  let webSearches = 0;
  for await (const part of stream) {
    let block: Block | undefined;
    if (part.type === "error") throw part.error instanceof Error ? part.error : errorInSuccess(part.error);
    if (part.type === "finish") {
      const { anthropic, openai } = part.providerMetadata ?? {};
      const billing = anthropicBilling(record(anthropic?.usage), {
        webSearches,
        serviceTier: text(openai?.serviceTier),
      });
      const usage = toUsage({ ...readUsage(part.usage), billing });
      onDelta({ type: "usage", usage });
      end = { finish: toFinish(part.finishReason), usage, isPaused: record(part.finishReason).raw === "pause_turn" };
    } else if (part.type === "source") blocks.cite(part);
    else if (part.type === "tool-call" && part.providerExecuted) {
      const { toolCallId: id, toolName: name } = part;
      if (/web_?search/i.test(name)) webSearches++;
      blocks.addForeign(
        { type: "provider_call", id, name, input: jsonOrText(part.input) },
        asJson({ metadata: part.providerMetadata }),
      );
    } else if (part.type === "tool-result" && !part.preliminary) {
      const { toolCallId: id, toolName: name, result, isError, providerMetadata: metadata } = part;
      blocks.addForeign(
        { type: "provider_result", id, output: readable(result), isError },
        asJson({ name, result, metadata }),
      );
    } else if (part.type === "text-start" || part.type === "reasoning-start") {
      block = blocks.open(part.type[0] + part.id, part.type === "text-start" ? "text" : "reasoning");
      if (block.type === "reasoning") block.data = {};
    } else if (/^(text|reasoning)-(delta|end)$/.test(part.type) && "id" in part) {
      block = blocks.find(`${part.type[0]}${part.id}`, part.type.startsWith("text") ? "text" : "reasoning");
      if ("delta" in part) blocks.append(block, part.delta);
    } else if (part.type === "tool-call" && !part.providerExecuted) {
      block = Object.assign(blocks.open(part.toolCallId, "call"), { id: part.toolCallId, name: part.toolName });
      blocks.append(block, part.input);
    }
    if (block && "providerMetadata" in part && part.providerMetadata)
      block.data = { metadata: merge(block.data?.metadata, part.providerMetadata) };
  }
  if (!end) throw cut();
  const reply = blocks.reply(end.finish, end.usage);
  return end.isPaused && !reply.toolCalls?.length ? { ...reply, isPaused: true } : reply;
}

/** A signature can come with any of a block's parts. */
function merge(earlier: unknown, later: Record<string, object>): JsonObject {
  const merged = Object.entries(later).map(([name, fields]) => [name, { ...record(record(earlier)[name]), ...fields }]);
  return asJson({ ...record(earlier), ...Object.fromEntries(merged) });
}

/** It goes through text, which drops what is not JSON. */
function asJson(value: object): JsonObject {
  return JSON.parse(JSON.stringify(value));
}

function toFinish(reason: unknown): Finish {
  const { unified, raw } = isRecord(reason)
    ? reason
    : { unified: reason, raw: reason === "unknown" ? undefined : reason };
  if (raw === "schema_enforcement_failed") throw discardedReply();
  if (unified === "error") throw errorInSuccess({ code: 500, message: "The model gave up on the reply." });
  // This is how the SDK's models report a stream that ended without a finish reason.
  if ((unified === "other" || unified === "unknown") && raw === undefined) throw cut();
  return unified === "length" ? "length" : unified === "content-filter" ? "content_filter" : "stop";
}

function readUsage(value: unknown): Usage {
  const { inputTokens: input, outputTokens: output, cachedInputTokens } = record(value);
  return toUsage({
    inputTokens: count(record(input).total, input),
    outputTokens: count(record(output).total, output),
    cachedTokens: count(record(input).cacheRead, cachedInputTokens),
    cacheWriteTokens: count(record(input).cacheWrite),
  });
}

function cut(cause?: unknown): Error {
  return new APIConnectionError("The reply was cut off before it was finished. Try again.", { cause });
}

function translate(error: unknown): Error {
  if (error instanceof ChatProviderError) return error;
  const { name, statusCode, responseBody, responseHeaders } = record(error);
  const message = errorMessage(error);
  if (typeof statusCode === "number" && statusCode >= 300) {
    return errorFromStatus(
      statusCode,
      text(responseBody) || message,
      (header) => text(record(responseHeaders)[header]) || undefined,
    );
  }
  if (/UnsupportedFunctionality/.test(text(name)) && /file|media|image|audio|pdf/i.test(message))
    return new ConfigError("unsupported_content", message);
  if (/LoadAPIKey|LoadSetting|UnsupportedFunctionality/.test(text(name)))
    return new ConfigError("invalid_option", message);
  if (/finish reason/i.test(message)) return cut(error);
  if (name === "AI_APICallError" || /terminated|fetch failed|socket/.test(message))
    return new APIConnectionError(message);
  return new ChatProviderError(message, { cause: error });
}
