import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { PassThrough } from "node:stream";
import { Agent } from "agentlite";
import { equals, evaluate, formatReport } from "agentlite/evals";
import { MockProvider } from "agentlite/testing";
import { beforeEach, expect, test, vi } from "vitest";
import { ProgressBar } from "../../src/cli/progress-bar.ts";
import { chdir, root, tempDir } from "../support/basics.ts";
import { bin, cli, startCli, startNode } from "../support/cli.ts";
import { modelServer, refuses, says } from "../support/server.ts";

const numbers = Array.from({ length: 12 }, (_, index) => `${index + 1}`);
const lines = numbers.map((n) => JSON.stringify({ id: `case-${n}`, input: n, expected: n })).join("\n");
const promptOf = (body) => body.messages.at(-1).content;
const read = (path) => readFileSync(path, "utf8");

beforeEach(() => {
  chdir(tempDir());
  vi.stubEnv("OPENAI_API_KEY", "");
  writeFileSync("cases.jsonl", lines);
});

/** The model "good" says its prompt back, and any other does so only for the first two cases. */
const echo = (_response, body) => says(body.model === "good" || Number(promptOf(body)) <= 2 ? promptOf(body) : "no");

async function serve(respond: any = echo) {
  const { baseUrl, requests } = await modelServer(respond);
  const args = (model, ...more) => ["eval", "cases.jsonl", "--base-url", baseUrl, "-m", `openai/${model}`, ...more];
  return { args, requests, baseUrl };
}

test("a file of cases gives a table and the first failures, each with a command that shows its run", async () => {
  const { code, stdout, stderr } = await cli((await serve()).args("bad"));
  expect(code).toBe(0);
  expect(stdout).toMatch(/exact +16\.7% \([\d.]+% to [\d.]+%\)\ntrials +12 of 12 scored/);
  expect(stdout).toMatch(/10 trials fell short. The first 5:\n {2}case-3\n {4}exact scored 0: Expected "3"/);
  expect(stderr).not.toContain("█");
  const shown = await cli(/agentlite (show \S+)/.exec(stdout)![1]!.split(" "));
  expect([shown.code, shown.stdout]).toEqual([0, expect.stringContaining("trial")]);
});

test("the same command reuses its trials, and --fresh or another --id does not", async () => {
  const { args, requests } = await serve();
  await cli(args("good"));
  expect((await cli(args("good"))).stderr).toContain("Reused 12 stored trials");
  expect(requests).toHaveLength(12);
  await cli(args("good", "--fresh"));
  await cli(args("good", "--id", "other"));
  expect(requests).toHaveLength(36);
});

test("repeats give pass@k, pass^k and the flaky cases", async () => {
  let calls = 0;
  const { args } = await serve((_response, body) => says(++calls === 1 ? "no" : promptOf(body)));
  const { stdout } = await cli(args("m", "--repeat", "2", "--concurrency", "1"));
  expect(stdout).toMatch(/pass@2 +100\.0%\n +pass\^2 +91\.7%[^]*Flaky cases.*: case-1\./);
});

test("a missed minimum exits 1, and is a failure in the XML", async () => {
  const { args } = await serve();
  expect((await cli(args("good", "--min", "exact=1"))).code).toBe(0);
  const { code, stdout } = await cli(args("bad", "--min", "exact=0.9", "--junit", "out/junit.xml"));
  expect([code, stdout]).toEqual([1, expect.stringContaining('✗ "exact" misses its minimum of 90.0%')]);
  expect(read("out/junit.xml")).toMatch(/tests="13" failures="11" errors="0"[^]*"minimum of exact"[^>]*><failure/);
});

test("what --json prints is a baseline, against which a significant loss exits 1", async () => {
  const { args } = await serve();
  const { stdout } = await cli(args("good", "--json"));
  expect(JSON.parse(stdout)).toMatchObject({ status: "done", runId: null, scores: { exact: { mean: 1 } } });
  writeFileSync("base.json", stdout);
  expect((await cli(args("good", "--baseline", "base.json"))).code).toBe(0);
  const worse = await cli(args("bad", "--baseline", "base.json", "--json"));
  expect([worse.code, JSON.parse(worse.stdout)]).toMatchObject([
    1,
    { status: "failed", error: { code: "eval_missed" }, againstBaseline: { exact: { verdict: "worse" } } },
  ]);
});

test("each model is paired with the first, and with its own report in a baseline", async () => {
  const { args } = await serve();
  writeFileSync("base.json", (await cli(args("good", "-m", "openai/bad", "--json"))).stdout);
  const { code, stdout } = await cli(args("good", "-m", "openai/bad", "--baseline", "base.json"));
  expect(code).toBe(0);
  expect(stdout).toMatch(
    /openai\/good +openai\/bad\nexact +100\.0%.* 16\.7%[^]*Against openai\/good, "exact" got worse/,
  );
});

test("all models share one budget, and an eval that ran out of it exits 1 and can go on", async () => {
  const { args, requests } = await serve();
  const both = args("good", "-m", "openai/bad", "--concurrency", "1", "--json");
  const { code, stdout } = await cli([...both, "--max-tokens", "210"]);
  expect([code, JSON.parse(stdout), requests.length]).toMatchObject([
    1,
    { status: "stopped", reason: "max_tokens" },
    14,
  ]);
  expect([(await cli(both)).code, requests.length]).toEqual([0, 24]);
});

test("an outage exits 4, and is an error in the XML and not a failure", async () => {
  const { args } = await serve((response, body) =>
    promptOf(body) === "5" ? refuses(401, "No.") : echo(response, body),
  );
  expect((await cli(args("good", "--min", "exact=0.5", "--junit", "junit.xml"))).code).toBe(4);
  expect(read("junit.xml")).toMatch(/tests="13" failures="0" errors="2"[^]*"case-5"[^>]*><error/);
});

test("Ctrl-C exits 130, and the same command goes on", async () => {
  let calls = 0;
  const { args, requests } = await serve((response, body) =>
    ++calls === 4 ? first.interrupt() : echo(response, body),
  );
  const first = startCli(args("good", "--concurrency", "1", "--json"));
  const { code, stdout } = await first.done;
  expect([code, JSON.parse(stdout)]).toMatchObject([130, { status: "stopped", reason: "cancelled" }]);
  expect([(await cli(args("good"))).code, requests.length]).toEqual([0, 13]);
});

test("a process that is killed half-way finishes when run again, and asks for no finished trial twice", async () => {
  let calls = 0;
  const { args, requests } = await serve((response, body) =>
    ++calls === 7 ? void first.child.kill("SIGKILL") : echo(response, body),
  );
  const start = () => startNode([bin, ...args("good", "--concurrency", "1", "--json")], { cwd: process.cwd() });
  const first = start();
  expect((await first.done).code).toBeNull();
  const { code, stdout, stderr } = await start().done;
  expect(code, stderr).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({ isComplete: true, counts: { answered: 12, reused: 6 } });
  expect(requests.map(({ body }) => promptOf(body))).toEqual([...numbers.slice(0, 7), ...numbers.slice(6)]);
});

test("a module takes the provider, finds its cases beside it, and cannot spoil the JSON by logging", async () => {
  mkdirSync("evals");
  writeFileSync("evals/beside.jsonl", lines);
  writeFileSync(
    "evals/echo.mjs",
    `import { Agent } from "${root}/dist/index.js";
    console.log("Loaded.");
    export default ({ provider }) => ({ agent: new Agent({ provider }), cases: "beside.jsonl", scorers: { own: (t) => t.answer === t.expected } });`,
  );
  const args = (await serve()).args("good", "--json").with(1, "evals/echo.mjs");
  const { stdout } = await startNode([bin, ...args], { cwd: process.cwd() }).done;
  expect(JSON.parse(stdout)).toMatchObject({ id: "evals/echo.mjs:openai/good", scores: { own: { mean: 1 } } });
});

test.each([
  ["cases.jsonl", ["--min", "exat=0.9"], /no scorer "exat".*Did you mean "exact"/],
  ["cases.jsonl", ["--min", "exact=90"], /from 0 to 1/],
  ["cases.jsonl", ["--scorer", "best"], /exact, contains, tools/],
  ["cases.jsonl", ["-m", "openai/good"], /given twice/],
  ["cases.jsonl", ["--baseline", "none.json"], /baseline none.json cannot be read/],
  ["cases.jsonl", ["--baseline", "open.jsonl"], /not an eval report/],
  ["cases.jsonl", ["--baseline", "other.json"], /none of this eval's cases/],
  ["cases.jsonl", ["--html", "."], /it is a folder.*--html/],
  ["cases.jsonl", ["--junit", "cases.jsonl"], /uses it for something else/],
  ["cases.jsonl", ["--junit", "open.jsonl/junit.xml"], /Cannot write.*--junit/],
  ["none.jsonl", [], /no file none.jsonl/],
  ["open.jsonl", [], /"a" \(open.jsonl, line 1\) has no `expected`/],
  ["fixed.mjs", [], /cannot take --model/],
  ["deaf.mjs", [], /cannot take --model/],
  ["empty.mjs", [], /must have evaluate's options/],
])("%s with %j is refused before any model call", async (file, more, message) => {
  const options = `{ run: () => "", cases: [{ id: "a", input: "b" }], scorers: { any: () => true } }`;
  writeFileSync("open.jsonl", '{"id":"a","input":"b"}');
  writeFileSync("fixed.mjs", `export default ${options};`);
  writeFileSync("deaf.mjs", `export default () => (${options});`);
  writeFileSync("empty.mjs", "export {};");
  const other = await evaluate({ run: () => "", cases: [{ id: "a", input: "b" }], scorers: { exact: () => true } });
  writeFileSync("other.json", JSON.stringify(other));
  const { args, requests } = await serve();
  const { code, stderr } = await cli(args("good", ...more).with(1, file));
  expect([code, stderr, requests]).toEqual([2, expect.stringMatching(message), []]);
});

test("a model's text stays text in the terminal, the XML and the page", async () => {
  const { args } = await serve(says('<img src=x>]]>"&\x1b[2J\0\x9b\u202e\uffff'));
  const { stdout } = await cli(args("m", "--junit", "junit.xml", "--html", "eval.html"));
  const [, data] = /id="eval">(.*)<\/script>/.exec(read("eval.html"))!;
  for (const text of [stdout, read("junit.xml"), data]) {
    expect(text).toContain("\\u009b\\u202e\\uffff");
    expect(text).not.toMatch(/[^\P{Cc}\n]|\u202e|\uffff/u);
  }
  // The page's own script has the Markdown library, and that has the word.
  expect(read("junit.xml") + read("eval.html")).not.toContain("<img src=x");
  expect(Object.keys(JSON.parse(data!).runs)).toHaveLength(12);
});

test("formatReport gives the same table to a test runner", async () => {
  const agent = new Agent({ provider: new MockProvider(["6"]) });
  const cases = [{ id: "sum", input: "2 + 3?", expected: "5" }];
  const text = formatReport(await evaluate({ agent, cases, scorers: { exact: equals() } }));
  expect(text).toMatch(/exact +0\.0%[^]*too few to tell[^]*sum\n +exact scored 0: Expected "5", but got "6"/);
});

test("the progress bar fits its terminal, and is cleared", () => {
  const terminal = Object.assign(new PassThrough(), { isTTY: true, columns: 30 });
  const bar = new ProgressBar(terminal);
  bar.draw(1, 2, "a long name");
  bar.clear();
  expect(String(terminal.read())).toBe(`\r\x1b[K${"█".repeat(10)}${"░".repeat(10)} 1/2 a lo\r\x1b[K`);
});
