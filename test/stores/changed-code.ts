import { setTimeout as delay } from "node:timers/promises";
import { Agent, extractText, tool } from "agentlite";
import { END, Graph } from "agentlite/graph";
import { Team } from "agentlite/supervisor";
import { callTool, MockProvider } from "agentlite/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { calls, lines, resultsOf, simple } from "../support/basics.ts";
import { dyingBefore } from "../support/crash.ts";

/** Gives the reply that belongs to the turn, so that a new instance carries on where another stopped. */
export const byTurn = (...replies) =>
  new MockProvider(({ history }) => replies[history.filter(({ role }) => role === "assistant").length] ?? "Done.");

const approveAll = ({ waits }: any, decision = true) => Object.fromEntries(waits.map(({ id }) => [id, decision]));

/** No effect is repeated and no limit is lost, whatever changes under a stored run. `open` gives an empty store. */
export function changedCodeTests(open) {
  const stored = async () => ({ store: await open(), runId: "r" });

  test("a call that may have acted is not reported as unrun when its arguments no longer fit", async () => {
    const [{ store, runId }, charge] = [await stored(), vi.fn()];
    const build = (input) =>
      new Agent({
        provider: byTurn(callTool("charge", { cents: 5 })),
        tools: [tool({ name: "charge", description: "Charge.", input, run: charge })],
      });
    const dying = dyingBefore(store, "finished turn-1/tool-1");
    await build(z.object({ cents: z.number() })).start("Go.", { store: dying, runId }).outcome;
    const agent = build(z.object({ cents: z.number(), currency: z.string() }));
    await agent.resume(runId, { store });
    expect(resultsOf(agent.history)).toEqual([expect.stringContaining("may or may not have taken effect")]);
    expect(charge).toHaveBeenCalledOnce();
  });

  test("a step whose result cannot be stored is not repeated unasked", async () => {
    const [options, charge] = [await stored(), vi.fn(() => new Date())];
    const pay = async (_, { step }) => {
      await step("charge", charge);
    };
    const graph = new Graph({ entry: "pay", nodes: { pay }, edges: { pay: END } });
    expect((await graph.start({}, options).outcome).status).toBe("failed");
    expect(await graph.start({}, options).outcome).toMatchObject({ status: "paused", waits: [{ kind: "rerun" }] });
    expect(charge).toHaveBeenCalledOnce();
  });

  test("a tool that returns a cyclic object is known to have acted", async () => {
    const cyclic: any = {};
    cyclic.self = cyclic;
    const agent = new Agent({ provider: byTurn(calls("send")), tools: [simple("send", () => cyclic)] });
    await agent.run("Go.", await stored());
    expect(resultsOf(agent.history)[0]).toMatch(/has taken effect.*Do not repeat/);
  });

  test("a changed route does not get round a person's no", async () => {
    const [options, pay] = [await stored(), vi.fn()];
    const build = (threshold) =>
      new Graph<{ amount: number }>({
        entry: "check",
        nodes: {
          check() {},
          review: async (_, { ask }) => {
            if ((await ask("ok", { question: "Pay?" })) === "yes") pay();
          },
          auto: () => void pay(),
        },
        edges: {
          check: {
            route: ({ amount }) => (amount > threshold ? "big" : "small"),
            to: { big: "review", small: "auto" },
          },
          review: END,
          auto: END,
        },
      });
    const paused = await build(100).start({ amount: 500 }, options).outcome;
    await build(1000).start({ amount: 500 }, { ...options, decisions: approveAll(paused, "no" as any) }).outcome;
    expect([paused.status, pay.mock.calls]).toEqual(["paused", []]);
  });

  test("a nested run that is put before another does not get its answer", async () => {
    const [options, refund] = [await stored(), vi.fn()];
    const support = new Agent({
      name: "support",
      provider: byTurn(calls("refund")),
      tools: [simple("refund", refund)],
    });
    const moderator = new Agent({ name: "moderator", provider: byTurn("Fine.") });
    const build = (...agents) => {
      const work = async (_, context) => {
        for (const agent of agents) await agent.run("ticket", context);
        await context.ask("ok", { question: "Close it?" });
      };
      return new Graph({ entry: "work", nodes: { work }, edges: { work: END } });
    };
    await build(support).start({}, options).outcome;
    await expect(build(moderator, support).run({}, options)).rejects.toMatchObject({ code: "program_changed" });
    expect(refund).toHaveBeenCalledOnce();
  });

  test("another program cannot resume a run, unless it declares the old name", async () => {
    const [{ store, runId }, refund] = [await stored(), vi.fn()];
    const tools = [simple("refund", refund, { needsApproval: true })];
    const provider = byTurn(calls("refund"));
    const paused = await new Agent({ name: "billing", provider, tools }).start("Go.", { store, runId }).outcome;
    const options = { store, decisions: approveAll(paused) };
    await expect(new Agent({ name: "faq", provider }).resume(runId, options)).rejects.toThrow(/formerNames/);
    await new Agent({ name: "payments", formerNames: ["billing"], provider, tools }).resume(runId, options);
    expect(refund).toHaveBeenCalledOnce();

    const nodes = {
      a: async (_, { ask }) => {
        await ask("q", { question: "?" });
      },
    };
    const graph = (name) => new Graph({ name, entry: "a", nodes, edges: { a: END } });
    await graph("one").start({}, { store, runId: "g" }).outcome;
    await expect(graph("two").resume("g", { store })).rejects.toThrow(/formerNames/);
  });

  test("an answer that was refused stays refused when the schema is loosened", async () => {
    const [options, pay] = [await stored(), vi.fn()];
    const provider = byTurn('{"n":1}', calls("pay"), '{"n":7}');
    const build = (n) =>
      new Agent({ provider, output: z.object({ n }), tools: [simple("pay", pay, { needsApproval: true })] });
    const paused = await build(z.number().min(5)).start("Go.", options).outcome;
    expect(await build(z.number()).run("Go.", { ...options, decisions: approveAll(paused) })).toEqual({ n: 7 });
    expect(pay).toHaveBeenCalledOnce();
  });

  test("a run's limits hold when it is resumed without any, until they are raised", async () => {
    const { store, runId } = await stored();
    const agent = new Agent({ provider: byTurn(...Array(5).fill(calls("t"))), tools: [simple("t", () => 1)] });
    await agent.start("Go.", { store, runId, budget: { maxModelCalls: 2 } }).outcome;
    await expect(agent.resume(runId, { store })).rejects.toThrow(/budget of model calls/);
    await expect(agent.resume(runId, { store, budget: { maxModelCalls: 3 } })).rejects.toThrow();
    await expect(agent.resume(runId, { store, budget: { maxTokens: 1e9 } })).rejects.toThrow();
    expect((await store.getRun(runId)).usage.modelCalls).toBe(3);
    expect(await agent.resume(runId, { store, budget: { maxModelCalls: Infinity } })).toBe("Done.");
  });

  test("an approved call runs once though a new message comes before the resume", async () => {
    const [{ store, runId }, pay] = [await stored(), vi.fn(() => "Paid.")];
    const agent = new Agent({ provider: byTurn(calls("pay")), tools: [simple("pay", pay, { needsApproval: true })] });
    await agent.start("Pay.", { store, runId, session: "s" }).outcome;
    await store.decide(runId, "turn-1/approval-1", true);
    await agent.run("Well?", { store, session: "s" });
    await agent.resume(runId, { store });
    expect([JSON.stringify((await store.getSession("s")).at(-2)), pay.mock.calls.length]).toEqual([
      expect.stringContaining("Paid."),
      1,
    ]);
  });

  test("with maxConcurrent 1, a call waits for the approval of the one before it", async () => {
    const [options, order] = [await stored(), [] as string[]];
    const tools = [
      simple("backup", () => order.push("backup"), { needsApproval: true }),
      simple("wipe", () => order.push("wipe")),
    ];
    const agent = new Agent({ provider: byTurn(calls("backup", "wipe")), tools, toolLimits: { maxConcurrent: 1 } });
    const paused = await agent.start("Go.", options).outcome;
    await agent.resume("r", { store: options.store, decisions: approveAll(paused) });
    expect(order).toEqual(["backup", "wipe"]);
  });

  test("a team's tasks have the same ids after a kill", async () => {
    const toolCalls = ["build", "lint", "deploy"].map((subject) => ({
      name: "agent__task_create",
      arguments: JSON.stringify({ subject }),
    }));
    const build = () => new Team({ provider: byTurn({ toolCalls }), agents: {} });
    const [plain, resumed, { store, runId }] = [build(), build(), await stored()];
    await plain.run("Go.");
    await build().start("Go.", { store: dyingBefore(store, "started turn-1/tool-2"), runId }).outcome;
    await resumed.resume(runId, { store });
    expect(resultsOf(resumed.history)).toEqual(resultsOf(plain.history));
  });

  test("progress of a team's child counts against too_many_crashes", async () => {
    const { store, runId } = await stored();
    const worker = { provider: byTurn(...Array(8).fill(calls("t"))), tools: [simple("t", () => delay(20, 1))] };
    const provider = byTurn(
      callTool("agent__spawn", { agent: "worker", prompt: "Work." }),
      callTool("agent__collect", { id: "a1" }),
    );
    const build = () => new Team({ provider, agents: { worker } });
    for (let turn = 2; turn <= 8; turn++) {
      const dying = dyingBefore(store, `started child-a1/agent-1/turn-${turn}/model`);
      const outcome = await build().start("Go.", { store: dying, runId }).outcome;
      expect(outcome).toMatchObject({ error: { code: "store_failed" } });
    }
    expect(await build().resume(runId, { store })).toBe("Done.");
  });

  test("a write is a sign of life", async () => {
    const { store, runId } = await stored();
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => void vi.useRealTimers());
    let ageMs;
    const nodes = {
      slow: () => void vi.setSystemTime(Date.now() + 40_000),
      look: async () => void (ageMs = Date.now() - (await store.getRun(runId)).updatedAt),
    };
    await new Graph({ entry: "slow", nodes, edges: { slow: "look", look: END } }).run({}, { store, runId });
    expect(ageMs).toBe(0);
  });

  test("a resumed run that was given its history stays out of the agent's own", async () => {
    const store = await open();
    const provider = new MockProvider(({ history }) => (extractText(history.at(-1)) === "Pay." ? calls("pay") : "Ok."));
    const agent = new Agent({ provider, store, tools: [simple("pay", () => 1, { needsApproval: true })] });
    const users = ["ann", "bob"];
    for (const runId of users)
      await agent.start("Pay.", { runId, history: [{ role: "user", content: runId }] }).outcome;
    await Promise.all(users.map((runId) => agent.resume(runId, { decisions: { "turn-1/approval-1": true } })));
    await agent.run("hi");
    expect(lines(provider.calls.at(-1)!.history)).toEqual(["user: hi"]);
  });
}
