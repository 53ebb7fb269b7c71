import { createTwoFilesPatch } from "diff";
import type { Json, RunDetails } from "../../index.ts";
import { excerpt, isRecord, list, record, text } from "../../util/index.ts";
import type { Item } from "./model.ts";

/** What an item's stored values say of it: a summary, and the diffs in it. */
export function describe(item: Item): Partial<Item> {
  const { kind, input, value, error } = item;
  const result = record(value);
  const said = list(result.content)
    .map((part) => (record(part).type === "text" ? text(record(part).text) : ""))
    .join("");
  const diffs = kind === "model" || kind === "run" ? [] : [...new Set([...diffsIn(input, 0), ...diffsIn(value, 0)])];
  const byWhom = item.given?.by === undefined ? "" : `${item.given.by}: `;
  const summarize = (): string => {
    if (kind === "model")
      return (
        list(result.toolCalls)
          .map((call) => `→ ${text(record(call).name)}`)
          .join(" ") || said
      );
    if (kind === "tool") return `${brief(input, 60)} ${value ? `→ ${text(result.summary) || said}` : (error ?? "")}`;
    if (kind === "wait")
      return `${text(record(input).question) || text(record(input).name)} ${value ? `→ ${byWhom}${brief(value)}` : ""}`;
    return kind === "run" ? brief(input) : item.summary || brief(value);
  };
  return {
    summary: excerpt(error && kind !== "tool" && item.key ? error : summarize(), 160),
    ...(diffs.length > 0 && { diffs }),
  };
}

export function brief(value: unknown, maxChars = 160): string {
  return value === undefined || value === null
    ? ""
    : excerpt(typeof value === "string" ? value : JSON.stringify(value), maxChars);
}

/** The diffs in a value: text that is one, the `edit` tool's arguments, and the edits of `fix`. */
export function diffsOf(value: unknown): string[] {
  return [...new Set(diffsIn(value, 0))];
}

function diffsIn(value: unknown, depth: number): string[] {
  if (typeof value === "string") return /^@@ -\d+(,\d+)? \+\d+/m.test(value) ? [value] : [];
  if (depth > 4 || typeof value !== "object" || value === null) return [];
  if (isRecord(value) && typeof value.path === "string" && value.encoding !== "base64") {
    const [before, after] = [value.old_text ?? value.before, value.new_text ?? value.after];
    const lines = (each: unknown): string => text(each).replace(/(?<=[^\n])$/, "\n");
    const patch =
      typeof after === "string" &&
      createTwoFilesPatch(value.path, value.path, lines(before), lines(after), "", "", { timeout: 200 });
    if (patch) return [patch.slice(patch.indexOf("--- "))];
  }
  return Object.values(value).flatMap((each) => diffsIn(each, depth + 1));
}

/** What a run was asked to do. That of `agentlite fix` has no input but its command. */
export function taskOf({ input, metadata }: Pick<RunDetails, "input" | "metadata">): Json {
  const { command } = record(metadata?.agentlite);
  return Array.isArray(command) ? command.join(" ") : input;
}
