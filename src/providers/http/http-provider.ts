import type { Reply } from "../../core/message.ts";
import type { ChatProvider, ChatRequest } from "../../core/provider.ts";
import { forcesCall, mergeSettings, type ModelSettings, stopsOf, type ToolChoice } from "../../core/settings.ts";
import { withChoiceInWords } from "../../core/tool-choice.ts";
import type { Prices } from "../../core/usage.ts";
import type { Json } from "../../util/json.ts";
import { knownFacts } from "../known-facts.ts";
import { type ModelTraits, traitsOf } from "../models.ts";
import { chatThroughPauses } from "../paused-turns.ts";
import { Refusals } from "../refusals.ts";
import { withExtra } from "../request-rules.ts";
import { chatWithoutStaleReasoning } from "../stale-reasoning.ts";
import { chatUntilStop } from "../stop-sequences.ts";
import { type Bytes, encodeBody, EncodedList, encodeItem } from "../wire-body.ts";
import type { Assembler } from "./body-reader.ts";
import { type Api, Endpoint, type HttpProviderOptions } from "./endpoint.ts";

/** What a request's body depends on, besides the request. */
export interface Target {
  readonly model: string;
  readonly traits: ModelTraits;
  readonly source: string;
  readonly settings: ModelSettings;
  readonly refusals: Refusals;
  /** They go after the agent's own. */
  readonly providerTools: readonly Json[];
}

/** One model API: how it is reached, how a request is written, and how a response is read. */
export interface Wire extends Api {
  /** Fields that a server may refuse, and that a request can do without. */
  readonly optionalFields: readonly string[];
  body(request: ChatRequest, target: Target): object;
  assembler(source: string, request: ChatRequest): Assembler;
}

/** One model over one API. It remembers what the server has refused. */
export class ApiClient {
  readonly endpoint: Endpoint;
  readonly traits: ModelTraits;
  readonly #wire: Wire;
  readonly #options: HttpProviderOptions;
  readonly #refusals: Refusals;

  constructor(wire: Wire, options: HttpProviderOptions) {
    this.endpoint = new Endpoint(wire, options);
    this.traits = traitsOf(options.model);
    this.#wire = wire;
    this.#options = options;
    this.#refusals = new Refusals(wire.optionalFields);
    if (options.strict === false || this.traits.lacksStrictSchemas) this.#refusals.add("strict");
  }

  chat(request: ChatRequest): Promise<Reply> {
    const { source } = this.endpoint;
    const settings = mergeSettings(this.#options, request.settings);
    // Tools in `extraBody` must not take the place of the agent's.
    const { tools: extraTools, ...otherFields } = settings.extraBody ?? {};
    const hasExtraTools = Array.isArray(extraTools);
    const target: Target = {
      model: this.#options.model,
      traits: this.traits,
      source,
      settings: hasExtraTools ? { ...settings, extraBody: otherFields } : settings,
      refusals: this.#refusals,
      providerTools: request.isSummary
        ? []
        : [...(this.#options.providerTools ?? []), ...(hasExtraTools ? extraTools : [])],
    };
    const send = (each: ChatRequest): Promise<Reply> =>
      chatWithoutStaleReasoning(each, source, (fresh) => chatThroughPauses(fresh, (next) => this.#send(next, target)));
    return settings.stop?.length ? chatUntilStop(request, stopsOf(settings), send) : send(request);
  }

  #send(request: ChatRequest, target: Target): Promise<Reply> {
    const accepted = (): ChatRequest =>
      this.#refusals.hasSchema(request.outputSchema) ? { ...request, outputSchema: undefined } : request;
    return this.endpoint.call(request, {
      body: () => encodeBody(withExtra(this.#wire.body(accepted(), target), target.settings.extraBody)),
      assembler: () => this.#wire.assembler(target.source, request),
      adapt: (refusal, body) => this.#refusals.learn(refusal, body, request.outputSchema),
    });
  }
}

/** A request's `tools`: the agent's own, and then those that the server runs. */
export function toolList(own: readonly Bytes[], { providerTools }: Target): EncodedList | undefined {
  const all = providerTools.length > 0 ? [...own, ...providerTools.map(encodeItem)] : own;
  return all.length > 0 ? new EncodedList(all) : undefined;
}

/** The `toolChoice` to send. If this server would refuse or ignore it, the request is given with the choice in words. */
export function settleToolChoice(
  request: ChatRequest,
  { settings: { toolChoice }, refusals }: Target,
  { canForce }: { canForce: boolean },
): { request: ChatRequest; toolChoice?: ToolChoice } {
  if (toolChoice === undefined || request.tools.length === 0) return { request };
  const isTaken = !refusals.has("tool_choice") && (canForce || !forcesCall(toolChoice));
  return isTaken ? { request, toolChoice } : { request: withChoiceInWords(request) };
}

export class HttpProvider implements ChatProvider {
  readonly name: string;
  readonly model: string;
  readonly contextTokens: number | undefined;
  readonly prices: Prices | undefined;
  readonly lookUpFacts: ChatProvider["lookUpFacts"];
  readonly #client: ApiClient;

  /** @internal */
  constructor(client: ApiClient, options: HttpProviderOptions & Pick<ChatProvider, "lookUpFacts"> & { name: string }) {
    client.endpoint.guard(this);
    this.#client = client;
    this.name = options.name;
    this.model = options.model;
    this.contextTokens = options.contextTokens;
    this.prices = options.prices;
    this.lookUpFacts = options.lookUpFacts ?? knownFacts(options.name, options.model);
  }

  chat(request: ChatRequest): Promise<Reply> {
    return this.#client.chat(request);
  }
}
