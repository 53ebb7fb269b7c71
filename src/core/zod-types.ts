import { isRecord, type JsonObject } from "../util/json.ts";

/** The types that JSON lacks, each with what to write in its place. */
const REMEDIES: Readonly<Record<string, string | undefined>> = {
  date: "z.coerce.date() or z.iso.datetime()",
  bigint: "z.coerce.bigint()",
  map: "z.record(…)",
  set: "z.array(…)",
  symbol: "z.string()",
  nan: "z.number()",
  function: "a JSON value",
};

/** The text that a model writes for a type which zod makes out of text. */
const COERCED: Readonly<Record<string, JsonObject | undefined>> = {
  date: { type: "string", format: "date-time" },
  bigint: { type: "string", pattern: "^-?\\d+$" },
};

interface Converted {
  readonly zodSchema: { readonly _zod: { readonly def: unknown } };
  readonly jsonSchema: object;
  readonly path: readonly (string | number)[];
}

/** Tells zod's converter what to do with a type that JSON Schema lacks. By itself it throws, and names no field. */
export const ZOD_OPTIONS = {
  unrepresentable: "any",
  override({ zodSchema, jsonSchema, path }: Converted): void {
    const { def } = zodSchema._zod;
    if (!isRecord(def) || typeof def.type !== "string") return;
    const coerced = def.coerce === true ? COERCED[def.type] : undefined;
    if (coerced) return void Object.assign(jsonSchema, coerced);
    const remedy = REMEDIES[def.type];
    if (!remedy) return;
    const field = path.filter((_, index) => path[index - 1] === "properties").join(".");
    const type = def.type.charAt(0).toUpperCase() + def.type.slice(1);
    throw new Error(`${field ? `its field "${field}"` : "it"} is a ${type}, which JSON cannot hold. Use ${remedy}`);
  },
};
