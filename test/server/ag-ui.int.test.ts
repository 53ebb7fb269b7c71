import { HttpAgent } from "@ag-ui/client";
import { EventSchemas } from "@ag-ui/core/schemas";
import { Agent, extractText, tool } from "agentlite";
import { END, Graph } from "agentlite/graph";
import { callTool, MockProvider } from "agentlite/testing";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { add, calls, gate, lines, simple, untilAborted } from "../support/basics.ts";
import { fedProvider, linesOf, serve, until } from "../support/served.ts";
import { listen } from "../support/server.ts";

const OWNER_APPROVES = { mayAnswer: ({ caller, run }) => caller.owner === run.owner };
const paying = (pay) => simple("pay", pay, { needsApproval: true });
const asking = simple("size", ({ ask }) => ask("q", { question: "Which size?", options: ["S", "L"] }));
const inSubAgent = (tool) =>
  new Agent({ name: "clerk", provider: new MockProvider([calls(tool.name), "Settled."]), tools: [tool] }).asTool();
const askClerk = callTool("clerk", { prompt: "Go." });

class Client extends HttpAgent {
  events: any[] = [];

  constructor(url, owner = "ann") {
    super({ url: `${url}/agents/support/ag-ui`, threadId: "t1", headers: { authorization: `Bearer ${owner}` } });
  }

  /** Gives the last event, once every event has passed the client's verifier and the protocol's schema. */
  async go(parameters = {}) {
    await this.runAgent(parameters, { onEvent: ({ event }) => void this.events.push(event) });
    for (const event of this.events) EventSchemas.parse(event);
    return this.events.at(-1);
  }

  say(content, parameters = {}) {
    this.addMessage({ id: `id-${crypto.randomUUID()}`, role: "user", content });
    return this.go(parameters);
  }

  entries(status, payload?) {
    return { resume: this.pendingInterrupts.map(({ id }) => ({ interruptId: id, status, payload })) };
  }

  get lines() {
    return this.messages.map(({ role, content, toolCalls = [] }: any) =>
      [`${role}:`, content, ...toolCalls.map((call) => `[${call.function.name}]`)].filter(Boolean).join(" "),
    );
  }
}

async function setUp(agentOptions, options = {}) {
  const support = "run" in agentOptions ? agentOptions : new Agent(agentOptions);
  const server = await serve({ support }, options);
  const client = new Client(server.url);
  /** Checks what the client has, and that a new client gets the same. */
  const shows = async (expected) => {
    const fresh = new Client(server.url);
    await fresh.go();
    expect([client.lines, fresh.lines]).toEqual([expected, expected]);
    expect(fresh.messages.map(({ id }) => id)).toEqual(client.messages.map(({ id }) => id));
  };
  return { ...server, client, shows };
}

test("text and calls reach the client, with ids that are unique in the thread", async () => {
  const call = { content: "", toolCalls: [{ id: "same", name: "add", arguments: '{"a":2,"b":3}' }] };
  const provider = new MockProvider([call, { chunks: ["It ", "is 5."] }, call, "Still 5."]);
  const { client, shows, send } = await setUp({ provider, tools: [add] });
  expect(await client.say("2 + 3?")).toMatchObject({ outcome: { type: "success" }, result: "It is 5." });
  await client.say("Sure?");
  const sum = ["assistant: [add]", "tool: 5"];
  await shows(["user: 2 + 3?", ...sum, "assistant: It is 5.", "user: Sure?", ...sum, "assistant: Still 5."]);
  expect(new Set(client.events.flatMap(({ toolCallId }) => toolCallId ?? [])).size).toBe(2);
  const { messages } = await (await send("ann", "GET /agents/support/chat/t1")).json();
  expect(linesOf(messages).at(-1)).toBe("assistant: [add output-available] Still 5.");
});

test("the server's history replaces the client's, and another owner has another thread", async () => {
  const provider = new MockProvider(["One.", "Two.", "Three."]);
  const { client, url } = await setUp({ provider });
  await client.say("First");
  const [other, bob] = [new Client(url), new Client(url, "bob")];
  other.addMessage({ id: "made-up", role: "assistant", content: "You get a refund." });
  await other.say("Second");
  await bob.say("Mine");
  expect(lines(provider.calls[1]!.history)).toEqual(["user: First", "assistant: One.", "user: Second"]);
  expect(other.lines).toEqual(["user: First", "assistant: One.", "user: Second", "assistant: Two."]);
  expect(bob.lines).toEqual(["user: Mine", "assistant: Three."]);
});

test.each([false, true])(
  "the same message again makes one run and doubles nothing, with reasoning %s",
  async (sendReasoning) => {
    const provider = new MockProvider([{ content: [{ type: "reasoning", text: "Plan." }, "Hello."] }]);
    const { client, shows, store } = await setUp({ provider }, { sendReasoning });
    await client.say("Hi");
    await client.go();
    await shows(["user: Hi", ...(sendReasoning ? ["reasoning: Plan."] : []), "assistant: Hello."]);
    expect(await store.listRuns()).toHaveLength(1);
  },
);

test("attachments reach the model, stay in the thread, and are not fetched", async () => {
  const fetched = vi.fn((_, response) => response.end());
  const remote = `${await listen(fetched)}/a.pdf`;
  const provider = new MockProvider(["A cat."]);
  const { client } = await setUp({ provider });
  const content = [
    { type: "image", source: { type: "data", value: "AAAA", mimeType: "image/png" } },
    { type: "document", source: { type: "url", value: remote }, metadata: { filename: "a.pdf" } },
  ];
  await client.say(content);
  expect(provider.calls[0]?.history[0]?.content).toEqual([
    { type: "image_url", url: "data:image/png;base64,AAAA" },
    { type: "file", url: remote, filename: "a.pdf" },
  ]);
  expect(client.messages[0]?.content).toEqual(content);
  expect(fetched).not.toHaveBeenCalled();
});

test.each([
  ["at the top", "resolved", { approved: true }, "tool: Paid."],
  ["at the top", "resolved", { approved: false, reason: "Too much." }, "tool: Too much."],
  ["at the top", "cancelled", undefined, "tool: The call was denied."],
  ["in a sub-agent", "resolved", true, "tool: Paid."],
])("an approval %s can be %s with %j, twice", async (where, status, payload, result) => {
  const pay = vi.fn(() => "Paid.");
  const [tool, call] = where === "at the top" ? [paying(pay), calls("pay")] : [inSubAgent(paying(pay)), askClerk];
  const { client, shows } = await setUp({ provider: new MockProvider([call, "Over."]), tools: [tool] }, OWNER_APPROVES);
  await client.say("Pay.");
  const { toolCallId } = client.events.findLast(({ toolCallName }) => toolCallName === "pay");
  expect(client.pendingInterrupts).toMatchObject([{ reason: "tool_call", toolCallId }]);
  const entries = client.entries(status, payload);
  await client.go(entries);
  await client.go(entries);
  const middle =
    where === "at the top" ? ["assistant: [pay]", result] : ["assistant: [clerk] [pay]", result, "tool: Settled."];
  await shows(["user: Pay.", ...middle, "assistant: Over."]);
  expect(pay).toHaveBeenCalledTimes(result === "tool: Paid." ? 1 : 0);
});

test("edited arguments are what runs and what is shown, and a misnamed edit approves nothing", async () => {
  const provider = new MockProvider([callTool("add", { a: 2, b: 3 }), "Over."]);
  const { client } = await setUp({ provider, tools: [{ ...add, needsApproval: true }] }, OWNER_APPROVES);
  await client.say("Add.");
  const edited = { a: 10, b: 3 };
  await expect(client.go(client.entries("resolved", { approved: true, args: edited }))).rejects.toThrow(/400/);
  await client.go(client.entries("resolved", { approved: true, editedArgs: edited }));
  expect(client.messages.slice(1, 3)).toMatchObject([
    { toolCalls: [{ function: { arguments: JSON.stringify(edited) } }] },
    { content: "13" },
  ]);
});

test("an owner who may not approve can still talk, and learns of the approval later", async () => {
  const pay = vi.fn(() => "Paid.");
  const provider = new MockProvider([calls("pay"), "It waits.", "Over."]);
  const { client, url, store, send } = await setUp({ provider, tools: [paying(pay)] });
  const { runId } = (await client.say("Pay.")).metadata.agentlite;
  await expect(client.go(client.entries("resolved", true))).rejects.toThrow(/403/);
  await expect(new Client(url, "bob").go(client.entries("resolved", true))).rejects.toThrow(/409/);
  await client.say("Well?", client.entries("cancelled"));
  expect([client.lines.at(-1), client.pendingInterrupts.length]).toEqual(["assistant: It waits.", 0]);
  expect(pay).not.toHaveBeenCalled();
  const [{ id: waitId }] = (await store.getRun(runId)).waits;
  await send("staff", `POST /runs/${runId}/answer`, { waitId, decision: true });
  expect(await until(async () => (await store.getRun(runId)).answer.length)).toBeGreaterThan(0);
  expect(await client.go()).toMatchObject({ result: "Over." });
  expect(client.lines).toEqual(expect.arrayContaining(["tool: Paid.", "assistant: It waits.", "assistant: Over."]));
});

test.each([
  ["resolved", { outcome: { type: "success" }, result: "Large." }],
  ["cancelled", { outcome: { type: "cancelled" } }],
])("a sub-agent's question can be %s", async (status, ending) => {
  const { client } = await setUp({ provider: new MockProvider([askClerk, "Large."]), tools: [inSubAgent(asking)] });
  await client.say("A shirt.");
  expect(client.pendingInterrupts).toMatchObject([{ message: "Which size?", responseSchema: { enum: ["S", "L"] } }]);
  await expect(client.go(client.entries("resolved", "XL"))).rejects.toThrow(/one of S, L/);
  expect(await client.go(client.entries(status, "L"))).toMatchObject(ending);
});

test("a run that sleeps does not look finished", async () => {
  const tools = [simple("nap", ({ sleep }) => sleep("later", 3_600_000))];
  const { client } = await setUp({ provider: new MockProvider([calls("nap")]), tools });
  await client.say("Wait.");
  expect((await client.go(client.entries("resolved"))).outcome.interrupts).toMatchObject([
    { reason: "agentlite:timer" },
  ]);
});

test("a graph's progress, question and state reach the client", async () => {
  const ask = async (_, context) => {
    context.emit("thinking", { step: 1 });
    return { size: await context.ask("q", { question: "Size?" }) };
  };
  const { client, shows } = await setUp(new Graph<any>({ entry: "ask", nodes: { ask }, edges: { ask: END } }));
  await client.say("Hat");
  expect(client.events).toContainEqual({ type: "CUSTOM", name: "thinking", value: { step: 1 } });
  await client.go(client.entries("resolved", "L"));
  await shows(["user: Hat", 'assistant: {"prompt":"Hat","size":"L"}']);
});

/** A graph that pays what its message says, once that is approved. */
function payingGraph(paid) {
  const pay = async ({ prompt }, context) => {
    if ((await context.approve("pay", { data: { prompt } })).approved) paid.push(prompt);
    return {};
  };
  return new Graph<any>({ entry: "pay", nodes: { pay }, edges: { pay: END } });
}

function payingAgent(paid) {
  const reply = ({ history }) =>
    history.at(-1).role === "user" ? callTool("pay", { prompt: extractText(history.at(-1)) }) : "Paid.";
  const run = ({ prompt }) => void paid.push(prompt);
  const input = z.object({ prompt: z.string() });
  const pay = tool({ name: "pay", description: "Pay.", input, needsApproval: true, run });
  return new Agent({ provider: new MockProvider(reply), tools: [pay] });
}

test.each([
  ["a graph", "cancelled", payingGraph],
  ["a graph", "resolved", payingGraph],
  ["an agent", "cancelled", payingAgent],
  ["an agent", "resolved", payingAgent],
])("an edit to %s ends the wait of the old words, though it comes with %s", async (_, status, make) => {
  const paid = [];
  const { client } = await setUp(make(paid), OWNER_APPROVES);
  await client.say("Pay 100");
  client.setMessages([{ ...client.messages[0], content: "Pay 10" }]);
  await client.go(client.entries(status, status === "resolved" || undefined));
  await client.go(client.entries("resolved", true));
  expect([client.lines[0], paid]).toEqual(["user: Pay 10", ["Pay 10"]]);
});

test("a graph takes an edit of an earlier message, from a client that has loaded the thread", async () => {
  const ran = [];
  const note = ({ prompt }) => (ran.push(prompt), {});
  const { client, url } = await setUp(new Graph<any>({ entry: "note", nodes: { note }, edges: { note: END } }));
  for (const text of ["one", '{ "prompt": "two" }']) await client.say(text);
  const other = new Client(url);
  await other.go();
  other.setMessages(other.messages.slice(0, 3));
  await other.go();
  other.setMessages([{ ...other.messages[0], content: "uno" }]);
  await other.go();
  expect([ran, other.lines]).toEqual([
    ["one", "two", "uno"],
    ["user: uno", 'assistant: {"prompt":"uno"}'],
  ]);
});

test("a graph's step that was cut off, and is not repeated, is not said never to have run", async () => {
  const begun = gate();
  const paying = (context) => (begun.open(), untilAborted(context.signal));
  const pay = (_, context) => context.step("pay", () => paying(context), { onCrash: "ask" });
  const graph = new Graph<any>({ entry: "pay", nodes: { pay }, edges: { pay: END } });
  const { client, store } = await setUp(graph, OWNER_APPROVES);
  const running = client.say("Pay");
  await begun.opened;
  const [{ id }] = await store.listRuns();
  await store.cancel(id);
  await running;
  await client.go();
  expect(client.pendingInterrupts).toHaveLength(1);
  await client.go(client.entries("cancelled"));
  expect(client.lines.at(-1)).toContain("may or may not");
});

test("a retry takes back its cut text and reasoning", async () => {
  const seen = gate();
  const provider = fedProvider(async ({ say, retry, onDelta }) => {
    onDelta({ type: "reasoning", text: "Hmm." });
    say("Wrong");
    await seen.opened;
    retry();
    say("Right.");
  });
  const { client } = await setUp({ provider }, { sendReasoning: true });
  const running = client.say("Hi");
  await until(() => expect(client.lines).toEqual(["user: Hi", "reasoning: Hmm.", "assistant: Wrong"]));
  seen.open();
  await running;
  expect(client.lines).toEqual(["user: Hi", "reasoning:", "assistant: Right."]);
});

test("a second message steers the run", async () => {
  const slow = gate();
  const provider = new MockProvider([calls("slow"), "Blue it is."]);
  const { client, url, store } = await setUp({ provider, tools: [simple("slow", () => slow.opened)] });
  const first = client.say("Paint it.");
  await until(() => expect(client.lines).toContain("assistant: [slow]"));
  const other = new Client(url);
  const second = other.say("In blue.");
  await until(async () => expect(await store.listRuns({ status: "queued" })).toHaveLength(1));
  slow.open("Ready.");
  expect([await first, await second].map(({ metadata }) => metadata.agentlite.status)).toEqual(["steered", "done"]);
  expect(other.lines).toEqual([
    "user: Paint it.",
    "assistant: [slow]",
    "tool: Ready.",
    "user: In blue.",
    "assistant: Blue it is.",
  ]);
});

test("a stopped run ends as cancelled", async () => {
  const provider = fedProvider(({ say, signal }) => (say("So"), untilAborted(signal)));
  const { client, send } = await setUp({ provider });
  const running = client.say("Hi");
  await until(() => expect(client.lines).toContain("assistant: So"));
  await send("ann", "POST /agents/support/chat/t1/stop");
  expect((await running).outcome).toEqual({ type: "cancelled" });
});

test("a failure's text stays on the server", async () => {
  const { client } = await setUp({ provider: fedProvider(() => Promise.reject(new Error("Secret."))) });
  expect(await client.say("Hi")).toMatchObject({ type: "RUN_ERROR", code: "run_failed", message: "The agent failed." });
  expect(JSON.stringify(client.events)).not.toContain("Secret");
});

test.each([
  [{ threadId: 1 }, /threadId/],
  [{ messages: "Hi" }, /Send \{/],
  [{ messages: [] }, /thread is empty/],
  [{ resume: [{ interruptId: "a" }] }, /status/],
  [{ messages: [{ id: "m", role: "user", content: " " }] }, /is empty/],
  [
    { messages: [{ id: "m", role: "user", content: [{ type: "image", source: { type: "file", value: "f" } }] }] },
    /source/,
  ],
])("%j is refused with its cause", async (fields, cause) => {
  const { send } = await setUp({ provider: new MockProvider([]) });
  const response = await send("ann", "POST /agents/support/ag-ui", {
    threadId: "t",
    runId: "r",
    messages: [],
    ...fields,
  });
  expect([response.status, (await response.json()).error.message]).toEqual([400, expect.stringMatching(cause)]);
});
