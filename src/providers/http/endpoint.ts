import { APIStatusError, ChatProviderError, ConfigError } from "../../core/errors.ts";
import { checkKeys, checkLimit } from "../../core/options.ts";
import { isRecord, type JsonObject, tryParseJson } from "../../util/json.ts";
import type { Reply } from "../../core/message.ts";
import { type ChatProvider, type ChatRequest, checkModelOptions, type ModelFacts } from "../../core/provider.ts";
import { checkRealModelsAllowed } from "../../core/real-models.ts";
import { hideSecrets, noteKeys, secretsInUrl, setSecrets } from "../../core/secrets.ts";
import { type ModelSettings, PROVIDER_SETTINGS } from "../../core/settings.ts";
import { digest } from "../../util/text.ts";
import { type Bytes, decodeBody } from "../wire-body.ts";
import type { Assembler } from "./body-reader.ts";
import { exchange, type ResponseLimits, unreachable } from "./exchange.ts";
import { Limiter } from "./limiter.ts";
import { type RetryOptions, withRetries } from "./retry.ts";
import { errorFromStatus } from "./status-error.ts";
import { createTransport, type Transport } from "./transport.ts";

export interface HttpProviderOptions extends Omit<ModelSettings, "toolChoice">, ModelFacts, RetryOptions {
  readonly model: string;
  /** Who serves the model, such as "groq" or "ollama", where the base URL does not show it. */
  readonly name?: string;
  /** Usually ends in `/v1`. */
  readonly baseUrl?: string;
  readonly apiKey?: string;
  readonly headers?: Readonly<Record<string, string>>;
  /** Tools that the server runs itself, as its API writes them, such as `{ type: "web_search" }`. */
  readonly providerTools?: readonly JsonObject[];
  /** With `false`, the server is never asked to hold its model to the schemas of tools. @default true */
  readonly strict?: boolean;
  /** Sends requests in place of `node:http`. */
  readonly fetch?: typeof fetch;
  /** For one request, from start to end. @default 1800000 */
  readonly timeoutMs?: number;
  /** @default 300000 */
  readonly firstByteTimeoutMs?: number;
  /** The longest silence within a reply. @default 300000 */
  readonly idleTimeoutMs?: number;
  /** An event stream is about ten times its text. @default 268435456 */
  readonly maxResponseBytes?: number;
  readonly maxConcurrentRequests?: number;
  readonly requestsPerMinute?: number;
  /** @internal Shared by the models of one configured provider. */
  readonly limiter?: Limiter;
}

/** What differs between APIs in how they are reached. */
export interface Api {
  readonly defaultBaseUrl: string;
  /** Read only for the default base URL, so that one company's key never goes to another's server. */
  readonly keyVariable: string;
  readonly ownOptions: readonly string[];
  /** What follows the base URL's path, which is given without a trailing slash. */
  path(base: string, url: URL): string;
  headers(apiKey: string | undefined): Record<string, string>;
}

export interface Call {
  readonly body: () => Bytes;
  readonly assembler: () => Assembler;
  /** Given the refusal of a body, leaves out what was refused from later ones. */
  readonly adapt: (refusal: APIStatusError, body: string) => void;
}

/** One URL of a model server, with its key, limits and retries. The key is in private fields, out of sight of logs. */
export class Endpoint {
  readonly url: URL;
  /** Marks `providerData` as this server's and this model's. A digest, as hosts can be private. */
  readonly source: string;
  readonly limiter: Limiter;
  readonly #options: HttpProviderOptions;
  readonly #headers: Record<string, string>;
  readonly #secrets: string[];
  readonly #missingKey: string | undefined;
  readonly #limits: ResponseLimits;
  #transport: Transport | Promise<Transport> | undefined;

  constructor(api: Api, options: HttpProviderOptions) {
    checkOptions(options, api);
    this.#options = options;
    this.url = endpointUrl(options.baseUrl ?? api.defaultBaseUrl, api);
    this.source = digest(`${this.url.origin}${this.url.pathname} ${options.model}`);
    const isDefault = this.url.origin === new URL(api.defaultBaseUrl).origin;
    const apiKey = (options.apiKey ?? (isDefault ? globalThis.process?.env[api.keyVariable] : undefined))?.trim();
    this.#headers = checkHeaders({
      "content-type": "application/json",
      ...api.headers(apiKey),
      ...options.headers,
    });
    const secretHeaders = Object.entries(this.#headers).filter(([name]) => /auth|key|token|secret|cookie/.test(name));
    const inHeaders = secretHeaders.map(([, value]) => value.replace(/^\w+ /, ""));
    this.#secrets = [...inHeaders, ...secretsInUrl(this.url)].filter((value) => value.length >= 8);
    this.#missingKey = isDefault && secretHeaders.length === 0 && !options.fetch ? api.keyVariable : undefined;
    const { timeoutMs = 1_800_000, firstByteTimeoutMs = 300_000, idleTimeoutMs = 300_000 } = options;
    const { maxResponseBytes = 256 * 2 ** 20 } = options;
    this.#limits = { timeoutMs, firstByteTimeoutMs, idleTimeoutMs, maxResponseBytes };
    this.limiter = options.limiter ?? new Limiter(options.maxConcurrentRequests, options.requestsPerMinute);
  }

  /** Tells the journal which keys to keep out of the store when this provider is used. */
  guard(provider: ChatProvider): void {
    setSecrets(provider, this.#secrets);
  }

  /** Another route of the same server, with the same key. With a `body` it is posted to. */
  async fetchJson(path: string, { body, signal }: { body?: object; signal: AbortSignal }): Promise<unknown> {
    checkRealModelsAllowed(this.#options.model);
    const send = this.#options.fetch ?? fetch;
    const response = await send(new URL(path, this.url).href, {
      method: body ? "POST" : "GET",
      headers: this.#headers,
      body: body && JSON.stringify(body),
      redirect: "manual",
      signal,
    });
    return tryParseJson(await response.text());
  }

  async call(request: ChatRequest, call: Call): Promise<Reply> {
    const { maxRetries, retryDelayMs, retryBusyForMs, fetch } = this.#options;
    this.#checkMayCall();
    const made = (this.#transport ??= createTransport(this.url, this.#headers, fetch));
    const transport = typeof made === "function" ? made : await made;
    const onRateLimit = (waitMs: number): void => this.limiter.pause(waitMs);
    return await withRetries(request, { maxRetries, retryDelayMs, retryBusyForMs, onRateLimit }, () =>
      this.limiter.run(request.signal, () => this.#attempt(transport, request.signal, call)),
    );
  }

  /** For a reply that does not stream. It has the retries and the errors of `call`. */
  async post(body: object, timeoutMs: number): Promise<unknown> {
    this.#checkMayCall();
    const send = this.#options.fetch ?? fetch;
    const request = { method: "POST", headers: this.#headers, body: JSON.stringify(body), redirect: "manual" } as const;
    const attempt = async (): Promise<unknown> => {
      const [response, text] = await send(this.url.href, { ...request, signal: AbortSignal.timeout(timeoutMs) })
        .then(async (each) => [each, await each.text()] as const)
        .catch((error: unknown) => Promise.reject(unreachable(this.url.host, error, false)));
      if (response.ok) return tryParseJson(text);
      throw errorFromStatus(
        response.status,
        hideSecrets(text, this.#secrets),
        (name) => response.headers.get(name) ?? undefined,
      );
    };
    return withRetries({ signal: new AbortController().signal, onRetry() {} }, this.#options, attempt);
  }

  #checkMayCall(): void {
    checkRealModelsAllowed(this.#options.model);
    noteKeys(this.#secrets);
    if (!this.#missingKey) return;
    throw new ConfigError(
      "api_key_missing",
      `${this.url.host} needs an API key. Set ${this.#missingKey}, or pass apiKey.`,
    );
  }

  async #attempt(transport: Transport, signal: AbortSignal, call: Call): Promise<Reply> {
    const body = call.body();
    try {
      const { host } = this.url;
      return await exchange({ transport, host, body, assembler: call.assembler(), limits: this.#limits, signal });
    } catch (error) {
      if (!(error instanceof ChatProviderError)) throw error;
      const isRefusal =
        error instanceof APIStatusError && error.code === "bad_status" && /^4(00|22)$/.test(`${error.statusCode}`);
      if (isRefusal) call.adapt(error, decodeBody(body));
      // A call that ran beside this one may have adapted already, so what counts is whether the body would differ.
      if (isRefusal && decodeBody(call.body()) !== decodeBody(body)) return this.#attempt(transport, signal, call);
      // Servers quote a wrong key back.
      error.message = hideSecrets(error.message, this.#secrets);
      error.stack &&= hideSecrets(error.stack, this.#secrets);
      throw error;
    }
  }
}

const OPTIONS = `model name baseUrl apiKey headers extraBody fetch contextTokens prices timeoutMs retryBusyForMs
  firstByteTimeoutMs idleTimeoutMs maxResponseBytes maxRetries retryDelayMs maxConcurrentRequests requestsPerMinute
  limiter providerTools strict`.split(/\s+/);

function checkOptions(options: HttpProviderOptions, api: Api): void {
  checkKeys("The provider", options, [...OPTIONS, ...PROVIDER_SETTINGS, ...api.ownOptions]);
  if (typeof options?.model !== "string" || !options.model) {
    throw new ConfigError("invalid_option", 'A provider needs the name of a model, as in { model: "gpt-5" }.');
  }
  checkModelOptions(options);
  const { providerTools = [] } = options;
  if (!Array.isArray(providerTools) || !providerTools.every((each) => isRecord(each) && typeof each.type === "string"))
    throw new ConfigError("invalid_option", 'providerTools must be a list such as [{ type: "web_search" }].');
  const limits = ["timeoutMs", "firstByteTimeoutMs", "idleTimeoutMs", "maxResponseBytes", "contextTokens"] as const;
  for (const name of [...limits, "maxConcurrentRequests", "requestsPerMinute"] as const)
    checkLimit(name, options[name]);
  for (const name of ["maxRetries", "retryDelayMs", "retryBusyForMs"] as const) checkLimit(name, options[name], 0);
}

/** Keeps the base URL's query, and forgives a trailing slash or the whole endpoint pasted in. */
function endpointUrl(baseUrl: string, api: Api): URL {
  const url = URL.canParse(baseUrl) ? new URL(baseUrl) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new ConfigError("invalid_option", `The base URL must start with http:// or https://, but is "${baseUrl}".`);
  }
  if (url.username || url.password) {
    throw new ConfigError(
      "invalid_option",
      "The base URL holds a user or password. Put them in an authorization header.",
    );
  }
  const base = url.pathname.replace(/\/+$/, "");
  const path = api.path(base, url);
  url.pathname = base.endsWith(path) ? base : base + path;
  return url;
}

function checkHeaders(headers: Readonly<Record<string, string>>): Record<string, string> {
  const checked: Record<string, string> = {};
  for (const [name, value] of Object.entries(headers)) {
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name) || !/^[\t -~]*$/.test(value)) {
      const message = `The header ${JSON.stringify(name)} holds a line break or a character that HTTP does not allow.`;
      throw new ConfigError("invalid_option", `${message} If it is the API key, copy that again.`);
    }
    checked[name.toLowerCase()] = value;
  }
  return checked;
}
