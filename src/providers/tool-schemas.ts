import { isRecord, type Json, type JsonObject, sameJson } from "../util/json.ts";
import { resolvePointer } from "../core/schema-faults.ts";
import { list, text } from "../util/wire-values.ts";

// Servers each refuse some of JSON Schema. What they are sent is looser; arguments are still checked against the whole.

const MAPS = new Set(["properties", "$defs", "definitions", "patternProperties"]);
const NESTS = new Set(["items", "prefixItems", "anyOf", "oneOf", "allOf", "additionalProperties", "not"]);

/** Applies `change` to a schema and each one inside it, innermost first. */
export function mapSchemas(schema: JsonObject, change: (schema: JsonObject) => JsonObject): JsonObject {
  const visit = (value: Json | undefined): Json | undefined =>
    Array.isArray(value)
      ? value.map((each: Json) => visit(each) ?? null)
      : isSchema(value)
        ? mapSchemas(value, change)
        : value;
  const entries = Object.entries(schema).map(([key, value]) => {
    if (MAPS.has(key) && isSchema(value)) {
      return [key, Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, visit(inner)]))];
    }
    return [key, NESTS.has(key) ? visit(value) : value];
  });
  return change(Object.fromEntries(entries));
}

export function isSchema(value: unknown): value is JsonObject {
  return isRecord(value);
}

export function forGemini(root: JsonObject): JsonObject {
  return mapSchemas(root, (schema) => {
    const { additionalProperties: _a, $schema: _s, propertyNames: _p, ...rest } = schema;
    const { exclusiveMinimum, exclusiveMaximum, const: only, type, required, ...kept } = rest;
    const types: Json[] = type === undefined ? [] : [type].flat();
    const real = types.filter((each) => each !== "null");
    const properties = isSchema(kept.properties) ? kept.properties : {};
    return {
      ...(real.length > 1 ? { anyOf: real.map((each) => ({ type: each })) } : { type: real[0] }),
      nullable: real.length < types.length || undefined,
      minimum: exclusiveMinimum,
      maximum: exclusiveMaximum,
      enum: typeof only === "string" ? [only] : undefined,
      required: Array.isArray(required) ? required.filter((name: string) => name in properties) : undefined,
      ...kept,
    };
  });
}

/** A schema, and all those that it is made of by `$ref`, `anyOf`, `oneOf` and `allOf`. */
function membersOf(schema: unknown, root: JsonObject, seen = new Set<unknown>()): JsonObject[] {
  if (!isSchema(schema) || seen.has(schema)) return [];
  seen.add(schema);
  const { $ref, anyOf, oneOf, allOf } = schema;
  const parts = [typeof $ref === "string" && resolvePointer(root, $ref), anyOf, oneOf, allOf].flat();
  return [schema, ...parts.flatMap((part) => membersOf(part, root, seen))];
}

/**
 * Anthropic and OpenAI refuse a union at the root, and a `$ref` there hides the fields from most models.
 * So the properties of its members are offered together.
 */
export function withoutRootUnion(root: JsonObject): JsonObject {
  const { anyOf, oneOf, allOf, $ref, ...own } = root;
  if (!anyOf && !oneOf && !allOf && !$ref) return root;
  const members = membersOf(root, root);
  const isChoice = members.some((member) => member.anyOf ?? member.oneOf);
  const required = isChoice ? [] : [...new Set(members.flatMap((member) => list(member.required).map(text)))];
  const rest = required.length > 0 ? { ...own, required } : own;
  const forms = new Map<string, Json[]>();
  for (const [name, schema = {}] of members.flatMap((member) =>
    Object.entries(isSchema(member.properties) ? member.properties : {}),
  )) {
    const known = forms.get(name) ?? [];
    if (!known.some((each) => sameJson(each, schema))) forms.set(name, [...known, schema]);
  }
  const properties = [...forms].map(([name, schemas]) => [
    name,
    schemas.length === 1 ? schemas[0] : { anyOf: schemas },
  ]);
  return { ...rest, type: "object", properties: Object.fromEntries(properties) };
}

const ENFORCED = ["type", "properties", "required", "items", "enum", "const", "allOf", "$ref", "$defs", "description"];

/** The schema as Anthropic's structured output takes it, or nothing if it has a free-form value, which that cannot express. */
export function closedSchema(root: JsonObject): JsonObject | undefined {
  let isOpen = false;
  const closed = mapSchemas(root, (schema) => {
    const kept: JsonObject = Object.fromEntries(Object.entries(schema).filter(([key]) => ENFORCED.includes(key)));
    const anyOf = schema.anyOf ?? schema.oneOf;
    const isObject = [schema.type].flat().includes("object");
    isOpen ||= isObject
      ? !schema.properties
      : !(anyOf ?? kept.type ?? kept.enum ?? kept.allOf ?? kept.$ref) && !("const" in kept);
    return { ...kept, anyOf, additionalProperties: isObject ? false : undefined };
  });
  return isOpen ? undefined : closed;
}
