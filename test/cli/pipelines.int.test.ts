import { writeFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { chdir, tempDir } from "../support/basics.ts";
import { cli } from "../support/cli.ts";
import { gitIn, TOKEN } from "../support/github.ts";
import { DONE, FIX, forgeWith, HAPPY, LOOK, PULL, REVIEW, RISKS, TEST, triage } from "../support/pipelines.ts";
import { modelServer, refuses, replying } from "../support/server.ts";

async function inClone(...replies) {
  const { hub } = await forgeWith();
  const { baseUrl, requests } = await modelServer(...replies.map((reply) => (reply.status ? reply : replying(reply))));
  chdir(hub.clone);
  vi.stubEnv("XDG_CACHE_HOME", tempDir());
  vi.stubEnv("FORGE_TOKEN", TOKEN);
  // The gate of this file, which is not committed, must not count.
  writeFileSync(
    "agentlite.yaml",
    `forges:\n  ours: { url: "${hub.url}", token: "\${FORGE_TOKEN}" }\npipelines: { gate: { test: "false" } }\n`,
  );
  return { hub, requests, run: (...args) => cli([...args, "--trust", "--model", "openai/m", "--base-url", baseUrl]) };
}

test("resolve prints the pull request, and shows each stage", async () => {
  const { hub, run } = await inClone(...HAPPY);
  const { code, stdout, stderr } = await run("resolve", "1", "--no-sandbox");
  expect([code, stdout]).toEqual([0, `pull request: Multiply in double\n${hub.pulls[0].html_url}\n`]);
  expect(stderr).toMatch(/● triage[^]*→ edit[^]*● quality_gate[^]*passes[^]*6 model calls/);
});

test("--instruction reaches the model, and --base is what the pull request merges into", async () => {
  const { hub, requests, run } = await inClone(...HAPPY);
  hub.remote("branch", "release/1", "trunk");
  const { code } = await run("resolve", "1", "--no-sandbox", "--instruction", "Keep it POSIX.", "--base", "release/1");
  expect(code).toBe(0);
  expect(JSON.stringify(requests[0].body)).toContain("Keep it POSIX.");
  expect(hub.pulls).toMatchObject([{ base: { ref: "release/1" } }]);
});

test("a dry run shows the text and the diff, and a draft exits with 1", async () => {
  const { hub, run } = await inClone(triage("action_direct"), TEST, DONE, DONE, DONE, PULL);
  const { code, stdout } = await run("resolve", "#1", "--no-sandbox", "--dry-run");
  expect([code, hub.writes]).toEqual([1, []]);
  expect(stdout).toMatch(/^draft pull request[^]*branch: agentlite\/issue-1[^]*Closes #1[^]*\+test /);
});

test("failed work is kept, and the command that is shown resumes it", async () => {
  const { hub, run } = await inClone(triage("action_direct"), FIX, refuses(400, "Down"), ...HAPPY.slice(2));
  const failed = await run("resolve", "acme/shop#1", "--no-sandbox");
  expect([failed.code, failed.stderr]).toEqual([4, expect.stringContaining("The work so far is in")]);
  const runId = /agentlite resume (\S+)/.exec(failed.stderr)![1];
  for (let times = 0; times < 2; times++) {
    const { stdout } = await cli(["resume", runId, "--json"]);
    expect(JSON.parse(stdout)).toMatchObject({
      status: "done",
      runId,
      stage: "craft_pr",
      sent: [{ url: hub.pulls[0].html_url }],
    });
  }
  expect(hub.pulls).toHaveLength(1);
});

const FINDING = JSON.stringify({ findings: [{ title: "No README", body: "Explain double.sh:1." }] });

test("audit files issues, and a forge that refuses exits with 4", async () => {
  const { hub, run } = await inClone(LOOK, FINDING, LOOK, FINDING);
  expect((await run("audit", "docs")).stdout).toBe(`issue: No README\n${hub.issues[1].html_url}\n`);
  expect((await run("audit", "docs")).stderr).toContain("nothing to post");
  expect(await run("review", "9")).toMatchObject({ code: 4, stderr: expect.stringContaining("404") });
});

test.each([
  [["resolve"], "missing required argument"],
  [["resolve", "banana"], '"banana" names no issue'],
  [["review", "12"], "not a clone"],
  [["submit", "Hi"], "--temporal HOST:PORT"],
  [["worker", "--temporal", "127.0.0.1:1", "--max-cost", "1"], "belongs to a run"],
  [["audit", "speed"], "'speed' is invalid"],
  [["audit", "docs", "x"], '"x" names no repository'],
])("%j is a usage error, before anything else", async (args, message) => {
  chdir(tempDir());
  expect(await cli(args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});

test("without a sandbox it names the flag", async () => {
  const { hub, run } = await inClone("");
  vi.stubEnv("PATH", tempDir());
  expect(await run("resolve", `${hub.url}/acme/shop/issues/1`)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("--no-sandbox"),
  });
});

test.each([
  ["forges: { a: { url: github.com } }", "forges.a.url must be a URL"],
  ["forges: { a: { type: gitae, url: 'https://a.test' } }", 'Did you mean "gitea"'],
  ["forges: { a: { url: 'https://a.test', token: t, app: { id: 1, private_key: k } } }", "not both"],
  [
    "pipelines:\n  stages:\n    triag: {}",
    'agentlite.yaml:3: pipelines.stages.triag is not a setting. Did you mean "triage"?',
  ],
  ["pipelines: { audit: { max_issues: 0 } }", "must be at least 1"],
])("the config %j gets an exact error", async (text, message) => {
  chdir(tempDir({ "agentlite.yaml": text }));
  expect(await cli(["review", "a/b#1"])).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});

test("review with no pull request reads what the clone has changed since its base", async () => {
  const { hub, requests, run } = await inClone(RISKS, REVIEW);
  const git = gitIn(hub.clone);
  git("branch", "release");
  writeFileSync("double.sh", "echo $(($1 * 3))\n");
  git("commit", "-m", "Triple", "double.sh");
  const { stdout, stderr } = await run("review", "--base", "release", "--instruction", "Mind the sum.");
  expect([stdout, stderr, hub.requests]).toEqual([
    expect.stringContaining("It breaks doubling."),
    expect.stringContaining("It compares with release."),
    [],
  ]);
  expect(JSON.stringify(requests[0].body)).toMatch(/(?=.*Mind the sum)(?=.*\* 3)/);
  expect((await run("review", "--base", "absent")).stderr).toContain('no branch "absent"');
});
