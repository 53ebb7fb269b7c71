import { Agent, createMemoryStore, tool } from "agentlite";
import { guard } from "agentlite/extensions";
import { END, Graph } from "agentlite/graph";
import { Team } from "agentlite/supervisor";
import { callTool, checkRuns, MockProvider } from "agentlite/testing";
import { beforeEach, expect, test } from "vitest";
import { z } from "zod";
import { post } from "../../src/sessions/mailbox.ts";
import { Store } from "../../src/runs/store.ts";
import { watchWrites } from "../../src/testing/watch-writes.ts";
import { gate, simple } from "../support/basics.ts";

let store: Store;
/** Each model call and each effect. */
let happened: string[];
beforeEach(() => {
  store = createMemoryStore();
  happened = [];
});

const act = (what) => (happened.push(what), "ok");
const model = (...replies) =>
  new MockProvider(({ history }) => {
    act("model");
    const sincePrompt = history.slice(history.findLastIndex(({ role }) => role === "user"));
    return replies[sincePrompt.filter(({ role }) => role === "assistant").length] ?? "Done.";
  });
const refund = (input: any = z.object({ order: z.number() })) =>
  tool({ name: "refund", description: "Refund.", input, needsApproval: true, run: () => act("refund") });
const refunding = (tools) => ({ provider: model(callTool("refund", { order: 17 })), tools });
const support = (tools = [refund()], options = {}) => new Agent({ name: "support", ...refunding(tools), ...options });
const graph = (node, name = "flow") => new Graph<any>({ name, entry: "a", nodes: { a: node }, edges: { a: END } });
const begin = (program, options = {}) =>
  program.start("toMermaid" in program ? {} : "Go", { store, runId: "r", ...options }).outcome;

/** Every check is held to making no model call, no effect and no write. */
async function check(programs, options = {}) {
  const before = [...happened];
  const watched = new Store(watchWrites(store.backend, (_, label) => act(`write ${label}`)));
  const report = await checkRuns({ store: watched, programs, entersCode: true, ...options });
  expect(happened).toEqual(before);
  return { ...report.runs[0]!, ok: report.ok };
}

const shapes = {
  "an agent": (tools) => support(tools),
  "an agent with hooks": (tools) =>
    support(tools, { use: [guard({ tool: () => !!act("guard") }), { name: "m", model: (call, next) => next(call) }] }),
  "a sub-agent": (tools) =>
    new Agent({ provider: model(callTool("support", { prompt: "Go" })), tools: [support(tools).asTool()] }),
  "a graph": (tools) => graph(async (_, context) => ({ said: await support(tools).run("Go", context) })),
  "a team": (tools) =>
    new Team({
      provider: model(
        callTool("agent__spawn", { agent: "clerk", prompt: "Go" }),
        callTool("agent__collect", { id: "a1" }),
      ),
      agents: { clerk: refunding(tools) },
    }),
};

test.each(Object.entries(shapes))("the approval of %s is stranded once its call cannot run", async (_, build) => {
  const { waits } = await begin(build([refund()]));
  expect(await check({ main: build([refund()]) })).toMatchObject({ ok: true, verdict: "fine", stranded: [] });
  const stranded = (text) => ({ ok: false, stranded: [{ wait: waits[0], reason: expect.stringContaining(text) }] });
  expect(await check({ main: build([]) })).toMatchObject(stranded('Unknown tool "refund"'));
  expect(await check({ main: build([refund(z.object({ id: z.string() }))]) })).toMatchObject(stranded("invalid"));
});

test.each([
  [true, "stranded"],
  [false, "fine"],
  [{ approved: true, arguments: { order: "17" } }, "fine"],
])("with the decision %j waiting, a schema that takes only text leaves the run %s", async (decision, verdict) => {
  const { waits } = await begin(support());
  await store.decide("r", waits[0].id, decision);
  expect(await check({ main: support([refund(z.object({ order: z.string() }))]) })).toMatchObject({ verdict });
});

test("each of several calls that run one at a time is looked at", async () => {
  const provider = model({ toolCalls: [{ name: "a" }, { name: "b" }] });
  const build = (...names) => {
    const tools = names.map((name) => simple(name, () => act(name), { needsApproval: true }));
    return new Agent({ provider, tools, toolLimits: { maxConcurrent: 1 } });
  };
  await begin(build("a", "b"));
  expect((await check({ main: build("a") })).stranded).toMatchObject([{ wait: { name: "b" } }]);
});

const waitsIn = {
  question: [(context, key) => context.ask(key, { question: "How?" }), (id) => store.decide("r", id, "cash")],
  signal: [(context, key) => context.receive(key, "paid"), () => store.send("r", "paid", 1)],
  timer: [(context, key) => context.sleep(key, 3_600_000), () => {}],
} as const;

test.each(Object.entries(waitsIn))("a tool is halted at its %s, even with an answer", async (_, [wait, answer]) => {
  const run = (key) => async (context) => (await wait(context, key), act("after"));
  const build = (key) => support([simple("refund", run(key))]);
  const { waits } = await begin(build("how"));
  await answer(waits[0].id);
  expect(await check({ main: build("how") })).toMatchObject({ verdict: "fine" });
  expect(await check({ main: build("renamed") })).toMatchObject({
    verdict: "stranded",
    stranded: [{ wait: waits[0] }],
  });
});

test("a question that the new code has dropped is stranded", async () => {
  await begin(graph(async (_, context) => ({ how: await context.ask("how", { question: "How?" }) })));
  expect((await check({ main: graph(() => {}) })).stranded).toMatchObject([
    { reason: expect.stringContaining("never comes") },
  ]);
});

test("a failed node is followed to its last step, and a step with a new key fails it", async () => {
  const build = (key) =>
    graph(async (_, context) => {
      await context.step(key, () => act("charge"));
      throw new Error(act("after the step"));
    });
  await begin(build("charge"));
  expect(await check({ main: build("charge") })).toMatchObject({ status: "failed", verdict: "fine" });
  expect(await check({ main: build("pay") })).toMatchObject({ ok: false, verdict: "fails", step: "a:1/pay" });
  expect(await checkRuns({ store, programs: { main: build("pay") }, status: ["paused"] })).toEqual({
    ok: true,
    runs: [],
  });
});

test("a run that would fail is reported with its step, its reason and its waits", async () => {
  const build = (name) => graph((_, context) => support([refund()], { name }).run("Go", context));
  const { waits } = await begin(build("old"));
  expect(await check({ main: build("new") })).toMatchObject({
    verdict: "fails",
    step: "a:1/agent-1",
    code: "program_changed",
    reason: expect.stringContaining("formerNames"),
    stranded: [{ wait: waits[0] }],
  });
});

test("a run is matched by its name or a former one, and never by a guess", async () => {
  await begin(support());
  const named = (name, formerNames?) => support([refund()], { name, formerNames });
  const other = graph(() => {});
  expect(await check({ other, help: named("help", ["support"]) })).toMatchObject({ verdict: "fine" });
  expect(await check({ other, help: named("help") })).toMatchObject({ verdict: "fails", code: "unknown_program" });
  expect(await check({ a: support(), b: support() })).toMatchObject({ verdict: "unchecked" });
});

test.each([{ served: "desk" }, { submitted: "desk" }])("a run with %j is matched by that key", async (agentlite) => {
  await begin(support(), { metadata: { agentlite } });
  expect(await check({ desk: support(), support: support([]) })).toMatchObject({ verdict: "fine" });
  expect(await check({ support: support() })).toMatchObject({ verdict: "fails", code: "unknown_program" });
});

test("a run that was served with deps is not checked without them", async () => {
  await begin(support(), { owner: "ann", metadata: { agentlite: { served: "desk", hasDeps: true } } });
  expect(await check({ desk: support() })).toMatchObject({ verdict: "unchecked", code: "deps_missing" });
  expect(await check({ desk: support() }, { depsFor: (owner) => owner })).toMatchObject({ verdict: "fine" });
});

test("a queued run needs a program that takes its input", async () => {
  await post(store.backend, "r", { name: "desk", input: "Go", options: { submitted: "desk" } });
  expect(await check({ desk: support() })).toMatchObject({ status: "queued", verdict: "fine" });
  expect(await check({ desk: graph(() => {}) })).toMatchObject({ verdict: "fails", code: "not_json" });
  expect(await check({ other: support() })).toMatchObject({ verdict: "fails", code: "unknown_program" });
});

test("a session's run is checked with its history after it has stepped aside, until its session drops it", async () => {
  await support([], { provider: model() }).run("Hello", { store, session: "s" });
  await begin(support(), { session: "s" });
  await support([refund()], { provider: model() }).start("News?", { store, session: "s", whenBusy: "steer" }).outcome;
  expect(await check({ main: support() })).toMatchObject({ runId: "r", verdict: "fine" });
  expect(await check({ main: support([]) })).toMatchObject({ verdict: "stranded" });
  await store.rewindSession("s", { before: "r" });
  expect(await check({ main: support([]) })).toMatchObject({ ok: true, verdict: "skipped" });
});

test("a run that is working is checked, and goes on undisturbed", async () => {
  const [entered, release] = [gate(), gate()];
  const agent = support([
    simple("refund", () => (act("refund"), entered.open(), release.opened), { onCrash: "rerun" }),
  ]);
  const outcome = begin(agent);
  await entered.opened;
  expect(await check({ agent })).toMatchObject({ status: "running", verdict: "fine" });
  release.open();
  expect(await outcome).toMatchObject({ status: "done" });
});

test("a single model call that failed is checked without being made", async () => {
  await new Agent({ provider: new MockProvider([new Error("Down.")]) }).generate("Go", { store }).catch(() => {});
  expect(await check({ main: new Agent({ provider: model() }) })).toMatchObject({ status: "failed", verdict: "fine" });
});

test.each([
  [{ store: undefined }, "open store"],
  [{ programs: {} }, "by name"],
  [{ programs: support() }, "by name"],
  [{ status: ["done"] }, "status must be"],
])("wrong options are refused (%#)", async (options: any, text) => {
  await expect(checkRuns({ store, programs: { main: support() }, ...options })).rejects.toThrow(text);
});

test.each([
  ["a tool", (run) => new Agent({ provider: model(callTool("pay")), tools: [simple("pay", run)] }), "turn-1/tool-1"],
  ["a node", (run) => graph((_, context) => run(context)), "a:1"],
])("by default %s that has dropped its question is named, and not entered", async (_, build, key) => {
  await begin(build(async ({ ask }) => (await ask("sure", { question: "Sure?" }), void act("pay"))));
  const report = await check({ main: build(() => void act("pay")) }, { entersCode: undefined });
  expect(report).toMatchObject({ ok: true, verdict: "fine", notEntered: [key] });
});

test("a tool that only reads is entered by default", async () => {
  const build = (run) =>
    new Agent({
      provider: model(callTool("look")),
      tools: [tool({ name: "look", description: "", readOnly: true, run })],
    });
  await begin(build((_, { ask }) => ask("what", { question: "What?" })));
  expect(await check({ main: build(() => "nothing") }, { entersCode: undefined })).toMatchObject({
    verdict: "stranded",
  });
});
