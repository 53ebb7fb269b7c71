import { existsSync } from "node:fs";
import { type FileHandle, open, readdir, readFile, rename } from "node:fs/promises";
import { join } from "node:path";
import { tryParseJson } from "../../util/json.ts";
import { list, record, text } from "../../util/wire-values.ts";
import { ggufHeader, padding, type TensorInfo, type Value, weightsIn } from "./gguf.ts";
import { localError } from "./local-error.ts";
import type { Progress } from "./progress.ts";
import { fromBfloat16, quantize } from "./quantize.ts";

// Safetensors to GGUF, for the two families that have been verified: SmolLM2 and SmolLM3.

const DESCRIPTION_FILES = ["config.json", "tokenizer_config.json", "tokenizer.json"];
const TEMPLATE_FILE = "chat_template.jinja";

/** A model is known by its `model_type` and the steps of its pre-tokenizer. The rest is what llama.cpp calls them. */
const FAMILIES = [
  { architecture: "llama", splitters: "Digits,ByteLevel", preTokenizer: "smollm" },
  { architecture: "smollm3", splitters: "Split,ByteLevel", preTokenizer: "smaug-bpe" },
];

/** Below this many weights, four bits each leave too little of a model. */
const SMALL_MODEL = 5e8;

const LAYER_TENSORS = {
  attn_norm: "input_layernorm",
  ffn_norm: "post_attention_layernorm",
  attn_q: "self_attn.q_proj",
  attn_k: "self_attn.k_proj",
  attn_v: "self_attn.v_proj",
  attn_output: "self_attn.o_proj",
  ffn_gate: "mlp.gate_proj",
  ffn_up: "mlp.up_proj",
  ffn_down: "mlp.down_proj",
};

type Fields = Record<string, unknown>;

interface Tensor extends TensorInfo {
  readonly file: FileHandle;
  /** Where its bytes start in the file. */
  readonly position: number;
}

interface Description {
  readonly family: (typeof FAMILIES)[number];
  readonly config: Fields;
  readonly tokenizer: Fields;
  readonly template: string;
}

export function isWeightsFile(name: string): boolean {
  return /^model(-\d+-of-\d+)?\.safetensors$/.test(name);
}

/** The files that a conversion needs, given those that a model has. The small ones come first. */
export function sourceFiles(names: readonly string[]): string[] {
  const weights = names.filter(isWeightsFile).sort();
  return [
    ...DESCRIPTION_FILES,
    ...names.filter((name) => name === TEMPLATE_FILE),
    ...(weights.length > 0 ? weights : ["model.safetensors"]),
  ];
}

export async function checkConvertible(folder: string): Promise<Description> {
  const read = async (name: string): Promise<Fields> =>
    record(tryParseJson(await readFile(join(folder, name), "utf8")));
  const config = await read("config.json");
  const tokenizer = await read("tokenizer.json");
  const template = existsSync(join(folder, TEMPLATE_FILE))
    ? await readFile(join(folder, TEMPLATE_FILE), "utf8")
    : text((await read("tokenizer_config.json")).chat_template);
  const splitters = list(record(tokenizer.pre_tokenizer).pretokenizers).map((each) => record(each).type);
  const family = FAMILIES.find(
    (each) => each.architecture === config.model_type && each.splitters === splitters.join(),
  );
  const isPlain = config.tie_word_embeddings === true && !config.rope_scaling;
  if (family && isPlain && template) return { family, config, tokenizer, template };
  throw unusable("it is not a SmolLM2 or SmolLM3 chat model");
}

export async function convert(
  folder: string,
  target: string,
  { signal, onProgress }: { signal: AbortSignal; onProgress: (progress: Progress) => void },
): Promise<void> {
  const description = await checkConvertible(folder);
  const { config } = description;
  const headSize = Number(config.hidden_size) / Number(config.num_attention_heads);
  const sources: FileHandle[] = [];
  const out = await open(`${target}.part`, "w");
  try {
    for (const name of (await readdir(folder)).filter(isWeightsFile)) sources.push(await open(join(folder, name)));
    const tensors = await listTensors(sources, Number(config.num_hidden_layers));
    const totalBytes = tensors.reduce((sum, tensor) => sum + weightsIn(tensor) * 2, 0);
    await out.appendFile(ggufHeader({ ...modelKeys(description, headSize), ...tokenizerKeys(description) }, tensors));
    let doneBytes = 0;
    for (const tensor of tensors) {
      signal.throwIfAborted();
      let halves: Uint16Array = new Uint16Array(weightsIn(tensor));
      const { bytesRead } = await tensor.file.read(
        new Uint8Array(halves.buffer),
        0,
        halves.byteLength,
        tensor.position,
      );
      if (bytesRead < halves.byteLength) throw unusable("a safetensors file is cut short");
      if (/attn_[qk]\./.test(tensor.name)) halves = interleaveRows(halves, tensor.shape[1]!, headSize);
      const bytes = quantize(fromBfloat16(halves), tensor.format);
      await out.appendFile(bytes);
      await out.appendFile(padding(bytes.length));
      onProgress({ type: "convert", doneBytes: (doneBytes += halves.byteLength), totalBytes });
    }
    await out.sync();
  } finally {
    await Promise.all([...sources, out].map((file) => file.close()));
  }
  await rename(`${target}.part`, target);
}

/** A safetensors file begins with the length of its index, and then that index as JSON. */
async function readIndex(file: FileHandle): Promise<{ file: FileHandle; index: Fields; dataStart: number }> {
  const length = Number((await file.read(Buffer.alloc(8), 0, 8, 0)).buffer.readBigUInt64LE());
  if (length > 1e8) throw unusable("its weights are not in a safetensors file");
  const index = record(tryParseJson((await file.read(Buffer.alloc(length), 0, length, 8)).buffer.toString()));
  return { file, index, dataStart: 8 + length };
}

async function listTensors(files: readonly FileHandle[], layers: number): Promise<Tensor[]> {
  const shards = await Promise.all(files.map(readIndex));
  const names = [
    ["token_embd", "model.embed_tokens"],
    ["output_norm", "model.norm"],
    ...Array.from({ length: layers }, (_, layer) =>
      Object.entries(LAYER_TENSORS).map(([ours, theirs]) => [
        `blk.${layer}.${ours}`,
        `model.layers.${layer}.${theirs}`,
      ]),
    ).flat(),
  ];
  const tensors = names.map(([ours, theirs]) => {
    const shard = shards.find(({ index }) => `${theirs}.weight` in index);
    const { dtype, shape, data_offsets: offsets } = record(shard?.index[`${theirs}.weight`]);
    if (!shard || dtype !== "BF16") throw unusable(`${theirs} is missing or not bfloat16`);
    const position = shard.dataStart + Number(list(offsets)[0]);
    return { name: `${ours}.weight`, shape: list(shape).map(Number), file: shard.file, position };
  });
  const isSmall = tensors.reduce((sum, tensor) => sum + weightsIn(tensor), 0) < SMALL_MODEL;
  return tensors.map((tensor, i) => ({
    ...tensor,
    format: tensor.shape.length === 1 ? "f32" : isSmall || i === 0 ? "q8_0" : "q4_0",
  }));
}

/** llama.cpp rotates neighbouring pairs, where transformers pairs the two halves of a head. */
function interleaveRows(rows: Uint16Array, width: number, headSize: number): Uint16Array {
  const out = new Uint16Array(rows.length);
  for (let row = 0; row < rows.length / width; row++) {
    const i = row % headSize;
    const from = row - i + ((i % 2) * headSize) / 2 + Math.floor(i / 2);
    out.set(rows.subarray(from * width, (from + 1) * width), row * width);
  }
  return out;
}

function modelKeys({ family, config }: Description, headSize: number): Record<string, Value> {
  const { architecture } = family;
  return {
    "general.architecture": architecture,
    [`${architecture}.block_count`]: Number(config.num_hidden_layers),
    [`${architecture}.context_length`]: Number(config.max_position_embeddings),
    [`${architecture}.embedding_length`]: Number(config.hidden_size),
    [`${architecture}.feed_forward_length`]: Number(config.intermediate_size),
    [`${architecture}.attention.head_count`]: Number(config.num_attention_heads),
    [`${architecture}.attention.head_count_kv`]: Number(config.num_key_value_heads),
    [`${architecture}.attention.layer_norm_rms_epsilon`]: { float: Number(config.rms_norm_eps) },
    [`${architecture}.rope.freq_base`]: { float: Number(config.rope_theta) },
    [`${architecture}.rope.dimension_count`]: headSize,
    [`${architecture}.vocab_size`]: Number(config.vocab_size),
  };
}

function tokenizerKeys({ family, config, tokenizer, template }: Description): Record<string, Value> {
  const { vocab, merges } = record(tokenizer.model);
  const tokens: string[] = [];
  for (const [token, id] of Object.entries(record(vocab))) tokens[Number(id)] = token;
  // 1 is a normal token, 3 a special one and 4 another added one.
  const types = Array.from(tokens, () => 1);
  for (const { id, content, special } of list(tokenizer.added_tokens).map(record)) {
    tokens[Number(id)] = text(content);
    types[Number(id)] = special ? 3 : 4;
  }
  return {
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": family.preTokenizer,
    "tokenizer.ggml.tokens": { strings: tokens },
    "tokenizer.ggml.token_type": { ints: types },
    "tokenizer.ggml.merges": { strings: list(merges).map((merge) => [merge].flat().map(text).join(" ")) },
    "tokenizer.ggml.bos_token_id": Number(config.bos_token_id),
    "tokenizer.ggml.eos_token_id": Number(config.eos_token_id),
    "tokenizer.ggml.add_bos_token": false,
    "tokenizer.chat_template": template,
  };
}

function unusable(why: string): Error {
  return localError("model_unusable", `This model cannot be converted here: ${why}. Use its GGUF build.`);
}
