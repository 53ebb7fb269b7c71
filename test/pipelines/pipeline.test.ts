import { createMemoryStore } from "agentlite";
import { END, Pipeline } from "agentlite/pipelines";
import { callTool, MockProvider } from "agentlite/testing";
import { expect, test } from "vitest";
import { add, lines } from "../support/basics.ts";
import { dyingBefore } from "../support/crash.ts";

const output = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
const n = (value) => JSON.stringify({ n: value });
const stage = (template, next, more = {}) => ({ template, output, next, ...more });
const build = (replies, stages, more = {}) => {
  const provider = new MockProvider(replies);
  return { calls: provider.calls, pipeline: new Pipeline<any>({ provider, entry: "a", stages, ...more }) };
};

test("an output joins the state for later templates, routes and code", async () => {
  const { pipeline, calls } = build([n(1), n(2)], {
    a: stage("First {{ text }}", { route: ({ a }) => (a.n === 1 ? "on" : "off"), to: { on: "b", off: END } }),
    b: stage("After {{ a.n }} from {{ previous }}", "c", { after: ({ b }) => ({ twice: b.n * 2 }) }),
    c: { run: ({ twice }) => ({ more: twice + 1 }), next: END },
  });
  const state = await pipeline.run({ text: "{{ previous }}{% if %}" });
  expect(state).toEqual({
    text: state.text,
    a: { n: 1 },
    b: { n: 2 },
    twice: 4,
    more: 5,
    previous: "c",
    visits: { a: 1, b: 1, c: 1 },
  });
  expect(calls.map(({ history }) => lines(history))).toEqual([
    ["user: First {{ previous }}{% if %}"],
    ["user: After 1 from a"],
  ]);
  expect(pipeline.toMermaid()).toContain("on");
});

test.each([
  ["{{ nope }}", "undefined variable: nope"],
  ["{{ text.constructor }}", "undefined variable"],
  ["{% include '/etc/hostname' %}", "/etc/hostname"],
  ["{% if %}", "failed"],
])("the template %s is an error", async (template, message) => {
  const { pipeline, calls } = build([], { a: stage(template, END) });
  await expect(pipeline.run({ text: "x" })).rejects.toMatchObject({
    code: "template_failed",
    message: expect.stringContaining(message),
  });
  expect(calls).toEqual([]);
});

const talking = {
  a: stage("A", "b", { tools: [add] }),
  b: stage("B", "c", { session: { fork: "a" } }),
  c: stage("C", "d", { session: { continue: "a" } }),
  d: stage("D", END, { session: { fork: "a" } }),
};
const asked = ({ history }) =>
  lines(history)
    .filter((line) => !line.startsWith("assistant"))
    .join(", ");

test("a continued session grows, and a fork leaves its source alone", async () => {
  const { pipeline, calls } = build([callTool("add", { a: 1, b: 2 }), n(1), n(2), n(3), n(4)], talking);
  await pipeline.run({});
  expect(calls.slice(2).map(asked)).toEqual([
    "user: A, tool: 3, user: B",
    "user: A, tool: 3, user: C",
    "user: A, tool: 3, user: C, user: D",
  ]);
  expect(calls.map(({ tools }) => tools.length)).toEqual([1, 1, 0, 0, 0]);
});

test("another process rebuilds a session from the journal, which holds each reply once, whatever the template says now", async () => {
  const store = createMemoryStore();
  const first = build([callTool("add", { a: 1, b: 2 }), n(1), n(2), n(3), n(0)], talking);
  await expect(
    first.pipeline.run({}, { store: dyingBefore(store, "finished d:1/agent-1/turn-1/model"), runId: "r" }),
  ).rejects.toThrow("died");
  const second = build([n(4)], { ...talking, d: { ...talking.d, template: "Reworded" } });
  expect(await second.pipeline.resume("r", { store })).toMatchObject({ a: { n: 1 }, d: { n: 4 } });
  expect(asked(second.calls[0])).toBe("user: A, tool: 3, user: C, user: D");
  expect(JSON.stringify(await store.backend.entries("r")).match(/toolCalls/g)).toHaveLength(1);
});

test("a session that does not exist is a warning, and a new one", async () => {
  const warnings: string[] = [];
  const logger = { info() {}, warn: (message) => warnings.push(message) };
  const { pipeline, calls } = build([n(1)], { a: stage("A", END, { session: { continue: "z" } }) }, { logger });
  await pipeline.run({});
  expect(warnings).toEqual(['Stage "a" found no session "z", so it starts a new one.']);
  expect(asked(calls[0])).toBe("user: A");
});

test.each([
  ["reached its limit of 3 turns", callTool("add", { a: 1, b: 1 })],
  ["never gave valid output", "I think so."],
])("a stage that %s ends the run, and a resume lets it go on", async (why, reply) => {
  const options = { store: createMemoryStore(), runId: "r" };
  const stages = { a: stage("A", END, { tools: [add], maxTurns: 3 }) };
  await expect(build([reply, reply, reply], stages).pipeline.run({}, options)).rejects.toThrow(why);
  await expect(build([reply, reply, reply], stages).pipeline.run({}, options)).rejects.toThrow(why);
  const { pipeline, calls } = build([n(1)], stages);
  expect(await pipeline.run({}, options)).toMatchObject({ a: { n: 1 } });
  expect(calls[0].history.filter(({ role }) => role === "assistant")).toHaveLength(6);
});

test("a stage can have a model of its own", async () => {
  const provider = new MockProvider([n(7)]);
  expect(await build([], { a: stage("A", END, { provider }) }).pipeline.run({})).toMatchObject({ a: { n: 7 } });
});

test.each([
  [{ a: { template: "A", next: END } }, "needs a `template` and an `output`"],
  [{ a: stage("A", undefined) }, "needs `next`"],
  [{ a: stage("A", "z") }, '"z"'],
  [{ a: stage("A", ["a", "a"]) }, "one at a time"],
  [{ a: stage("A", END, { maxTurn: 1 }) }, 'Did you mean "maxTurns"'],
  [{ a: stage("A", "visits"), visits: stage("B", END) }, "Choose another"],
])("a wrong definition is refused when it is built: %#", (stages, message) =>
  expect(() => build([], stages)).toThrow(message),
);
