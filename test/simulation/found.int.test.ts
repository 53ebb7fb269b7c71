import { setTimeout as sleep } from "node:timers/promises";
import { Agent, createMemoryStore, StoreError } from "agentlite";
import { MockProvider } from "agentlite/testing";
import { expect, test } from "vitest";
import { Journal } from "../../src/journal/journal.ts";
import { Masking } from "../../src/journal/masking.ts";
import { Store } from "../../src/runs/store.ts";
import { post } from "../../src/sessions/mailbox.ts";
import { readOpenCalls, withdrawCall } from "../../src/sessions/open-calls.ts";
import { watchWrites } from "../../src/testing/watch-writes.ts";
import { calls, lines, simple } from "../support/basics.ts";
import { desk } from "../support/desk.ts";
import { served } from "../support/in-process.ts";
import { until } from "../support/served.ts";

// Each of these was found by the simulation, whose seeds change whenever its actions do.

const SESSION = "ann/support/c";
const REGENERATE = { trigger: "regenerate-message" };

test("a retry that overtakes its message is the same run", async () => {
  const { agent, world } = desk();
  const { say } = served(agent);
  await say("m0", "hello");
  await say("m1", "pay", REGENERATE);
  await say("m1", "pay");
  expect(world.paid).toHaveLength(1);
});

test.each([
  ["m2", "rude", ["user: work", "user: rude"]],
  ["m3", "changed", ["user: work", "user: rude", "user: changed"]],
])("a rewind to %s keeps the refused messages before it, and no others", async (id, text, said) => {
  const { agent, world } = desk();
  const { say, store } = served(agent);
  const replies = [say("m1", "work")];
  await until(() => expect(world.begun).toEqual(["work"]));
  for (const [count, words] of ["rude", "later"].entries()) {
    replies.push(say(`m${count + 2}`, words));
    await until(async () => expect(await store.listRuns({ status: "queued" })).toHaveLength(count + 1));
  }
  world.finish.open();
  await Promise.all(replies);
  await say(id, text, { ...(id === "m2" && REGENERATE), messageId: id });
  expect(lines(await store.getTranscript(SESSION)).filter((line) => line.startsWith("user"))).toEqual(said);
});

test("a late reply between a rewind and its message does not let a payment be made again", async () => {
  const { agent, world } = desk();
  const options = { store: createMemoryStore(), session: "s" };
  const { runId, waits } = await agent.start("colour", options).outcome;
  await agent.run("pay", { ...options, runId: "pay" });
  await options.store.rewindSession("s", { before: "pay" });
  await agent.resume(runId, { store: options.store, decisions: { [waits[0].id]: "red" } });
  await agent.run("pay", options);
  expect(world.paid).toHaveLength(1);
});

test("a payment stays on the page through two rewinds with a late reply between them", async () => {
  const { agent, world } = desk();
  const store = createMemoryStore();
  const options = { store, session: SESSION, owner: "ann" };
  const { runId, waits } = await agent.start("colour", options).outcome;
  await agent.run("pay", { ...options, runId: "first" });
  await store.rewindSession(SESSION, { before: "first" });
  await agent.resume(runId, { store, decisions: { [waits[0].id]: "red" } });
  world.finish.open();
  await agent.run("work", { ...options, runId: "second" });
  await store.rewindSession(SESSION, { before: "second" });
  await agent.run("hello", options);
  const page = await (await served(agent, { store }).send("/agents/support/chat/c")).text();
  expect(page.match(/"tool-\w+"/g)).toEqual(['"tool-colour"', '"tool-question"', '"tool-pay"', '"tool-work"']);
});

test("no fork is made of a run that is erased while it is being copied", async () => {
  const store = createMemoryStore();
  await new Agent({ provider: new MockProvider(["Hello."]), store }).run("Hi", { runId: "r" });
  const racing = new Store(watchWrites(store.backend, (write) => store.erase({ runId: "r" }).then(write)));
  await expect(racing.forkRun("r", { at: "turn-1/model" })).rejects.toMatchObject({ code: "run_not_found" });
  expect(await store.listRuns()).toEqual([]);
});

test("the retry of a request whose write got no answer joins the run that was stored", async () => {
  const { agent, world } = desk();
  const disk = createMemoryStore();
  let writes = 0;
  const store = new Store(
    watchWrites(disk.backend, (write) => {
      const result = write();
      if (++writes === 1) throw new StoreError("store_failed", "No answer.");
      return result;
    }),
  );
  const { send } = served(agent, { store });
  const body = { model: "support", messages: [{ role: "user", content: "pay" }] };
  const ask = (retries) => send("/v1/chat/completions", body, { "x-stainless-retry-count": `${retries}` });
  expect([(await ask(0)).status, (await ask(1)).status]).toEqual([503, 200]);
  expect([(await disk.listRuns()).length, world.paid.length]).toEqual([1, 1]);
});

test("a resume that is overtaken by an erasure does not begin the next message with the erased words", async () => {
  const { agent } = desk();
  const store = createMemoryStore();
  await post(store.backend, "r", { name: "support", input: "secret" });
  const slow = overtaken(store, "run", async () => {
    await store.erase({ runId: "r" });
    await post(store.backend, "r", { name: "support", input: "hello" });
  });
  await expect(agent.resume("r", { store: slow })).rejects.toMatchObject({ code: "run_mismatch" });
  expect(await agent.resume("r", { store })).toBe("Re: hello");
});

test("a message that was stopped in the queue stands before a later one, though an earlier one is resumed after that", async () => {
  const { agent } = desk();
  const store = createMemoryStore();
  const queue = (id) => post(store.backend, id, { name: "support", input: id, session: "s", whenBusy: "steer" });
  for (const id of ["first", "second", "third"]) await queue(id);
  for (const id of ["second", "first"]) await store.cancel(id);
  for (const id of ["third", "first"]) await agent.resume(id, { store });
  const said = lines(await store.getTranscript("s")).filter((line) => line.startsWith("user"));
  expect(said).toEqual(["user: second", "user: third", "user: first"]);
});

/** A store on which `meanwhile` happens just before the first call of one method. */
function overtaken(store, name, meanwhile) {
  let hasHappened = false;
  const call = async (method, values) => {
    if (method === name && !hasHappened) await ((hasHappened = true), meanwhile());
    return store.backend[method](...values);
  };
  const get = (backend, method) => backend[method] && ((...values) => call(method, values));
  return new Store(new Proxy(store.backend, { get }));
}

test("a chat's first message that begins while the chat is being erased is erased too", async () => {
  const store = createMemoryStore();
  await overtaken(store, "session", () => desk().agent.start("refund", { store, session: "s" }).outcome).erase({
    session: "s",
  });
  expect(await store.listRuns()).toEqual([]);
});

test("a rewind is planned again if its message has begun meanwhile", async () => {
  const store = createMemoryStore();
  const header = { name: "support", input: "hi", session: "s" };
  await post(store.backend, "m", header);
  const queued = store.backend.run("m");
  const slow = overtaken(store, "run", async () => {
    const hold = { backend: store.backend, runId: "m", masking: new Masking() };
    const alongWith = { sessions: [{ name: "s", from: undefined, to: { runId: "m" } }] };
    (await Journal.begin(hold, { ...header, kind: "agent" }, { queued, alongWith })).close();
  });
  await expect(slow.rewindSession("s", { before: "m" })).rejects.toMatchObject({ code: "session_busy" });
});

test("a sub-agent that meets the budget does not end the wait of the one beside it", async () => {
  const paid: string[] = [];
  const payer = (name) => {
    const pay = simple("pay", () => void paid.push(name), { needsApproval: true });
    return new Agent({
      name,
      description: name,
      provider: new MockProvider([calls("pay"), "Paid."]),
      tools: [pay],
    }).asTool();
  };
  const toolCalls = ["a", "b"].map((name) => ({ name, arguments: { prompt: "Pay" } }));
  const agent = new Agent({ provider: new MockProvider([{ toolCalls }]), tools: [payer("a"), payer("b")] });
  const options = { store: createMemoryStore(), runId: "r", budget: { maxModelCalls: 3 } };
  const go = (decisions = {}): Promise<any> => agent.start("Go", { ...options, decisions }).outcome;
  const [first, second] = (await go()).waits;
  expect(await go({ [first.id]: true })).toMatchObject({ status: "paused", waits: [{ id: second.id }] });
  expect([(await go({ [second.id]: true })).reason, paid]).toEqual(["max_model_calls", ["a", "b"]]);
});

test("a slow process does not withdraw a call of a run that has been erased and sent again", async () => {
  const store = createMemoryStore();
  const { backend } = store;
  const ask = () => desk().agent.start("refund", { store, session: "s", runId: "r" }).outcome;
  await ask();
  const [call] = await readOpenCalls(backend, [backend.run("r")], { withHolder: true });
  await store.erase({ session: "s" });
  await sleep(5);
  await ask();
  await expect(withdrawCall(backend, call, { byRun: "other" })).rejects.toMatchObject({ code: "run_not_found" });
  expect((await store.getRun("r")).waits).toHaveLength(1);
});
