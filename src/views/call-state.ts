/** Says of a call what the model and people are told. */
import {
  argumentsEdited,
  denied,
  EXPIRED,
  NOT_RUN,
  STILL_WAITING,
  UNCERTAIN,
  WITHDRAWN,
} from "../core/call-prompts.ts";
import { jsonOrText } from "../util/json.ts";
import { type ContentPart, errorResult, extractText, type ToolCall, type ToolMessage } from "../core/message.ts";
import type { KeptCall } from "../journal/entry.ts";
import { outermostCallOf } from "../journal/keys.ts";
import { type Call, mayHaveActed } from "./changes.ts";

export function waitingResult(call: ToolCall): ToolMessage {
  return { ...errorResult(call, STILL_WAITING), isError: false };
}

/** The call's own result, or what is known of one that has none and will get none. */
export function finalResult(call: Call, made: ToolCall): ToolMessage {
  if (call.result) return call.result;
  if (call.status === "denied") return errorResult(made, call.reason === EXPIRED ? EXPIRED : denied(call.reason));
  if (call.status === "withdrawn") return errorResult(made, WITHDRAWN);
  return errorResult(made, whyUnfinished(call));
}

/** Says of a call whose run has ended first whether it may have taken effect. */
export function whyUnfinished(call: Call): string {
  return mayHaveActed(call) || call.hasSteps ? UNCERTAIN : NOT_RUN;
}

/** What the tool gave, without the note that tells the model of a person's edit. */
export function outputOf({ result, facts }: Pick<Call, "result" | "facts">): string {
  const note = facts?.edited && argumentsEdited(JSON.stringify(facts.edited));
  const isOutput = (part: ContentPart): boolean => part.type !== "text" || part.text !== note;
  return extractText({ content: result?.content.filter(isOutput) ?? [] });
}

export function toKeptCall(call: Call, made: ToolCall): KeptCall {
  const result = finalResult(call, made);
  return {
    id: made.id,
    name: made.name,
    arguments: jsonOrText(made.arguments),
    edited: call.facts?.edited,
    result: outputOf({ result, facts: call.facts }),
    isError: result.isError || undefined,
    isInner: outermostCallOf(call.key) !== call.key || undefined,
  };
}
