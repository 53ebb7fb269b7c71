import { Agent, AiSdkProvider, tool } from "agentlite";
import { expect, test } from "vitest";
import { z } from "zod";
import { add, chatRequest } from "../support/basics.ts";
import { delta, says, sse } from "../support/server.ts";
import { anthropic, anthropicEvents, chat, fakeFetch, responses, responsesEvents } from "../support/wires.ts";

const OK = new Map<any, string>([
  [chat, says("{}")],
  [anthropic, sse(...anthropicEvents({ text: "{}" }))],
  [responses, sse(...responsesEvents({ text: "{}" }))],
]);

async function sent(create, options, request = {}) {
  const { fetch, requests } = fakeFetch(OK.get(create));
  await create({ fetch, ...options }).chat(chatRequest(request));
  return requests[0];
}

/** The second request of a tool loop whose first reply is `first`. */
async function echoed(create, first) {
  const { fetch, requests } = fakeFetch(first, OK.get(create));
  await new Agent({ provider: create({ fetch }), tools: [add] }).run("Go.");
  return requests[1].body;
}

const settings = { maxTokens: 9, temperature: 0.3, topP: 0.5 };

test("OpenAI's reasoning models get max_completion_tokens, and no sampling settings", async () => {
  const { body } = await sent(chat, { model: "gpt-5", ...settings });
  expect(Object.keys(body).sort()).toEqual(["max_completion_tokens", "messages", "model", "stream", "stream_options"]);
});

test.each([
  ["Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", "max_tokens"],
  ["Unsupported value: 'temperature' does not support 0.3 with this model.", "temperature"],
  ["Extra inputs are not permitted: stream_options", "stream_options"],
  ["This response_format type is unavailable now", "response_format"],
])("after %j the field is left out, then and later", async (message, field) => {
  const { fetch, requests } = fakeFetch(() => Response.json({ error: { message } }, { status: 400 }), says("ok"));
  const provider = chat({ fetch, ...settings });
  for (let i = 0; i < 2; i++) await provider.chat(chatRequest({ outputSchema: { type: "object" } }));
  expect(requests.map(({ body }) => field in body)).toEqual([true, false, false]);
});

const invalid = (message) => () =>
  Response.json({ error: { message: `Invalid schema for ${message}` } }, { status: 400 });

test("an output schema that the server refuses is left out, and another is still sent", async () => {
  const { fetch, requests } = fakeFetch(
    invalid("response_format 'answer': In context=('properties', 'tool')"),
    says("ok"),
  );
  const provider = chat({ fetch });
  for (const title of ["odd", "plain"]) await provider.chat(chatRequest({ outputSchema: { type: "object", title } }));
  expect(requests.map(({ body }) => "response_format" in body)).toEqual([true, false, true]);
});

test("a tool's schema that the server refuses changes no later request, whatever it quotes", async () => {
  const { fetch, requests } = fakeFetch(
    invalid("function 'set': In context=('properties', 'temperature')"),
    says("ok"),
  );
  const provider = chat({ fetch, temperature: 0 });
  await expect(provider.chat(chatRequest())).rejects.toThrow("Invalid schema");
  await provider.chat(chatRequest());
  expect(requests.map(({ body }) => body.temperature)).toEqual([0, 0]);
});

test("a message or a tool that a caller changes between two requests is sent as it then is", async () => {
  const { fetch, requests } = fakeFetch(says("ok"));
  const [provider, part, spec] = [chat({ fetch }), { type: "text", text: "one" }, { ...add }];
  const request = chatRequest({ messages: [{ role: "user", content: [part] }], tools: [spec] });
  await provider.chat(request);
  part.text = spec.description = "two";
  await provider.chat(request);
  expect(requests[1].body).toMatchObject({
    messages: [{ content: "two" }],
    tools: [{ function: { description: "two" } }],
  });
});

test("Mistral gets its ids, no stream_options, and no user turn straight after a result", async () => {
  const messages = [
    { role: "assistant", content: [], toolCalls: [{ id: "call_1", name: "f", arguments: "{}" }] },
    { role: "user", content: [{ type: "text", text: "Early." }] },
    { role: "tool", toolCallId: "call_1", content: [] },
  ];
  const { body } = await sent(chat, { model: "mistral-large" }, { messages });
  expect(body.messages).toMatchObject([
    { content: null, tool_calls: [{ id: expect.stringMatching(/^[a-z0-9]{9}$/) }] },
    { role: "tool", tool_call_id: body.messages[0].tool_calls[0].id },
    { role: "assistant" },
    { role: "user" },
  ]);
  expect(body.stream_options).toBeUndefined();
});

test("audio reaches Chat Completions, and is refused clearly where it cannot go", async () => {
  const messages = [{ role: "user", content: [{ type: "audio_url", url: "data:audio/mpeg;base64,QQ==" }] }];
  expect((await sent(chat, {}, { messages })).body.messages[0].content).toEqual([
    { type: "input_audio", input_audio: { data: "QQ==", format: "mp3" } },
  ]);
  for (const create of [anthropic, responses])
    await expect(sent(create, {}, { messages })).rejects.toMatchObject({ code: "unsupported_content" });
});

const define = (input) => [tool({ name: "t", description: "", input, run() {} })];

test("Gemini gets a schema without the keywords that it refuses", async () => {
  const properties = { const: { const: "a" }, n: { type: ["number", "null"], exclusiveMinimum: 0 } };
  const { body } = await sent(
    chat,
    { model: "gemini-3" },
    { tools: define({ properties, required: ["n", "gone"], additionalProperties: false }) },
  );
  expect(body.tools[0].function.parameters).toEqual({
    type: "object",
    required: ["n"],
    properties: { const: { enum: ["a"] }, n: { type: "number", nullable: true, minimum: 0 } },
  });
});

test("Anthropic gets no root union, one sampling setting, cache marks and its headers", async () => {
  const tools = define(z.union([z.object({ a: z.string() }), z.object({ a: z.number(), b: z.null() })]));
  const { body, headers, url } = await sent(
    anthropic,
    { ...settings, apiKey: "k", baseUrl: "http://127.0.0.1:1" },
    { tools, systemPrompt: "Rule." },
  );
  expect(body.tools[0].input_schema).toEqual({
    type: "object",
    properties: { a: { anyOf: [{ type: "string" }, { type: "number" }] }, b: { type: "null" } },
  });
  const cached = { cache_control: { type: "ephemeral" } };
  expect(body).toMatchObject({ temperature: 0.3, system: [cached], messages: [{ content: [cached] }] });
  expect([body.top_p, url, headers["x-api-key"], headers["anthropic-version"]]).toEqual([
    undefined,
    "http://127.0.0.1:1/v1/messages",
    "k",
    "2023-06-01",
  ]);
  expect((await sent(anthropic, { cache: false })).raw).not.toContain("cache_control");
});

test.each([
  ["https://r.openai.azure.com", {}, "https://r.openai.azure.com/openai/v1/chat/completions"],
  ["https://r.openai.azure.com/openai/v1/", { api: "responses" }, "https://r.openai.azure.com/openai/v1/responses"],
  [
    "https://r.openai.azure.com/?api-version=2024-10-21",
    {},
    "https://r.openai.azure.com/openai/deployments/m/chat/completions?api-version=2024-10-21",
  ],
])("Azure's URL follows from %s", async (baseUrl, options: any, expected) => {
  const { url, headers } = await sent(options.api ? responses : chat, { baseUrl, apiKey: "k" });
  expect([url, headers["api-key"], headers.authorization]).toEqual([expected, "k", undefined]);
});

const call = { index: 0, id: "c", function: { name: "add", arguments: "{}" } };

test.each(["reasoning_content", "reasoning", "reasoning_text"])(
  "reasoning goes back in the field %s that it came in",
  async (field) => {
    const { messages } = await echoed(
      chat,
      sse(
        delta({ [field]: "Hm" }),
        delta({ [field]: "m", tool_calls: [{ ...call, extra_content: { s: 1 } }] }, "stop"),
      ),
    );
    expect(messages[1]).toMatchObject({ [field]: "Hmm", tool_calls: [{ extra_content: { s: 1 } }] });
  },
);

test("OpenRouter's reasoning details go back as whole blocks", async () => {
  const details = [{ text: "H" }, { text: "m" }, { signature: "s" }].map((each) =>
    delta({ reasoning_details: [{ type: "reasoning.text", index: 0, ...each }] }),
  );
  const { messages } = await echoed(chat, sse(...details, delta({ tool_calls: [call] }, "stop")));
  expect(messages[1].reasoning_details).toEqual([{ type: "reasoning.text", index: 0, text: "Hm", signature: "s" }]);
});

test("Anthropic's thinking blocks go back unchanged and in order, but not an unsigned one", async () => {
  const use = (id) => ({ type: "tool_use", id, name: "add", input: {} });
  const blocks = [
    { type: "thinking", thinking: " Hm ", signature: "s" },
    use("a"),
    { type: "redacted_thinking", data: "r" },
    use("b"),
  ];
  const starts = [{ type: "thinking", thinking: "unsigned" }, { type: "thinking", thinking: "" }, ...blocks.slice(1)];
  const events: any[] = starts.map((content_block, index) => ({ type: "content_block_start", index, content_block }));
  const deltas = [
    { type: "thinking_delta", thinking: " Hm " },
    { type: "signature_delta", signature: "s" },
  ];
  events.splice(2, 0, ...deltas.map((each) => ({ type: "content_block_delta", index: 1, delta: each })));
  expect((await echoed(anthropic, sse(...events, { type: "message_stop" }))).messages[1].content).toEqual(blocks);
});

test("a Responses reasoning item goes back, encrypted, before its call", async () => {
  const item = {
    type: "reasoning",
    id: "rs_1",
    encrypted_content: "e",
    summary: [{ type: "summary_text", text: "Hm" }],
  };
  const body = await echoed(
    responses,
    sse({ type: "response.output_item.done", output_index: 9, item }, ...responsesEvents({ calls: [["add", "{}"]] })),
  );
  expect(body).toMatchObject({ store: false, include: ["reasoning.encrypted_content"], tools: [{ strict: false }] });
  expect(body.input.slice(1)).toMatchObject([
    item,
    { type: "function_call", call_id: "id0" },
    { type: "function_call_output" },
  ]);
});

test.each([
  ["v2", "QQ=="],
  ["v4", { type: "data", data: "QQ==" }],
])("an AI SDK %s model gets files in its form, and its signatures back", async (specificationVersion, data) => {
  const prompts: any[] = [];
  const providerMetadata = { bedrock: { signature: "s" } };
  const parts = [
    { type: "reasoning-start", id: "0" },
    { type: "reasoning-delta", id: "0", delta: "Hm", providerMetadata },
    { type: "text-delta", id: "0", delta: "ok" },
    { type: "finish", finishReason: "stop", usage: { inputTokens: 3 } },
  ];
  const doStream = async ({ prompt }) => (prompts.push(prompt), { stream: (ReadableStream as any).from(parts) });
  const agent = new Agent({
    provider: new AiSdkProvider({ model: { specificationVersion, provider: "p", modelId: "m", doStream } }),
  });
  for (let i = 0; i < 2; i++) await agent.run({ type: "image_url", url: "data:image/png;base64,QQ==" });
  expect(prompts[1].slice(0, 2)).toMatchObject([
    { content: [{ data }] },
    { content: [{ text: "Hm", providerOptions: providerMetadata }, { text: "ok" }] },
  ]);
});
