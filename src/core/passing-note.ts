/** Messages that are in one request and not in the conversation. */
import { extractText, type Message, userMessage } from "./message.ts";

/** Symbols, so that a hook's copy of a message keeps them, and JSON does not. */
const IS_NOTE = Symbol("isPassingNote");
const STORED_AS = Symbol("storedAs");

type Marked = Message & { readonly [IS_NOTE]?: true; readonly [STORED_AS]?: Message };

/**
 * Adds a note before the last message from the user's side, so the model still reads that one last. Nothing from the
 * note on is worth caching for later runs. The journal gets `storedText` in its place.
 */
export function withPassingNote(messages: readonly Message[], text: string, storedText?: string): Message[] {
  const plain: Marked = { ...userMessage(text), [IS_NOTE]: true };
  const note = storedText === undefined ? plain : unstored(plain, userMessage(storedText));
  const place = messages.findLastIndex(({ role }) => role === "user");
  return messages.toSpliced(place === -1 ? 0 : place, 0, note);
}

export function isPassingNote(message: Marked): boolean {
  return message[IS_NOTE] === true;
}

/** For text that is erased with something other than this run. The model gets `message`, and the journal `standIn`. */
export function unstored(message: Message, standIn: Message): Marked {
  return { ...message, [STORED_AS]: standIn };
}

/** Knows a request's `unstored` messages by their text too, as a later hook may copy one without its symbols. */
export class StandIns {
  readonly #byText = new Map<string, Message>();

  noteAll(messages: readonly Marked[]): void {
    for (const message of messages) if (message[STORED_AS]) this.#byText.set(extractText(message), message[STORED_AS]);
  }

  applyTo(messages: readonly Marked[]): readonly Message[] {
    if (this.#byText.size === 0) return messages;
    return messages.map((message) => message[STORED_AS] ?? this.#byText.get(extractText(message)) ?? message);
  }
}
