// The events are written after the types of @anthropic-ai/sdk, openai and @ai-sdk/provider.
import { Agent, AiSdkProvider, AnthropicProvider, OpenAIProvider, tool } from "agentlite";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { factsOf } from "../../src/core/provider.ts";
import { costUsd, toUsage } from "../../src/core/usage.ts";
import { chatRequest } from "../support/basics.ts";
import { served } from "../support/in-process.ts";
import { modelServer, refuses, says, sse } from "../support/server.ts";

const PAGE = { url: "https://example.com/oslo", title: "Oslo" };
const define = (name, input, run: any = () => "ok") => tool({ name, description: name, input, run });
const weather = define("weather", z.object({ city: z.string(), days: z.number().int() }));
const pricesOf = async (provider): Promise<any> =>
  factsOf(provider, { signal: new AbortController().signal, mayAsk: false, onWarning() {} });

describe("Anthropic", () => {
  const message = (stop_reason, blocks, usage = {}) =>
    sse(
      { type: "message_start", message: { usage: { input_tokens: 1000, output_tokens: 0 } } },
      ...blocks.flatMap(([content_block, ...deltas], index) => [
        { type: "content_block_start", index, content_block },
        ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
      ]),
      { type: "message_delta", delta: { stop_reason }, usage },
      { type: "message_stop" },
    );
  const DONE = message("end_turn", [[{ type: "text", text: "{}" }]]);
  const call = { type: "server_tool_use", id: "srv_1", name: "web_search", input: { query: "Oslo" } };
  const found = {
    type: "web_search_tool_result",
    tool_use_id: "srv_1",
    content: [{ ...PAGE, encrypted_content: "xyz" }],
  };
  const searching = () =>
    modelServer(
      message("pause_turn", [
        [
          { ...call, input: {} },
          { type: "input_json_delta", partial_json: '{"query":"Oslo"}' },
        ],
      ]),
      message(
        "end_turn",
        [
          [found],
          [
            { type: "text", text: "Cold." },
            { type: "citations_delta", citation: PAGE },
          ],
        ],
        {
          server_tool_use: { web_search_requests: 1 },
        },
      ),
      DONE,
    );
  const claude = ({ baseUrl }, options = {}) =>
    new AnthropicProvider({ model: "claude-sonnet-5", baseUrl, retryDelayMs: 1, ...options });
  const SEARCH = { type: "web_search_20250305", name: "web_search" };

  test.each([{ providerTools: [SEARCH] }, { extraBody: { tools: [SEARCH] } }])(
    "with %j, a paused search goes on, is billed, and is sent back whole",
    async (options) => {
      const server = await searching();
      const agent = new Agent({ provider: claude(server, options), tools: [weather] });
      const outcome: any = await agent.start("Weather?").outcome;
      expect([outcome.answer, outcome.usage.costUsd]).toEqual(["Cold.", expect.closeTo(0.004 + 0.01)]);
      expect(agent.history[1]!.content).toMatchObject([
        { type: "provider_call", name: "web_search", input: { query: "Oslo" } },
        { type: "provider_result", output: [PAGE] },
        { type: "text" },
        { type: "source", ...PAGE },
      ]);
      await agent.run("Thanks");
      const [first, second, third] = server.requests.map(({ body }) => body);
      expect(first.tools.map(({ name }) => name)).toEqual(["weather", "web_search"]);
      expect([second.messages[1].content, third.messages[1].content]).toMatchObject([
        [call],
        [call, found, { text: "Cold." }],
      ]);
    },
  );

  test("each part of a paused turn is counted once, and the budget holds between them", async () => {
    const paused = message("pause_turn", [[call]]);
    const retried = claude(await modelServer(paused, refuses(529, "Busy."), DONE));
    const { usage } = await new Agent({ provider: retried }).start("Weather?").outcome;
    expect(usage).toMatchObject({ inputTokens: 2000, modelCalls: 2 });

    const server = await modelServer(paused, paused, paused, DONE);
    const outcome = await new Agent({ provider: claude(server) }).start("Weather?", { budget: { maxTokens: 1500 } })
      .outcome;
    expect([outcome, server.requests.length]).toMatchObject([{ status: "stopped", reason: "max_tokens" }, 2]);
  });

  test("a chat shows the search and its source, and nothing encrypted", async () => {
    const stream = await served(new Agent({ provider: claude(await searching()) })).say("m", "Weather?");
    expect(stream).toMatch(/"toolName":"web_search"[^]*tool-output-available[^]*"source-url"/);
    expect(stream).not.toContain("xyz");
  });

  test("the calls of a reply that failed its schema never run", async () => {
    let runs = 0;
    const failed = message("schema_enforcement_failed", [[{ type: "tool_use", id: "a", name: "pay", input: {} }]]);
    const tools = [define("pay", undefined, () => ++runs)];
    expect([await new Agent({ provider: claude(await modelServer(failed, DONE)), tools }).run("Pay"), runs]).toEqual([
      "{}",
      0,
    ]);
  });

  test("tools are strict as far as they fit, and a refusal gives up strictness and then the output's schema", async () => {
    const optionals = (count) =>
      z.object(Object.fromEntries(Array.from({ length: count }, (_, n) => [`f${n}`, z.string().optional()])));
    const tools = [weather, define("wide", optionals(24)), define("bounded", z.object({ n: z.number().min(1) }))];
    const tooComplex = refuses(400, "Schema is too complex for compilation.");
    const server = await modelServer(tooComplex, tooComplex, DONE);
    await new Agent({ provider: claude(server), tools, output: optionals(1) }).run("Hi");
    await new Agent({ provider: claude(server, { cache: "1h" }), output: optionals(25) }).run("Hi");
    const sent = server.requests.map(({ body }) => [
      body.tools?.filter((each) => each.strict).map(({ name }) => name),
      !!body.output_config,
    ]);
    expect(sent).toEqual([
      [["weather"], true],
      [[], true],
      [[], false],
      [undefined, false],
    ]);
    expect(server.requests[3].body.system[0].cache_control.ttl).toBe("1h");
  });
});

describe("OpenAI", () => {
  const response = (output, fields = {}) =>
    sse(...output.map((item, output_index) => ({ type: "response.output_item.done", output_index, item })), {
      type: "response.completed",
      response: { usage: { input_tokens: 100_000, output_tokens: 0 }, ...fields },
    });
  const gpt = ({ baseUrl }, options = {}) =>
    new OpenAIProvider({ model: "gpt-5", baseUrl, retryDelayMs: 1, ...options });

  test("its own tools are kept with their results and sources, and priced in the tier that it names", async () => {
    const server = await modelServer(
      response(
        [
          { type: "reasoning", id: "rs", encrypted_content: "xyz" },
          {
            type: "web_search_call",
            id: "ws",
            action: { type: "search", query: "Oslo", sources: [{ url: PAGE.url }] },
          },
          { type: "code_interpreter_call", id: "ci", code: "1+1", outputs: [{ logs: "2" }] },
          { type: "mcp_call", id: "m", name: "roll", arguments: "{}", error: "Down." },
          { type: "message", content: [{ text: "Cold.", annotations: [PAGE, { url: "javascript:alert(1)" }] }] },
        ],
        { service_tier: "flex" },
      ),
    );
    const agent = new Agent({ provider: gpt(server, { providerTools: [{ type: "web_search" }] }), tools: [weather] });
    expect((await agent.start("Weather?").outcome).usage.costUsd).toBeCloseTo(0.0625 + 0.01);
    expect(agent.history[1]!.content.slice(1)).toMatchObject([
      { name: "web_search", input: { query: "Oslo" } },
      { output: [{ url: PAGE.url }] },
      { name: "code_interpreter", input: { code: "1+1" } },
      { output: [{ logs: "2" }] },
      { name: "roll" },
      { isError: true },
      { text: "Cold." },
      { type: "source", ...PAGE },
    ]);
    await agent.run("Thanks");
    const { tools, input, include } = server.requests[1].body;
    expect([tools, include[0]]).toMatchObject([
      [{ name: "weather", strict: true }, { type: "web_search" }],
      "web_search_call.action.sources",
    ]);
    expect(input.map(({ role }) => role)).toEqual(["user", "assistant", "user"]);
  });

  test("what its own tools gave beside a call is not lost for the next turn", async () => {
    const order = { type: "mcp_call", id: "m", name: "order", arguments: "{}", output: "ORDER-77" };
    const own = { type: "function_call", call_id: "c", name: "weather", arguments: '{"city":"Oslo"}' };
    const server = await modelServer(
      response([order, own]),
      response([{ type: "message", content: [{ text: "Ok." }] }]),
    );
    await new Agent({ provider: gpt(server, { providerTools: [{ type: "web_search" }] }), tools: [weather] }).run(
      "Order",
    );
    expect(JSON.stringify(server.requests[1].body.input)).toContain("ORDER-77");
  });

  test("a hosted MCP tool that asks for approval is refused with the way out", async () => {
    const server = await modelServer(response([{ type: "mcp_approval_request", name: "pay" }]));
    await expect(new Agent({ provider: gpt(server, { api: "responses" }) }).run("Pay")).rejects.toThrow(
      /require_approval/,
    );
  });

  test.each([
    [z.object({ a: z.string(), b: z.array(z.object({ c: z.number().min(1).nullable() })) }), true],
    [z.object({ a: z.string().optional() }), undefined],
    [z.object({ a: z.record(z.string(), z.number()) }), undefined],
    [z.looseObject({ a: z.string() }), undefined],
    [z.object({ a: z.any() }), undefined],
  ])("a schema is strict only if that changes nothing: %#", async (schema, strict) => {
    const server = await modelServer(says("Hi"));
    await gpt(server).chat(chatRequest({ tools: [define("f", schema)] }));
    expect(server.requests[0].body.tools[0].function.strict).toBe(strict);
  });

  test.each(["data:text/markdown;base64,w6k=", "data:application/vnd.ms-excel;base64,w6k=", "data:;base64,w6k="])(
    "the text file %s reaches Chat Completions as text",
    async (url) => {
      const server = await modelServer(says("Hi"));
      await new Agent({ provider: gpt(server) }).run(["Read", { type: "file", url, filename: "a.csv" }]);
      expect(server.requests[0].body.messages[0].content).toBe('Read\n<file name="a.csv">\né\n</file>\n');
    },
  );

  test("a server that says not to try again is asked once", async () => {
    const server = await modelServer(refuses(500, "No.", { "x-should-retry": "false" }));
    await expect(gpt(server).chat(chatRequest())).rejects.toThrow("500");
    expect(server.requests).toHaveLength(1);
  });

  test("a newer codex keeps xhigh", async () => {
    const server = await modelServer(response([{ type: "message", content: [{ text: "Hi" }] }]));
    await gpt(server, { model: "gpt-5.3-codex", api: "responses", reasoning: "xhigh" }).chat(chatRequest());
    expect(server.requests[0].body.reasoning).toEqual({ effort: "xhigh" });
  });
});

describe("a model of the AI SDK", () => {
  const finish = (raw) => ({ type: "finish", finishReason: { unified: "stop", raw }, usage: {} });
  const text = (delta) => ({ type: "text-delta", id: "t", delta });
  function modelOf(reply) {
    const requests: any[] = [];
    const doStream = async (options) => ({
      stream: (ReadableStream as any).from(reply(options, requests.push(options))),
    });
    return { model: { specificationVersion: "v3", provider: "x", modelId: "m", doStream }, requests };
  }

  test("runs its provider's tools, through a pause", async () => {
    const call = { type: "tool-call", toolCallId: "a", toolName: "web_search", input: "{}", providerExecuted: true };
    const result = { type: "tool-result", toolCallId: "a", toolName: "web_search", result: [PAGE] };
    const { model, requests } = modelOf((_, count) =>
      count === 1
        ? [call, result, finish("pause_turn")]
        : [text("Cold."), { type: "source", ...PAGE }, finish("end_turn")],
    );
    const providerTools = { web_search: { type: "provider", id: "x.search", args: { max: 1 } } };
    const agent = new Agent({ provider: new AiSdkProvider({ model, providerTools, prices: { input: 1, output: 1 } }) });
    expect(await agent.start("Weather?").outcome).toMatchObject({ answer: "Cold.", usage: { costUsd: 0.01 } });
    expect(agent.history[1]!.content.map(({ type }) => type)).toEqual([
      "provider_call",
      "provider_result",
      "text",
      "source",
    ]);
    expect(requests[1]).toMatchObject({
      tools: [{ ...providerTools.web_search, name: "web_search" }],
      prompt: [{}, { content: [{ providerExecuted: true }, { output: { value: [PAGE] } }] }],
    });
  });

  test("a file that it refuses becomes a note", async () => {
    const { model } = modelOf(({ prompt }) => {
      if (!JSON.stringify(prompt).includes('"type":"file"')) return [text("Fine."), finish("stop")];
      throw Object.assign(new Error("'file part media type application/zip' functionality not supported."), {
        name: "AI_UnsupportedFunctionalityError",
      });
    });
    const agent = new Agent({ provider: new AiSdkProvider({ model }) });
    expect([await agent.run({ type: "file", url: "data:application/zip;base64,AA==" }), await agent.run("Hi")]).toEqual(
      ["Fine.", "Fine."],
    );
  });
});

test("a cache of an hour has its own price, and a model that is not listed yet has its family's size", async () => {
  const { prices } = await pricesOf(new AnthropicProvider({ model: "claude-sonnet-5" }));
  const usage = toUsage({ inputTokens: 2e6, cacheWriteTokens: 2e6, billing: { longCacheWriteTokens: 1e6 } });
  expect(costUsd(usage, prices)).toBeCloseTo(2.5 + 4);
  expect((await pricesOf(new AnthropicProvider({ model: "claude-opus-5-6" }))).contextTokens).toBe(1_000_000);
});
