import type { Json, JsonObject } from "../../util/json.ts";
import type { ToolSpec } from "../../core/provider.ts";
import { isSchema, mapSchemas, withoutRootUnion } from "../tool-schemas.ts";

/** SmolLM2 writes a list of calls, and SmolLM3 and Qwen one call. */
export function callsGrammar(tools: readonly ToolSpec[]): JsonObject {
  const calls = tools.map(({ name, parameters }) => ({
    type: "object",
    properties: { name: { const: name }, arguments: toGrammar(withoutRootUnion(parameters)) },
  }));
  return { oneOf: [{ type: "array", items: { oneOf: calls }, maxItems: 8 }, ...calls] };
}

const ANY: JsonObject = {
  oneOf: [
    { type: ["string", "number", "boolean", "null"] },
    { type: "array" },
    { type: "object", additionalProperties: true },
  ],
};

/** The part of a schema that a grammar can enforce. It is never stricter than the schema, which is checked after. */
export function toGrammar(root: JsonObject): JsonObject {
  return mapSchemas(root, (schema): JsonObject => {
    const { type, properties, required, items, minItems, anyOf = schema.oneOf } = schema;
    const isScalar = (value: Json | undefined): boolean => value === null || typeof value !== "object";
    if (schema.const !== undefined && isScalar(schema.const)) return { const: schema.const };
    if (Array.isArray(schema.enum) && schema.enum.every(isScalar)) return { enum: schema.enum };
    if (anyOf) return { oneOf: anyOf };
    if (type === "array") return { type, items: isSchema(items) ? items : undefined, minItems };
    if (type !== "object") return type === undefined || /object|array/.test(JSON.stringify(type)) ? ANY : { type };
    // A grammar makes every property required, so an object with optional ones also gets a form without them.
    const entries = Object.entries(isSchema(properties) ? properties : {});
    if (entries.length === 0) return { type, additionalProperties: schema.additionalProperties !== false };
    const optional = entries.filter(([name]) => !(Array.isArray(required) && required.includes(name)));
    if (optional.length > 3) return { type, additionalProperties: true };
    const forms = Array.from({ length: 2 ** optional.length }, (_, mask) => ({
      type,
      properties: Object.fromEntries(
        entries.filter((entry) => !optional.includes(entry) || mask & (1 << optional.indexOf(entry))),
      ),
    }));
    return forms.length === 1 ? forms[0]! : { oneOf: forms };
  });
}
