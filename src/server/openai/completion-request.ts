/** Reads a request for a chat completion. Fields that only tune sampling are passed over: they are the agent's to set. */
import { type ContentPart, type Message, parseMessage } from "../../index.ts";
import { parseContent } from "../../core/internal.ts";
import { isRecord } from "../../util/index.ts";
import { badRequest } from "../http-error.ts";

type Fields = Record<string, unknown>;

export interface CompletionRequest {
  readonly model: string;
  readonly prompt: readonly ContentPart[];
  readonly history: readonly Message[];
  readonly isStreamed: boolean;
  readonly includesUsage: boolean;
}

const OWN_TOOLS = "The agent runs its own tools on the server.";
const isEmptyList = (value: unknown): boolean => Array.isArray(value) && value.length === 0;
const forcesNoCall = (value: unknown): boolean => value === "auto" || value === "none";

/** Fields that would change what the answer is, with the values that ask for nothing. */
const UNSUPPORTED: readonly [field: string, isHarmless: (value: unknown) => boolean, why: string][] = [
  ["tools", isEmptyList, OWN_TOOLS],
  ["functions", isEmptyList, OWN_TOOLS],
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
  const conversation = messages.flatMap(messageOf);
  const last = conversation.pop();
  if (last?.role !== "user") throw badRequest("The last message must be the user's. Add one to `messages`.");
  return {
    model,
    prompt: last.content,
    history: conversation.filter(({ content }) => content.length > 0).map((message) => parseMessage(message)),
    isStreamed,
    includesUsage: isRecord(streamOptions) && streamOptions.include_usage === true,
  };
}

/** System and developer messages are dropped, as the agent's prompt is not the client's to change. */
function messageOf(message: Fields, index: number): { role: "user" | "assistant"; content: ContentPart[] }[] {
  const { role } = message;
  const at = `messages[${index}]`;
  if (role === "system" || role === "developer") return [];
  const hasCalls = Boolean(message.function_call) || !isEmptyList(message.tool_calls ?? []);
  if (hasCalls || (role !== "user" && role !== "assistant")) {
    throw badRequest(`${at} must be a system, developer, user or assistant message with no tool calls. ${OWN_TOOLS}`);
  }
  const content = message.content ?? "";
  if (typeof content === "string") return [{ role, content: parseContent(content) }];
  if (!Array.isArray(content)) throw badRequest(`${at}.content must be text or a list of parts.`);
  return [{ role, content: parseContent(content.map((part, place) => partOf(part, `${at}.content[${place}]`))) }];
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
