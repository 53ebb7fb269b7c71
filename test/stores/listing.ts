import { Agent } from "agentlite";
import { callTool, MockProvider } from "agentlite/testing";
import { expect, test } from "vitest";
import { simple } from "../support/basics.ts";

export function listingTests(open) {
  async function filled() {
    const store = await open();
    const reply = { content: "Hi.", usage: { inputTokens: 1_000_000 } };
    const start = (runId, name, prompt, answer: any = reply) =>
      new Agent({ name, provider: new MockProvider([answer], { prices: { input: 2, output: 0 } }) }).start(prompt, {
        store,
        runId,
        owner: `Owner-${runId}`,
      }).outcome;
    await start("a", "shop", "Refund 100% of the lamp\0\ud83d");
    await start(
      "b",
      "shop",
      [{ type: "image_url", url: "data:image/png;base64,AAAA" }, "A lamp_shade?"],
      new Error("Down."),
    );
    await start("c", "help", `${"x".repeat(200)} lamp`);
    return store;
  }

  test("runs are listed by program, time and text, with how their input begins", async () => {
    const store = await filled();
    const ids = async (filter) => (await store.listRuns(filter)).map(({ id }) => id).join("");
    const all = await store.listRuns();
    expect(all.map(({ excerpt }) => excerpt)).toEqual([
      "x".repeat(200),
      "A lamp_shade?",
      "Refund 100% of the lamp\ufffd",
    ]);
    const [first, last] = [all[2].createdAt, all[0].createdAt];
    const found = [
      { program: "shop" },
      { search: "LAMP" },
      { search: "%" },
      { search: "p_" },
      { search: "owner-c" },
      { search: "'" },
    ];
    expect(await Promise.all(found.map(ids))).toEqual(["ba", "ba", "a", "b", "c", ""]);
    expect([await ids({ from: first, to: last + 1 }), await ids({ to: first }), await ids({ from: last + 1 })]).toEqual(
      ["cba", "", ""],
    );
  });

  test("a search finds its words in any order and case, and a run is found by what went wrong in it", async () => {
    const store = await open();
    const tools = [simple("pay_now", () => Promise.reject(new Error("No.")))];
    const run = (runId, prompt, replies) =>
      new Agent({ provider: new MockProvider(replies), tools }).run(prompt, { store, runId });
    await run("a", "Ärger mit [1] ^ * \\ a-z?", ["Ok"]);
    await run("b", "A blue Teapot, ЧАЙ", [callTool("pay_now"), "Ok"]);
    const ids = async (filter) => (await store.listRuns(filter)).map(({ id }) => id).join("");
    const searches = ["ärger", "a\u0308RGER", "teapot blue", "чай", "teapot red", "[1] ^ * \\ a-z?", "t*t", "pay_now"];
    expect(await Promise.all(searches.map((search) => ids({ search })))).toEqual([
      "a",
      "a",
      "b",
      "b",
      "",
      "a",
      "",
      "b",
    ]);
    const problems = ["any", "tool", "tool:pay_now", "tool:pay", "limit"];
    expect(await Promise.all(problems.map((problem) => ids({ problem })))).toEqual(["b", "b", "b", "", ""]);
  });

  test("a cost that leaves out a model is marked as partial", async () => {
    const store = await open();
    const usage = { inputTokens: 1_000_000, outputTokens: 0, cachedTokens: 0, totalTokens: 1_000_000 };
    const unpriced = new Agent({ name: "helper", provider: new MockProvider([{ content: "Done.", usage }]) });
    const provider = new MockProvider([callTool("helper", { prompt: "Go." }), { content: "Done.", usage }], {
      prices: { input: 1, output: 1 },
    });
    const outcome = await new Agent({ provider, tools: [unpriced.asTool()] }).start("Go.", { store }).outcome;
    const shown = [outcome.usage, (await store.getRun(outcome.runId)).usage, ...(await store.sumUsage())];
    expect(shown).toMatchObject([1, 2, 3].map(() => ({ isCostPartial: true })));
    expect(await store.backend.activity({}, 1e15)).toMatchObject([{ unpricedRuns: 1 }]);
  });

  test("activity has the runs, failures and cost of each span", async () => {
    const { backend } = await filled();
    const always = 10 ** 15;
    expect(await backend.activity({}, always)).toEqual([{ at: 0, runs: 3, failed: 1, costUsd: 4, unpricedRuns: 0 }]);
    expect(await backend.activity({ program: "help" }, always)).toEqual([
      { at: 0, runs: 1, failed: 0, costUsd: 2, unpricedRuns: 0 },
    ]);
  });
}
