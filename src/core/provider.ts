import type { JsonObject } from "../util/json.ts";
import type { Message, Reply } from "./message.ts";
import { checkRange, checkSettings, type ModelSettings } from "./settings.ts";
import type { Prices, Usage } from "./usage.ts";

/** A tool as the model sees it. */
export interface ToolSpec {
  readonly name: string;
  readonly description: string;
  readonly parameters: JsonObject;
}

/** What the agent needs to know about a model, beyond how to call it. */
export interface ModelFacts {
  /** With it, a conversation is shortened before it overflows, and not only after. */
  readonly contextTokens?: number | undefined;
  readonly prices?: Prices | undefined;
}

export interface FactsQuery {
  readonly signal: AbortSignal;
  /** Whether the model's server may be asked. It may not while a run or a recording is replayed. */
  readonly mayAsk: boolean;
  /** Takes what the user should know, such as that the server has a very small context. */
  readonly onWarning: (text: string) => void;
}

export type Delta =
  | { readonly type: "text" | "reasoning"; readonly text: string }
  /** A fragment of the arguments of the reply's call number `index`, as the server sent it. */
  | { readonly type: "arguments"; readonly index: number; readonly name: string; readonly text: string }
  /** The total so far, which is kept if the call does not finish. */
  | { readonly type: "usage"; readonly usage: Usage };

/** What a provider gets for one model call. */
export interface ChatRequest {
  readonly systemPrompt?: string;
  readonly messages: readonly Message[];
  readonly tools: readonly ToolSpec[];
  /** The JSON Schema of the final answer, for servers that can enforce one. */
  readonly outputSchema?: JsonObject;
  /** It asks for a summary of the conversation, for which the server's own tools must not run. */
  readonly isSummary?: true;
  /** These override the provider's own. */
  readonly settings?: ModelSettings;
  readonly signal: AbortSignal;
  /** Optional to call: a provider that does not stream just returns its reply. */
  readonly onDelta: (delta: Delta) => void;
  /** Call before trying again; it voids the deltas so far. It throws if the caller cannot take them back. */
  readonly onRetry: (error: Error, delayMs: number) => void;
  /** Call before going on with a turn that the server has paused. It counts that part's usage, and throws at a limit. */
  readonly onPause?: (usage: Usage | undefined) => void;
}

/**
 * A model. It throws a `ChatProviderError` when a call fails, and keeps no conversation, so agents can share it.
 *
 * @example
 * const echo: ChatProvider = { model: "echo", chat: async ({ messages }) => ({ content: messages.at(-1)?.content }) };
 */
export interface ChatProvider extends ModelFacts {
  /** Who serves the model, such as "openai" or "groq", for events and traces. */
  readonly name?: string;
  readonly model: string;
  chat(request: ChatRequest): Promise<Reply>;
  /** Finds the prices and the context size that were not given. It is called before each turn, so it keeps them. */
  readonly lookUpFacts?: ((query: FactsQuery) => ModelFacts | Promise<ModelFacts>) | undefined;
}

/** The provider's own figures, and for those that it lacks, what it can look up. */
export async function factsOf(provider: ChatProvider, query: FactsQuery): Promise<ModelFacts> {
  const found = await provider.lookUpFacts?.(query);
  return { contextTokens: provider.contextTokens ?? found?.contextTokens, prices: provider.prices ?? found?.prices };
}

export function checkModelOptions(options: ModelSettings & ModelFacts): void {
  checkSettings(options);
  const { prices } = options;
  for (const rates of prices ? [prices, ...(prices.tiers ?? [])] : []) {
    checkRange("prices.input", rates.input ?? NaN, [0, Infinity]);
    checkRange("prices.output", rates.output ?? NaN, [0, Infinity]);
    checkRange("prices.cachedInput", rates.cachedInput, [0, Infinity]);
    checkRange("prices.cacheWrite", rates.cacheWrite, [0, Infinity]);
  }
}
