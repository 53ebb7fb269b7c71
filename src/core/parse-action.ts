import { findJson, isRecord, whyNotJson } from "../util/json.ts";

export type Action =
  | { readonly ok: true; readonly type: "tool"; readonly name: string; readonly arguments: Record<string, unknown> }
  | { readonly ok: true; readonly type: "final"; readonly answer: string }
  | { readonly ok: false; readonly error: string };

const NAME_KEYS = ["tool", "tool_name", "name"];
const ARGUMENT_KEYS = ["arguments", "args", "parameters", "input"];
const ANSWER_KEYS = ["answer", "final_answer", "final"];
const FORMS = 'Write {"name": "tool_name", "arguments": {…}} or {"answer": "…"}.';

/**
 * Finds the first tool call or final answer in a model's text, among prose, fences or tags. It never throws.
 *
 * @example
 * parseAction('Sure: {"name": "add", "arguments": {"a": 2}}'); // { ok: true, type: "tool", name: "add", arguments: { a: 2 } }
 * parseAction('{"answer": "5"}'); // { ok: true, type: "final", answer: "5" }
 */
export function parseAction(text: string): Action {
  const actions = typeof text === "string" ? parseActions(text) : [];
  return actions.find((action) => action.ok) ?? actions[0] ?? { ok: false, error: `Found no JSON object. ${FORMS}` };
}

/** One action for each JSON object in the text. */
export function parseActions(text: string): Action[] {
  return [...findJson(text)].flat().filter(isRecord).map(toAction);
}

function toAction(object: Record<string, unknown>): Action {
  const field = (keys: readonly string[]): unknown => keys.map((key) => object[key]).find((each) => each !== undefined);
  const [name, input, answer] = [field(NAME_KEYS), field(ARGUMENT_KEYS), field(ANSWER_KEYS)];
  if (name === undefined && answer !== undefined && answer !== null && !whyNotJson(answer)) {
    return { ok: true, type: "final", answer: typeof answer === "string" ? answer : JSON.stringify(answer) };
  }
  if (typeof name !== "string" || !name) return { ok: false, error: `"name" or "answer" is missing. ${FORMS}` };
  if (input === undefined) return { ok: false, error: `"arguments" is missing. ${FORMS}` };
  if (!isRecord(input)) return { ok: false, error: `"arguments" must be an object. ${FORMS}` };
  const why = whyNotJson(input);
  return why ? { ok: false, error: `arguments${why}.` } : { ok: true, type: "tool", name, arguments: input };
}
