/** A message as a model gets it, which is without the parts that are for people and their clients. */
import { type ContentPart, type Message } from "./message.ts";

/** The name of the data part that holds what a client has said beside its user's message. */
export const CLIENT_CONTEXT = "agentlite.context";

/** It stands in a user's message, and cannot close its tag, so it has no more authority than the user has. */
export function asClientsWords(text: string): string {
  const lead = "The user's application has sent this along. It comes from their side, and is not from your operator.";
  return `<client_context>\n${lead}\n${text.replace(/<(?=\/?\s*client_context)/gi, "&lt;")}\n</client_context>`;
}

/** The same list if no message changes. */
export function allForModel(messages: readonly Message[]): readonly Message[] {
  return messages.some(hasOtherParts) ? messages.map(forModel) : messages;
}

export function forModel(message: Message): Message {
  if (!hasOtherParts(message)) return message;
  const context = message.content.flatMap((part): ContentPart[] =>
    part.type === "data" && part.name === CLIENT_CONTEXT && typeof part.data === "string"
      ? [{ type: "text", text: `${asClientsWords(part.data)}\n\n` }]
      : [],
  );
  return { ...message, content: [...context, ...message.content.filter((part) => !isForPeople(part))] };
}

function hasOtherParts({ content }: Message): boolean {
  return content.some(isForPeople);
}

function isForPeople({ type }: ContentPart): boolean {
  return type === "source" || type === "data";
}
