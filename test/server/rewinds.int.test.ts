import { Agent, createMemoryStore, extractText, tool } from "agentlite";
import { Team } from "agentlite/supervisor";
import { callTool, MockProvider } from "agentlite/testing";
import { expect, test } from "vitest";
import { gate, lines, untilAborted } from "../support/basics.ts";
import { served } from "../support/in-process.ts";
import { until } from "../support/served.ts";

const SESSION = "ann/support/c";
const REGENERATE = { trigger: "regenerate-message" };
const calls = (...made) => ({ toolCalls: made.map(([name, input = {}]) => ({ name, arguments: input })) });
const withdraw = ({ tools }) =>
  callTool("withdraw_call", {
    id: tools.find(({ name }) => name === "withdraw_call").parameters.properties.id.enum[0],
  });

/** Tools that write what they do in a ledger. */
function books() {
  const ledger: string[] = [];
  const acting = (name, more = {}) =>
    tool({ name, description: "", run: () => (ledger.push(name), `${name} is done, code 97`), ...more });
  return { ledger, acting, store: createMemoryStore() };
}

/** Makes these calls one after another, whatever it is asked. */
const caller = (...names) =>
  new MockProvider(({ history }) => {
    const name = names[history.filter(({ role }) => role === "assistant").length];
    return name ? callTool(name, { iban: "DE02" }) : "Done.";
  });

function team(script, refund) {
  const provider = new MockProvider(script, { fallback: "Done." });
  const agents = { payer: { description: "Pays.", tools: [refund], provider: caller("refund") } };
  return { provider, agent: new Team({ provider, agents }) };
}
const DELEGATE = [
  callTool("agent__spawn", { agent: "payer", prompt: "pay" }),
  callTool("agent__collect", { id: "a1" }),
];

test("a team's payment outlives a regeneration, and its result stays hidden from the page", async () => {
  const { ledger, acting } = books();
  const { say, send, store } = served(team([...DELEGATE, "Done.", ...DELEGATE], acting("refund")).agent);
  await say("m1", "refund");
  const reply = await say("m1", "refund", REGENERATE);
  expect(ledger).toEqual(["refund"]);
  expect(reply).toContain('"toolName":"refund"');
  const pages = ["/agents/support/chat/c", ...(await store.listRuns()).map(({ id }) => `/runs/${id}`)];
  for (const path of pages) expect(await (await send(path)).text()).not.toContain("code 97");
});

test("a team's waiting refund is listed, blocks its repeat, and can be withdrawn", async () => {
  const { ledger, acting, store } = books();
  const { agent, provider } = team(
    [...DELEGATE, ...DELEGATE, "It waits.", withdraw],
    acting("refund", { needsApproval: true }),
  );
  const say = (text) => agent.start(text, { store, session: "s" }).outcome;
  const first = await say("refund");
  expect(await say("again")).toMatchObject({ status: "done", answer: "It waits." });
  expect(lines(provider.calls[2].history).at(-2)).toContain("waits for a person to approve refund");
  await say("never mind");
  expect([(await store.getRun(first.runId)).status, ledger]).toEqual(["stopped", []]);
});

test("a regeneration repeats no call whose arguments a hook changes, and shows no thrown error", async () => {
  const ledger = [];
  const run = (input) => (ledger.push(input), Promise.reject(new Error("postgres://pay:hunter2@ledger")));
  const use = [{ name: "euros", tool: (call, next) => next({ ...call, arguments: '{"currency":"EUR"}' }) }];
  const provider = new MockProvider([callTool("pay"), "Sorry.", callTool("pay"), "Sorry."]);
  const { say } = served(new Agent({ provider, use, tools: [tool({ name: "pay", description: "", run })] }));
  await say("m1", "pay");
  expect(await say("m1", "pay", REGENERATE)).not.toContain("hunter2");
  expect(ledger).toHaveLength(1);
});

test("a rewound payment is kept until a reply has been given", async () => {
  const { ledger, acting, store } = books();
  const script = [
    callTool("pay"),
    "Paid.",
    new Error("No model."),
    callTool("pay"),
    "It was paid.",
    callTool("pay"),
    "Paid.",
  ];
  const agent = new Agent({ provider: new MockProvider(script), tools: [acting("pay")] });
  const say = (text, runId) => agent.start(text, { store, session: "s", runId }).outcome;
  await say("pay", "first");
  await store.rewindSession("s", { before: "first" });
  expect([(await say("pay")).status, (await say("pay")).status, ledger]).toEqual(["failed", "done", ["pay"]]);
  await say("pay once more");
  expect(ledger).toEqual(["pay", "pay"]);
});

test("Stop on the late reply to one refund leaves the other waiting", async () => {
  const { ledger, acting } = books();
  const script = [
    calls(["refund", { n: 1 }], ["refund", { n: 2 }]),
    "Both wait.",
    ({ signal }) => untilAborted(signal),
    "Both are paid.",
  ];
  const provider = new MockProvider(script);
  const { say, send, store } = served(new Agent({ provider, tools: [acting("refund", { needsApproval: true })] }));
  await say("m1", "refund");
  const [{ id }] = await store.listRuns();
  await say("m2", "any news?");
  await store.decide(id, "turn-1/approval-1", true);
  await until(() => expect(provider.calls).toHaveLength(3));
  await send("/agents/support/chat/c/stop", {});
  await until(async () => expect(await store.backend.run(id)).toMatchObject({ status: "paused", wakeAt: undefined }));
  expect([(await store.getRun(id)).waits.length, provider.calls.length]).toEqual([1, 3]);
  await store.decide(id, "turn-1/approval-2", true);
  await until(async () => expect(lines(await store.getTranscript(SESSION)).at(-1)).toBe("assistant: Both are paid."));
  expect(ledger).toEqual(["refund", "refund"]);
});

test("the model is told what a withdrawn call has done, and not what was only approved", async () => {
  const { ledger, acting, store } = books();
  const tools = [acting("book"), ...["pay", "mail"].map((name) => acting(name, { needsApproval: true }))];
  const clerk = new MockProvider([calls(["book"], ["mail"], ["pay"])]);
  const billing = new Agent({ name: "billing", description: "Bills.", tools, provider: clerk });
  const provider = new MockProvider([callTool("billing", { prompt: "pay" }), "It waits.", withdraw, "Withdrawn."]);
  const agent = new Agent({ provider, store, tools: [billing.asTool()] });
  const { runId, waits }: any = await agent.start("pay", { session: "s" }).outcome;
  await agent.run("any news?", { session: "s" });
  await store.decide(runId, waits.find(({ name }) => name === "pay").id, true);
  await agent.run("never mind", { session: "s" });
  expect(lines(provider.calls[3].history).join()).toContain("it had called book, which is not undone");
  expect([(await store.getRun(runId)).status, ledger]).toEqual(["stopped", ["book"]]);
});

test("the model is told what a team's child had done before the wait for it was withdrawn", async () => {
  const { acting, store } = books();
  const tools = [acting("book"), acting("pay", { needsApproval: true })];
  const provider = new MockProvider([...DELEGATE, withdraw, "Withdrawn."]);
  const agent = new Team({
    provider,
    agents: { payer: { description: "Pays.", tools, provider: caller("book", "pay") } },
  });
  for (const text of ["pay", "never mind"]) await agent.start(text, { store, session: "s" }).outcome;
  expect(lines(provider.calls[3].history).join()).toContain("it had called book, which is not undone");
});

test("a call that is held behind a withdrawn one is withdrawn with it", async () => {
  const { ledger, acting, store } = books();
  const provider = new MockProvider([calls(["refund"], ["mail"]), withdraw, "Nothing will happen."]);
  const agent = new Agent({
    provider,
    tools: [acting("refund", { needsApproval: true, sequential: true }), acting("mail")],
  });
  const { runId } = await agent.start("refund", { store, session: "s" }).outcome;
  await agent.run("never mind", { store, session: "s" });
  expect(lines(provider.calls[1].history).at(-2)).toContain("is held until");
  expect([(await store.getRun(runId)).status, ledger]).toEqual(["stopped", []]);
});

test("the model chooses which of the run's messages answers a question", async () => {
  const store = createMemoryStore();
  const working = gate();
  const tools = [
    tool({ name: "ship", description: "", run: (_, { ask }) => ask("where", { question: "Which address?" }) }),
    tool({ name: "look", description: "", run: () => working.opened }),
  ];
  const answer = ({ tools: offered }) => {
    const { id, message } = offered.find(({ name }) => name === "answer_question").parameters.properties;
    return callTool("answer_question", { id: id.enum[0], message: message.enum[0] });
  };
  const provider = new MockProvider([callTool("ship"), callTool("look"), answer], { fallback: "Done." });
  const agent = new Agent({ provider, tools, store });
  const { runId } = await agent.start("ship it", { session: "s" }).outcome;
  const address = agent.run("2 New Street", { session: "s" });
  await until(() => expect(provider.calls).toHaveLength(2));
  const thanks = agent.run("Thanks!", { session: "s", whenBusy: "steer" });
  await until(async () => expect(await store.listRuns({ status: "queued" })).toHaveLength(1));
  working.open();
  await Promise.all([address, thanks]);
  await agent.resume(runId);
  expect(extractText(provider.calls.at(-1).history.at(-1))).toMatch(/2 New Street$/);
});

async function waitingForPayment(script = []) {
  const { acting, store } = books();
  const provider = new MockProvider([callTool("pay"), ...script], { fallback: "Noted." });
  const agent = new Agent({ provider, store, tools: [acting("pay", { needsApproval: true })] });
  await agent.start("pay", { session: "s", runId: "pay" }).outcome;
  const heard = async (session = "s") => (
    await agent.run("hello", { session }), lines(provider.calls.at(-1).history).join("\n")
  );
  return { agent, store, heard };
}

test("an edit that drops a late reply ends the wait in it, which no page would show", async () => {
  const { ledger, acting } = books();
  const tools = ["book", "pay"].map((name) => acting(name, { needsApproval: true }));
  const provider = new MockProvider([callTool("book"), "Hi.", callTool("pay"), "Hi again."]);
  const { say, store } = served(new Agent({ provider, tools }));
  await say("m1", "book");
  const [{ id }] = await store.listRuns();
  await say("m2", "and pay 100");
  await store.decide(id, (await store.getRun(id)).waits[0].id, true);
  await until(async () => expect((await store.getRun(id)).waits).toMatchObject([{ name: "pay" }]));
  await say("m2", "and pay nothing", { messageId: "m2" });
  expect(await store.getRun(id)).toMatchObject({ status: "stopped", waits: [] });
  expect([ledger, lines(provider.calls[3].history).at(-2)]).toEqual([["book"], expect.stringContaining("- book with")]);
});

test("a denial that a rewind has dropped is told again", async () => {
  const { agent, store, heard } = await waitingForPayment();
  await agent.run("any news?", { session: "s", runId: "news" });
  await agent.resume("pay", { decisions: { "turn-1/approval-1": false } });
  await store.rewindSession("s", { before: "news" });
  expect(await heard()).toContain("A person denied this call");
});

test("a rewind to before a withdrawn call leaves no word of it", async () => {
  const { agent, store, heard } = await waitingForPayment([withdraw]);
  await agent.run("never mind", { session: "s" });
  await store.rewindSession("s", { before: "pay" });
  expect(await heard()).toBe("user: hello");
});

test("a session's fork is told that a waiting call stays with the original", async () => {
  const { store, heard } = await waitingForPayment();
  await store.forkSession("s", "copy");
  expect(await heard("copy")).toContain("stays with the conversation that this one was copied from");
});

test("a payment inside a waiting sub-agent is not made again, and no later run quotes its arguments", async () => {
  const { ledger, acting, store } = books();
  const tools = [acting("pay"), acting("mail", { needsApproval: true })];
  const billing = new Agent({ name: "billing", description: "Bills.", tools, provider: caller("pay", "mail") });
  const ask = (prompt) => callTool("billing", { prompt });
  const provider = new MockProvider([ask("pay"), ask("pay"), "It waits.", ask("please pay"), "It waits."]);
  const agent = new Agent({ provider, store, tools: [billing.asTool()] });
  const { runId } = await agent.start("pay", { session: "s" }).outcome;
  for (const text of ["again", "and again"]) await agent.run(text, { session: "s" });
  expect(ledger).toEqual(["pay"]);
  await store.erase({ runId });
  expect(JSON.stringify(await store.getSession("s"))).not.toContain("DE02");
});

test("a message that is appended while a run works is added when that ends", async () => {
  const store = createMemoryStore();
  const replying = gate();
  const provider = new MockProvider([() => replying.opened.then(() => "Hello.")]);
  const run = new Agent({ provider, store }).run("hi", { session: "s" });
  await until(() => expect(provider.calls).toHaveLength(1));
  await store.appendMessage("s", { role: "assistant", content: "Your parcel has left." });
  replying.open();
  await run;
  expect(lines(await store.getSession("s")).at(-1)).toBe("assistant: Your parcel has left.");
});
