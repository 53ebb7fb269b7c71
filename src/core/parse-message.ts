import { ConfigError } from "./errors.ts";
import { isRecord, type Json, tryParseJson, whyNotJson } from "../util/json.ts";
import type { AssistantMessage, ContentPart, Finish, Message, ProviderData, ToolCall } from "./message.ts";
import { excerpt } from "../util/text.ts";
import { withTextType } from "./text-files.ts";
import { toUsage, type Usage } from "./usage.ts";

const FINISHES: readonly Finish[] = ["stop", "tool_calls", "length", "content_filter"];

/**
 * Checks a message that was written by hand or stored, as an object or as JSON text, and returns a copy in full form.
 *
 * @example
 * const history = stored.map((each) => parseMessage(each));
 */
export function parseMessage(input: unknown): Message {
  const value = typeof input === "string" ? tryParseJson(input) : input;
  if (!isRecord(value)) throw invalid("the message", "an object with a role and content", input);
  switch (value.role) {
    case "system":
    case "user":
      return { role: value.role, content: parseContent(value.content) };
    case "assistant":
      return parseReply(value);
    case "tool":
      return {
        role: "tool",
        toolCallId: string(value.toolCallId, "toolCallId"),
        content: parseContent(value.content),
        ...(value.isError === undefined ? {} : { isError: value.isError === true }),
        ...(typeof value.summary === "string" ? { summary: value.summary } : {}),
      };
    default:
      throw invalid("role", "system, user, assistant or tool", value.role);
  }
}

export function parseReply(value: unknown): AssistantMessage {
  if (!isRecord(value)) throw invalid("the reply", "an object with content", value);
  const calls = value.toolCalls ?? [];
  if (!Array.isArray(calls)) throw invalid("toolCalls", "a list", calls);
  const finish = FINISHES.find((each) => each === (value.finish ?? (calls.length ? "tool_calls" : "stop")));
  if (!finish) throw invalid("finish", FINISHES.join(", "), value.finish);
  return {
    role: "assistant",
    content: parseContent(value.content ?? []),
    ...(calls.length ? { toolCalls: calls.map(parseCall) } : {}),
    finish,
    ...(value.usage === undefined ? {} : { usage: parseUsage(value.usage) }),
  };
}

export function parseContent(value: unknown): ContentPart[] {
  if (value === "") return [];
  return Array.isArray(value) ? value.map(parsePart) : [parsePart(value, 0)];
}

function parsePart(value: unknown, index: number): ContentPart {
  if (typeof value === "string") return { type: "text", text: value };
  const at = `content[${index}]`;
  if (!isRecord(value)) throw invalid(at, "a string or a part", value);
  const { type } = value;
  if (type === "text" || type === "reasoning") {
    return { type, text: string(value.text, `${at}.text`), ...providerData(value, at) };
  }
  if (type === "source") {
    const given = (["title", "url"] as const).filter((field) => value[field] !== undefined);
    const fields = Object.fromEntries(given.map((field) => [field, string(value[field], `${at}.${field}`)]));
    return { type, id: string(value.id, `${at}.id`), ...fields, ...providerData(value, at) };
  }
  if (type === "data") return { type, name: string(value.name, `${at}.name`), data: json(value.data, `${at}.data`) };
  if (type === "provider_call") {
    const [id, name] = [string(value.id, `${at}.id`), string(value.name, `${at}.name`)];
    return { type, id, name, input: json(value.input, `${at}.input`), ...providerData(value, at) };
  }
  if (type === "provider_result") {
    const output = json(value.output, `${at}.output`);
    return {
      type,
      id: string(value.id, `${at}.id`),
      output,
      ...(value.isError === true && { isError: true }),
      ...providerData(value, at),
    };
  }
  if (type !== "image_url" && type !== "audio_url" && type !== "file") {
    throw invalid(`${at}.type`, "text, image_url, audio_url, file or another type of part", type);
  }
  // Chat Completions nests the fields under the type's name, and people paste that form.
  const inner = value[type];
  const fields = isRecord(inner) ? inner : value;
  const url = string(fields.url ?? fields.file_data ?? inner, `${at}.url`);
  if (!/^(https?:\/\/|data:)/i.test(url)) throw invalid(`${at}.url`, "an http(s) or data: URL", url);
  const filename = fields.filename === undefined ? {} : { filename: string(fields.filename, `${at}.filename`) };
  return { type, url: withTextType(url, filename.filename), ...filename, ...providerData(value, at) };
}

function parseCall(value: unknown, index: number): ToolCall {
  const at = `toolCalls[${index}]`;
  if (!isRecord(value)) throw invalid(at, "an object with id, name and arguments", value);
  return {
    id: string(value.id, `${at}.id`),
    name: string(value.name, `${at}.name`),
    arguments: string(value.arguments, `${at}.arguments`),
    ...providerData(value, at),
  };
}

function parseUsage(value: unknown): Usage {
  if (!isRecord(value)) throw invalid("usage", "an object of token counts", value);
  const count = (field: string): number => {
    const tokens = value[field] ?? 0;
    if (typeof tokens === "number" && Number.isFinite(tokens) && tokens >= 0) return tokens;
    throw invalid(`usage.${field}`, "a count", tokens);
  };
  return toUsage({
    inputTokens: count("inputTokens"),
    outputTokens: count("outputTokens"),
    cachedTokens: count("cachedTokens"),
    cacheWriteTokens: count("cacheWriteTokens"),
    billing: isRecord(value.billing) ? value.billing : undefined,
  });
}

function providerData({ providerData: data }: Record<string, unknown>, at: string): { providerData?: ProviderData } {
  if (data === undefined) return {};
  if (!isRecord(data) || typeof data.source !== "string" || whyNotJson(data.value)) {
    throw invalid(`${at}.providerData`, "an object with a source and a JSON value", data);
  }
  // `whyNotJson` has just checked the value.
  return { providerData: { source: data.source, value: structuredClone(data.value) as Json } };
}

function json(value: unknown, field: string): Json {
  if (whyNotJson(value ?? null)) throw invalid(field, "a JSON value", value);
  // `whyNotJson` has just checked it.
  return structuredClone(value ?? null) as Json;
}

function string(value: unknown, field: string): string {
  if (typeof value === "string") return value;
  throw invalid(field, "a string", value);
}

function invalid(field: string, expected: string, found: unknown): ConfigError {
  const shown = whyNotJson(found) ? typeof found : excerpt(JSON.stringify(found), 80);
  return new ConfigError("invalid_message", `Invalid message: ${field} must be ${expected}, but is ${shown}.`);
}
