import { ConfigError } from "../core/errors.ts";
import { isRecord, type Json, type JsonObject, jsonOrText } from "../util/json.ts";
import {
  type ContentPart,
  errorResult,
  isMedia,
  type MediaPart,
  type Message,
  type ProviderCallPart,
  type ProviderData,
  type ProviderResultPart,
  type ToolMessage,
} from "../core/message.ts";
import { digest } from "../util/text.ts";

const LEGAL_NAME = /^[\w-]{1,64}$/;

/**
 * Makes a history that servers accept: each call is followed at once by exactly one result, no result lacks its call,
 * and ids are unique and match `legalId`. A message that needs no change is passed on as the same object.
 */
export function repairHistory(messages: readonly Message[], legalId: RegExp): readonly Message[] {
  if (isSound(messages, legalId)) return messages;
  const repaired: Message[] = [];
  const used = new Set<string>();
  for (let i = 0; i < messages.length; i++) {
    const message = messages[i]!;
    if (message.role === "tool") continue;
    if (message.role !== "assistant" || !message.toolCalls) {
      repaired.push(message);
      continue;
    }
    const results: ToolMessage[] = [];
    for (let j = i + 1; j < messages.length && messages[j]!.role !== "assistant"; j++) {
      const later = messages[j]!;
      if (later.role === "tool") results.push(later);
    }
    const at = repaired.push(message) - 1;
    const toolCalls = message.toolCalls.map((call) => {
      let { id } = call;
      while (!legalId.test(id) || used.has(id)) id = digest(`${id} ${used.size}`);
      used.add(id);
      const found = results.findIndex((result) => result.toolCallId === call.id);
      const result = found === -1 ? errorResult(call, "This call has no result.") : results.splice(found, 1)[0]!;
      repaired.push(id === call.id ? result : { ...result, toolCallId: id });
      const name = LEGAL_NAME.test(call.name) ? call.name : call.name.replace(/[^\w-]/g, "_").slice(0, 64) || "unknown";
      return id === call.id && name === call.name ? call : { ...call, id, name };
    });
    if (toolCalls.some((call, index) => call !== message.toolCalls?.[index])) repaired[at] = { ...message, toolCalls };
  }
  return repaired;
}

/** Whether there is nothing to repair, as is usual. */
function isSound(messages: readonly Message[], legalId: RegExp): boolean {
  const used = new Set<string>();
  for (let i = 0; i < messages.length; i++) {
    const message = messages[i]!;
    if (message.role === "tool") return false;
    if (message.role !== "assistant" || !message.toolCalls) continue;
    for (const { id, name } of message.toolCalls) {
      const result = messages[++i];
      if (
        result?.role !== "tool" ||
        result.toolCallId !== id ||
        used.has(id) ||
        !legalId.test(id) ||
        !LEGAL_NAME.test(name)
      )
        return false;
      used.add(id);
    }
  }
  return true;
}

/**
 * A server refuses a call of its own tools without its result, and a result without its call, as a cut reply or a
 * summary can leave them. Only the last reply's calls may still be under way.
 */
export function withPairedProviderCalls(history: readonly Message[]): readonly Message[] {
  const isForeign = (part: ContentPart): part is ProviderCallPart | ProviderResultPart =>
    part.type === "provider_call" || part.type === "provider_result";
  if (!history.some(({ content }) => content.some(isForeign))) return history;
  const seen = new Set(history.flatMap(({ content }) => content.filter(isForeign).map(({ type, id }) => type + id)));
  const underWay = history.findLast(({ role }) => role !== "tool");
  return history.map((message) => {
    const isAlone = (part: ContentPart): boolean =>
      part.type === "provider_result"
        ? !seen.has(`provider_call${part.id}`)
        : part.type === "provider_call" && message !== underWay && !seen.has(`provider_result${part.id}`);
    if (!message.content.some(isAlone)) return message;
    // The parts keep their places, which say where the calls stood among them.
    return {
      ...message,
      content: message.content.map((part) => (isAlone(part) ? { type: "reasoning", text: "" } : part)),
    };
  });
}

/** For APIs in which only a user message takes media: that of a turn's results follows them in one. */
export function withMediaAfterResults(history: readonly Message[]): readonly Message[] {
  if (!history.some((message) => message.role === "tool" && message.content.some(isMedia))) return history;
  const messages: Message[] = [];
  let media: MediaPart[] = [];
  for (let i = 0; i < history.length; i++) {
    const message = history[i]!;
    messages.push(message);
    if (message.role !== "tool") continue;
    for (const part of message.content) if (isMedia(part)) media.push(part);
    if (media.length === 0 || history[i + 1]?.role === "tool") continue;
    messages.push({ role: "user", content: [{ type: "text", text: "The tools returned:" }, ...media] });
    media = [];
  }
  return messages;
}

/** Broken arguments, sent back as they were, would get the whole conversation refused. */
export function argumentsObject(json: string): Record<string, unknown> {
  const value = jsonOrText(json);
  return isRecord(value) ? value : {};
}

export function argumentsText(json: string): string {
  return isRecord(jsonOrText(json)) ? json : "{}";
}

/** The value of `providerData`, for the server that gave it and no other. */
export function ownData({ providerData }: { providerData?: ProviderData }, source: string): Json | undefined {
  return providerData?.source === source ? providerData.value : undefined;
}

/** The media type and bytes of a `data:` URL. */
export function parseDataUrl(url: string): { mediaType: string; base64: string } | undefined {
  const match = /^data:([^;,]*)([^,]*),/i.exec(url);
  if (!match) return undefined;
  const data = url.slice(match[0].length);
  const bytes = (): string =>
    data.replace(/%([\da-f]{2})/gi, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
  return {
    mediaType: match[1]!.toLowerCase() || "text/plain",
    base64: /;base64$/i.test(match[2]!) ? data : btoa(bytes()),
  };
}

/** The part is the error's `cause`, so that the agent can put a note in its place. */
export function unsupportedPart(part: MediaPart, api: string, next: string): ConfigError {
  return new ConfigError("unsupported_content", `${api} cannot take this ${part.type} part. ${next}`, { cause: part });
}

/** `extra` wins, and its `null` removes a field. */
export function withExtra<Body extends object>(body: Body, extra: JsonObject | undefined): Body {
  if (!extra) return body;
  return { ...body, ...Object.fromEntries(Object.entries(extra).map(([key, value]) => [key, value ?? undefined])) };
}
