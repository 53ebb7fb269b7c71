/**
 * Ollama gives a model 4,096 tokens of context on most machines, and drops the oldest messages of a longer request
 * without a word. Its OpenAI API cannot set that size, so the size is read from the server and kept to.
 */
import { ContextOverflowError } from "../../core/errors.ts";
import { guessInputTokens } from "../../core/guess-tokens.ts";
import type { ChatRequest, FactsQuery, ModelFacts } from "../../core/provider.ts";
import type { Endpoint } from "../http/endpoint.ts";
import { count, list, record, text } from "../../util/wire-values.ts";

/** Below this, a few tool results fill the context. */
const SMALL_CONTEXT = 16_000;
/** Loading a large model from a slow disk takes minutes. */
const LOAD_TIMEOUT_MS = 300_000;
const HOW_TO_RAISE = "To raise it, start Ollama with OLLAMA_CONTEXT_LENGTH=32768, or move the slider in its settings.";

export class OllamaContext {
  readonly #endpoint: Endpoint;
  readonly #model: string;
  #tokens: number | undefined;
  #isSettled = false;

  constructor(endpoint: Endpoint, model: string) {
    this.#endpoint = endpoint;
    this.#model = model;
  }

  readonly lookUpFacts = async ({ signal, mayAsk, onWarning }: FactsQuery): Promise<ModelFacts> => {
    if (this.#isSettled || !mayAsk) return { contextTokens: this.#tokens };
    try {
      this.#tokens = await this.#ask(AbortSignal.any([signal, AbortSignal.timeout(LOAD_TIMEOUT_MS)]));
    } catch {
      // The model call that follows meets the same trouble, and explains it.
      return {};
    }
    if (!this.#isSettled) this.#warn(onWarning);
    this.#isSettled = true;
    return { contextTokens: this.#tokens };
  };

  /** Refuses what Ollama would cut, so that the agent shortens the conversation itself and keeps its task. */
  checkFits(request: ChatRequest): void {
    if (this.#tokens === undefined) return;
    const needed = guessInputTokens(request);
    if (needed <= this.#tokens) return;
    const why = `The request has about ${needed} tokens, and Ollama gives ${this.#model} a context of ${this.#tokens}.`;
    throw new ContextOverflowError(400, `${why} ${HOW_TO_RAISE}`);
  }

  /** Only a loaded model has a size. A request with no prompt loads it, as the first call would. */
  async #ask(signal: AbortSignal): Promise<number | undefined> {
    const loaded = await this.#sizeIfLoaded(signal);
    if (loaded) return loaded;
    await this.#endpoint.fetchJson("../../api/generate", { body: { model: this.#model, stream: false }, signal });
    return this.#sizeIfLoaded(signal);
  }

  async #sizeIfLoaded(signal: AbortSignal): Promise<number | undefined> {
    const { models } = record(await this.#endpoint.fetchJson("../../api/ps", { signal }));
    const names = [this.#model, `${this.#model}:latest`].map((name) => name.toLowerCase());
    const entries = list(models).map(record);
    return count(entries.find(({ name }) => names.includes(text(name).toLowerCase()))?.context_length);
  }

  #warn(onWarning: FactsQuery["onWarning"]): void {
    const tokens = this.#tokens;
    if (tokens === undefined) {
      onWarning(`Ollama did not say how much context ${this.#model} has. It may be only 4096 tokens. ${HOW_TO_RAISE}`);
    } else if (tokens < SMALL_CONTEXT) {
      onWarning(
        `Ollama gives ${this.#model} only ${tokens} tokens of context, so long work is summarised. ${HOW_TO_RAISE}`,
      );
    }
  }
}
