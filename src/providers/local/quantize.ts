/** ggml's block formats: 32 weights share one half-precision scale. */
export const FORMATS = {
  f32: { id: 0, bytesPer32: 128 },
  q4_0: { id: 2, bytesPer32: 18 },
  q8_0: { id: 8, bytesPer32: 34 },
} as const;

export type Format = keyof typeof FORMATS;

export function encodedBytes(format: Format, weights: number): number {
  return (weights / 32) * FORMATS[format].bytesPer32;
}

/** bfloat16 is the upper half of a float32. */
export function fromBfloat16(halves: Uint16Array): Float32Array {
  const bits = new Uint32Array(halves.length);
  for (let i = 0; i < halves.length; i++) bits[i] = halves[i]! << 16;
  return new Float32Array(bits.buffer);
}

export function quantize(weights: Float32Array, format: Format): Uint8Array {
  if (format === "f32") return new Uint8Array(weights.buffer, weights.byteOffset, weights.byteLength);
  const out = new Uint8Array(encodedBytes(format, weights.length));
  const view = new DataView(out.buffer);
  for (let from = 0, to = 0; from < weights.length; from += 32, to += FORMATS[format].bytesPer32) {
    let extreme = 0;
    for (let i = from; i < from + 32; i++) if (Math.abs(weights[i]!) > Math.abs(extreme)) extreme = weights[i]!;
    const scale = format === "q8_0" ? Math.abs(extreme) / 127 : extreme / -8;
    const inverse = scale ? 1 / scale : 0;
    view.setUint16(to, toFloat16(scale), true);
    if (format === "q8_0") {
      for (let i = 0; i < 32; i++) out[to + 2 + i] = Math.round(weights[from + i]! * inverse);
      continue;
    }
    for (let i = 0; i < 16; i++) {
      const low = Math.min(15, (weights[from + i]! * inverse + 8.5) | 0);
      const high = Math.min(15, (weights[from + i + 16]! * inverse + 8.5) | 0);
      out[to + 2 + i] = low | (high << 4);
    }
  }
  return out;
}

/** For finite values within half precision's range, which scales are. */
function toFloat16(value: number): number {
  const size = Math.abs(value);
  const exponent = Math.max(-14, Math.floor(Math.log2(size)));
  return (value < 0 ? 0x8000 : 0) | (((exponent + 14) << 10) + Math.round(size * 2 ** (10 - exponent)));
}
