import { Agent, createMemoryStore } from "agentlite";
import { append, END, Graph } from "agentlite/graph";
import { MockProvider, testContext } from "agentlite/testing";
import { describe, expect, test } from "vitest";
import { collect, gate } from "../support/basics.ts";
import { journalOf } from "../support/crash.ts";

/** Each node logs its name, unless `nodes` says otherwise. */
function graphOf(edges, nodes = {}, options = {}) {
  const loggers = Object.fromEntries(Object.keys(edges).map((name) => [name, () => ({ log: [name] })]));
  return new Graph<any, any>({
    entry: Object.keys(edges)[0]!,
    reducers: { log: append },
    nodes: { ...loggers, ...nodes },
    edges,
    ...options,
  });
}
const logOf = async (graph, options?) => (await graph.run({ log: [] }, options)).log.join(" ");
const until = (length, again, done: any = END) => ({
  route: ({ log }) => (log.length < length ? "again" : "done"),
  to: { again, done },
});

test("nodes return changes: a field with a reducer is joined, and others are replaced or kept", async () => {
  const graph = graphOf({ a: "b", b: "c", c: END }, { b: () => ({ x: 2, y: undefined }), c() {} });
  expect(await graph.run({ log: ["0"], x: 1, y: 1 })).toEqual({ log: ["0", "a"], x: 2, y: 1 });
});

test("a cycle runs up to its step limit exactly, and each visit has its own key", async () => {
  const options = { store: createMemoryStore(), runId: "r" };
  const cycle = (maxSteps) => graphOf({ a: until(3, "a") }, {}, { maxSteps });
  expect(await cycle(2).start({ log: [] }, options).outcome).toMatchObject({ status: "stopped", reason: "max_steps" });
  expect(await logOf(cycle(3), options)).toBe("a a a");
  expect((await journalOf(options.store, "r")).filter((line) => line.startsWith("started"))).toEqual([
    "started a:1",
    "started a:2",
    "started a:3",
  ]);
  expect(await logOf(cycle(1), options)).toBe("a a a");
});

describe("parallel branches", () => {
  test.each([
    ["of unequal length join once", { s: ["a", "b"], a: "a2", a2: "j", b: "j", j: END }, "s a a2 b j"],
    ["may each end alone", { s: ["a", "b"], a: END, b: END }, "s a b"],
    ["nest", { s: ["a", "b"], a: ["x", "y"], x: "j", y: "j", b: "j", j: END }, "s a x y b j"],
    ["may loop", { s: ["a", "b"], a: until(4, "a2", "j"), a2: "a", b: "j", j: END }, "s a a2 a b j"],
    ["may be run again by a cycle", { s: ["a", "b"], a: "j", b: "j", j: until(5, "s") }, "s a b j s a b j"],
    ["wait for a sibling that leads to them", { s: ["j", "a"], a: "j", j: END }, "s a j"],
    ["join in stages", { s: ["a", "b", "c"], a: "ab", b: "ab", ab: "j", c: "j", j: END }, "s a b c ab j"],
    ["may lead back to their fork", { s: until(3, ["a", "b"]), a: "s", b: "s" }, "s a b s"],
  ])("%s", async (_, edges, log) => {
    expect(await logOf(graphOf(edges))).toBe(log);
  });

  test("run at once, see only their own changes, and join in the order of the edge", async () => {
    const second = gate();
    const a = async ({ log }) => (await second.opened, { log: [`a${log.length}`], last: "a" });
    const b = () => (second.open(), { log: ["b"], last: "b" });
    expect(await graphOf({ s: ["a", "b"], a: END, b: END }, { a, b }).run({ log: [] })).toEqual({
      log: ["s", "a1", "b"],
      last: "b",
    });
  });

  test("go on while one waits for a person, and the run lists every wait", async () => {
    const options = { store: createMemoryStore(), runId: "r" };
    const asks = async (_, { ask }) => ({ log: [await ask("q", { question: "?" })] });
    const graph = graphOf({ s: ["a", "b"], a: END, b: "b2", b2: END }, { a: asks, b2: asks });
    expect(await graph.start({ log: [] }, options).outcome).toMatchObject({
      waits: [{ id: "fork-1/a/a:1/q" }, { id: "fork-1/b/b2:1/q" }],
    });
    expect(
      (await graph.resume("r", { ...options, decisions: { "fork-1/a/a:1/q": "x", "fork-1/b/b2:1/q": "y" } })).log,
    ).toEqual(["s", "x", "b", "y"]);
  });

  test("that fail are all tried again by one resume", async () => {
    const options = { store: createMemoryStore(), runId: "r" };
    const edges = { s: ["a", "b", "c"], a: END, b: END, c: END };
    const fails = () => Promise.reject(new Error("down"));
    await expect(logOf(graphOf(edges, { a: fails, b: fails, c: fails }), options)).rejects.toThrow("down");
    expect(await logOf(graphOf(edges), options)).toBe("s a b c");
  });
});

test("graphs and agents are nodes, with the same deps and events", async () => {
  const agent = new Agent<any>({
    provider: new MockProvider(({ systemPrompt }) => systemPrompt!),
    systemPrompt: (deps) => deps.word,
  });
  const inner = graphOf({ x: "y", y: END }, { y: async (_, context) => ({ log: [await agent.run("Go.", context)] }) });
  const run = graphOf({ a: "inner", inner: END }, { inner }).start({ log: [] }, { deps: { word: "hi" } });
  const events = (await collect(run)).map((event) => `${event.depth} ${event.node ?? event.type}`);
  expect(events.join()).toBe(
    "0 run_start,0 a,0 a,0 inner,1 run_start,1 x,1 x,1 y,2 run_start,2 turn_start,2 text,2 turn_end,2 run_end,1 y,1 run_end,0 inner,0 run_end",
  );
  expect(await run.outcome).toMatchObject({ answer: { log: ["a", "x", "hi"] } });
});

test.each([
  [{ draft: "chekc", check: END }, {}, {}, /leads to "chekc", which is not a node. Did you mean "check"/],
  [{ a: END, lost: END }, {}, {}, /No path leads from the entry to "lost"/],
  [{ a: "b" }, { b() {} }, {}, /"b" has no edge/],
  [{ a: END }, {}, { entry: "zzz" }, /The entry is "zzz"/],
  [{ a: { route: "x", to: {} } }, {}, {}, /must be a function/],
  [{ a: END }, { a: {} }, {}, /must be a function or a Graph/],
])("a wrong graph is refused when it is built (%#)", (edges, nodes, options, message) => {
  expect(() => graphOf(edges, nodes, options)).toThrow(message);
});

test.each([
  [{ a: { route: () => "toString", to: { x: END } } }, {}, {}, /gave "toString"; its labels are x/],
  [{ a: END }, { a: () => "text" }, {}, /must return an object/],
  [{ a: END }, { a: (state) => void (state.x = 1) }, {}, /not extensible/],
  [{ a: END }, {}, { at: new Date() }, /state\.at is a Date/],
])("a wrong route, update or state fails the run (%#)", async (edges, nodes, state, message) => {
  await expect(graphOf(edges, nodes).run(state)).rejects.toThrow(message);
});

test("it can be inspected and drawn, and a node or a route can be called alone", () => {
  const graph = graphOf({ a: 'b"]', 'b"]': until(1, "a") });
  expect([graph.entry, Object.keys(graph.nodes), graph.edges.a]).toEqual(["a", ["a", 'b"]'], 'b"]']);
  expect([graph.nodes.a!({}, testContext()), graph.route('b"]', { log: [] })]).toEqual([{ log: ["a"] }, "again"]);
  expect(graph.toMermaid().split("\n  ")).toEqual([
    "flowchart TD",
    'n0["a"]',
    'n1["b#34;#93;"]',
    "start([start]) --> n0",
    "n0 --> n1",
    'n1 -.->|"again"| n0',
    'n1 -.->|"done"| finish',
    "finish([END])",
  ]);
});
