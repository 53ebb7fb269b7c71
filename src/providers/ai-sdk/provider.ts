import type { LanguageModelV3, LanguageModelV3CallOptions, LanguageModelV3StreamPart } from "@ai-sdk/provider";
import { APIConnectionError, ChatProviderError, ConfigError, errorMessage } from "../../core/errors.ts";
import { isRecord, type JsonObject } from "../../util/json.ts";
import type { Finish, Reply } from "../../core/message.ts";
import { type ChatProvider, type ChatRequest, checkModelOptions, type ModelFacts } from "../../core/provider.ts";
import { checkRealModelsAllowed } from "../../core/real-models.ts";
import { mergeSettings, type ModelSettings, stopsOf } from "../../core/settings.ts";
import { digest } from "../../util/text.ts";
import { type Prices, toUsage, type Usage } from "../../core/usage.ts";
import { type Block, Blocks } from "../blocks.ts";
import { type RetryOptions, withRetries } from "../http/retry.ts";
import { errorFromStatus, errorInSuccess } from "../http/status-error.ts";
import { knownFacts } from "../known-facts.ts";
import { serviceOfSdkModel } from "../services.ts";
import { chatWithoutStaleReasoning } from "../stale-reasoning.ts";
import { chatUntilStop } from "../stop-sequences.ts";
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
      chatWithoutStaleReasoning(each, this.#source, (fresh) => this.#send(fresh));
    return stops.length > 0 ? chatUntilStop(request, stops, send) : send(request);
  }

  async #send(request: ChatRequest): Promise<Reply> {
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
    const { model, providerOptions } = this.#options;
    const { tools, outputSchema: schema } = request;
    const settings = mergeSettings(this.#options, request.settings);
    const { temperature, topP, maxTokens, reasoning, seed, stop, toolChoice, extraBody } = settings;
    if (extraBody) {
      throw new ConfigError("invalid_option", "An AI SDK model takes no extraBody. Give it providerOptions instead.");
    }
    const refusesUnions = /^(openai|anthropic|azure|aws)/.test(this.name);
    const choice = typeof toolChoice === "object" ? { type: "tool", toolName: toolChoice.name } : { type: toolChoice };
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
      tools: tools.length
        ? tools.map(({ name, description, parameters }) => ({
            type: "function",
            name,
            description,
            inputSchema: refusesUnions || parameters.$ref ? withoutRootUnion(parameters) : parameters,
          }))
        : undefined,
    } as LanguageModelV3CallOptions;
  }
}

async function read(
  stream: ReadableStream<LanguageModelV3StreamPart>,
  blocks: Blocks,
  { onDelta }: ChatRequest,
): Promise<Reply> {
  let end: { finish: Finish; usage: Usage } | undefined;
  for await (const part of stream) {
    let block: Block | undefined;
    if (part.type === "error") throw part.error instanceof Error ? part.error : errorInSuccess(part.error);
    if (part.type === "finish") {
      end = { finish: toFinish(part.finishReason), usage: readUsage(part.usage) };
      onDelta({ type: "usage", usage: end.usage });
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
  return blocks.reply(end.finish, end.usage);
}

/** A signature can come with any of a block's parts. */
function merge(earlier: unknown, later: Record<string, object>): JsonObject {
  const merged = Object.entries(later).map(([name, fields]) => [name, { ...record(record(earlier)[name]), ...fields }]);
  // Through text, which drops what is not JSON.
  return JSON.parse(JSON.stringify({ ...record(earlier), ...Object.fromEntries(merged) }));
}

function toFinish(reason: unknown): Finish {
  const { unified, raw } = isRecord(reason)
    ? reason
    : { unified: reason, raw: reason === "unknown" ? undefined : reason };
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
  if (/LoadAPIKey|LoadSetting|UnsupportedFunctionality/.test(text(name)))
    return new ConfigError("invalid_option", message);
  if (/finish reason/i.test(message)) return cut(error);
  if (name === "AI_APICallError" || /terminated|fetch failed|socket/.test(message))
    return new APIConnectionError(message);
  return new ChatProviderError(message, { cause: error });
}
