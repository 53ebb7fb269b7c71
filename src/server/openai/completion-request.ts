/** Reads a request for a chat completion. Fields that only tune sampling are passed over: they are the agent's to set. */
import { type ContentPart, extractText, type Message, parseMessage } from "../../index.ts";
import { asClientsWords, isMedia, parseContent } from "../../core/internal.ts";
import { isRecord, list } from "../../util/index.ts";
import { checkWhole, LEFT_OUT } from "../chat-body.ts";
import { badRequest } from "../http-error.ts";

type Fields = Record<string, unknown>;

export interface CompletionRequest {
  readonly model: string;
  readonly prompt: readonly ContentPart[];
  readonly history: readonly Message[];
  readonly isStreamed: boolean;
  readonly includesUsage: boolean;
  /** What of the request is not used, and why. */
  readonly warning: string | undefined;
}

const OWN_TOOLS = "The agent runs its own tools on the server.";
const isEmptyList = (value: unknown): boolean => Array.isArray(value) && value.length === 0;
const forcesNoCall = (value: unknown): boolean => value === "auto" || value === "none";

/** Fields that would change what the answer is, with the values that ask for nothing. */
const UNSUPPORTED: readonly [field: string, isHarmless: (value: unknown) => boolean, why: string][] = [
  ["tool_choice", forcesNoCall, OWN_TOOLS],
  ["function_call", forcesNoCall, OWN_TOOLS],
  ["web_search_options", () => false, OWN_TOOLS],
  ["n", (value) => value === 1, "A request is one run, with one answer."],
  ["response_format", (value) => isRecord(value) && value.type === "text", "The agent's `output` sets the format."],
  ["logprobs", (value) => value === false, "An agent's answer has none."],
  ["audio", () => false, "An agent answers in text."],
  [
    "modalities",
    (value) => Array.isArray(value) && value.every((each) => each === "text"),
    "An agent answers in text.",
  ],
];

export function parseCompletionRequest(body: Fields): CompletionRequest {
  const { model, messages, stream_options: streamOptions } = body;
  const isStreamed = body.stream ?? false;
  if (typeof model !== "string") throw badRequest("`model` must be an agent's name. GET /v1/models lists them.");
  if (typeof isStreamed !== "boolean") throw badRequest("`stream` must be true or false.");
  for (const [field, isHarmless, why] of UNSUPPORTED) {
    const value = body[field] ?? undefined;
    if (value !== undefined && !isHarmless(value))
      throw badRequest(`\`${field}\` is not supported. ${why} Leave it out.`);
  }
  if (!Array.isArray(messages) || !messages.every(isRecord)) {
    throw badRequest('`messages` must be a list such as [{ "role": "user", "content": "Hello" }].');
  }
  const isInstruction = ({ role }: Fields): boolean => role === "system" || role === "developer";
  const conversation = messages.map(messageOf);
  // Some clients put what they have retrieved after the user's message.
  const place = messages.findLastIndex((message) => !isInstruction(message));
  const [last] = place === -1 ? [] : conversation.splice(place, 1);
  checkWhole(messages[place] ?? null);
  if (last?.role !== "user") throw badRequest("The last message must be the user's. Add one to `messages`.");
  return {
    model,
    prompt: last.content,
    history: conversation.filter(({ content }) => content.length > 0).map((message) => parseMessage(message)),
    isStreamed,
    includesUsage: isRecord(streamOptions) && streamOptions.include_usage === true,
    // Open WebUI offers its own tools by default. A model is free not to call a tool, so the answer is still a valid one.
    warning:
      list(body.tools ?? body.functions).length > 0
        ? `The request's tools are not offered to the model. ${OWN_TOOLS}`
        : undefined,
  };
}

/** A system or developer message becomes the client's words, as the agent's prompt is not the client's to change. */
function messageOf(message: Fields, index: number): { role: "user" | "assistant"; content: ContentPart[] } {
  const { role } = message;
  const at = `messages[${index}]`;
  const hasCalls = Boolean(message.function_call) || !isEmptyList(message.tool_calls ?? []);
  if (hasCalls || (role !== "user" && role !== "assistant" && role !== "system" && role !== "developer")) {
    throw badRequest(`${at} must be a system, developer, user or assistant message with no tool calls. ${OWN_TOOLS}`);
  }
  const given = message.content ?? "";
  if (typeof given !== "string" && !Array.isArray(given))
    throw badRequest(`${at}.content must be text or a list of parts.`);
  const content = parseContent(
    typeof given === "string" ? given : given.map((part, place) => partOf(part, `${at}.content[${place}]`)),
  );
  if (role === "user" || role === "assistant") return { role, content: content.map(withoutLeftOut) };
  const text = extractText({ content });
  return { role: "user", content: parseContent(text.trim() && asClientsWords(text)) };
}

function withoutLeftOut(part: ContentPart): ContentPart {
  const isLeftOut = isMedia(part) && part.url.endsWith(LEFT_OUT);
  return isLeftOut
    ? { type: "text", text: "[An earlier attachment is left out, as the chat's attachments are too large.]" }
    : part;
}

/** An attachment's URL goes to the model's provider as it is. Only the fields that are named here are passed on. */
function partOf(part: unknown, at: string): Fields {
  const { type, text, refusal, image_url: image, input_audio: audio, file } = isRecord(part) ? part : {};
  if (type === "text") return { type, text };
  if (type === "refusal") return { type: "text", text: refusal };
  if (type === "image_url") return { type, url: isRecord(image) ? image.url : image };
  if (type === "input_audio" && isRecord(audio) && typeof audio.data === "string" && typeof audio.format === "string") {
    return { type: "audio_url", url: `data:audio/${audio.format};base64,${audio.data}` };
  }
  if (type === "file" && isRecord(file) && file.file_data !== undefined) {
    return { type, url: file.file_data, filename: file.filename };
  }
  throw badRequest(`${at} must be text, an image_url, input_audio with data and format, or a file with file_data.`);
}
