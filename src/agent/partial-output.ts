import type { RunEvent } from "../core/event.ts";
import { sameJson } from "../util/json.ts";
import type { Run } from "../runs/run.ts";

/** A value of which any part may still be missing or unfinished. */
export type PartialOutput<T> = T extends readonly (infer Item)[]
  ? PartialOutput<Item>[]
  : T extends object
    ? { [Key in keyof T]?: PartialOutput<T[Key]> }
    : T;

/** The text is parsed again once it has grown by this share, so the work stays in proportion to its length. */
const GROWTH = 1.02;

/** The answer so far, each time that more of it has come, and last the checked answer itself. */
export async function* partialOutputs<Answer>(
  run: Run<Answer>,
  isJson: boolean,
): AsyncGenerator<PartialOutput<Answer>> {
  const parse = isJson ? await jsonReader() : (text: string): unknown => text;
  let text = "";
  let parsedLength = 0;
  let last: unknown;
  for await (const event of run) {
    if (event.depth > 0) continue;
    if (startsOver(event)) [text, parsedLength] = ["", 0];
    if (event.type !== "text") continue;
    text += event.text;
    if (text.length < parsedLength * GROWTH) continue;
    parsedLength = text.length;
    const value = parse(text);
    if (value === undefined || sameJson(value, last)) continue;
    last = value;
    // Only the whole answer can be checked against the schema.
    yield value as PartialOutput<Answer>;
  }
  const outcome = await run.outcome;
  // A whole answer is one of its partial forms.
  if (outcome.status === "done" && !sameJson(outcome.answer, last)) yield outcome.answer as PartialOutput<Answer>;
}

function startsOver({ type }: RunEvent): boolean {
  return type === "turn_start" || type === "retry";
}

async function jsonReader(): Promise<(text: string) => unknown> {
  const { Allow, parse } = await import("partial-json");
  return (text) => {
    const start = text.search(/[{[]/);
    try {
      // Half a number would be another number.
      return start === -1 ? undefined : parse(text.slice(start), Allow.STR | Allow.COLLECTION);
    } catch {
      return undefined;
    }
  };
}
