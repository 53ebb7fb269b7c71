import type {
  ChatCompletionAssistantMessageParam as WireAssistant,
  ChatCompletionContentPart as WirePart,
  ChatCompletionCreateParamsStreaming as WireRequest,
  ChatCompletionMessageParam as WireMessage,
  ChatCompletionTool as WireTool,
} from "openai/resources/chat/completions";
import { isRecord } from "../../core/json.ts";
import { type AssistantMessage, type ContentPart, extractText, isMedia, type Message } from "../../core/message.ts";
import type { ChatRequest, ToolSpec } from "../../core/provider.ts";
import type { Target } from "../http/http-provider.ts";
import {
  argumentsText,
  ownData,
  parseDataUrl,
  repairHistory,
  unsupportedPart,
  withMediaAfterResults,
} from "../request-rules.ts";
import { type Bytes, EncodedList, encodeItem, remembered } from "../wire-body.ts";
import { REASONING_FIELDS } from "./chat-assembler.ts";
import { type Dialect, sampling, toolParameters } from "./dialect.ts";

/** Writes one provider's Chat Completions requests. They are checked against OpenAI's own types, which are not needed to run. */
export function chatWriter(source: string, dialect: Dialect): (request: ChatRequest, target: Target) => object {
  const encodeTool = remembered(({ name, description, parameters }: ToolSpec) =>
    encodeItem({
      type: "function",
      function: { name, description, parameters: toolParameters(parameters, dialect) },
    } satisfies WireTool),
  );
  const encodeMessage = remembered((message: Message) => {
    const wire = toMessage(message, source);
    return wire && encodeItem(wire);
  });
  return (request, target) => {
    const { settings, refusals } = target;
    const isNewLimit = dialect.isOpenAI ? !refusals.has("max_completion_tokens") : refusals.has("max_tokens");
    const { tools, outputSchema: schema } = request;
    // Elsewhere the schema becomes a grammar for the whole reply, which would rule out tool calls.
    const sendsSchema =
      schema?.type === "object" && (tools.length === 0 || dialect.isOpenAI) && !refusals.has("response_format");
    const { temperature, top_p } = sampling(target, dialect);
    return {
      model: target.model,
      stream: true,
      stream_options: dialect.isMistral || refusals.has("stream_options") ? undefined : { include_usage: true },
      max_completion_tokens: isNewLimit ? settings.maxTokens : undefined,
      max_tokens: isNewLimit ? undefined : settings.maxTokens,
      temperature,
      top_p,
      response_format: sendsSchema ? { type: "json_schema", json_schema: { name: "answer", schema } } : undefined,
      tools: tools.length ? new EncodedList(tools.map(encodeTool)) : undefined,
      messages: new EncodedList(encodeMessages(request, encodeMessage, dialect)),
    } satisfies Omit<WireRequest, "tools" | "messages"> & Record<"tools" | "messages", unknown>;
  };
}

function encodeMessages(
  { systemPrompt, messages }: ChatRequest,
  encode: (message: Message) => Bytes | undefined,
  { isMistral }: Dialect,
): Bytes[] {
  const items = systemPrompt ? [encodeItem({ role: "system", content: systemPrompt } satisfies WireMessage)] : [];
  let last: Message["role"] | undefined;
  for (const message of withMediaAfterResults(
    repairHistory(messages, isMistral ? /^[a-zA-Z0-9]{9}$/ : /^[\w.:-]{1,40}$/),
  )) {
    const item = encode(message);
    if (!item) continue;
    if (isMistral && message.role === "user" && last === "tool")
      items.push(encodeItem({ role: "assistant", content: "OK." } satisfies WireMessage));
    items.push(item);
    last = message.role;
  }
  return items;
}

function toMessage(message: Message, source: string): WireMessage | undefined {
  switch (message.role) {
    case "system":
      return { role: "system", content: extractText(message) };
    case "user":
      return {
        role: "user",
        content: message.content.some(isMedia) ? message.content.flatMap(toPart) : extractText(message),
      };
    case "tool": {
      const content = extractText(message) || (message.content.some(isMedia) ? "(see below)" : "(no output)");
      return { role: "tool", tool_call_id: message.toolCallId, content };
    }
    case "assistant":
      return toAssistant(message, source);
  }
}

function toAssistant(message: AssistantMessage, source: string): WireAssistant | undefined {
  const text = extractText(message);
  // Servers disagree on whether an empty turn has `null` or `""`, and it says nothing.
  if (!text && !message.toolCalls) return undefined;
  const wire: WireAssistant & Record<string, unknown> = {
    role: "assistant",
    content: text || null,
    tool_calls: message.toolCalls?.map((call) => ({
      id: call.id,
      type: "function",
      function: { name: call.name, arguments: argumentsText(call.arguments) },
      extra_content: ownData(call, source),
    })),
  };
  for (const part of message.content) {
    const data = ownData(part, source);
    if (part.type !== "reasoning" || !isRecord(data)) continue;
    const field = REASONING_FIELDS.find((each) => each === data.field);
    if (field) wire[field] = part.text;
    wire.reasoning_details = data.details;
  }
  return wire;
}

function toPart(part: ContentPart): WirePart[] {
  if (!isMedia(part)) return part.type === "text" ? [{ type: "text", text: part.text }] : [];
  if (part.type === "image_url") return [{ type: "image_url", image_url: { url: part.url } }];
  const data = parseDataUrl(part.url);
  if (!data) throw unsupportedPart(part, "Chat Completions", "Download it, and pass it as a data: URL.");
  if (part.type === "file")
    return [{ type: "file", file: { filename: part.filename ?? "file.pdf", file_data: part.url } }];
  const subtype = data.mediaType.replace(/^audio\/(x-)?/, "");
  const format = subtype === "mpeg" ? "mp3" : subtype === "wave" ? "wav" : subtype;
  // OpenAI takes only these two; other servers take more, under the same field.
  return [{ type: "input_audio", input_audio: { data: data.base64, format: format as "wav" | "mp3" } }];
}
