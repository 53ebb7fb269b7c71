import { errorMessage } from "./errors.ts";
import { isRecord, whyNotJson } from "../util/json.ts";

const TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"];
const SCHEMA_MAPS = ["properties", "patternProperties", "$defs", "definitions"];
const SUBSCHEMAS = ["items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames"];
const SCHEMA_LISTS = ["anyOf", "oneOf", "allOf", "prefixItems"];
const NUMBERS = ["minimum", "maximum", "multipleOf", "minLength", "maxLength", "minItems", "maxItems"];

/** Finds the mistakes in a JSON Schema that would otherwise show only when a model first calls the tool. */
export function findSchemaFault(root: Record<string, unknown>): string | undefined {
  const why = whyNotJson(root);
  const fields = Object.entries(root).filter(
    ([key, value]) => isRecord(value) && "type" in value && !SCHEMA_MAPS.includes(key),
  );
  if (!why && fields.length > 0 && fields.length === Object.keys(root).length)
    return 'its fields belong under { type: "object", properties }';
  return why ? `schema${why}, which is not JSON` : faults(root, "schema", root).next().value;
}

function* faults(schema: unknown, at: string, root: unknown): Generator<string, undefined> {
  if (typeof schema === "boolean") return;
  if (!isRecord(schema)) return yield `${at} must be a schema object, such as { "type": "string" }`;
  const { type, required, pattern, $ref } = schema;
  for (const each of type === undefined ? [] : [type].flat()) {
    if (!TYPES.some((known) => known === each)) {
      yield `${at}.type is ${JSON.stringify(each)}; the types are ${TYPES.join(", ")}`;
    }
  }
  if (required !== undefined && !(Array.isArray(required) && required.every((name) => typeof name === "string"))) {
    yield `${at}.required must be a list of property names`;
  }
  for (const key of ["enum", ...SCHEMA_LISTS]) {
    if (schema[key] !== undefined && !Array.isArray(schema[key])) yield `${at}.${key} must be a list`;
  }
  for (const key of NUMBERS) {
    if (schema[key] !== undefined && typeof schema[key] !== "number") yield `${at}.${key} must be a number`;
  }
  try {
    if (typeof pattern === "string") RegExp(pattern, "u");
  } catch (error) {
    yield `${at}.pattern: ${errorMessage(error)}`;
  }
  if (typeof $ref === "string" && !refersWithin(root, $ref)) {
    yield `${at}.$ref points to ${$ref}, which does not exist`;
  }
  for (const key of SCHEMA_MAPS) {
    const map = schema[key] ?? {};
    if (!isRecord(map)) yield `${at}.${key} must be an object of schemas`;
    else for (const [name, inner] of Object.entries(map)) yield* faults(inner, `${at}.${key}.${name}`, root);
  }
  for (const key of [...SUBSCHEMAS, ...SCHEMA_LISTS]) {
    if (schema[key] !== undefined) for (const inner of [schema[key]].flat()) yield* faults(inner, `${at}.${key}`, root);
  }
}

function refersWithin(root: unknown, pointer: string): boolean {
  if (!/^#(\/|$)/.test(pointer)) return /"\$(id|anchor)":/.test(JSON.stringify(root));
  return resolvePointer(root, pointer) !== undefined;
}

/** What a `$ref` such as `#/$defs/Order` points to. */
export function resolvePointer(root: unknown, pointer: string): unknown {
  let node = root;
  for (const step of pointer.split("/").slice(1)) {
    const key = decodeURIComponent(step).replaceAll("~1", "/").replaceAll("~0", "~");
    node = typeof node === "object" && node !== null ? Reflect.get(node, key) : undefined;
  }
  return node;
}
