import { ReasoningSplitter, splitReasoning } from "./inline-reasoning.ts";
import { findJson, quoteLongIntegers, tryParseJson } from "../util/json.ts";
import { type AssistantMessage, extractText, isMedia, type Message, type Reply, type ToolCall } from "./message.ts";
import { parseActions } from "./parse-action.ts";
import { parseReply } from "./parse-message.ts";
import type { ChatRequest, Delta } from "./provider.ts";
import { CALL_TAG, LIST_OF_CALLS, type ToolConvention } from "./text-tools-prompts.ts";
import { randomId } from "../util/text.ts";
import { withChoiceInWords } from "./tool-choice.ts";

/** From here on the text may turn out to be a call, so it is held back until the reply is whole. */
const POSSIBLE_CALL = /<tool_call>|```|\{|\[\s*\{|(?:<[a-z_]{0,9}|`{1,2}|\[\s*)$/;

/** Gives tools to a model that has only text: they go into the prompt, and calls are read out of the reply. */
export async function chatWithTextTools(
  original: ChatRequest,
  chat: (request: ChatRequest) => Promise<Reply>,
  convention = LIST_OF_CALLS,
): Promise<Reply> {
  const request = withChoiceInWords(original);
  const { tools, onDelta, onRetry } = request;
  const plain = withToolsInText(request, convention);
  if (tools.length === 0) return chat(plain);
  let shown = "";
  let held = "";
  const show = (delta: Delta): void => {
    if (delta.type !== "text") return onDelta(delta);
    held += delta.text;
    const at = held.search(POSSIBLE_CALL);
    const text = at === -1 ? held : held.slice(0, at);
    if (!text.trim()) return;
    shown += text;
    held = held.slice(text.length);
    onDelta({ type: "text", text });
  };
  // A call that the model only thinks about must not run, so its reasoning is taken out first.
  let splitter = new ReasoningSplitter(request, show);
  const reply = await chat({
    ...plain,
    // A server that enforced the answer's schema would leave the model no way to write a call.
    outputSchema: undefined,
    onDelta: (delta) => (delta.type === "text" ? splitter.add(delta.text) : onDelta(delta)),
    onRetry(error, delayMs) {
      onRetry(error, delayMs);
      shown = held = "";
      splitter = new ReasoningSplitter(request, show);
    },
  });
  const message = readCalls(splitReasoning(parseReply(reply), request), request);
  const text = extractText(message);
  if (text.length > shown.length && text.startsWith(shown)) onDelta({ type: "text", text: text.slice(shown.length) });
  return message;
}

/** The request with its tools in the system prompt, and its calls and results as text. */
export function withToolsInText<Request extends Pick<ChatRequest, "systemPrompt" | "messages" | "tools">>(
  request: Request,
  convention = LIST_OF_CALLS,
): Request {
  const messages = toPlainMessages(request.messages, convention);
  if (request.tools.length === 0) return { ...request, messages };
  const systemPrompt = [request.systemPrompt, convention.tools(request.tools)].filter(Boolean).join("\n\n");
  return { ...request, systemPrompt, messages, tools: [] };
}

function readCalls(reply: AssistantMessage, { tools, outputSchema }: ChatRequest): AssistantMessage {
  const text = extractText(reply);
  const tagAt = text.indexOf(CALL_TAG);
  const body = tagAt === -1 ? text : text.slice(tagAt + CALL_TAG.length);
  const actions = parseActions(quoteLongIntegers(body));
  const withText = (kept: string): AssistantMessage => ({
    ...reply,
    content: [...reply.content.filter((part) => part.type !== "text"), ...(kept.trim() ? [textPart(kept)] : [])],
  });
  // Without the tag, JSON that only looks like a call may be the answer, so it must name a real tool.
  const toolCalls: ToolCall[] = actions
    .filter((action) => action.ok && action.type === "tool")
    .filter((action) => tagAt !== -1 || tools.some((each) => each.name === action.name))
    .map((action) => ({ id: randomId(), name: action.name, arguments: JSON.stringify(action.arguments) }));
  if (tagAt !== -1 && toolCalls.length === 0) {
    if (/^\s*\[\s*\]/.test(body)) return withText(text.slice(0, tagAt) + (body.split("</tool_call>")[1] ?? ""));
    toolCalls.push(brokenCall(body));
  }
  const broken = toolCalls.length === 0 && /^\s*(```\w*\s*)?[[{]/.test(text) ? brokenCall(text) : undefined;
  if (broken && text.includes('"arguments"') && tools.some(({ name }) => name === broken.name)) toolCalls.push(broken);
  if (toolCalls.length > 0) {
    const finish = reply.finish === "stop" ? "tool_calls" : reply.finish;
    return { ...withText(text.slice(0, tagAt === -1 ? text.search(POSSIBLE_CALL) : tagAt)), toolCalls, finish };
  }
  const [only] = actions;
  const isBare = !outputSchema && /^\s*(```\w*\s*)?\{/.test(text) && actions.length === 1;
  return isBare && only?.ok && only.type === "final" ? withText(only.answer) : reply;
}

/** Keeps what can be read of a malformed call, so that the model is told what is wrong with it. */
function brokenCall(body: string): ToolCall {
  const name = /"name"\s*:\s*"([^"]*)"/.exec(body)?.[1] ?? "";
  const rest = /"arguments"\s*:\s*([^]*?)(?:<\/tool_call>|$)/.exec(body)?.[1];
  const isWhole = !findJson(body).next().done;
  return { id: randomId(), name, arguments: rest ?? (isWhole ? "{}" : body) };
}

function textPart(text: string): { type: "text"; text: string } {
  return { type: "text", text };
}

/** Rewrites calls as assistant text, and each run of results as one user message. */
function toPlainMessages(messages: readonly Message[], convention: ToolConvention): Message[] {
  const plain: Message[] = [];
  const names = new Map<string, string>();
  let results: Extract<Message, { role: "tool" }>[] = [];
  messages.forEach((message, index) => {
    if (message.role === "tool") {
      results.push(message);
      if (messages[index + 1]?.role === "tool") return;
      const text = convention.results(
        results.map((each) => ({ name: names.get(each.toolCallId), text: extractText(each) })),
      );
      plain.push({
        role: "user",
        content: [textPart(text), ...results.flatMap((each) => each.content.filter(isMedia))],
      });
      results = [];
    } else if (message.role === "assistant" && message.toolCalls) {
      const calls = message.toolCalls.map(({ id, name, arguments: json }) => {
        names.set(id, name);
        return `{"name": ${JSON.stringify(name)}, "arguments": ${tryParseJson(json) === undefined ? "{}" : json}}`;
      });
      const text = extractText(message) + convention.calls(calls);
      plain.push({ role: "assistant", content: [textPart(text)], finish: "stop" });
    } else plain.push(message);
  });
  return plain;
}
