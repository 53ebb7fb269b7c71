/** A note that is in one request and not in the conversation, so that nothing from it on is worth caching for later runs. */
import { type Message, userMessage } from "./message.ts";

const NOTES = new WeakSet<Message>();

/** The note stands before the last message from the user's side, so the model still reads that one last. */
export function withPassingNote(messages: readonly Message[], text: string): Message[] {
  const note = userMessage(text);
  NOTES.add(note);
  const place = messages.findLastIndex(({ role }) => role === "user");
  return messages.toSpliced(place === -1 ? 0 : place, 0, note);
}

export function isPassingNote(message: Message): boolean {
  return NOTES.has(message);
}
