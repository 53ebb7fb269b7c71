/**
 * Reads the request of a client that sends its whole chat each time, with every attachment that the chat ever had. Of
 * those, the newest are kept, as far as they fit the limit, so that old photos cannot make a chat too large for good.
 */
import { mapStrings } from "../core/internal.ts";
import { randomId } from "../util/index.ts";
import { HttpError } from "./http-error.ts";
import { bodyTooLarge, checkContentType, parseBody } from "./request.ts";

/** Stands in the place of the base64 of an attachment that did not fit. */
export const LEFT_OUT = "left-out-for-its-size";

/** How many times the limit a request may be, with the attachments that are passed over. */
const WHOLE_BODY_FACTOR = 20;
/** What base64 follows: in a `data:` URL, and in the sources of AG-UI. */
const BEFORE_BASE64 = /;base64,|"value": ?"/g;
const LONGEST_LEAD = 10;
const NOT_BASE64 = /[^A-Za-z0-9+/=]/g;
const LEAST_ATTACHMENT_CHARS = 10_000;

export async function readChatBody(request: Request, maxBytes: number): Promise<Record<string, unknown>> {
  checkContentType(request);
  const mostBytes = maxBytes * WHOLE_BODY_FACTOR;
  if (Number(request.headers.get("content-length")) > mostBytes) throw bodyTooLarge(maxBytes);
  const [splitter, decoder] = [new AttachmentSplitter(maxBytes), new TextDecoder()];
  let bytes = 0;
  for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
    bytes += chunk.byteLength;
    splitter.add(decoder.decode(chunk, { stream: true }));
    if (bytes > mostBytes || bytes - splitter.attachmentChars > maxBytes) throw bodyTooLarge(maxBytes);
  }
  return splitter.restore(parseBody(splitter.rest()));
}

/** For a message or a result that is new. Its attachments must all be there. */
export function checkWhole(message: unknown): void {
  if (!JSON.stringify(message).includes(LEFT_OUT)) return;
  throw new HttpError(
    413,
    "body_too_large",
    "The attachments of this message are too large. Send fewer or smaller ones.",
  );
}

class AttachmentSplitter {
  /** Of all attachments, with the one that is being read and those that were dropped. */
  attachmentChars = 0;
  readonly #maxChars: number;
  readonly #mark = `attachment-${randomId()}-`;
  /** By their numbers, oldest first. */
  readonly #kept = new Map<number, string>();
  #keptChars = 0;
  #count = 0;
  #rest = "";
  /** The end of the rest, in which a lead may have begun. */
  #tail = "";
  /** The base64 that is being read. It is no longer collected once it is over the limit. */
  #open: { text: string; chars: number } | undefined;

  constructor(maxChars: number) {
    this.#maxChars = maxChars;
  }

  add(chunk: string): void {
    const text = this.#tail + chunk;
    this.#tail = "";
    for (let from = 0; from < text.length; )
      from = this.#open ? this.#readBase64(text, from, this.#open) : this.#readRest(text, from);
  }

  rest(): string {
    return this.#rest + this.#tail;
  }

  restore(body: Record<string, unknown>): Record<string, unknown> {
    if (this.#count === 0) return body;
    this.#dropOldest();
    const marks = new RegExp(`${this.#mark}(\\d+)-`, "g");
    return mapStrings(body, (text) => text.replace(marks, (_, number) => this.#kept.get(Number(number)) ?? LEFT_OUT));
  }

  #readRest(text: string, from: number): number {
    BEFORE_BASE64.lastIndex = from;
    const isFound = BEFORE_BASE64.test(text);
    const end = isFound ? BEFORE_BASE64.lastIndex : Math.max(from, text.length - LONGEST_LEAD);
    this.#rest += text.slice(from, end);
    if (isFound) this.#open = { text: "", chars: 0 };
    else this.#tail = text.slice(end);
    return isFound ? end : text.length;
  }

  #readBase64(text: string, from: number, open: { text: string; chars: number }): number {
    NOT_BASE64.lastIndex = from;
    const end = NOT_BASE64.exec(text)?.index ?? text.length;
    open.chars += end - from;
    this.attachmentChars += end - from;
    open.text = open.chars > this.#maxChars ? "" : open.text + text.slice(from, end);
    if (end === text.length) return end;

    this.#open = undefined;
    if (open.chars < Math.min(LEAST_ATTACHMENT_CHARS, this.#maxChars)) {
      this.attachmentChars -= open.chars;
      this.#rest += open.text;
      return end;
    }
    this.#rest += `${this.#mark}${++this.#count}-`;
    if (open.text !== "") this.#kept.set(this.#count, open.text);
    this.#keptChars += open.text.length;
    this.#dropOldest();
    return end;
  }

  #dropOldest(): void {
    for (const [number, text] of this.#kept) {
      if (this.#keptChars + this.#rest.length <= this.#maxChars) return;
      this.#kept.delete(number);
      this.#keptChars -= text.length;
    }
  }
}
