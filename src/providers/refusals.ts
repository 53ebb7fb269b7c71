import type { APIStatusError } from "../core/errors.ts";
import type { JsonObject } from "../util/json.ts";

const REFUSAL =
  /support|unknown|unrecogni|unexpected|extra|not (allowed|permitted|available|compatible)|unavailable|cannot|may not|may only|only be|deprecated|schema/i;
/** The field is taken, but not with this value, which is the user's to mend. */
const OUT_OF_RANGE = /too (large|high|big|long)|at (most|least)|(greater|less) than|exceed|(above|below) m(ax|in)imum/i;

const TOO_COMPLEX =
  /too complex|grammar is too large|too many (optional )?parameters|output_(config\.)?format\.schema/i;
const ABOUT_SCHEMAS = /\bstrict\b|schema|grammar|structured output/i;

/** How OpenAI, and the gateways that pass its errors on, send a request to its other API. No field is at fault. */
export const USE_RESPONSES = /(use|only supported in|only available in) (the )?\W?(\/?v1\/responses|responses api)/i;

/** The optional fields that one server has refused, which are then left out. */
export class Refusals {
  readonly #fields: readonly string[];
  readonly #refused = new Set<string>();
  /** A server that refuses one level of reasoning may well take another. */
  readonly #refusedEfforts = new Set<string>();
  readonly #invalidSchemas = new WeakSet<JsonObject>();

  constructor(fields: readonly string[]) {
    this.#fields = fields;
  }

  has(field: string): boolean {
    return this.#refused.has(field);
  }

  add(field: string): void {
    this.#refused.add(field);
  }

  /** The value, or nothing if the server has refused this field. */
  unlessRefused<T>(field: string, value: T): T | undefined {
    if (value === undefined || this.#refused.has(field)) return undefined;
    return typeof value === "string" && this.#refusedEfforts.has(value) ? undefined : value;
  }

  /** Whether the server takes output schemas, but not this one. */
  hasSchema(schema: JsonObject | undefined): boolean {
    return schema !== undefined && this.#invalidSchemas.has(schema);
  }

  /** Notes the field of `body` that the server has refused, if the request can do without it. */
  learn({ message, param }: APIStatusError, body: string, outputSchema: JsonObject | undefined): void {
    if (body.includes('"strict":true') && ABOUT_SCHEMAS.test(`${message} ${param}`)) return this.add("strict");
    if (outputSchema && TOO_COMPLEX.test(message)) return void this.#invalidSchemas.add(outputSchema);
    // A refused schema is about one request, and the names that the message quotes are the schema's own.
    if (/\btools(\.|\[)\d/i.test(`${message} ${param}`)) return;
    if (/invalid (json )?schema/i.test(message)) {
      if (outputSchema && !/schema for (function|tool)\b/i.test(message)) this.#invalidSchemas.add(outputSchema);
      return;
    }
    if (OUT_OF_RANGE.test(message) || USE_RESPONSES.test(message)) return;
    const sent = this.#fields.filter((field) => body.includes(`"${field}":`));
    const field = param === undefined ? namedIn(message, sent) : blamedBy(param, sent);
    const effort = field && /reasoning|effort/.test(field) && /"(?:reasoning_)?effort":"(\w+)"/.exec(body)?.[1];
    if (effort) this.#refusedEfforts.add(effort);
    else if (field) this.#refused.add(field);
  }
}

/** A `param` is a path, such as `text.format` or `include[0]`. What a message holds is never an optional field. */
function blamedBy(param: string, fields: readonly string[]): string | undefined {
  const path = param.split(/\W+/);
  const isInMessage = path[0] === "messages" || path[0] === "input";
  return fields.find((field) => path.includes(field) && (!isInMessage || field === "cache_control"));
}

function namedIn(message: string, fields: readonly string[]): string | undefined {
  if (!REFUSAL.test(message)) return undefined;
  const named = fields.find((field) => new RegExp(`\\b${field}\\b`).test(message));
  // Ollama says only that the model "does not support thinking".
  return named ?? fields.find((field) => field === "reasoning_effort" && /support thinking/.test(message));
}
