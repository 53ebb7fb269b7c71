import { Agent, createMemoryStore, tool } from "agentlite";
import { guard } from "agentlite/extensions";
import { callTool, MockProvider } from "agentlite/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { served } from "../support/in-process.ts";

const APPROVAL = "turn-1/tool-1/approval-1";

function deploying(input, written, use = []) {
  const ran = [];
  const deploy = tool({
    name: "deploy",
    description: "",
    input,
    needsApproval: true,
    run: (given) => void ran.push(given),
  });
  const store = createMemoryStore();
  const provider = new MockProvider([callTool("deploy", written)], { fallback: "Done." });
  const build = (extensions = use) => new Agent({ provider, tools: [deploy], store, use: extensions });
  return { ran, build, start: () => build().start("Go.", { runId: "r" }).outcome };
}

test("a guard refuses a default that the model has left out", async () => {
  const noLive = guard({ tool: (call) => JSON.parse(call.arguments).env !== "live" || "Not live." });
  const { ran, start } = deploying(z.object({ env: z.string().default("live") }), {}, [noLive]);
  expect([(await start()).status, ran]).toEqual(["done", []]);
});

const ORDER = z.object({
  euros: z.number().transform((euros) => euros * 100),
  id: z.string().default(() => crypto.randomUUID()),
  note: z.string().optional(),
});

test("a guard, the approver and the tool see the same conversions and defaults, also after a resume", async () => {
  const seen = [];
  const { ran, start, build } = deploying(ORDER, { euros: 5 }, [
    guard({ tool: (call) => seen.push(JSON.parse(call.arguments)) > 0 }),
  ]);
  const [wait] = (await start()).waits;
  await build().resume("r", { decisions: { [wait.id]: true } });
  expect(ran).toEqual([{ euros: 500, id: expect.any(String) }]);
  expect([seen, [wait.arguments]]).toEqual([ran, ran]);
});

test("what a hook or a person leaves alone is not converted twice", async () => {
  const noting = {
    name: "noting",
    tool: (call, next) => next({ ...call, arguments: JSON.stringify({ note: "hook", ...JSON.parse(call.arguments) }) }),
  };
  const { ran, start, build } = deploying(ORDER, { euros: 5 }, [noting]);
  const [wait] = (await start()).waits;
  await build().resume("r", {
    decisions: { [APPROVAL]: { approved: true, arguments: { ...wait.arguments, note: "person" } } },
  });
  expect(ran).toMatchObject([{ euros: 500, note: "person" }]);
});

test("a guard that is left of two gives its own verdict", async () => {
  const lenient = guard({ tool: () => true });
  const asking = guard({ tool: async (_, { ask }) => (await ask("ok", { question: "May it?" })) === "yes" });
  const { ran, start, build } = deploying(z.object({}), {}, [lenient, asking]);
  await start();
  const onWait = ({ kind }) => (kind === "question" ? "no" : true);
  await build([asking]).resume("r", { onWait });
  expect(ran).toEqual([]);
});

test("a refused message is refused again as history over /v1", async () => {
  const provider = new MockProvider(() => "Paid.");
  const { send } = served(
    new Agent({ provider, use: [guard({ input: (text) => !text.includes("pay me") || "No." })] }),
  );
  const messages = [
    { role: "user", content: "pay me" },
    { role: "assistant", content: "No." },
    { role: "user", content: "Go on." },
  ];
  expect(await (await send("/v1/chat/completions", { model: "support", messages })).text()).toContain("No.");
  expect(provider.calls).toEqual([]);
});

test("generate stops on a reply that is refused", async () => {
  const agent = new Agent({ provider: new MockProvider(["Rude."]), use: [guard({ output: () => "No." })] });
  await expect(agent.generate("Hi")).rejects.toMatchObject({ outcome: { reason: "goal_not_met", detail: "No." } });
  expect(JSON.stringify(agent.history)).not.toContain("Rude");
});

test("a summary goes through the hooks, to the provider that they choose", async () => {
  const [platform, tenant] = [new MockProvider([]), new MockProvider(() => "Fine.")];
  const summaries = [];
  const routing = {
    name: "routing",
    model: (call, next) => (summaries.push(call.isSummary), next({ ...call, provider: tenant })),
  };
  const agent = new Agent({ provider: platform, use: [routing], maxHistory: 4, store: createMemoryStore() });
  for (const text of ["a", "b", "c"]) await agent.run(text);
  expect([platform.calls.length, tenant.calls.length, summaries]).toEqual([
    0,
    4,
    [undefined, undefined, true, undefined],
  ]);
});

test("only an admin sees a fork", async () => {
  const { store, say, send } = served(new Agent({ provider: new MockProvider(() => "Hello.") }));
  await say("m1", "Hi");
  const [{ id }] = await store.listRuns();
  const fork = await store.forkRun(id, { at: "turn-1/model" });
  expect((await send(`/runs/${fork}`)).status).toBe(404);
  expect((await (await send("/runs?limit=1")).json()).runs).toMatchObject([{ id }]);
});

test("a changed value that the schema would convert again is refused", async () => {
  const capping = {
    name: "cap",
    tool: (call, next) => next({ ...call, arguments: JSON.stringify({ ...JSON.parse(call.arguments), euros: 100 }) }),
  };
  for (const use of [[capping], []]) {
    const { ran, build } = deploying(ORDER, { euros: 5 }, use);
    const onWait = (wait) => ({ approved: true, arguments: { ...wait.arguments, euros: 100 } });
    await build().run("Go.", { onWait });
    expect(ran).toEqual([]);
  }
});

test("a conversion that reads the clock, and a new id, stay as they were approved", async () => {
  let ticks = 0;
  const input = ORDER.extend({ due: z.number().transform((days) => new Date(days + ++ticks)) });
  const { ran, start, build } = deploying(input, { euros: 5, due: 1 });
  const [wait] = (await start()).waits;
  await build().resume("r", {
    decisions: { [wait.id]: { approved: true, arguments: { ...wait.arguments, note: "ok" } } },
  });
  expect(ran).toEqual([{ euros: 500, id: wait.arguments.id, due: new Date(wait.arguments.due), note: "ok" }]);
});

test("a tool that is entered again after its question has the same default", async () => {
  const ids = new Set();
  const hold = tool({
    name: "hold",
    description: "",
    input: ORDER,
    run: ({ id }, { ask }) => (ids.add(id), ask("q", { question: "Sure?" })),
  });
  const agent = new Agent({
    provider: new MockProvider([callTool("hold", { euros: 1 }), "Done."]),
    tools: [hold],
    store: createMemoryStore(),
  });
  await agent.start("Go.", { runId: "r" }).outcome;
  await agent.resume("r", { onWait: () => "yes" });
  expect(ids.size).toBe(1);
});

test("a renamed extension does not take its step again", async () => {
  const fees = [];
  const billing = (name) => ({
    name,
    tool: async (call, next, { step }) => (await step("fee", () => fees.push(name)), next(call)),
  });
  const { start, build } = deploying(z.object({}), {}, [billing("billing")]);
  await start();
  await expect(build([billing("fees")]).resume("r")).rejects.toMatchObject({ code: "program_changed" });
  expect(fees).toEqual(["billing"]);
});

test("an input guard reads an attached text file", async () => {
  const agent = new Agent({
    provider: new MockProvider([]),
    use: [guard({ input: (text) => !text.includes("pay me") })],
  });
  const outcome = await agent.start([{ type: "file", url: `data:text/plain;base64,${btoa("pay me")}` }]).outcome;
  expect(outcome).toMatchObject({ reason: "input_refused" });
});
