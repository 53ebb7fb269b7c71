/** Finds the items whose row or details have some text. */
import { formatDuration, formatUsage, type Item, type Report } from "../model.ts";
import { describeRepeats } from "./rows.ts";

const CHARS_BEFORE_HIT = 16;
const EXCERPT_CHARS = 160;

const texts = new WeakMap<Item, string>();

/** It matches the words as they are, in any case. An empty search has no pattern. */
export function patternOf(query: string): RegExp | undefined {
  const words = query.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return words ? new RegExp(`(${words})`, "i") : undefined;
}

export function searchableText(report: Report, item: Item): string {
  const known = texts.get(item);
  if (known !== undefined) return known;
  const { input, value, reply, updates, error, retries, diffs, attempts = [] } = item;
  const shown = [
    [item.label, item.summary, item.key, item.kind, item.status],
    [error, input, value, reply, updates, retries, diffs, attempts.map((each) => [each.status, each.error])],
    [formatUsage(item.usage), item.usage?.totalTokens.toLocaleString("en"), describeRepeats(item)],
    item.problem && `${item.problem} inside`,
    report.isRecording ? undefined : formatDuration(item.end - item.start),
    item === report.root ? [report.id, report.ending, report.history, report.waits, report.next] : undefined,
  ];
  const text = wordsIn(shown);
  texts.set(item, text);
  return text;
}

/** The line with the first hit, from a little before it. */
export function excerptAround(text: string, pattern: RegExp): string {
  const at = Math.max(0, text.search(pattern));
  const lineStart = text.lastIndexOf("\n", at) + 1;
  const start = Math.max(lineStart, at - CHARS_BEFORE_HIT);
  const [line = ""] = text.slice(start, start + EXCERPT_CHARS).split("\n");
  return start > lineStart ? `…${line}` : line;
}

export function wordsIn(value: unknown): string {
  if (value === undefined) return "";
  // The letters of an attachment's data are not on screen.
  if (typeof value === "string") return value.startsWith("data:image/") ? "" : value;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if (Array.isArray(value)) return value.map(wordsIn).join("\n");
  return Object.entries(value)
    .map(([name, each]) => `${name}: ${wordsIn(each)}`)
    .join("\n");
}
