import { readFile } from "node:fs/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { Agent, tool } from "agentlite";
import { END, Graph } from "agentlite/graph";
import { simulate } from "agentlite/simulation";
import { openSqliteStore } from "agentlite/sqlite";
import { Team } from "agentlite/supervisor";
import { callTool, MockProvider } from "agentlite/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { historyFrom } from "../../src/simulation/history.ts";
import { play } from "../../src/simulation/play.ts";
import { withSimulatedGlobals } from "../../src/simulation/simulated-globals.ts";
import { chdir, tempDir } from "../support/basics.ts";
import { cli } from "../support/cli.ts";
import { shop } from "./shop.ts";

const realModel = { model: "real", chat: () => Promise.reject(new Error("A real model was called.")) };

/** An agent with one tool, which is given the world. */
function withTool(run, more = {}, provider = realModel) {
  const input = z.object({ order: z.number() });
  const refund = tool({
    name: "refund",
    description: "",
    input,
    run: (given, context) => run(context.deps, given, context),
    ...more,
  });
  return {
    world: () => [],
    agents: () => ({ support: new Agent({ provider, tools: [refund] }) }),
    messages: ["Refund order 17."],
  };
}

test("agents with every feature keep the promise", async () => {
  expect(await simulate({ ...shop, histories: 200 })).toEqual({ histories: 200, problems: [], warnings: [] });
});

test("the histories that are over are not kept in memory", async () => {
  const worlds = [];
  const world = () => {
    const made = shop.world();
    worlds.push(new WeakRef(made));
    return made;
  };
  await simulate({ ...shop, world, seed: 500, histories: 60 });
  setFlagsFromString("--expose-gc");
  await new Promise(setImmediate);
  runInNewContext("gc")();
  // What Node itself loads during a history holds on to that one.
  expect(worlds.filter((each) => each.deref()).length).toBeLessThan(4);
});

test("a seed gives the same history each time, and between them the histories use every protocol and fault", async () => {
  await simulate({ ...shop, histories: 1 });
  const stories = [];
  await withSimulatedGlobals(async () => {
    for (let seed = 1; seed <= 60; seed++) {
      const [first, second] = [await play(historyFrom(seed), shop), await play(historyFrom(seed), shop)];
      expect(second.fingerprint(), `seed ${seed}`).toBe(first.fingerprint());
      stories.push(...first.story);
    }
  });
  for (const words of ["useChat", "AG-UI", "OpenAI", "MCP", "dies", "frozen", "deploy", "is down", "fork", "erase"]) {
    expect(stories.join()).toContain(words);
  }
});

test("a tool that is wrongly marked rerun is found, told in under ten lines, and can be looked at in a store", async () => {
  const options = withTool((paid, { order }) => paid.push(order), { onCrash: "rerun" });
  const { problems } = await simulate(options);
  const [{ rule, seed, story, isRepeatable, saveTo }] = problems;
  expect([rule, isRepeatable]).toEqual(["acts_once", true]);
  expect(story).toMatch(/Refund \{"order":17\} runs again\.\n.*not safe to repeat/);
  expect(story.split("\n").length).toBeLessThan(10);
  expect((await simulate({ ...options, seed, histories: 1 })).problems[0].story).toBe(story);
  await using store = await openSqliteStore(`${tempDir()}/runs.db`);
  await saveTo(store);
  const [{ id }] = await store.listRuns();
  expect(
    (await store.getRecords(id)).filter(({ type, kind }) => type === "step_start" && kind === "tool").length,
  ).toBeGreaterThan(1);
});

test("the same tool with an idempotency key is right, also if it reads a file", async () => {
  const run = async (keys, _, { idempotencyKey }) => {
    await readFile(import.meta.filename);
    if (!keys.includes(idempotencyKey)) keys.push(idempotencyKey);
  };
  expect((await simulate({ ...withTool(run, { onCrash: "rerun" }), histories: 40 })).problems).toEqual([]);
});

test("a scripted model is used, and the user's check is asked", async () => {
  const provider = new MockProvider(({ history }) =>
    history.at(-1).role === "tool" ? "Done." : callTool("refund", { order: 99 }),
  );
  const check = (paid) => paid.length < 2 || `Paid: ${paid.join()}.`;
  const { problems } = await simulate({ ...withTool((paid, { order }) => paid.push(order), {}, provider), check });
  expect(problems).toMatchObject([{ rule: "check", story: expect.stringMatching(/Paid: 99,99\.$/) }]);
});

const WRONG = { name: "refund", description: "", onCrash: "rerun", run: (_, { deps }) => deps.push("paid") };
const sharedScript = new MockProvider([callTool("refund", { code: "only the script knows this" })]);

test.each([
  [
    "a team's child",
    () => new Team({ provider: realModel, agents: { payer: { description: "Pays.", tools: [tool(WRONG)] } } }),
  ],
  [
    "a tool that takes an id in letters",
    () =>
      new Agent({
        provider: realModel,
        tools: [tool({ ...WRONG, input: z.object({ id: z.string().refine((id) => id === "A-17") }) })],
      }),
  ],
  [
    "a script that all processes share",
    () =>
      new Agent({
        provider: sharedScript,
        tools: [tool({ ...WRONG, input: z.object({ code: z.string().refine((code) => code.startsWith("only")) }) })],
      }),
  ],
  [
    "a node that pays before its question",
    () =>
      new Graph({
        entry: "pay",
        nodes: {
          pay: async (_, { deps, ask }) => (deps.push("paid"), { sure: await ask("sure", { question: "Sure?" }) }),
        },
        edges: { pay: END },
      }),
  ],
])("a double payment is found in %s", async (_, build) => {
  const { problems } = await simulate({
    world: () => [],
    agents: () => ({ support: build() }),
    messages: ["Refund order A-17."],
  });
  expect(problems).toMatchObject([{ rule: "acts_once", isRepeatable: true }]);
});

test("a simulation that finds nothing says which tool never succeeded, and that it could not see into the world", async () => {
  const { warnings } = await simulate({
    ...withTool(() => Promise.reject(new Error("No such order."))),
    histories: 10,
  });
  expect(warnings).toEqual([expect.stringContaining("refund never succeeded"), expect.stringContaining("`check`")]);
});

test("a tool that takes minutes, with a timer that it refreshes, is no problem", async () => {
  const run = (paid) => new Promise((resolve) => setTimeout(() => resolve(paid.push(1)), 240_000).refresh());
  expect(await simulate({ ...withTool(run), seed: 7, histories: 2 })).toMatchObject({ problems: [], warnings: [] });
});

test("a failure that does not come again is marked", async () => {
  let checks = 0;
  const { problems } = await simulate({ ...withTool(() => null), check: () => ++checks > 1 });
  expect(problems).toMatchObject([{ isRepeatable: false }]);
});

test("code outside a simulation keeps real time while one runs, and the globals come back", async () => {
  const before = [Date, Date.now, setTimeout, Math.random];
  const startedAt = Date.now();
  const times = [];
  const timer = setInterval(() => times.push(Date.now()), 1);
  await simulate({ ...shop, histories: 3 });
  clearInterval(timer);
  expect([times.length > 0, times.every((time) => time >= startedAt && time <= Date.now())]).toEqual([true, true]);
  expect([Date, Date.now, setTimeout, Math.random]).toEqual(before);
});

test.each([
  [{}, /`agents`/],
  [{ ...shop, agents: () => ({}) }, /at least one/],
  [{ ...shop, messages: [] }, /`messages`/],
  [{ ...shop, seed: 1.5 }, /`seed`/],
  [{ ...shop, histories: 0 }, /histories/],
])("wrong options are refused: %#", async (options, message) => {
  await expect(simulate(options)).rejects.toMatchObject({
    code: "invalid_option",
    message: expect.stringMatching(message),
  });
});

test("the command tells the story, saves its store and exits with 1, or with 0 if it finds nothing", async () => {
  chdir(tempDir());
  const module = ["simulate", "--module", `${import.meta.dirname}/wrong-tool.mjs`];
  const { code, stdout, stderr } = await cli(module);
  expect([code, stderr]).toEqual([1, expect.stringContaining("really run")]);
  const [, store] = /studio --store (\S+)/.exec(stdout);
  expect((await cli(["runs", "--store", store])).stdout).toContain("Refund order 17.");
  const [, seed] = /--seed (\d+)/.exec(stdout);
  const again = await cli([...module, "--seed", seed, "--histories", "1", "--json"]);
  expect(JSON.parse(again.stdout)).toMatchObject({ status: "failed", problems: [{ rule: "acts_once", store }] });
  const clean = await cli([...module, "--histories", `${seed - 1}`, "--json"]);
  expect([clean.code, JSON.parse(clean.stdout).histories]).toEqual([0, seed - 1]);
});

test("the command does not run tools on a module's real deps", async () => {
  const folder = tempDir({ "app.mjs": "export default { start() {} }; export const deps = {};" });
  expect(await cli(["simulate", "--module", `${folder}/app.mjs`])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("`world`"),
  });
});
