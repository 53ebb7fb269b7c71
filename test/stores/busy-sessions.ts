import { Agent, extractText } from "agentlite";
import { guard, redact } from "agentlite/extensions";
import { MockProvider, testClock } from "agentlite/testing";
import { expect, test, vi } from "vitest";
import { Store } from "../../src/runs/store.ts";
import { watchWrites } from "../../src/testing/watch-writes.ts";
import { calls, gate, lines, resultsOf, simple, untilAborted } from "../support/basics.ts";

const DAY_MS = 24 * 3_600_000;
const SOON = { timeout: 10_000, interval: 5 };

/** Calls the tool that the last message names, else repeats that message. */
function echo({ history }) {
  const text = extractText(history.at(-1)).replace(/^\[This is not from the user.*\n*/, "news ");
  return ["work", "refund", "remind"].includes(text) ? calls(text) : `Re: ${text}`;
}

/** An agent on the session "s". Its tool `work` runs until the test opens `finish`. */
function helpDesk(store, options = {}) {
  const [begun, finish] = [gate(), gate()];
  const [refund, remind] = [vi.fn(() => "refunded"), vi.fn(() => "reminded")];
  const tools = [
    simple(
      "work",
      ({ signal }) => (begun.open(), Promise.race([finish.opened.then(() => "ok"), untilAborted(signal)])),
    ),
    simple("refund", refund, { needsApproval: true }),
    simple("remind", async ({ sleep, step }) => (await sleep("wait", 2 * DAY_MS), step("send", remind))),
  ];
  const agent = new Agent({ provider: new MockProvider(echo), tools, store, ...options });
  const say = (text, more = {}) => agent.start(text, { session: "s", runId: text, ...more });
  return {
    agent,
    say,
    refund,
    remind,
    finish: finish.open,
    beginWork: async (more = {}) => {
      const run = say("work", more);
      await begun.opened;
      return run;
    },
    /** Resolves once the message is stored. */
    send: async (text, whenBusy, more: any = {}) => {
      const run = say(text, { whenBusy, ...more });
      await vi.waitFor(async () => expect(await store.getRun(more.runId ?? text)).toBeDefined(), SOON);
      return run;
    },
    approve: ({ runId, waits }: any) => agent.resumeRun(runId, { decisions: { [waits[0].id]: true } }).outcome,
  };
}

/** The store as a process sees it that dies after `writes` more writes, counted from `dieAfter`. */
function mortal(store) {
  let left = Infinity;
  const watched = watchWrites(store.backend, (write) => (left--, write()));
  const backend = new Proxy(watched, {
    get(target, method) {
      return (...args) => {
        if (left <= 0) throw new Error("died");
        return target[method](...args);
      };
    },
  });
  return { store: new Store(backend), dieAfter: (writes) => void (left = writes), hasDied: () => left <= 0 };
}

const said = async (store, session = "s") => lines(await store.getTranscript(session));
const heard = async (store) => lines(await store.getSession("s")).filter((line) => line.startsWith("user: "));
const unfinished = async (store) => (await store.listRuns()).filter(({ status }) => status !== "done");

/** Messages for a session that is in use, and its transcript. `open` gives an empty store. */
export function busySessionTests(open) {
  test("queued messages get their own runs, in order", async () => {
    const store = await open();
    const { beginWork, send, say, finish } = helpDesk(store);
    const runs = [await beginWork()];
    for (const text of ["a", "b", "c"]) runs.push(await send(text, "queue"));
    expect(await say("rude").outcome).toMatchObject({ error: { code: "session_busy" } });
    expect(await said(store)).toEqual(["user: work", "user: a", "user: b", "user: c"]);
    finish();
    expect(await Promise.all(runs.map(({ outcome }) => outcome))).toMatchObject(
      ["ok", "a", "b", "c"].map((text) => ({ answer: `Re: ${text}` })),
    );
    expect(await heard(store)).toEqual(["user: work", "user: a", "user: b", "user: c"]);
  });

  test("steered messages reach the next turn, and share its answer", async () => {
    const store = await open();
    const { agent, beginWork, send, finish } = helpDesk(store);
    const runs = [await beginWork(), await send("a", "steer"), await send("b", "steer")];
    finish();
    for (const { outcome } of runs) expect(await outcome).toMatchObject({ runId: "work", answer: "Re: b" });
    expect(await said(store)).toEqual(["user: work", "user: a", "user: b", "assistant: Re: b"]);
    expect(await agent.resume("a")).toBe("Re: b");
    expect(await unfinished(store)).toEqual([]);
  });

  test("a steer that comes during the last turn gets its own run", async () => {
    const [store, asked, reply] = [await open(), gate(), gate()];
    const provider = new MockProvider(async (request) => (asked.open(), await reply.opened, echo(request)));
    const { say, send } = helpDesk(store, { provider });
    const first = say("a");
    await asked.opened;
    const late = await send("b", "steer");
    reply.open();
    expect([await first.outcome, await late.outcome]).toMatchObject([
      { runId: "a", answer: "Re: a" },
      { runId: "b", answer: "Re: b" },
    ]);
  });

  test("a question is answered while a refund waits, and the refund's result comes as news", async () => {
    const store = await open();
    const { say, approve, refund } = helpDesk(store);
    const paused: any = await say("refund").outcome;
    for (const text of ["any news?", "and now?"]) {
      const outcome = await say(text, { whenBusy: "steer" }).outcome;
      expect(outcome).toMatchObject({ status: "done", runId: text, answer: `Re: ${text}` });
    }
    expect(await store.getRun("refund")).toMatchObject({ status: "paused", waits: paused.waits });
    expect(refund).not.toHaveBeenCalled();
    expect(await approve(paused)).toMatchObject({ status: "done", answer: "Re: news refunded" });
    expect(refund).toHaveBeenCalledOnce();
    expect(resultsOf(await store.getSession("s"))).toEqual([expect.stringContaining("is waiting")]);
    expect(await said(store)).toEqual([
      "user: refund",
      "user: any news?",
      "assistant: Re: any news?",
      "user: and now?",
      "assistant: Re: and now?",
      "assistant: Re: news refunded",
    ]);
  });

  test("a queued message waits for a paused run to end", async () => {
    const store = await open();
    const { say, send, approve } = helpDesk(store);
    const paused = await say("refund").outcome;
    const queued = await send("a", "queue");
    expect(await approve(paused)).toMatchObject({ answer: "Re: refunded" });
    expect(await queued.outcome).toMatchObject({ answer: "Re: a" });
  });

  test("a reminder in two days survives the messages in between, and a refund that one of them asks for", async () => {
    const clock = testClock(await open());
    const { agent, say, approve, remind, refund } = helpDesk(clock.store);
    const { waits }: any = await say("remind").outcome;
    for (const text of ["a", "b", "c"]) {
      clock.advance(DAY_MS / 2);
      expect(await say(text, { whenBusy: "steer" }).outcome).toMatchObject({ answer: `Re: ${text}` });
    }
    const asked: any = await say("refund", { whenBusy: "steer" }).outcome;
    expect(asked.waits).toMatchObject([{ kind: "approval" }]);
    expect(await approve(asked)).toMatchObject({ answer: "Re: refunded" });
    expect(await clock.store.getRun("remind")).toMatchObject({ status: "paused", waits });
    expect(remind).not.toHaveBeenCalled();
    clock.advance(DAY_MS / 2);
    expect(await agent.resume("remind")).toBe("Re: news reminded");
    expect([remind.mock.calls.length, refund.mock.calls.length]).toEqual([1, 1]);
  });

  test.for(["queue", "steer"])("messages sent with %s survive a crash at any write", async (whenBusy) => {
    const store = await open();
    for (let writes = 0, hasDied = true; hasDied; writes++) {
      const process = mortal(store);
      const { beginWork, send, finish } = helpDesk(process.store);
      const runs = [await beginWork(), await send("a", whenBusy)];
      await store.appendMessage("s", { role: "user", content: "b" });
      runs.push(await send("c", whenBusy));
      process.dieAfter(writes);
      finish();
      await Promise.all(runs.map(({ outcome }) => outcome));
      hasDied = process.hasDied();
      const fromUser = async () => (await said(store)).filter((line) => line.startsWith("user: "));
      const accepted = ["user: work", "user: a", "user: b", "user: c"];
      expect(await fromUser(), `after ${writes} writes`).toEqual(accepted);

      const next = helpDesk(store);
      next.finish();
      expect(await next.say("d", { whenBusy: "queue" }).outcome, `${writes}`).toMatchObject({ answer: "Re: d" });
      expect([await heard(store), await fromUser()]).toEqual([0, 1].map(() => [...accepted, "user: d"]));
      expect(await unfinished(store), `after ${writes} writes`).toEqual([]);
      await store.erase({ session: "s" });
    }
  });

  test("a question to a paused run survives a crash at any write, and so does the approval", async () => {
    const store = await open();
    for (let writes = 1, hasDied = true; hasDied; writes++) {
      const process = mortal(store);
      const { say, approve, refund } = helpDesk(store);
      const paused = await say("refund").outcome;
      process.dieAfter(writes);
      await say("a", { whenBusy: "steer", store: process.store }).outcome;
      hasDied = process.hasDied();
      expect(await say("a", { whenBusy: "steer" }).outcome, `${writes}`).toMatchObject({ answer: "Re: a" });
      expect(await approve(paused)).toMatchObject({ answer: "Re: news refunded" });
      expect(await said(store)).toEqual([
        "user: refund",
        "user: a",
        "assistant: Re: a",
        "assistant: Re: news refunded",
      ]);
      expect(refund).toHaveBeenCalledOnce();
      await store.erase({ session: "s" });
    }
  });

  test("a default message goes on after a crash in the middle of appending", async () => {
    const store = await open();
    const process = mortal(store);
    const { say } = helpDesk(store);
    await say("a").outcome;
    process.dieAfter(2);
    await process.store.appendMessage("s", { role: "user", content: "b" }).catch(() => {});
    expect(await say("c").outcome).toMatchObject({ answer: "Re: c" });
    expect(await heard(store)).toEqual(["user: a", "user: b", "user: c"]);
  });

  test.for(["queue", "steer"])(
    "the same runId with %s counts once, and only for the same message",
    async (whenBusy) => {
      const store = await open();
      const { beginWork, send, say, finish } = helpDesk(store);
      await beginWork();
      const twice = [await send("a", whenBusy), await send("a", whenBusy)];
      const mismatch = { error: { code: "run_mismatch" } };
      expect(await say("other", { whenBusy, runId: "a" }).outcome).toMatchObject(mismatch);
      finish();
      for (const { outcome } of twice) expect(await outcome).toMatchObject({ answer: "Re: a" });
      expect(await say("a", { whenBusy }).outcome).toMatchObject({ answer: "Re: a" });
      expect(await say("a", { whenBusy, session: "t" }).outcome).toMatchObject(mismatch);
      expect(await heard(store)).toEqual(["user: work", "user: a"]);
    },
  );

  test("a failed message that is sent again after its session has gone on is refused", async () => {
    const store = await open();
    await helpDesk(store, { provider: new MockProvider([]) }).say("a", { whenBusy: "queue" }).outcome;
    const { say } = helpDesk(store);
    await say("b").outcome;
    expect(await say("a", { whenBusy: "queue" }).outcome).toMatchObject({ error: { code: "session_moved_on" } });
  });

  test.for(["queue", "steer"])("a message that is cancelled during its %s reaches nobody", async (whenBusy) => {
    const store = await open();
    const { beginWork, send, say, finish } = helpDesk(store);
    const [, dropped, kept] = [await beginWork(), await send("a", whenBusy), await send("b", whenBusy)];
    dropped.cancel();
    expect(await dropped.outcome).toMatchObject({ status: "stopped", reason: "cancelled" });
    finish();
    expect(await kept.outcome).toMatchObject({ answer: "Re: b" });
    expect(await heard(store)).toEqual(["user: work", "user: b"]);
    expect(await said(store)).toContain("user: a");
    expect(await say("a", { whenBusy }).outcome).toMatchObject({ status: "stopped", reason: "cancelled" });
  });

  test("another owner can neither add a message nor read the reply to one", async () => {
    const store = await open();
    const { say } = helpDesk(store);
    const refused = { error: { code: "owner_mismatch" } };
    await say("refund", { owner: "ann" }).outcome;
    await say("a", { owner: "ann", whenBusy: "steer" }).outcome;
    for (const whenBusy of ["queue", "steer"])
      expect(await say("b", { owner: "bob", whenBusy }).outcome).toMatchObject(refused);
    expect(await say("a", { owner: "bob", whenBusy: "steer", session: "t" }).outcome).toMatchObject(refused);
    const appended = store.appendMessage("s", { role: "user", content: "b" }, { owner: "bob" });
    await expect(appended).rejects.toMatchObject(refused.error);
    expect(await said(store)).toEqual(["user: refund", "user: a", "assistant: Re: a"]);
  });

  test("of two owners who begin a session at once, one gets it", async () => {
    const store = await open();
    const { say, finish } = helpDesk(store);
    finish();
    const outcomes = await Promise.all(
      ["ann", "bob"].map((owner) => say("work", { owner, runId: owner, whenBusy: "steer" }).outcome),
    );
    expect(outcomes.map((each: any) => each.error?.code ?? each.status)).toEqual(
      expect.arrayContaining(["done", "owner_mismatch"]),
    );
    expect(await heard(store)).toEqual(["user: work"]);
  });

  test("a steered message is guarded and redacted, and one that is refused stays in the transcript", async () => {
    const store = await open();
    const use = [redact([/\d{4}/]), guard({ input: (text) => text !== "bad" || "Not that." })];
    const { beginWork, send, finish } = helpDesk(store, { use });
    const [, bad, pin] = [
      await beginWork(),
      await send("bad", "steer"),
      await send("pin 7391", "steer", { runId: "pin" }),
    ];
    finish();
    expect(await bad.outcome).toMatchObject({ reason: "input_refused", detail: "Not that." });
    expect(await pin.outcome).toMatchObject({ runId: "work", answer: "Re: pin [redacted]" });
    expect(await heard(store)).toEqual(["user: work", "user: pin [redacted]"]);
    expect(await said(store)).toContain("user: bad");
    for (const { id } of await store.listRuns())
      expect(JSON.stringify(await store.backend.entries(id))).not.toContain("pin 7391");
  });

  test("a stopped message stays where it was sent when an earlier one is resumed after later ones", async () => {
    const store = await open();
    const { agent, beginWork, send, say, finish } = helpDesk(store);
    const runs = [await beginWork(), await send("first", "queue"), await send("second", "queue")];
    for (const runId of ["second", "first"]) await store.cancel(runId);
    finish();
    await Promise.all(runs.map(({ outcome }) => outcome));
    await say("third").outcome;
    await agent.resume("first");
    expect((await said(store)).filter((line) => line.startsWith("user"))).toEqual([
      "user: work",
      "user: second",
      "user: third",
      "user: first",
    ]);
  });

  test("erasing an owner takes their queued messages, and none comes back", async () => {
    const store = await open();
    const { say, send } = helpDesk(store);
    await say("refund", { owner: "ann" }).outcome;
    const queued = [await send("a", "queue", { owner: "ann" }), await send("b", "queue")];
    await store.appendMessage("s", { role: "assistant", content: "c" });
    expect((await store.erase({ owner: "ann" })).runs).toHaveLength(4);
    for (const { outcome } of queued) expect(await outcome).toMatchObject({ status: "stopped", reason: "cancelled" });
    expect([await store.listRuns(), await store.getTranscript("s")]).toEqual([[], undefined]);
  });

  test("a transcript keeps its messages, ids and times, whatever was compacted", async () => {
    const [store, start] = [await open(), Date.now()];
    const { say } = helpDesk(store, { maxHistory: 3 });
    await say("a").outcome;
    const early = await store.getTranscript("s");
    for (const text of ["b", "c", "d"]) await say(text).outcome;
    const all = await store.getTranscript("s");
    expect((await store.getSession("s")).length).toBeLessThan(8);
    expect(lines(all)).toEqual(["a", "b", "c", "d"].flatMap((text) => [`user: ${text}`, `assistant: Re: ${text}`]));
    expect(all.slice(0, 2)).toEqual(early);
    expect(new Set(all.map(({ id }) => id)).size).toBe(8);
    const times = [start, ...all.map(({ at }) => at), Date.now()];
    expect(times).toEqual(times.toSorted((a, b) => a - b));
  });

  test.for([
    { until: (text) => text === "good" || "Again." },
    { use: [guard({ output: (text) => text === "good" || "Again." })] },
  ])("a transcript has neither a refused answer nor our feedback (%#)", async (options) => {
    const store = await open();
    await helpDesk(store, { provider: new MockProvider(["bad", "good"]), ...options }).say("a").outcome;
    expect(await said(store)).toEqual(["user: a", "assistant: good"]);
  });

  test("a fork's transcript ends where the fork was made, and then goes its own way", async () => {
    const store = await open();
    const { say } = helpDesk(store);
    await say("a").outcome;
    await store.appendMessage("s", { role: "assistant", content: "Hello." });
    await say("b").outcome;
    const all = await said(store);
    for (const [turns, length] of [
      [1, 2],
      [2, 3],
      [undefined, 5],
    ]) {
      const session = `fork-${turns}`;
      await store.forkSession("s", session, { turns });
      await say("c", { session, runId: session }).outcome;
      expect(await said(store, session)).toEqual([...all.slice(0, length), "user: c", "assistant: Re: c"]);
    }
  });

  test("an appended message ends no run, and the model sees it with the next message", async () => {
    const store = await open();
    const { say, approve } = helpDesk(store);
    await store.appendMessage("s", { role: "assistant", content: "Welcome." });
    const paused = await say("refund").outcome;
    await store.appendMessage("s", { role: "assistant", content: "Sam here." });
    const before = await store.getTranscript("s");
    expect(lines(before)).toEqual(["assistant: Welcome.", "user: refund", "assistant: Sam here."]);
    await say("a", { whenBusy: "steer" }).outcome;
    await store.appendMessage("s", { role: "assistant", content: "Approved." });
    expect(await approve(paused)).toMatchObject({ status: "done" });
    await say("b").outcome;
    expect((await store.getTranscript("s")).slice(0, 3)).toEqual(before);
    expect(lines(await store.getSession("s")).filter((line) => /^assistant: (?!Re|$)/.test(line))).toEqual([
      "assistant: Welcome.",
      "assistant: Sam here.",
      "assistant: Approved.",
    ]);
  });
}
