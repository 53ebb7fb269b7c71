import { readFileSync } from "node:fs";
import { availableParallelism, totalmem } from "node:os";
import type * as LlamaCpp from "node-llama-cpp";
import { ContextOverflowError, errorMessage } from "../../core/errors.ts";
import { type JsonObject, tryParseJson } from "../../util/json.ts";
import { missingPeer } from "../../core/peer.ts";
import { type ModelSettings, stopsOf } from "../../core/settings.ts";
import { indexOfAny, overlap } from "../../util/text.ts";
import { LIST_OF_CALLS, type ToolConvention } from "../../core/text-tools-prompts.ts";
import { type Decoder, decoderFor } from "./decoder.ts";
import { type Choice, writeAfter } from "./guess-ahead.ts";
import { sizeOf } from "./hub.ts";
import { formatBytes, localError } from "./local-error.ts";
import { searchUnlike } from "./search.ts";
import { SMOLLM3_TOOLS, smolLM3Prompt } from "./smollm3.ts";

export interface Turn {
  readonly role: "system" | "user" | "assistant";
  readonly text: string;
}

export interface Generation extends ModelSettings {
  readonly turns: readonly Turn[];
  /** The reply so far, which the model continues. */
  readonly start: string;
  /** The reply's reasoning so far, with its tags, which comes before `start`. Without it, the model does not think. */
  readonly thought?: string;
  /** Generation ends before this text, with `stop_text`. Before one of the user's `stop` texts, it just ends. */
  readonly stopAt?: string;
  /** The reply is JSON of this form, in node-llama-cpp's subset of JSON Schema. */
  readonly grammar?: JsonObject;
  /** The reply does not begin with this text. */
  readonly avoid?: string;
  /** Replies, each with `start` and without `stopAt`, that this one should differ from in more than layout. */
  readonly unlike?: readonly string[];
  readonly signal: AbortSignal;
  readonly onText: (text: string) => void;
  readonly onPrompt: (tokens: number, cachedTokens: number) => void;
  readonly onToken: () => void;
}

export type End = "end" | "stop_text" | "length";

/** What `chatLocally` needs of a model. */
export interface TextModel {
  readonly convention?: ToolConvention;
  readonly canThink?: boolean;
  generate(generation: Generation): Promise<{ text: string; end: End }>;
}

/** A prompt is read in pieces of this many tokens, between which it can be cancelled. */
const BATCH = 128;
/** A prompt that leaves less room than this counts as too long. */
const LEAST_REPLY_TOKENS = 16;

export async function importLlama(): Promise<typeof LlamaCpp> {
  try {
    return await import("node-llama-cpp");
  } catch (cause) {
    throw missingPeer(cause, { feature: "The embedded model", install: "node-llama-cpp@3.21.1" });
  }
}

/** A loaded model with one sequence, whose evaluated prefix is kept between calls. One call at a time. */
export class Engine implements TextModel {
  readonly convention: ToolConvention;
  readonly canThink: boolean;
  readonly #lib: typeof LlamaCpp;
  readonly #sequence: LlamaCpp.LlamaContextSequence;
  readonly #decode: Decoder;
  /** Writes the prompt, for any model but SmolLM3. */
  readonly #wrapper: LlamaCpp.ChatWrapper | undefined;

  private constructor(lib: typeof LlamaCpp, sequence: LlamaCpp.LlamaContextSequence) {
    this.#lib = lib;
    this.#sequence = sequence;
    this.#decode = decoderFor(sequence.model);
    const architecture: string = sequence.model.fileInfo.metadata.general.architecture;
    const isSmolLM3 = architecture === "smollm3";
    this.convention = isSmolLM3 ? SMOLLM3_TOOLS : LIST_OF_CALLS;
    this.canThink = isSmolLM3;
    this.#wrapper = isSmolLM3
      ? undefined
      : lib.resolveChatWrapper(sequence.model, { customWrapperSettings: { qwen: { thoughts: "discourage" } } });
  }

  static async load(modelPath: string, options: { contextTokens: number; threads?: number }): Promise<Engine> {
    const lib = await importLlama();
    const [size, memory] = [await sizeOf(modelPath), Math.min(totalmem(), process.constrainedMemory() || Infinity)];
    const tooBig = (cause?: unknown): Error => {
      const why = `The model (${formatBytes(size)}) and its context do not fit in ${formatBytes(memory)} of memory.`;
      return localError("out_of_memory", `${why} Use a smaller model or context size.`, cause);
    };
    if (size * 1.2 > memory) throw tooBig();
    let llama: LlamaCpp.Llama | undefined;
    try {
      llama = await lib.getLlama({ build: "never", logLevel: lib.LlamaLogLevel.disabled });
      // More threads than the process has cores make it a hundred times slower, and the default is at least 4.
      const threads = (llama.maxThreads = options.threads ?? Math.min(llama.cpuMathCores, usableCores()));
      const model = await llama.loadModel({ modelPath });
      const contextSize = Math.min(options.contextTokens, model.trainContextSize);
      return new Engine(lib, (await model.createContext({ contextSize, threads })).getSequence());
    } catch (error) {
      await llama?.dispose();
      if (error instanceof lib.InsufficientMemoryError || /memory|alloc/i.test(errorMessage(error)))
        throw tooBig(error);
      throw localError("model_unusable", `${modelPath} could not be loaded: ${errorMessage(error)}`, error);
    }
  }

  async generate(generation: Generation): Promise<{ text: string; end: End }> {
    const { signal, start, stopAt, unlike, temperature = 0, topP, maxTokens = Infinity } = generation;
    const { contextSize } = this.#sequence;
    const prompt = this.#tokenize(generation);
    const room = contextSize - prompt.length - 1;
    if (room < LEAST_REPLY_TOKENS) {
      const message = `The prompt has ${prompt.length} tokens, and the model's context holds ${contextSize}.`;
      throw new ContextOverflowError(400, `${message} Shorten it, or raise contextTokens.`);
    }
    const options = {
      temperature,
      topP,
      seed: generation.seed ?? Math.floor(Math.random() * 2 ** 31),
      ...(await this.#constraints(generation)),
    };
    const unread = await this.#readPrompt(prompt, generation);
    const onToken = (): void => {
      generation.onToken();
      signal.throwIfAborted();
    };
    const found =
      unlike && stopAt
        ? await searchUnlike({
            prompt,
            start,
            stopAt,
            unlike,
            write: (context) => writeAfter(this.#sequence, context, { ...options, topP: 1, probabilities: true }),
            onToken,
            maxTokens: Math.min(room, maxTokens),
            decode: (tokens) => this.#decode(tokens, prompt),
          })
        : undefined;

    const stops = stopsOf(generation);
    const markers = stopAt ? [stopAt, ...stops] : stops;
    const tokens: LlamaCpp.Token[] = [];
    let [text, decoded, shown] = ["", 0, 0];
    const finish = (end: End, upTo = text.length): { text: string; end: End } => {
      generation.onText(text.slice(shown, upTo));
      return { text: text.slice(0, upTo), end };
    };
    const isScaffolded = start !== "" && stopAt !== undefined;
    const write = (): AsyncIterable<LlamaCpp.Token> =>
      isScaffolded ? tokensOf(writeAfter(this.#sequence, prompt, options)) : this.#sequence.evaluate(unread, options);
    for await (const token of found ?? write()) {
      tokens.push(token);
      options.avoiding.isOver = true;
      if (!found) onToken();
      const piece = this.#decode(tokens.slice(decoded), decoded ? tokens.slice(0, decoded) : prompt);
      // A character can span several tokens.
      if (!piece.endsWith("\uFFFD") || tokens.length - decoded > 3) [text, decoded] = [text + piece, tokens.length];
      const stop = indexOfAny(text, markers, shown);
      if (stop !== -1) return finish(stopAt && text.startsWith(stopAt, stop) ? "stop_text" : "end", stop);
      // A grammar would have the model write blank lines before it may end.
      if (generation.grammar && text.endsWith("\n") && isJson(text)) return finish("end", text.trimEnd().length);
      if (tokens.length >= Math.min(room, maxTokens)) return finish("length");
      const safe = text.length - Math.max(0, ...markers.map((marker) => overlap(text, marker)));
      generation.onText(text.slice(shown, safe));
      shown = Math.max(shown, safe);
    }
    return finish("end");
  }

  close(): Promise<void> {
    return this.#sequence.model.llama.dispose();
  }

  /** Text that spells a special token stays text: only the template's own become tokens. */
  #tokenize({ turns, start, thought }: Generation): LlamaCpp.Token[] {
    const { LlamaText, SpecialTokensText } = this.#lib;
    const { tokenizer } = this.#sequence.model;
    if (!this.#wrapper) {
      const pieces = smolLM3Prompt({ turns, start, thought });
      const texts = pieces.map((piece) => (typeof piece === "string" ? piece : new SpecialTokensText(piece.markup)));
      return LlamaText(texts).tokenize(tokenizer);
    }
    const chatHistory = [...turns, { role: "assistant", text: start } as const].map(
      ({ role, text }): LlamaCpp.ChatHistoryItem =>
        role === "assistant" ? { type: "model", response: [text] } : { type: role, text },
    );
    return this.#wrapper.generateContextState({ chatHistory }).contextText.tokenize(tokenizer);
  }

  /** Evaluates what is not cached, but for the last piece, which it returns. */
  async #readPrompt(prompt: LlamaCpp.Token[], { signal, onPrompt }: Generation): Promise<LlamaCpp.Token[]> {
    const sequence = this.#sequence;
    await sequence.adaptStateToTokens(prompt.slice(0, -1), false);
    onPrompt(prompt.length, sequence.nextTokenIndex);
    while (prompt.length - sequence.nextTokenIndex > BATCH) {
      signal.throwIfAborted();
      await sequence.evaluateWithoutGeneratingNewTokens(
        prompt.slice(sequence.nextTokenIndex, sequence.nextTokenIndex + BATCH),
      );
    }
    return prompt.slice(sequence.nextTokenIndex);
  }

  async #constraints({
    grammar: schema,
    avoid,
  }: Generation): Promise<LlamaCpp.SequenceEvaluateOptions & { avoiding: { isOver: boolean } }> {
    const { model } = this.#sequence;
    const { TokenBias, LlamaGrammarEvaluationState } = this.#lib;
    const avoiding = { isOver: false };
    const [free, biased] = [new TokenBias(model.tokenizer), new TokenBias(model.tokenizer)];
    if (avoid) biased.set(model.tokenize(avoid)[0]!, "never");
    // `toGrammar` keeps to the subset that this type describes.
    const grammar = schema && (await model.llama.createGrammarForJsonSchema(schema as LlamaCpp.GbnfJsonObjectSchema));
    return {
      avoiding,
      tokenBias: avoid ? () => (avoiding.isOver ? free : biased) : undefined,
      grammarEvaluationState: grammar && new LlamaGrammarEvaluationState({ model, grammar }),
    };
  }
}

async function* tokensOf(choices: AsyncIterable<Choice>): AsyncGenerator<LlamaCpp.Token> {
  for await (const { token } of choices) yield token;
}

function isJson(text: string): boolean {
  return tryParseJson(text) !== undefined;
}

/** Node 20 does not count a container's CPU quota. */
function usableCores(): number {
  try {
    const [quota, period] = readFileSync("/sys/fs/cgroup/cpu.max", "utf8").split(" ").map(Number);
    return Math.min(availableParallelism(), Math.ceil(quota! / period!) || Infinity);
  } catch {
    return availableParallelism();
  }
}
