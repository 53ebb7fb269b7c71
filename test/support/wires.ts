import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { AiSdkProvider, AnthropicProvider, OpenAIProvider } from "agentlite";
import { delta } from "./server.ts";

// Each API's events for one reply: `{ text, calls, isCut }`, with 10 tokens in, 4 of them cached, and 5 out.

const halves = (text) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)];

function chatEvents({ text = "", calls = [] as any[], isCut = false }) {
  return [
    ...halves(text).map((content) => delta({ content })),
    ...calls.flatMap(([name, json], index) => [
      delta({ tool_calls: [{ index, id: `id${index}`, type: "function", function: { name, arguments: "" } }] }),
      ...halves(json).map((piece) => delta({ tool_calls: [{ index, function: { arguments: piece } }] })),
    ]),
    {
      ...delta({}, isCut ? "length" : "stop"),
      usage: { prompt_tokens: 10, completion_tokens: 5, prompt_tokens_details: { cached_tokens: 4 } },
    },
  ];
}

export function anthropicEvents({ text = "", calls = [] as any[], isCut = false }) {
  return [
    {
      type: "message_start",
      message: { usage: { input_tokens: 5, cache_creation_input_tokens: 1, cache_read_input_tokens: 4 } },
    },
    { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
    ...halves(text).map((piece) => ({
      type: "content_block_delta",
      index: 0,
      delta: { type: "text_delta", text: piece },
    })),
    ...calls.flatMap(([name, json], i) => [
      { type: "content_block_start", index: i + 1, content_block: { type: "tool_use", id: `id${i}`, name, input: {} } },
      ...halves(json).map((piece) => ({
        type: "content_block_delta",
        index: i + 1,
        delta: { type: "input_json_delta", partial_json: piece },
      })),
    ]),
    {
      type: "message_delta",
      delta: { stop_reason: isCut ? "max_tokens" : "end_turn" },
      usage: { output_tokens: 5, cache_read_input_tokens: 4 },
    },
  ];
}

export function responsesEvents({ text = "", calls = [] as any[], isCut = false }) {
  const usage = { input_tokens: 10, output_tokens: 5, input_tokens_details: { cached_tokens: 4 } };
  return [
    { type: "response.output_item.added", output_index: 0, item: { type: "message" } },
    ...halves(text).map((piece) => ({ type: "response.output_text.delta", output_index: 0, delta: piece })),
    {
      type: "response.output_item.done",
      output_index: 0,
      item: { type: "message", content: [{ type: "output_text", text }] },
    },
    ...calls.flatMap(([name, json], i) => [
      {
        type: "response.output_item.added",
        output_index: i + 1,
        item: { type: "function_call", call_id: `id${i}`, name },
      },
      ...halves(json).map((piece) => ({
        type: "response.function_call_arguments.delta",
        output_index: i + 1,
        delta: piece,
      })),
      { type: "response.function_call_arguments.done", output_index: i + 1, arguments: json },
    ]),
    {
      type: isCut ? "response.incomplete" : "response.completed",
      response: { usage, incomplete_details: { reason: "max_output_tokens" } },
    },
  ];
}

const base = { model: "m", baseUrl: "http://127.0.0.1:1/v1", retryDelayMs: 0 };

export const chat = (options) => new OpenAIProvider({ ...base, ...options });
export const responses = (options) => chat({ api: "responses", ...options });
export const anthropic = (options) => new AnthropicProvider({ ...base, ...options });
const aiSdk = ({ baseUrl = base.baseUrl, fetch, ...options }: any) =>
  new AiSdkProvider({
    model: createOpenAICompatible({ name: "x", baseURL: baseUrl, fetch, supportsStructuredOutputs: true })("m"),
    retryDelayMs: 0,
    ...options,
  });

export const wires = [
  { name: "Chat Completions", create: chat, events: chatEvents },
  { name: "Azure", create: (options) => chat({ azure: true, ...options }), events: chatEvents },
  { name: "Responses", create: responses, events: responsesEvents },
  { name: "Anthropic", create: anthropic, events: anthropicEvents },
  { name: "AI SDK", create: aiSdk, events: chatEvents },
];

/** A `fetch` that gives these bodies in order, each text, a list of pieces or a `Response`'s maker, and keeps the requests. */
export function fakeFetch(...bodies) {
  const requests: any[] = [];
  const fetch = async (url, init) => {
    requests.push({ url, headers: init.headers, raw: init.body, body: JSON.parse(init.body) });
    const body = bodies[Math.min(requests.length, bodies.length) - 1];
    if (typeof body === "function") return body();
    return new Response(typeof body === "string" ? body : (ReadableStream as any).from(body));
  };
  return { fetch, requests };
}
