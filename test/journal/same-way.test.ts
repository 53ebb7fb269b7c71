import { Agent, createMemoryStore, tool } from "agentlite";
import { END, Graph } from "agentlite/graph";
import { callTool, crashTest, MockProvider, testClock } from "agentlite/testing";
import { expect, test } from "vitest";
import { lines, simple } from "../support/basics.ts";

const after = (ms, value) => new Promise((resolve) => setTimeout(resolve, ms, value));
const graphOf = (node) =>
  new Graph<any>({ entry: "a", nodes: { a: (_, context) => node(context) }, edges: { a: END } });
const SURE = { question: "Sure?" };

/** Runs `before` until its question, and gives the function that resumes the run with that answered. */
async function pausedIn(before) {
  const store = createMemoryStore();
  expect(await graphOf(before).start({}, { store, runId: "r" }).outcome).toMatchObject({ status: "paused" });
  await store.decide("r", "a:1/sure", "yes");
  return (node = before, options = {}) => graphOf(node).resumeRun("r", { store, ...options }).outcome;
}

test.each([
  ["Promise.race", (slow, quick) => Promise.race([slow(), quick()])],
  ["Promise.any", (slow, quick) => Promise.any([slow(), quick()])],
  [
    "a long chain of promises",
    (slow, quick) =>
      Promise.race([slow(), Array.from({ length: 50 }).reduce((chain) => chain.then((value) => value), quick())]),
  ],
  ["other waiting before a step", (slow, quick) => Promise.race([slow(), after(2).then(quick)])],
])("a race by %s has the same winner after a resume", async (_, race) => {
  const booked = [];
  const resume = await pausedIn(async ({ step, ask }) => {
    const winner = await race(
      () => step("slow", () => after(30, "slow")),
      () => step("quick", () => "quick"),
    );
    await step(`book-${winner}`, () => booked.push(winner));
    await ask("sure", SURE);
  });
  expect([(await resume()).status, booked]).toEqual(["done", ["quick"]]);
});

test("a renamed step fails its run, and acts only once a person has released it", async () => {
  const charges = [];
  const charging =
    (key) =>
    async ({ step, ask }) => {
      await step(key, () => charges.push(key));
      await ask("sure", SURE);
      await step("mail", () => charges.push("mail"));
    };
  const resume = await pausedIn(charging("charge"));
  expect(await resume(charging("pay"))).toMatchObject({ error: { code: "program_changed", message: /a:1\/charge/ } });
  expect(await resume(charging("pay"))).toMatchObject({ waits: [{ id: "a:1/pay:rerun-0", kind: "rerun" }] });
  expect(charges).toEqual(["charge"]);
  expect(await resume(charging("pay"), { decisions: { "a:1/pay:rerun-0": true } })).toMatchObject({ status: "done" });
  expect(charges).toEqual(["charge", "pay", "mail"]);
});

test("a new step runs unasked if it only reads, or once the replay has come to the recorded ones", async () => {
  const done = [];
  const resume = await pausedIn(async ({ step, ask }) => {
    await step("charge", () => 1);
    await ask("sure", SURE);
  });
  const outcome = await resume(async ({ step }) => {
    await step("look", () => done.push("look"), { readOnly: true });
    await Promise.all([
      step("mail", () => done.push("mail")),
      after(20).then(() => (done.push("replay"), step("charge", () => 2))),
    ]);
  });
  expect([outcome.status, done]).toEqual(["done", ["look", "replay", "mail"]]);
});

test("a step that succeeds when it is tried again may leave the steps of its failure behind", async () => {
  const store = createMemoryStore();
  let isDown = true;
  const graph = graphOf(async ({ step }) => {
    await step("pay", () => (isDown ? Promise.reject(new Error("Down.")) : "paid")).catch(async (error) => {
      await step("alert", () => null);
      throw error;
    });
    return { mailed: await step("mail", () => true) };
  });
  await expect(graph.run({}, { store, runId: "r" })).rejects.toThrow("Down.");
  isDown = false;
  expect(await graph.resume("r", { store })).toEqual({ mailed: true });
});

class Declined extends Error {
  status = 402;
  details = { retry: false };
  apiKey = "not to be stored";
}

test.each([
  [[], { isDeclined: false, status: 402 }],
  [[Declined], { isDeclined: true, status: 402, details: { retry: false }, apiKey: "not to be stored" }],
])("an error is the same live and replayed, with errors %o", async (errors, expected) => {
  const seen = [];
  const resume = await pausedIn(async ({ step, ask }) => {
    const error = await step("pay", () => Promise.reject(new Declined("No.")), { errors }).catch((thrown) => thrown);
    seen.push({ ...error, isDeclined: error instanceof Declined });
    await ask("sure", SURE);
  });
  await resume();
  expect(seen).toEqual([1, 2].map(() => ({ name: "Error", ...expected })));
});

test("an error that nothing catches reaches the caller as it was thrown", async () => {
  const error = new Declined("No.");
  const graph = graphOf(({ step }) => step("pay", () => Promise.reject(error)));
  await expect(graph.run({}, { store: createMemoryStore() })).rejects.toBe(error);
});

test("a signal that comes after its deadline is not received, though no resume lay between", async () => {
  const DAY = 86_400_000;
  const { store, advance } = testClock();
  const graph = graphOf(async ({ receive }) => ({
    got: (await receive("paid", "bank", { timeoutMs: 2 * DAY })) ?? "expired",
  }));
  await graph.start({}, { store, runId: "r" }).outcome;
  advance(9 * DAY);
  await store.send("r", "bank", "paid");
  expect(await graph.resume("r", { store })).toEqual({ got: "expired" });
});

test.each([undefined, false])("a fork with asksFirst %s asks again for an approved payment", async (asksFirst) => {
  let payments = 0;
  const pay = tool({ name: "pay", description: "", needsApproval: true, run: () => ++payments });
  const store = createMemoryStore();
  const agent = new Agent({
    provider: new MockProvider([callTool("pay")], { fallback: "Paid." }),
    tools: [pay],
    store,
  });
  await agent.run("Pay.", { runId: "r", onWait: () => true });
  const fork = await store.forkRun("r", { at: "turn-1/tool-1", asksFirst });
  expect([(await agent.resumeRun(fork).outcome).status, payments]).toEqual(["paused", 1]);
  expect((await store.listRuns()).map(({ isFork }) => isFork)).toEqual([true, undefined]);
});

test("a tool that only reads needs no approval in a fork, unless it always does", async () => {
  const store = createMemoryStore();
  const tools = [
    tool({ name: "look", description: "", readOnly: true, run: () => 1 }),
    tool({ name: "peek", description: "", readOnly: true, needsApproval: true, run: () => 2 }),
  ];
  const provider = new MockProvider(
    ({ history }) => [callTool("look"), callTool("peek"), "Done."][history.length >> 1],
  );
  const agent = new Agent({ provider, tools, store });
  await agent.run("Go.", { runId: "r", onWait: () => true });
  const fork = await store.forkRun("r", { at: "turn-1/tool-1" });
  expect(await agent.resumeRun(fork).outcome).toMatchObject({ waits: [{ name: "peek" }] });
});

test.each([undefined, createMemoryStore()])(
  "a run with an owner neither reads nor writes the agent's history",
  async (store) => {
    const provider = new MockProvider(() => "Noted.");
    const agent = new Agent({ provider, store });
    await agent.run("Mine.");
    for (const owner of ["ann", "bob"]) await agent.run(`I am ${owner}.`, { owner });
    expect([lines(provider.calls.at(-1).history), agent.history.length]).toEqual([["user: I am bob."], 2]);
  },
);

test.each([
  ["a question", ({ ask }) => ask("sure", { ...SURE, options: ["yes"] })],
  ["a timer", ({ sleep }) => sleep("nap", 3_600_000)],
  ["a signal", ({ receive }) => receive("paid", "bank")],
])("crashTest finds an effect outside a step before %s, and names the remedy", async (_, pause) => {
  const mail = simple("mail", (context) => (context.deps.push("mail"), pause(context)));
  const program = () => new Agent({ provider: new MockProvider([callTool("mail"), "Sent."]), tools: [mail] });
  const { problems } = await crashTest({
    world: () => [],
    program,
    input: "Go.",
    observe: (world) => world,
    send: () => 1,
  });
  expect(problems[0]).toMatchObject({
    kind: "repeated_effect",
    detail: expect.stringContaining('await context.step("name"'),
  });
});

test("a race against a slow timer that is no step has the same winner", async () => {
  const seen = [];
  const resume = await pausedIn(async ({ step, ask }) => {
    const winner = await Promise.race([step("quote", () => after(900, "air")), after(700, "sea")]);
    await step("book", () => null);
    await ask("sure", SURE);
    await step("pay", () => seen.push(winner));
  });
  expect([(await resume()).status, seen]).toEqual(["done", ["sea"]]);
});
