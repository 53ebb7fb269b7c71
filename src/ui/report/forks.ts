/** What a person needs to know before a fork, and where a fork has parted from its original. */
import { extractText, type Json, type Message, type RunRecord } from "../../index.ts";
import { isRecord, list, record, sameJson, text } from "../../util/index.ts";
import type { Item } from "./model.ts";

export interface PossibleActs {
  /** The tools and steps that the original ran from that point on, and those around it. */
  readonly again: readonly string[];
  /** The other tools that a model of the run was offered. */
  readonly others: readonly string[];
  readonly nodes: readonly string[];
}

/** With `isRedone`, the step at `key` runs again too. Without it, the step is given a result. */
export function actsAfter(
  records: readonly RunRecord[],
  key: string,
  { isRedone }: { isRedone: boolean },
): PossibleActs {
  const starts = records.filter((each) => each.type === "step_start");
  const isSkipped = (step: { key: string }): boolean => !isRedone && `${step.key}/`.startsWith(`${key}/`);
  const later = starts.slice(starts.findIndex((step) => step.key === key)).filter((step) => !isSkipped(step));
  // The nodes and tools around the step are entered again from their first line.
  const around = starts.filter((step) => key.startsWith(`${step.key}/`));
  const namesOf = (...kinds: string[]): string[] => [
    ...new Set(
      [...around, ...later]
        .filter(({ kind }) => kinds.includes(kind))
        .map((step) => step.name ?? step.key.split("/").at(-1)!),
    ),
  ];
  const again = namesOf("tool", "step");
  const offered = starts.flatMap(({ kind, input }) => (kind === "model" ? list(record(input).tools) : []));
  const others = new Set(offered.map((tool) => String(record(tool).name)).filter((name) => !again.includes(name)));
  return { again, others: [...others], nodes: namesOf("node") };
}

/** A step's result in the form that a fork takes it: text for a tool and for a model's answer, else JSON. */
export function editableResult({ kind, value = null }: Item): Json {
  const isMessage = (kind === "model" || kind === "tool") && isRecord(value);
  if (!isMessage) return value;
  // These steps' results are messages.
  const message = value as unknown as Message;
  const hasCalls = list(value.toolCalls).length > 0;
  return hasCalls ? { content: extractText(message), toolCalls: value.toolCalls! } : extractText(message);
}

/** The step that has one key in each of two runs. */
export interface StepPair {
  readonly key: string;
  readonly original: Item | undefined;
  readonly fork: Item | undefined;
  readonly isSame: boolean;
}

export function pairSteps(original: Item, fork: Item): StepPair[] {
  const [before, after] = [stepsOf(original), stepsOf(fork)];
  // A key that only the fork has goes after the fork's step before it.
  const following = new Map<string | undefined, string[]>();
  let anchor: string | undefined;
  for (const key of after.keys()) {
    if (before.has(key)) anchor = key;
    else if (following.has(anchor)) following.get(anchor)!.push(key);
    else following.set(anchor, [key]);
  }
  const keys = [
    ...(following.get(undefined) ?? []),
    ...[...before.keys()].flatMap((key) => [key, ...(following.get(key) ?? [])]),
  ];
  return keys.map((key) => {
    const pair = { key, original: before.get(key), fork: after.get(key) };
    return { ...pair, isSame: sameJson(essenceOf(pair.original), essenceOf(pair.fork)) };
  });
}

export function modelsOf(root: Item): string[] {
  const calls = [...stepsOf(root).values()].filter(({ kind }) => kind === "model");
  return [...new Set(calls.map(({ input }) => text(record(input).model)))].filter(Boolean);
}

/** In the order of the tree, each after the steps inside it, as it ends after them. */
function stepsOf(root: Item): Map<string, Item> {
  const steps = new Map<string, Item>();
  const visit = (item: Item): void => {
    item.children.forEach(visit);
    if (["model", "tool", "node", "step"].includes(item.kind)) steps.set(item.key, item);
  };
  visit(root);
  return steps;
}

/** Ids, times and token counts differ between any two runs. */
function essenceOf(item: Item | undefined): Json {
  if (!item) return null;
  const { kind, label, status, value, error = null } = item;
  const calls = list(record(value).toolCalls).map((call) => [record(call).name, record(call).arguments].join(" "));
  const result = kind === "model" && calls.length > 0 ? calls : editableResult(item);
  const model = kind === "model" ? text(record(item.input).model) : null;
  return { label, status, error, model, result, input: kind === "tool" ? (item.input ?? null) : null };
}
