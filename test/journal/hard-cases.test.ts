import { Agent, APIStatusError, Budget, createMemoryStore, RunPausedError, tool } from "agentlite";
import { END, Graph } from "agentlite/graph";
import { callTool, MockProvider } from "agentlite/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Store } from "../../src/runs/store.ts";
import { calls, collect, gate, lines, resultsOf, simple, untilAborted } from "../support/basics.ts";
import { dyingBefore, journalOf } from "../support/crash.ts";

/** A program that is one function of its context. */
const program = (body) =>
  new Graph<any, any>({
    entry: "n",
    nodes: { n: async (_, context) => ({ out: await body(context) }) },
    edges: { n: END },
  });
const stored = () => ({ store: createMemoryStore(), runId: "r" });
/** Calls the named tools once, and then answers with their results. */
const agentWith = (tools, options = {}) => {
  const provider = new MockProvider(({ history }) => ({
    ...(history.at(-1)!.role === "user"
      ? calls(...tools.map(({ name }) => name))
      : { content: resultsOf(history).join("|") }),
    usage: { inputTokens: 10 },
  }));
  return new Agent<any>({ provider, tools, ...options });
};
const fakeClock = () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  return (ms) => vi.setSystemTime(Date.now() + ms);
};

describe.each([
  ["with a store", stored],
  ["without one", () => ({})],
])("values, %s", (_, options) => {
  test.each([
    [{ at: new Date() }, /\.at is a Date/],
    [[1, undefined], /\[1\] is undefined/],
    [NaN, /is NaN/],
    [1n, /is a bigint/],
  ])("a result that is not JSON throws (%#)", async (value, message) => {
    await expect(program(({ step }) => step("a", () => value)).run({}, options())).rejects.toThrow(message);
  });

  test("a key that is used twice throws", async () => {
    const twice = program(async ({ step }) => [await step("a", () => 1), await step("a", () => 2)]);
    await expect(twice.run({}, options())).rejects.toMatchObject({ code: "duplicate_step" });
  });

  test("a step that was not awaited still settles before the run ends, and one begun later is refused", async () => {
    let [late, isDone] = [undefined as any, false];
    await program(
      ({ step }) => void ((late = step), step("a", () => new Promise(setImmediate).then(() => (isDone = true)))),
    ).run({}, options());
    expect(isDone).toBe(true);
    await expect(late("b", () => 1)).rejects.toMatchObject({ code: "step_too_late" });
  });
});

describe("the same runId", () => {
  test("returns a done run's answer, whatever the code is now, and calls nothing", async () => {
    const options = stored();
    await agentWith([simple("a", () => "A")]).run("Go.", options);
    const agent = new Agent({ provider: new MockProvider() });
    expect(await collect(agent.stream("Go.", options))).toEqual(["A"]);
    expect(agent.history).toHaveLength(4);
    await expect(agent.run("Other.", options)).rejects.toMatchObject({ code: "run_mismatch" });
    await expect(agent.resume("gone", options)).rejects.toMatchObject({ code: "run_not_found" });
    await expect(agent.resume("r")).rejects.toMatchObject({ code: "no_store" });
  });

  test("joins the call that drives it, and a resume is refused meanwhile", async () => {
    const [options, begun, finish] = [stored(), gate(), gate()];
    const slow = program(() => (begun.open(), finish.opened));
    const first = slow.run({}, options);
    await begun.opened;
    const second = program(() => "again").run({}, options);
    await expect(slow.resume("r", options)).rejects.toMatchObject({ code: "run_busy" });
    finish.open(1);
    expect([await first, await second]).toEqual([{ out: 1 }, { out: 1 }]);
  });
});

describe("an interrupted tool", () => {
  async function crashed(onCrash) {
    const [options, keys] = [stored(), [] as string[]];
    const build = () =>
      agentWith([simple("pay", ({ idempotencyKey }) => (keys.push(idempotencyKey), "paid"), { onCrash })]);
    await expect(
      build().run("Go.", { ...options, store: dyingBefore(options.store, "finished turn-1/tool-1") }),
    ).rejects.toThrow("died");
    expect(await options.store.listRuns({ status: "crashed" })).toHaveLength(1);
    return { options, keys, build };
  }

  test("is by default reported to the model, and the finished model call is not paid again", async () => {
    const { options, keys, build } = await crashed(undefined);
    const agent = build();
    expect(await agent.resume("r", options)).toContain("may or may not have taken effect");
    expect([keys.length, (agent.provider as MockProvider).calls.length]).toEqual([1, 1]);
  });

  test("marked rerun runs again with the same idempotency key", async () => {
    const { options, keys, build } = await crashed("rerun");
    expect(await build().resume("r", options)).toBe("paid");
    expect(keys).toEqual(["r/turn-1/tool-1", "r/turn-1/tool-1"]);
  });

  test.each([true, false])("marked ask pauses, and runs again on a yes (%s)", async (yes) => {
    const { options, keys, build } = await crashed("ask");
    const { outcome } = await build()
      .resume("r", options)
      .catch((error) => error);
    expect(outcome.waits).toMatchObject([{ kind: "rerun", name: "pay" }]);
    await build().resume("r", { ...options, decisions: { [outcome.waits[0].id]: yes } });
    expect(keys).toHaveLength(yes ? 2 : 1);
  });

  test("has its start synced to disk, unless it is safe to repeat", async () => {
    const store = createMemoryStore();
    const append = vi.spyOn(store.backend, "append");
    await agentWith([simple("unsafe", () => 1), simple("safe", () => 1, { onCrash: "rerun" })]).run("Go.", { store });
    expect(append.mock.calls.filter(([, , { sync }]) => sync).map(([, entry]) => entry)).toMatchObject([
      { type: "started", name: "unsafe" },
    ]);
  });
});

test("an interrupted step is never repeated unasked: it fails the run, and the next resume asks", async () => {
  const [options, effect] = [stored(), vi.fn(() => 1)];
  const once = program(({ step }) => step("a/b", effect));
  await once.start({}, { ...options, store: dyingBefore(options.store, "finished n:1/a%2Fb") }).outcome;
  await expect(once.run({}, options)).rejects.toMatchObject({ code: "step_interrupted" });
  expect(await once.start({}, options).outcome).toMatchObject({ waits: [{ kind: "rerun" }] });
  expect(effect).toHaveBeenCalledTimes(1);
  expect(await once.run({}, { ...options, onWait: () => true })).toEqual({ out: 1 });
});

describe("a pause", () => {
  const pay = (run = () => "paid") => simple("pay", run, { needsApproval: true });

  test("at any depth is no crash: catching it changes nothing, and steps before it are not repeated", async () => {
    const [options, effect] = [stored(), vi.fn(() => "once")];
    const outer = simple("outer", async (context) => {
      const before = await context.step("before", effect);
      return `${before} ${await agentWith([pay()])
        .run("Pay.", context)
        .catch(() => "swallowed")}`;
    });
    const error = await agentWith([outer])
      .run("Go.", options)
      .catch((thrown) => thrown);
    expect(error).toBeInstanceOf(RunPausedError);
    const id = "turn-1/tool-1/agent-1/turn-1/approval-1";
    expect(error.outcome.waits).toEqual([{ id, kind: "approval", name: "pay", arguments: {} }]);
    expect((await journalOf(options.store, "r")).slice(-3)).toEqual([
      `waiting ${id}`,
      "suspended turn-1/tool-1",
      "ended",
    ]);
    expect(await agentWith([outer]).resume("r", { ...options, decisions: { [id]: true } })).toBe("once paid");
    expect(effect).toHaveBeenCalledTimes(1);
  });

  test("lets siblings settle first, even past the cap, and lists every wait", async () => {
    const [options, free] = [stored(), vi.fn(() => "ran")];
    const tools = [
      pay(),
      simple("other", () => "", { needsApproval: async () => true }),
      simple("free", free, { needsApproval: () => false }),
    ];
    const build = () => agentWith(tools, { toolLimits: { maxConcurrent: 1 } });
    expect(await build().start("Go.", options).outcome).toMatchObject({ waits: [{ name: "pay" }, { name: "other" }] });
    expect(await build().start("Go.", { ...options, decisions: { "turn-1/approval-1": true } }).outcome).toMatchObject({
      waits: [{ name: "other" }],
    });
    const decisions = { "turn-1/approval-2": { approved: false, reason: "Too dear." } };
    expect(await build().resume("r", { ...options, decisions })).toMatch(/^paid\|.*denied.*Too dear\.\|ran$/);
    expect(free).toHaveBeenCalledTimes(1);
  });

  test("takes the first answer, from anyone; the same again is harmless", async () => {
    const { store, runId } = stored();
    await agentWith([pay()]).start("Go.", { store, runId }).outcome;
    const decide = (decision, id = "turn-1/approval-1") => store.decide(runId, id, decision);
    await expect(decide("no")).rejects.toMatchObject({ code: "invalid_decision" });
    await expect(decide(true, "other")).rejects.toThrow(/It has asked: turn-1\/approval-1/);
    expect([await decide(true), await decide(true), await decide(false)]).toEqual([true, true, false]);
    expect(await agentWith([pay()], { store }).resume(runId)).toBe("paid");
  });

  test("does not happen if the answer came while a sibling was still running", async () => {
    const options = stored();
    const sibling = simple(
      "slow",
      async () => (await new Promise(setImmediate), options.store.decide("r", "turn-1/approval-1", true)),
    );
    expect(await agentWith([pay(), sibling]).run("Go.", options)).toBe("paid|true");
  });

  test("is skipped when onWait decides, store or no store", async () => {
    expect(await agentWith([pay()]).run("Go.", { onWait: () => true })).toBe("paid");
    expect(await agentWith([pay()]).run("Go.", { ...stored(), onWait: () => false })).toContain("denied");
  });

  test("keeps its absolute deadline, after which an answer is too late", async () => {
    const [options, advance] = [stored(), fakeClock()];
    const asking = program(
      async ({ ask }) => (await ask("q", { question: "Which?", options: ["a"], timeoutMs: 1000 })) ?? "expired",
    );
    const deadline = Date.now() + 1000;
    for (const ms of [999, 1]) {
      expect(await asking.start({}, options).outcome).toMatchObject({ waits: [{ deadline }] });
      advance(ms);
    }
    await expect(options.store.decide("r", "n:1/q", "b")).rejects.toThrow(/one of a/);
    expect(await options.store.decide("r", "n:1/q", "a")).toBe(false);
    expect(await asking.run({}, options)).toEqual({ out: "expired" });
  });
});

describe("failure", () => {
  test("that code handled replays, with its class and code", async () => {
    const [options, effect] = [stored(), vi.fn(() => Promise.reject(new APIStatusError(418, "No.")))];
    const handling = program(async ({ step, ask }) => {
      const error = await step("a", effect).catch((thrown) => thrown);
      await ask("q", { question: "?" });
      return [error instanceof APIStatusError, error.code, error.statusCode];
    });
    await handling.start({}, options).outcome;
    expect(await handling.run({}, { ...options, decisions: { "n:1/q": "go" } })).toEqual({
      out: [true, "bad_status", 418],
    });
    expect(effect).toHaveBeenCalledTimes(1);
  });

  test("that ended the run is tried again, even if it was rethrown as another error; a handled one is not", async () => {
    const [options, handled] = [stored(), vi.fn(() => Promise.reject(new Error("handled")))];
    const provider = new MockProvider([new APIStatusError(429, "Later."), "fine"]);
    const flaky = program(async (context) => {
      await context.step("handled", handled).catch(() => {});
      await context.step("next", () => 1);
      return new Agent({ provider }).run("Go.", context).catch(() => Promise.reject(new Error("wrapped")));
    });
    await expect(flaky.run({}, options)).rejects.toThrow("wrapped");
    expect(await options.store.getRun("r")).toMatchObject({ status: "failed", error: "wrapped" });
    expect(await flaky.resume("r", options)).toEqual({ out: "fine" });
    expect(handled).toHaveBeenCalledTimes(1);
  });

  test("that a nested run was the fallback for is not tried again", async () => {
    const [options, charge] = [stored(), vi.fn(() => Promise.reject(new Error("declined")))];
    const agent = new Agent({ provider: new MockProvider([new APIStatusError(429, "Later."), "fine"]) });
    const falling = program((context) => context.step("charge", charge).catch(() => agent.run("Go.", context)));
    await expect(falling.run({}, options)).rejects.toThrow("Later.");
    expect(await falling.run({}, options)).toEqual({ out: "fine" });
    expect(charge).toHaveBeenCalledTimes(1);
  });

  test("of a resume, before it adds anything, loses neither the session's work nor its waits", async () => {
    const options = { ...stored(), session: "s" };
    const tools = [simple("charge", () => "charged"), simple("pay", () => "", { needsApproval: true })];
    await agentWith(tools).start("Go.", options).outcome;
    await expect(agentWith(tools, { systemPrompt: () => JSON.parse("x") }).resume("r", options)).rejects.toThrow(
      SyntaxError,
    );
    expect((await options.store.getRun("r"))!.waits).toHaveLength(1);
    expect(await new Agent({ provider: new MockProvider(["ok"]) }).run("Well?", { ...options, runId: "next" })).toBe(
      "ok",
    );
    expect(resultsOf(await options.store.getSession("s"))).toEqual(["charged", expect.stringContaining("is waiting")]);
    expect((await options.store.getRun("r"))!.waits).toHaveLength(1);
  });

  test("what a cancelled node returns is not its result", async () => {
    const options = stored();
    const run = program(({ signal }) => (run.cancel(), untilAborted(signal).catch(() => "fallback"))).start(
      {},
      options,
    );
    expect((await run.outcome).status).toBe("stopped");
    expect(await program(() => "real").resume("r", options)).toEqual({ out: "real" });
  });

  test("a reply that the token limit cut is asked for again", async () => {
    const [options, provider] = [stored(), new MockProvider([{ content: "Ha", finish: "length" }, "Whole"])];
    const agent = new Agent({ provider });
    await expect(agent.run("Go.", options)).rejects.toMatchObject({ outcome: { reason: "length" } });
    expect(await agent.resume("r", options)).toBe("Whole");
    expect(lines(agent.history)).toEqual(["user: Go.", "assistant: Whole"]);
  });

  test("an abort is recorded as interrupted, and the run can be resumed", async () => {
    const options = stored();
    const run = agentWith([simple("t", ({ signal }) => (run.cancel(), untilAborted(signal)))]).start("Go.", options);
    await run.outcome;
    expect(await journalOf(options.store, "r")).toContain("interrupted turn-1/tool-1");
    expect(await agentWith([simple("t", () => "again")]).resume("r", options)).toContain("may or may not");
  });

  test("five crashes in one step fail the run", async () => {
    const [options, body] = [stored(), vi.fn(() => 1)];
    for (let i = 0; i < 5; i++)
      await program(body).start({}, { ...options, store: dyingBefore(options.store, "finished n:1") }).outcome;
    await expect(program(body).run({}, options)).rejects.toMatchObject({ code: "too_many_crashes" });
    expect(body).toHaveBeenCalledTimes(5);
    expect(await program(body).run({}, options)).toEqual({ out: 1 });
  });

  test("crashes do not add up while a long step makes progress", async () => {
    const options = stored();
    const long = program(async ({ step }) => {
      for (let i = 0; i <= 8; i++) await step(`s${i}`, () => i);
    });
    for (let i = 1; i <= 8; i++)
      await long.start({}, { ...options, store: dyingBefore(options.store, `started n:1/s${i}`) }).outcome;
    expect((await long.start({}, options).outcome).status).toBe("done");
  });
});

describe("the budget", () => {
  test("counts what was spent before a restart, and can be raised", async () => {
    const options = stored();
    const run = (budget) => agentWith([simple("a", () => "A")]).start("Go.", { ...options, budget }).outcome;
    for (let i = 0; i < 2; i++)
      expect(await run({ maxTokens: 10 })).toMatchObject({
        reason: "max_tokens",
        usage: { totalTokens: 10, modelCalls: 1 },
      });
    expect(await run({ maxTokens: 11 })).toMatchObject({ answer: "A", usage: { totalTokens: 20 } });
    const budget = new Budget({});
    for (let i = 0; i < 2; i++) await run(budget);
    expect(budget.usage.totalTokens).toBe(20);
  });

  test("counts running time, and not a pause", async () => {
    const [options, advance] = [stored(), fakeClock()];
    const slow = program(async ({ step, ask }) =>
      [await step("work", () => void advance(60_000)), await ask("q", { question: "?" })].join(""),
    );
    await slow.start({}, options).outcome;
    advance(86_400_000);
    const decisions = { "n:1/q": "ok" };
    expect(await slow.start({}, { ...options, decisions, budget: { maxTimeMs: 60_000 } }).outcome).toMatchObject({
      reason: "max_time",
    });
    expect(await slow.run({}, { ...options, budget: { maxTimeMs: 70_000 } })).toEqual({ out: "ok" });
  });
});

describe("changed code", () => {
  test("with another prompt or model is only an event, and model steps store only what is new", async () => {
    const options = stored();
    const tools = [simple("pay", () => "paid", { needsApproval: true })];
    await agentWith(tools, { systemPrompt: "Old." }).start("Go.", options).outcome;
    const run = agentWith(tools, { systemPrompt: "New." }).start("Go.", {
      ...options,
      decisions: { "turn-1/approval-1": true },
    });
    expect(await collect(run)).toContainEqual(expect.objectContaining({ type: "changed", fields: ["systemPrompt"] }));
    const inputs = (await options.store.backend.entries("r")).flatMap((entry: any) =>
      entry.kind === "model" ? [entry.input] : [],
    );
    expect(inputs).toEqual([
      expect.objectContaining({ systemPrompt: "Old.", messages: [expect.anything()] }),
      { systemPrompt: "New." },
    ]);
  });

  test("may alter a graph's edges ahead of a run, but not behind it", async () => {
    const options = stored();
    const build = (edges) => {
      const nodes = Object.fromEntries(
        Object.keys(edges).map((name) => [
          name,
          async (_, { ask }) => ({ [name]: name !== "ask" || (await ask("q", { question: "?" })) }),
        ]),
      );
      return new Graph<any>({ entry: "s", nodes, edges });
    };
    await build({ s: "pay", pay: "ask", ask: END }).start({}, options).outcome;
    await expect(build({ s: ["pay", "log"], pay: "ask", log: "ask", ask: END }).run({}, options)).rejects.toMatchObject(
      { code: "program_changed" },
    );
    expect(
      await build({ s: "pay", pay: "ask", ask: "log", log: END }).run({}, { ...options, onWait: () => "ok" }),
    ).toMatchObject({ log: true });
  });

  test("that now needs approval asks before it repeats a call", async () => {
    const options = stored();
    const build = (needsApproval) => agentWith([simple("pay", () => 1, { onCrash: "rerun", needsApproval })]);
    await build(false).start("Go.", { ...options, store: dyingBefore(options.store, "finished turn-1/tool-1") })
      .outcome;
    expect((await build(true).start("Go.", options).outcome).status).toBe("paused");
  });

  test("that gives a sub-agent other work fails the run, which the old code can still finish", async () => {
    const options = stored();
    const withPrompt = (prompt) =>
      program((context) =>
        agentWith([simple("pay", () => "paid", { needsApproval: true })])
          .run(prompt, context)
          .catch(() => "hidden"),
      );
    await withPrompt("Old.").start({}, options).outcome;
    await expect(withPrompt("New.").run({}, options)).rejects.toMatchObject({
      name: "ReplayError",
      code: "program_changed",
    });
    expect(await withPrompt("Old.").run({}, { ...options, onWait: () => true })).toEqual({ out: "paid" });
  });

  test.each(["waiting", "started"])("cannot run other arguments than the %s entry has", async (type) => {
    const [options, run] = [stored(), vi.fn()];
    const pay = tool({ name: "pay", description: "", run, needsApproval: type === "waiting", onCrash: "rerun" });
    const build = () => new Agent({ provider: new MockProvider([callTool("pay", { euros: 1 })]), tools: [pay] });
    await build().start("Go.", { ...options, store: dyingBefore(options.store, "finished turn-1/tool-1") }).outcome;
    run.mockClear();
    const entries = options.store.backend.entries.bind(options.store.backend);
    vi.spyOn(options.store.backend, "entries").mockImplementation((id) =>
      JSON.parse(JSON.stringify(entries(id)).replace('\\"euros\\":1', '\\"euros\\":9')),
    );
    await expect(build().run("Go.", { ...options, onWait: () => true })).rejects.toMatchObject({
      code: "program_changed",
    });
    expect(run).not.toHaveBeenCalled();
  });
});

test("an agent's earlier runs are pinned by reference, and hand-made history by value", async () => {
  const store: Store = createMemoryStore();
  const agent = new Agent({ provider: new MockProvider(() => "ok"), store });
  agent.addMessage({ role: "user", content: "by hand" });
  for (const runId of ["a", "b"]) await agent.run("Go.", { runId });
  const historyOf = async (runId) => ((await store.backend.entries(runId))[0] as any).history;
  expect([await historyOf("a"), await historyOf("b")]).toMatchObject([[{ role: "user" }], { runId: "a" }]);
  const later = new Agent({ provider: new MockProvider(), store });
  for (const runId of ["a", "b", "a"]) await later.resume(runId);
  expect(later.history).toEqual(agent.history);
});
