import type { Reply } from "../../core/message.ts";
import { type ChatProvider, type ChatRequest, mergeSettings } from "../../core/provider.ts";
import type { Prices } from "../../core/usage.ts";
import { Endpoint, type HttpProviderOptions } from "../http/endpoint.ts";
import { Refusals, wireJson, withExtra } from "../request-rules.ts";
import { ChatAssembler } from "./chat-assembler.ts";
import { chatBody, type ChatTarget, OPTIONAL_FIELDS } from "./chat-request.ts";
import { dialectOf } from "./dialect.ts";

export type OpenAIProviderOptions = HttpProviderOptions;

/**
 * OpenAI's Chat Completions API, and the many servers that speak it.
 *
 * @example
 * new OpenAIProvider({ model: "gpt-5" }); // reads OPENAI_API_KEY
 * new OpenAIProvider({ model: "qwen3", baseUrl: "http://localhost:11434/v1" });
 */
export class OpenAIProvider implements ChatProvider {
  readonly model: string;
  readonly contextTokens: number | undefined;
  readonly prices: Prices | undefined;
  readonly #options: OpenAIProviderOptions;
  readonly #endpoint: Endpoint;
  readonly #target: ChatTarget;

  constructor(options: OpenAIProviderOptions) {
    this.#endpoint = new Endpoint(
      {
        defaultBaseUrl: "https://api.openai.com/v1",
        keyVariable: "OPENAI_API_KEY",
        path: "/chat/completions",
        headers: (apiKey): Record<string, string> => (apiKey ? { authorization: `Bearer ${apiKey}` } : {}),
      },
      options,
    );
    this.#options = options;
    this.model = options.model;
    this.contextTokens = options.contextTokens;
    this.prices = options.prices;
    const { url, source } = this.#endpoint;
    this.#target = {
      model: this.model,
      source,
      dialect: dialectOf(url, this.model),
      refusals: new Refusals(OPTIONAL_FIELDS),
    };
  }

  chat(request: ChatRequest): Promise<Reply> {
    const target = this.#target;
    const settings = mergeSettings(this.#options, request.settings);
    let sent = {};
    return this.#endpoint.call(request, {
      body: () => wireJson(withExtra((sent = chatBody(request, settings, target)), this.#options.extraBody)),
      assembler: () => new ChatAssembler(target.source, request.onDelta),
      adapt: (refusal) => target.refusals.learn(refusal, sent),
    });
  }
}
