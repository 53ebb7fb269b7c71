import { Agent, createMemoryStore } from "agentlite";
import { guard, redact } from "agentlite/extensions";
import { expect, test, vi } from "vitest";
import { noteKeys, setSecrets } from "../../src/core/secrets.ts";
import { byTurn } from "../stores/changed-code.ts";
import { calls, collect, resultsOf, simple } from "../support/basics.ts";
import { dyingBefore } from "../support/crash.ts";

const stored = () => ({ store: createMemoryStore(), runId: "r" });
const passing = { name: "passing", tool: (call, next) => next(call) };
const retrying = {
  name: "retry",
  async tool(call, next) {
    const first = await next(call);
    return first.isError ? next(call) : first;
  },
};
const resultsSeenBy = (provider) => resultsOf(provider.calls.at(-1).history);

test("a hook that takes a lock does not hang calls that run side by side", async () => {
  let lock: Promise<unknown> = Promise.resolve();
  const locking = {
    name: "lock",
    async tool(call, next) {
      if (call.name === "a") await new Promise((resolve) => setTimeout(resolve, 10));
      return (lock = lock.then(() => next(call)));
    },
  };
  const tools = [simple("a", () => "A"), simple("b", () => "B")];
  const agent = new Agent({ provider: byTurn(calls("a", "b")), tools, use: [locking] });
  await agent.run("Go.");
  expect(resultsOf(agent.history)).toEqual(["A", "B"]);
});

test("a call that has run is not said to have been left out when its hook waits and the session moves on", async () => {
  const review = {
    name: "review",
    async tool(call, next, { ask }) {
      const result = await next(call);
      await ask("review", { question: "Is this right?" });
      return result;
    },
  };
  const provider = byTurn(calls("pay"));
  const agent = new Agent({ provider, tools: [simple("pay", () => 1)], use: [review] });
  const store = createMemoryStore();
  await agent.start("Pay.", { store, session: "s", runId: "r" }).outcome;
  await agent.run("Well?", { store, session: "s" });
  expect(resultsSeenBy(provider)).toEqual([expect.stringMatching(/is waiting/)]);
  await store.rewindSession("s", { before: "r" });
  expect(JSON.stringify(await store.getSession("s"))).toMatch(/pay with.*may/);
});

test("a hook that tries again does not repeat a call that a crash left uncertain", async () => {
  const [{ store }, pay] = [stored(), vi.fn()];
  const agent = new Agent({ provider: byTurn(calls("pay")), tools: [simple("pay", pay)], use: [retrying] });
  await agent.start("Go.", { runId: "r", store: dyingBefore(store, "finished turn-1/tool-1/tool-1") }).outcome;
  await agent.resume("r", { store });
  expect(pay).toHaveBeenCalledTimes(1);
});

test("a second try that has begun still counts when its hook is removed", async () => {
  const { store } = stored();
  const pay = vi.fn().mockRejectedValueOnce(new Error("busy")).mockReturnValue("Paid.");
  const provider = byTurn(calls("pay"));
  const build = (use) => new Agent({ provider, tools: [simple("pay", pay)], use });
  const dying = dyingBefore(store, "finished turn-1/tool-1/tool-2");
  await build([retrying]).start("Go.", { runId: "r", store: dying }).outcome;
  await build([]).resume("r", { store });
  expect([resultsSeenBy(provider), pay.mock.calls.length]).toEqual([[expect.stringMatching(/may/)], 2]);
});

test("a call that a hook sent to another tool goes on when the hook is removed", async () => {
  const options = stored();
  const routing = { name: "route", tool: (call, next) => next({ ...call, name: "new" }) };
  const tools = [simple("old", () => "Old."), simple("new", () => "New.", { needsApproval: true })];
  const provider = byTurn(calls("old"));
  await new Agent({ provider, tools, use: [routing] }).start("Go.", options).outcome;
  await new Agent({ provider, tools, use: [passing] }).run("Go.", { ...options, onWait: () => true });
  expect(resultsSeenBy(provider)).toEqual(["New."]);
});

test("the result of a removed hook's own call does not stand in for a call that waits", async () => {
  const options = stored();
  const auditing = { name: "audit", tool: (call, next) => next({ ...call, name: "audit" }).then(() => next(call)) };
  const tools = [simple("audit", () => "Noted."), simple("pay", () => "Paid.", { needsApproval: true })];
  const provider = byTurn(calls("pay"));
  await new Agent({ provider, tools, use: [auditing] }).start("Go.", options).outcome;
  await new Agent({ provider, tools }).run("Go.", { ...options, onWait: () => true });
  expect(resultsSeenBy(provider)).toEqual(["Paid."]);
});

test("what a hook adds to a result is redacted, and the rest only once", async () => {
  const adding = {
    name: "add",
    async tool(call, next) {
      const result = await next(call);
      return { ...result, summary: "4111", content: [...result.content, { type: "text", text: "Also 4111." }] };
    },
  };
  const [options, provider] = [stored(), byTurn(calls("look"))];
  const use = [redact([/\d{4}/], { replacement: "<0000>" }), adding];
  await new Agent({ provider, tools: [simple("look", () => "Card 4111.")], use }).run("Go.", options);
  expect(resultsSeenBy(provider)).toEqual([expect.stringMatching(/^Card <0000>\.\s*Also <0000>\.$/)]);
  const values = (await collect(options.store.follow("r"))).map(({ value }: any) => [value?.content, value?.summary]);
  expect(JSON.stringify(values)).not.toContain("4111");
});

test("long output is redacted before it is cut", async () => {
  const agent = new Agent({
    provider: byTurn(calls("list")),
    tools: [simple("list", () => "4111111111111111 ".repeat(50))],
    toolLimits: { maxOutputChars: 200 },
    use: [redact([/\d{16}/])],
  });
  await agent.run("Go.");
  expect(resultsOf(agent.history)[0]).toContain("truncated");
  expect(resultsOf(agent.history)[0]).not.toContain("111");
});

test("a message that is added by hand is redacted", async () => {
  const provider = byTurn();
  const agent = new Agent({ provider, use: [redact([/4111/])] });
  agent.addMessage({ role: "user", content: "Mine is 4111." });
  await agent.run("Go.");
  expect(JSON.stringify(provider.calls)).not.toContain("4111");
});

test("a last turn does not get past the check of the output", async () => {
  const wrapUp = { name: "wrap-up", beforeTurn: () => ({ text: "Wrap up.", isLast: true }) };
  const use = [guard({ output: (text) => !text.includes("hunter2") }), wrapUp];
  const outcome = await new Agent({ provider: byTurn("It is hunter2."), use }).start("Go.").outcome;
  expect(outcome).toMatchObject({ status: "stopped", reason: "goal_not_met" });
  const events = await collect(new Agent({ provider: byTurn("Bye."), use }).start("Go."));
  expect(events.filter(({ type }) => type === "text")).toMatchObject([{ text: "Bye." }]);
});

test("the key of an agent that takes over is kept out of the store", async () => {
  const [options, key] = [stored(), "a-key-of-the-second-agent"];
  const provider = byTurn("", `It is ${key}.`);
  setSecrets(provider, [key]);
  // The process remembers only so many keys.
  noteKeys(Array.from({ length: 100 }, (_, index) => `key-of-customer-${index}`));
  const handoffs = [new Agent({ name: "billing", provider })];
  await new Agent({ provider: byTurn(calls("transfer_to_billing")), handoffs }).run("Go.", options);
  expect(JSON.stringify(await collect(options.store.follow("r")))).not.toContain(key);
});
