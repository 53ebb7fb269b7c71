// `agentlite chat` in a real pseudo-terminal, against a model server on loopback.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { stripVTControlCharacters } from "node:util";
import { expect, test } from "vitest";
import { gate, root, tempDir } from "../support/basics.ts";
import { callsTool, modelServer, says } from "../support/server.ts";
import { until } from "../support/served.ts";
import { inTerminal } from "../support/terminal.ts";

const [CTRL_C, CTRL_D, ESCAPE, UP] = ["\x03", "\x04", "\x1b", "\x1b[A"];
const shell = (command) => callsTool("shell", { command });

async function open(replies, files = {}) {
  const cwd = tempDir(files);
  const { baseUrl, requests } = await modelServer(...replies);
  const start = async (...args) => {
    const chat = inTerminal(["chat", "--model", "openai/gpt-4o", "--base-url", baseUrl, ...args], { cwd });
    await chat.ends("AgentLite");
    return chat;
  };
  const heard = (index = -1) =>
    requests.at(index).body.messages.map(({ content }) => content?.map?.(({ text }) => text).join("") ?? content);
  return { chat: await start(), start, cwd, requests, heard, file: (path) => readFileSync(`${cwd}/${path}`, "utf8") };
}

test("a reply is rendered as Markdown that a terminal cannot obey, with its cost and the context used", async () => {
  const reply = "# Plan\n\n- **bold** [docs](https://example.com/x)\n\n\x1b]0;owned\x07\x1b[2Jend";
  const { chat, heard } = await open([says(reply)], { "AGENTS.md": "Use tabs." });
  await chat.send("Plan it.", /Plan\n\n- bold docs \(https:\/\/example\.com\/x\)/);
  await chat.ends(/gpt-4o · context \d+% of 128,000 · (under )?\$0\.\d+/);
  await chat.send("/cost", /1 model call, \d+ tokens in/);
  expect([chat.raw().includes("\x1b[1mbold"), chat.raw().includes("\x1b]0;owned")]).toEqual([true, false]);
  expect(heard()).toEqual([
    expect.stringMatching(/^You are a coding assistant[^]*Use tabs\.[^]*Today is \d{4}-/),
    "Plan it.",
  ]);
  chat.press(CTRL_D);
  expect(await chat.exitCode).toBe(0);
});

test("a paste is one message, /help is no message, Ctrl-C clears a line, and Up recalls one", async () => {
  const { chat, heard, requests } = await open([says("First."), says("Second.")]);
  await chat.send("\x1b[200~one\rtwo\rthree\x1b[201~", "First.");
  await chat.send("/help", "take back what the last turn has changed");
  await chat.send("/hepl", 'Did you mean "help"?');
  chat.press(`half typed${CTRL_C}four\\\rfive\nsix\r`);
  await chat.ends("Second.");
  expect([heard().slice(1), requests.length]).toEqual([["one\ntwo\nthree", "First.", "four\nfive\nsix"], 2]);
  chat.press(UP);
  await chat.shows(/─\nfour\nfive\nsix\n─/);
  chat.press(CTRL_C + CTRL_C);
  expect(await chat.exitCode).toBe(130);
});

test("an edit is approved from its diff, and /undo takes it back around the user's own change", async () => {
  const lines = Array.from({ length: 20 }, (_, i) => `line ${i}\n`).join("");
  const edit = (old_text, new_text) => callsTool("edit", { path: "a.txt", old_text, new_text });
  const replies = [edit("absent", "x"), edit("line 2\n", "two\n"), edit("line 3\n", "three\n")];
  const { chat, cwd, file, heard } = await open(
    [...replies, callsTool("write", { path: "new.txt", content: "Hello\n" }), says("Edited."), says("Noted.")],
    { "a.txt": lines },
  );
  await chat.send("Edit.", /-line 2\n\+two\n[^]*Approve\? y: yes · a: always allow edit/);
  expect([chat.raw().includes("\x1b[32m+two"), file("a.txt"), heard().at(-1)]).toEqual([
    true,
    lines,
    expect.stringContaining("not in the file"),
  ]);
  await chat.send("a", /\+three[^]*\+Hello[^]*always allow write/);
  await chat.send("y", "Edited.");
  await chat.ends("Edited.");
  await chat.send("/diff", /\/diff\n[^]*-line 2\n-line 3\n\+two\n\+three[^]*b\/new\.txt/);

  writeFileSync(`${cwd}/a.txt`, file("a.txt").replace("line 15", "mine"));
  await chat.send("/undo", "Took back the edits to a.txt, new.txt.");
  expect([file("a.txt"), existsSync(`${cwd}/new.txt`)]).toEqual([lines.replace("line 15", "mine"), false]);
  await chat.send("And?", "Noted.");
  expect(heard().join()).toContain("taken back your last edits to a.txt, new.txt");
});

test("a yes does not cover what the user has saved since the diff was shown", async () => {
  const write = callsTool("write", { path: "a.txt", content: "TWO\n" });
  const { chat, cwd, file } = await open([write, says("Left.")], { "a.txt": "two\n" });
  await chat.send("Edit.", /\+TWO[^]*Approve\?/);
  writeFileSync(`${cwd}/a.txt`, "two\nmine\n");
  await chat.send("y", /has changed meanwhile[^]*-mine[^]*Approve\?/);
  await chat.send("n", "Left.");
  expect(file("a.txt")).toBe("two\nmine\n");
});

test("a command streams its output, `always` covers only that very command, and a no has its reason", async () => {
  const command = "echo fir''st; until test -e go; do sleep 0.05; done";
  const { chat, cwd, heard } = await open([
    shell(command),
    shell(command),
    shell(`${command}; touch gone`),
    says("Fine."),
  ]);
  await chat.send("Run it.", /\$ echo fir''st[^]*always allow this command/);
  await chat.send("a", "│ first");
  writeFileSync(`${cwd}/go`, "");
  await chat.shows(/Exit code 0[^]*Exit code 0[^]*touch gone[^]*Approve\?/);
  await chat.send("Too risky.", "Fine.");
  expect([heard().at(-1), existsSync(`${cwd}/gone`)]).toEqual([expect.stringContaining("Too risky."), false]);
});

test("a message during a reply steers it, and Esc stops one at an approval", async () => {
  const released = gate();
  const slow = async () => (await released.opened, callsTool("glob", { pattern: "*" }));
  const { chat, heard, cwd } = await open([slow, says("Steered."), shell("touch gone"), says("Still here.")]);
  await chat.send("Go.", "working");
  await chat.send("Use tabs.", "> Use tabs.");
  await chat.send("/undo", "must wait for the reply");
  released.open();
  await chat.ends("Steered.");
  expect(heard().at(-1)).toBe("Use tabs.");

  await chat.send("More.", "Approve?");
  chat.press(ESCAPE);
  await chat.ends("Interrupted.");
  await chat.send("y", "Still here.");
  expect(existsSync(`${cwd}/gone`)).toBe(false);
});

test("@file is completed and attached, and a skill is loaded only when the model asks", async () => {
  const files = {
    "src/price.js": "export const price = 3;",
    ".env": "KEY=hush",
    ".agents/skills/release/SKILL.md": "---\nname: release\ndescription: How to release.\n---\nTag it first.",
  };
  const { chat, heard, requests } = await open([callsTool("skill", { name: "release" }), says("Tagged.")], files);
  await chat.send("See @.env ", "is off limits");
  chat.press(`${CTRL_C}Release @types/node and @pri`);
  await chat.shows("→ src/price.js");
  await chat.send("\t", "Tagged.");
  expect([
    JSON.stringify(requests[0].body).includes("Tag it first"),
    requests[0].body.tools.at(-1).function.description,
  ]).toEqual([false, expect.stringContaining("- release: How to release.")]);
  expect([heard()[1], heard().at(-1)]).toEqual([
    expect.stringMatching(/^Release @types\/node and @src\/price\.js[^]*price = 3/),
    expect.stringContaining("Tag it first."),
  ]);
});

test("--continue goes on with the last chat, and /model, /compact and /clear change what is sent", async () => {
  const replies = ["Oslo it is.", "Yes.", "They chose Oslo.", "Short.", "Fresh."].map((text) => says(text));
  const { chat: first, start, heard, requests } = await open(replies);
  await first.send("Choose a city.", "Oslo it is.");
  await first.send("/exit", /To continue: agentlite chat --session chat-/);
  await first.exitCode;

  const chat = await start("--continue");
  await chat.shows(/> Choose a city\.\s+Oslo it is\./);
  await chat.send("/model nowhere/x", "nowhere");
  await chat.send("/model openai/gpt-4.1", "The model is gpt-4.1.");
  await chat.send("Sure?", "Yes.");
  await chat.ends("Yes.");
  expect([heard().slice(1), requests.at(-1).body.model]).toEqual([
    ["Choose a city.", "Oslo it is.", "Sure?"],
    "gpt-4.1",
  ]);
  await chat.send("/compact", "Shortened the conversation");
  await chat.ends("Shortened");
  await chat.send("Where?", "Short.");
  await chat.ends("Short.");
  expect([heard().join().includes("They chose Oslo."), heard().includes("Sure?")]).toEqual([true, false]);
  await chat.send("/clear", "This is a new conversation.");
  await chat.send("Hello.", "Fresh.");
  expect(heard().slice(1)).toEqual(["Hello."]);
});

test("--continue finds a named session that ended with /compact", async () => {
  const { chat: first, start } = await open([says("Oslo it is."), says("Yes."), says("They chose Oslo.")]);
  await first.send("/exit", "");
  await first.exitCode;
  const named = await start("--session", "work");
  for (const [message, reply] of [
    ["Choose.", "Oslo it is."],
    ["Sure?", "Yes."],
    ["/compact", "Shortened"],
  ]) {
    await named.send(message, reply);
    await named.ends(reply);
  }
  await named.send("/exit", "To continue");
  await named.exitCode;
  await (await start("--continue")).send("/exit", "--session work");
});

test("a module's own agent asks for approval with all of its arguments, in a narrow terminal too", async () => {
  const args = ["chat", "--module", `${root}/test/server/paying-agent.mjs`];
  const chat = inTerminal(args, { cwd: tempDir(), columns: 24 });
  await chat.ends("AgentLite");
  await chat.send("Pay. 東京東京東京東京東京東京東京", "Approve?");
  await chat.send("a", "Paid.");
});

test("a pasted Makefile keeps its tabs, and !command runs at once and is shown to the model", async () => {
  const { chat, heard } = await open([says("Seen."), says("Noted.")]);
  await chat.send("\x1b[200~all:\r\tcc a.c\x1b[201~", "Seen.");
  expect(heard().at(-1)).toBe("all:\n\tcc a.c");
  await chat.send("!echo $((6 * 7))", "42");
  await chat.send("And?", "Noted.");
  expect(heard().join()).toMatch(/echo \$\(\(6 \* 7\)\)[^]*42/);
});

test("a prefix allows the commands that begin so, but none that does more, and a vague yes is asked again", async () => {
  const commands = ["touch a", "touch b", "touch c; touch d", "touch $(touch e)"];
  const { chat, cwd } = await open([...commands.map(shell), says("Over.")]);
  await chat.send("Go.", /\$ touch a[^]*Approve\?/);
  await chat.send("yes please", "Type y to approve it");
  await chat.send("a touch", /touch c; touch d[^]*Approve\?/);
  await chat.send("n", /touch \$\(touch e\)[^]*Approve\?/);
  await chat.send("n", "Over.");
  expect(["a", "b", "c", "d", "e"].filter((name) => existsSync(`${cwd}/${name}`))).toEqual(["a", "b"]);
});

test("/diff and /undo cover what a command did, after the command that is shown to continue", async () => {
  const { chat, cwd, file } = await open([shell("sed -i s/old/new/ a.txt; rm b.txt; touch c.txt"), says("Changed.")], {
    "a.txt": "old\n",
    "b.txt": "kept\n",
  });
  await chat.send("Go.", "Approve?");
  await chat.send("y", "Changed.");
  await chat.ends("Changed.");
  chat.press(CTRL_D);
  await chat.exitCode;
  const [, shown] = /To continue: agentlite (.*)/.exec(stripVTControlCharacters(chat.raw()));
  const again = inTerminal(shown.trim().split(" "), { cwd });
  await again.ends("AgentLite");
  await again.send("/diff", /-old\n\+new[^]*-kept/);
  await again.send("/undo", "Took back the edits to");
  expect([file("a.txt"), file("b.txt"), existsSync(`${cwd}/c.txt`)]).toEqual(["old\n", "kept\n", false]);
});

test("the words after /compact reach the model that writes the summary", async () => {
  const { chat, heard } = await open([says("One."), says("A summary.")]);
  await chat.send("Hello", "One.");
  await chat.ends("One.");
  chat.press("/compact keep the invoice numbers\r");
  await until(() => expect(heard().join()).toContain("keep the invoice numbers"));
});
