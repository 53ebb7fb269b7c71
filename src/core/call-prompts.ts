/** What a model is told of a call that has no result of its own, or whose result comes late. */
import type { AssistantMessage, ToolCall } from "./message.ts";

export const UNCERTAIN =
  "This call was interrupted and may or may not have taken effect. Check what happened before you repeat it.";

export const NOT_RUN = "This call did not run, because the run was cancelled or ended first.";

export const AWAITING_PERSON = "This call did not finish: it was waiting for a person, who has not approved it.";

export const STILL_WAITING =
  "NOT DONE YET. This call is waiting, for a person or for its time. If you are asked about it, say that it is still pending. Do not repeat it. You will be told when it ends.";

export const WITHDRAWN = "This call was withdrawn at the user's wish, so it no longer waits and does nothing more.";

export const EXPIRED = "Nobody approved this call in time, so it did not run.";

export function denied(reason: string | undefined): string {
  return `A person denied this call, so it did not run.${reason ? ` Their reason: ${reason}` : ""}`;
}

export function argumentsEdited(json: string): string {
  return `A person changed this call's arguments to ${json} before approving it.\n`;
}

export function callEnded({ name, id }: ToolCall): string {
  return `[This is not from the user. Your call of ${name} (${id}) is no longer waiting. Its result:]\n`;
}

/** What the conversation keeps of a reply whose text has not passed its check. Reasoning stays with calls, which need it. */
export function withoutText(reply: AssistantMessage, { keepsCalls }: { keepsCalls: boolean }): AssistantMessage {
  if (keepsCalls) return { ...reply, content: reply.content.filter(({ type }) => type !== "text") };
  return { role: "assistant", content: [{ type: "text", text: "[This reply was withheld.]" }], finish: "stop" };
}
