import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { Agent } from "agentlite";
import { MockProvider } from "agentlite/testing";
import { workspaceTools } from "agentlite/workspace";
import { expect, test } from "vitest";
import { chdir, resultsOf, tempDir } from "../support/basics.ts";
import { cli, startNode } from "../support/cli.ts";
import { callsTool, modelServer, says } from "../support/server.ts";
import { open } from "../support/workspace.ts";

test("files are written, edited and read, and keep their mode", async () => {
  const { root, call } = open({ "run.sh": "echo a\n" });
  chmodSync(`${root}/run.sh`, 0o751);
  await call("edit", { path: "run.sh", old_text: "a", new_text: "b" });
  await call("write", { path: "deep/new.txt", content: "x\n".repeat(2001) });
  expect([await call("read", { path: `${root}/run.sh` }), statSync(`${root}/run.sh`).mode & 0o777]).toEqual([
    "1\techo b",
    0o751,
  ]);
  expect(await call("read", { path: "deep/new.txt" })).toMatch(/from_line 2001\]$/);
  expect(await call("read", { path: "deep/new.txt", from_line: 2001 })).toBe("2001\tx");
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
    for (const [name, more] of Object.entries({ read: {}, write: { content: "x" }, grep: { pattern: "hush" } }))
      expect(await call(name, { path, ...more })).toMatch(/outside the workspace|off limits/);
  }
  expect([readdirSync(outside), await call("grep", { pattern: "hush|fine" })]).toEqual([
    ["secret.txt"],
    ".env.example:1: fine",
  ]);
});

test.each([true, false])("glob and grep respect .gitignore (with git: %s)", async (hasGit) => {
  const files = {
    ".gitignore": "dist/\n*.log\nlogs/*\n!logs/.gitkeep\n",
    "a/.gitignore": "!keep.log\n",
    "a/keep.log": "hit",
    "a/b.ts": "x\nhit",
    "c.log": "hit",
    "dist/d.ts": "hit",
    "logs/.gitkeep": "",
    "logs/today": "hit",
    "node_modules/e.ts": "hit",
  };
  const { root, call } = open(files);
  if (hasGit) execFileSync("git", ["init", "-q"], { cwd: root });
  expect([await call("glob", { pattern: "*.ts" }), await call("grep", { pattern: "h.t" })]).toEqual([
    "a/b.ts",
    "a/b.ts:2: hit\na/keep.log:1: hit",
  ]);
  expect(await call("grep", { pattern: "hit", glob: "*.md" })).toMatch(/^No matches[^]*nothing was searched/);
  expect([
    await call("grep", { pattern: "hit", path: "dist" }),
    await call("grep", { pattern: "hit", path: "logs" }),
    await call("glob", { pattern: "*", path: "node_modules" }),
  ]).toEqual(["dist/d.ts:1: hit", "logs/today:1: hit", "node_modules/e.ts"]);
});

test("following the hints of read shows every character once", async () => {
  const lines = Array.from({ length: 3000 }, (_, i) => (i === 7 ? "😀x".repeat(40_000) : `${i}`.padEnd(70, ".")));
  const { call } = open({ "a.txt": lines.join("\n") });
  const seen: string[] = [];
  for (let place: object | undefined = {}; place; ) {
    const page = await call("read", { path: "a.txt", ...place });
    for (const [, number, text] of page.matchAll(/^(\d+)\t(.*)/gm)) seen[number - 1] = (seen[number - 1] ?? "") + text;
    const [, line, column = 1] = /from_line (\d+)(?: and from_column (\d+))?\]$/.exec(page) ?? [];
    place = line ? { from_line: Number(line), from_column: Number(column) } : undefined;
  }
  expect(seen).toEqual(lines);
});

test.each([
  ["read", { path: "a/b.txt", from_line: 2, to_line: 3 }, "2\tHit\n3\tc"],
  ["read", { path: "a/b.txt", from_line: 9 }, "There are no such lines. The file has 8 lines."],
  ["read", { path: "a/b.txt", limit: 2 }, expect.stringMatching(/did not run[^]*limit/)],
  ["grep", { pattern: "hit", path: "a" }, "a/b.txt:4: hit\na/b.txt:8: hit"],
  ["grep", { pattern: "hit", path: "a/b.txt", skip: 1 }, "a/b.txt:8: hit"],
  [
    "grep",
    { pattern: "hit", glob: "b.*", context: 1, ignore_case: true },
    ["-1- a", ":2: Hit", "-3- c", ":4: hit", "-5- e", "", "-7- g", ":8: hit"]
      .map((end) => (end ? `a/b.txt${end}` : "--"))
      .join("\n"),
  ],
  ["grep", { pattern: "hit", path: "b" }, expect.stringContaining("no file or folder b")],
  ["grep", { pattern: "hidden" }, expect.stringMatching(/^No matches[^]*Not searched.*c\.bin/)],
  ["grep", { pattern: "far", glob: "*.js" }, expect.stringMatching(/^d\.js:1: …x+ far$/)],
])("%s %j", async (name, input, result) => {
  const files = { "a/b.txt": "a\nHit\nc\nhit\ne\nf\ng\nhit\n", "c.bin": "hidden\0", "d.js": `${"x".repeat(999)} far` };
  expect(await open(files).call(name, input)).toEqual(result);
});

test("grep looks inside a submodule", async () => {
  const { root, call } = open({ "a.txt": "", "lib/b.txt": "hit" });
  const git = (cwd, ...args) =>
    execFileSync("git", ["-c", "user.name=a", "-c", "user.email=a@b.c", ...args], { cwd, stdio: "pipe" });
  for (const args of [["init"], ["add", "."], ["commit", "-m", "First"]]) git(`${root}/lib`, ...args);
  git(root, "init");
  const whenUntracked = await call("grep", { pattern: "hit" });
  git(root, "submodule", "add", "./lib", "lib");
  expect([whenUntracked, await call("grep", { pattern: "hit" })]).toEqual(["lib/b.txt:1: hit", "lib/b.txt:1: hit"]);
});

test("a read-only file is refused", async () => {
  const root = tempDir({ "a.txt": "old" });
  chmodSync(root, 0o777);
  chmodSync(`${root}/a.txt`, 0o444);
  const program = `import { workspaceTools } from "agentlite/workspace";
    if (process.getuid() === 0) process.setuid(65534);
    workspaceTools({ root: process.argv[1], tools: ["write"] })[0].run({ path: "a.txt", content: "new" });`;
  const { stderr } = await startNode(["--input-type=module", "-e", program, root]).done;
  expect([stderr, readFileSync(`${root}/a.txt`, "utf8")]).toEqual([expect.stringContaining("is read-only"), "old"]);
});

test("a read comes after the write or command before it in the same reply, approved or not", async () => {
  const read = { name: "read", arguments: { path: "a" } };
  const toolCalls = [
    { name: "write", arguments: { path: "a", content: "one" } },
    read,
    { name: "shell", arguments: { command: "echo two > a" } },
    read,
  ];
  const tools = workspaceTools({ root: tempDir({ a: "old" }) });
  const agent = new Agent({ provider: new MockProvider([{ toolCalls }, "Done."]), tools });
  await agent.run("Go.", { onWait: () => true });
  expect(resultsOf(agent.history)).toEqual(["Done.", "1\tone", "Exit code 0.", "1\ttwo"]);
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

test("glob finds what read could open: by an absolute pattern, and with accents in either form", async () => {
  const decomposed = "café.txt".normalize("NFD");
  const { root, call } = open({ "src/a.js": "a\n", [decomposed]: "milk\n" });
  expect(await call("glob", { pattern: `${root}/src/*.js` })).toBe("src/a.js");
  expect(await call("glob", { pattern: "café*".normalize("NFC") })).toBe(decomposed);
  expect(await call("read", { path: decomposed.normalize("NFC") })).toBe("1\tmilk");
});
