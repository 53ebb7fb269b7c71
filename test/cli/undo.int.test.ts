import { execSync } from "node:child_process";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { setTimeout as wait } from "node:timers/promises";
import { expect, test } from "vitest";
import { EditLog } from "../../src/cli/chat/edit-log.ts";
import { Workspace } from "../../src/workspace/files.ts";
import { tempDir } from "../support/basics.ts";

const text = (words) => `${words.split(" ").join("\r\n")}\r\n`;

function open(before) {
  const root = tempDir(before ? { a: text(before) } : {});
  const log = new EditLog(new Workspace(root));
  const agents = new Workspace(root, (change) => log.add(change));
  return {
    log,
    agentWrites: (words) => agents.write("a", Buffer.from(text(words))),
    userWrites: (words) => writeFileSync(`${root}/a`, text(words)),
    file: () => readFileSync(`${root}/a`, "utf8"),
  };
}

test.each([
  ["elsewhere in the file", "a b c d e f", "A b c d e f", "A b c d e F", "a b c d e F"],
  ["on the same line", "a b c", "A b c", "AA b c", undefined],
  ["to a file that the agent made", undefined, "a", "a b", undefined],
  ["that copies the agent's lines", "a b c d e", "a b C d e", "a b C d e a b C d e", undefined],
])("/undo keeps a change of the user's %s", (_, before, agents, users, undone) => {
  const { log, agentWrites, userWrites, file } = open(before);
  agentWrites(agents);
  userWrites(users);
  expect([log.undo()!.left.length, file()]).toEqual([undone ? 0 : 1, text(undone ?? users)]);
});

test("/undo goes back a turn at a time, and keeps what the user wrote between two edits", () => {
  const { log, agentWrites, userWrites, file } = open("a b c d e f g");
  agentWrites("A b c d e f g");
  log.beginTurn();
  agentWrites("AA b c d e f g");
  userWrites("AA b c D e f g");
  agentWrites("AA b c D e f G");
  log.beginTurn();
  expect([1, 2].map(() => (log.undo(), file()))).toEqual([text("A b c D e f g"), text("a b c D e f g")]);
  expect(log.undo()).toBeUndefined();
});

test("an edit that /undo had to leave is the next that it tries", () => {
  const { log, agentWrites, userWrites, file } = open("a b c");
  agentWrites("A b c");
  log.beginTurn();
  agentWrites("AA b c");
  userWrites("AA B c");
  expect(log.undo()!.left).toHaveLength(1);
  userWrites("AA b c");
  expect([log.undo()!.restored, file()]).toEqual([["a"], text("A b c")]);
});

async function inRepository(files) {
  const root = tempDir(files);
  const sh = (command) => execSync(command, { cwd: root, stdio: "pipe" });
  sh("git init -b main && git add -A && git -c user.name=a -c user.email=a@example.com commit -m first");
  // The files are older than the first look by more than the lag of their clock.
  await wait(50);
  const reopen = () => {
    const log = new EditLog(new Workspace(root));
    log.open("chat");
    return log;
  };
  return { root, sh, log: reopen(), reopen, file: (path) => readFileSync(`${root}/${path}`, "utf8") };
}

test("a file that a command only stops ignoring is not deleted, while a move and a mode are taken back", async () => {
  const { root, sh, log, file } = await inRepository({ ".gitignore": "db\n", db: "rows", a: "a", "run.sh": "" });
  await log.watch(async () => sh("echo other > .gitignore; mv a b; chmod +x run.sh"));
  expect(log.undo()).toMatchObject({ restored: [".gitignore", "a", "run.sh", "b"], left: [] });
  expect([file("db"), file("a"), existsSync(`${root}/b`), statSync(`${root}/run.sh`).mode & 0o100]).toEqual([
    "rows",
    "a",
    false,
    0,
  ]);
});

test("what the user saves while a command runs is kept in a copy", async () => {
  const { sh, log } = await inRepository({ a: "a" });
  await log.watch(async () => sh("printf mine > a"));
  expect(readFileSync(`${log.undo().copies}/a`, "utf8")).toBe("mine");
});

test("the changes of a command that was cut off are named, and an earlier turn is not taken back in their place", async () => {
  const { sh, log, reopen, file } = await inRepository({ a: "a", b: "b" });
  await log.watch(async () => sh("printf good > b"));
  await wait(50);
  void log.watch(() => (sh("printf half > a"), new Promise(() => {})));
  const again = reopen();
  expect(again.diff()).toMatch(/\+good[^]*a is not shown: .*cut off/);
  expect([again.undo(), file("b")]).toMatchObject([{ restored: [], left: [expect.stringMatching(/^a: /)] }, "good"]);
});

test("a change of branch is left to git", async () => {
  const { sh, log, file } = await inRepository({ a: "a" });
  await log.watch(async () => sh("git checkout -b other && printf other > a"));
  expect([log.undo().left, file("a")]).toEqual([[expect.stringContaining("changed the branch")], "other"]);
});
