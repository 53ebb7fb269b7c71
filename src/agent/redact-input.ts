/** Redacts a prompt before anything stores it. */
import type { Json } from "../util/json.ts";
import { parseContent } from "../core/parse-message.ts";
import { DEFINITIONS } from "./define.ts";
import { reachableAgents } from "./handoffs.ts";
import { hasHook, redactMessage, redactParts, redactText, type Used } from "./hooks.ts";
import type { Definition } from "./loop-state.ts";
import type { Message } from "../core/message.ts";

/** Whichever agent is in charge of the conversation, nothing is stored that one of them would redact. */
export function allExtensions<Deps>(first: Definition<Deps>): Used<Deps>[] {
  return reachableAgents(first).flatMap((agent) => agent.extensions);
}

export function redactInput<Deps>(extensions: readonly Used<Deps>[], input: Json): Json {
  if (input === null || !hasHook(extensions, "redact")) return input;
  // Parts are plain JSON.
  return typeof input === "string"
    ? redactText(extensions, input)
    : (redactParts(extensions, parseContent(input)) as unknown as Json);
}

/** A message and its history as this program would store them. One that is no agent redacts nothing. */
export function redactedInput(
  program: object,
  { input, history }: { input: Json; history: readonly Message[] | undefined },
): { input: Json; history: Message[] | undefined } {
  // Only an `Agent` is in this map, with its own definition.
  const definition = DEFINITIONS.get(program) as Definition<unknown> | undefined;
  const extensions = definition ? allExtensions(definition) : [];
  return {
    input: redactInput(extensions, input),
    history: history?.map((message) => redactMessage(extensions, message)),
  };
}
