import { callEnded } from "../core/call-prompts.ts";
import type { Json } from "../util/json.ts";
import type { Wait } from "../core/outcome.ts";
import { clipMiddle } from "../util/text.ts";
import type { KeptCall } from "../journal/entry.ts";

const MAX_ARGUMENT_CHARS = 1000;
const MAX_RESULT_CHARS = 4000;

export function describeCall(name: string, input: Json): string {
  return `${name} with ${clipMiddle(JSON.stringify(input), MAX_ARGUMENT_CHARS)}`;
}

export function lateResults(calls: readonly KeptCall[]): string {
  return calls.map((call) => callEnded({ ...call, arguments: "" }) + call.result).join("\n\n");
}

export function keptAfterRewind(calls: readonly KeptCall[]): string {
  const heading =
    "[This is not from the user. The conversation was taken back to this point. These calls had been made or had ended after it, and were not undone. Do not make them again.]";
  const lines = calls.map(({ name, arguments: written, edited, result }) => {
    return `- ${describeCall(name, edited ?? written)}. Its result: ${clipMiddle(result, MAX_RESULT_CHARS)}`;
  });
  return [heading, ...lines].join("\n");
}

/** The user sees this, so it quotes no error. */
export function alreadyMade({ result, isError }: KeptCall): string {
  const outcome = isError ? "That one ended in an error." : `That one's result: ${result}`;
  return `This call was not made, because the same one was made before the conversation was taken back. ${outcome}`;
}

export function waitsFor(wait: Wait): string {
  switch (wait.kind) {
    case "approval":
      return `waits for a person to approve ${describeCall(wait.name, wait.arguments)}`;
    case "rerun":
      return "was interrupted, and waits for a person to say whether it may run again";
    case "question":
      return `waits for an answer to ${JSON.stringify(wait.question)}${wait.options ? `, one of ${JSON.stringify(wait.options)}` : ""}`;
    case "client":
      return "waits for the user's application to run it";
    case "timer":
      return `waits until ${new Date(Math.min(wait.deadline ?? 0, 8e15)).toISOString()}`;
    case "signal":
      return `waits for news on "${wait.name}"`;
  }
}

export const UNDER_WAY = "no longer waits for anyone, and has no result yet";

export const HELD = "is held until the calls before it have ended, and is withdrawn with them";

export const IN_ORIGINAL =
  "It stays with the conversation that this one was copied from, and you will not be told how it ends.";

export function madeInside(calls: readonly string[]): string {
  return calls.length === 0 ? "" : `. Inside it, these have been made or approved already: ${calls.join("; ")}`;
}

export function hasResult(result: string): string {
  return `has just ended, with this result: ${clipMiddle(result, MAX_RESULT_CHARS)}`;
}
