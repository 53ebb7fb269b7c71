/**
 * Newer Claude models bind each thinking block to the system prompt, tools and messages before it, and refuse the block
 * once any of those has changed. The request is then sent again without its reasoning. The reply to that is marked,
 * so that later requests, from any process, leave out the same blocks and keep the ones that came since.
 */
import { APIStatusError } from "../core/errors.ts";
import type { ContentPart, Message, Reply } from "../core/message.ts";
import { parseContent } from "../core/parse-message.ts";
import type { ChatRequest } from "../core/provider.ts";
import { ownData } from "./request-rules.ts";
import { remembered } from "./wire-body.ts";
import { record } from "../util/wire-values.ts";

/** The second is how OpenAI refuses reasoning that another account's key encrypted. */
const STALE =
  /invalid\W+(signature|data)\W.{0,20}thinking|bound to a different conv|encrypted.content.{0,200}(verified|decrypted)/i;

export function chatWithoutStaleReasoning(
  request: ChatRequest,
  source: string,
  chat: (request: ChatRequest) => Promise<Reply>,
): Promise<Reply> {
  const markAt = request.messages.findLastIndex((message) => isMarked(message, source));
  return chat(markAt === -1 ? request : withoutReasoningBefore(markAt, request)).catch(async (error: unknown) => {
    if (!(error instanceof APIStatusError) || !STALE.test(error.message)) throw error;
    const reply = await chat(withoutReasoningBefore(request.messages.length, request));
    const mark: ContentPart = { type: "reasoning", text: "", providerData: { source, value: { startsAnew: true } } };
    return { ...reply, content: [...parseContent(reply.content ?? []), mark] };
  });
}

function isMarked({ content }: Message, source: string): boolean {
  const last = content.at(-1);
  return last?.type === "reasoning" && record(ownData(last, source)).startsAnew === true;
}

function withoutReasoningBefore(end: number, request: ChatRequest): ChatRequest {
  const messages = request.messages.map((message, index) => (index < end ? withoutReasoning(message) : message));
  return { ...request, messages };
}

const withoutReasoning = remembered((message: Message): Message => {
  if (message.role !== "assistant") return message;
  // The parts keep their places, which say where the calls stood among them.
  const content = message.content.map((part) => (part.type === "reasoning" ? { type: part.type, text: "" } : part));
  return Object.freeze({ ...message, content });
});
