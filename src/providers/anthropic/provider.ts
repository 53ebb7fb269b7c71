import type { HttpProviderOptions } from "../http/endpoint.ts";
import { ApiClient, HttpProvider, type Wire } from "../http/http-provider.ts";
import { serviceAt } from "../services.ts";
import { MessagesAssembler } from "./assembler.ts";
import { messagesWriter } from "./request.ts";

export interface AnthropicProviderOptions extends HttpProviderOptions {
  /** Prompt caching, for five minutes or for "1h". @default true */
  readonly cache?: boolean | "1h";
}

/**
 * Anthropic's Messages API.
 *
 * @example
 * new AnthropicProvider({ model: "claude-sonnet-5", reasoning: "high" }); // reads ANTHROPIC_API_KEY
 */
export class AnthropicProvider extends HttpProvider {
  constructor(options: AnthropicProviderOptions) {
    const client = new ApiClient(messagesWire({ cache: options?.cache ?? true }), options);
    super(client, { ...options, name: options.name ?? serviceAt(options.baseUrl) ?? "anthropic" });
  }
}

function messagesWire({ cache }: { cache: boolean | "1h" }): Wire {
  let write: Wire["body"] | undefined;
  return {
    defaultBaseUrl: "https://api.anthropic.com/v1",
    keyVariable: "ANTHROPIC_API_KEY",
    ownOptions: ["cache"],
    // Anthropic's own SDK takes the base URL without its /v1.
    path: (base) => (base === "" ? "/v1/messages" : "/messages"),
    headers: (apiKey) => ({ "anthropic-version": "2023-06-01", ...(apiKey && { "x-api-key": apiKey }) }),
    optionalFields: ["tool_choice", "effort", "output_config", "cache_control", "top_p", "temperature", "thinking"],
    body: (request, target) => (write ??= messagesWriter(target, { cache }))(request, target),
    assembler: (source, { onDelta }) => new MessagesAssembler(source, onDelta),
  };
}
