import { existsSync } from "node:fs";
import { Agent, APIStatusError, createMemoryStore } from "agentlite";
import { END, Graph } from "agentlite/graph";
import { openPostgresStore } from "agentlite/postgres";
import { openSqliteStore } from "agentlite/sqlite";
import { MockProvider, testClock } from "agentlite/testing";
import { describe, expect, test, vi } from "vitest";
import { gate, tempDir, untilAborted } from "../support/basics.ts";
import { APPROVAL, desk } from "../support/desk.ts";
import { until } from "../support/served.ts";
import { product } from "../support/tenants.ts";

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const graphOf = (work) =>
  new Graph<any>({
    entry: "a",
    nodes: { a: (_, context) => Promise.resolve(work(context)).then(() => {}) },
    edges: { a: END },
  });

describe("a schedule", () => {
  /** Each `tick` is that of two new servers. */
  function scheduled(schedule, startsAt = "2030-01-01T00:00:30Z", agent: any = graphOf(() => {})) {
    const clock = testClock();
    clock.advance(Date.parse(startsAt) - clock.now());
    const runs = ({ at }) => [{ owner: "ann", tenant: "acme", input: { at: at.toISOString().slice(5, 16) } }];
    const logged: any[] = [];
    const tick = async (more = {}) => {
      const options = {
        agents: { agent },
        background: false,
        schedules: { s: { agent: "agent", runs, ...schedule, ...more } },
      };
      const servers = [product(options, clock), product(options, clock)];
      await Promise.all(servers.map(({ handler }) => handler.tick()));
      logged.push(...servers.flatMap((each) => each.logged));
    };
    const fired = async () =>
      (await clock.store.listRuns({ tenant: "acme", status: "done" }))
        .map(({ excerpt }) => JSON.parse(excerpt).at)
        .reverse();
    return { ...clock, tick, fired, logged };
  }

  test.each([
    ["the hour that comes twice", "30 1 * * *", "2030-11-02T23:00:30Z", ["11-03T05:30", "11-04T06:30"]],
    ["the hour that is left out", "30 2 * * *", "2030-03-10T00:00:30Z", ["03-10T07:00", "03-11T06:30"]],
    ["the change to summer time", "0 3 * * *", "2030-03-10T00:00:30Z", ["03-10T07:00", "03-11T07:00"]],
  ])("it fires once a day across %s", async (_, cron, startsAt, times) => {
    const { tick, advance, fired } = scheduled({ cron, timeZone: "America/New_York" }, startsAt);
    for (let minutes = 0; minutes < 33 * 60; minutes += 20) await tick().then(() => advance(20 * MINUTE));
    expect(await fired()).toEqual(times);
  });

  test("it makes up for the firings that no server was there for, and logs those that are too old", async () => {
    const { tick, advance, fired, logged } = scheduled({ cron: "0 9 * * *", catchUpMs: 2 * DAY });
    await tick();
    advance(5 * DAY);
    await tick();
    expect([await fired(), logged]).toMatchObject([
      ["01-04T09:00", "01-05T09:00"],
      [{ code: "firings_skipped", schedule: "s" }],
    ]);
  });

  test("a changed line does not fire for the past", async () => {
    const { tick, advance, fired } = scheduled({ cron: "0 9 * * *" });
    for (const passedMs of [HOUR, MINUTE]) await tick().then(() => advance(passedMs));
    await tick({ cron: "* * * * *" });
    expect(await fired()).toEqual(["01-01T01:01"]);
  });

  test.each([
    ["throws", () => Promise.reject(new Error("No database.")), /No database/],
    ["gives no list", () => ({ input: {} }), /must give a list/],
    ["gives no list", () => ({ input: {} }), /must give a list/],
  ])("a firing whose `runs` %s makes no run, and is tried again", async (_, runs, message) => {
    const { tick, advance, fired, logged, store } = scheduled({ cron: "0 9 * * *" });
    await tick().then(() => advance(DAY));
    await tick({ runs });
    expect([await store.listRuns(), logged[0].error]).toEqual([[], expect.stringMatching(message)]);
    await tick();
    expect(await fired()).toEqual(["01-01T09:00"]);
  });

  test("a bad run is named, and the firing's other runs start", async () => {
    const { tick, advance, logged, store } = scheduled({ cron: "0 9 * * *" });
    await tick().then(() => advance(DAY));
    await tick({ runs: () => [{ input: {}, ower: "ann" }, { input: {} }] });
    expect(await store.listRuns()).toHaveLength(1);
    expect(logged[0].error).toMatch(/^runs\[0\] .* Did you mean "owner"/);
  });

  test("its run sleeps through an outage of the model", async () => {
    const agent = new Agent({ provider: new MockProvider([new APIStatusError(503, "Down."), "Good morning."]) });
    const { tick, advance, store } = scheduled({ cron: "0 9 * * *", runs: () => [{ input: "Hi" }] }, undefined, agent);
    for (const passedMs of [10 * HOUR, MINUTE]) await tick().then(() => advance(passedMs));
    expect(await store.listRuns()).toMatchObject([{ status: "paused" }]);
    await tick();
    expect(await store.listRuns()).toMatchObject([{ status: "done" }]);
  });

  test("a server that stays up fires by itself", async () => {
    const ran = gate();
    product({
      agents: { a: graphOf(({ owner }) => ran.open(owner)) },
      schedules: { s: { cron: "* * * * * *", agent: "a", runs: () => [{ owner: "ann", input: {} }] } },
    });
    expect(await ran.opened).toBe("ann");
  });

  test.each([
    [{ timeZone: "Europe/Berlim" }, /Schedule "s" has the unknown timeZone "Europe\/Berlim"/],
    [{ cron: "61 * * * *" }, /has a bad cron line, "61 \* \* \* \*"/],
    [{ cron: "2031-01-01T00:00:00" }, /has no cron line/],
    [{ cron: "0 0 30 2 *" }, /would never fire/],
    [{ agent: "agnet" }, /unknown agent "agnet". Did you mean "agent"/],
    [{ timezone: "UTC" }, /no option "timezone"/],
  ])("%j is refused at once", async (wrong, message) => {
    await expect(scheduled({ cron: "0 9 * * *", ...wrong }).tick()).rejects.toThrow(message);
  });
});

describe("with background: false", () => {
  test("a chat is served in its request, and an answer is acted on by the next tick", async () => {
    const { agent, world } = desk();
    const { say, send, store, handler } = product({ agents: { support: agent }, background: false });
    expect(await say("ann", "refund")).toContain("tool-approval-request");
    const [{ id }] = await store.listRuns();
    await send("staff", `/runs/${id}/answer`, { waitId: APPROVAL, decision: true });
    await send("ann", "/agents/support/runs", { input: "pay" });
    expect((await store.listRuns()).map(({ status }) => status)).toEqual(["queued", "paused"]);
    await handler.tick();
    expect([world.paid.length, (await store.listRuns({ status: "done" })).length]).toEqual([2, 2]);
  });

  test("a tick that is short of time lets go between two steps, and never inside one that acts", async () => {
    const done: string[] = [];
    const flow = graphOf(async ({ step }) => {
      await step("a", async (inner) => (done.push("a"), await inner.step("a1", () => 1), inner.step("a2", () => 2)));
      for (const name of ["b", "c"]) await step(name, () => done.push(name));
    });
    const store = createMemoryStore();
    await product({ agents: { flow }, background: false, store }).send("ann", "/agents/flow/runs", { input: {} });
    const [{ id }] = await store.listRuns();
    for (const expected of [["a"], ["a", "b"], ["a", "b", "c"]]) {
      await flow
        .resume(id, { store, intent: "take_up", lastStepAt: 0 })
        .catch(({ code }) => expect(code).toBe("store_released"));
      expect(done).toEqual(expected);
    }
    expect((await store.getRun(id)).status).toBe("done");
  });

  test("a run that outlasts its tick is not cancelled, and a sleep that would is a pause", async () => {
    let tries = 0;
    const flow = graphOf(async ({ step, sleep }) => {
      await step("slow", ({ signal }) => (tries++ === 0 ? untilAborted(signal) : 1), { onCrash: "rerun" });
      await sleep("nap", 45_000);
    });
    const { send, handler, store } = product({ agents: { flow }, background: false });
    const { id } = await (await send("ann", "/agents/flow/runs", { input: {} })).json();
    while (tries === 0) await handler.tick({ timeoutMs: 200 });
    await handler.tick();
    expect(await store.getRun(id)).toMatchObject({ status: "paused", waits: [{ name: "nap" }] });
  });
});

describe("in Next.js", () => {
  async function dueRun(store, version) {
    const flow = graphOf(async ({ sleep }) => (await sleep("s", HOUR), version()));
    await flow.start({}, { store: store.store }).outcome;
    store.advance(HOUR);
    return flow;
  }

  test("a build opens no store and takes up no run", async () => {
    const [clock, pay, path] = [testClock(), vi.fn(), `${tempDir()}/runs.db`];
    const flow = await dueRun(clock, pay);
    vi.stubEnv("NEXT_PHASE", "phase-production-build");
    await product({ agents: { flow }, links: { url: "", secret: "" } }, clock).handler.tick();
    await (await openPostgresStore("postgres://127.0.0.1:1/none")).close();
    const store = await openSqliteStore(path);
    expect([pay.mock.calls, existsSync(path)]).toEqual([[], false]);
    expect([await store.listRuns(), existsSync(path)]).toEqual([[], true]);
    await store.close();
  });

  test("after a reload, only the newest code takes up runs", async () => {
    vi.stubEnv("NODE_ENV", "development");
    const [clock, ran] = [testClock(), [] as number[]];
    for (const version of [1, 2, 3])
      product({ agents: { flow: graphOf(async ({ sleep }) => (await sleep("s", HOUR), ran.push(version))) } }, clock);
    for (let count = 0; count < 4; count++) await dueRun(clock, () => {});
    await until(() => expect(ran).toEqual([3, 3, 3, 3]));
  });
});

test("two deliveries of one webhook at once have the same outcome", async () => {
  const [store, pay] = [createMemoryStore(), vi.fn()];
  const flow = graphOf(async ({ step, approve }) => (await step("note", pay), approve("ok")));
  const [first, second] = await Promise.all(
    [1, 2].map(() => flow.start({}, { store, runId: "r", tenant: "t" }).outcome),
  );
  expect([second, pay.mock.calls.length]).toEqual([first, 1]);
  expect(first.status).toBe("paused");
});
