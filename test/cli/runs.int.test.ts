import { existsSync, readFileSync } from "node:fs";
import { openSqliteStore } from "agentlite/sqlite";
import { replay } from "agentlite/testing";
import { beforeEach, expect, test, vi } from "vitest";
import { chdir, tempDir } from "../support/basics.ts";
import { cli, startCli } from "../support/cli.ts";
import { modelServer, refuses, says } from "../support/server.ts";
import build, { deps } from "./program.mjs";

beforeEach(() => void chdir(tempDir()));

const module = ["--module", `${import.meta.dirname}/program.mjs`];
const json = async (...args) => JSON.parse((await cli([...args, "--json"])).stdout);
const paid = () => (existsSync("paid.txt") ? readFileSync("paid.txt", "utf8") : "");

test("a paused run exits with 3, is listed, and is finished by approve; approving twice is harmless", async () => {
  const { code, stderr } = await cli(["run", ...module, "Pay"]);
  const command = /agentlite (approve \S+ \S+)/.exec(stderr)![1]!.split(" ");
  expect([code, paid(), readFileSync(".agentlite/.gitignore", "utf8")]).toEqual([3, "", "*\n"]);
  expect((await cli(["runs", "--status", "paused"])).stdout).toMatch(/^ID .*\nrun_\w+ +paused .* Pay\n$/);
  for (let i = 0; i < 2; i++) expect(await cli(command)).toMatchObject({ code: 0, stdout: "paid\n" });
  expect(paid()).toBe("paid\n");
  expect(await cli([...command, "--deny"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("first answer stands"),
  });
});

test("a list says when there is more, and an empty one where it has looked", async () => {
  for (const args of [["runs"], ["erase", "--owner", "ann"]]) {
    const { stdout, stderr } = await cli(args);
    expect(stdout + stderr).toContain("looked in .agentlite/runs.db");
  }
  const ids = [];
  for (let i = 0; i < 3; i++) ids.unshift((await json("run", ...module, "Pay")).runId);
  expect((await cli(["runs", "--limit", "2"])).stderr).toContain(`--after ${ids[1]}.`);
  expect(await json("runs", "--limit", "2")).toMatchObject({ runs: [{ id: ids[0] }, { id: ids[1] }], next: ids[1] });
  expect((await cli(["runs", "--limit", "3"])).stderr).toBe("");
});

test("a denial's reason reaches the model, and the run goes on in its own folder", async () => {
  const [{ runId }, store] = [await json("run", ...module, "Pay"), `${process.cwd()}/.agentlite/runs.db`];
  process.chdir(tempDir());
  expect((await cli(["approve", runId, "--store", store, "--reason", "Too dear."])).stdout).toMatch(/denied.*Too dear/);
  expect(existsSync(".agentlite")).toBe(false);
});

test("a question takes one of its options", async () => {
  const { runId } = await json("run", ...module, "ask");
  expect(await json("approve", runId)).toMatchObject({ status: "paused", waits: [{ question: "How?" }] });
  expect((await cli(["approve", runId])).stderr).toContain("--answer");
  expect((await cli(["approve", runId, "--answer", "gold"])).stderr).toContain("one of card, cash");
  expect(await json("approve", runId, "--answer", "cash", "--no-resume")).toMatchObject({
    status: "paused",
    waits: [],
  });
  expect(await json("resume", runId)).toMatchObject({ status: "done", answer: "cash" });
});

test("a terminal asks at once", async () => {
  const run = startCli(["run", ...module, "ask"], { tty: true });
  await run.shows("[y]es");
  run.stdin.write("y\r");
  await run.shows("Answer:");
  run.stdin.write("CARD\r");
  expect(await run.done).toMatchObject({
    code: 0,
    stdout: "card\n",
    stderr: expect.stringContaining('Approve pay {"ask":true}?'),
  });
});

test("Ctrl-C at an approval leaves a chat that still listens", async () => {
  const chat = startCli(["chat", ...module], { tty: true });
  chat.stdin.write("Pay\r");
  await chat.shows("[y]es");
  chat.stdin.write("\x03");
  await chat.shows("To continue");
  await new Promise(setImmediate);
  chat.stdin.end();
  expect([(await chat.done).code, paid()]).toEqual([0, ""]);
});

test("a failed run resumes from its id alone, and a session continues across commands", async () => {
  const { baseUrl, requests } = await modelServer(
    refuses(400, "Not now."),
    refuses(400, "Nor now."),
    says("One"),
    says("Two"),
  );
  const flags = ["--model", "openai/m", "--base-url", `${baseUrl}?key=hush`, "--session", "s"];
  const { runId } = await json("run", ...flags, "a");
  expect((await cli(["resume", runId, "--model", "openai/other"])).code).toBe(4);
  expect(await cli(["resume", runId])).toMatchObject({ code: 0, stdout: "One\n" });
  expect(requests.map(({ body }) => body.model)).toEqual(["m", "other", "m"]);
  await cli(["chat", ...flags], { input: "b\n" });
  expect(requests.at(-1).body.messages.map(({ role }) => role)).toEqual(["system", "user", "assistant", "user"]);
  expect((await json("runs", "--session", "s")).runs).toHaveLength(2);
  expect(readFileSync(".agentlite/runs.db", "latin1")).not.toContain("hush");
});

test("a run that a program made is approved here, and needs --module to be resumed", async () => {
  const store = await openSqliteStore("own.db");
  await build().start("Pay", { store, runId: "r", deps }).outcome;
  await store.close();
  expect(await cli(["approve", "r", "--store", "own.db"])).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("Recorded"),
  });
  expect(await cli(["resume", "r", "--store", "own.db"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("--module"),
  });
  expect((await cli(["resume", "r", "--store", "own.db", ...module])).stdout).toBe("paid\n");
});

test("an exported run, with its session's history and its approval, replays as a test", async () => {
  await cli(["approve", (await json("run", ...module, "--session", "s", "First")).runId]);
  const { runId } = await json("run", ...module, "--session", "s", "Pay");
  await cli(["approve", runId]);
  await cli(["export", runId, "--out", "run.jsonl"]);
  expect((await cli(["export", runId])).stdout).toBe(readFileSync("run.jsonl", "utf8"));
  expect(await replay("run.jsonl", (options) => build().run("Pay", { ...options, deps }))).toBe("paid");
  expect(paid()).toBe("paid\npaid\n");
});

test("a denial that comes too late is an error, and a repeated approval is not", async () => {
  const { runId } = await json("run", ...module, "Pay");
  const codes: number[] = [];
  for (const flags of [[], [], ["--deny"]]) codes.push((await cli(["approve", runId, ...flags])).code);
  expect([codes, paid()]).toEqual([[0, 0, 2], "paid\n"]);
});

test("an export shows as paused until it has the decision", async () => {
  const { runId } = await json("run", ...module, "Pay");
  const shown = async () => (await cli(["export", runId, "--out", "run.jsonl"]), json("show", "run.jsonl"));
  expect((await shown()).status).toBe("paused");
  await cli(["approve", runId]);
  const after = await shown();
  expect([after.status, JSON.stringify(after)]).toEqual(["done", expect.not.stringContaining("not recorded")]);
});

test("an empty AGENTLITE_STORE is none, and a sandbox that is missing is a usage error", async () => {
  vi.stubEnv("AGENTLITE_STORE", "");
  expect((await cli(["run", ...module, "Pay"])).code).toBe(3);
  vi.stubEnv("PATH", "");
  const { code, stderr } = await cli(["run", "--model", "local", "--sandbox", "Hi"]);
  expect([code, stderr]).toEqual([2, expect.stringContaining("bubblewrap")]);
});

test("prune deletes only runs that have ended", async () => {
  const { runId } = await json("run", ...module, "Pay");
  await cli(["run", ...module, "Pay"]);
  await cli(["approve", runId]);
  expect((await cli(["prune", "--older-than", "30d"])).stdout).toBe("Deleted 0 runs.\n");
  expect((await json("prune", "--older-than", "0")).deleted).toEqual([runId]);
});

test.each([
  [["resume", "gone"], /no run "gone"/],
  [["export", "gone"], /no run "gone"/],
  [["runs", "--store", "gone.db"], /no store at gone\.db/],
  [["runs", "--store", "postgres://me:a#b@127.0.0.1:1/db"], /me@127.*%23/],
  [["runs", "--store", "."], /is a folder/],
  [["show", "x".repeat(300)], /no run or recording/],
  [["runs", "--status", "busy"], /'busy' is invalid/],
  [["run", "--module", "gone.mjs", "Hi"], /does not exist/],
  [["run", ...module, "--model", "local", "Hi"], /cannot be used with/],
])("%j is a usage error, and makes no store", async (args, message) => {
  expect(await cli(args)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
  expect(existsSync(".agentlite")).toBe(false);
});
