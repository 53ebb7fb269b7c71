/** What a compaction does to messages. A report does the same, to tell what a model was sent. */
import { guessTokens } from "../core/guess-tokens.ts";
import { extractText, type Message, userMessage } from "../core/message.ts";
import { clipMiddle } from "../util/text.ts";
import type { Conversation } from "./conversation.ts";
import { PRUNED, SUMMARIZE, summaryMessage } from "./prompts.ts";

/** A change to a conversation, by message index. It is what a compaction step stores. */
export type Plan = {
  /** Tool output before this index is removed. */
  readonly pruneBefore: number;
  /** Messages before this index give way to `summary`. */
  readonly dropBefore: number;
  readonly summary?: string;
  /** The latest tool output is cut to this many characters. */
  readonly clipTo?: number;
};

export function applyPlan(
  { messages, prompt }: Pick<Conversation, "messages" | "prompt">,
  { pruneBefore, dropBefore, summary, clipTo }: Plan,
): Message[] {
  const shorten = (message: Message, index: number): Message => {
    if (message.role !== "tool") return message;
    const size = guessTokens(message) * 4;
    if (index < pruneBefore && size > PRUNED.length * 2) return { ...message, content: userMessage(PRUNED).content };
    if (clipTo === undefined || size <= clipTo) return message;
    return { ...message, content: userMessage(clipMiddle(extractText(message), clipTo)).content };
  };
  const dropped = messages.slice(0, dropBefore);
  return [
    ...dropped.filter((message) => message.role === "system"),
    ...(summary === undefined ? [] : [userMessage(summaryMessage(summary))]),
    ...dropped.filter((message) => message === prompt),
    ...messages.map(shorten).slice(dropBefore),
  ];
}

export function summaryPrompt(text: string, maxChars: number): Message {
  return userMessage(`${clipMiddle(text, maxChars)}\n\n${SUMMARIZE}`);
}

export function asText(messages: readonly Message[]): string {
  return messages.map(describe).join("\n\n");
}

function describe(message: Message): string {
  const text = message.role === "tool" ? clipMiddle(extractText(message), 2000) : extractText(message);
  const calls = message.role === "assistant" ? (message.toolCalls ?? []) : [];
  const called = calls.map((call) => `\n[called ${call.name} with ${clipMiddle(call.arguments, 500)}]`);
  return `${message.role}: ${text}${called.join("")}`;
}
