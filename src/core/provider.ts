import { ConfigError } from "./errors.ts";
import type { JsonObject } from "./json.ts";
import type { Message, Reply } from "./message.ts";
import type { Prices, Usage } from "./usage.ts";

/** A tool as the model sees it. */
export interface ToolSpec {
  readonly name: string;
  readonly description: string;
  readonly parameters: JsonObject;
}

/** A setting that is left out is not sent, so the server's default holds. */
export interface ModelSettings {
  readonly temperature?: number;
  readonly topP?: number;
  /** The most tokens in one reply. */
  readonly maxTokens?: number;
  /**
   * A hint for small models, which only the embedded one takes: the reply is begun with `start` and ends at `end`,
   * and up to there it should be none of `unlike`.
   */
  readonly scaffold?: { readonly start: string; readonly end: string; readonly unlike?: readonly string[] };
}

/** What the agent needs to know about a model, beyond how to call it. */
export interface ModelFacts {
  /** With it, a conversation is shortened before it overflows, and not only after. */
  readonly contextTokens?: number | undefined;
  readonly prices?: Prices | undefined;
}

export type Delta =
  | { readonly type: "text" | "reasoning"; readonly text: string }
  /** A fragment of the arguments of the reply's call number `index`, as the server sent it. */
  | { readonly type: "arguments"; readonly index: number; readonly name: string; readonly text: string }
  /** The total so far, which is kept if the call does not finish. */
  | { readonly type: "usage"; readonly usage: Usage };

export interface ChatRequest {
  readonly systemPrompt?: string;
  readonly messages: readonly Message[];
  readonly tools: readonly ToolSpec[];
  /** The JSON Schema of the final answer, for servers that can enforce one. */
  readonly outputSchema?: JsonObject;
  /** These override the provider's own. */
  readonly settings?: ModelSettings;
  readonly signal: AbortSignal;
  /** Optional to call: a provider that does not stream just returns its reply. */
  readonly onDelta: (delta: Delta) => void;
  /** Call before trying again; it voids the deltas so far. It throws if the caller cannot take them back. */
  readonly onRetry: (error: Error, delayMs: number) => void;
}

/**
 * A model. It throws a `ChatProviderError` when a call fails, and keeps no conversation, so agents can share it.
 *
 * @example
 * const echo: ChatProvider = { model: "echo", chat: async ({ messages }) => ({ content: messages.at(-1)?.content }) };
 */
export interface ChatProvider extends ModelFacts {
  /** Whose API it speaks, such as "openai", for events and traces. */
  readonly name?: string;
  readonly model: string;
  chat(request: ChatRequest): Promise<Reply>;
}

export function checkModelOptions({ temperature, topP, maxTokens, prices }: ModelSettings & ModelFacts): void {
  const ranges: [string, number | undefined, number, number][] = [
    ["temperature", temperature, 0, 2],
    ["topP", topP, 0, 1],
    ["maxTokens", maxTokens, 1, Infinity],
    ["prices.input", prices && (prices.input ?? NaN), 0, Infinity],
    ["prices.output", prices && (prices.output ?? NaN), 0, Infinity],
  ];
  for (const [name, value, least, most] of ranges) {
    if (value === undefined || (value >= least && value <= most)) continue;
    const range = most === Infinity ? `${least} or more` : `from ${least} to ${most}`;
    throw new ConfigError("invalid_option", `${name} must be ${range}, but is ${value}.`);
  }
}

/** `overrides` where they are set, else `defaults`. */
export function mergeSettings(defaults: ModelSettings, overrides: ModelSettings | undefined): ModelSettings {
  return {
    temperature: overrides?.temperature ?? defaults.temperature,
    topP: overrides?.topP ?? defaults.topP,
    maxTokens: overrides?.maxTokens ?? defaults.maxTokens,
    scaffold: overrides?.scaffold,
  };
}
