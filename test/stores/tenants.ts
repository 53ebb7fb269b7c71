import { Agent } from "agentlite";
import { END, Graph } from "agentlite/graph";
import { MockProvider, testClock } from "agentlite/testing";
import { expect, test } from "vitest";
import { StoreInside } from "../../src/runs/for-servers.ts";
import { calls, simple } from "../support/basics.ts";

const DAY = 86_400_000;
const usage = { inputTokens: 1_000_000, outputTokens: 0, cachedTokens: 0, totalTokens: 1_000_000 };
/** Each call costs a dollar. */
const priced = (reply: any = () => ({ content: "Hi." })) =>
  Object.assign(new MockProvider((request) => ({ ...reply(request), usage })), { prices: { input: 1, output: 1 } });
const talker = () => new Agent({ provider: priced() });
const costs = async (store, filter) =>
  (await store.sumUsage(filter)).map(({ tenant = "", owner = "", costUsd }) => `${tenant}/${owner} ${costUsd}`);
const BY = ["tenant", "owner"];

export function tenantTests(open) {
  async function withThreeAnns() {
    const store = await open();
    for (const tenant of ["acme", "globex", undefined])
      await talker().run("Hi", { store, owner: "ann", tenant, session: `${tenant}`, runId: `run-${tenant}` });
    return store;
  }

  test("runs, sessions and spend are listed by tenant, and a session keeps its tenant", async () => {
    const store = await withThreeAnns();
    await talker().run("More", { store, session: "acme" });
    expect(await store.listRuns({ tenant: "acme" })).toMatchObject([{ tenant: "acme" }, { id: "run-acme" }]);
    expect(await store.listSessions({ tenant: "globex" })).toEqual(["globex"]);
    expect(await costs(store, { by: BY })).toEqual(["/ann 1", "acme/ann 2", "globex/ann 1"]);
    expect(await costs(store, { by: [], tenant: "acme" })).toEqual(["/ 2"]);
    for (const place of [{ session: "acme" }, { runId: "run-acme" }]) {
      const other = { store, owner: "ann", tenant: "globex", ...place };
      await expect(talker().run("Hi", other)).rejects.toMatchObject({ code: "owner_mismatch" });
    }
  });

  test("spend outlasts a deleted chat and pruning, and an erased owner's stays in the tenant's total", async () => {
    const store = await withThreeAnns();
    await store.erase({ session: "globex" });
    await store.deleteSession("undefined");
    expect(await store.prune({ olderThanMs: 0 })).toEqual(["run-undefined"]);
    expect(await store.erase({ owner: "ann", tenant: "acme" })).toEqual({ runs: ["run-acme"], sessions: ["acme"] });
    expect(await costs(store, { by: BY })).toEqual(["/ann 1", "acme/ 1", "globex/ann 1"]);
    await talker().run("I am back", { store, owner: "ann", tenant: "acme" });
    expect(await costs(store, { by: BY, tenant: "acme" })).toEqual(["acme/ 1", "acme/ann 1"]);
  });

  test("erasing a tenant takes its runs, their forks and its spend, and nothing of a namesake's", async () => {
    const store = await withThreeAnns();
    const fork = await store.forkRun("run-acme", { at: "turn-1/model" });
    expect((await store.erase({ tenant: "acme" })).runs.toSorted()).toEqual([fork, "run-acme"]);
    expect((await store.listRuns()).map(({ id }) => id)).toEqual(["run-undefined", "run-globex"]);
    expect(await costs(store, { by: BY })).toEqual(["/ann 1", "globex/ann 1"]);
  });

  test.each([undefined, "acme"])("each call is booked once, on its own day, for tenant %s", async (tenant) => {
    const { store, advance } = testClock(await open());
    const nap = simple("nap", ({ sleep }) => sleep("nap", 41 * DAY));
    const script = [calls("nap"), calls("nothing"), { content: "Done." }];
    const agent = new Agent({ provider: priced(() => script.shift()), tools: [nap, simple("nothing", () => 1)] });
    await agent.start("Go", { store, tenant, runId: "r" }).outcome;
    await agent.start("Go", { store, tenant, runId: "r" }).outcome;
    advance(41 * DAY);
    await agent.resume("r", { store });
    expect(await store.sumUsage({ by: ["day"] })).toMatchObject([{ modelCalls: 1 }, { modelCalls: 2, costUsd: 2 }]);
  });

  test("a sum that leaves out an unpriced model says so", async () => {
    const store = await open();
    await talker().run("Hi", { store, tenant: "acme" });
    await new Agent({ provider: new MockProvider([{ content: "Hi.", usage }]) }).run("Hi", { store, tenant: "acme" });
    expect(await store.sumUsage({ by: [] })).toMatchObject([{ modelCalls: 2, costUsd: 1, isCostPartial: true }]);
  });

  test("a quota counts all of a tenant's runs, is kept with its run, and begins anew with the month", async () => {
    const { store, advance } = testClock(await open());
    const quota = { of: "tenant", per: "month", maxCostUsd: 2 } as const;
    const start = (owner, tenant = "acme") => talker().start("Hi", { store, owner, tenant, quota }).outcome;
    expect([(await start("ann")).status, (await start("bob")).status]).toEqual(["done", "done"]);
    const refused = await start("cy");
    expect(refused).toMatchObject({ status: "stopped", reason: "quota", usage: { modelCalls: 0 } });
    expect((await start("cy", "globex")).status).toBe("done");
    await store.erase({ owner: "ann" });
    expect(await talker().resumeRun(refused.runId, { store }).outcome).toMatchObject({ reason: "quota" });
    const raised = { ...quota, maxCostUsd: 3 };
    expect(await talker().resume(refused.runId, { store, quota: raised })).toBe("Hi.");
    advance(31 * DAY);
    expect((await start("cy")).status).toBe("done");
  });

  test("runs that work at once overshoot a quota by no more than one call each", async () => {
    const store = await open();
    const provider = priced(() => calls("nothing"));
    const agent = new Agent({ provider, tools: [simple("nothing", () => 1)] });
    const options = { store, owner: "ann", quota: { of: "owner", per: "day", maxModelCalls: 10 } } as const;
    const outcomes = await Promise.all([1, 2, 3, 4].map(() => agent.start("Go", options).outcome));
    expect(outcomes.map((each: any) => each.reason)).toEqual(Array(4).fill("quota"));
    expect(provider.calls.length).toBeGreaterThanOrEqual(10);
    expect(provider.calls.length).toBeLessThanOrEqual(13);
    expect(await store.sumUsage({ by: [] })).toMatchObject([{ modelCalls: provider.calls.length }]);
  });

  test("who has answered, and a reply's rating, are on record", async () => {
    const store = await open();
    const nodes = { a: async (_, { approve }) => ({ verdict: await approve("pay", { data: 5 }) }) };
    const graph = new Graph<any>({ entry: "a", nodes, edges: { a: END } });
    await graph.start({}, { store, runId: "r" }).outcome;
    expect(await store.backend.runs({ notifyBy: 0 })).toMatchObject([{ id: "r" }]);
    await store.decide("r", "a:1/pay", true, { by: "dee" });
    const end = (await store.getRecords("r")).find(({ type }) => type === "wait_end");
    expect(end).toMatchObject({ by: "dee" });
    expect(await graph.resume("r", { store })).toEqual({ verdict: { approved: true, by: "dee", at: end.at } });
    expect(await store.backend.runs({ notifyBy: Date.now() })).toEqual([]);

    await new StoreInside(store).addFeedback("r", { rating: "bad", comment: "Slow." });
    expect(await store.listRuns({ feedback: "bad" })).toMatchObject([{ id: "r", feedback: "bad", status: "done" }]);
    expect(await store.listRuns({ feedback: "good" })).toEqual([]);
  });

  test("of the commits that move one setting, one counts", async () => {
    const { backend } = await open();
    for (const from of [undefined, "1"]) {
      const setting = { name: "n", from, to: from ? "2" : "1" };
      const results = await Promise.all([1, 2, 3].map(() => backend.commit({ setting })));
      expect(results.filter(Boolean)).toHaveLength(1);
    }
    expect(await backend.setting("n")).toBe("2");
  });
}
