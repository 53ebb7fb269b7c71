/** Embedders for a server, for a model of the AI SDK, and inside this process. */
import { homedir } from "node:os";
import { join } from "node:path";
import { checkKeys, missingPeer } from "../core/internal.ts";
import { ConfigError, type OpenAIProviderOptions } from "../index.ts";
import { Endpoint } from "../providers/internal.ts";
import { list, record, requireFromHere } from "../util/index.ts";
import type { Embed } from "./by-meaning.ts";

const REQUEST_TIMEOUT_MS = 60_000;
const LOCAL_TEXTS_AT_ONCE = 8;
const TRANSFORMERS = "@huggingface/transformers";

/** What is used of that package. */
interface Transformers {
  readonly pipeline: (
    task: "feature-extraction",
    model: string,
    options: object,
  ) => Promise<(texts: string[], options: object) => Promise<{ tolist(): number[][] }>>;
}

export interface OpenAIEmbedderOptions
  extends Pick<
    OpenAIProviderOptions,
    "model" | "baseUrl" | "apiKey" | "headers" | "fetch" | "maxRetries" | "retryDelayMs"
  > {
  /** For a model that can give shorter vectors. */
  readonly dimensions?: number;
  /** For one request. @default 60000 */
  readonly timeoutMs?: number;
}

/**
 * Embeds on OpenAI or any compatible server, such as Ollama. `OPENAI_API_KEY` is sent to OpenAI alone.
 *
 * @example
 * memory({ store, embed: openaiEmbedder({ model: "text-embedding-3-small" }) });
 */
export function openaiEmbedder(options: OpenAIEmbedderOptions): Embed {
  const endpoint = new Endpoint(
    {
      defaultBaseUrl: "https://api.openai.com/v1",
      keyVariable: "OPENAI_API_KEY",
      ownOptions: ["dimensions"],
      path: () => "/embeddings",
      headers: (key): Record<string, string> => (key ? { authorization: `Bearer ${key}` } : {}),
    },
    options,
  );
  const { model, dimensions, timeoutMs = REQUEST_TIMEOUT_MS } = options;
  return async (input) => {
    const { data } = record(await endpoint.post({ model, input, dimensions, encoding_format: "float" }, timeoutMs));
    const inOrder = list(data)
      .map(record)
      .sort((a, b) => Number(a.index ?? 0) - Number(b.index ?? 0));
    // What an embedder gives is checked where it is used.
    return inOrder.map(({ embedding }) => embedding as number[]);
  };
}

/** What is used of an embedding model of the AI SDK. */
export interface AiSdkEmbeddingModel {
  readonly maxEmbeddingsPerCall?: PromiseLike<number | undefined> | number | undefined;
  doEmbed(options: { values: string[] }): PromiseLike<{ embeddings: number[][] }>;
}

/** @example documents({ store, name: "handbook", embed: aiSdkEmbedder(google.embedding("gemini-embedding-001")) }); */
export function aiSdkEmbedder(model: AiSdkEmbeddingModel): Embed {
  if (typeof model?.doEmbed !== "function")
    throw new ConfigError(
      "invalid_option",
      'aiSdkEmbedder takes an embedding model, such as openai.embedding("…"), and not its name.',
    );
  return async (texts) =>
    inBatches(
      texts,
      (await model.maxEmbeddingsPerCall) ?? Infinity,
      async (values) => (await model.doEmbed({ values })).embeddings,
    );
}

export interface LocalEmbedderOptions {
  /** An ONNX model on Hugging Face, or a folder that holds one. @default "Xenova/all-MiniLM-L6-v2" */
  readonly model?: string;
}

/** Embeds inside this process. It needs `@huggingface/transformers`, and downloads its model at the first use. */
export function localEmbedder(options: LocalEmbedderOptions = {}): Embed {
  checkKeys("localEmbedder", options, ["model"]);
  let loading: Promise<(texts: string[]) => Promise<number[][]>> | undefined;
  return async (texts) => {
    loading ??= loadLocalModel(options.model ?? "Xenova/all-MiniLM-L6-v2");
    const embed = await loading.catch((error: unknown) => {
      loading = undefined;
      throw error;
    });
    return inBatches(texts, LOCAL_TEXTS_AT_ONCE, embed);
  };
}

async function loadLocalModel(model: string): Promise<(texts: string[]) => Promise<number[][]>> {
  const { pipeline } = loadTransformers();
  // The library's own cache is inside node_modules, which each install empties.
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "agentlite", "embedders");
  // A quantized model's vector for a text depends on the other texts of its batch.
  const extract = await pipeline("feature-extraction", model, { dtype: "fp32", cache_dir: cache });
  return async (texts) => (await extract(texts, { pooling: "mean", normalize: true })).tolist();
}

/** It is required where it is installed, as a bundler that copied it in would cut it off from its binary. */
function loadTransformers(): Transformers {
  try {
    return requireFromHere()(TRANSFORMERS);
  } catch (cause) {
    throw missingPeer(cause, { feature: "The local embedder", install: TRANSFORMERS });
  }
}

async function inBatches(
  texts: string[],
  size: number,
  embed: (texts: string[]) => Promise<number[][]>,
): Promise<number[][]> {
  const vectors: number[][] = [];
  for (let from = 0; from < texts.length; from += size) vectors.push(...(await embed(texts.slice(from, from + size))));
  return vectors;
}
