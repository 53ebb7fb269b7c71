import { APIConnectionError, createMemoryStore } from "agentlite";
import { END, Graph } from "agentlite/graph";
import { crashTest, testClock } from "agentlite/testing";
import { describe, expect, test } from "vitest";
import { gate, untilAborted } from "../support/basics.ts";
import { until } from "../support/served.ts";

const MINUTE = 60_000;
const HOUR = 3_600_000;
const graphOf = (work) =>
  new Graph<any>({
    entry: "a",
    nodes: { a: async (_, context) => ({ result: await work(context) }) },
    edges: { a: END },
  });
const range = (length) => Array.from({ length }, (_, index) => index);

function stored(work, store = createMemoryStore()) {
  const clock = testClock(store);
  const options = { store: clock.store, runId: "r" };
  const go = async (): Promise<any> => graphOf(work).start({}, options).outcome;
  return { ...clock, go, send: (channel, value = channel) => clock.store.send("r", channel, value) };
}

describe("context.map", () => {
  test("it gives how each item ended, in order, and works on no more at once than it may", async () => {
    let [working, most] = [0, 0];
    const work = async (item) => {
      most = Math.max(most, ++working);
      await new Promise(setImmediate);
      working--;
      if (item === 2) throw Object.assign(new RangeError("Two."), { status: 7 });
      return item === 1 ? undefined : item * 10;
    };
    let results;
    await stored(async ({ map }) => void (results = await map("m", range(8), work, { concurrency: 3 }))).go();
    expect(most).toBe(3);
    expect(results.slice(0, 4)).toEqual([
      { status: "fulfilled", value: 0 },
      { status: "fulfilled", value: undefined },
      { status: "rejected", reason: expect.objectContaining({ message: "Two.", status: 7 }) },
      { status: "fulfilled", value: 30 },
    ]);
    expect(results[2].reason).toBeInstanceOf(RangeError);
  });

  test("items that ask a person free their places, and an answer enters only its own item", async () => {
    const entered: number[] = [];
    const work = async (item, { approve }) => (entered.push(item), item % 10 > 0 || (await approve("ok")).approved);
    const { go, store } = stored(
      async ({ map }) => (await map("m", range(100), work, { concurrency: 4 })).filter((each) => each.value).length,
    );
    const { waits } = await go();
    expect([entered.length, waits.length]).toEqual([100, 10]);
    await store.decide("r", waits[3].id, false);
    expect((await go()).waits).toHaveLength(9);
    expect(entered.slice(100)).toEqual([30]);
    for (const { id } of waits) await store.decide("r", id, true);
    expect((await go()).answer).toEqual({ result: 99 });
  });

  test("a resume with other items fails before any of them acts", async () => {
    let items = ["a", "b"];
    const paid: string[] = [];
    const work = async (item, { approve, step }) => (await approve("ok"), step("pay", () => void paid.push(item)));
    const { go, store } = stored(({ map }) => map("m", items, work).then(() => null));
    for (const { id } of (await go()).waits) await store.decide("r", id, true);
    items = ["b", "a"];
    expect(await go()).toMatchObject({ status: "failed", error: { code: "program_changed" } });
    expect(paid).toEqual([]);
  });

  test("an outage loses no item: one resume tries all of them again, and no other", async () => {
    let isDown = true;
    const done: number[] = [];
    const ask = (item) => {
      if (isDown && item % 2) throw new APIConnectionError("Down.");
      return done.push(item);
    };
    const work = (item, { step }) => step("ask", () => ask(item));
    const { go } = stored(async ({ map }) =>
      (await map("m", range(6), work, { concurrency: 1 })).map((each) => each.status),
    );
    expect([(await go()).status, done]).toEqual(["failed", [0, 2, 4]]);
    isDown = false;
    expect((await go()).answer.result).toEqual(Array(6).fill("fulfilled"));
    expect(done).toEqual([0, 2, 4, 1, 3, 5]);
  });

  test("a result that is not JSON fails the run before more items act", async () => {
    const paid: number[] = [];
    const work = async (item, { step }) => (await step("pay", () => paid.push(item)), new Date());
    const { go } = stored(({ map }) => map("m", range(3), work, { concurrency: 1 }).then(() => null));
    expect([(await go()).error.code, paid]).toEqual(["not_json", [0]]);
  });

  test("a cancel starts no more items", async () => {
    const begun: number[] = [];
    const work = (item, { signal }) => (begun.push(item), untilAborted(signal));
    const { go, store } = stored(({ map }) => map("m", range(50), work, { concurrency: 2 }));
    const outcome = go();
    await until(() => expect(begun).toHaveLength(2));
    await store.cancel("r");
    expect([(await outcome).reason, begun]).toEqual(["cancelled", [0, 1]]);
  });

  test("its entries grow with the number of items, and no faster", async () => {
    const { go, store } = stored(async ({ map }) => (await map("m", range(3000), (item) => item)).length);
    expect((await go()).answer).toEqual({ result: 3000 });
    expect(await store.getRecords("r")).toHaveLength(2 * 3000 + 6);
  });
});

describe("context.race", () => {
  const paidOrCancelled = ({ race }) =>
    race("end", {
      paid: ({ receive }) => receive("r", "paid", { timeoutMs: 24 * HOUR }),
      cancelled: ({ receive }) => receive("r", "cancelled"),
      refused: async ({ approve }) => (await approve("stop")).approved,
    });

  test("the first signal lets it go on, and the other waits end", async () => {
    const { go, send, store } = stored(async (context) => [
      await paidOrCancelled(context),
      await context.ask("q", { question: "?" }),
    ]);
    expect((await go()).waits).toHaveLength(3);
    await send("cancelled");
    expect((await go()).waits).toMatchObject([{ id: "a:1/q" }]);
    expect(await store.decide("r", "a:1/end/refused/stop", true)).toBe(false);
    await send("paid");
    await store.decide("r", "a:1/q", "Yes");
    expect((await go()).answer.result).toEqual([{ name: "cancelled", value: "cancelled" }, "Yes"]);
  });

  test.each([
    ["paid", "cancelled", "refused"],
    ["cancelled", "refused", "paid"],
    ["refused", "paid", "cancelled"],
  ])("if %s, %s and %s all came while it was away, the first wins", async (...order) => {
    const { go, send, store, advance } = stored(paidOrCancelled);
    await go();
    for (const name of order) {
      await (name === "refused" ? store.decide("r", "a:1/end/refused/stop", true) : send(name));
      advance(1000);
    }
    advance(48 * HOUR);
    expect((await go()).answer.result.name).toBe(order[0]);
  });

  test("an answer that came second does not cut short the branch of the first", async () => {
    const pay = async ({ approve }) => (await approve("ok"), await new Promise((go) => setTimeout(go, 250)), "paid");
    const { go, send, store, advance } = stored(({ race }) =>
      race("end", { pay, stop: ({ receive }) => receive("r", "stop") }),
    );
    await go();
    await store.decide("r", "a:1/end/pay/ok", true);
    advance(10);
    await send("stop");
    expect((await go()).answer.result).toEqual({ name: "pay", value: "paid" });
  });

  test("a loser's signal is left for a later wait", async () => {
    const { go, send, advance } = stored(async (context) => [
      (await paidOrCancelled(context)).name,
      await context.receive("late", "paid"),
    ]);
    await go();
    await send("cancelled");
    advance(10);
    await send("paid");
    expect((await go()).answer.result).toEqual(["cancelled", "paid"]);
  });

  test.each([
    ["works", ({ step }) => step("work", ({ signal }) => untilAborted(signal))],
    ["sleeps in place", ({ sleep }) => sleep("timeout", 50_000)],
    [
      "works in a race of its own",
      ({ race }) =>
        race("inner", { a: ({ signal }) => untilAborted(signal), b: ({ ask }) => ask("q", { question: "?" }) }),
    ],
  ])("a signal wins over a branch that %s", async (_, busy) => {
    const store = createMemoryStore();
    const stop = ({ race }) => race("inner", { only: ({ receive }) => receive("r", "stop") });
    const run = graphOf(({ race }) => race("end", { busy, stop })).start({}, { store, runId: "r" });
    await until(async () => expect((await store.getRun("r"))?.waits.map(({ kind }) => kind)).toContain("signal"));
    await store.send("r", "stop", 1);
    expect(await run.outcome).toMatchObject({ answer: { result: { name: "stop", value: { value: 1 } } } });
  });

  test("is open again in a fork from inside it, and the other branches still wait", async () => {
    const { go, send, store } = stored(paidOrCancelled);
    await go();
    await send("cancelled");
    await go();
    const runId = await store.forkRun("r", { at: "a:1/end/cancelled", asksFirst: false });
    const ends = (await store.backend.entries(runId)).filter((each) => each.type === "answered" && !each.channel);
    expect(ends).toEqual([]);
  });

  test("a branch that fails first fails the race, and is the only one that a resume tries again", async () => {
    let isDown = true;
    const pay = async ({ receive, step }) => (
      await receive("r", "go"), step("pay", () => (isDown ? Promise.reject(new Error("Down.")) : "paid"))
    );
    const { go, send } = stored(({ race }) => race("end", { late: ({ sleep }) => sleep("s", HOUR), pay }));
    await go();
    await send("go");
    expect(await go()).toMatchObject({ status: "failed", error: { message: "Down." } });
    isDown = false;
    expect((await go()).answer.result).toEqual({ name: "pay", value: "paid" });
  });

  test("it needs no store", async () => {
    const slow = gate();
    const result = await graphOf(({ race }) =>
      race("r", { slow: ({ signal }) => Promise.race([slow.opened, untilAborted(signal)]), "a/b": () => 1 }),
    ).run({});
    expect(result).toEqual({ result: { name: "a/b", value: 1 } });
  });
});

describe("the retries of a step", () => {
  function flaky(failures, retry) {
    const keys: string[] = [];
    const effect = ({ idempotencyKey }) =>
      keys.push(idempotencyKey) <= failures ? Promise.reject(new Error(`Try ${keys.length}.`)) : "paid";
    return { keys, ...stored(({ step }) => step("pay", effect, { retry })) };
  }

  test("each wait is twice as long, outlasts a pause, and the tries share one key", async () => {
    const { go, keys, advance, now } = flaky(2, { attempts: 3, delayMs: 10 * MINUTE });
    for (const minutes of [10, 20]) {
      expect(Math.round(((await go()).waits[0].deadline - now()) / MINUTE)).toBe(minutes);
      expect((await go()).status).toBe("paused");
      advance(minutes * MINUTE);
    }
    expect((await go()).answer).toEqual({ result: "paid" });
    expect(keys).toEqual(Array(3).fill("r/a:1/pay"));
  });

  test("the last error is thrown, and a resume has all its tries again", async () => {
    const { go } = flaky(3, { attempts: 2 });
    expect((await go()).error.message).toBe("Try 2.");
    expect((await go()).answer).toEqual({ result: "paid" });
  });

  test("an error that is not worth it gets no second try", async () => {
    expect((await flaky(1, { attempts: 5, when: () => false }).go()).error.message).toBe("Try 1.");
  });

  test.each([
    ["no number of attempts", ({ step }) => step("s", () => 1, { retry: {} }), /retry.attempts must be a number/],
    [
      "steps of its own",
      ({ step }) => step("s", (inner) => inner.step("t", () => 1), { retry: { attempts: 2 } }),
      /is retried, so it cannot take steps/,
    ],
  ])("one with %s is refused", async (_, work, message) => {
    expect((await stored(work).go()).error.message).toMatch(message);
  });
});

test("a map, a race and a retry do each effect once, wherever the process dies", async () => {
  const item = (number, { step, race }) =>
    race("r", {
      late: ({ ask }) => ask("q", { question: "?" }),
      pay: (inner) =>
        inner.step(
          "pay",
          ({ deps, idempotencyKey }) =>
            deps.tries++ === 0 ? Promise.reject(new Error("Busy.")) : void deps.paid.add(idempotencyKey),
          { onCrash: "rerun", retry: { attempts: 3, delayMs: 1 } },
        ),
    }).then(({ name }) => step("note", ({ deps }) => void deps.winners.add(`${number} ${name}`), { onCrash: "rerun" }));
  const report = await crashTest({
    program: () => graphOf(({ map }) => map("m", [1, 2], item).then((all) => all.map(({ status }) => status))),
    input: {},
    world: () => ({ tries: 0, paid: new Set(), winners: new Set() }),
    observe: ({ paid, winners }) => [paid.size, ...winners],
  });
  expect(report.problems).toEqual([]);
  expect(report.points).toBeGreaterThan(30);
});

test.each([
  ["answers later", async () => false],
  ["throws", (error) => error.response.status > 499],
])("a retry whose `when` %s ends with the step's own error", async (_, when) => {
  let tries = 0;
  const decline = () => Promise.reject(new Error(`Declined ${++tries}.`));
  const { go } = stored(({ step }) => step("pay", decline, { retry: { attempts: 4, delayMs: 0, when } }));
  expect((await go()).error.message).toContain("Declined 1.");
});
