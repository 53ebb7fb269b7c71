/** Takes private text out of every kind of value that can come into a run. */
import { type Json, tryParseJson } from "../util/json.ts";
import { type ContentPart, isMedia, type MediaPart, type Message } from "./message.ts";
import { mapStrings } from "./secrets.ts";
import { TEXT_FILE, textInUrl } from "./text-files.ts";

/** A redaction as data. It is stored with a run, so that a process without the agent's code can apply it. */
export type RedactionRule = { readonly source: string; readonly flags: string; readonly replacement: string };

export interface Redactor {
  redact(text: string): string;
  readonly redactionRules?: readonly RedactionRule[];
}

/** The closing quote may be missing, so that no match fails and the search stays linear. */
const JSON_STRING = /"[^"\\]*(?:\\.[^"\\]*)*"?/gs;

/** The redactors for these stored rules. */
export function redactorsFor(rules: readonly RedactionRule[] = []): Redactor[] {
  return rules.map((rule) => {
    const pattern = new RegExp(rule.source, rule.flags);
    return { redact: (text) => text.replace(pattern, (match) => match && rule.replacement), redactionRules: [rule] };
  });
}

export function rulesOf(redactors: readonly Redactor[] = []): RedactionRule[] | undefined {
  const rules = redactors.flatMap((each) => each.redactionRules ?? []);
  return rules.length > 0 ? rules : undefined;
}

/** Those that no stored rule stands for. */
export function withoutRules(redactors: readonly Redactor[]): Redactor[] {
  return redactors.filter((each) => each.redactionRules === undefined);
}

/** In JSON, an escape such as `\n` hides where a word begins, so each string with one is also read as what it stands for. */
export function redactText(redactors: readonly Redactor[], text: string): string {
  if (redactors.length === 0) return text;
  const unescaped = text.includes("\\") ? text.replace(JSON_STRING, (each) => redactLiteral(redactors, each)) : text;
  return redactors.reduce((sofar, each) => each.redact(sofar), unescaped);
}

function redactLiteral(redactors: readonly Redactor[], literal: string): string {
  const meaning = literal.includes("\\") ? decoded(() => String(JSON.parse(literal))) : undefined;
  if (meaning === undefined) return literal;
  const redacted = redactText(redactors, meaning);
  return redacted === meaning ? literal : JSON.stringify(redacted);
}

/** A number that is redacted becomes text. */
export function redactJson<T extends Json | undefined>(redactors: readonly Redactor[], value: T): T {
  if (redactors.length === 0 || value === undefined) return value;
  const redactNumber = (_key: string, each: unknown): unknown =>
    typeof each === "number" && redactText(redactors, String(each)) !== String(each) ? String(each) : each;
  return mapStrings(JSON.parse(JSON.stringify(value, redactNumber)), (text) => redactText(redactors, text));
}

/** An answer that is JSON stays JSON. */
export function redactAnswer(redactors: readonly Redactor[], text: string): string {
  const redacted = redactText(redactors, text);
  const value = redacted === text ? undefined : tryParseJson(text);
  // It was parsed from JSON.
  return typeof value === "object" ? JSON.stringify(redactJson(redactors, value as Json)) : redacted;
}

export function redactParts(redactors: readonly Redactor[], parts: readonly ContentPart[]): ContentPart[] {
  return parts.map((part) => {
    if (isMedia(part)) return redactAttachment(redactors, part);
    if (part.type === "data") return { ...part, data: redactJson(redactors, part.data) };
    if (!("text" in part)) {
      const { type, id, providerData, ...shown } = part;
      // The fields keep their types.
      return { ...mapStrings(shown, (text) => redactText(redactors, text)), type, id, providerData } as ContentPart;
    }
    const text = redactText(redactors, part.text);
    return text === part.text ? part : { ...part, text };
  });
}

/** The same object if there are no redactors. */
export function redactMessage<M extends Message>(redactors: readonly Redactor[], message: M): M {
  if (redactors.length === 0) return message;
  const summary = message.role === "tool" && message.summary && { summary: redactText(redactors, message.summary) };
  const calls = message.role === "assistant" ? message.toolCalls : undefined;
  const toolCalls = calls?.map((call) => ({ ...call, arguments: redactText(redactors, call.arguments) }));
  return { ...message, content: redactParts(redactors, message.content), ...summary, ...(toolCalls && { toolCalls }) };
}

function redactAttachment(redactors: readonly Redactor[], part: MediaPart): MediaPart {
  const filename = part.filename && { filename: redactText(redactors, part.filename) };
  return { ...part, ...filename, url: redactUrl(redactors, part.url) };
}

/** The bytes of a picture, a sound or a PDF are no text that a pattern could match. */
function redactUrl(redactors: readonly Redactor[], url: string): string {
  const [, type] = TEXT_FILE.exec(url) ?? [];
  const text = textInUrl(url);
  if (text === undefined) return /^data:/i.test(url) ? url : redactText(redactors, url);
  const redacted = redactText(redactors, text);
  return redacted === text ? url : `${type};base64,${toBase64(redacted)}`;
}

function toBase64(text: string): string {
  return btoa(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join(""));
}

function decoded(decode: () => string): string | undefined {
  try {
    return decode();
  } catch {
    return undefined;
  }
}
