import { Agent } from "agentlite";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { chatLocally } from "../../../src/providers/local/chat.ts";
import { SMOLLM3_TOOLS, smolLM3Prompt } from "../../../src/providers/local/smollm3.ts";
import { add, lines, resultsOf, simple } from "../../support/basics.ts";

const CALL = '<tool_call>[{"name":"add","arguments":{"a":2,"b":3}}]';

/** Stands in for the engine: it writes the next text, less what it is told is written already. */
function setup(texts, options = {}, traits = {}) {
  const generations: any[] = [];
  const model = {
    ...traits,
    async generate(generation) {
      generations.push(generation);
      const { start, stopAt, onText, onPrompt, onToken } = generation;
      const [text, rest] = texts[0].slice(start.length).split(stopAt);
      if (rest === undefined) texts.shift();
      onPrompt(10, 4);
      onToken();
      onText(text);
      return { text, end: rest === undefined ? ("end" as const) : ("stop_text" as const) };
    },
  };
  const provider = { model: "local", chat: (request) => chatLocally(model, request, request.settings ?? {}) };
  return { generations, agent: new Agent<any, any>({ provider, tools: [add], ...options }) };
}

test("a call is written under a grammar of the tools", async () => {
  const { agent, generations } = setup([CALL, "5"]);
  await agent.run("Go.");
  expect(lines(agent.history)).toEqual(["user: Go.", "assistant: ", "tool: 5", "assistant: 5"]);
  expect(JSON.stringify(generations[1].grammar)).toContain('"name":{"const":"add"}');
  expect(agent.history[1]).toMatchObject({ usage: { inputTokens: 10, cachedTokens: 4, outputTokens: 2 } });
});

test("a model that repeats the call it has just made is made to answer", async () => {
  const { agent, generations } = setup([CALL, CALL, "5"]);
  expect(await agent.run("Go.")).toBe("5");
  expect(generations.at(-1).avoid).toBe("<tool_call>");
});

test("an output's grammar lets an optional field be left out", async () => {
  const { agent, generations } = setup(['{"n":[1]}'], {
    tools: [],
    output: z.object({ n: z.array(z.int()), note: z.enum(["a"]).optional() }),
  });
  expect(await agent.run("Go.")).toEqual({ n: [1] });
  expect(generations[0].grammar.oneOf.map((form) => Object.keys(form.properties))).toEqual([["n"], ["n", "note"]]);
});

test("an image gives way to a note", async () => {
  const { agent, generations } = setup(["I cannot see it."]);
  await agent.run({ type: "image_url", url: "data:,a" });
  expect(generations[0].turns.at(-1).text).toMatch(/An image was left out.*reads only text/);
});

test("a forced call is written under a grammar of that tool alone, and only in the first turn", async () => {
  const tools = [add, simple("other", () => "")];
  const { agent, generations } = setup([CALL, "5"], { tools, settings: { toolChoice: { name: "add" } } });
  expect(await agent.run("Go.")).toBe("5");
  expect(generations.map(({ start }) => start)).toEqual(["<tool_call>", ""]);
  expect(JSON.stringify(generations[0].grammar)).not.toContain("other");
});

describe("SmolLM3", () => {
  const smolLM3 = { convention: SMOLLM3_TOOLS, canThink: true };
  const promptOf = (generation) =>
    smolLM3Prompt(generation)
      .map((piece: any) => piece.markup ?? piece)
      .join("");

  test("it does not think unless it is asked to, and its prompt has no date", async () => {
    const { agent, generations } = setup(["Hello."], {}, smolLM3);
    await agent.run("Hi");
    expect(promptOf(generations[0])).toMatch(/Mode: \/no_think\n[^]*### Tools[^]*assistant\n<think>\n\n<\/think>\n$/);
    expect(promptOf(generations[0])).not.toContain("Today");
  });

  test("its thinking is a reasoning part, and comes before the answer in its prompt", async () => {
    const { agent, generations } = setup(["Two and three.", "5"], { settings: { reasoning: "low" } }, smolLM3);
    expect(await agent.run("Go.")).toBe("5");
    expect(agent.history[1]!.content[0]).toEqual({ type: "reasoning", text: "Two and three." });
    expect(promptOf(generations[1])).toMatch(/Mode: \/think\n[^]*<think>\nTwo and three.\n<\/think>\n$/);
  });

  test("it writes each call between its own tags", async () => {
    const one = (a) => `<tool_call>\n{"name":"add","arguments":{"a":${a},"b":1}}`;
    const both = `${one(1)}\n</tool_call>\n${one(2)}`;
    const { agent } = setup([one(1), both, `${both}\n</tool_call>`, "2 and 3"], {}, smolLM3);
    await agent.run("Go.");
    expect(resultsOf(agent.history)).toEqual(["2", "3"]);
  });
});

test.each([
  [undefined, 1024],
  [{ maxTokens: 5000 }, 5000],
])("a reply with the settings %o ends after %i tokens at the latest", async (settings, most) => {
  const { agent, generations } = setup(["5"], { settings, tools: [] });
  await agent.run("Go.");
  expect(generations.map(({ maxTokens }) => maxTokens)).toEqual([most]);
});
