import { Agent } from "agentlite";
import { END, Graph } from "agentlite/graph";
import { MockProvider } from "agentlite/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { calls, lines, simple } from "../support/basics.ts";
import { APPROVAL, desk } from "../support/desk.ts";
import { served } from "../support/in-process.ts";
import { until } from "../support/served.ts";

const SESSION = "ann/support/c";

/** The refund is paid while another reply is being written, and something is away when its run's turn comes. */
async function paidDuringOutage({ agent, world }, outage, options = {}) {
  const site = served(agent, options);
  await site.say("m1", "refund");
  const [{ id }] = await site.store.listRuns();
  const working = site.say("m2", "work");
  await until(() => expect(world.begun).toEqual(["work"]));
  await site.store.decide(id, APPROVAL, true);
  await until(async () => expect([world.paid.length, (await site.store.getRun(id)).status]).toEqual([1, "queued"]));
  outage.isOn = true;
  world.finish.open();
  await working;
  await until(() => expect(outage.met).toBeGreaterThan(0));
  outage.isOn = false;
  return { ...site, id };
}

function outageOf(value) {
  const outage = {
    isOn: false,
    met: 0,
    read: () => {
      if (!outage.isOn) return value;
      outage.met++;
      throw new Error("The database is away.");
    },
  };
  return outage;
}

test("a run that waits for its turn to tell of a payment outlives an outage of its deps", async () => {
  const outage = outageOf({});
  const { store } = await paidDuringOutage(desk(), outage, { depsFor: outage.read });
  await until(async () => expect(lines(await store.getTranscript(SESSION)).at(-1)).toBe("assistant: Re: news paid"));
});

test("the model hears of a payment whose run fails before it can tell of it", async () => {
  const outage = outageOf("Be brief.");
  const site = desk({ systemPrompt: outage.read });
  const { store, say, id } = await paidDuringOutage(site, outage);
  await until(async () => expect((await store.getRun(id)).status).toBe("failed"));
  await say("m3", "any news?");
  expect(lines(site.provider.calls.at(-1).history).at(-2)).toMatch(/not from the user[^]*paid/);
});

async function steered() {
  const { agent, world } = desk();
  const site = served(agent);
  const first = site.say("m1", "work");
  await until(() => expect(world.begun).toEqual(["work"]));
  const second = site.say("m2", "a secret");
  await until(async () => expect(await site.store.listRuns({ status: "queued" })).toHaveLength(1));
  world.finish.open();
  await Promise.all([first, second]);
  return { ...site, joined: (await site.store.listRuns()).find(({ kind }) => kind === "joined") };
}

test("erasing a message that has joined a run is refused, as its words are in that run", async () => {
  const { store, joined } = await steered();
  await expect(store.erase({ runId: joined.id })).rejects.toMatchObject({ code: "run_copied" });
});

test("a message that has joined a run can be edited after a pruning", async () => {
  const { store, say } = await steered();
  expect(await store.prune({ olderThanMs: 0 })).toEqual([]);
  expect(await say("m2", "changed", { messageId: "m2" })).toContain("changed");
});

test("a chat's version changes when the application rewinds it", async () => {
  const { store, say, send } = served(desk().agent);
  for (const text of ["a", "b"]) await say(text, text);
  const version = async () => (await send("/agents/support/chat/c")).headers.get("etag");
  const before = await version();
  await store.rewindSession(SESSION, { before: (await store.listRuns())[0].id });
  expect(await version()).not.toBe(before);
});

test("the retry of a request that is made every day joins its run after older ones are pruned", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const DAY = 86_400_000;
  const { store, send } = served(new Agent({ provider: new MockProvider(() => "Paid.") }));
  const body = { model: "support", messages: [{ role: "user", content: "Pay today's invoices." }] };
  const ask = async (retries) =>
    (await (await send("/v1/chat/completions", body, { "x-stainless-retry-count": `${retries}` })).json()).id;
  for (const _ of [1, 2]) {
    await ask(0);
    vi.setSystemTime(Date.now() + DAY);
  }
  expect(await store.prune({ olderThanMs: 1.5 * DAY })).toHaveLength(1);
  const first = await ask(0);
  vi.setSystemTime(Date.now() + 14 * 60_000);
  expect(await ask(1)).toBe(first);
});

function payingGraph() {
  const paid = [];
  const graph = new Graph({
    entry: "pay",
    nodes: { pay: ({ prompt }) => (paid.push(prompt), {}) },
    edges: { pay: END },
  });
  return { ...served(graph), paid };
}

test("regenerating an earlier reply of a graph runs nothing again", async () => {
  const { say, paid } = payingGraph();
  for (const text of ["one", "two"]) await say(text, text);
  expect(await say("one", "one", { trigger: "regenerate-message", messageId: "reply" })).toContain('"status":"done"');
  expect(paid).toEqual(["one", "two"]);
});

test.each([
  ["a regenerate of the edited message", "one", { trigger: "regenerate-message" }],
  ["a retry of the edited message", "one", { messageId: "one" }],
  ["a regenerate of a later message", "two", { trigger: "regenerate-message" }],
  ["a retry of a later message", "two", { messageId: "two" }],
])("%s that comes after the edit does not run a graph again", async (_, id, fields) => {
  const { say, paid } = payingGraph();
  for (const text of ["one", "two"]) await say(text, text);
  await say("one", "uno", { messageId: "one" });
  expect(await say(id, id, fields)).toContain("chat_changed");
  await say("one", "eins", { messageId: "one" });
  expect(paid).toEqual(["one", "two", "uno", "eins"]);
});

test("a regenerate from an old page does not undo an edit, and another edit does", async () => {
  const { say, store } = served(new Agent({ provider: new MockProvider(() => "Yes.") }));
  const said = async () => lines(await store.getSession(SESSION));
  await say("m", "one");
  await say("m", "uno", { messageId: "m" });
  expect(await say("m", "one", { trigger: "regenerate-message" })).toContain("chat_changed");
  expect(await said()).toEqual(["user: uno", "assistant: Yes."]);
  await say("m", "one", { messageId: "m" });
  expect(await said()).toEqual(["user: one", "assistant: Yes."]);
});

test.each([{ trigger: "regenerate-message" }, { messageId: "m2" }])(
  "%j for a message that a rewind has dropped does not pay again",
  async (fields) => {
    const paid = [];
    const provider = new MockProvider(({ history }) => (lines(history).at(-1) === "user: pay" ? calls("pay") : "Yes."));
    const { say } = served(new Agent({ provider, tools: [simple("pay", () => void paid.push("paid"))] }));
    await say("m1", "hello");
    await say("m2", "pay");
    await say("m1", "hello", { trigger: "regenerate-message", messageId: "reply" });
    expect(await say("m2", "pay", fields)).toContain("chat_changed");
    expect(paid).toEqual(["paid"]);
  },
);

test("a graph refuses a page that shows a message which has been edited since", async () => {
  const { say, send, paid } = payingGraph();
  await say("one", "one");
  await say("one", "uno", { messageId: "one" });
  const messages = ["one", "two"].map((text) => ({ id: text, role: "user", parts: [{ type: "text", text }] }));
  expect((await send("/agents/support/chat", { id: "c", messages })).status).toBe(409);
  expect(paid).toEqual(["one", "uno"]);
});

test("two servers that get two edits of one message at once take them in turn", async () => {
  const agent = new Agent({ provider: new MockProvider(() => "Yes.") });
  const first = served(agent);
  const second = served(agent, { store: first.store });
  await first.say("m", "one");
  const replies = await Promise.all([
    first.say("m", "uno", { messageId: "m" }),
    second.say("m", "eins", { messageId: "m" }),
  ]);
  expect(replies.join()).not.toContain("run_mismatch");
  expect(lines(await first.store.getSession(SESSION))).toEqual([expect.stringMatching(/uno|eins/), "assistant: Yes."]);
});
