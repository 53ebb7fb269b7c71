import { encodedBytes, type Format, FORMATS } from "./quantize.ts";

const ALIGNMENT = 32;

/** A plain number is an unsigned 32-bit integer. */
export type Value =
  number | boolean | string | { float: number } | { strings: readonly string[] } | { ints: readonly number[] };

export interface TensorInfo {
  readonly name: string;
  /** Outermost dimension first, as in safetensors. */
  readonly shape: readonly number[];
  readonly format: Format;
}

const TYPES = { uint32: 4, int32: 5, float32: 6, bool: 7, string: 8, array: 9 };

export function weightsIn({ shape }: Pick<TensorInfo, "shape">): number {
  return shape.reduce((product, size) => product * size, 1);
}

export function padding(bytes: number): Buffer {
  return Buffer.alloc((ALIGNMENT - (bytes % ALIGNMENT)) % ALIGNMENT);
}

/** The head of a GGUF version 3 file. The tensors follow in this order, each padded. */
export function ggufHeader(metadata: Readonly<Record<string, Value>>, tensors: readonly TensorInfo[]): Buffer {
  const entries = Object.entries(metadata);
  let offset = 0;
  const header = Buffer.concat([
    Buffer.from("GGUF"),
    u32(3),
    u64(tensors.length),
    u64(entries.length),
    ...entries.flatMap(([key, value]) => [string(key), typed(value)]),
    ...tensors.flatMap((tensor) => {
      const { name, shape, format } = tensor;
      const info = [
        string(name),
        u32(shape.length),
        ...shape.toReversed().map(u64),
        u32(FORMATS[format].id),
        u64(offset),
      ];
      offset += encodedBytes(format, weightsIn(tensor));
      offset += padding(offset).length;
      return info;
    }),
  ]);
  return Buffer.concat([header, padding(header.length)]);
}

function typed(value: Value): Buffer {
  if (typeof value === "number") return Buffer.concat([u32(TYPES.uint32), u32(value)]);
  if (typeof value === "boolean") return Buffer.concat([u32(TYPES.bool), Buffer.of(Number(value))]);
  if (typeof value === "string") return Buffer.concat([u32(TYPES.string), string(value)]);
  if ("float" in value) return Buffer.concat([u32(TYPES.float32), Buffer.from(Float32Array.of(value.float).buffer)]);
  const [type, items] =
    "ints" in value ? [TYPES.int32, value.ints.map(u32)] : [TYPES.string, value.strings.map(string)];
  return Buffer.concat([u32(TYPES.array), u32(type), u64(items.length), ...items]);
}

function u32(value: number): Buffer {
  const bytes = Buffer.allocUnsafe(4);
  bytes.writeUInt32LE(value);
  return bytes;
}

function u64(value: number): Buffer {
  const bytes = Buffer.allocUnsafe(8);
  bytes.writeBigUInt64LE(BigInt(value));
  return bytes;
}

function string(value: string): Buffer {
  return Buffer.concat([u64(Buffer.byteLength(value)), Buffer.from(value)]);
}
