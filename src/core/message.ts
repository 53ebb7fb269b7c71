import type { Json } from "../util/json.ts";
import type { Usage } from "./usage.ts";

/** Data that only the server named by `source` understands, such as a signature. It is sent to no other. */
export interface ProviderData {
  readonly source: string;
  readonly value: Json;
}

interface Part<Type extends string> {
  readonly type: Type;
  readonly providerData?: ProviderData;
}

export interface TextPart extends Part<"text"> {
  readonly text: string;
}

export interface ReasoningPart extends Part<"reasoning"> {
  readonly text: string;
}

/** `url` is an http(s) URL that the server fetches, or a `data:` URL. */
export interface MediaPart extends Part<"image_url" | "audio_url" | "file"> {
  readonly url: string;
  readonly filename?: string;
}

/** What a reply cites. It is for the reader, and is not sent back to a model. */
export interface SourcePart extends Part<"source"> {
  /** The mark by which the text refers to it, if the text has one. */
  readonly id: string;
  readonly title?: string;
  readonly url?: string;
}

/** What a client keeps with its user's message. A model is not sent it. */
export interface DataPart extends Part<"data"> {
  readonly name: string;
  readonly data: Json;
}

/** A call of a tool that the model's own server runs, such as its web search. */
export interface ProviderCallPart extends Part<"provider_call"> {
  readonly id: string;
  readonly name: string;
  readonly input: Json;
}

/** The result of the `provider_call` with this `id`. */
export interface ProviderResultPart extends Part<"provider_result"> {
  readonly id: string;
  readonly output: Json;
  readonly isError?: boolean;
}

export type ContentPart =
  TextPart | ReasoningPart | MediaPart | SourcePart | DataPart | ProviderCallPart | ProviderResultPart;

/** Content as it may be written; it is always read as a list of parts. */
export type Content = string | ContentPart | readonly (string | ContentPart)[];

export interface ToolCall {
  readonly id: string;
  readonly name: string;
  /** JSON text, as the model wrote it. */
  readonly arguments: string;
  readonly providerData?: ProviderData;
}

export type Finish = "stop" | "tool_calls" | "length" | "content_filter";

export interface PromptMessage {
  readonly role: "system" | "user";
  readonly content: readonly ContentPart[];
}

export interface AssistantMessage {
  readonly role: "assistant";
  readonly content: readonly ContentPart[];
  readonly toolCalls?: readonly ToolCall[];
  readonly finish: Finish;
  readonly usage?: Usage;
}

export interface ToolMessage {
  readonly role: "tool";
  readonly content: readonly ContentPart[];
  readonly toolCallId: string;
  readonly isError?: boolean;
  /** A short line for a person. The model does not see it. */
  readonly summary?: string;
}

/** One message of a conversation, as plain JSON. Switch on `role`. */
export type Message = PromptMessage | AssistantMessage | ToolMessage;

/** An assistant message as it may be written: what can be derived may be left out. */
export interface Reply {
  readonly content?: Content | null;
  readonly toolCalls?: readonly ToolCall[];
  readonly finish?: Finish;
  readonly usage?: Partial<Usage>;
}

export type MessageInput =
  | { readonly role: "system" | "user"; readonly content: Content }
  | ({ readonly role: "assistant" } & Reply)
  | (Omit<ToolMessage, "content"> & { readonly content: Content });

/** The text parts of a message, joined. Reasoning and media are left out. */
export function extractText({ content }: { readonly content?: Content | null }): string {
  if (typeof content === "string") return content;
  let text = "";
  for (const part of content ? ("type" in content ? [content] : content) : []) {
    if (typeof part === "string") text += part;
    else if (part.type === "text") text += part.text;
  }
  return text;
}

/** Whether a message asks for at least one tool call. */
export function hasToolCalls<M extends MessageInput>(message: M): message is M & { toolCalls: readonly ToolCall[] } {
  return message.role === "assistant" && (message.toolCalls?.length ?? 0) > 0;
}

export function isMedia(part: ContentPart): part is MediaPart {
  return part.type === "image_url" || part.type === "audio_url" || part.type === "file";
}

export function userMessage(text: string): PromptMessage {
  return { role: "user", content: [{ type: "text", text }] };
}

export function errorResult(call: ToolCall, text: string): ToolMessage {
  return { role: "tool", toolCallId: call.id, content: [{ type: "text", text }], isError: true };
}
