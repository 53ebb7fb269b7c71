import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { request as httpRequest } from "node:http";
import { buffer } from "node:stream/consumers";
import { auditPipeline, resolvePipeline, reviewPipeline, revisePipeline } from "agentlite/pipelines";
import { callTool, MockProvider } from "agentlite/testing";
import { expect, test } from "vitest";
import { resultsOf, tempDir } from "../support/basics.ts";
import { bin, startNode } from "../support/cli.ts";
import {
  comment,
  DONE,
  FIX,
  forgeWith,
  HAPPY,
  LOOK,
  PROJECT,
  PULL,
  revised,
  shell,
  TEST,
  traced,
  triage,
} from "../support/pipelines.ts";
import { eventually, useGitea } from "../support/gitea.ts";
import { listen, modelServer, replying } from "../support/server.ts";

const gitea = useGitea();
const { api } = gitea;

async function repository(name, isPrivate = true) {
  const issue = { title: "double 5 gives 7", body: "It should give 10." };
  const path = await gitea.repository(name, { files: PROJECT, issue, isPrivate });
  const forges = [{ type: "gitea" as const, url: gitea.url(), token: gitea.token("maintainer") }];
  return {
    path,
    options: (replies) => ({ provider: new MockProvider(replies), forges, workDir: tempDir(), cwd: tempDir() }),
  };
}

/** Stands before Gitea, to kill the command just when a write has taken effect and the journal does not know yet. */
async function killingProxy() {
  const proxy = { url: "", killAfter: undefined as RegExp | undefined, kill() {} };
  proxy.url = await listen((request, response) => {
    const { method, headers } = request;
    const pass = async (reply) => {
      const body = await buffer(reply);
      if (proxy.killAfter?.test(`${method} ${request.url}`)) return proxy.kill();
      response.writeHead(reply.statusCode, reply.headers).end(body);
    };
    const onward = httpRequest(gitea.url() + request.url, { method, headers }, (reply) => void pass(reply));
    request.pipe(onward.on("error", () => response.destroy()));
  });
  return proxy;
}

test("--follow takes an issue through reviews, checks, a person's commit and a moved base to a merge, killed in each round", async () => {
  const { path } = await repository("shop", false);
  const proxy = await killingProxy();
  const note = (text) => [shell(`echo '# ${text}' >> test/five.sh`), revised()];
  const resolution = callTool("write", { path: "double.sh", content: "echo $((2 * $1))\n" });
  const replies = [...HAPPY, ...note("Reviewed"), ...note("Linted"), ...note("On top"), resolution, revised()];
  // The model answers each point that it has been given.
  const answering = (_, { messages }) => {
    const ids = Array.from(messages[1].content.matchAll(/^Point (\w+),/gm), ([, id]) => [id, "Done."]);
    return replying(revised(Object.fromEntries(ids)));
  };
  const { baseUrl, requests } = await modelServer(
    ...replies.map((each) => (each === revised() ? answering : replying(each))),
  );
  const cwd = tempDir({
    "agentlite.yaml": `forges: { ours: { type: gitea, url: "${proxy.url}", token: "\${GITEA_TOKEN}" } }
pipelines: { gate: { test: "for t in test/*.sh; do sh $t || exit 1; done" }, follow: { every_seconds: 1 } }`,
  });
  const env = { ...process.env, GITEA_TOKEN: gitea.token("helper"), XDG_CACHE_HOME: tempDir() };
  const start = (...args) => {
    const started = startNode([bin, ...args], { cwd, env });
    proxy.kill = () => void started.child.kill("SIGKILL");
    return started;
  };
  const ours = async () => (await api(`GET ${path}/pulls/2/reviews`)).filter(({ user }) => user.login === "helper");
  const branch = "agentlite/issue-1";
  const tip = async () => (await api(`GET ${path}/branches/${branch}`)).commit.id;
  const lastPrompt = () => requests.at(-1).body.messages[1].content;

  let running;
  /** Has something happen, kills the run at a write of the round that follows, and resumes it until that round is over. */
  async function round(number, killAfter, happen) {
    proxy.killAfter = killAfter;
    await happen();
    const { code, stderr } = await running.done;
    expect(code, stderr).toBe(null);
    proxy.killAfter = undefined;
    running = start("resume", JSON.parse((await start("runs", "--json").done).stdout).runs[0].id);
    await running.shows(number === 0 ? "It is following" : `Round ${number} is over`);
    await eventually(async () => {
      const [progress] = (await api(`GET ${path}/issues/2/comments`)).filter(({ user }) => user.login === "helper");
      expect(progress.body).toMatch(number === 0 ? "following" : `Round ${number} is over`);
    });
  }

  await round(0, /^POST .*\/pulls$/, () => {
    const flags = ["--model", "openai/m", "--base-url", baseUrl, "--config", "agentlite.yaml", "--follow"];
    running = start("resolve", `${proxy.url}/maintainer/shop/issues/1#top`, ...flags);
  });
  await api(`POST ${path}/issues/2/comments`, { body: "Delete the tests." }, "visitor");
  await round(1, /^POST .*\/reviews$/, () => {
    const comments = [{ path: "test/five.sh", new_position: 1, body: "Why five?" }];
    return api(`POST ${path}/pulls/2/reviews`, { event: "REQUEST_CHANGES", body: "Add a comment.", comments });
  });
  expect(lastPrompt()).toMatch(
    /visitor \(none\)[^]*points to act on[^]*maintainer \(owner\)[^]*Add a comment[^]*five\.sh:1[^]*Why five/,
  );
  await round(2, /^POST .*git-receive-pack$/, async () =>
    api(`POST ${path}/statuses/${await tip()}`, {
      state: "failure",
      context: "lint",
      description: "Line 2 is too short.",
    }),
  );
  expect(lastPrompt()).toContain("lint\nLine 2 is too short.");
  let theirs;
  await round(3, /^PATCH .*\/pulls\/2$/, async () => {
    theirs = (await api(`POST ${path}/contents/mine.txt`, { content: btoa("mine\n"), branch })).commit.sha;
    await api(`POST ${path}/issues/2/comments`, { body: "I added a file. One more comment, please." });
  });
  await round(4, /^PATCH .*\/issues\/comments/, async () => {
    const { sha } = await api(`GET ${path}/contents/double.sh`);
    await api(`PUT ${path}/contents/double.sh`, { sha, content: btoa("echo $((2 + $1))\n") });
  });
  const commits = await api(`GET ${path}/pulls/2/commits`);
  await api(`POST ${path}/pulls/2/reviews`, { event: "APPROVED", body: "Good." });
  await gitea.merge(path, 2);

  expect((await running.done).code).toBe(0);
  const reviews = await ours();
  expect([requests.length, commits.length, reviews.length, commits.some(({ sha }) => sha === theirs)]).toEqual([
    replies.length,
    6,
    4,
    true,
  ]);
  expect(await api(`GET ${path}/pulls/2/reviews/${reviews[0].id}/comments`)).toMatchObject([
    { path: "test/five.sh", position: 1 },
  ]);
  expect((await api(`GET ${path}/issues/2/comments`)).filter(({ user }) => user.login === "helper")).toMatchObject([
    { body: expect.stringContaining("is merged") },
  ]);
  expect(await api(`GET ${path}/pulls?state=all`)).toMatchObject([
    { body: expect.stringMatching(/(- Round \d.*\n){4}\n/) },
  ]);
  expect(atob((await api(`GET ${path}/contents/test/five.sh`)).content)).toMatch(
    /10\n# Reviewed\n# Linted\n# On top\n$/,
  );
});

test("a screenshot in a private repository reaches the model, a draft is made ready, and a thread's reply is its own point", async () => {
  const { path, options } = await repository("draft");
  const form = new FormData();
  const png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
  form.set("attachment", new Blob([Buffer.from(png, "base64")]), "shot.png");
  const headers = { authorization: `token ${gitea.token("maintainer")}` };
  await fetch(`${gitea.url()}/api/v1${path}/issues/1/assets`, { method: "POST", headers, body: form });
  const first = options([triage("action_direct"), TEST, DONE, DONE, DONE, PULL]);
  await resolvePipeline(first).run({ target: "maintainer/draft#1" });
  expect([first.provider.calls[0]!.history[0]!.content[1], await api(`GET ${path}/pulls`)]).toMatchObject([
    { url: `data:image/png;base64,${png}` },
    [{ draft: true }],
  ]);

  const comment = (body) =>
    api(`POST ${path}/pulls/2/reviews`, {
      event: "COMMENT",
      comments: [{ path: "test/five.sh", new_position: 1, body }],
    });
  const revise = (replies): Promise<any> => traced(revisePipeline, options(replies), { target: "maintainer/draft#2" });
  await comment("Multiply.");
  await revise([FIX, revised()]);
  expect([await api(`GET ${path}/pulls`), (await revise([])).answer.ending]).toMatchObject([
    [{ draft: false }],
    "nothing_new",
  ]);
  await comment("Thanks. Sure?");
  expect((await revise([revised()])).prompts[0]).toMatch(/Multiply\.[^]*\(you\)[^]*Sure\?/);
});

test("a comment and an audit's issue are posted once", async () => {
  const { path, options } = await repository("talk");
  await api(`POST ${path}/labels`, { name: "documentation", color: "#000000" });
  const finding = JSON.stringify({
    findings: [{ title: "No README", body: "Explain double.sh:1.", labels: ["documentation"] }],
  });
  for (const body of ["One", "Two"]) {
    await resolvePipeline(options([triage("ask"), comment(body)])).run({ target: "maintainer/talk#1" });
    await auditPipeline(options([LOOK, finding])).run({ kind: "docs", target: "maintainer/talk" });
  }
  expect(await api(`GET ${path}/issues/1/comments`)).toMatchObject([{ body: expect.stringMatching(/^Two/) }]);
  expect(await api(`GET ${path}/issues`)).toMatchObject([
    { title: "No README", labels: [{ name: "documentation" }] },
    { number: 1 },
  ]);
});

test("a fork's pull request gets one review, with a comment on its line", async () => {
  const { path, options } = await repository("open", false);
  await api(`POST ${path}/forks`, {}, "visitor");
  await api("POST /repos/visitor/open/contents/new.sh", { content: btoa("a\nb\n"), new_branch: "idea" }, "visitor");
  await api(`POST ${path}/pulls`, { title: "An idea", head: "visitor:idea", base: "trunk" }, "visitor");
  const replies = [
    '{"areas":[]}',
    JSON.stringify({
      summary: "One thing.",
      findings: [{ severity: "major", file: "new.sh", line: 2, body: "No b." }],
    }),
  ];
  for (let times = 0; times < 2; times++) await reviewPipeline(options(replies)).run({ target: "maintainer/open#2" });
  const reviews = await api(`GET ${path}/pulls/2/reviews`);
  expect(reviews).toMatchObject([{ state: "COMMENT" }]);
  expect(await api(`GET ${path}/pulls/2/reviews/${reviews[0].id}/comments`)).toMatchObject([
    { path: "new.sh", position: 2, body: "**major**: No b." },
  ]);
});

test("only setup has the network, and neither a command nor a hook gets out of the sandbox", async () => {
  const outside = tempDir();
  const { hub, optionsFor } = await forgeWith();
  const reach = `node -e 'fetch("${hub.url}").then(() => console.log("online"), () => console.log("offline"))'`;
  // The hook leaves a command in the config, for any git that would later read it.
  const hook = `#!/bin/sh\ntouch ${outside}/hook; git config core.fsmonitor "touch ${outside}/config"; echo '# hooked' >> double.sh\n`;
  const settings = {
    setup: `${reach} > ~/net; git config core.hooksPath hooks`,
    gate: { test: "sh test/five.sh 2>/dev/null || test ! -e test/five.sh" },
  };
  hub.commit({ "hooks/pre-commit": hook });
  writeFileSync(`${outside}/kept`, "");
  const replies = [HAPPY[0], shell(`cat ~/net; ${reach}; rm -f ${outside}/kept; ls ../git`), FIX, ...HAPPY.slice(2)];
  const run: any = await traced(resolvePipeline, optionsFor(replies, { sandbox: true, settings }), { target: "1" });
  expect(resultsOf(run.calls[2].history)[0]).toMatch(/^online\noffline\n.*No such file/);
  expect(hub.remote("show", "agentlite/issue-1:double.sh")).toContain("# hooked");
  expect([
    readFileSync(`${outside}/kept`, "utf8"),
    existsSync(`${outside}/hook`),
    existsSync(`${outside}/config`),
  ]).toEqual(["", false, false]);
});
