import { createHandler } from "agentlite/server";
import { checkRuns } from "agentlite/testing";
import { expect, onTestFinished, test } from "vitest";
import { lines } from "../support/basics.ts";
import { linesOf, until } from "../support/served.ts";
import { desk } from "./golden/desk.mjs";

const decisions = { "turn-1/approval-1": true };

/** What the last release left in a store opens whole, and finishes. `open` gives a fresh copy of the golden store. */
export function format2Tests(open) {
  test("the conversations of format 2 read as they did, and go on", async () => {
    const [store, { support }] = [await open(), desk()];
    const joined = ["user: work", "user: hurry", "assistant: Re: hurry", "assistant: Sam here."];
    expect(lines(await store.getTranscript("joined"))).toEqual(joined);
    expect(lines(await store.getTranscript("forked"))).toEqual(joined.slice(0, 3));
    expect(lines(await store.getTranscript("told"))).toEqual([
      "user: refund",
      "user: any news?",
      "assistant: Re: any news?",
      "assistant: Re: news paid 39",
    ]);
    expect(await support.resume("j2", { store })).toBe("Re: hurry");
    for (const session of ["joined", "forked", "told"])
      expect(await support.run("more", { store, session })).toBe("Re: more");
    expect(await support.start("refund", { store, session: "handed", runId: "h2" }).outcome).toMatchObject({
      status: "paused",
    });
    expect((await store.getRecords("h2"))[0]).toMatchObject({ agent: "billing" });
  });

  test("today's code fits every unfinished run of format 2", async () => {
    const { paid: _paid, ...programs } = desk();
    const store = await open();
    const { runs } = await checkRuns({ store, programs });
    // A check cannot see past the step at which a fork goes on.
    const others = runs.filter(({ verdict }) => verdict !== "fine" && verdict !== "skipped");
    expect(others).toMatchObject([{ verdict: "unchecked", step: "turn-1/tool-1" }]);
    expect((await store.getRun(others[0]!.runId)).metadata).toEqual({ golden: "fork" });
    expect(runs.filter(({ verdict }) => verdict === "fine").length).toBeGreaterThan(5);
  });

  test.each([false, true])(
    "a run that was talked to while paused finishes (after another message: %s)",
    async (talksOn) => {
      const [store, { support, paid }] = [await open(), desk()];
      if (talksOn) expect(await support.run("more", { store, session: "talked" })).toBe("Re: more");
      expect([await support.resume("t1", { store, decisions }), paid]).toEqual(["Re: news paid 39", [39]]);
      expect(await support.resume("t3", { store })).toBe("Re: news paid 39");
      const more = talksOn ? ["user: more", "assistant: Re: more"] : [];
      const talk = ["any news?", "and now?"].flatMap((text) => [`user: ${text}`, `assistant: Re: ${text}`]);
      expect(lines(await store.getTranscript("talked"))).toEqual([
        "user: refund",
        ...talk,
        ...more,
        "assistant: Re: news paid 39",
      ]);
    },
  );

  test("an edit of format 2 is a fact, and one that was only decided is what runs", async () => {
    const [store, { hooked, paid }] = [await open(), desk()];
    const ends = (await store.getRecords("e1")).filter(
      ({ type, key }) => type === "step_end" && key === "turn-1/tool-1",
    );
    expect(ends.at(-1).facts).toMatchObject({ edited: { euros: 12 } });
    await hooked.resume("e2", { store });
    expect(paid).toEqual([12]);
  });

  test("a crashed run of format 2 and the messages queued behind it finish in order", async () => {
    const [store, { support }] = [await open(), desk({ work: () => expect.unreachable() })];
    // Its process was on another machine, and is given up for dead after a while.
    await store.backend.commit({ runs: ["q1", "q2"].map((runId) => ({ runId, set: { driver: null } })) });
    expect(await support.resume("q1", { store })).toContain("may or may not");
    expect(await support.resume("q2", { store })).toBe("Re: second");
    await support.run("third", { store, session: "queued" });
    const said = lines(await store.getTranscript("queued")).filter((line) => !line.startsWith("assistant: Re"));
    expect(said).toEqual(["user: work", "user: second", "assistant: One moment.", "user: third"]);
  });

  test("a served chat of format 2 loads, and its refund and its graph finish", async () => {
    const [store, { support, survey, paid }] = [await open(), desk()];
    const handler = createHandler({
      agents: { support, survey },
      store,
      authenticate: () => ({ owner: "bob", isAdmin: true }),
      resumes: ({ owner }) => owner === "bob",
      log() {},
    });
    onTestFinished(() => handler.close());
    const load = async (agent) =>
      linesOf((await (await handler.fetch(new Request(`http://localhost/agents/${agent}/chat/c1`))).json()).messages);
    const before = [
      "user: hello",
      "assistant: Re: hello",
      "user: refund",
      "assistant: [refund approval-requested]",
      "user: any news?",
      "assistant: Re: any news?",
    ];
    expect(await load("support")).toEqual(before);
    for (const { id, kind } of await store.listRuns({ owner: "bob", status: "paused" })) {
      await store.decide(id, (await store.getRun(id)).waits[0].id, kind === "graph" ? "Blue" : true);
    }
    await until(async () =>
      expect(await load("support")).toEqual([
        ...before.with(3, "assistant: [refund output-available]"),
        "assistant: Re: news paid 39",
      ]),
    );
    await until(async () => expect((await load("survey")).at(-1)).toContain('{"colour":"Blue"}'));
    expect(paid).toEqual([39]);
  });

  test("erasing a session of format 2 takes the fork of its run", async () => {
    const store = await open();
    expect((await store.erase({ session: "told" })).runs).toHaveLength(3);
  });
}
