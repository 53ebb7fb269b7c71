import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { extractText, Toolset } from "agentlite";
import { workspaceTools } from "agentlite/workspace";
import { expect, test, vi } from "vitest";
import { chdir, isRunning, tempDir } from "../support/basics.ts";
import { cli, startNode } from "../support/cli.ts";
import { callsTool, modelServer, says } from "../support/server.ts";

function open(files = {}, options = {}) {
  const root = tempDir(files);
  const tools = new Toolset(workspaceTools({ root, needsApproval: false, ...options }));
  return {
    root,
    call: async (name, input) => extractText(await tools.handle({ id: "1", name, arguments: JSON.stringify(input) })),
  };
}

test("files are written, edited and read, and keep their mode", async () => {
  const { root, call } = open({ "run.sh": "echo a\n" });
  chmodSync(`${root}/run.sh`, 0o751);
  await call("edit", { path: "run.sh", old_text: "a", new_text: "b" });
  await call("write", { path: "deep/new.txt", content: "x\n".repeat(2001) });
  expect([await call("read", { path: `${root}/run.sh` }), statSync(`${root}/run.sh`).mode & 0o777]).toEqual([
    "echo b",
    0o751,
  ]);
  expect(await call("read", { path: "deep/new.txt" })).toMatch(/from_line 2001\]$/);
  expect(await call("read", { path: "deep/new.txt", from_line: 2001 })).toBe("x");
  expect(await call("read", { path: "gone" })).toContain("There is no file gone");
});

test("no path leads out of the root, or to what is off limits", async () => {
  const outside = tempDir({ "secret.txt": "hush" });
  const { root, call } = open({
    ".env": "hush",
    "a/.env.local": "hush",
    ".git/config": "hush",
    ".agentlite/runs.db": "hush",
    ".env.example": "fine",
  });
  for (const [name, target] of Object.entries({ folder: outside, dangling: `${outside}/new.txt`, alias: ".env" }))
    symlinkSync(target, `${root}/${name}`);
  const paths = [
    `${outside}/secret.txt`,
    "../x",
    "folder/secret.txt",
    "folder/a/b",
    "dangling",
    "alias",
    ".env",
    "a/.env.local",
    ".GIT/config",
    ".agentlite/runs.db",
  ];
  for (const path of paths) {
    for (const name of ["read", "write"])
      expect(await call(name, { path, content: "x" })).toMatch(/outside the workspace|off limits/);
  }
  expect([readdirSync(outside), await call("grep", { pattern: "hush|fine" })]).toEqual([
    ["secret.txt"],
    ".env.example:1: fine",
  ]);
});

test.each([true, false])("glob and grep respect .gitignore (with git: %s)", async (hasGit) => {
  const files = {
    ".gitignore": "dist/\n*.log\n",
    "a/.gitignore": "!keep.log\n",
    "a/keep.log": "hit",
    "a/b.ts": "x\nhit",
    "c.log": "hit",
    "dist/d.ts": "hit",
    "node_modules/e.ts": "hit",
  };
  const { root, call } = open(files);
  if (hasGit) execFileSync("git", ["init", "-q"], { cwd: root });
  expect([await call("glob", { pattern: "*.ts" }), await call("grep", { pattern: "h.t" })]).toEqual([
    "a/b.ts",
    "a/b.ts:2: hit\na/keep.log:1: hit",
  ]);
  expect(await call("grep", { pattern: "hit", glob: "*.md" })).toBe("No matches.");
});

test("a command gets no input, CI=1, and no keys or tokens", async () => {
  for (const name of ["OPENAI_API_KEY", "GH_TOKEN", "WORK"]) vi.stubEnv(name, `hush-${name}`);
  const output = await open({}, { secrets: ["hush-WORK"] }).call("shell", { command: "cat; env; exit 3" });
  expect(output).toMatch(/^CI=1$[^]*Exit code 3\.$/m);
  expect(output).not.toContain("hush");
});

test("a timeout kills the whole process group", async () => {
  const output = await open({}, { timeoutMs: 500 }).call("shell", { command: "sleep 600 & echo $!; wait" });
  expect(output).toContain("timed out");
  await expect.poll(() => isRunning(Number.parseInt(output))).toBe(false);
});

test("a command does not outlive a process that is killed", async () => {
  const root = tempDir({ pid: "" });
  const program = `import { workspaceTools } from "agentlite/workspace";
    const [shell] = workspaceTools({ root: process.argv[1], tools: ["shell"] });
    shell.run({ command: "sleep 600 & echo $! > pid; wait" }, { signal: new AbortController().signal });
    setImmediate(() => console.log("started"));`;
  const { child, shows } = startNode(["--input-type=module", "-e", program, root]);
  await shows("started");
  const pid = () => Number.parseInt(readFileSync(`${root}/pid`, "utf8"));
  await expect.poll(pid, { timeout: 30_000 }).toBeGreaterThan(0);
  child.kill("SIGKILL");
  await expect.poll(() => isRunning(pid()), { timeout: 30_000 }).toBe(false);
});

test("a flood of output keeps its head and tail", async () => {
  const output = await open().call("shell", { command: "echo first; yes | head -c 20000000; echo last" });
  expect(output).toMatch(/^first\n[^]*characters left out[^]*last\n/);
  expect(output.length).toBeLessThan(41_000);
});

test.each([
  [[], 3, false],
  [["--yes"], 0, true],
])("run %j asks before a write unless told not to, and reads AGENTS.md", async (flags, code, isWritten) => {
  chdir(tempDir({ "AGENTS.md": "Use tabs." }));
  const { baseUrl, requests } = await modelServer(callsTool("write", { path: "a", content: "" }), says("ok"));
  expect([
    (await cli(["run", "--model", "openai/m", "--base-url", baseUrl, ...flags, "Go."])).code,
    existsSync("a"),
  ]).toEqual([code, isWritten]);
  expect(requests[0].body.messages[0].content).toBe("Use tabs.");
});

test("an agent in the config gets only its own tools", async () => {
  chdir(tempDir({ "agentlite.yaml": "agents: { reader: { tools: [read, Grep] } }", "a.txt": "kept" }));
  const { baseUrl, requests } = await modelServer(callsTool("write", { path: "a.txt", content: "" }), says("ok"));
  await cli(["run", "--model", "openai/m", "--base-url", baseUrl, "--agent", "reader", "--yes", "Go."]);
  expect([requests[0].body.tools.map((each) => each.function.name), readFileSync("a.txt", "utf8")]).toEqual([
    ["read", "grep"],
    "kept",
  ]);
});
