import { extractText } from "agentlite";
import { MockProvider, testClock } from "agentlite/testing";
import { expect, test, vi } from "vitest";
import { lines, simple } from "../support/basics.ts";
import { APPROVAL, desk } from "../support/desk.ts";

const until = (check) => vi.waitFor(check, { timeout: 20_000, interval: 5 });

/** A session "s" in which the run "r" waits for the approval of a refund. */
async function waiting(store, options = {}) {
  const { agent, provider, world } = desk(options);
  const start = (text, more = {}) => agent.start(text, { store, session: "s", ...more });
  expect((await start("refund", { runId: "r", budget: { maxTokens: 100_000 } }).outcome).status).toBe("paused");
  const approve = () => agent.resumeRun("r", { store, decisions: { [APPROVAL]: true } }).outcome;
  return { agent, provider, world, start, approve, say: (text, more = {}) => start(text, more).outcome };
}

/** What holds for a paused run while its session goes on, and for a cancel. `open` gives an empty store. */
export function steppingAsideTests(open) {
  test.each<[string, (site: any, store: any) => Promise<unknown>]>([
    ["a message with default options", ({ say }) => say("any news?")],
    [
      "messages that use more tokens than its budget",
      async ({ say }) => {
        for (let count = 0; count < 8; count++) await say("more");
      },
    ],
    [
      "a reply that is stopped",
      async ({ start, world }) => {
        const run = start("hang");
        await until(() => expect(world.begun).toEqual(["hang"]));
        run.cancel();
        await run.outcome;
      },
    ],
    [
      "a later message that is rewound",
      async ({ say }, store) => {
        await say("a", { runId: "a" });
        await store.rewindSession("s", { before: "a" });
      },
    ],
    [
      "messages on which the model fails",
      async ({ say, world }) => {
        world.isDown = true;
        expect([(await say("a")).status, (await say("b")).status]).toEqual(["failed", "failed"]);
        world.isDown = false;
      },
    ],
    ["a pruning", async ({ say }, store) => (await say("a"), store.prune({ olderThanMs: 0 }))],
    [
      "the erasure of a later run",
      async ({ say }, store) => (await say("a", { runId: "a" }), store.erase({ runId: "a" })),
    ],
  ])("a waiting refund outlives %s", async (_, meanwhile) => {
    const store = await open();
    const site = await waiting(store);
    await meanwhile(site, store);
    expect(await store.listRuns({ status: "paused" })).toMatchObject([{ id: "r" }]);
    expect(await site.approve()).toMatchObject({ status: "done", answer: "Re: news paid" });
    expect([site.world.paid.length, lines(await store.getTranscript("s")).at(-1)]).toEqual([
      1,
      "assistant: Re: news paid",
    ]);
  });

  test("an approved call runs at once while a reply is being written, and its run then takes its turn", async () => {
    const store = await open();
    const { start, approve, world } = await waiting(store);
    const hanging = start("hang");
    await until(() => expect(world.begun).toEqual(["hang"]));
    expect(await store.getRun("r")).toMatchObject({ status: "paused", waits: [{ id: APPROVAL }] });
    const approved = approve();
    await until(async () => expect([world.paid.length, (await store.getRun("r")).status]).toEqual([1, "queued"]));
    hanging.cancel();
    expect(await approved).toMatchObject({ answer: "Re: news paid" });
  });

  test("what a session stores while a refund waits grows as its messages do", async () => {
    const store = await open();
    const { say } = await waiting(store);
    const sizes: number[] = [];
    for (let count = 0; count < 40; count++)
      sizes.push(JSON.stringify(await store.getRecords((await say("a")).runId)).length);
    expect(sizes.at(-1)).toBeLessThan(sizes[0]! * 1.05);
    expect((await store.getRecords("r")).length).toBeLessThan(12);
  });

  test("a message to a paused session is answered by the provider that it names", async () => {
    const { say } = await waiting(await open());
    expect(await say("a", { provider: new MockProvider(["Mine."]) })).toMatchObject({ answer: "Mine." });
  });

  test("a request lists the open calls after any summary, and the same call is not made again", async () => {
    const store = await open();
    const { say, provider } = await waiting(store, { maxHistory: 3 });
    for (const text of ["a", "b", "c"]) await say(text);
    expect(extractText(provider.calls.at(-1)!.history.at(-2)!)).toMatch(/refund with \{\} waits for a person/);
    expect(await say("refund")).toMatchObject({
      status: "done",
      answer: expect.stringContaining("waits for a person"),
    });
    expect(await store.listRuns({ status: "paused" })).toHaveLength(1);
  });

  test("the model withdraws a waiting call, which can then not be approved", async () => {
    const store = await open();
    const { say, approve, world, provider } = await waiting(store);
    expect((await say("withdraw_call call_1_1")).status).toBe("done");
    expect(await store.getRun("r")).toMatchObject({ status: "stopped", waits: [] });
    expect(await store.decide("r", APPROVAL, true)).toBe(false);
    await approve();
    await say("a");
    expect([world.paid, provider.calls.at(-1)!.tools.some(({ name }) => name === "withdraw_call")]).toEqual([
      [],
      false,
    ]);
  });

  test("the user's own message answers a question, and no tool can answer an approval", async () => {
    const store = await open();
    const { agent, say, provider } = await waiting(store);
    await say("a");
    expect(provider.calls.at(-1)!.tools.map(({ name }) => name)).not.toContain("answer_question");
    const asked = await say("colour");
    const answering = new MockProvider([
      ({ tools }: any) => ({
        toolCalls: [{ name: "answer_question", arguments: { id: tools.at(-1).parameters.properties.id.enum[0] } }],
      }),
      "Noted.",
    ]);
    await say("Blue", { provider: answering });
    expect(await agent.resume(asked.runId, { store })).toBe("Re: news Blue");
  });

  test("a late result enters the conversation although its reply fails", async () => {
    const store = await open();
    const { say, approve, world } = await waiting(store);
    await say("a");
    world.isDown = true;
    expect((await approve()).status).toBe("failed");
    world.isDown = false;
    await say("b");
    expect(lines(await store.getSession("s")).filter((line) => /not from the user[^]*paid/.test(line))).toHaveLength(1);
    expect(lines(await store.getTranscript("s")).join()).not.toContain("not from the user");
  });

  test("a tool in a short sleep gives up the session, and its run replies when it wakes", async () => {
    const store = await open();
    const { agent, world } = desk();
    world.napMs = 1500;
    const napping = agent.start("nap", { store, session: "s", runId: "n" });
    await until(async () => expect((await store.getRun("n"))?.waits).toHaveLength(1));
    expect([await agent.run("a", { store, session: "s" }), world.paid]).toEqual(["Re: a", []]);
    expect(await napping.outcome).toMatchObject({ answer: "Re: news paid" });
  });

  test("a payment is not made again after a rewind to before it", async () => {
    const store = await open();
    const { agent, world } = desk();
    for (const runId of ["a", "b", "c"]) {
      expect(await agent.run("pay", { store, session: "s", runId })).toContain("paid");
      await store.rewindSession("s", { before: runId });
    }
    expect(world.paid).toHaveLength(1);
  });

  test.each(["refund", "work"])(
    "a cancelled run of %s stays so when its webhook comes again, until it is resumed",
    async (text) => {
      const store = await open();
      const { agent, world } = desk();
      const deliver = () => agent.start(text, { store, runId: "r", history: [], decisions: {} }).outcome;
      const first = deliver();
      await until(async () => expect(world.begun.length + ((await store.getRun("r"))?.waits.length ?? 0)).toBe(1));
      if (text === "refund") await first;
      await store.cancel("r");
      world.finish.open();
      await first;
      expect([await deliver(), world.paid]).toMatchObject([{ status: "stopped", reason: "cancelled" }, []]);
      expect((await agent.resumeRun("r", { store, onWait: () => true }).outcome).status).toBe("done");
    },
  );

  test("once a cancel has returned, a tool that ignores its signal starts no step", async () => {
    const store = await open();
    const { agent, world } = desk();
    let takeStep;
    agent.tools.add(
      simple("deaf", ({ step }) => new Promise(() => (takeStep = () => step("pay", () => world.paid.push("late"))))),
    );
    const { outcome } = agent.start("deaf", { store, runId: "r" });
    await until(() => expect(takeStep).toBeDefined());
    await store.cancel("r");
    await expect(takeStep()).rejects.toThrow();
    expect([(await outcome).status, world.paid]).toEqual(["stopped", []]);
  });

  test("two deliveries of one webhook at once get one run and its outcome", async () => {
    const store = await open();
    const { agent, world } = desk();
    const both = [1, 2].map(() => agent.run("pay", { store, runId: "r", session: "s" }));
    expect([await Promise.all(both), world.paid.length]).toEqual([["Re: paid", "Re: paid"], 1]);
  });

  test("a signal to a message that has joined another run is refused", async () => {
    const store = await open();
    const { agent, world } = desk();
    agent.start("work", { store, session: "s" });
    await until(() => expect(world.begun).toEqual(["work"]));
    const joined = agent.start("a", { store, session: "s", whenBusy: "steer", runId: "a" });
    await until(async () => expect(await store.getRun("a")).toBeDefined());
    world.finish.open();
    await joined.outcome;
    await expect(store.send("a", "news", 1)).rejects.toMatchObject({ code: "run_ended" });
  });

  test("erasing a session takes the forks of its runs, even of one that has been pruned", async () => {
    const store = await open();
    const { agent } = desk();
    await agent.run("pay", { store, session: "s", runId: "r", owner: "ann" });
    const forkId = await store.forkRun("r", { at: "turn-2/model" });
    await store.forkRun(forkId, { at: "turn-1/model" });
    await store.deleteSession("s");
    expect(await store.prune({ olderThanMs: 0 })).toEqual(["r"]);
    await store.erase({ session: "s" });
    expect(await store.listRuns()).toEqual([]);
  });

  test("a run that comes back leaves a crashed run of its session to be resumed", async () => {
    const store = await open();
    const site = await waiting(store);
    site.start("work", { runId: "b" }).outcome.catch(() => {});
    await until(() => expect(site.world.begun).toEqual(["work"]));
    const { epoch } = await store.backend.run("b");
    await store.backend.commit({ runs: [{ runId: "b", set: { driver: null, epoch: epoch + 1 } }] });
    expect(await site.approve()).toMatchObject({ status: "done" });
    expect(await store.getRun("b")).toMatchObject({ status: "paused" });
    await store.cancel("b");
  });

  test("a message that was appended to a deleted session is not in the next one of that name", async () => {
    const store = await open();
    const { agent, world, provider } = desk();
    const run = agent.run("work", { store, session: "s", owner: "ann" });
    await until(() => expect(world.begun).toEqual(["work"]));
    await store.appendMessage("s", { role: "assistant", content: "For Ann only." });
    world.finish.open();
    await run;
    await store.deleteSession("s");
    await agent.run("new", { store, session: "s" });
    expect(lines(provider.calls.at(-1).history)).toEqual(["user: new"]);
  });

  test("pruning goes by the test's clock", async () => {
    const { store, advance } = testClock(await open());
    await desk().agent.run("a", { store, runId: "r" });
    expect(await store.prune({ olderThanMs: 60_000 })).toEqual([]);
    advance(120_000);
    expect(await store.prune({ olderThanMs: 60_000 })).toEqual(["r"]);
  });

  test("a history is read whatever the order of an entry's fields", async () => {
    const store = await open();
    const reply = { role: "assistant", content: [{ type: "text", text: "Hello." }], finish: "stop" };
    const append = [
      { value: reply, type: "finished", key: "turn-1/model" },
      { transcript: { continues: true, items: ["turn-1/model"] }, status: "done", type: "ended" },
    ];
    const header = { format: 3, kind: "agent", name: "a", input: null, session: "s" };
    const sessions = [{ name: "s", from: undefined, to: { runId: "r" } }];
    await store.backend.commit({
      runs: [{ runId: "r", from: "new", header, append, set: { status: "done" } }],
      sessions,
    });
    expect(lines(await store.getSession("s"))).toEqual(["assistant: Hello."]);
  });
}
