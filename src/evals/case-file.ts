/** What the readers of all formats share. */
import { ConfigError } from "../index.ts";

export const MAX_DEPTH = 64;

/** A case as its file has it, not yet checked. */
export interface WrittenCase {
  /** Such as "cases.csv, row 3". */
  readonly place: string;
  readonly value: unknown;
  /** The config of promptfoo that the value is a test of. */
  readonly suite?: Readonly<Record<string, unknown>>;
}

/** The columns or fields that hold a case's input and its expected answer, in a file that calls them otherwise. */
export interface CaseColumns {
  /** A name, or a template of several, such as "Say {{text}} in {{language}}". */
  readonly input?: string;
  readonly expected?: string;
}

/** Where each case that was read from a file stands in it. */
export const PLACES = new WeakMap<object, string>();

/** How an error begins that is about this case. */
export function nameOfCase(testCase: { readonly id: string }): string {
  const place = PLACES.get(testCase);
  return `The case "${testCase.id}"${place ? ` (${place})` : ""}`;
}

export function badCase(place: string, fault: string, cause?: unknown): ConfigError {
  return new ConfigError("invalid_case", `${place} ${fault}`, { cause });
}

export function nestedTooDeep(place: string): ConfigError {
  return badCase(place, `is nested more than ${MAX_DEPTH} deep. Flatten it.`);
}

const YES_OR_NO = new Map([
  ["true", true],
  ["yes", true],
  ["false", false],
  ["no", false],
]);

export function yesOrNo(text: string): boolean | undefined {
  return YES_OR_NO.get(text.trim().toLowerCase());
}

export function countLineBreaks(text: string): number {
  let count = 0;
  for (let at = text.indexOf("\n"); at !== -1; at = text.indexOf("\n", at + 1)) count++;
  return count;
}
