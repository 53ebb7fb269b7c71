import type { Reply } from "../../core/message.ts";
import { type ChatProvider, type ChatRequest, mergeSettings, type ModelSettings } from "../../core/provider.ts";
import type { Prices } from "../../core/usage.ts";
import { Refusals, withExtra } from "../request-rules.ts";
import { encodeBody } from "../wire-body.ts";
import type { Assembler } from "./body-reader.ts";
import { type Api, Endpoint, type HttpProviderOptions } from "./endpoint.ts";

/** What a request's body depends on, besides the request. */
export interface Target {
  readonly model: string;
  readonly url: URL;
  readonly source: string;
  readonly settings: ModelSettings;
  readonly refusals: Refusals;
}

/** One model API: how it is reached, how a request is written, and how a response is read. */
export interface Wire extends Api {
  /** Fields that a server may refuse, and that a request can do without. */
  readonly optionalFields: readonly string[];
  body(request: ChatRequest, target: Target): object;
  assembler(source: string, request: ChatRequest): Assembler;
}

export class HttpProvider implements ChatProvider {
  readonly model: string;
  readonly contextTokens: number | undefined;
  readonly prices: Prices | undefined;
  readonly #wire: Wire;
  readonly #options: HttpProviderOptions;
  readonly #endpoint: Endpoint;
  readonly #refusals: Refusals;

  constructor(wire: Wire, options: HttpProviderOptions) {
    this.#endpoint = new Endpoint(wire, options);
    this.#endpoint.guard(this);
    this.#wire = wire;
    this.#options = options;
    this.#refusals = new Refusals(wire.optionalFields);
    this.model = options.model;
    this.contextTokens = options.contextTokens;
    this.prices = options.prices;
  }

  chat(request: ChatRequest): Promise<Reply> {
    const { url, source } = this.#endpoint;
    const settings = mergeSettings(this.#options, request.settings);
    const target = { model: this.model, url, source, settings, refusals: this.#refusals };
    const accepted = (): ChatRequest =>
      this.#refusals.hasSchema(request.outputSchema) ? { ...request, outputSchema: undefined } : request;
    return this.#endpoint.call(request, {
      body: () => encodeBody(withExtra(this.#wire.body(accepted(), target), this.#options.extraBody)),
      assembler: () => this.#wire.assembler(source, request),
      adapt: (refusal, body) => this.#refusals.learn(refusal, body, request.outputSchema),
    });
  }
}
