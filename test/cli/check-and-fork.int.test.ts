import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { openSqliteStore } from "agentlite/sqlite";
import { beforeEach, expect, test } from "vitest";
import { chdir, root, tempDir } from "../support/basics.ts";
import { cli, startCli } from "../support/cli.ts";
import { callsTool, modelServer, says } from "../support/server.ts";
import build, { deps } from "./program.mjs";

beforeEach(() => void chdir(tempDir()));

const module = ["--module", `${import.meta.dirname}/program.mjs`];
const changed = ["--module", `${import.meta.dirname}/program-without-tools.mjs`];
const json = async (...args) => JSON.parse((await cli([...args, "--json"])).stdout);
const payments = () => readFileSync("paid.txt", "utf8").split("\n").length - 1;

async function paidRun() {
  const { runId } = await json("run", ...module, "Pay");
  await cli(["approve", runId]);
  return runId;
}

test("check passes the code that began a run, and exits with 1 for code that strands it", async () => {
  const { runId } = await json("run", ...module, "Pay");
  const before = readFileSync(".agentlite/runs.db");
  expect(await cli(["check"])).toMatchObject({ code: 0, stdout: "1 unfinished run: 1 fine.\n" });
  const { code, stdout } = await cli(["check", ...changed]);
  expect([code, stdout]).toEqual([
    1,
    expect.stringMatching(/would be stranded\n.*Approve pay.*\n.*Unknown tool "pay"/),
  ]);
  expect(await json("check", ...changed)).toMatchObject({ ok: false, runs: [{ runId, verdict: "stranded" }] });
  expect(readFileSync(".agentlite/runs.db").equals(before)).toBe(true);
});

test("check builds a run of the config's agent from its stored flags", async () => {
  const { baseUrl, requests } = await modelServer(callsTool("write", { path: "a.txt", content: "a" }));
  expect(await json("run", "-m", "openai/m", "--base-url", baseUrl, "Write")).toMatchObject({ status: "paused" });
  expect(await json("check")).toMatchObject({ ok: true, runs: [{ verdict: "fine" }] });
  writeFileSync("agentlite.yaml", "agents: [");
  expect(await json("check")).toMatchObject({ ok: false, runs: [{ verdict: "unchecked" }] });
  expect(requests).toHaveLength(1);
});

test("check passes neither a store that is missing nor a run whose code it was not given", async () => {
  expect(await cli(["check"])).toMatchObject({ code: 2, stderr: expect.stringContaining("no store") });
  const store = await openSqliteStore(".agentlite/runs.db");
  await build().start("Pay", { store, deps }).outcome;
  await store.close();
  expect(await cli(["check"])).toMatchObject({ code: 1, stdout: expect.stringContaining("--module") });
  expect(await cli(["check", ...module])).toMatchObject({ code: 0 });
});

test("check leaves a store of format 1 as it is", async () => {
  copyFileSync(`${root}/test/stores/golden/format-1.db`, "old.db");
  const before = readFileSync("old.db");
  expect((await json("check", "--store", "old.db", ...module)).runs).not.toEqual([]);
  expect(readFileSync("old.db").equals(before)).toBe(true);
});

test("a fork pauses before a tool acts, and approve goes on", async () => {
  const { code, stderr } = await cli(["fork", await paidRun(), "--at", "turn-1/tool-1"]);
  expect([code, payments()]).toEqual([3, 1]);
  expect(await cli(/agentlite (approve \S+ \S+)/.exec(stderr)![1]!.split(" "))).toMatchObject({ code: 0 });
  expect(payments()).toBe(2);
});

test("a fork asks at once at a terminal, not at all with a value for the call, and even with --yes before an approved payment", async () => {
  const fork = ["fork", await paidRun(), "--at", "turn-1/tool-1", ...module];
  expect(await json(...fork, "--value", '"declined"')).toMatchObject({ status: "done", answer: "declined" });
  const { stdin, shows, done } = startCli(fork, { tty: true });
  await shows("[y]es");
  stdin.write("n\n");
  expect([(await done).code, payments()]).toEqual([0, 1]);
  expect([(await cli([...fork, "--yes"])).code, payments()]).toEqual([3, 1]);
});

test("a fork keeps its own model when it is resumed", async () => {
  const { baseUrl, requests } = await modelServer(
    says("No."),
    callsTool("write", { path: "a", content: "" }),
    says("Yes."),
  );
  const { runId } = await json("run", "-m", "openai/small", "--base-url", baseUrl, "--yes", "Well?");
  const fork = await json("fork", runId, "--at", "turn-1/model", "--model", "openai/large");
  expect(fork).toMatchObject({ status: "paused", waits: [{ name: "write" }] });
  expect(await json("approve", fork.runId)).toMatchObject({ answer: "Yes." });
  expect(requests.map(({ body }) => body.model)).toEqual(["small", "large", "large"]);
});

test("--model stands in for a module's own, also after the fork has paused", async () => {
  const { baseUrl, requests } = await modelServer(callsTool("pay", {}), says("Paid by the other."));
  const other = ["--model", "openai/other", "--base-url", baseUrl];
  const fork = await json("fork", await paidRun(), "--at", "turn-1/model", ...other);
  expect(await json("approve", fork.runId)).toMatchObject({ answer: "Paid by the other." });
  expect(requests.map(({ body }) => body.model)).toEqual(["other", "other"]);
});

test("the fork of a served run belongs to the command", async () => {
  const store = await openSqliteStore(".agentlite/runs.db");
  await build().run("Pay", {
    store,
    deps,
    runId: "r",
    onWait: () => true,
    metadata: { agentlite: { served: "default" } },
  });
  await store.close();
  expect((await cli(["fork", "r", "--at", "turn-1/model"])).stderr).toContain("--module");
  const { runId } = await json("fork", "r", "--at", "turn-1/model", ...module);
  expect(await json("approve", runId)).toMatchObject({ status: "done", answer: "paid" });
});

test.each([
  [["--at", "turn-1/tool"], "turn-1/tool-1"],
  [["--at", "turn-1/tool-1", "--value", "sold out"], "must be JSON"],
  [["--at", "turn-1/model", "--model", "nobody/m"], "nobody"],
])("fork %j is refused, and leaves no run behind", async (args, text) => {
  expect(await cli(["fork", await paidRun(), ...args])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(text),
  });
  expect((await json("runs")).runs).toHaveLength(1);
});
