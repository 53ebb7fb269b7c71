/** Turns a graph's first state into the fields of a form, and back. */
import type { Json, JsonObject } from "../../../index.ts";

export interface Field {
  readonly name: string;
  readonly kind: "text" | "number" | "boolean" | "json";
  readonly text: string;
}

export function isState(value: Json | undefined): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function fieldsOf(state: JsonObject): Field[] {
  return Object.entries(state).map(([name, value]): Field => {
    if (typeof value === "string") return { name, kind: "text", text: value };
    const kind = typeof value === "number" ? "number" : typeof value === "boolean" ? "boolean" : "json";
    return { name, kind, text: JSON.stringify(value, null, 2) };
  });
}

/** Like `parseState`, it throws an error whose message can be shown. */
export function stateOf(fields: readonly Field[]): JsonObject {
  return Object.fromEntries(fields.map((field) => [field.name, valueOf(field)]));
}

export function parseState(text: string): JsonObject {
  const state = parseJson("The first state", text);
  if (isState(state)) return state;
  throw new Error('The first state must be a JSON object, such as { "topic": "tides" }.');
}

function valueOf({ name, kind, text }: Field): Json {
  if (kind === "text") return text;
  if (kind !== "number") return parseJson(`"${name}"`, text);
  if (text.trim() !== "" && Number.isFinite(Number(text))) return Number(text);
  throw new Error(`"${name}" must be a number.`);
}

function parseJson(what: string, text: string): Json {
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new Error(`${what} is not JSON: ${cause instanceof Error ? cause.message : ""}`, { cause });
  }
}
