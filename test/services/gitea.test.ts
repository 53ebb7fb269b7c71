import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { auditPipeline, resolvePipeline, reviewPipeline } from "agentlite/pipelines";
import { MockProvider } from "agentlite/testing";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { resultsOf, tempDir } from "../support/basics.ts";
import { bin, startNode } from "../support/cli.ts";
import {
  comment,
  DONE,
  FIX,
  forgeWith,
  HAPPY,
  PROJECT,
  PULL,
  shell,
  TEST,
  traced,
  triage,
} from "../support/pipelines.ts";
import { modelServer, replying } from "../support/server.ts";
import { startGitea } from "../support/services.ts";

let gitea;
beforeAll(async () => void (gitea = await startGitea()));
afterAll(() => gitea?.stop());

async function api(route, body?, user = "maintainer") {
  const [method, path] = route.split(" ");
  const headers = { authorization: `token ${gitea.tokens[user]}`, "content-type": "application/json" };
  const response = await fetch(`${gitea.url}/api/v1${path}`, { method, headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`${route}: ${await response.text()}`);
  return response.json() as any;
}

async function repository(name, isPrivate = true) {
  await api("POST /user/repos", { name, private: isPrivate, default_branch: "trunk" });
  const path = `/repos/maintainer/${name}`;
  const files = Object.entries(PROJECT).map(([each, text]) => ({
    operation: "create",
    path: each,
    content: btoa(text),
  }));
  await api(`POST ${path}/contents`, { files, new_branch: "trunk" });
  await api(`POST ${path}/issues`, { title: "double 5 gives 7", body: "It should give 10." });
  const forges = [{ type: "gitea" as const, url: gitea.url, token: gitea.tokens.maintainer }];
  return {
    path,
    options: (replies) => ({ provider: new MockProvider(replies), forges, workDir: tempDir(), cwd: tempDir() }),
  };
}

test("the command takes an issue to a pull request, in the sandbox, and merging that closes the issue", async () => {
  const { path, options } = await repository("shop");
  const target = `${gitea.url}/maintainer/shop/issues/1#top`;
  await resolvePipeline(options([triage("action_direct"), TEST, DONE, DONE, DONE, PULL])).run({ target });
  expect(await api(`GET ${path}/pulls`)).toMatchObject([{ draft: true }]);

  const { baseUrl } = await modelServer(...HAPPY.map(replying));
  const cwd = tempDir({
    "agentlite.yaml": `forges: { ours: { type: gitea, url: "${gitea.url}", token: "\${GITEA_TOKEN}" } }`,
  });
  const env = { ...process.env, GITEA_TOKEN: gitea.tokens.maintainer, XDG_CACHE_HOME: tempDir() };
  const { code, stdout } = await startNode([bin, "resolve", target, "--model", "openai/m", "--base-url", baseUrl], {
    cwd,
    env,
  }).done;
  expect([code, stdout]).toEqual([0, `pull request: Multiply in double\n${gitea.url}/maintainer/shop/pulls/2\n`]);
  expect(await api(`GET ${path}/pulls`)).toMatchObject([
    { draft: false, body: expect.stringContaining("on the base they pass") },
  ]);

  const merge = {
    method: "POST",
    body: '{"Do":"merge"}',
    headers: { authorization: `token ${gitea.tokens.maintainer}`, "content-type": "application/json" },
  };
  await vi.waitFor(
    async () => expect((await fetch(`${gitea.url}/api/v1${path}/pulls/2/merge`, merge)).status).toBe(200),
    { timeout: 60_000, interval: 500 },
  );
  await vi.waitFor(async () => expect((await api(`GET ${path}/issues/1`)).state).toBe("closed"), { timeout: 30_000 });
  expect(atob((await api(`GET ${path}/contents/double.sh`)).content)).toContain("* 2");
});

test("a comment and an audit's issue are posted once", async () => {
  const { path, options } = await repository("talk");
  await api(`POST ${path}/labels`, { name: "documentation", color: "#000000" });
  const finding = JSON.stringify({ findings: [{ title: "No README", body: "Add one.", labels: ["documentation"] }] });
  for (const body of ["One", "Two"]) {
    await resolvePipeline(options([triage("ask"), comment(body)])).run({ target: "maintainer/talk#1" });
    await auditPipeline(options([finding])).run({ kind: "docs", target: "maintainer/talk" });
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
