import assert from "node:assert";
import { Agent, createMemoryStore } from "agentlite";
import { LocalProvider } from "agentlite/local";
import { blockRealModels, MockProvider, runChecks, withFaults } from "agentlite/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { calls, chatRequest, resultsOf, simple } from "../support/basics.ts";
import { fakeFetch, wires } from "../support/wires.ts";

const insistent = () =>
  new MockProvider(({ history }) => (resultsOf(history).includes("paid") ? "Done." : calls("pay")));

test("under faults in the model, a tool and the store, an idempotent agent pays once", async () => {
  const seen = new Set<string>();
  await withFaults(
    async (faults) => {
      const [paid, store] = [new Set(), faults.store(createMemoryStore())];
      const pay = faults.tool(simple("pay", () => (paid.add("order"), "paid")));
      let outcome;
      do
        outcome = await new Agent({ provider: faults.provider(insistent()), tools: [pay] }).start("Go.", {
          store,
          runId: "r",
        }).outcome;
      while (outcome.status === "failed");
      expect([outcome.answer, paid.size]).toEqual(["Done.", 1]);
      for (const line of faults.log) seen.add(line.split(": ").at(-1)!);
    },
    { runs: 40 },
  );
  expect(seen.size).toBe(7);
});

test("a failure names the seed that repeats it", async () => {
  const seeds: number[] = [];
  const paysOnce = async (faults) => {
    const pay = vi.fn(() => "paid");
    seeds.push(faults.seed);
    await new Agent({ provider: insistent(), tools: [faults.tool(simple("pay", pay))] }).run("Go.");
    expect(pay).toHaveBeenCalledTimes(1);
  };
  const { message } = await withFaults(paysOnce).catch((error) => error);
  expect(message).toContain(`pay: fails after acting\nRepeat this with AGENTLITE_SEED=${seeds.at(-1)}.`);
  vi.stubEnv("AGENTLITE_SEED", `${seeds.splice(0).at(-1)}`);
  await expect(withFaults(paysOnce)).rejects.toThrow(message);
  expect(seeds).toHaveLength(1);
});

test("a check passes only on exactly true, fails on an assertion, and errs on a crash", async () => {
  const report = await runChecks({
    yes: async () => true,
    truthy: () => "yes",
    nothing() {},
    node: () => assert.equal(1, 2),
    vitest: () => expect(1).toBe(2),
    crash: () => JSON.parse("x"),
  });
  expect(report.results.map(({ status }) => status).join(" ")).toBe("PASS FAIL FAIL FAIL FAIL ERROR");
  expect(report).toMatchObject({
    ok: false,
    counts: { PASS: 1, FAIL: 4, ERROR: 1 },
    table: expect.stringContaining("FAIL   truthy: it returned yes"),
  });
  expect([(await runChecks({ yes: () => true })).ok, (await runChecks({})).ok]).toEqual([true, false]);
});

test("repeat gives a pass rate", async () => {
  let n = 0;
  expect(await runChecks({ flaky: () => ++n !== 2 }, { repeat: 4 })).toMatchObject({
    results: [{ status: "FAIL", passRate: 0.75 }],
    table: expect.stringContaining("3/4"),
  });
});

test("one switch makes every real model throw, and leaves a mock alone", async () => {
  blockRealModels();
  onTestFinished(() => blockRealModels(false));
  const { fetch, requests } = fakeFetch("");
  for (const provider of [
    ...wires.map(({ create }) => create({ fetch })),
    new LocalProvider({ model: "./none.gguf" }),
  ]) {
    await expect(provider.chat(chatRequest())).rejects.toMatchObject({ code: "real_model_blocked" });
  }
  expect([requests, await new Agent({ provider: new MockProvider(["ok"]) }).run("Go.")]).toEqual([[], "ok"]);
});
