import type { JsonObject } from "../util/json.ts";
import type { MediaPart } from "../core/message.ts";
import type { Wait } from "../core/outcome.ts";

export function outputInstruction(schema: JsonObject): string {
  return `Give your final answer as JSON, with no other text, that fits this JSON Schema:\n${JSON.stringify(schema)}`;
}

export function invalidOutput(reason: string): string {
  return `Your answer does not fit the schema:\n${reason}\nAnswer again, with only the corrected JSON.`;
}

export function goalNotMet(reason: string | undefined): string {
  return `The goal is not met yet${reason ? `: ${reason}` : "."}\nKeep working, then answer again.`;
}

export const SUMMARIZE = `Summarise this conversation so that an assistant can carry on without it. Keep the user's \
requests and preferences, decisions, facts found, exact names and numbers, what was done, and what is left. Be brief.`;

export function summaryMessage(summary: string): string {
  return `A summary of the earlier conversation:\n${summary}`;
}

export const PRUNED = "[This output was removed to save space. Call the tool again if you need it.]";

export function leftOut({ type, filename }: MediaPart, why: string): string {
  const what = { image_url: "An image", audio_url: "An audio clip", file: "A file" }[type];
  return `\n[${what}${filename ? ` (${filename})` : ""} was left out here, because it was refused: ${why}]\n`;
}

export const CUT_OFF = "This call did not run: your reply was cut off. Call it again, in smaller parts if you can.";

export const CONVERTED_AGAIN =
  "The call did not run. Its arguments were changed, and the tool's schema would have converted the new value into another.";

export function answerWithheld(reason: string | false): string {
  return `The call has run, so do not repeat it. A check has withheld its answer${reason ? `: ${reason}` : "."}`;
}

export const EDIT_NOT_PASSED = "The call did not run, because a check did not accept those arguments as they are.";

export function listOpenCalls(lines: readonly string[]): string {
  const heading =
    "[This is not from the user. These calls of this conversation are open. Do not repeat them. You will be told when each ends.]";
  return [heading, ...lines].join("\n");
}

/** It is stored with another run than the open call's, so it quotes nothing of that one. */
export function alreadyOpen([wait]: readonly Wait[]): string {
  const state = wait ? WAITS_FOR[wait.kind] : "no longer waits for anyone";
  return `This call was not made, because the same one is open already. That one ${state}.`;
}

const WAITS_FOR = {
  approval: "waits for a person to approve it",
  rerun: "waits for a person to say whether it may run again",
  question: "waits for an answer",
  client: "the user's application to run it",
  timer: "waits for its time",
  signal: "waits for news",
};

export const MADE_INSIDE =
  "This call was not made, because an open call has made the same one already, or is about to.";

export function withdrawn(madeInside: readonly string[]): string {
  const before =
    madeInside.length > 0 ? ` Before that it had called ${madeInside.join(", ")}, which is not undone.` : "";
  return `The call is withdrawn, and will do nothing more.${before}`;
}

export const WITHDRAW_CALL = {
  name: "withdraw_call",
  description:
    "Withdraw a call that is still waiting, so that it never runs. Use it only if the user no longer wants it.",
  tooLate: "The call could not be withdrawn, because its wait has just ended. You will be told its result.",
};

export const ANSWER_QUESTION = {
  name: "answer_question",
  description:
    "Give the user's message as the answer to the question that a call waits for. Use it only if that message answers it.",
  done: "The question is answered. You will be told the call's result.",
  notAnOption: "The message is not one of the question's options. Ask the user to reply with exactly one of them.",
  tooLate: "The question has been answered already, or its time has run out.",
};

export function handoffDescription(name: string, description: string | undefined): string {
  return `Pass the conversation to the ${name} agent.${description ? ` ${description}` : ""}`;
}

export function handedOff(name: string): string {
  return `You are now the ${name} agent. Carry on with the user's request.`;
}

export const CLIENT_SILENT =
  "The user's application gave no result in time. The call may or may not have taken effect.";

export function clientResultRefused(why: string): string {
  return `The user's application ran this call, but its result was refused. ${why}`;
}
