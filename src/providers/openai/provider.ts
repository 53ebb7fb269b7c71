import { ConfigError } from "../../core/errors.ts";
import type { Api, HttpProviderOptions } from "../http/endpoint.ts";
import { HttpProvider, type Target, type Wire } from "../http/http-provider.ts";
import { ChatAssembler } from "./chat-assembler.ts";
import { chatWriter } from "./chat-request.ts";
import { type Dialect, dialectOf, isAzure } from "./dialect.ts";
import { ResponsesAssembler } from "./responses-assembler.ts";
import { responsesBody } from "./responses-request.ts";

export interface OpenAIProviderOptions extends HttpProviderOptions {
  /** Chat Completions, or the Responses API. @default "chat" */
  readonly api?: "chat" | "responses";
  /** Azure's paths and key header; `model` is then the deployment. It is on by default for Azure's own hosts. */
  readonly azure?: boolean;
}

/**
 * OpenAI's APIs, and the many servers that speak them.
 *
 * @example
 * new OpenAIProvider({ model: "gpt-5" }); // reads OPENAI_API_KEY
 * new OpenAIProvider({ model: "qwen3", baseUrl: "http://localhost:11434/v1" });
 */
export class OpenAIProvider extends HttpProvider {
  readonly name = "openai";

  constructor(options: OpenAIProviderOptions) {
    super(wireFor(options ?? {}), options);
  }
}

function wireFor({ api = "chat", azure, baseUrl = "", model }: OpenAIProviderOptions): Wire {
  if (api !== "chat" && api !== "responses") {
    throw new ConfigError("invalid_option", `api must be "chat" or "responses", but is ${JSON.stringify(api)}.`);
  }
  if (azure && !baseUrl) {
    throw new ConfigError(
      "invalid_option",
      "Azure needs a base URL, such as https://NAME.openai.azure.com. Set AZURE_OPENAI_ENDPOINT.",
    );
  }
  const onAzure = azure ?? (URL.canParse(baseUrl) && isAzure(new URL(baseUrl)));
  const path = api === "chat" ? "/chat/completions" : "/responses";
  const reach: Api = {
    defaultBaseUrl: "https://api.openai.com/v1",
    keyVariable: "OPENAI_API_KEY",
    ownOptions: ["api", "azure"],
    path: (base, url) =>
      onAzure && /^(\/openai)?$/.test(base) ? azurePrefix(url, { api, model }).slice(base.length) + path : path,
    headers: (key): Record<string, string> =>
      !key ? {} : onAzure ? { "api-key": key } : { authorization: `Bearer ${key}` },
  };
  let known: Dialect | undefined;
  const dialect = ({ url }: Target): Dialect => (known ??= dialectOf(url, model, onAzure));
  if (api === "responses") {
    return {
      ...reach,
      optionalFields: ["top_p", "temperature", "format", "include"],
      body: (request, target) => responsesBody(request, target, dialect(target)),
      assembler: (source, { onDelta }) => new ResponsesAssembler(source, onDelta),
    };
  }
  let write: Wire["body"] | undefined;
  return {
    ...reach,
    optionalFields: [
      "max_tokens",
      "max_completion_tokens",
      "stream_options",
      "response_format",
      "top_p",
      "temperature",
    ],
    body: (request, target) => (write ??= chatWriter(target.source, dialect(target)))(request, target),
    assembler: (source, request) => new ChatAssembler(source, request),
  };
}

/** Azure's v1 API takes the deployment in the body; its dated ones, chosen by `?api-version=`, in the path. */
function azurePrefix(url: URL, { api, model }: { api: string; model: string }): string {
  if (!/^\d/.test(url.searchParams.get("api-version") ?? "")) return "/openai/v1";
  return api === "chat" ? `/openai/deployments/${encodeURIComponent(model)}` : "/openai";
}
