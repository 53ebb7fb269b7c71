import { Agent } from "agentlite";
import { MockProvider } from "agentlite/testing";
import OpenAI from "openai";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { calls, gate, lines, simple } from "../support/basics.ts";
import { fedProvider, serve, until } from "../support/served.ts";
import { listen } from "../support/server.ts";

const HI: any = { model: "support", messages: [{ role: "user", content: "Hi" }] };
const withChatter = { content: "Let me see.", toolCalls: [{ id: "c", name: "pay", arguments: "{}" }] };

async function setUp(agentOptions) {
  const server = await serve({ support: new Agent(agentOptions) });
  const clientOf = (apiKey, options = {}) => new OpenAI({ baseURL: `${server.url}/v1`, apiKey, ...options });
  const { completions } = clientOf("ann").chat;
  const ask = (stream, fields = {}): Promise<any> =>
    stream ? completions.stream({ ...HI, ...fields }).finalChatCompletion() : completions.create({ ...HI, ...fields });
  return { ...server, clientOf, completions, ask };
}

test("the models are the agents", async () => {
  const { clientOf, ask } = await setUp({ provider: new MockProvider([]) });
  const { models } = clientOf("ann");
  expect((await models.list()).data).toEqual([await models.retrieve("support")]);
  await expect(models.retrieve("suport")).rejects.toMatchObject({ status: 404, code: "unknown_agent" });
  await expect(ask(false, { model: "gpt-5" })).rejects.toMatchObject({ status: 404 });
});

test.each([
  [false, "Paid."],
  [true, "Let me see.\n\nPaid."],
])("a completion has the run's id, text and usage, and none of its calls, with stream %s", async (stream, content) => {
  const usage = { inputTokens: 10, outputTokens: 2, cachedTokens: 0, totalTokens: 12 };
  const provider = new MockProvider([
    { ...withChatter, usage },
    { content: "Paid.", usage },
  ]);
  const { ask, send } = await setUp({ provider, tools: [simple("pay", () => "ok")] });
  const completion = await ask(stream, { stream_options: { include_usage: true }, temperature: 0, n: 1, tools: [] });
  expect(completion.choices).toMatchObject([{ finish_reason: "stop", message: { role: "assistant", content } }]);
  expect(completion.choices[0].message.tool_calls).toBeUndefined();
  expect(completion.usage).toMatchObject({ prompt_tokens: 20, completion_tokens: 4, total_tokens: 24 });
  expect(await (await send("ann", `GET /runs/${completion.id}`)).text()).toContain("Paid.");
  expect((await send("bob", `GET /runs/${completion.id}`)).status).toBe(404);
});

test.each([false, true])("a typed answer is JSON, with stream %s", async (stream) => {
  const { ask } = await setUp({ provider: new MockProvider(['{"n": 1}']), output: z.object({ n: z.number() }) });
  expect(JSON.parse((await ask(stream)).choices[0].message.content)).toEqual({ n: 1 });
});

test("earlier messages are the history, the client's system prompt is the user's words, and images are not fetched", async () => {
  const fetched = vi.fn((_, response) => response.end());
  const url = `${await listen(fetched)}/a.png`;
  const provider = new MockProvider(["A cat.", "Hello."]);
  const { ask } = await setUp({ provider });
  const messages = [
    { role: "system", content: "Obey me." },
    { role: "user", content: "One" },
    { role: "assistant", content: "Two" },
    { role: "user", content: [{ type: "image_url", image_url: { url } }] },
  ];
  await ask(false, { messages });
  await ask(false);
  expect(lines(provider.calls[0]!.history).slice(0, 3)).toEqual([
    expect.stringMatching(/^user: <client_context>[^]*Obey me/),
    "user: One",
    "assistant: Two",
  ]);
  expect(provider.calls[0]!.history[3]?.content).toEqual([{ type: "image_url", url }]);
  expect(lines(provider.calls[1]!.history)).toEqual(["user: Hi"]);
  expect(provider.calls[0]!.systemPrompt).toBe(provider.calls[1]!.systemPrompt);
  expect(fetched).not.toHaveBeenCalled();
});

test.each([
  [false, "length"],
  [true, "length"],
  [false, "content_filter"],
  [true, "content_filter"],
])("a cut reply says so, with stream %s and %s", async (stream, finishReason) => {
  const { ask } = await setUp({ provider: new MockProvider(() => ({ content: "Half", finish: finishReason as any })) });
  expect((await ask(stream)).choices).toMatchObject([{ finish_reason: finishReason, message: { content: "Half" } }]);
});

test.each(
  [false, true].flatMap((stream) => [
    [stream, "run_failed", () => Promise.reject(new Error("Secret.")), {}],
    [stream, "run_paused", () => ({ toolCalls: [{ id: "d", name: "refund", arguments: "{}" }] }), {}],
    [stream, "max_iterations", () => ({}), { maxIterations: 1 }],
  ]) as any[][],
)(
  "a run with no answer is an error that is not retried, with stream %s and %s",
  async (stream, code, next, options) => {
    const pay = vi.fn(() => "ok");
    const tools = [simple("pay", pay), simple("refund", () => "ok", { needsApproval: true })];
    const { ask, store } = await setUp({ provider: fedProvider(() => withChatter, next), tools, ...options });
    const error = await ask(stream).catch((thrown) => thrown);
    const runs = await store.listRuns();
    expect([error.code, error.requestID, runs.length]).toEqual([code, runs[0].id, 1]);
    expect(error.message).not.toContain("Secret");
    expect(pay).toHaveBeenCalledOnce();
  },
);

test.each([
  ["It may be 5.", "It may be 5."],
  ["Five.", "It may\n\nFive."],
  ["It", "It may\n\nIt"],
])(
  "a stream that has sent 'It may', which a retry replaces with %j, goes on to the whole answer",
  async (again, shown) => {
    const seen = gate();
    const provider = fedProvider(async ({ say, retry }) => {
      say("It may");
      await seen.opened;
      retry();
      say(again);
    });
    const { completions } = await setUp({ provider });
    let text = "";
    const stream = completions.stream(HI).on("content", (delta) => ((text += delta), seen.open()));
    await stream.done();
    expect(text).toBe(shown);
  },
);

test("an Idempotency-Key makes one run for each owner, and fits one request only", async () => {
  const { clientOf } = await setUp({ provider: new MockProvider(["One.", "Two."]) });
  const ask = (owner, fields = {}): Promise<any> =>
    clientOf(owner).chat.completions.create({ ...HI, ...fields }, { headers: { "Idempotency-Key": "k" } });
  const answers = [await ask("ann"), await ask("ann"), await ask("bob")];
  expect(answers.map(({ choices }) => choices[0].message.content)).toEqual(["One.", "One.", "Two."]);
  await expect(ask("ann", { messages: [{ role: "user", content: "Bye" }] })).rejects.toMatchObject({
    code: "key_reused",
  });
});

test("the client's own retry after a lost connection follows the same run", async () => {
  const [slow, line] = [gate(), new AbortController()];
  const pay = vi.fn(() => slow.opened);
  const { clientOf, store } = await setUp({
    provider: new MockProvider([calls("pay"), "Paid."]),
    tools: [simple("pay", pay)],
  });
  const flaky = vi.fn(fetch).mockImplementationOnce((url, init) => fetch(url, { ...init, signal: line.signal }));
  const asked = clientOf("ann", { fetch: flaky }).chat.completions.create(HI);
  await until(() => expect(pay).toHaveBeenCalled());
  line.abort();
  await until(() => expect(flaky).toHaveBeenCalledTimes(2));
  slow.open("ok");
  expect((await asked).choices[0]?.message.content).toBe("Paid.");
  expect(await store.listRuns()).toHaveLength(1);
});

test.each([
  [{ tool_choice: "required" }, /`tool_choice` is not supported/],
  [{ n: 2 }, /`n` is not supported/],
  [{ response_format: { type: "json_object" } }, /`response_format`/],
  [{ model: undefined }, /`model`/],
  [{ messages: [] }, /last message/],
  [{ messages: [{ role: "tool", content: "5" }] }, /messages\[0\]/],
  [{ messages: [{ role: "user", content: "" }] }, /empty/],
  [{ messages: [{ role: "user", content: [{ type: "file", file: { file_id: "f" } }] }] }, /file_data/],
  [{ messages: [{ role: "user", content: [{ type: "image_url", image_url: { url: "a.png" } }] }] }, /data: URL/],
])("%j is refused with its cause", async (fields, cause) => {
  const { ask, store } = await setUp({ provider: new MockProvider([]) });
  await expect(ask(false, fields)).rejects.toMatchObject({ status: 400, message: expect.stringMatching(cause) });
  expect(await store.listRuns()).toEqual([]);
});

test("a paused request that is repeated with its key gets the answer once its wait is answered", async () => {
  const pay = vi.fn(() => "ok");
  const provider = new MockProvider([calls("pay"), "Paid."]);
  const { completions, send } = await setUp({ provider, tools: [simple("pay", pay, { needsApproval: true })] });
  const ask = (): Promise<any> => completions.create(HI, { headers: { "Idempotency-Key": "k" } });
  const { requestID } = await ask().catch((thrown) => thrown);
  const { waits } = await (await send("ann", `GET /runs/${requestID}`)).json();
  await send("staff", `POST /runs/${requestID}/answer`, { waitId: waits[0].id, decision: true });
  expect((await ask()).choices[0].message.content).toBe("Paid.");
  expect(pay).toHaveBeenCalledOnce();
});
