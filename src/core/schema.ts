import type { OutputUnit, Validator } from "@cfworker/json-schema";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import { ConfigError, errorMessage } from "./errors.ts";
import { isRecord, type JsonObject } from "../util/json.ts";
import { findSchemaFault } from "./schema-faults.ts";
import { ZOD_OPTIONS } from "./zod-types.ts";

/** A Standard Schema that also gives its JSON Schema (zod 4, ArkType, Valibot), or a plain JSON Schema. */
export type Schema = StandardSchemaV1 | { readonly [keyword: string]: unknown };

/** The type of the values that pass a schema, or `Otherwise` for plain JSON Schema. */
export type Infer<S, Otherwise = unknown> = S extends StandardSchemaV1 ? StandardSchemaV1.InferOutput<S> : Otherwise;

export type Checked<T> = { readonly ok: true; readonly value: T } | { readonly ok: false; readonly error: string };

export interface CompiledSchema {
  readonly json: JsonObject;
  /** An error names each wrong field, in words that a model can act on. */
  check(value: unknown): Promise<Checked<unknown>>;
}

const MAX_ISSUES = 10;

/** `owner` names the schema in errors, such as `The input of tool "add"`. */
export function compileSchema(schema: Schema, owner: string): CompiledSchema {
  const refuse = (why: string, cause?: unknown): ConfigError =>
    new ConfigError("invalid_schema", `${owner} is not a usable schema: ${why}.`, { cause });
  if (!isStandard(schema)) {
    const fault = isRecord(schema) ? findSchemaFault(schema) : "it must be a zod schema or a JSON Schema object";
    if (fault) throw refuse(fault);
    // `findSchemaFault` has checked that it is JSON.
    return compileJsonSchema(structuredClone(schema) as JsonObject);
  }
  const standard = schema["~standard"];
  const converter = "jsonSchema" in standard ? standard.jsonSchema : undefined;
  if (!isRecord(converter) || typeof converter.input !== "function") {
    throw refuse(`this ${standard.vendor} schema gives no JSON Schema. Use zod 4.2 or later, or plain JSON Schema`);
  }
  try {
    const json = toJsonSchema(converter.input.bind(converter), standard.vendor);
    return { json, check: orRefusal(async (value) => fromStandard(await standard.validate(value))) };
  } catch (error) {
    throw refuse(errorMessage(error), error);
  }
}

function toJsonSchema(convert: (options: object) => unknown, vendor: string): JsonObject {
  const attempt = (libraryOptions?: object): JsonObject => {
    // Standard JSON Schema promises a JSON object.
    const { $schema: _, ...json } = convert({ target: "draft-2020-12", libraryOptions }) as JsonObject;
    return json;
  };
  try {
    return attempt();
  } catch (cause) {
    if (vendor === "zod") return attempt(ZOD_OPTIONS);
    throw new Error(`${errorMessage(cause)} Describe that field as JSON, and convert it in your own code`, { cause });
  }
}

/** A transform that throws, as `new URL` does, has found the value wrong. */
function orRefusal(check: CompiledSchema["check"]): CompiledSchema["check"] {
  return (value) => check(value).catch(refusalOf);
}

function refusalOf(error: unknown): Checked<never> {
  return { ok: false, error: `It could not be checked: ${errorMessage(error)}` };
}

function isStandard(schema: unknown): schema is StandardSchemaV1 {
  return (isRecord(schema) || typeof schema === "function") && "~standard" in schema;
}

function fromStandard(result: StandardSchemaV1.Result<unknown>): Checked<unknown> {
  if (!result.issues) return { ok: true, value: result.value };
  return refusal(
    result.issues.map(({ path = [], message }) => [
      path.map((step) => String(typeof step === "object" ? step.key : step)).join("."),
      message,
    ]),
  );
}

/** Loaded on first use, and once: each `import` resolves the path again, even for a module that is loaded. */
let validatorModule: Promise<{ Validator: typeof Validator }> | undefined;

function compileJsonSchema(json: JsonObject): CompiledSchema {
  let validator: Validator | undefined;
  return {
    json,
    check: orRefusal(async (value) => {
      // It marks up its schema, hence the copy.
      if (!validator) {
        const { Validator } = await (validatorModule ??= import("@cfworker/json-schema"));
        validator ??= new Validator(structuredClone(json), "2020-12", false);
      }
      const { valid, errors } = validator.validate(value);
      return valid ? { ok: true, value } : refusal(causes(errors));
    }),
  };
}

/** The validator also reports each schema around a fault, and calls a wrong property an additional one. */
function causes(errors: readonly OutputUnit[]): [string, string][] {
  const leaves = errors.filter((unit, i) => {
    const next = errors[i + 1];
    return !next?.instanceLocation.startsWith(`${unit.instanceLocation}/`) && !/^(\$ref|allOf)$/.test(unit.keyword);
  });
  const explained = new Set(errors.filter((unit) => unit.keyword !== "false").map((unit) => unit.instanceLocation));
  return leaves
    .filter((unit) => unit.keyword !== "false" || !explained.has(unit.instanceLocation))
    .map((unit) => [
      decodeURI(unit.instanceLocation.slice(2)).replaceAll("/", "."),
      unit.keyword === "false" ? "This field is not allowed." : unit.error,
    ]);
}

function refusal(issues: readonly (readonly [path: string, message: string])[]): Checked<never> {
  const lines = issues.slice(0, MAX_ISSUES).map(([path, message]) => (path ? `${path}: ${message}` : message));
  return { ok: false, error: lines.join("\n") };
}
