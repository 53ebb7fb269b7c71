import { Agent } from "agentlite";
import { END, Graph } from "agentlite/graph";
import { MockProvider } from "agentlite/testing";
import { expect, test } from "vitest";
import { Journal } from "../../src/journal/journal.ts";
import { Masking } from "../../src/journal/masking.ts";
import { Store } from "../../src/runs/store.ts";
import { post } from "../../src/sessions/mailbox.ts";
import { planRewind } from "../../src/sessions/rewind.ts";
import { watchWrites } from "../../src/testing/watch-writes.ts";
import { calls, lines, simple } from "../support/basics.ts";

const oneNode = (node) => new Graph<any>({ entry: "a", nodes: { a: node }, edges: { a: END } });
const dueIds = async (store) => (await store.listRuns({ isDue: true })).map(({ id }) => id).sort();

export function dueAndRewindTests(open) {
  test("a paused run is due once it is answered, signalled or past its deadline, and not after it has gone on", async () => {
    const store = await open();
    const asks = oneNode(async (_, context) => ({ said: await context.ask("q", { question: "?" }) }));
    await asks.start({}, { store, runId: "asked" }).outcome;
    await oneNode(async (_, { receive }) => ({ got: await receive("r", "c") })).start({}, { store, runId: "sent" })
      .outcome;
    await oneNode((_, { sleep }) => sleep("s", 3_600_000)).start({}, { store, runId: "slept" }).outcome;
    expect(await dueIds(store)).toEqual([]);

    await store.decide("asked", "a:1/q", "Yes");
    await store.send("sent", "c", 1);
    expect(await dueIds(store)).toEqual(["asked", "sent"]);
    const inTwoHours = await store.backend.runs({ status: "paused", dueBy: Date.now() + 7_200_000 });
    expect(inTwoHours.map(({ id }) => id).sort()).toEqual(["asked", "sent", "slept"]);
    await asks.resume("asked", { store });
    expect(await dueIds(store)).toEqual(["sent"]);
  });

  test.each([
    ["first", []],
    ["second", ["user: one", "assistant: Hm."]],
    ["steer", ["user: one", "assistant: Hm.", "user: pay", "assistant: ", expect.stringMatching(/^tool: .*waiting/)]],
  ])(
    "a session is rewound to before its %s message, and the model still knows of the payment",
    async (before, kept) => {
      const store = await open();
      const reply = ({ history }) => (lines(history).at(-1) === "user: pay" ? calls("pay") : "Hm.");
      const tools = [simple("pay", () => "Paid.", { needsApproval: true })];
      const agent = new Agent({ provider: new MockProvider(reply), tools, store });
      await agent.run("one", { session: "s", runId: "first" });
      await agent.start("pay", { session: "s", runId: "second" }).outcome;
      await agent.start("one", { session: "s", runId: "steer", whenBusy: "steer" }).outcome;
      await agent.resume("second", { decisions: { "turn-1/approval-1": true } });

      await store.rewindSession("s", { before });
      await agent.run("again", { session: "s" });
      expect(lines(await store.getSession("s"))).toEqual([
        ...kept,
        expect.stringMatching(/not from the user[^]*pay with.*Paid/),
        "user: again",
        "assistant: Hm.",
      ]);
      await expect(store.rewindSession("other", { before })).rejects.toMatchObject({ code: "cannot_rewind" });
    },
  );

  test("a rewind does not fit once another message has been posted, which would come before its own", async () => {
    const store = await open();
    await new Agent({ provider: new MockProvider(["Hi."]), store }).run("one", { session: "s", runId: "first" });
    const outdated = await planRewind(store.backend, "s", "first");
    await post(store.backend, "second", { format: 3, name: "agent", input: "two", session: "s", whenBusy: "queue" });
    expect(await store.backend.commit(outdated)).toBe(false);

    expect(await store.backend.commit(await planRewind(store.backend, "s", "first"))).not.toBe(false);
    expect(await store.listRuns({ status: "queued" })).toEqual([]);
  });

  test("a fork is made in one write, so that none has an approval without its call's result", async () => {
    const store = await open();
    const tools = [simple("pay", () => "Paid.", { needsApproval: true })];
    const agent = new Agent({ provider: new MockProvider([calls("pay"), "Done."]), tools, store });
    await agent.start("pay", { runId: "r" }).outcome;
    await agent.resume("r", { decisions: { "turn-1/approval-1": true } });
    let writes = 0;
    const watched = new Store(watchWrites(store.backend, (write) => (writes++, write())));
    const fork = await watched.forkRun("r", { at: "turn-2/model" });
    expect(writes).toBe(1);

    const again = { type: "answered", key: "turn-1/approval-1", decision: { approved: false } };
    expect(await store.backend.answer(fork, again)).toMatchObject({ decision: { approved: true } });
  });

  test("what is meant for an erased run does not fit a new one with its id", async () => {
    const store = await open();
    const { backend } = store;
    const hold = { backend, runId: "r", masking: new Masking() };
    await post(backend, "r", { name: "a", input: "secret" });
    const old = await backend.run("r");
    await store.erase({ runId: "r" });
    await post(backend, "r", { name: "a", input: "new" });
    expect(await Journal.begin(hold, { kind: "agent", name: "a", input: "secret" }, { queued: old })).toBeUndefined();

    const begun = await Journal.begin(
      hold,
      { kind: "agent", name: "a", input: "new" },
      { queued: await backend.run("r") },
    );
    begun.close();
    const frozenDriver = { runId: "r", epoch: old.epoch + 1 };
    expect(await backend.append(frozenDriver, { type: "finished", key: "k", value: "secret" }, {})).toBe(false);

    const answer = { type: "answered", key: "k", decision: true };
    const [{ epoch }, [{ at }]] = [await backend.run("r"), await backend.entries("r")];
    for (const meant of [{ epoch: frozenDriver.epoch }, { openedAt: at - 1 }])
      expect(await backend.answer("r", answer, meant)).toBeUndefined();
    expect(await backend.entries("r")).toHaveLength(1);
    for (const meant of [{ epoch }, { openedAt: at }])
      expect(await backend.answer("r", answer, meant)).toMatchObject({ seq: 2 });
  });

  test("a graph's run is listed and erased with its session, and resumes from its id", async () => {
    const store = await open();
    const graph = oneNode(async (_, context) => ({
      said: await context.ask("q", { question: "?" }),
      in: context.session,
    }));
    await graph.start({}, { store, runId: "g", session: "s" }).outcome;
    expect(await graph.resume("g", { store, decisions: { "a:1/q": "Yes" } })).toEqual({ said: "Yes", in: "s" });
    expect((await store.erase({ session: "s" })).runs).toEqual(["g"]);
  });
}
