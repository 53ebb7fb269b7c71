import {
  Agent,
  APIConnectionError,
  APIEmptyResponseError,
  type ChatProvider,
  createMemoryStore,
  extractText,
  OpenAIProvider,
  RunStoppedError,
  toolError,
  Toolset,
} from "agentlite";
import { redact } from "agentlite/extensions";
import { callTool, MockProvider } from "agentlite/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { add, calls, collect, gate, lines, resultsOf, simple, untilAborted } from "../support/basics.ts";

const setup = (replies, options = {}) => {
  const provider = new MockProvider(replies);
  return { provider, agent: new Agent<any, any>({ provider, tools: [add], ...options }) };
};
const addition = callTool("add", { a: 2, b: 3 });

test("a run calls tools until the model answers", async () => {
  const { agent, provider } = setup([addition, "It is 5."], { systemPrompt: "Be brief." });
  expect(await agent.run("2 + 3?")).toBe("It is 5.");
  expect(lines(agent.history)).toEqual(["user: 2 + 3?", "assistant: ", "tool: 5", "assistant: It is 5."]);
  expect(provider.calls[1]).toMatchObject({
    systemPrompt: "Be brief.",
    tools: [{ name: "add" }],
    history: { length: 3 },
  });
  expect(provider.remaining).toBe(0);
});

test("a provider is one method, and need not stream", async () => {
  const echo: ChatProvider = { model: "echo", chat: async ({ messages }) => ({ content: messages.at(-1)?.content }) };
  expect(await collect(new Agent({ provider: echo }).stream("hello"))).toEqual(["hello"]);
});

test.each([
  [{ provider: undefined }, /needs a provider/],
  [{ maxIterations: 0 }, /maxIterations/],
  [{ maxIteration: 1 }, /Did you mean "maxIterations"/],
  [{ toolMode: "json" }, /toolMode/],
  [{ settings: { temperature: 3 } }, /temperature must be from 0 to 2/],
])("a wrong option is refused: %j", (options, message) => {
  expect(() => setup([], options)).toThrow(message);
});

test.each(["", " ", undefined, []])("the prompt %j is refused", async (prompt: any) => {
  await expect(setup([]).agent.run(prompt)).rejects.toMatchObject({ code: "invalid_prompt" });
});

test("the event of a tool that has thrown says where, and the model is not told", async () => {
  function readAccount() {
    throw new Error("No account.\n    at a secret place");
  }
  const tools = [simple("read", readAccount)];
  const provider = new MockProvider([callTool("read"), "Sorry."]);
  const events = await collect(new Agent({ provider, tools }).start("Go."));
  const { stack } = events.find(({ type }) => type === "tool_result");
  expect(stack[0]).toMatch(/readAccount.*loop\.test\.ts:\d+/);
  expect(JSON.stringify(provider.calls[1].history)).not.toContain("loop.test.ts");
});

test("a message that passes for a part of the stack is redacted there, and its keys are masked", async () => {
  const apiKey = "sk-of-the-stack-0123456789";
  new OpenAIProvider({ model: "m", baseUrl: "http://127.0.0.1:1/v1", apiKey });
  function pay() {
    const error = new Error("Failed.");
    error.stack += `\nCaused by: refused\n    at card 4111 with ${apiKey}`;
    throw error;
  }
  const provider = new MockProvider([callTool("pay"), "Sorry."]);
  const events = await collect(
    new Agent({ provider, tools: [simple("pay", pay)], use: [redact([/card \d+/])] }).start("Go."),
  );
  expect(events.find(({ type }) => type === "tool_result").stack.at(-1)).toMatch(/^\[redacted\] with \*\*\*/);
});

test.each([
  ["thrown", (text) => Promise.reject(new Error(text))],
  ["returned", (text) => toolError(text, text)],
])("a key in a tool's %s error reaches neither the model nor an event", async (_, fail) => {
  const apiKey = "sk-of-the-error-0123456789";
  new OpenAIProvider({ model: "m", baseUrl: "http://127.0.0.1:1/v1", apiKey });
  const tools = [simple("pay", () => fail(`Refused: Bearer ${apiKey}`))];
  const provider = new MockProvider([callTool("pay"), "Sorry."]);
  const events = await collect(new Agent({ provider, tools }).start("Go."));
  expect(lines(provider.calls[1].history).at(-1)).toContain("Refused: Bearer ***");
  expect(JSON.stringify(events)).not.toContain(apiKey);
});

test("the stack of a failed resume has its caller", async () => {
  async function resumeMissing() {
    await setup([]).agent.resume("missing", { store: createMemoryStore() });
  }
  await expect(resumeMissing()).rejects.toMatchObject({ stack: expect.stringContaining("resumeMissing") });
});

describe("history", () => {
  test("is a copy, is kept across runs, and can be added to and cleared", async () => {
    const { agent, provider } = setup(["one", "two"]);
    await agent.run("first");
    (agent.history[0]!.content as any).length = 0;
    agent.addMessage({ role: "user", content: "by hand" });
    await agent.run("second");
    expect(lines(provider.calls[1]!.history)).toEqual([
      "user: first",
      "assistant: one",
      "user: by hand",
      "user: second",
    ]);
    agent.clearHistory();
    expect(agent.history).toEqual([]);
  });

  test("is not shared by agents that share a provider", async () => {
    const provider = new MockProvider(({ history }) => String(history.length));
    expect(await Promise.all([new Agent({ provider }).run("a"), new Agent({ provider }).run("b")])).toEqual(["1", "1"]);
  });

  test("refuses a second run while it is in use, and is unharmed", async () => {
    const reply = gate();
    const { agent } = setup([() => reply.opened]);
    const first = agent.run("first");
    await expect(agent.run("second")).rejects.toMatchObject({ code: "history_in_use" });
    expect(() => agent.clearHistory()).toThrow(/in use/);
    reply.open("done");
    await first;
    expect(lines(agent.history)).toEqual(["user: first", "assistant: done"]);
  });

  test("is left alone by a run that brings its own", async () => {
    const { agent } = setup(["two"]);
    const run = agent.start("second", { history: [{ role: "user", content: "first" }] });
    await run.outcome;
    expect(lines(run.history)).toEqual(["user: first", "user: second", "assistant: two"]);
    expect(agent.history).toEqual([]);
  });
});

test("generate makes one call and runs no tool, and the next run is still valid", async () => {
  const { agent, provider } = setup([addition, "ok"]);
  expect(await agent.generate("2 + 3?")).toMatchObject({
    role: "assistant",
    finish: "tool_calls",
    toolCalls: [{ name: "add" }],
  });
  expect(agent.history).toHaveLength(2);
  await agent.run("Never mind.");
  expect(provider.calls[1]!.history[2]).toMatchObject({ role: "tool", isError: true });
});

test("deps reach the system prompt, tools and sub-agents, which start afresh at each call", async () => {
  const inner = new MockProvider([calls("who"), "first", "second"]);
  const helper = new Agent<any>({ provider: inner, name: "helper", tools: [simple("who", ({ deps }) => deps.user)] });
  const ask = callTool("helper", { prompt: "Who?" });
  const { agent, provider } = setup([ask, ask, "done"], {
    tools: [helper.asTool()],
    systemPrompt: ({ user }) => `Serve ${user}.`,
  });
  const run = agent.start("Go.", { deps: { user: "Ada" } });
  expect(await collect(run)).toContainEqual({
    type: "text",
    text: "first",
    runId: expect.any(String),
    source: "helper",
    depth: 1,
    path: "turn-1/tool-1/agent-1/turn-2",
  });
  expect(provider.calls[0]!.systemPrompt).toBe("Serve Ada.");
  expect(resultsOf(inner.calls[1]!.history)).toEqual(["Ada"]);
  expect(lines(inner.calls[2]!.history)).toEqual(["user: Who?"]);
  expect((await run.outcome).usage.modelCalls).toBe(6);
});

test("a limit that was hit never looks like an answer", async () => {
  const { agent, provider } = setup([addition, addition, "5"], { maxIterations: 1 });
  const error = await agent.run("Go.").catch((thrown) => thrown);
  expect(error).toBeInstanceOf(RunStoppedError);
  expect(error.outcome).toMatchObject({ status: "stopped", reason: "max_iterations", usage: { modelCalls: 1 } });
  expect(provider.calls).toHaveLength(1);
});

test("the default limit is 50 turns", async () => {
  expect(await setup(() => addition).agent.start("Go.").outcome).toMatchObject({
    reason: "max_iterations",
    usage: { modelCalls: 50 },
  });
});

test.each(["length", "content_filter"])("a reply ended by %s stops the run, and is kept", async (finish) => {
  const { agent } = setup([{ content: "Half", finish }]);
  expect(await agent.start("Go.").outcome).toMatchObject({ status: "stopped", reason: finish });
  expect(lines(agent.history).at(-1)).toBe("assistant: Half");
});

describe("tool calls", () => {
  test("run side by side up to the cap, and enter history in call order", async () => {
    const started: string[] = [];
    const second = gate();
    const tools = [
      simple("a", async () => (started.push("a"), await second.opened, `a saw ${started.join("")}`)),
      simple("b", async () => (started.push("b"), await Promise.resolve(), `b saw ${started.join("")}`)),
      simple("c", () => (started.push("c"), second.open(), "c")),
    ];
    const { agent } = setup([calls("a", "b", "c"), "done"], { tools, toolLimits: { maxConcurrent: 2 } });
    await agent.run("Go.");
    expect(resultsOf(agent.history)).toEqual(["a saw abc", "b saw ab", "c"]);
  });

  test("that the token limit cut off never run", async () => {
    const write = vi.fn(() => "written");
    const { agent } = setup([{ ...calls("write", "write"), finish: "length" }, "done"], {
      tools: [simple("write", write)],
    });
    await agent.run("Go.");
    expect(write).toHaveBeenCalledTimes(1);
    expect(resultsOf(agent.history)).toEqual(["written", expect.stringContaining("cut off")]);
  });

  test("see a toolset change during the run", async () => {
    const tools = new Toolset();
    tools.add(simple("unlock", () => void tools.add(add)));
    const { agent } = setup([calls("unlock"), addition, "done"], { tools });
    await agent.run("Go.");
    expect(resultsOf(agent.history)).toEqual(["", "5"]);
  });
});

describe("cancelling", () => {
  test("reaches the tools, and leaves each call with one result", async () => {
    const tools = [simple("quick", () => "ok"), simple("slow", ({ signal }) => (run.cancel(), untilAborted(signal)))];
    const { agent } = setup([calls("quick", "slow", "quick")], { tools, toolLimits: { maxConcurrent: 1 } });
    const run = agent.start("Go.");
    expect(await run.outcome).toMatchObject({ status: "stopped", reason: "cancelled" });
    expect(resultsOf(agent.history)).toEqual([
      "ok",
      expect.stringContaining("may or may not"),
      expect.stringContaining("did not run"),
    ]);
  });

  test("keeps partial text and usage", async () => {
    const { agent } = setup([{ chunks: ["Once ", "upon"], usage: { inputTokens: 7 } }]);
    const run = agent.start("Go.");
    for await (const event of run) if (event.type === "text") run.cancel();
    expect((await run.outcome).usage.inputTokens).toBe(7);
    expect(lines(agent.history).at(-1)).toBe("assistant: Once ");
  });

  test("abandons a tool that ignores its signal within 5 s", async () => {
    vi.useFakeTimers();
    onTestFinished(() => void vi.useRealTimers());
    const begun = gate();
    const run = setup([calls("deaf")], { tools: [simple("deaf", () => new Promise(() => begun.open()))] }).agent.start(
      "Go.",
    );
    await begun.opened;
    run.cancel();
    await vi.advanceTimersByTimeAsync(4999);
    expect((await run.outcome).status).toBe("stopped");
  });

  test("before the start calls no model", async () => {
    const { agent, provider } = setup(["never"]);
    await expect(agent.run("Go.", { signal: AbortSignal.abort() })).rejects.toThrow(RunStoppedError);
    expect(provider.calls).toEqual([]);
  });

  test("happens when a stream's reader leaves, and frees the agent", async () => {
    const { agent, provider } = setup([{ chunks: ["a", "b", "c"] }, "next"]);
    for await (const _ of agent.stream("Go.")) break;
    expect(provider.calls[0]!.signal.aborted).toBe(true);
    expect(await agent.run("Again.")).toBe("next");
  });
});

test("events are JSON, in order", async () => {
  const first = { content: [{ type: "reasoning", text: "hm" }], ...addition, usage: { inputTokens: 1 } };
  const events = await collect(setup([first, "", "5"]).agent.start("Go."));
  expect(events.map(({ type }) => type).join(" ")).toBe(
    "run_start turn_start reasoning arguments usage turn_end tool_call tool_result turn_start retry text turn_end run_end",
  );
  expect(JSON.parse(JSON.stringify(events))).toEqual(events);
});

test("a listener that throws or rejects fails the run", async () => {
  await expect(
    setup([addition, "5"]).agent.run("Go.", { onEvent: (() => Promise.reject(new RangeError())) as any }),
  ).rejects.toThrow(RangeError);
  await expect(setup([addition, "5"]).agent.run("Go.", { onEvent: () => JSON.parse("x") })).rejects.toThrow(
    SyntaxError,
  );
});

test("stream yields every turn's text, and history holds whole parts", async () => {
  const { agent } = setup([{ chunks: ["Let me ", "add."], ...addition }, { chunks: ["It is ", "5."] }]);
  expect(await collect(agent.stream("Go."))).toEqual(["Let me ", "add.", "It is ", "5."]);
  expect(agent.history.at(-1)!.content).toEqual([{ type: "text", text: "It is 5." }]);
});

test("stream throws after the text of a reply that is cut", async () => {
  const stream = setup([{ chunks: ["Half", new APIConnectionError("cut")] }]).agent.stream("Go.");
  expect((await stream.next()).value).toBe("Half");
  await expect(stream.next()).rejects.toThrow(APIConnectionError);
});

test("an empty reply is retried, and then is an error", async () => {
  expect(await setup(["", " ", "here"]).agent.run("Go.")).toBe("here");
  await expect(setup(["", "", "", "late"]).agent.run("Go.")).rejects.toThrow(APIEmptyResponseError);
});

test("a mock that runs out of replies fails the run, even under a tool, unless it has a fallback", async () => {
  const tools = [new Agent({ provider: new MockProvider(), name: "helper" }).asTool()];
  await expect(setup([callTool("helper", { prompt: "Hi" }), "fine"], { tools }).agent.run("Go.")).rejects.toThrow(
    /no reply for call 1/,
  );
  const agent = new Agent({ provider: new MockProvider([], { fallback: "always" }).queue("first") });
  expect([await agent.run("a"), await agent.run("b")]).toEqual(["first", "always"]);
});

describe("output", () => {
  const output = z.object({ n: z.number().transform((n) => n * 2) });

  test("is validated, and a bad answer goes back with the reason", async () => {
    const { agent, provider } = setup(["no idea", '{"n":"x"}', 'Here [1]:\n```json\n{"n": 2}\n```'], { output });
    expect(await agent.run("Go.")).toEqual({ n: 4 });
    expect(extractText(provider.calls[1]!.history.at(-1)!)).toContain("not valid JSON");
    expect(extractText(provider.calls[2]!.history.at(-1)!)).toMatch(/n: .*number/);
    expect(provider.calls[0]).toMatchObject({
      outputSchema: { type: "object" },
      systemPrompt: expect.stringContaining('"n"'),
    });
  });

  test.each([
    [z.array(z.number()), ["As [1] says:\n```json\n[2, 3]\n```"], [2, 3]],
    [z.array(z.number()), ["As [1] says, [2, 3].", "[2]"], [2]],
    [z.number(), ["```\n42\n```"], 42],
    [z.string(), ["See [1]."], "See [1]."],
    [z.string().transform((text) => new URL(text).host), ["nope", "https://a.example"], "a.example"],
  ])("is never a stray value from the prose (%#)", async (schema, replies, answer) => {
    expect(await setup(replies, { output: schema }).agent.run("Go.")).toEqual(answer);
  });

  test("is asked for a bounded number of times", async () => {
    const outcome = await setup(() => "{}", { output, maxOutputRetries: 1 }).agent.start("Go.").outcome;
    expect(outcome).toMatchObject({ status: "failed", error: { code: "invalid_output" }, usage: { modelCalls: 2 } });
  });
});

describe("until", () => {
  test.each(["yes", 1, {}, undefined, false])("that returns %j is not done", async (verdict) => {
    const outcome = await setup(() => "answer", { until: () => verdict, maxGoalChecks: 2 }).agent.start("Go.").outcome;
    expect(outcome).toMatchObject({ status: "stopped", reason: "goal_not_met", usage: { modelCalls: 2 } });
  });

  test("gets the answer, the history and deps, and its reason reaches the model", async () => {
    const until = async (answer, { history, deps }) =>
      answer === deps.wanted || `not ${answer} after ${history.length}`;
    const { agent } = setup(["red", "blue"], { until });
    expect(await agent.run("Go.", { deps: { wanted: "blue" } })).toBe("blue");
    expect(lines(agent.history)[2]).toContain("not red after 2");
  });

  test("that throws fails the run", async () => {
    await expect(
      setup(["a"], { until: () => Promise.reject(new Error("broken check")) }).agent.run("Go."),
    ).rejects.toThrow("broken check");
  });
});

describe("text tool mode", () => {
  test.each([
    [["Adding. <tool", '_call>[{"name":"add","arguments":{"a":2,"b":3}}]</tool_call>']],
    [["Adding. ", '```json\n{"tool":"add",', '"arguments":{"a":2,"b":3}}\n```']],
  ])("runs a call written as %j, and streams none of it", async (chunks) => {
    const { agent, provider } = setup([{ chunks }, '{"answer": "5"}'], { toolMode: "text" });
    expect((await collect(agent.stream("Go."))).join("")).toBe("Adding. 5");
    expect(provider.calls[1]).toMatchObject({ tools: [], systemPrompt: expect.stringContaining('"name":"add"') });
    expect(lines(provider.calls[1]!.history).at(-1)).toMatch(/^user: [^]*add returned: 5/);
  });

  test.each(["<tool_call>", ""])(
    "tells the model of a broken call after %j, and leaves other JSON as the answer",
    async (tag) => {
      const answer = 'Use {"name": "x", "arguments": {}} there.';
      const { agent } = setup([`${tag}{"name":"add","arguments":{"a":2,`, answer], { toolMode: "text" });
      expect(await agent.run("Go.")).toBe(answer);
      expect(resultsOf(agent.history)[0]).toContain("not valid JSON");
    },
  );
});
