import type { Json } from "../../index.ts";

/** For text that a person has typed. Its error can be shown to them. */
export function parseJson(text: string): Json {
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new Error(`That is not JSON: ${cause instanceof Error ? cause.message : ""}`, { cause });
  }
}
