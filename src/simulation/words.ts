/** How a story speaks of runs, calls and writes. */
import type { Json } from "../index.ts";
import type { EntryBody, RunRow } from "../runs/internal.ts";
import { excerpt } from "../util/index.ts";
import { turnStepOf } from "../views/internal.ts";
import { withoutMarks } from "./ledger.ts";
import { nameOf } from "./people.ts";

export function quoted(text: string): string {
  return JSON.stringify(excerpt(withoutMarks(text), 60));
}

export function describeRun(row: RunRow): string {
  const { id, excerpt: text = "" } = row;
  return `${id.startsWith("fork_") ? "the fork of " : ""}${nameOf(row) ?? "nobody"}'s run for ${quoted(text)}`;
}

export function describeCall(name: string, input: Json | undefined): string {
  const shown = withoutMarks(JSON.stringify(input ?? {}));
  return shown === "{}" ? name : `${name} ${excerpt(shown, 80)}`;
}

export function describeWrite(entry: EntryBody | undefined): string {
  if (!entry) return "a message or a change to a chat";
  if (entry.type === "ended") return "the end of a run";
  if (entry.type === "answered") return "an answer";
  if (entry.type === "waiting") return "a wait";
  const part = "key" in entry ? turnStepOf(entry.key)?.part : undefined;
  const step = part === "tool" ? "a call" : part === "model" ? "a model call" : "a step";
  if (entry.type === "started") return `the start of ${step}`;
  return entry.type === "finished" ? `the result of ${step}` : `an entry "${entry.type}"`;
}

export function capitalized(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
