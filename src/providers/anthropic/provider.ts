import type { HttpProviderOptions } from "../http/endpoint.ts";
import { HttpProvider } from "../http/http-provider.ts";
import { MessagesAssembler } from "./assembler.ts";
import { messagesBody } from "./request.ts";

export interface AnthropicProviderOptions extends HttpProviderOptions {
  /** Prompt caching. @default true */
  readonly cache?: boolean;
}

/**
 * Anthropic's Messages API.
 *
 * @example
 * new AnthropicProvider({ model: "claude-sonnet-5", extraBody: { thinking: { type: "adaptive" } } }); // reads ANTHROPIC_API_KEY
 */
export class AnthropicProvider extends HttpProvider {
  readonly name = "anthropic";

  constructor(options: AnthropicProviderOptions) {
    const cache = options?.cache ?? true;
    super(
      {
        defaultBaseUrl: "https://api.anthropic.com/v1",
        keyVariable: "ANTHROPIC_API_KEY",
        ownOptions: ["cache"],
        // Anthropic's own SDK takes the base URL without its /v1.
        path: (base) => (base === "" ? "/v1/messages" : "/messages"),
        headers: (apiKey) => ({ "anthropic-version": "2023-06-01", ...(apiKey && { "x-api-key": apiKey }) }),
        optionalFields: ["output_config", "cache_control", "top_p", "temperature"],
        body: (request, target) => messagesBody(request, target, { cache }),
        assembler: (source, { onDelta }) => new MessagesAssembler(source, onDelta),
      },
      options,
    );
  }
}
