import { Agent, ConfigError, createMemoryStore, type Store, tool } from "agentlite";
import { END, Graph } from "agentlite/graph";
import { Team } from "agentlite/supervisor";
import { callTool, MockProvider, type MockReply } from "agentlite/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { reportRecording, reportRun, toText } from "../../src/ui/report/internal.ts";
import { formatRecording, recordRun } from "../../src/testing/recording.ts";
import { Observer } from "./observer.ts";
import { itemAt, itemsOf, received, shown } from "./support.ts";

const runId = "r";
const input = z.object({});
const pay = tool({ name: "pay", description: "Pays.", input, needsApproval: true, run: () => "Paid." });
const look = tool({ name: "look", description: "Looks.", input, run: () => "Seen. ".repeat(50) });
const calls = (...names: string[]) => ({ toolCalls: names.map((name) => ({ name })) });
const agentWith = (replies: MockReply[], options = {}) =>
  new Agent({ provider: new MockProvider(replies), tools: [pay, look], ...options });

async function reportOf(run: (options: { store: Store; runId: string }) => { outcome: Promise<unknown> }) {
  const store = createMemoryStore();
  await run({ store, runId }).outcome;
  return reportRun(store, runId);
}

function delegatingTo(...helpers: Agent[]) {
  const ask = tool({
    name: "ask",
    description: "Asks.",
    input,
    async run(_, context) {
      for (const helper of helpers) await helper.start("Help", context).outcome;
      return "Asked.";
    },
  });
  return agentWith([callTool("ask"), "Done."], { tools: [ask] });
}

async function expectRequestsShown(store: Store, provider: MockProvider, prefix = "") {
  const report = await reportRun(store, runId);
  const steps = itemsOf(report.root).filter(({ kind, key }) => kind === "model" && key.startsWith(prefix));
  expect(steps.map(({ key }) => shown(report, key))).toEqual(provider.calls.map((call) => received(call)));
}

test("a paused run says who asks for what, and how to answer", async () => {
  const store = createMemoryStore();
  await delegatingTo(agentWith([callTool("pay")], { name: "clerk" })).start("Hi", { store, runId: "it's" }).outcome;
  const { waits, next } = await reportRun(store, "it's");
  const id = "turn-1/tool-1/agent-1/turn-1/approval-1";
  expect(waits).toEqual([{ id, kind: "approval", name: "pay", arguments: {}, agent: "clerk" }]);
  const approve = `agentlite approve 'it'\\''s' ${id}`;
  expect(next.map(({ command }) => command)).toEqual([approve, `${approve} --deny`]);
});

test("after a handoff it is the new agent that asks, in that run and in the session's next", async () => {
  const store = createMemoryStore();
  const billing = agentWith([callTool("pay"), "Paid.", callTool("pay")], { name: "billing" });
  const front = agentWith([callTool("transfer_to_billing")], { name: "front", handoffs: [billing] });
  const start = (id) => front.start("Hi", { store, runId: id, session: "s" }).outcome;
  await start("first");
  const [wait] = (await reportRun(store, "first")).waits;
  await store.decide("first", wait!.id, true);
  await start("first");
  await start("second");
  expect([wait, ...(await reportRun(store, "second")).waits]).toMatchObject([
    { agent: "billing" },
    { agent: "billing" },
  ]);
});

test("a turn whose crashed call waits for a person is paused, and not crashed", async () => {
  const store = createMemoryStore();
  const send = tool({ name: "send", description: "Sends.", input, onCrash: "ask", run: () => "Sent." });
  const agent = agentWith([callTool("send")], { tools: [send] });
  await agent.start("Hi", { store: new Observer().newProcess(store, 5), runId }).outcome;
  await agent.start("Hi", { store, runId }).outcome;
  const report = await reportRun(store, runId);
  expect(["turn-1", "turn-1/tool-1"].map((key) => itemAt(report, key)?.status)).toEqual(["paused", "crashed"]);
});

test("a sub-agent whose reply was cut off has stopped, though a crash kept that from being stored", async () => {
  const store = createMemoryStore();
  const agent = delegatingTo(agentWith([{ content: "Half of", finish: "length" }]));
  await agent.start("Hi", { store: new Observer().newProcess(store, 8), runId }).outcome;
  await agent.start("Hi", { store, runId }).outcome;
  expect((await store.backend.entries(runId)).map(({ type }) => type)).not.toContain("nested_ended");
  expect(itemAt(await reportRun(store, runId), "turn-1/tool-1/agent-1")?.status).toBe("stopped");
});

test.each([
  ["stopped", "before", 3],
  ["crashed", "after", 4],
])("a stopped sub-agent is shown as %s if its resume dies %s a new step of it begins", async (status, _, deathAt) => {
  const store = createMemoryStore();
  const agent = delegatingTo(agentWith([callTool("look"), "Seen."]));
  await agent.start("Hi", { store, runId, budget: { maxModelCalls: 2 } }).outcome;
  const budget = { maxModelCalls: 9 };
  await agent.start("Hi", { store: new Observer().newProcess(store, deathAt), runId, budget }).outcome;
  const report = await reportRun(store, runId);
  expect(itemAt(report, "turn-1/tool-1")?.status).toBe("crashed");
  expect(itemAt(report, "turn-1/tool-1/agent-1")?.status).toBe(status);
});

test.each([
  ["failed", () => agentWith([new Error("Down")]), "Down"],
  ["failed", () => agentWith(["x"], { output: z.object({}), maxOutputRetries: 0 }), "output schema"],
  ["stopped", () => agentWith([callTool("look")], { maxIterations: 1 }), "maxIterations"],
])("a sub-agent that %s shows on each ancestor, though its caller went on (%#)", async (status, helper, error) => {
  const report = await reportOf((options) => delegatingTo(helper()).start("Hi", options));
  expect(itemAt(report, "turn-1/tool-1/agent-1")).toMatchObject({ status, error: expect.stringContaining(error) });
  for (const key of ["", "turn-1", "turn-1/tool-1"])
    expect(itemAt(report, key)).toMatchObject({ status: "done", problem: status });
  expect(report.firstProblem).toMatch(/^turn-1\/tool-1\/agent-1/);
});

test.each([
  ["failed", new Error("Down"), "agent__collect"],
  [
    "cancelled",
    ({ signal }) => new Promise<string>((_, reject) => signal.addEventListener("abort", reject)),
    "agent__cancel",
  ],
])("a member of a team that %s says so", async (status, reply, name) => {
  const member = new MockProvider();
  const asked = new Promise<void>((resolve) =>
    member.queue(() => {
      resolve();
      return reply;
    }),
  );
  const end = () => asked.then(() => callTool(name, { id: "a1" }));
  const spawn = callTool("agent__spawn", { agent: "member", prompt: "Work" });
  const provider = new MockProvider([spawn, end], { fallback: "Done." });
  const report = await reportOf((options) =>
    new Team({ provider, agents: { member: { provider: member } } }).start("Hi", options),
  );
  expect([itemAt(report, "child-a1")?.status, itemAt(report, "child-a1/agent-1")?.status]).toEqual([status, status]);
  expect(report.root).toMatchObject({ status: "done", problem: expect.any(String) });
});

test("a denied approval is shown as denied", async () => {
  const agent = agentWith([callTool("pay"), "Not paid."]);
  const report = await reportOf((options) => agent.start("Hi", { ...options, onWait: () => false }));
  expect([report.root.problem, report.firstProblem]).toEqual(["denied", "turn-1/approval-1"]);
  expect(toText(report)).toContain("approval-1  [denied]");
});

test("the model call that failed the run is failed, with its error", async () => {
  const agent = agentWith([new ConfigError("invalid_option", "No key")]);
  const report = await reportOf((options) => agent.start("Hi", options));
  expect(itemAt(report, "turn-1/model")).toMatchObject({ status: "failed", error: "No key" });
  expect(report.next).toEqual([{ label: "Resume", command: "agentlite resume r --module FILE" }]);
});

test("the command that answers a worker's run needs only the store", async () => {
  const metadata = { agentlite: { submitted: "support" } };
  const report = await reportOf((options) => agentWith([callTool("pay")]).start("Hi", { ...options, metadata }));
  expect(report.next[0]?.command).toBe("agentlite approve r turn-1/approval-1");
});

test("a reply that was cut off is kept", async () => {
  const report = await reportOf((options) =>
    agentWith([{ content: "Half of", finish: "length" }]).start("Hi", options),
  );
  expect(itemAt(report, "turn-1/model")?.reply).toMatchObject({ content: [{ text: "Half of" }], finish: "length" });
  expect(toText(report)).toContain("It had said: Half of");
});

test("the recording of a stopped run is stopped, whether or not it says how it ended", async () => {
  const store = createMemoryStore();
  await agentWith([callTool("look")], { maxIterations: 1 }).start("Hi", { store, runId }).outcome;
  const run = await recordRun(store, runId);
  const reports = [run, { ...run, ending: undefined }].map((each) => reportRecording(formatRecording([each]), "a"));
  expect(reports.map(({ root, ending }) => [root.status, ending.length])).toEqual([
    ["stopped", 1],
    ["stopped", 0],
  ]);
});

test("only the edges that were taken are marked", async () => {
  const node = () => ({ n: 1 });
  const graph = new Graph<{ n?: number }>({
    entry: "a",
    nodes: { a: node, b: node, c: node, d: node },
    edges: {
      a: ["b", "c"],
      b: { route: () => "stop", to: { stop: END, on: "d" } },
      c: { route: () => "two", to: { one: "d", two: "d" } },
      d: END,
    },
  });
  const { root } = await reportOf((options) => graph.start({}, options));
  const untaken = root.graph!.links.filter(({ isTaken }) => !isTaken);
  expect(untaken.map(({ label }) => label)).toEqual(["on", "one"]);
  expect(root.summary).toBe('{} → {"n":1}');
});

test("a sub-agent has its answer on its row", async () => {
  const report = await reportOf((options) => delegatingTo(agentWith(["It is 5."])).start("Hi", options));
  expect(itemAt(report, "turn-1/tool-1/agent-1")).toMatchObject({ value: "It is 5.", summary: "Help → It is 5." });
});

test.each([
  ["parallel calls with approvals", {}],
  ["tools as text", { toolMode: "text", settings: { toolChoice: "required" } }],
  ["a forced call", { settings: { toolChoice: "required", temperature: 0 } }],
  ["compaction", { maxHistory: 5 }],
] as const)("the requests are those that were sent: %s", async (_, options) => {
  const store = createMemoryStore();
  const replies = [calls("pay", "look", "pay"), calls("look"), calls("look"), "Done."];
  const provider = new MockProvider(({ history }) =>
    JSON.stringify(history).includes("Summarise") ? "A summary." : replies.shift()!,
  );
  const agent = new Agent({ provider, tools: [pay, look], systemPrompt: "Be kind.", ...options });
  const history = [{ role: "user", content: [{ type: "text", text: "Earlier" }] }] as const;
  await agent.start("Hi", { store, runId, history }).outcome;
  await agent.resume(runId, { store, decisions: { "turn-1/approval-1": true, "turn-1/approval-3": false } });
  await expectRequestsShown(store, provider);
});

test("after a handoff, the request has the other agent's prompt and tools", async () => {
  const store = createMemoryStore();
  const provider = new MockProvider([({ tools }) => callTool(tools.at(-1)!.name), "Done."]);
  const other = new Agent({ name: "other", provider });
  const agent = new Agent({ provider, systemPrompt: "Sort.", tools: [look], handoffs: [other] });
  await agent.run("Hi", { store, runId });
  await expectRequestsShown(store, provider);
});

test("a run that comes back shows the request with what was said meanwhile", async () => {
  const store = createMemoryStore();
  const provider = new MockProvider([calls("pay", "look"), "Still waiting.", "Paid."]);
  const agent = new Agent({ provider, tools: [pay, look] });
  await agent.start("Pay", { store, runId, session: "s" }).outcome;
  await agent.start("Any news?", { store, session: "s", whenBusy: "steer" }).outcome;
  await agent.resume(runId, { store, decisions: { "turn-1/approval-1": true } });
  const report = await reportRun(store, runId);
  const requests = ["turn-1/model", "turn-2/model"].map((key) => shown(report, key));
  expect(requests).toEqual([received(provider.calls[0]!), received(provider.calls[2]!)]);
});

test("a nested run's history is found among the runs before it, or said to be missing", async () => {
  const provider = new MockProvider([callTool("look"), "One.", "Two."]);
  const helper = new Agent({ provider, tools: [look] });
  const elsewhere = [{ role: "user", content: [{ type: "text", text: "Earlier" }] }] as const;
  const graph = new Graph<object>({
    entry: "a",
    nodes: {
      async a(_, context) {
        const first = helper.start("First", { ...context, history: [] });
        await first.outcome;
        await helper.run("Second", { ...context, history: first.history });
        await agentWith(["Three."]).run("Third", { ...context, history: elsewhere });
      },
    },
    edges: { a: END },
  });
  const report = await reportOf((options) => graph.start({}, options));
  expect(shown(report, "a:1/agent-2/turn-1/model")).toEqual(received(provider.calls[2]!));
  expect(shown(report, "a:1/agent-3/turn-1/model").notes).toEqual([expect.stringContaining("Messages missing: 1")]);
});
