import type { Message, Reply, ToolCall } from "../../core/message.ts";
import type { ChatRequest } from "../../core/provider.ts";
import { digest } from "../../util/text.ts";

/** Gemini refuses a function whose name begins with a digit or a dash. */
function toGeminiName(name: string): string {
  return /^[\d-]/.test(name) ? `_${name.slice(0, 56)}_${digest(name).slice(-6)}` : name;
}

/** Gives such tools another name on the way to the model, and their own on the way back. */
export async function chatWithGeminiNames(
  request: ChatRequest,
  chat: (request: ChatRequest) => Promise<Reply>,
): Promise<Reply> {
  const { tools, settings, onDelta } = request;
  const ownNames = new Map(tools.map(({ name }) => [toGeminiName(name), name]));
  const toOwnName = (name: string): string => ownNames.get(name) ?? name;
  const renamed = <Named extends { readonly name: string }>(each: Named): Named =>
    toGeminiName(each.name) === each.name ? each : { ...each, name: toGeminiName(each.name) };
  const withRenamedCalls = (message: Message): Message => {
    if (message.role !== "assistant" || !message.toolCalls?.some((call) => renamed(call) !== call)) return message;
    return { ...message, toolCalls: message.toolCalls.map(renamed) };
  };
  const choice = settings?.toolChoice;
  const reply = await chat({
    ...request,
    tools: tools.map(renamed),
    messages: request.messages.map(withRenamedCalls),
    settings: typeof choice === "object" ? { ...settings, toolChoice: renamed(choice) } : settings,
    onDelta: (delta) => onDelta(delta.type === "arguments" ? { ...delta, name: toOwnName(delta.name) } : delta),
  });
  return { ...reply, toolCalls: reply.toolCalls?.map((call): ToolCall => ({ ...call, name: toOwnName(call.name) })) };
}
