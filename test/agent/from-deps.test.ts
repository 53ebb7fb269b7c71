import { Agent, createMemoryStore, OpenAIProvider, tool } from "agentlite";
import { equals, evaluate } from "agentlite/evals";
import { Team } from "agentlite/supervisor";
import { checkRuns, MockProvider, testClock } from "agentlite/testing";
import { expect, test } from "vitest";
import { calls, lines, simple } from "../support/basics.ts";
import { modelServer, says } from "../support/server.ts";

const fromDeps = { provider: (deps) => deps.provider, tools: async (deps) => deps.tools };
const depsOf = (name, script) => ({
  provider: new MockProvider(script),
  tools: [simple("pay", () => `${name} paid`, { needsApproval: true })],
});

test.each([
  ["an agent", () => new Agent(fromDeps)],
  ["a team", () => new Team({ ...fromDeps, agents: { helper: {} } })],
])("%s has each tenant's own model and tools, also on a resume and in a check", async (_, make) => {
  const [store, agent] = [createMemoryStore(), make()];
  const deps = { acme: depsOf("acme", [calls("pay"), "Acme's."]), globex: depsOf("globex", ["Globex's."]) };
  const { runId, waits } = await agent.start("Pay", { store, tenant: "acme", deps: deps.acme }).outcome;
  expect(await agent.run("Hi", { store, tenant: "globex", deps: deps.globex })).toBe("Globex's.");
  const check = async (depsFor) => (await checkRuns({ store, programs: { agent }, depsFor })).runs[0].verdict;
  expect(await check((_owner, tenant) => deps[tenant])).toBe("fine");
  expect(await check(() => ({ ...deps.acme, tools: [] }))).toBe("stranded");
  expect(await make().resume(runId, { store, deps: deps.acme, decisions: { [waits[0].id]: true } })).toBe("Acme's.");
  expect(lines(deps.acme.provider.calls[1].history).at(-1)).toContain("acme paid");
  expect(agent.history).toEqual([]);
});

test("an agent that takes over by a handoff chooses its own", async () => {
  const billing = new Agent({ name: "billing", provider: (deps: any) => deps.billing });
  const front = new Agent({ provider: new MockProvider([calls("transfer_to_billing")]), handoffs: [billing] });
  expect(await front.run("Hi", { deps: { billing: new MockProvider(["Billing here."]) } })).toBe("Billing here.");
});

test("an eval's deps choose them", async () => {
  const cases = [{ id: "a", input: "Hi", expected: "Hello." }];
  const report = await evaluate({
    agent: new Agent(fromDeps),
    deps: depsOf("", ["Hello."]),
    cases,
    scorers: { exact: equals() },
  });
  expect(JSON.stringify(report)).toContain('"answer":"Hello."');
});

test("the key of a provider that is made for the run is not stored", async () => {
  const [store, apiKey] = [createMemoryStore(), "tenant-key-0123456789abcdef"];
  const { baseUrl } = await modelServer(says("Noted."));
  const agent = new Agent({ provider: (deps: any) => new OpenAIProvider({ model: "m", baseUrl, ...deps }) });
  await agent.run(`My key is ${apiKey}`, { store, runId: "r", deps: { apiKey } });
  expect(JSON.stringify(await store.getRecords("r"))).not.toContain(apiKey);
});

const quota = { of: "tenant", per: "day", maxTokens: 1 };
test.each([
  ["deps without a provider", { deps: { tools: [] } }, /`provider` function must give a provider/],
  ["deps without tools", { deps: { provider: new MockProvider([]) } }, /`tools` function must give a list/],
  ["a quota without its tenant", { quota }, /needs the `tenant` that it is of/],
  ["a quota by the week", { tenant: "t", quota: { ...quota, per: "week" } }, /"day" or "month"/],
  ["a quota without a limit", { tenant: "t", quota: { of: "tenant", per: "day" } }, /needs a limit/],
  ["a misspelt limit", { tenant: "t", quota: { ...quota, maxCost: 1 } }, /A quota has no option "maxCost"/],
  ["a quota without a store", { tenant: "t", quota, store: undefined }, /counted in a store/],
  ["a quota of cost without prices", { tenant: "t", quota: { ...quota, maxCostUsd: 1 } }, /has no prices/],
  ["an empty tenant", { tenant: "" }, /tenant must be a non-empty string/],
])("%s is refused before any model call", async (_, options, message) => {
  const deps = depsOf("", ["Hi."]);
  await expect(new Agent(fromDeps).run("Hi", { store: createMemoryStore(), deps, ...options })).rejects.toThrow(
    message,
  );
  expect(deps.provider.calls).toEqual([]);
});

test("a spent quota lets an approved call run, and refuses the model call after it", async () => {
  const store = createMemoryStore();
  const [agent, deps] = [new Agent(fromDeps), depsOf("acme", [calls("pay"), "Done."])];
  const { runId, waits } = await agent.start("Pay", {
    store,
    deps,
    tenant: "t",
    quota: { ...quota, maxTokens: undefined, maxModelCalls: 1 },
  }).outcome;
  await store.decide(runId, waits[0].id, { approved: true, by: "dee" });
  expect(await agent.resumeRun(runId, { store, deps }).outcome).toMatchObject({ reason: "quota" });
  const records = await store.getRecords(runId);
  expect(records).toContainEqual(expect.objectContaining({ type: "wait_end", by: "dee" }));
  expect(JSON.stringify(records)).toContain("acme paid");
});

test("a call that nobody approves in time is denied, and a late yes does not count", async () => {
  const { store, advance } = testClock();
  const pay = tool({ name: "pay", description: "", needsApproval: true, approvalTimeoutMs: 1000, run: () => "paid" });
  const provider = new MockProvider([calls("pay"), "Not paid."]);
  const agent = new Agent({ provider, tools: [pay], store });
  const { runId, waits } = await agent.start("Pay").outcome;
  advance(1000);
  expect(await store.listRuns({ isDue: true })).toHaveLength(1);
  expect(await store.decide(runId, waits[0].id, true)).toBe(false);
  expect(await agent.resume(runId)).toBe("Not paid.");
  expect(lines(provider.calls[1].history).at(-1)).toContain("Nobody approved this call in time");
});
