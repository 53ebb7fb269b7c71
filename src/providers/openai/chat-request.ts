import type {
  ChatCompletionAssistantMessageParam as WireAssistant,
  ChatCompletionContentPart as WirePart,
  ChatCompletionCreateParamsStreaming as WireRequest,
  ChatCompletionMessageParam as WireMessage,
} from "openai/resources/chat/completions";
import { isRecord } from "../../core/json.ts";
import { type AssistantMessage, type ContentPart, extractText, isMedia, type Message } from "../../core/message.ts";
import type { ChatRequest } from "../../core/provider.ts";
import type { Target } from "../http/http-provider.ts";
import { argumentsText, ownData, parseDataUrl, repairHistory, unsupportedPart } from "../request-rules.ts";
import { REASONING_FIELDS } from "./chat-assembler.ts";
import { type Dialect, sampling, toolParameters } from "./dialect.ts";

/** The body of a Chat Completions request. It is checked against OpenAI's own types, which are not needed to run. */
export function chatBody(request: ChatRequest, target: Target, dialect: Dialect): object {
  const { settings, refusals } = target;
  const isNewLimit = dialect.isOpenAI ? !refusals.has("max_completion_tokens") : refusals.has("max_tokens");
  const { tools, outputSchema: schema } = request;
  const sendsSchema = schema?.type === "object" && (tools.length === 0 || dialect.isOpenAI);
  return {
    model: target.model,
    stream: true,
    stream_options: dialect.isMistral || refusals.has("stream_options") ? undefined : { include_usage: true },
    [isNewLimit ? "max_completion_tokens" : "max_tokens"]: settings.maxTokens,
    ...sampling(target, dialect),
    // Elsewhere the schema becomes a grammar for the whole reply, which would rule out tool calls.
    response_format:
      sendsSchema && !refusals.has("response_format")
        ? { type: "json_schema", json_schema: { name: "answer", schema } }
        : undefined,
    tools: tools.length
      ? tools.map(({ name, description, parameters }) => ({
          type: "function",
          function: { name, description, parameters: toolParameters(parameters, dialect) },
        }))
      : undefined,
    messages: toMessages(request, target.source, dialect),
  } satisfies WireRequest;
}

function toMessages({ systemPrompt, messages }: ChatRequest, source: string, { isMistral }: Dialect): WireMessage[] {
  const wire: WireMessage[] = systemPrompt ? [{ role: "system", content: systemPrompt }] : [];
  const push = (message: WireMessage | undefined): void => {
    if (!message) return;
    if (isMistral && message.role === "user" && wire.at(-1)?.role === "tool")
      wire.push({ role: "assistant", content: "OK." });
    wire.push(message);
  };
  // Only user messages take media, so that of a turn's results follows them in one.
  let media: ContentPart[] = [];
  const history = repairHistory(messages, isMistral ? /^[a-zA-Z0-9]{9}$/ : /^[\w.:-]{1,40}$/);
  history.forEach((message, index) => {
    push(toMessage(message, source));
    if (message.role !== "tool") return;
    media.push(...message.content.filter(isMedia));
    if (media.length === 0 || history[index + 1]?.role === "tool") return;
    push({ role: "user", content: [{ type: "text", text: "The tools returned:" }, ...media.flatMap(toPart)] });
    media = [];
  });
  return wire;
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
