import type { Json } from "../util/json.ts";
import type { AssistantMessage, ContentPart } from "../core/message.ts";
import { parseContent } from "../core/parse-message.ts";

export function inputMessages(prompt: Json): string {
  return JSON.stringify(prompt === null ? [] : [{ role: "user", parts: parseContent(prompt).map(toPart) }]);
}

export function outputMessages({ content, toolCalls = [], finish }: AssistantMessage): string {
  const calls = toolCalls.map(({ id, name, arguments: given }) => ({ type: "tool_call", id, name, arguments: given }));
  return JSON.stringify([
    { role: "assistant", parts: [...content.map(toPart), ...calls], finish_reason: finishReason(finish) },
  ]);
}

export function finishReason(finish: AssistantMessage["finish"]): string {
  return finish === "tool_calls" ? "tool_call" : finish;
}

/** Of media, only the kind. */
function toPart(part: ContentPart): object {
  return "text" in part ? { type: part.type, content: part.text } : { type: part.type };
}
