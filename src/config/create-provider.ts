import { AnthropicProvider, type ChatProvider, ConfigError, OpenAIProvider } from "../index.ts";
import type { Embed } from "../memory/index.ts";
import type { HttpProviderOptions, Limiter } from "../providers/internal.ts";
import { LocalProvider } from "../providers/local/index.ts";
import type { Reading } from "./normalize.ts";
import { type Preset, PRESETS } from "./presets.ts";
import type { ModelConfig, ProviderConfig } from "./types.ts";
import { revealAll } from "./secret.ts";

export interface Connection {
  readonly provider: ProviderConfig;
  readonly limiter: Limiter;
  readonly env: Reading["env"];
  readonly checksKey: boolean;
  /** In place of the provider's own. */
  readonly baseUrl: string | undefined;
  /** It does not apply to a provider that has `max_retries`. */
  readonly retryBusyForMs: number | undefined;
}

export function createProvider(model: ModelConfig, connection: Connection): ChatProvider {
  const preset: Preset = PRESETS[connection.provider.type];
  const { prices } = model;
  const shared = {
    temperature: model.temperature,
    topP: model.top_p,
    maxTokens: model.max_tokens,
    reasoning: model.reasoning,
    stop: model.stop,
    seed: model.seed,
    contextTokens: model.context_tokens,
  };
  if (preset.api === "local") {
    if (connection.baseUrl)
      throw new ConfigError("invalid_option", "The embedded model has no base URL. For a server, use openai/MODEL.");
    return new LocalProvider({ ...shared, model: model.model === "default" ? undefined : model.model });
  }
  const options: HttpProviderOptions = {
    ...shared,
    ...connectionOptions(preset, connection),
    model: model.model,
    name: preset.service,
    prices: prices && {
      input: prices.input,
      output: prices.output,
      cachedInput: prices.cached_input,
      cacheWrite: prices.cache_write,
    },
    extraBody: model.extra_body,
  };
  if (preset.api === "anthropic") return new AnthropicProvider(options);
  const api = preset.api === "responses" ? "responses" : undefined;
  return new OpenAIProvider({ ...options, api, azure: connection.provider.type === "azure" || undefined });
}

export async function createEmbedder({ model }: ModelConfig, connection: Connection): Promise<Embed> {
  const preset: Preset = PRESETS[connection.provider.type];
  const { localEmbedder, openaiEmbedder } = await import("../memory/index.ts");
  if (preset.api === "local") return localEmbedder(model === "default" ? {} : { model });
  if (preset.api === "anthropic")
    throw new ConfigError(
      "invalid_option",
      "Anthropic has no embedding models. Set `embedder` to local, or to another provider's model.",
    );
  return openaiEmbedder({ ...connectionOptions(preset, connection), model });
}

function connectionOptions(
  preset: Preset,
  { provider, limiter, env, baseUrl, checksKey, retryBusyForMs }: Connection,
): Partial<HttpProviderOptions> {
  // A config that names its own server also names its key; the usual variable goes to no server that a file picked.
  const isOwnServer = provider.base_url !== undefined && provider.base_url.replace(/\/$/, "") !== preset.baseUrl;
  const variable = isOwnServer ? undefined : preset.keyVariable;
  const apiKey = provider.api_key?.reveal() ?? (variable && env[variable]);
  if (checksKey && variable && !apiKey && !baseUrl && !provider.headers) {
    throw new ConfigError(
      "api_key_missing",
      `${provider.type} needs an API key. Set ${variable}, or api_key in the config.`,
    );
  }
  return {
    baseUrl: baseUrl ?? provider.base_url ?? preset.baseUrl ?? env.AZURE_OPENAI_ENDPOINT,
    apiKey,
    headers: revealAll(provider.headers),
    timeoutMs: provider.timeout_ms,
    firstByteTimeoutMs: provider.first_byte_timeout_ms,
    idleTimeoutMs: provider.idle_timeout_ms,
    maxRetries: provider.max_retries,
    retryBusyForMs: provider.max_retries === undefined ? retryBusyForMs : undefined,
    limiter,
  };
}
