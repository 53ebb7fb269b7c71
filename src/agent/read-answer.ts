import {
  findJson,
  findLongInteger,
  type Json,
  longIntegerAdvice,
  sameJson,
  tryParseJson,
  whyNotJson,
} from "../util/json.ts";
import type { Checked, CompiledSchema } from "../core/schema.ts";

export interface Answer {
  /** As the model gave it, which is what is stored. */
  readonly json: Json;
  /** As `output` made it. */
  readonly value: unknown;
}

/** Finds the value that fits `output` in a reply: the whole of it, else a fenced block, else JSON among its prose. */
export async function readAnswer(
  text: string,
  output: CompiledSchema | undefined,
  { allowsRounding = false } = {},
): Promise<Checked<Answer>> {
  if (!output) return { ok: true, value: { json: text, value: text } };
  const parse = (texts: string[]): unknown[] => texts.map(tryParseJson).filter((value) => value !== undefined);
  const fenced = [...text.matchAll(/^```.*\n([^]*?)^```/gm)].map(([, code]) => code!);
  const candidates = [parse([text]), parse(fenced), [...findJson(text)]].find(({ length }) => length > 0) ?? [];

  const fits: Answer[] = [];
  let error = candidates.length === 0 ? "It is not valid JSON." : undefined;
  for (const json of output.json.type === "string" && typeof candidates[0] !== "string" ? [text.trim()] : candidates) {
    const why = whyNotJson(json);
    const checked: Checked<unknown> = why ? { ok: false, error: `The answer${why}.` } : await output.check(json);
    // Each candidate was parsed from JSON, or is a string.
    if (checked.ok) fits.push({ json: json as Json, value: checked.value });
    else error ??= checked.error;
  }
  const [first] = fits;
  const hasNumbers = first && typeof first.json !== "string" && !allowsRounding;
  const longInteger = hasNumbers && findLongInteger(text);
  // It may stand in the prose around the answer.
  if (longInteger && JSON.stringify(first.json).includes(String(Number(longInteger)))) {
    return { ok: false, error: longIntegerAdvice(longInteger) };
  }
  if (first && fits.every(({ json }) => sameJson(json, first.json))) return { ok: true, value: first };
  return { ok: false, error: first ? "It holds several values. Give only the answer." : error! };
}
