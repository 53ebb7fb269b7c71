import { didYouMean, isRecord, list, record } from "../util/index.ts";

export type Path = readonly (string | number)[];

export interface Problem {
  readonly path: Path;
  readonly message: string;
}

export interface Reading {
  readonly env: Readonly<Record<string, string | undefined>>;
  readonly problems: Problem[];
}

/** A number whose spelling says more than its value, such as `4.10` or `007`. */
export class Written {
  readonly value: number;
  readonly source: string;

  constructor(value: number, source: string) {
    this.value = value;
    this.source = source;
  }
}

const MAX_DEPTH = 32;

/**
 * Brings a config as people write it into the form of its JSON Schema: `${VAR}` is filled in, a quoted number is a
 * number, `OpenAI` is `openai`, and a key without a value is absent. Unknown keys are reported and left out.
 */
export function normalize(value: unknown, schema: Record<string, unknown>, path: Path, reading: Reading): unknown {
  if (path.length > MAX_DEPTH)
    return void reading.problems.push({ path, message: `is nested more than ${MAX_DEPTH} deep` });
  if (value instanceof Written) return schema.type === "string" ? value.source : value.value;
  if (Array.isArray(value)) return value.map((item, i) => normalize(item, record(schema.items), [...path, i], reading));
  if (!isRecord(value)) return scalar(typeof value === "string" ? expand(value, path, reading) : value, schema);

  const known = record(schema.properties);
  const entries = Object.entries(value).flatMap(([written, inner]) => {
    const key = Object.keys(known).find((each) => each === written.trim().toLowerCase()) ?? written;
    if (schema.additionalProperties === false && !Object.hasOwn(known, key)) {
      const hint = didYouMean(key, Object.keys(known)) || ` The settings here are ${Object.keys(known).join(", ")}.`;
      // With no space after its colon, the value is part of the key, and it may be a secret.
      const [name = "", glued] = key.split(/[:=\s]/);
      const message = glued === undefined ? `is not a setting.${hint}` : "needs a colon and a space before its value";
      reading.problems.push({ path: [...path, name], message });
      return [];
    }
    const innerSchema = record(known[key] ?? schema.additionalProperties);
    if (inner === null && Object.hasOwn(known, key)) return [];
    return [
      [key, normalize(inner ?? (innerSchema.type === "object" ? {} : null), innerSchema, [...path, key], reading)],
    ];
  });
  return Object.fromEntries(entries);
}

function scalar(value: unknown, { type, enum: choices }: Record<string, unknown>): unknown {
  if (type === "string" && (typeof value === "number" || typeof value === "boolean")) return String(value);
  if (typeof value !== "string") return value;
  const word = value.trim().toLowerCase();
  if (type === "number" || type === "integer") {
    const digits = word.replace(/(?<=\d)_(?=\d)/g, "");
    return /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/.test(digits) ? Number(digits) : value;
  }
  if (type === "boolean") return /^(true|yes|on)$/.test(word) ? true : /^(false|no|off)$/.test(word) ? false : value;
  return list(choices).find((choice) => choice === word.replaceAll("_", "-")) ?? value;
}

/** After parsing, so that what a variable holds can never change the file's structure. */
function expand(text: string, path: Path, { env, problems }: Reading): string {
  return text.replace(
    /\$(\$?)\{(?:env:)?([A-Za-z_]\w*)(?::-([^}]*))?\}/g,
    (whole, escaped: string, name: string, fallback?: string) => {
      if (escaped) return whole.slice(1);
      const value = env[name] || (fallback ?? env[name]);
      if (value !== undefined) return value;
      problems.push({
        path,
        message: `uses \${${name}}, which is not set. Set it, or give a default: \${${name}:-value}`,
      });
      return whole;
    },
  );
}
