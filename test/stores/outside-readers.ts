import { Agent } from "agentlite";
import { END, Graph } from "agentlite/graph";
import { testClock } from "agentlite/testing";
import { expect, test, vi } from "vitest";
import { calls, collect, gate, lines, simple } from "../support/basics.ts";
import { byTurn } from "./changed-code.ts";

const DAY = 86_400_000;
const oneNode = (node) => new Graph<any>({ entry: "a", nodes: { a: node }, edges: { a: END } });

/** Timers, signals, followers and forks. `open` gives an empty store. */
export function outsideReaderTests(open) {
  test("a long sleep pauses until it is due, whatever onWait says, and a short one waits in place", async () => {
    const { store, advance } = testClock(await open());
    const graph = oneNode(async (_, { sleep }) => {
      await sleep("short", 30_000);
      await sleep("long", 2 * DAY);
    });
    const options = { store, runId: "r", onWait: () => true };
    const paused = { status: "paused", waits: [{ id: "a:1/long", kind: "timer" }] };
    expect(await graph.start({}, options).outcome).toMatchObject(paused);
    await expect(store.decide("r", "a:1/long", true)).rejects.toMatchObject({ code: "invalid_decision" });
    advance(DAY);
    expect(await graph.resumeRun("r", { store }).outcome).toMatchObject(paused);
    advance(DAY);
    expect(await graph.resume("r", { store })).toEqual({});
  });

  test("signals are received in order and once, early or late, until the time runs out", async () => {
    const { store, advance } = testClock(await open());
    const graph = oneNode(async (_, { receive, step }) => {
      await step("early", () => store.send("r", "paid", 1, { id: "x" }));
      const values = [
        await receive("a", "paid"),
        await receive("b", "paid"),
        await receive("c", "paid", { timeoutMs: DAY }),
      ];
      return { values: values.map((value) => value ?? "none") };
    });
    const outcome = await graph.start({}, { store, runId: "r" }).outcome;
    expect(outcome).toMatchObject({ waits: [{ id: "a:1/b", kind: "signal", name: "paid" }] });
    await store.send("r", "paid", 99, { id: "x" });
    await store.send("r", "other", 98);
    await store.send("r", "paid", 2);
    expect(await graph.resumeRun("r", { store }).outcome).toMatchObject({ waits: [{ id: "a:1/c" }] });
    advance(DAY);
    expect(await graph.resume("r", { store })).toEqual({ values: [1, 2, "none"] });
    await expect(store.send("none", "paid", 1)).rejects.toMatchObject({ code: "run_not_found" });
  });

  test("a follower sees a run as it goes, until it pauses, and can go on after a record", async () => {
    const [store, seen] = [await open(), gate()];
    const work = async ({ emit, ask }) => {
      emit("percent", 50);
      await seen.opened;
      return ask("q", { question: "?" });
    };
    const agent = new Agent({ provider: byTurn(calls("work")), tools: [simple("work", work)], store });
    const run = agent.start("Go.");
    const records: any[] = [];
    for await (const record of store.follow(run.id)) {
      if (record.type === "progress") seen.open();
      records.push(record);
    }
    await run.outcome;
    expect(records.map(({ seq }) => seq)).toEqual(records.map((_, index) => index + 1));
    expect(records.at(-1)).toMatchObject({ type: "run_end", status: "paused" });
    await agent.resume(run.id, { decisions: { "turn-1/tool-1/q": "Yes" } });
    const later = await collect(store.follow(run.id, { after: records.length }));
    expect([later[0].type, later.at(-1).answer]).toEqual(["wait_end", "Done."]);
    expect([...records, ...later].filter(({ type }) => type === "progress")).toMatchObject([
      { name: "percent", data: 50 },
    ]);
  });

  test("a reader gets the records of a run that is under way, and the conversation that it started from", async () => {
    const store = await open();
    let during: any;
    const work = async ({ runId }) => void (during = await store.getRecords(runId));
    const agent = new Agent({ provider: byTurn(calls("work")), tools: [simple("work", work)], store });
    await agent.run("Go.", { runId: "first", session: "s" });
    expect(during.at(-1)).toMatchObject({ type: "step_start", key: "turn-1/tool-1" });
    expect(await store.getRecords("first")).toEqual(await collect(store.follow("first")));

    const before = await store.getSession("s");
    await agent.run("Again.", { runId: "second", session: "s" });
    expect((await store.getRecords("second"))![0]).toMatchObject({ type: "run_start", hasHistory: true });
    expect(await store.getStartingHistory("first")).toEqual([]);
    expect(await store.getStartingHistory("second")).toEqual(before);
    expect([await store.getRecords("none"), await store.getStartingHistory("none")]).toEqual([undefined, undefined]);
  });

  test("a fork does nothing again that came before its step, and leaves the original alone", async () => {
    const [store, first, second] = [await open(), vi.fn(() => "One"), vi.fn(() => "Two")];
    const provider = byTurn(calls("first"), calls("second"));
    const agent = new Agent({ provider, tools: [simple("first", first), simple("second", second)], store });
    await agent.run("Go.", { runId: "r", session: "s" });
    const before = await store.getSession("s");

    await agent.resume(await store.forkRun("r", { at: "turn-2/tool-1", value: "Other" }));
    const { history } = provider.calls.at(-1)!;
    expect(lines(history).filter((line) => line.startsWith("tool"))).toEqual(["tool: One", "tool: Other"]);
    expect((history.at(-1) as any).toolCallId).toBe((history.at(-2) as any).toolCalls[0].id);
    await agent.resume(await store.forkRun("r", { at: "turn-2/tool-1", asksFirst: false }));
    expect(await agent.resume(await store.forkRun("r", { at: "turn-1/model", value: "No." }))).toBe("No.");
    expect([first.mock.calls.length, second.mock.calls.length, await store.getSession("s")]).toEqual([1, 2, before]);
    await expect(store.forkRun("r", { at: "turn-2/tool-9" })).rejects.toMatchObject({ code: "step_not_found" });
  });

  test("a fork inside a node enters that node again", async () => {
    const [store, charge] = [await open(), vi.fn(() => 1)];
    const graph = oneNode(async (_, { step }) => ({ sum: (await step("x", charge)) + (await step("y", () => 2)) }));
    await graph.run({}, { store, runId: "r" });
    expect(
      await graph.resume(await store.forkRun("r", { at: "a:1/y", value: 40 }), { store, onWait: () => true }),
    ).toEqual({ sum: 41 });
    expect(charge).toHaveBeenCalledOnce();
  });
}
