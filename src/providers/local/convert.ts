import { type FileHandle, open, readFile, rename } from "node:fs/promises";
import { join } from "node:path";
import { tryParseJson } from "../../core/json.ts";
import { list, record, text } from "../wire-values.ts";
import { ggufHeader, padding, type TensorInfo, type Value, weightsIn } from "./gguf.ts";
import { localError } from "./local-error.ts";
import type { Progress } from "./progress.ts";
import { fromBfloat16, quantize } from "./quantize.ts";

// Safetensors to GGUF, for the one family that has been verified: Llama with SmolLM2's tokenizer.

/** The large one is last. */
export const SOURCE_FILES = ["config.json", "tokenizer_config.json", "tokenizer.json", "model.safetensors"];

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
  /** Where its bytes start in the source. */
  readonly position: number;
}

export async function checkConvertible(
  folder: string,
): Promise<{ config: Fields; tokenizer: Fields; template: string }> {
  const read = async (name: string): Promise<Fields> =>
    record(tryParseJson(await readFile(join(folder, name), "utf8")));
  const [config, tokenizer] = [await read("config.json"), await read("tokenizer.json")];
  const template = text((await read("tokenizer_config.json")).chat_template);
  const splitters = list(record(tokenizer.pre_tokenizer).pretokenizers).map((each) => record(each).type);
  const isLlama = config.model_type === "llama" && config.tie_word_embeddings === true && !config.rope_scaling;
  if (isLlama && splitters.join() === "Digits,ByteLevel" && template) return { config, tokenizer, template };
  throw unusable("it is not a SmolLM2 chat model");
}

export async function convert(
  folder: string,
  target: string,
  { signal, onProgress }: { signal: AbortSignal; onProgress: (progress: Progress) => void },
): Promise<void> {
  const { config, tokenizer, template } = await checkConvertible(folder);
  const headSize = Number(config.hidden_size) / Number(config.num_attention_heads);
  const source = await open(join(folder, "model.safetensors"));
  const out = await open(`${target}.part`, "w");
  try {
    const tensors = await listTensors(source, Number(config.num_hidden_layers));
    const totalBytes = tensors.reduce((sum, tensor) => sum + weightsIn(tensor) * 2, 0);
    await out.appendFile(
      ggufHeader({ ...modelKeys(config, headSize), ...tokenizerKeys(config, tokenizer, template) }, tensors),
    );
    let doneBytes = 0;
    for (const tensor of tensors) {
      signal.throwIfAborted();
      let halves: Uint16Array = new Uint16Array(weightsIn(tensor));
      const { bytesRead } = await source.read(new Uint8Array(halves.buffer), 0, halves.byteLength, tensor.position);
      if (bytesRead < halves.byteLength) throw unusable("model.safetensors is cut short");
      if (/attn_[qk]\./.test(tensor.name)) halves = interleaveRows(halves, tensor.shape[1]!, headSize);
      const bytes = quantize(fromBfloat16(halves), tensor.format);
      await out.appendFile(bytes);
      await out.appendFile(padding(bytes.length));
      onProgress({ type: "convert", doneBytes: (doneBytes += halves.byteLength), totalBytes });
    }
    await out.sync();
  } finally {
    await Promise.all([source.close(), out.close()]);
  }
  await rename(`${target}.part`, target);
}

async function listTensors(source: FileHandle, layers: number): Promise<Tensor[]> {
  const length = Number((await source.read(Buffer.alloc(8), 0, 8, 0)).buffer.readBigUInt64LE());
  if (length > 1e8) throw unusable("model.safetensors is not a safetensors file");
  const index = record(tryParseJson((await source.read(Buffer.alloc(length), 0, length, 8)).buffer.toString()));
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
    const { dtype, shape, data_offsets: offsets } = record(index[`${theirs}.weight`]);
    if (dtype !== "BF16") throw unusable(`${theirs} is missing or not bfloat16`);
    return { name: `${ours}.weight`, shape: list(shape).map(Number), position: 8 + length + Number(list(offsets)[0]) };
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

function modelKeys(config: Fields, headSize: number): Record<string, Value> {
  return {
    "general.architecture": "llama",
    "llama.block_count": Number(config.num_hidden_layers),
    "llama.context_length": Number(config.max_position_embeddings),
    "llama.embedding_length": Number(config.hidden_size),
    "llama.feed_forward_length": Number(config.intermediate_size),
    "llama.attention.head_count": Number(config.num_attention_heads),
    "llama.attention.head_count_kv": Number(config.num_key_value_heads),
    "llama.attention.layer_norm_rms_epsilon": { float: Number(config.rms_norm_eps) },
    "llama.rope.freq_base": { float: Number(config.rope_theta) },
    "llama.rope.dimension_count": headSize,
    "llama.vocab_size": Number(config.vocab_size),
  };
}

function tokenizerKeys(config: Fields, tokenizer: Fields, template: string): Record<string, Value> {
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
    "tokenizer.ggml.pre": "smollm",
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
