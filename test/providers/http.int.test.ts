import { inspect } from "node:util";
import { Agent, APITimeoutError, OpenAIProvider } from "agentlite";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Limiter } from "../../src/providers/http/limiter.ts";
import { chatRequest, collect, gate } from "../support/basics.ts";
import { delta, modelServer, refuses, says, sse } from "../support/server.ts";

const half = sse(delta({ content: "Half" }));

describe.each([
  ["node:http", {}],
  ["fetch", { fetch }],
])("over %s", (_, transport) => {
  const setup = async (responses, options = {}) => {
    const { baseUrl, requests } = await modelServer(...responses);
    const provider = new OpenAIProvider({ model: "m", baseUrl, retryDelayMs: 1, ...transport, ...options });
    return { provider, requests, agent: new Agent({ provider }) };
  };

  test("settings, extra fields, headers and the key are sent", async () => {
    const options = {
      apiKey: "sk-1\n",
      temperature: 0.2,
      topP: 0.9,
      maxTokens: 7,
      headers: { "X-Team": "a" },
      extraBody: { seed: 1, stream_options: null },
    };
    const { agent, requests } = await setup([says("Hi", " there")], options);
    expect(await collect(agent.stream("Go."))).toEqual(["Hi", " there"]);
    expect(requests[0]).toMatchObject({
      url: "/v1/chat/completions",
      headers: { authorization: "Bearer sk-1", "x-team": "a" },
    });
    expect(requests[0].body).toEqual({
      model: "m",
      stream: true,
      temperature: 0.2,
      top_p: 0.9,
      max_tokens: 7,
      seed: 1,
      messages: [{ role: "user", content: "Go." }],
    });
    expect(agent.history[1]).toMatchObject({
      usage: { inputTokens: 10, outputTokens: 5, cachedTokens: 0, totalTokens: 15 },
    });
  });

  test.each([
    [500, 3],
    [429, 3],
    [400, 1],
    [401, 1],
    [307, 1],
  ])("status %i is tried %i times", async (statusCode, tries) => {
    const { agent, requests } = await setup([refuses(statusCode, "No.", { location: "/elsewhere" })], {
      maxRetries: 2,
    });
    await expect(agent.run("Go.")).rejects.toMatchObject({ name: "APIStatusError", statusCode });
    expect(requests).toHaveLength(tries);
  });

  test("a cut reply is retried with an event, and stream() goes on without saying the same twice", async () => {
    const run = (await setup([half, says("Whole")])).agent.start("Go.");
    expect((await collect(run)).map((event) => event.text ?? event.type)).toEqual([
      "run_start",
      "turn_start",
      "Half",
      "retry",
      "Whole",
      "usage",
      "turn_end",
      "run_end",
    ]);
    const streamed = async (text) => (await collect((await setup([half, says(text)])).agent.stream("Go."))).join("");
    expect([await streamed("Half and more"), await streamed("Whole")]).toEqual(["Half and more", "Half\n\nWhole"]);
  });

  test.each([
    ["firstByteTimeoutMs", () => {}],
    ["idleTimeoutMs", (response) => response.write(half)],
    ["timeoutMs", (response) => response.write(half)],
  ])("%s ends a call that hangs", async (option, respond) => {
    const error = await (await setup([respond], { [option]: 30, maxRetries: 0 })).agent
      .run("Go.")
      .catch((thrown) => thrown);
    expect(error).toBeInstanceOf(APITimeoutError);
    expect(error.message).toContain(`raise ${option}`);
  });

  test("a whole reply stands though the server never ends its response", async () => {
    expect(await (await setup([(response) => response.write(says("Whole"))])).agent.run("Go.")).toBe("Whole");
  });

  test("a response that never ends is refused at the stated size", async () => {
    const flood = (response) => void response.write(`data: ${"x".repeat(10_000)}`, (error) => error || flood(response));
    const { agent, requests } = await setup([flood], { maxResponseBytes: 100_000 });
    await expect(agent.run("Go.")).rejects.toMatchObject({ code: "response_too_large" });
    expect(requests).toHaveLength(1);
  });

  test("cancelling closes the request", async () => {
    const closed = gate();
    const run = (await setup([(response) => response.on("close", closed.open).write(half)])).agent.start("Go.");
    for await (const event of run) if (event.type === "text") run.cancel();
    await closed.opened;
    expect((await run.outcome).status).toBe("stopped");
  });

  test("the key shows in no error and no inspection", async () => {
    const { agent, provider } = await setup([refuses(401, "Bad key sk-very-secret")], { apiKey: "sk-very-secret" });
    const error = await agent.run("Go.").catch((thrown) => thrown);
    expect(error.message).toContain("Bad key ***");
    expect(inspect([error, agent], { depth: 9, showHidden: true }) + JSON.stringify(provider)).not.toContain(
      "very-secret",
    );
  });

  test("no more than maxConcurrentRequests are under way", async () => {
    let [active, most] = [0, 0];
    const pair = gate();
    const respond = async () => {
      most = Math.max(most, ++active);
      if (active === 2) pair.open();
      await pair.opened;
      active--;
      return says("ok");
    };
    const { provider } = await setup([respond], { maxConcurrentRequests: 2 });
    await Promise.all(Array.from({ length: 6 }, () => provider.chat(chatRequest())));
    expect(most).toBe(2);
  });

  test("a 429 holds back the provider's other requests too", async () => {
    const { provider, requests } = await setup([refuses(429, "Slow down.", { "retry-after": "60" }), says("ok")], {
      maxRetries: 0,
    });
    await expect(provider.chat(chatRequest())).rejects.toMatchObject({ retryAfterMs: 60_000 });
    await expect(provider.chat(chatRequest({ signal: AbortSignal.timeout(50) }))).rejects.toMatchObject({
      name: "TimeoutError",
    });
    expect(requests).toHaveLength(1);
  });
});

test("one connection serves one call after another", async () => {
  const { baseUrl, requests } = await modelServer(says("ok"));
  const provider = new OpenAIProvider({ model: "m", baseUrl });
  for (let i = 0; i < 3; i++) await provider.chat(chatRequest());
  expect(new Set(requests.map(({ port }) => port)).size).toBe(1);
});

test("OPENAI_API_KEY goes to no other server", async () => {
  vi.stubEnv("OPENAI_API_KEY", "sk-openai");
  const { baseUrl, requests } = await modelServer(says("ok"));
  await new OpenAIProvider({ model: "m", baseUrl }).chat(chatRequest());
  expect(requests[0].headers.authorization).toBeUndefined();
});

test.each([
  [{ model: "" }, /name of a model/],
  [{ baseUrl: "localhost:8080" }, /must start with http/],
  [{ baseUrl: "http://me:pw@localhost" }, /user or password/],
  [{ apiKey: "a\r\nx-evil: 1" }, /line break/],
  [{ baseURL: "http://a" }, /Did you mean "baseUrl"/],
  [{ maxRetries: -1 }, /maxRetries/],
])("%j is refused", (options, message) => {
  expect(() => new OpenAIProvider({ model: "m", ...options })).toThrow(message);
});

test("requestsPerMinute holds a request until a minute after the oldest", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const limiter = new Limiter(undefined, 2);
  const send = vi.fn(async () => {});
  const all = Promise.all([1, 2, 3].map(() => limiter.run(new AbortController().signal, send)));
  await vi.advanceTimersByTimeAsync(59_999);
  expect(send).toHaveBeenCalledTimes(2);
  await vi.advanceTimersByTimeAsync(1);
  await all;
  expect(send).toHaveBeenCalledTimes(3);
});
