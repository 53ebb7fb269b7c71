/**
 * The schemas that a server can hold its model to. A schema is sent as strict only if that changes nothing of what it
 * accepts, but for fields that it does not name. Arguments and answers are checked against the whole schema in any case.
 */
import type { JsonObject } from "../util/json.ts";
import { list, record } from "../util/wire-values.ts";
import { isSchema, mapSchemas } from "./tool-schemas.ts";

const SHAPE = "type properties required additionalProperties items enum const anyOf $ref $defs description title".split(
  " ",
);
const OPENAI_LIMITS = "pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems".split(
  " ",
);
const FORMATS = "date-time time date duration email hostname ipv4 ipv6 uuid".split(" ");
/** Anthropic compiles all strict schemas of a request together, and refuses more than this. */
const ANTHROPIC_MOST = { tools: 20, optionals: 24, unions: 16 };

/** OpenAI's strict mode has no optional fields. */
export function strictForOpenAI(root: JsonObject): JsonObject | undefined {
  const strict = closed(root, [...SHAPE, ...OPENAI_LIMITS]);
  return strict && weightOf(strict).optionals === 0 ? strict : undefined;
}

/** For each of a request's tools, its strict schema, as far as they fit beside the `output`. */
export function strictForAnthropic(
  tools: readonly JsonObject[],
  output: JsonObject | undefined,
): (JsonObject | undefined)[] {
  const used = { tools: 0, ...weightOf(output ?? {}) };
  return tools.map((schema) => {
    // It has no recursion, which is what a reference mostly stands for.
    const strict = closed(
      schema,
      SHAPE.filter((keyword) => !keyword.startsWith("$")),
    );
    if (!strict) return undefined;
    const { optionals, unions } = weightOf(strict);
    const next = { tools: used.tools + 1, optionals: used.optionals + optionals, unions: used.unions + unions };
    if (next.tools > ANTHROPIC_MOST.tools || !isLightEnough(next)) return undefined;
    Object.assign(used, next);
    return strict;
  });
}

export function fitsAnthropic(schema: JsonObject): boolean {
  return isLightEnough(weightOf(schema));
}

interface Weight {
  optionals: number;
  unions: number;
}

function isLightEnough({ optionals, unions }: Weight): boolean {
  return optionals <= ANTHROPIC_MOST.optionals && unions <= ANTHROPIC_MOST.unions;
}

function weightOf(root: JsonObject): Weight {
  const weight = { optionals: 0, unions: 0 };
  mapSchemas(root, (schema) => {
    const names = Object.keys(isSchema(schema.properties) ? schema.properties : {});
    weight.optionals += names.filter((name) => !list(schema.required).includes(name)).length;
    if (schema.anyOf !== undefined || Array.isArray(schema.type)) weight.unions++;
    return schema;
  });
  return weight;
}

/** The schema with each object closed, unless it has a free-form value or a keyword that is not among these. */
function closed(root: JsonObject, keywords: readonly string[]): JsonObject | undefined {
  let fits = root.type === "object" && root.anyOf === undefined;
  const strict = mapSchemas(root, (given) => {
    const schema: JsonObject = Object.fromEntries(Object.entries(given).filter(saysSomething));
    const types = [schema.type].flat();
    const isKnown = (keyword: string): boolean =>
      keywords.includes(keyword) || (keyword === "format" && FORMATS.some((format) => format === schema.format));
    fits &&= Object.keys(schema).every(isKnown) && (schema.type ?? schema.anyOf ?? schema.$ref) !== undefined;
    fits &&= !types.includes("array") || isSchema(schema.items);
    if (!types.includes("object")) return schema;
    const hasFields = isSchema(schema.properties) && Object.keys(schema.properties).length > 0;
    fits &&= list(schema.required).every((name) => Object.hasOwn(record(schema.properties), String(name)));
    fits &&= hasFields && (schema.additionalProperties ?? false) === false;
    return { ...schema, additionalProperties: false };
  });
  return fits ? strict : undefined;
}

/** Zod gives each integer the bounds of all safe ones. */
function saysSomething([keyword, value]: [string, unknown]): boolean {
  const isSafeBound = /^m(in|ax)imum$/.test(keyword) && Math.abs(Number(value)) === Number.MAX_SAFE_INTEGER;
  return value !== undefined && keyword !== "$schema" && !isSafeBound;
}
