import { Agent, APIConnectionError, APIEmptyResponseError, ContextOverflowError } from "agentlite";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { add, chatRequest, collect, gate, resultsOf } from "../support/basics.ts";
import { modelServer, refuses, sse } from "../support/server.ts";
import { fakeFetch, wires } from "../support/wires.ts";

describe.each(wires)("$name", ({ create, events }) => {
  const reply = (script) => sse(...events(script));
  const cutShort = (script) => sse(...events(script).slice(0, -1));
  const setup = async (responses, options = {}) => {
    const { baseUrl, requests } = await modelServer(...responses);
    return { requests, agent: new Agent<any, any>({ provider: create({ baseUrl }), tools: [add], ...options }) };
  };
  const sum = ["add", '{"a":2,"b":3}'];

  test("streams text, and counts cached tokens once", async () => {
    const { agent, requests } = await setup([reply({ text: "Tromsø 雪" })], {
      systemPrompt: "A rule.",
      settings: { maxTokens: 77 },
    });
    expect(await collect(agent.stream("Go."))).toEqual(["Trom", "sø 雪"]);
    expect(agent.history[1]).toMatchObject({
      finish: "stop",
      usage: { inputTokens: 10, cachedTokens: 4, outputTokens: 5, totalTokens: 15 },
    });
    expect(JSON.stringify(requests[0].body)).toMatch(/(?=.*A rule\.)(?=.*tokens":77)(?=.*Add two numbers)/);
  });

  test("runs parallel calls, and sends back each with its result", async () => {
    const { agent, requests } = await setup([
      reply({ calls: [sum, ["add", '{"a":40,"b":2}']] }),
      reply({ text: "ok" }),
    ]);
    await agent.run("Go.");
    expect(resultsOf(agent.history)).toEqual(["5", "42"]);
    expect(JSON.stringify(requests[1].body).match(/"id\d"|"(5|42)"/g)).toEqual(
      expect.arrayContaining(['"id0"', '"id1"', '"5"', '"42"']),
    );
  });

  test("never runs a call that the token limit cut", async () => {
    const { agent } = await setup([reply({ calls: [["add", '{"a":2,"b":3']], isCut: true }), reply({ text: "ok" })]);
    await agent.run("Go.");
    expect(resultsOf(agent.history).join()).not.toBe("5");
    expect(agent.history[1]).toMatchObject({ finish: "length" });
  });

  test.each([
    ["a cut stream", cutShort({ calls: [sum] }), APIConnectionError, 4],
    ["an empty reply", reply({}), APIEmptyResponseError, 3],
    ["an overflow", refuses(400, "This model's maximum context length is 8 tokens."), ContextOverflowError, 1],
    ["spent quota", refuses(429, "Your credit balance is too low."), /credit/, 1],
  ])("%s fails, after the right number of tries", async (_, response, error, tries) => {
    const { agent, requests } = await setup([response]);
    await expect(agent.run("Go.")).rejects.toThrow(error);
    expect([requests.length, resultsOf(agent.history)]).toEqual([tries, []]);
  });

  test("gets over a rate limit, a proxy's page and a reset", async () => {
    const reset = (response) => void response.write(cutShort({ text: "lost" }), () => response.destroy());
    const { agent } = await setup([
      refuses(429, "Slow.", { "retry-after": "0" }),
      { status: 502, body: "<h1>Bad</h1>" },
      reset,
      reply({ text: "ok" }),
    ]);
    expect(await agent.run("Go.")).toBe("ok");
  });

  test("sends images and files, from the user and from tools", async () => {
    const { agent, requests } = await setup([reply({ text: "ok" })]);
    agent.addMessage({ role: "assistant", toolCalls: [{ id: "a", name: "shot", arguments: "{}" }] });
    agent.addMessage({
      role: "tool",
      toolCallId: "a",
      content: { type: "image_url", url: "data:image/png;base64,U0hPVA==" },
    });
    await agent.run([
      { type: "image_url", url: "data:image/png;base64,SU1H" },
      { type: "file", url: "data:application/pdf;base64,UERG" },
    ]);
    expect(JSON.stringify(requests[0].body)).toMatch(/U0hPVA==.*SU1H.*UERG/);
  });

  test("asks for the output's schema", async () => {
    const { agent, requests } = await setup([reply({ text: '{"n":1}' })], {
      tools: [],
      output: z.object({ n: z.number() }),
    });
    expect(await agent.run("Go.")).toEqual({ n: 1 });
    expect(JSON.stringify(requests[0].body)).toContain('"type":"json_schema"');
    expect(requests[0].body).not.toHaveProperty("tools");
  });

  test("continues another provider's history, without its reasoning and with its faults mended", async () => {
    const { agent, requests } = await setup([reply({ text: "ok" })]);
    const providerData = { source: "elsewhere", value: { signature: "FOREIGN", field: "reasoning" } };
    const id = `functions|add:${"0".repeat(70)}`;
    agent.addMessage({ role: "tool", toolCallId: "orphan", content: "FOREIGN" });
    agent.addMessage({
      role: "assistant",
      content: { type: "reasoning", text: "FOREIGN", providerData },
      toolCalls: [id, id].map((each) => ({ id: each, name: "add", arguments: '{"FOREIGN', providerData })),
    });
    agent.addMessage({ role: "tool", toolCallId: id, content: "half \ud83d" });
    await agent.run("Go.");
    const body = JSON.stringify(requests[0].body);
    const ids = [...body.matchAll(/id":"(\w{9})"/g)].map(([, each]) => each);
    expect([ids.length, new Set(ids).size]).toEqual([4, 2]);
    expect(body).not.toMatch(/FOREIGN|\\ud83d/);
  });

  test("closes the request when cancelled", async () => {
    const closed = gate();
    const run = (
      await setup([(response) => response.on("close", closed.open).write(cutShort({ text: "Half" }))])
    ).agent.start("Go.");
    for await (const event of run) if (event.type === "text") run.cancel();
    await closed.opened;
    expect(await run.outcome).toMatchObject({ reason: "cancelled" });
  });

  test("gives the same reply however the bytes are split, and with any line ending", async () => {
    const text = fc.string({ unit: "grapheme", minLength: 1, maxLength: 12 });
    const scripts = fc.record({
      text,
      calls: fc.array(fc.dictionary(text, fc.jsonValue({ maxDepth: 2 }), { maxKeys: 3 }), { maxLength: 3 }),
    });
    const check = async (script, ending, cuts) => {
      const calls = script.calls.map((input) => ["t", JSON.stringify(input)]);
      const bytes = Buffer.from(`: hello\n\n${reply({ text: script.text, calls })}:\n`.replaceAll("\n", ending));
      const points = [0, ...cuts.map((at) => at % bytes.length).sort((a, b) => a - b), bytes.length];
      const { fetch } = fakeFetch(points.slice(1).map((end, i) => bytes.subarray(points[i], end)));
      expect(await create({ fetch }).chat(chatRequest())).toMatchObject({
        content: [{ type: "text", text: script.text }],
        toolCalls: calls.map(([name, json]) => ({ name, arguments: json })),
      });
    };
    await fc.assert(
      fc.asyncProperty(
        scripts,
        fc.constantFrom("\n", "\r\n", "\r"),
        fc.array(fc.nat(), { maxLength: 200, size: "max" }),
        check,
      ),
      { seed: 4 },
    );
  });
});
