import type { Json, JsonObject } from "../util/json.ts";
import { findSchemaFault, resolvePointer } from "../core/schema-faults.ts";
import { isSchema, mapSchemas } from "../providers/tool-schemas.ts";

/**
 * A tool's schema without what JSON Schema does not allow, such as `required: true` or a pattern in Python's syntax.
 * Servers write those often, and check their arguments themselves.
 */
export function usableSchema(given: unknown): JsonObject {
  const { $schema: _, ...root } = isSchema(given) ? given : {};
  if (!findSchemaFault(root) && !JSON.stringify(root).includes('"properties":null')) return root;
  const isUsable = ([keyword, value]: [string, Json | undefined]): boolean => {
    if (keyword === "$ref")
      return typeof value === "string" && value.startsWith("#") && resolvePointer(root, value) !== undefined;
    if (keyword === "exclusiveMinimum" || keyword === "exclusiveMaximum") return typeof value === "number";
    if (keyword === "type") return value !== "any" && value !== null;
    if (value === null) return keyword === "const" || keyword === "default";
    // What is nested has been made usable already.
    return !OWN_KEYWORDS.test(keyword) || findSchemaFault({ [keyword]: value }) === undefined;
  };
  return mapSchemas(root, (schema) => Object.fromEntries(Object.entries(schema).filter(isUsable)));
}

const OWN_KEYWORDS = /^(required|enum|pattern|multipleOf|(min|max)(imum|Length|Items))$/;
