/** Reads what formats 1 and 2 stored as today's facts. Their entries stay as they were written. */
import { isRecord, tryParseJson } from "../util/json.ts";
import type { Message } from "../core/message.ts";
import { parseMessage } from "../core/parse-message.ts";
import { list, record, text } from "../util/wire-values.ts";
import type { CallFacts, Entry, EntryOf, Header, StepStart } from "./entry.ts";
import { callKey, turnStepOf } from "./keys.ts";
import { ORIGINS, QUEUED } from "./labels.ts";

/** The facts of a call from before they were fields, when only the words for the model had them. */
export function factsInWords({ key, value }: EntryOf<"finished">): CallFacts | undefined {
  const result = record(value);
  if (result.role !== "tool" || turnStepOf(key)?.part !== "tool") return undefined;
  const texts = list(result.content).map((part) => text(record(part).text));
  const edit = tryParseJson(/^A person changed this call's arguments to (.*) before/s.exec(texts[0] ?? "")?.[1] ?? "");
  const isUncertain = result.isError === true && texts.at(-1)?.startsWith("This call was interrupted and may");
  return {
    // It was parsed from JSON.
    edited: isRecord(edit) ? (edit as CallFacts["edited"]) : undefined,
    isUncertain: isUncertain || undefined,
    handoff: /^You are now the (.+) agent\. Carry on with the user's request\.$/.exec(texts.join(""))?.[1],
  };
}

/**
 * In format 2, a message joined a paused run. Its step `waiting` listed the calls that it went on without, and a later
 * step `news` those whose ends the model was then told. Both are given as the keys of the calls.
 */
export function callsTalkedPast(entry: Entry): { turn: string; left: string[]; told: string[] } | undefined {
  if (entry.type !== "finished") return undefined;
  const step = turnStepOf(entry.key);
  if (step?.agent !== "") return undefined;
  const { turn, part } = step;
  if (part === "waiting") return { turn, left: list(entry.value).map((each) => callKey(turn, Number(each))), told: [] };
  return part === "news" ? { turn, left: [], told: list(record(entry.value).calls).map(text) } : undefined;
}

/** Before format 3 a refused answer had no entry. What the model was told of it is the next request's first message. */
export function unrecordedFeedback({ format }: Header, nextRequest: StepStart | undefined): Message | undefined {
  const [first] = format !== 3 ? list(record(nextRequest?.input).messages) : [];
  return first === undefined ? undefined : parseMessage(first);
}

/** Format 1 accepted an answer with a number of too many digits, so it has no turn that corrects one. */
export function allowedRounding({ format }: Header): boolean {
  return format === undefined;
}

/** Before format 3, a fork named its original only here, and an eval's trial only by the id of its case. */
export function unrecordedOrigin({ forkedFrom, metadata, options }: Header): string | undefined {
  const runId = forkedFrom?.runId ?? (record(options).eval === undefined ? undefined : metadata?.case);
  return typeof runId === "string" ? ORIGINS.run(runId) : undefined;
}

/** In format 1 only a run for Temporal's workers was queued, and its name was the key of their program. */
export function optionsOf({ format, kind, name, options, whenBusy }: Header): Header["options"] {
  const isForWorkers = kind === QUEUED && format === undefined && whenBusy === undefined;
  return options ?? (isForWorkers ? { submitted: name } : undefined);
}
