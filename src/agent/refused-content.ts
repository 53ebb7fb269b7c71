/** An image or a file that the model cannot take gives way to a note. Left in, it would fail every later request. */
import { APIStatusError, ChatProviderError, ConfigError, errorCode, errorMessage } from "../core/errors.ts";
import { isMedia, type MediaPart, type Message } from "../core/message.ts";
import { excerpt } from "../util/text.ts";
import { leftOut } from "./prompts.ts";

/** A part of a conversation, by the index of its message and its own. */
type Place = readonly [message: number, part: number];

/** It is stored with its places, so that a resumed run takes out the same parts. */
class ContentRefusedError extends ChatProviderError {
  readonly places: readonly Place[];
  /** The server did not say what it refused. The parts stay out only if the request succeeds without them. */
  readonly isGuess: boolean;

  constructor(cause: unknown, places: readonly Place[], isGuess: boolean) {
    super(errorMessage(cause), { code: "content_refused", cause });
    this.places = places;
    this.isGuess = isGuess;
  }
}

export function isContentRefused(error: unknown): error is ContentRefusedError {
  return errorCode(error) === "content_refused";
}

/** The words with which servers refuse each kind of part. */
const WORDS: Readonly<Record<MediaPart["type"], RegExp>> = {
  image_url: /(?<![a-z])(images?|vision)(?![a-z])/i,
  audio_url: /(?<![a-z])audio(?![a-z])/i,
  file: /(?<![a-z])(pdfs?|documents?|files?)(?![a-z])/i,
};
const ABOUT_TOOLS = /\b(function|tools?)\b|schema/i;
/** OpenRouter answers 404 when no model behind it can see, and llama.cpp 500. */
const NOT_SUPPORTED = /(not |un)support|that support/i;
/** Less than this does not explain a request that is too large. */
const LARGE_MEDIA_CHARS = 1_000_000;

/** The error as a refusal of some parts of `messages`, if it is one or may be one. */
export function asContentRefused(error: unknown, messages: readonly Message[]): ContentRefusedError | undefined {
  const blamed = placesOf(messages, (part) => isBlamed(part, error));
  if (blamed.length > 0) return new ContentRefusedError(error, blamed, false);
  const suspects = isBadRequest(error) ? placesOf(messages, () => true) : [];
  return suspects.length > 0 ? new ContentRefusedError(error, suspects, true) : undefined;
}

/** What came before the model's last reply was accepted then, so it is given only if nothing came since. */
function placesOf(messages: readonly Message[], fits: (part: MediaPart) => boolean): Place[] {
  const places = messages.flatMap((message, at) =>
    message.content.flatMap((part, index): Place[] => (isMedia(part) && fits(part) ? [[at, index]] : [])),
  );
  const lastReply = messages.findLastIndex(({ role }) => role === "assistant");
  const recent = places.filter(([at]) => at > lastReply);
  return recent.length > 0 ? recent : places;
}

function isBadRequest(error: unknown): boolean {
  // A model of the AI SDK has refused a part before sending anything, and does not say which.
  if (error instanceof ConfigError) return error.code === "unsupported_content";
  return error instanceof APIStatusError && error.code === "bad_status" && [400, 415, 422].includes(error.statusCode);
}

function isBlamed(part: MediaPart, error: unknown): boolean {
  // One of our own providers has refused a part, and gives it as the cause.
  if (error instanceof ConfigError) return error.code === "unsupported_content" && error.cause === part;
  if (!(error instanceof APIStatusError)) return false;
  if (error.statusCode === 413) return part.url.length > LARGE_MEDIA_CHARS;
  const said = `${error.message} ${error.param ?? ""}`;
  const isRefusal = isBadRequest(error) || ([404, 500].includes(error.statusCode) && NOT_SUPPORTED.test(said));
  return isRefusal && WORDS[part.type].test(said) && !ABOUT_TOOLS.test(said);
}

export function withNotes(
  messages: readonly Message[],
  { places, message: why }: Pick<ContentRefusedError, "places" | "message">,
): Message[] {
  const changed = [...messages];
  for (const [at, index] of places) {
    const message = changed[at];
    const part = message?.content[index];
    if (!message || !part || !isMedia(part)) continue;
    const note = { type: "text", text: leftOut(part, excerpt(why, 300)) } as const;
    changed[at] = { ...message, content: message.content.with(index, note) };
  }
  return changed;
}
