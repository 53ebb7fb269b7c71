import type {
  ChatCompletionAssistantMessageParam as WireAssistant,
  ChatCompletionContentPart as WirePart,
  ChatCompletionCreateParamsStreaming as WireRequest,
  ChatCompletionMessageParam as WireMessage,
  ChatCompletionTool as WireTool,
} from "openai/resources/chat/completions";
import { fileAsText } from "../../core/text-files.ts";
import { isRecord } from "../../util/json.ts";
import { type AssistantMessage, type ContentPart, extractText, isMedia, type Message } from "../../core/message.ts";
import type { ChatRequest } from "../../core/provider.ts";
import { forcesCall, stopsOf } from "../../core/settings.ts";
import { withChoiceInWords } from "../../core/tool-choice.ts";
import { settleToolChoice, type Target, toolList } from "../http/http-provider.ts";
import { type ModelTraits, willThink } from "../models.ts";
import {
  argumentsText,
  ownData,
  parseDataUrl,
  repairHistory,
  unsupportedPart,
  withMediaAfterResults,
} from "../request-rules.ts";
import { strictForOpenAI } from "../strict-schemas.ts";
import { type Bytes, EncodedList, encodeItem, remembered } from "../wire-body.ts";
import { REASONING_FIELDS } from "./chat-assembler.ts";
import { type Dialect, effortFor, isStrict, sampling, toolEncoder } from "./dialect.ts";

/** Writes one provider's Chat Completions requests. They are checked against OpenAI's own types, which are not needed to run. */
export function chatWriter(
  { source, traits }: Target,
  dialect: Dialect,
): (request: ChatRequest, target: Target) => object {
  const encodeTool = toolEncoder(dialect, ({ name, description }, parameters, strict) =>
    encodeItem({
      type: "function",
      function: { name, description, parameters, strict: strict || undefined },
    } satisfies WireTool),
  );
  const encodeMessage = remembered((message: Message) => {
    const wire = toMessage(message, source);
    if (wire?.role === "assistant" && dialect.isMakersApi) fillInReasoning(wire, traits);
    return wire && encodeItem(wire);
  });
  return (given, target) => {
    const { settings, refusals } = target;
    const { request, toolChoice } = dialect.isOllama
      ? // Ollama accepts `tool_choice`, and ignores it.
        { request: withChoiceInWords(given), toolChoice: undefined }
      : settleToolChoice(given, target, { canForce: traits.refusesForcedCalls !== "always" });
    const isNewLimit = dialect.isOpenAI ? !refusals.has("max_completion_tokens") : refusals.has("max_tokens");
    const { tools, outputSchema: schema } = request;
    // Elsewhere the schema becomes a grammar for the whole reply, which would rule out tool calls.
    const sendsSchema =
      schema?.type === "object" && (tools.length === 0 || dialect.isOpenAI) && !refusals.has("response_format");
    const strictSchema = sendsSchema && isStrict(target, dialect) ? strictForOpenAI(schema) : undefined;
    const { temperature, top_p } = sampling(target, dialect);
    const marksCache = dialect.marksCache && !refusals.has("cache_control");
    return {
      model: target.model,
      stream: true,
      stream_options: dialect.isMistral || refusals.has("stream_options") ? undefined : { include_usage: true },
      max_completion_tokens: isNewLimit ? settings.maxTokens : undefined,
      max_tokens: isNewLimit ? undefined : settings.maxTokens,
      temperature,
      top_p,
      seed: refusals.unlessRefused("seed", settings.seed),
      stop: stopField(target),
      response_format: sendsSchema
        ? {
            type: "json_schema",
            json_schema: { name: "answer", schema: strictSchema ?? schema, strict: strictSchema && true },
          }
        : undefined,
      tool_choice: typeof toolChoice === "object" ? { type: "function", function: toolChoice } : toolChoice,
      tools: toolList(
        tools.map((tool) => encodeTool(tool, target)),
        target,
      ),
      messages: new EncodedList(encodeMessages(request, encodeMessage, { dialect, source, marksCache })),
      ...reasoningFields(target, dialect, forcesCall(toolChoice)),
    } satisfies Omit<WireRequest, "tools" | "messages"> & Record<"tools" | "messages", unknown>;
  };
}

/** OpenAI takes four stops, and its reasoning models none. The provider cuts the text at each of them in any case. */
function stopField({ settings, traits, refusals }: Target): string[] | undefined {
  const isRefused = refusals.has("stop") || (traits.maker === "openai" && traits.sampling === "fixed");
  return isRefused || !settings.stop?.length ? undefined : stopsOf(settings).slice(0, 4);
}

function reasoningFields(target: Target, dialect: Dialect, isForced: boolean): object | undefined {
  const { traits, refusals } = target;
  const effort = effortFor(target, dialect);
  if (dialect.isOpenRouter) return effort && { reasoning: { effort } };
  const standard = effort && { reasoning_effort: refusals.unlessRefused("reasoning_effort", effort) };
  if (traits.maker !== "deepseek" || !dialect.isMakersApi || refusals.has("thinking")) {
    return standard satisfies Pick<WireRequest, "reasoning_effort"> | undefined;
  }
  // DeepSeek has a switch of its own, and forces a call only with that off.
  const isOff = effort === "none" || (isForced && willThink(effort, traits));
  return isOff ? { thinking: { type: "disabled" } } : standard && { thinking: { type: "enabled" }, ...standard };
}

/** A reply that another model wrote, or one of our own making, has no reasoning of this model's to send back. */
function fillInReasoning(wire: WireAssistant, { needsReasoningBack, needsSignatures }: ModelTraits): void {
  if (needsReasoningBack && !("reasoning_content" in wire)) Object.assign(wire, { reasoning_content: "" });
  const [firstCall] = wire.tool_calls ?? [];
  if (!needsSignatures || !firstCall || Reflect.get(firstCall, "extra_content") !== undefined) return;
  // This is the value that Google documents for such a call.
  Object.assign(firstCall, { extra_content: { google: { thought_signature: "skip_thought_signature_validator" } } });
}

function encodeMessages(
  { systemPrompt, messages }: ChatRequest,
  encode: (message: Message) => Bytes | undefined,
  { dialect: { isMistral }, source, marksCache }: { dialect: Dialect; source: string; marksCache: boolean },
): Bytes[] {
  const items: Bytes[] = [];
  if (systemPrompt) {
    const system: WireMessage = { role: "system", content: systemPrompt };
    items.push(encodeItem(marksCache ? withCacheMark(system) : system));
  }
  let last: Message | undefined;
  for (const message of withMediaAfterResults(
    repairHistory(messages, isMistral ? /^[a-zA-Z0-9]{9}$/ : /^[\w.:-]{1,40}$/),
  )) {
    const item = encode(message);
    if (!item) continue;
    if (isMistral && message.role === "user" && last?.role === "tool")
      items.push(encodeItem({ role: "assistant", content: "OK." } satisfies WireMessage));
    items.push(item);
    last = message;
  }
  // One mark stands after what never changes, and this one moves with the conversation.
  const end = marksCache && last && toMessage(last, source);
  return end ? items.with(-1, encodeItem(withCacheMark(end))) : items;
}

function withCacheMark(message: WireMessage): object {
  const { content } = message;
  const parts: object[] = typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);
  if (!content || parts.length === 0) return message;
  return { ...message, content: parts.with(-1, { ...parts.at(-1), cache_control: { type: "ephemeral" } }) };
}

function toMessage(message: Message, source: string): WireMessage | undefined {
  switch (message.role) {
    case "system":
      return { role: "system", content: extractText(message) };
    case "user": {
      if (!message.content.some(isMedia)) return { role: "user", content: extractText(message) };
      const parts = message.content.flatMap(toPart);
      // Some servers take no list of parts at all.
      const isText = parts.every((part) => part.type === "text");
      return { role: "user", content: isText ? parts.map((part) => part.text).join("") : parts };
    }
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
    wire.reasoning_details ??= data.details;
  }
  return wire;
}

function toPart(part: ContentPart): WirePart[] {
  if (!isMedia(part)) return part.type === "text" ? [{ type: "text", text: part.text }] : [];
  if (part.type === "image_url") return [{ type: "image_url", image_url: { url: part.url } }];
  const asText = fileAsText(part);
  if (asText !== undefined) return [{ type: "text", text: asText }];
  const data = parseDataUrl(part.url);
  if (!data) throw unsupportedPart(part, "Chat Completions", "Download it, and pass it as a data: URL.");
  if (part.type === "file")
    return [{ type: "file", file: { filename: part.filename ?? "file.pdf", file_data: part.url } }];
  const subtype = data.mediaType.replace(/^audio\/(x-)?/, "");
  const format = subtype === "mpeg" ? "mp3" : subtype === "wave" ? "wav" : subtype;
  // OpenAI takes only these two; other servers take more, under the same field.
  return [{ type: "input_audio", input_audio: { data: data.base64, format: format as "wav" | "mp3" } }];
}
