import { Agent } from "agentlite";
import { MockProvider } from "agentlite/testing";
import { expect, test, vi } from "vitest";
import { MemoryBackend } from "../../src/journal/memory-backend.ts";
import { calls, lines, simple, untilAborted } from "../support/basics.ts";

/** Asks for an approval when told to pay. */
export function supportAgent(store, options = {}) {
  const provider = new MockProvider(({ history }) =>
    lines(history).at(-1).startsWith("user: Pay") ? calls("pay") : "Ok.",
  );
  return new Agent({ provider, store, tools: [simple("pay", () => 1, { needsApproval: true })], ...options });
}

/** Owners, erasure, paging and pruning. `open` gives an empty store. */
export function retentionTests(open) {
  const idsOf = (runs) => runs.map(({ id }) => id);

  test("erasing an owner removes all of theirs, and nothing of anyone else's", async () => {
    const store = await open();
    const agent = supportAgent(store);
    await agent.run("Hi", { owner: "ann", session: "ann-1", runId: "a1" });
    await agent.start("Pay.", { session: "ann-1", runId: "a2" }).outcome;
    await agent.run("Hi", { owner: "ann", history: [], runId: "a3" });
    await agent.run("Hi", { owner: "bob", session: "bob-1", runId: "b1" });
    await expect(agent.run("Hi", { owner: "bob", session: "ann-1" })).rejects.toMatchObject({ code: "owner_mismatch" });
    expect(await store.erase({ owner: "ann" })).toEqual({ runs: ["a3", "a2", "a1"], sessions: ["ann-1"] });
    expect([idsOf(await store.listRuns()), await store.listSessions()]).toEqual([["b1"], ["bob-1"]]);
    expect(await store.backend.entries("a2")).toEqual([]);
    expect(await store.sumUsage({ by: ["owner"] })).toMatchObject([{ owner: "bob" }]);
  });

  test.each([{}, { owner: undefined }, { owner: "" }, { owner: "a", session: "b" }, { user: "a" }])(
    "erase(%j) is refused",
    async (target) => {
      await expect((await open()).erase(target)).rejects.toMatchObject({ name: "ConfigError" });
    },
  );

  test("the forks of an erased session keep their conversations", async () => {
    const store = await open();
    const agent = supportAgent(store);
    await agent.run("One", { session: "a" });
    for (const fork of ["idle", "used"]) await store.forkSession("a", fork);
    await agent.run("Two", { session: "used" });
    await store.erase({ session: "a" });
    expect(await store.getSession("a")).toBeUndefined();
    expect([(await store.getSession("idle")).length, (await store.getSession("used")).length]).toEqual([2, 4]);
  });

  test("an erased run is cut out of its session", async () => {
    const store = await open();
    const agent = supportAgent(store);
    for (const runId of ["one", "two", "three", "four"]) await agent.run(runId, { session: "s", runId });
    for (const runId of ["two", "four"]) await store.erase({ runId });
    await agent.run("five", { session: "s" });
    const prompts = lines(await store.getSession("s")).filter((line) => line.startsWith("user"));
    expect(prompts).toEqual(["user: one", "user: three", "user: five"]);
  });

  test("a run that is erased while it works writes nothing more", async () => {
    const store = await open();
    let erasing;
    const tools = [simple("pay", ({ signal }) => ((erasing = store.erase({ owner: "ann" })), untilAborted(signal)))];
    const outcome = await supportAgent(store, { tools }).start("Pay.", { owner: "ann", runId: "r" }).outcome;
    await erasing;
    expect([outcome.status, await store.listRuns(), await store.backend.entries("r")]).toEqual(["stopped", [], []]);
  });

  test("runs and sessions are listed by owner, a page at a time", async () => {
    const store = await open();
    for (const n of [1, 2, 3, 4, 5]) {
      await supportAgent(store).run("Hi", { owner: n === 3 ? "bob" : "ann", session: `s${n}`, runId: `r${n}` });
    }
    const page = { owner: "ann", limit: 2 };
    expect(idsOf(await store.listRuns(page))).toEqual(["r5", "r4"]);
    expect(idsOf(await store.listRuns({ ...page, after: "r4" }))).toEqual(["r2", "r1"]);
    expect(await store.listSessions({ ...page, after: "s1" })).toEqual(["s2", "s4"]);
  });

  test("usage is summed by owner, program and day, and a resumed run counts once", async () => {
    const store = await open();
    const agent = supportAgent(store, { name: "support" });
    await agent.start("Pay.", { owner: "ann", history: [], runId: "r" }).outcome;
    await agent.resume("r", { decisions: { "turn-1/approval-1": true } });
    await agent.run("Hi", { owner: "bob", history: [] });
    const day = new Date().toISOString().slice(0, 10);
    expect(await store.sumUsage()).toMatchObject([
      { owner: "ann", program: "support", day, modelCalls: 2 },
      { owner: "bob", program: "support", day, modelCalls: 1 },
    ]);
    expect(await store.sumUsage({ by: [] })).toMatchObject([{ modelCalls: 3 }]);
    expect(await store.sumUsage({ to: "2020-01-01" })).toEqual([]);
  });

  test("the paused run of a deleted session is pruned", async () => {
    const store = await open();
    await supportAgent(store).start("Pay.", { session: "s", runId: "r" }).outcome;
    await store.deleteSession("s");
    expect(await store.prune({ olderThanMs: 0 })).toEqual(["r"]);
  });

  test("pruning frees the old runs of a live session with maxHistory", async () => {
    const store = await open();
    const agent = supportAgent(store, { maxHistory: 6 });
    for (let i = 0; i < 30; i++) await agent.run(`Message ${i}`, { session: "s" });
    const before = await store.getSession("s");
    expect((await store.prune({ olderThanMs: 0 })).length).toBeGreaterThan(25);
    expect(await store.getSession("s")).toEqual(before);
    expect(await agent.run("More", { session: "s" })).toBe("Ok.");
  });

  test("a message makes as many requests of the store in a long session as in a short one", async ({ skip }) => {
    const store = await open();
    skip(store.backend instanceof MemoryBackend, "It makes no queries.");
    const methods = Object.getOwnPropertyNames(Object.getPrototypeOf(store.backend));
    const spies = methods
      .filter((name) => !["constructor", "file"].includes(name))
      .map((name) => vi.spyOn(store.backend, name));
    const counts: number[] = [];
    for (let i = 0; i < 20; i++) {
      await supportAgent(store).run("Hi", { session: "s" });
      counts.push(spies.reduce((sum, spy) => sum + spy.mock.calls.length, 0));
    }
    expect(counts[19]! - counts[18]!).toBe(counts[2]! - counts[1]!);
  });
}
