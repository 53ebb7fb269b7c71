import { isRecord, whyNotJson } from "../util/json.ts";
import { digest } from "../util/text.ts";
import type { Journal } from "./journal.ts";

/** Stands for a value that is not stored, whatever the order of its fields. A value that is not JSON has none. */
export function digestOfJson(value: unknown, journal: Journal | undefined): string | undefined {
  if (!journal || value === undefined || whyNotJson(value)) return undefined;
  const inOrder = (_key: string, each: unknown): unknown =>
    isRecord(each) ? Object.fromEntries(Object.entries(each).sort(([a], [b]) => (a < b ? -1 : 1))) : each;
  return digest(JSON.stringify(journal.masking.mask({ value }).value, inOrder));
}
