import { Agent, Budget } from "agentlite";
import { callTool, MockProvider } from "agentlite/testing";
import { expect, test } from "vitest";
import { calls, resultsOf, simple, untilAborted } from "../support/basics.ts";

const usage = { inputTokens: 80, cachedTokens: 40, outputTokens: 20 };
const prices = { input: 10_000, cachedInput: 5000, output: 20_000 };
const endless = (options = {}) =>
  new Agent({
    provider: new MockProvider(() => ({ ...calls("noop"), usage }), options),
    name: "endless",
    tools: [simple("noop", () => "")],
  });

test.each([
  [{ maxModelCalls: 3 }, "max_model_calls", 3],
  [{ maxModelCalls: 0 }, "max_model_calls", 0],
  [{ maxTokens: 200 }, "max_tokens", 2],
  [{ maxTokens: 201 }, "max_tokens", 3],
  [{ maxCostUsd: 1.5 }, "max_cost", 2],
])("%j stops the run", async (budget, reason, modelCalls) => {
  const outcome = await endless({ prices }).start("Go.", { budget }).outcome;
  expect(outcome).toMatchObject({ status: "stopped", reason, usage: { modelCalls, totalTokens: modelCalls * 100 } });
  expect(outcome.usage.costUsd ?? 0).toBe(modelCalls);
});

test("the time limit aborts what is in flight", async () => {
  const agent = new Agent({ provider: new MockProvider(({ signal }) => untilAborted(signal)) });
  expect(await agent.start("Go.", { budget: { maxTimeMs: 5 } }).outcome).toMatchObject({
    status: "stopped",
    reason: "max_time",
  });
});

test.each([
  [{ maxCostUsd: 1 }, /has no prices/],
  [{ maxCost: 1 }, /Did you mean "maxCostUsd"/],
  [{ maxTokens: NaN }, /maxTokens must be a number/],
])("%j is an error", async (budget: any, message) => {
  await expect(endless().run("Go.", { budget })).rejects.toThrow(message);
});

test("a sub-agent spends its caller's budget, and stops the caller with it", async () => {
  const lead = new Agent({
    provider: new MockProvider([callTool("endless", { prompt: "Go." })]),
    tools: [endless().asTool()],
  });
  const outcome = await lead.start("Go.", { budget: { maxModelCalls: 4 } }).outcome;
  expect(outcome).toMatchObject({ status: "stopped", reason: "max_model_calls", usage: { modelCalls: 4 } });
});

test("a sub-agent's own limit stops only the sub-agent", async () => {
  const delegate = simple("delegate", (context) => endless().run("Go.", { ...context, budget: { maxModelCalls: 1 } }));
  const lead = new Agent({ provider: new MockProvider([calls("delegate"), "went on"]), tools: [delegate] });
  expect(await lead.run("Go.")).toBe("went on");
  expect(resultsOf(lead.history)[0]).toContain("budget of model calls is spent");
});

test("a batch shares one budget, and parallel runs cannot pass it together", async () => {
  const budget = new Budget({ maxModelCalls: 7 });
  const outcomes = await Promise.all(Array.from({ length: 5 }, () => endless().start("Go.", { budget }).outcome));
  expect(outcomes.reduce((sum, outcome) => sum + outcome.usage.modelCalls, 0)).toBe(7);
  expect(budget.usage).toMatchObject({ modelCalls: 7, totalTokens: 700 });
});

test("a token limit holds on a server that reports no usage", async () => {
  const agent = new Agent({ provider: new MockProvider(() => calls("noop")) });
  expect(await agent.start("Go.", { budget: { maxTokens: 1 } }).outcome).toMatchObject({
    reason: "max_tokens",
    usage: { modelCalls: 1 },
  });
});
