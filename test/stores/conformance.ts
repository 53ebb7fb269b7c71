import { Agent } from "agentlite";
import { MockProvider } from "agentlite/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { calls, gate, lines, simple } from "../support/basics.ts";
import { dyingBefore } from "../support/crash.ts";
import { busySessionTests } from "./busy-sessions.ts";
import { changedCodeTests } from "./changed-code.ts";
import { dueAndRewindTests } from "./due-and-rewind.ts";
import { listingTests } from "./listing.ts";
import { oddValueTests } from "./odd-values.ts";
import { retentionTests } from "./retention.ts";
import { steppingAsideTests } from "./stepping-aside.ts";
import { shelfTests } from "./shelves.ts";
import { tenantTests } from "./tenants.ts";

const create = (backend, runId, header) =>
  backend.commit({ runs: [{ runId, from: "new", header, set: { status: "running", epoch: 1, driver: "{}" } }] });
const claim = (backend, driver, epoch = 1) =>
  backend.commit({
    runs: [{ runId: "r", from: { epoch }, append: [{ type: "resumed" }], set: { epoch: epoch + 1, driver } }],
  });

/** Calls the tool that the user names, else answers with the size of the history. */
function chatAgent(store, { tools = [] as any[], ...options } = {}) {
  const reply = ({ history }) => {
    const named = tools.find(({ name }) => lines(history).at(-1) === `user: ${name}`);
    return named ? calls(named.name) : `#${history.length}`;
  };
  return new Agent({ provider: new MockProvider(reply), tools, store, ...options });
}

/** What every store must do. `open` gives an empty one. */
export function storeConformance(open) {
  busySessionTests(open);
  changedCodeTests(open);
  dueAndRewindTests(open);
  tenantTests(open);
  shelfTests(open);
  listingTests(open);
  oddValueTests(open);
  retentionTests(open);
  steppingAsideTests(open);

  const first = { type: "opened", kind: "k", name: "n", input: "\0 \ud83d 雪" } as const;

  test("numbers entries across drivers, fences off an old driver, and keeps the first answer", async () => {
    const { backend } = await open();
    const [old, current] = [1, 2].map((epoch) => ({ runId: "r", epoch })) as any[];
    expect([await create(backend, "r", first), await create(backend, "r", first)]).toEqual([[1], false]);
    expect([await claim(backend, "b"), await claim(backend, "c")]).toEqual([[2], false]);
    expect([
      await backend.append(old, { type: "suspended", key: "k" }, { sync: true }),
      await backend.heartbeat(old),
      await backend.heartbeat(current),
    ]).toEqual([false, false, true]);
    for (const decision of ["first", "second"])
      expect(await backend.answer("r", { type: "answered", key: "k", decision })).toMatchObject({
        decision: "first",
        seq: 3,
      });
    const ending = {
      runId: "r",
      from: { epoch: 2 },
      append: [{ type: "ended", status: "done" }],
      set: { status: "done" },
    };
    expect(await backend.commit({ runs: [ending] })).toEqual([4]);
    expect(await backend.entries("r")).toMatchObject([
      { ...first, seq: 1 },
      { type: "resumed" },
      { type: "answered" },
      { seq: 4 },
    ]);
    expect(await backend.entries("r", 3)).toHaveLength(1);
    expect(await backend.run("r")).toMatchObject({ status: "done", epoch: 2 });
  });

  test("a stale driver that wakes up acts no more", async () => {
    const [store, begun, wake, effect] = [await open(), gate(), gate(), vi.fn()];
    const tools = [simple("t", async ({ step }) => (begun.open(), await wake.opened, step("act", effect)))];
    const stale = chatAgent(store, { tools }).start("t", { runId: "r" });
    await begun.opened;
    await claim(store.backend, "elsewhere", (await store.backend.run("r")).epoch);
    wake.open();
    expect(await stale.outcome).toMatchObject({ status: "failed", error: { code: "run_taken_over" } });
    expect(effect).not.toHaveBeenCalled();
  });

  test("a driver on another machine holds a run only while it shows signs of life", async () => {
    const store = await open();
    await create(store.backend, "r", first);
    expect(await store.listRuns()).toMatchObject([{ status: "running" }]);
    const later = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 31_000);
    onTestFinished(() => later.mockRestore());
    expect(await store.listRuns()).toMatchObject([{ status: "crashed" }]);
  });

  test("sessions continue, each apart from the others and from the agent's own history", async () => {
    const store = await open();
    const agent = chatAgent(store);
    expect(await Promise.all(["a", "b"].map((session) => agent.run("Hi", { session })))).toEqual(["#1", "#1"]);
    expect(await chatAgent(store).run("More", { session: "a" })).toBe("#3");
    expect(lines(await store.getSession("a"))).toEqual(["user: Hi", "assistant: #1", "user: More", "assistant: #3"]);
    expect([agent.history, await store.listSessions(), await store.getSession("none")]).toEqual([
      [],
      ["a", "b"],
      undefined,
    ]);
    expect([
      await store.deleteSession("a"),
      await store.deleteSession("a"),
      await agent.run("Hi", { session: "a" }),
    ]).toEqual([true, false, "#1"]);
  });

  test("a fork at a turn leaves the original as it was", async () => {
    const store = await open();
    const agent = chatAgent(store, { tools: [simple("t", () => "T")] });
    for (const prompt of ["t", "two"]) await agent.run(prompt, { session: "a" });
    const before = await store.getSession("a");
    await store.forkSession("a", "b", { turns: 1 });
    await store.forkSession("a", "whole");
    await agent.run("other", { session: "b" });
    expect(lines(await store.getSession("b"))).toEqual([
      "user: t",
      "assistant: ",
      "tool: T",
      "user: other",
      "assistant: #4",
    ]);
    expect([await store.getSession("a"), await store.getSession("whole")]).toEqual([before, before]);
    await expect(store.forkSession("a", "b")).rejects.toMatchObject({ code: "session_exists" });
    await expect(store.forkSession("none", "c")).rejects.toMatchObject({ code: "session_not_found" });
    await expect(store.forkSession("a", "c", { turns: 4 })).rejects.toThrow(/has 3/);
  });

  test("one run at a time has a session", async () => {
    const reply = gate();
    const agent = new Agent({ provider: new MockProvider(() => reply.opened), store: await open() });
    const outcomes = [1, 2].map(() => agent.start("Hi", { session: "a" }).outcome);
    // Either may win. The winner's model holds its reply back until the other has been refused.
    expect(await Promise.race(outcomes)).toMatchObject({ status: "failed", error: { code: "session_busy" } });
    reply.open("Hello");
    expect((await Promise.all(outcomes)).map(({ status }) => status).sort()).toEqual(["done", "failed"]);
  });

  test("a new message after a crash sees what the crashed run did", async () => {
    const [store, tools] = [await open(), [simple("t", () => "T")]];
    await chatAgent(dyingBefore(store, "finished turn-2/model"), { tools }).start("t", { session: "a" }).outcome;
    await chatAgent(store, { tools }).run("Well?", { session: "a" });
    expect(lines(await store.getSession("a"))).toEqual([
      "user: t",
      "assistant: ",
      "tool: T",
      "user: Well?",
      "assistant: #4",
    ]);
  });

  test.each([undefined, 6])("a session's storage grows linearly, with maxHistory %s", async (maxHistory) => {
    const store = await open();
    const agent = chatAgent(store, { maxHistory });
    const sizes: number[] = [];
    for (let i = 0; i < 60; i++) {
      const { runId } = await agent.start("x".repeat(500), { session: "a" }).outcome;
      sizes.push(JSON.stringify(await store.backend.entries(runId)).length);
    }
    expect(Math.max(...sizes.slice(50))).toBeLessThan(Math.max(...sizes.slice(0, 10)) * 1.05);
    expect((await store.getSession("a"))!.length).toBeLessThanOrEqual(maxHistory ?? 120);
  });

  test("pruning keeps what is unfinished or referenced", async () => {
    const store = await open();
    const agent = chatAgent(store, { tools: [simple("pay", () => 1, { needsApproval: true })] });
    for (const runId of ["s1", "s2"]) await agent.run("Hi", { session: "a", runId });
    await agent.run("Hi", { runId: "lone", history: [] });
    await agent.start("pay", { runId: "paused" }).outcome;
    expect([await store.prune({ olderThanMs: 60_000 }), await store.prune({ olderThanMs: 0 })]).toEqual([[], ["lone"]]);
    expect([
      await store.getRun("lone"),
      await store.backend.entries("lone"),
      (await store.getSession("a"))!.length,
    ]).toEqual([undefined, [], 4]);
    await store.deleteSession("a");
    expect(await store.prune({ olderThanMs: 0 })).toEqual(["s2", "s1"]);
    expect(await store.listRuns({ limit: 5 })).toMatchObject([{ id: "paused" }]);
  });
}
