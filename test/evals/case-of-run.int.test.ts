import { readFileSync, writeFileSync } from "node:fs";
import { Agent, createMemoryStore, tool } from "agentlite";
import { caseOfRun, loadCases } from "agentlite/evals";
import { END, Graph } from "agentlite/graph";
import { callTool, MockProvider } from "agentlite/testing";
import { beforeEach, expect, test, vi } from "vitest";
import { chdir, tempDir } from "../support/basics.ts";
import { cli } from "../support/cli.ts";
import { serve, TestChat, until } from "../support/served.ts";

beforeEach(() => void chdir(tempDir()));

const pay = tool({ name: "pay", description: "Pay.", needsApproval: true, run: () => "paid" });
const module = ["--module", `${import.meta.dirname}/../cli/program.mjs`];
const json = async (...args) => JSON.parse((await cli([...args, "--json"])).stdout);

function agentSaying(...replies) {
  const store = createMemoryStore();
  return { store, agent: new Agent({ provider: new MockProvider(replies), tools: [pay], store }) };
}

test("a case has the run's history, steering and approvals, and its answer only as metadata", async () => {
  const { store, agent } = agentSaying("Hello.", callTool("pay", {}), "Paid twice.");
  await agent.run("Hi", { session: "s" });
  const onWait = async () => {
    agent.start("Any news?", { session: "s", whenBusy: "steer", runId: "steer" });
    await expect.poll(() => store.getRun("steer")).toBeDefined();
    return true;
  };
  await agent.run("Pay.", { session: "s", runId: "r", onWait });
  expect(await caseOfRun(store, "r")).toEqual({
    id: "r",
    input: "Pay.",
    history: [
      { role: "user", content: "Hi" },
      { role: "assistant", content: "Hello." },
    ],
    turns: ["Any news?"],
    approve: { pay: true },
    metadata: { program: agent.name, status: "done", answer: "Paid twice." },
  });
  await expect(caseOfRun(store, "steer")).rejects.toThrow("joined run r");
  await expect(caseOfRun(store, "gone")).rejects.toMatchObject({ code: "run_not_found" });
});

test("a tool that was once denied is denied in the case, which lists each decision", async () => {
  const { store, agent } = agentSaying(callTool("pay", {}), callTool("pay", {}), "Done.");
  await agent.start("Pay.", { runId: "r" }).outcome;
  await store.decide("r", "turn-1/approval-1", { approved: false, reason: "Too dear." });
  await agent.resume("r", { onWait: () => true });
  expect(await caseOfRun(store, "r")).toMatchObject({
    approve: { pay: false },
    metadata: { decisions: [{ approved: false, reason: "Too dear." }, { approved: true }] },
  });
});

test("a case has no secret of the environment", async () => {
  const { store, agent } = agentSaying("It is correct-horse-battery.");
  await agent.run("Is it correct-horse-battery?", { runId: "r" });
  vi.stubEnv("SHOP_API_KEY", "correct-horse-battery");
  expect(JSON.stringify(await caseOfRun(store, "r"))).not.toContain("horse");
});

test("a failed graph gives its first state, its answers and its error", async () => {
  const store = createMemoryStore();
  const ship = async (_, context) => {
    throw new Error(`No ${await context.ask("size", { question: "Size?" })} left.`);
  };
  const graph = new Graph({ name: "order", entry: "ship", nodes: { ship }, edges: { ship: END } });
  await graph.start({ item: 7 }, { store, runId: "r", onWait: () => "large" }).outcome;
  expect(await caseOfRun(store, "r")).toEqual({
    id: "r",
    input: { item: 7 },
    answers: ["large"],
    metadata: { program: "order", status: "failed", error: expect.stringContaining("No large left.") },
  });
});

test("a served chat's run gives the conversation before it", async () => {
  const { url, store } = await serve({ support: new Agent({ provider: new MockProvider(["Hello.", "Wrong."]) }) });
  const client = new TestChat(url);
  for (const text of ["Hi", "Where is it?"]) await client.sendMessage({ text });
  await until(async () => expect(await store.listRuns({ status: "done" })).toHaveLength(2));
  const [{ id }] = await store.listRuns();
  expect(await caseOfRun(store, id)).toMatchObject({
    id,
    input: "Where is it?",
    history: [{ content: "Hi" }, { content: "Hello." }],
    metadata: { answer: "Wrong." },
  });
});

test("export --case prints one line, and with --out adds it once to a file that loads", async () => {
  await cli(["approve", (await json("run", ...module, "--session", "s", "First")).runId]);
  const { runId } = await json("run", ...module, "--session", "s", "Pay");
  await cli(["approve", runId]);
  const { stdout } = await cli(["export", runId, "--case"]);
  expect(JSON.parse(stdout)).toMatchObject({ id: runId, input: "Pay", approve: { pay: true } });

  writeFileSync("cases.jsonl", '{"id":"old","input":"Hi"}');
  for (const added of [true, false]) {
    expect(await json("export", runId, "--case", "--out", "cases.jsonl")).toMatchObject({ added });
  }
  expect(await loadCases("cases.jsonl")).toEqual([{ id: "old", input: "Hi" }, JSON.parse(stdout)]);
  await cli(["export", runId, "--case", "--out", "new.jsonl"]);
  expect(readFileSync("new.jsonl", "utf8")).toBe(stdout);
});

test.each([
  ["cases.csv", "input\nHi\n", "ends in .jsonl"],
  ["cases.jsonl", Buffer.from('\uFEFF{"input":"Hi"}\n', "utf16le"), "not UTF-8"],
  ["cases.jsonl", '[{"input":"Hi"}]', "holds a list"],
])("export --case does not add to a %s that it would spoil", async (file, content, message) => {
  const { runId } = await json("run", ...module, "Pay");
  writeFileSync(file, content);
  const result = await cli(["export", runId, "--case", "--out", file]);
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  expect(readFileSync(file)).toEqual(Buffer.from(content));
});
