import { isRecord } from "../util/json.ts";
import { type ContentPart, extractText, isMedia, type ToolCall, type ToolMessage } from "./message.ts";
import { parseContent } from "./parse-message.ts";
import { hideSecrets, mapStrings } from "./secrets.ts";
import { clipMiddle } from "../util/text.ts";

/** Images and files above this, as encoded, are more than model servers take. */
const MAX_MEDIA_CHARS = 20_000_000;

/** A tool's result with its verdict, made by `toolOk` or `toolError`. */
export class ToolResult {
  readonly output: unknown;
  readonly isError: boolean;
  readonly summary: string | undefined;

  constructor(output: unknown, isError: boolean, summary?: string) {
    this.output = output;
    this.isError = isError;
    this.summary = summary;
  }
}

/** A result with `output` for the model and a short `summary` for a person. */
export function toolOk(output: unknown, summary?: string): ToolResult {
  return new ToolResult(output, false, summary);
}

/** A failure that the model should act on, with a short `summary` for a person. */
export function toolError(output: unknown, summary?: string): ToolResult {
  return new ToolResult(output, true, summary);
}

/** Throws if the value cannot be written as JSON. A failure loses its keys, as a library's error may quote its request. */
export function toToolMessage(call: ToolCall, value: unknown, maxChars: number): ToolMessage {
  const { output, isError, summary } = value instanceof ToolResult ? value : toolOk(value);
  const parts = toParts(output);
  return {
    role: "tool",
    toolCallId: call.id,
    content: fit(isError ? mapStrings(parts, hideSecrets) : parts, maxChars),
    ...(isError ? { isError } : {}),
    ...(typeof summary === "string" ? { summary: hideSecrets(summary) } : {}),
  };
}

function toParts(output: unknown): ContentPart[] {
  if (output === undefined) return [];
  if (typeof output === "string") return [{ type: "text", text: output }];
  const items: unknown[] = Array.isArray(output) ? output : [output];
  if (output instanceof Error) return [{ type: "text", text: output.message }];
  if (items.some(isPart) && items.every((item) => typeof item === "string" || isPart(item))) return parseContent(items);
  const text: string | undefined = JSON.stringify(output, refuseLoss);
  if (text === undefined) throw new TypeError(`it returned a ${typeof output}, which is not JSON`);
  return [{ type: "text", text }];
}

/** Only an exact part counts, so that a record such as `{ type: "file", url, size }` stays data. */
function isPart(value: unknown): boolean {
  if (!isRecord(value)) return false;
  const keys = Object.keys(value).filter((key) => key !== "type" && key !== "filename");
  if (keys.length !== 1) return false;
  if (value.type === "text") return typeof value.text === "string";
  if (value.type !== "image_url" && value.type !== "audio_url" && value.type !== "file") return false;
  return isRecord(value[value.type]) || (typeof value.url === "string" && /^(https?:\/\/|data:)/i.test(value.url));
}

/** `JSON.stringify` would write these as `{}` or `null`, and the model would take that for the result. */
function refuseLoss(_key: string, value: unknown): unknown {
  if (value instanceof Error) return value.message;
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set) return [...value];
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) return String(value);
  return value;
}

export function fit(parts: readonly ContentPart[], maxChars: number): ContentPart[] {
  const sendable = parts.map((part): ContentPart => {
    if (!isMedia(part) || part.url.length <= MAX_MEDIA_CHARS) return part;
    return { type: "text", text: `[A ${part.type} part of ${part.url.length} characters was too large to send.]` };
  });
  const text = extractText({ content: sendable });
  return text.length <= maxChars
    ? sendable
    : [{ type: "text", text: clipMiddle(text, maxChars) }, ...sendable.filter(isMedia)];
}
