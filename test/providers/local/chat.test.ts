import { Agent } from "agentlite";
import { expect, test } from "vitest";
import { z } from "zod";
import { chatLocally } from "../../../src/providers/local/chat.ts";
import { add, lines } from "../../support/basics.ts";

const CALL = '<tool_call>[{"name":"add","arguments":{"a":2,"b":3}}]';

/** Stands in for the engine: it writes the next text, less what it is told is written already. */
function setup(texts, options = {}) {
  const generations: any[] = [];
  const model = {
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
  const provider = { model: "local", chat: (request) => chatLocally(model, request, {}) };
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

test("an image is refused, not dropped", async () => {
  await expect(setup([]).agent.run({ type: "image_url", url: "data:,a" })).rejects.toMatchObject({
    code: "unsupported_content",
  });
});
