import { Agent, APIConnectionError, createMemoryStore } from "agentlite";
import { guard } from "agentlite/extensions";
import { callTool, MockProvider } from "agentlite/testing";
import { expect, test } from "vitest";
import { simple } from "../support/basics.ts";

const pay = simple("pay", () => Promise.reject(new Error("Ann's card is blocked.")));

test.each([
  [undefined, ["Hi"], {}],
  [["tool:pay"], [callTool("pay"), "Sorry."], {}],
  [["tool:(invalid-call)"], [callTool("Ann"), "Sorry."], {}],
  [["provider:connection_failed"], [new APIConnectionError("Down.")], {}],
  [["guard:input"], [], { use: [guard({ input: () => "No." })] }],
  [["guard:call"], [callTool("pay"), "Sorry."], { use: [guard({ tool: () => "No." })] }],
  [["guard:answer"], ["Rude.", "Kind."], { use: [guard({ output: (text) => text === "Kind." || "No." })] }],
  [["tool:pay", "limit:max_iterations"], [callTool("pay"), callTool("pay")], { maxIterations: 1 }],
  [["error:invalid_output"], ["x"], { output: { type: "object" }, maxOutputRetries: 0 }],
])("a run has the problems %j", async (problems, replies, options) => {
  const store = createMemoryStore();
  const agent = new Agent({ provider: new MockProvider(replies), tools: [pay], ...options } as never);
  await agent.start("Hi", { store }).outcome;
  expect((await store.listRuns())[0]!.problems).toEqual(problems);
});

test("a limit that a resume has got past is no problem any more, and a tool's error stays", async () => {
  const store = createMemoryStore();
  const agent = new Agent({ provider: new MockProvider([callTool("pay"), "Sorry."]), tools: [pay] });
  await agent.start("Hi", { store, runId: "r", budget: { maxModelCalls: 1 } }).outcome;
  expect((await store.getRun("r"))!.problems).toEqual(["tool:pay", "limit:max_model_calls"]);
  await agent.resume("r", { store, budget: { maxModelCalls: 5 } });
  expect((await store.getRun("r"))!.problems).toEqual(["tool:pay"]);
});
