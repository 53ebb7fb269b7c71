/** Redacts a prompt before anything stores it. */
import type { Json } from "../util/json.ts";
import type { Message } from "../core/message.ts";
import { parseContent } from "../core/parse-message.ts";
import { redactMessage, type Redactor, redactParts, redactText } from "../core/redaction.ts";
import { DEFINITIONS } from "./define.ts";
import { reachableAgents } from "./handoffs.ts";
import type { Definition } from "./loop-state.ts";

/** Whichever agent is in charge of the conversation, nothing is stored that one of them would redact. */
export function redactorsOfAgent<Deps>(first: Definition<Deps>): Redactor[] {
  const extensions = reachableAgents(first).flatMap((agent) => agent.extensions.map(({ extension }) => extension));
  return [...new Set(extensions)].filter((each): each is typeof each & Redactor => each.redact !== undefined);
}

/** A program that is no agent redacts nothing. */
export function redactorsOf(program: object): Redactor[] {
  // Only an `Agent` is in this map, with its own definition.
  const definition = DEFINITIONS.get(program) as Definition<unknown> | undefined;
  return definition ? redactorsOfAgent(definition) : [];
}

export function redactInput(redactors: readonly Redactor[], input: Json): Json {
  if (input === null || redactors.length === 0) return input;
  // Parts are plain JSON.
  return typeof input === "string"
    ? redactText(redactors, input)
    : (redactParts(redactors, parseContent(input)) as unknown as Json);
}

/** A message and its history as they may be stored. */
export function redactedInput(
  redactors: readonly Redactor[],
  { input, history }: { input: Json; history: readonly Message[] | undefined },
): { input: Json; history: Message[] | undefined } {
  return {
    input: redactInput(redactors, input),
    history: history?.map((message) => redactMessage(redactors, message)),
  };
}
