import { createParser, type EventSourceParser } from "eventsource-parser";
import { APIConnectionError, APIStatusError } from "../../core/errors.ts";
import { isRecord, tryParseJson } from "../../util/json.ts";
import type { Reply } from "../../core/message.ts";
import { splitObjects } from "../call-arguments.ts";
import { describeBody, errorInSuccess } from "./status-error.ts";

/** Builds one reply from the JSON objects of one response, in the words of one API. */
export interface Assembler {
  /** Throws if the object declares an error. */
  add(event: Record<string, unknown>, name?: string): void;
  /** The reply is whole, though usage may still follow. */
  readonly isFinished: boolean;
  /** The stream's end marker has come. */
  isClosed: boolean;
  reply(): Reply;
}

/** Feeds a successful response to an assembler. What it is, a stream or JSON, is read off the body, not its type. */
export class BodyReader {
  readonly #assembler: Assembler;
  #parser: EventSourceParser | undefined;
  /** A body that is not an event stream, or not yet known to be one. */
  #whole = "";
  #isWhole = false;
  #hasEvents = false;
  #stray = "";

  constructor(assembler: Assembler) {
    this.#assembler = assembler;
  }

  feed(text: string): void {
    if (this.#parser) return this.#parser.feed(text);
    this.#whole += text;
    if (this.#isWhole) return;
    this.#whole = this.#whole.trimStart();
    this.#isWhole = /^[{[<]/.test(this.#whole);
    if (this.#isWhole || !this.#whole) return;
    this.#parser = createParser({
      onEvent: ({ event, data }) => this.#onData(data, event),
      onError: ({ field, value = "", line = "" }) => {
        // llama.cpp declares errors in a field of its own.
        if (field === "error") throw errorInSuccess(tryParseJson(value) ?? value);
        if (line.startsWith("{")) this.#onData(line, undefined);
        else this.#stray ||= line;
      },
    });
    this.#parser.feed(this.#whole);
  }

  /** Call at the end of the body. A last event counts without its blank line, unless it was cut in two. */
  end(): void {
    if (this.#parser) {
      this.#parser.feed("\n\n\n");
      if (!this.#hasEvents && /\s/.test(this.#stray)) throw notAReply(this.#stray);
      return;
    }
    if (this.#whole.startsWith("<")) throw notAReply(this.#whole);
    const value = tryParseJson(this.#whole);
    const values = value === undefined ? this.#whole.split("\n").map(tryParseJson) : [value].flat();
    for (const each of values) if (isRecord(each)) this.#assembler.add(each);
    if (isRecord(value) && !this.#assembler.isFinished) throw notAReply(this.#whole);
  }

  #onData(data: string, name: string | undefined): void {
    const assembler = this.#assembler;
    if (assembler.isClosed) return;
    this.#hasEvents = true;
    // First, as the error of a parse that fails costs more than the rest of a short reply.
    if (name !== "error" && data.trim() === "[DONE]") return void (assembler.isClosed = true);
    const value = tryParseJson(data);
    if (name === "error") throw errorInSuccess(value ?? data);
    if (isRecord(value)) return assembler.add(value, name);
    // Events that lack the blank line between them arrive as one. Anything else here is a keep-alive.
    if (data.includes("\n")) for (const line of data.split("\n")) this.#onData(line, name);
    else if (Array.isArray(value)) for (const each of value) this.#onData(JSON.stringify(each), name);
    else if (/^\s*\{\s*"/.test(data) && !assembler.isFinished) {
      // To skip an event would lose a piece from the middle of the reply.
      const objects = splitObjects(data);
      if (objects.length === 0) throw new APIConnectionError("A part of the reply arrived damaged. Try again.");
      for (const each of objects) this.#onData(each, name);
    }
  }
}

function notAReply(body: string): APIStatusError {
  const message = `The server answered with something that is not a model's reply: ${describeBody(body)}`;
  return new APIStatusError(200, `${message}. Check the base URL, which usually ends in /v1.`, { code: "not_a_reply" });
}
