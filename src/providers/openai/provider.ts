import { APIStatusError, ConfigError } from "../../core/errors.ts";
import type { Reply } from "../../core/message.ts";
import type { ChatRequest } from "../../core/provider.ts";
import { mergeSettings, type ModelSettings, REASONING_EFFORTS } from "../../core/settings.ts";
import type { Api, HttpProviderOptions } from "../http/endpoint.ts";
import { ApiClient, HttpProvider, type Wire } from "../http/http-provider.ts";
import { nearestEffort, traitsOf, willThink } from "../models.ts";
import { USE_RESPONSES } from "../refusals.ts";
import { serviceAt } from "../services.ts";
import { ChatAssembler } from "./chat-assembler.ts";
import { chatWriter } from "./chat-request.ts";
import { type Dialect, dialectOf } from "./dialect.ts";
import { chatWithGeminiNames } from "./gemini-names.ts";
import { OllamaContext } from "./ollama.ts";
import { ResponsesAssembler } from "./responses-assembler.ts";
import { responsesWriter } from "./responses-request.ts";

export interface OpenAIProviderOptions extends HttpProviderOptions {
  /** Chat Completions, or the Responses API. By default it is the first, but where a model needs the second. */
  readonly api?: "chat" | "responses";
  /** Azure's paths and key header; `model` is then the deployment. It is on by default for Azure's own hosts. */
  readonly azure?: boolean;
  /** Marks prompts for Claude's cache. It is on for OpenRouter, and for a model named in its way, as `anthropic/…`. */
  readonly cache?: boolean;
}

const DEFAULT_BASE_URL = "https://api.openai.com/v1";
const AZURE = "azure.ai.openai";

/**
 * OpenAI's APIs, and the many servers that speak them.
 *
 * @example
 * new OpenAIProvider({ model: "gpt-5" }); // reads OPENAI_API_KEY
 * new OpenAIProvider({ model: "qwen3", baseUrl: "http://localhost:11434/v1" });
 */
export class OpenAIProvider extends HttpProvider {
  readonly #options: OpenAIProviderOptions;
  readonly #dialect: Dialect;
  readonly #client: ApiClient;
  readonly #ollama: OllamaContext | undefined;
  /** OpenAI's own host is known to have both APIs. */
  readonly #choosesApi: boolean;
  #responses: ApiClient | undefined;
  #wasSentToResponses = false;

  constructor(options: OpenAIProviderOptions) {
    const { api, azure, baseUrl = DEFAULT_BASE_URL, model, name, cache } = options ?? {};
    const host = azure ? AZURE : serviceAt(baseUrl);
    const service = host ?? (name === "openai" ? undefined : name);
    const dialect = dialectOf({ service, model: String(model), traits: traitsOf(String(model)), cache });
    const client = new ApiClient(wireFor(options ?? {}, dialect), options);
    const ollama = dialect.isOllama ? new OllamaContext(client.endpoint, model) : undefined;
    super(client, { ...options, name: name ?? host ?? "openai", lookUpFacts: ollama?.lookUpFacts });
    this.#options = options;
    this.#dialect = dialect;
    this.#client = client;
    this.#ollama = ollama;
    this.#choosesApi = api === undefined && host === "openai";
  }

  override chat(request: ChatRequest): Promise<Reply> {
    if (this.#dialect.isGemini) return chatWithGeminiNames(request, (each) => this.#client.chat(each));
    if (this.#options.api === "responses") return this.#client.chat(request);
    return this.#chatOverEitherApi(request);
  }

  async #chatOverEitherApi(request: ChatRequest): Promise<Reply> {
    this.#ollama?.checkFits(request);
    if (this.#wasSentToResponses || this.#needsResponses(request)) return this.#chatOverResponses(request);
    try {
      return await this.#client.chat(request);
    } catch (error) {
      if (!(error instanceof APIStatusError) || !USE_RESPONSES.test(error.message)) throw error;
      const reply = await this.#chatOverResponses(request).catch((other: unknown) => {
        // A gateway may pass that advice on, and have no such route itself.
        throw other instanceof APIStatusError && other.statusCode === 404 ? error : other;
      });
      this.#wasSentToResponses = true;
      return reply;
    }
  }

  #needsResponses(request: ChatRequest): boolean {
    const { traits } = this.#client;
    if (this.#options.providerTools?.length && this.#options.api === undefined && this.#dialect.isOpenAI) return true;
    if (!this.#choosesApi || !traits.needsResponses) return false;
    if (traits.needsResponses === "always") return true;
    const effort = nearestEffort(this.#settingsForResponses(request).reasoning, traits);
    return request.tools.length > 0 && willThink(effort, traits);
  }

  #chatOverResponses(request: ChatRequest): Promise<Reply> {
    if (!this.#responses) {
      const baseUrl = this.#options.baseUrl?.replace(/\/chat\/completions\/*(?=\?|$)/, "");
      const options = { ...this.#options, api: "responses", baseUrl, limiter: this.#client.endpoint.limiter } as const;
      this.#responses = new ApiClient(wireFor(options, this.#dialect), options);
    }
    return this.#responses.chat({ ...request, settings: this.#settingsForResponses(request) });
  }

  /** A `reasoning_effort` in `extraBody` was written for Chat Completions, and Responses would refuse it. */
  #settingsForResponses(request: ChatRequest): ModelSettings {
    const settings = mergeSettings(this.#options, request.settings);
    const reasoning = REASONING_EFFORTS.find((effort) => effort === settings.extraBody?.reasoning_effort);
    return reasoning ? mergeSettings(settings, { reasoning, extraBody: { reasoning_effort: null } }) : settings;
  }
}

function wireFor({ api = "chat", azure, baseUrl, model }: OpenAIProviderOptions, dialect: Dialect): Wire {
  if (api !== "chat" && api !== "responses") {
    throw new ConfigError("invalid_option", `api must be "chat" or "responses", but is ${JSON.stringify(api)}.`);
  }
  if (azure && !baseUrl) {
    throw new ConfigError(
      "invalid_option",
      "Azure needs a base URL, such as https://NAME.openai.azure.com. Set AZURE_OPENAI_ENDPOINT.",
    );
  }
  const onAzure = azure ?? serviceAt(baseUrl) === AZURE;
  const path = api === "chat" ? "/chat/completions" : "/responses";
  const reach: Api = {
    defaultBaseUrl: DEFAULT_BASE_URL,
    keyVariable: "OPENAI_API_KEY",
    ownOptions: ["api", "azure", "cache"],
    path: (base, url) =>
      onAzure && /^(\/openai)?$/.test(base) ? azurePrefix(url, { api, model }).slice(base.length) + path : path,
    headers: (key): Record<string, string> =>
      !key ? {} : onAzure ? { "api-key": key } : { authorization: `Bearer ${key}` },
  };
  let write: Wire["body"] | undefined;
  if (api === "responses") {
    return {
      ...reach,
      optionalFields: ["top_p", "temperature", "format", "include", "tool_choice", "reasoning"],
      body: (request, target) => (write ??= responsesWriter(target, dialect))(request, target),
      assembler: (source, { onDelta }) => new ResponsesAssembler(source, onDelta),
    };
  }
  return {
    ...reach,
    optionalFields: CHAT_OPTIONAL_FIELDS,
    body: (request, target) => (write ??= chatWriter(target, dialect))(request, target),
    assembler: (source, request) => new ChatAssembler(source, request),
  };
}

const CHAT_OPTIONAL_FIELDS = `max_tokens max_completion_tokens stream_options response_format top_p temperature
  tool_choice reasoning_effort thinking cache_control seed stop`.split(/\s+/);

/** Azure's v1 API takes the deployment in the body; its dated ones, chosen by `?api-version=`, in the path. */
function azurePrefix(url: URL, { api, model }: { api: string; model: string }): string {
  if (!/^\d/.test(url.searchParams.get("api-version") ?? "")) return "/openai/v1";
  return api === "chat" ? `/openai/deployments/${encodeURIComponent(model)}` : "/openai";
}
