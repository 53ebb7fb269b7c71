import { Agent, createMemoryStore, OpenAIProvider, tool } from "agentlite";
import { callTool, MockProvider } from "agentlite/testing";
import { expect, test } from "vitest";
import { forgetKeys, splitAtKeys } from "../../src/core/secrets.ts";

const providerWith = (apiKey) => new OpenAIProvider({ model: "m", apiKey, baseUrl: "http://127.0.0.1:1" });

/** A payment to this account waits, and is approved in a process that has none of the keys. */
async function approvedAfterRestart(account) {
  const paid = [];
  const pay = tool({ name: "pay", description: "", needsApproval: true, run: (input) => paid.push(input.account) });
  const provider = new MockProvider([callTool("pay", { account }), "Paid."]);
  const agent = new Agent({ provider, tools: [pay], store: createMemoryStore() });
  await agent.start("Pay.", { runId: "r" }).outcome;
  forgetKeys();
  return { paid, outcome: await agent.resumeRun("r", { decisions: { "turn-1/approval-1": true } }).outcome };
}

test.each([
  ["12345678", "GB29NWBK60161312345678"],
  ["password1", "my password1 account"],
  ["4111111111111111", "4111111111111111"],
])("the short key %s is not masked in an account's number", async (key, account) => {
  providerWith(key);
  expect((await approvedAfterRestart(account)).paid).toEqual([account]);
});

test("a tool never gets a mask that cannot be put back", async () => {
  providerWith("sk-0123456789abcdef");
  expect(await approvedAfterRestart("sk-0123456789abcdef")).toMatchObject({
    paid: [],
    outcome: { error: { code: "secret_missing" } },
  });
});

test("the key of any of a thousand providers is masked in the store and in a stream", async () => {
  const keys = Array.from({ length: 1000 }, (_, index) => `sk-tenant-${index}-0123456789`);
  keys.forEach(providerWith);
  const store = createMemoryStore();
  await new Agent({ provider: new MockProvider(["Noted."]), store }).run(`Mine is ${keys[3]}.`, { runId: "r" });
  expect(JSON.stringify(await store.backend.entries("r"))).not.toContain(keys[3]);
  expect(splitAtKeys(`${keys[3]} and sk-tenant-7`)).toEqual([
    expect.stringMatching(/^\*{3}\w{4}\*{3} and $/),
    "sk-tenant-7",
  ]);
});
