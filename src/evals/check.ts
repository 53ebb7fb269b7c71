/** What a case can ask of its answer. The names are promptfoo's, so that its files need no change. */
import { errorMessage } from "../core/internal.ts";
import type { Json } from "../index.ts";
import { didYouMean, isRecord } from "../util/index.ts";

/** What each check takes as its value. */
const VALUES = {
  equals: "any",
  contains: "text",
  icontains: "text",
  "contains-any": "list",
  "contains-all": "list",
  "icontains-any": "list",
  "icontains-all": "list",
  "starts-with": "text",
  regex: "text",
  "is-json": "schema",
  "contains-json": "schema",
  "llm-rubric": "text",
  latency: "number",
  cost: "number",
} as const;

export type CheckName = keyof typeof VALUES;

/** One thing that must hold of an answer. `not-` before the name turns it round. */
export interface Check {
  readonly type: CheckName | `not-${CheckName}`;
  readonly value?: Json;
}

/** The name without `not-`, if it is one of ours. */
export function checkNameOf(type: string): CheckName | undefined {
  return (Object.keys(VALUES) as CheckName[]).find((name) => type === name || type === `not-${name}`);
}

export function takes(name: CheckName): (typeof VALUES)[CheckName] {
  return VALUES[name];
}

/** Why this is no check, in words that follow the place of its case. */
export function faultOfCheck(check: unknown): string | undefined {
  if (!isRecord(check) || typeof check.type !== "string")
    return 'must have a list of checks, each such as { "type": "contains", "value": "Paris" }';
  const { type, value, ...rest } = check;
  const name = checkNameOf(type);
  if (!name) {
    const known = Object.keys(VALUES);
    return `has the unknown check "${type}".${didYouMean(type, known)} Use one of ${known.join(", ")}, or write a scorer`;
  }
  const [extra] = Object.keys(rest);
  if (extra !== undefined) return `has "${extra}" in its check "${type}", which takes only a value. Remove it`;
  const isText = (each: unknown): boolean =>
    (typeof each === "string" || typeof each === "number") && `${each}`.trim() !== "";
  const fits = {
    any: value !== undefined && value !== "",
    text: isText(value),
    list: Array.isArray(value) && value.length > 0 && value.every(isText),
    schema: value === undefined || isRecord(value),
    number: typeof value === "number" && value >= 0,
  }[VALUES[name]];
  const wanted = {
    any: "a value",
    text: "text",
    list: "a list of texts",
    schema: "a JSON Schema or nothing",
    number: "a limit",
  };
  if (!fits) return `has nothing to compare with in its check "${type}". Give it ${wanted[VALUES[name]]}`;
  return name === "regex" ? faultOfPattern(String(value)) : undefined;
}

function faultOfPattern(source: string): string | undefined {
  try {
    RegExp(source);
    return undefined;
  } catch (error) {
    return `has a check "regex" that cannot be read: ${errorMessage(error)}`;
  }
}
