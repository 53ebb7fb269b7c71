import { isRecord } from "./json.ts";

// Readers for a server's JSON, where any field may be missing, null or of another type.

const NOTHING: Record<string, unknown> = Object.freeze({});

export function record(value: unknown): Record<string, unknown> {
  return isRecord(value) ? value : NOTHING;
}

export function text(value: unknown): string {
  return typeof value === "string" ? value : "";
}

export function list(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : [];
}

/** The first of the values that is a count above zero. */
export function count(...values: unknown[]): number | undefined {
  for (const value of values) {
    const number = typeof value === "string" ? Number(value) : value;
    if (typeof number === "number" && number > 0 && Number.isFinite(number)) return number;
  }
  return undefined;
}

/** Arguments as text, whether they came as text or as an object. */
export function argumentsOf(value: unknown): string {
  return typeof value === "string" ? value : value === undefined || value === null ? "" : JSON.stringify(value);
}
