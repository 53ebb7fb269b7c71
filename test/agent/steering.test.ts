import { Agent, createMemoryStore } from "agentlite";
import { guard } from "agentlite/extensions";
import { MockProvider } from "agentlite/testing";
import { expect, test, vi } from "vitest";
import { calls, simple } from "../support/basics.ts";

async function pausedOnApproval(...replies) {
  const [provider, pay] = [new MockProvider([calls("pay"), ...replies]), vi.fn()];
  const use = [guard({ input: (text) => text !== "Spam" || "No spam." })];
  const agent = new Agent({
    provider,
    use,
    store: createMemoryStore(),
    tools: [simple("pay", pay, { needsApproval: true })],
  });
  await agent.start("Pay.", { session: "s", runId: "r" }).outcome;
  return {
    provider,
    pay,
    steer: (text) => agent.start(text, { session: "s", whenBusy: "steer" }).outcome,
    approve: () => agent.resume("r", { decisions: { "turn-1/approval-1": true } }),
  };
}

test("a model that fails on a later message leaves the approval open", async () => {
  const { steer, approve, pay } = await pausedOnApproval(new Error("Down."), "Paid.");
  expect(await steer("Any news?")).toMatchObject({ status: "failed", error: { message: "Down." } });
  expect([await approve(), pay.mock.calls.length]).toEqual(["Paid.", 1]);
});

test("a steering message that is refused costs no model call", async () => {
  const { steer, approve, provider } = await pausedOnApproval("Not yet.", "Paid.");
  expect(await steer("Spam")).toMatchObject({ reason: "input_refused", detail: "No spam." });
  expect(provider.calls).toHaveLength(1);
  expect([await steer("Any news?"), await approve()]).toMatchObject([{ answer: "Not yet." }, "Paid."]);
});
