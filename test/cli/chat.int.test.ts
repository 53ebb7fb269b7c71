// `agentlite chat` with its lines piped in.
import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { chdir, tempDir } from "../support/basics.ts";
import { cli } from "../support/cli.ts";
import { gitIn } from "../support/github.ts";
import { callsTool, modelServer, says } from "../support/server.ts";

async function open(files, ...replies) {
  const cwd = tempDir(files);
  chdir(cwd);
  const { baseUrl, requests } = await modelServer(...replies);
  const chat = (lines, ...args) =>
    cli(["chat", "--yes", "--model", "openai/m", "--base-url", baseUrl, ...args], { input: `${lines.join("\n")}\n` });
  return { cwd, chat, heard: (index = -1) => JSON.stringify(requests.at(index).body.messages) };
}

test("it has the coding prompt, and knows the date, the folder, the branch and the dirty files", async () => {
  const { cwd, chat, heard } = await open({ "dirty.txt": "" }, says("Hi."));
  gitIn(cwd)("init", "-b", "topic");
  await chat(["Hello"]);
  expect(heard()).toMatch(/You are a coding assistant.*Today is \d{4}-.*the folder is .*topic.*dirty\.txt/);
});

test("each AGENTS.md on the way to a file is read, from above and from below", async () => {
  const files = { "AGENTS.md": "Root rule.", "web/AGENTS.md": "Web rule.", "web/a.js": "a\n" };
  const { cwd, chat, heard } = await open(files, callsTool("read", { path: "web/a.js" }), says("Read."), says("Hi."));
  gitIn(cwd)("init");
  await chat(["Read it."]);
  expect([heard(0).includes("Web rule."), heard(1)]).toEqual([false, expect.stringMatching(/Root rule.*Web rule/)]);
  chdir(`${cwd}/web`);
  await chat(["Hello"]);
  expect(heard()).toMatch(/Root rule.*Web rule/);
});

test("a write over what the user has saved meanwhile is refused, and the model is shown the change", async () => {
  const write = callsTool("write", { path: "a.txt", content: "model\n" });
  const savesFirst = () => (writeFileSync("a.txt", "old\nmine\n"), write);
  const { chat, heard } = await open(
    { "a.txt": "old\n" },
    callsTool("read", { path: "a.txt" }),
    savesFirst,
    says("Oh."),
  );
  await chat(["Rewrite it."]);
  expect([readFileSync("a.txt", "utf8"), heard()]).toEqual([
    "old\nmine\n",
    expect.stringMatching(/has changed since you saw it.*\+mine/),
  ]);
});
