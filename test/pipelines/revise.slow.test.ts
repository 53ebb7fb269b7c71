import { writeFileSync } from "node:fs";
import { createMemoryStore } from "agentlite";
import { resolvePipeline, revisePipeline } from "agentlite/pipelines";
import { expect, test } from "vitest";
import { resultsOf } from "../support/basics.ts";
import { gitIn } from "../support/github.ts";
import { forgeWith, HAPPY, revised, shell } from "../support/pipelines.ts";
import { BRANCH, COLLEAGUE, NOTE, opened, STRANGER } from "../support/revising.ts";
import { serve, until } from "../support/served.ts";

test("a commit that a person pushes during a round is built on", async () => {
  const { hub, revise, push, says } = await opened();
  says("Add a comment.");
  let theirs;
  const script = [NOTE, () => ((theirs = push({ "mine.txt": "x" })), revised()), NOTE, revised()];
  await revise(() => ((next) => (typeof next === "function" ? next() : next))(script.shift()));
  expect([hub.remote("rev-parse", `${BRANCH}^`), hub.reviews.length]).toEqual([theirs, 1]);
});

test("work that fails the gate is not pushed, and no answer says that it is done", async () => {
  const { hub, revise, tip } = await opened();
  const before = tip();
  hub.add("lineComments", { path: "double.sh", line: 1, side: "RIGHT", body: "Make it triple." }, COLLEAGUE);
  const done = revised({ t100: "Done." });
  const { answer } = await revise([shell("echo 'echo 3' > double.sh"), done, done, done]);
  expect([answer.ending, tip(), hub.lineComments[1].body, hub.reviews[0].body]).toEqual([
    "gate_failed",
    before,
    expect.stringContaining("Nothing was pushed"),
    expect.stringMatching(/^\*\*Nothing was pushed[^]*failed/),
  ]);
});

test("an instruction is acted on once, a person's edit of the description stays, and a dry run sends nothing", async () => {
  const { hub, revise } = await opened();
  const rewrite = (description) => [NOTE, revised({}, { description })];
  const writes = hub.writes.length;
  const { answer } = await revise(rewrite("Dry."), { instruction: "Comment it." }, { dryRun: true });
  expect([answer.sent[0].diff, hub.writes.length]).toEqual([expect.stringContaining("+# Doubles."), writes]);

  const { prompts } = await revise(rewrite("It multiplies."), { instruction: "Comment it." });
  expect([prompts[0], hub.pulls[0].body]).toEqual([
    expect.stringContaining("Comment it."),
    expect.stringMatching(/^It multiplies\.\n\nCloses #1\./),
  ]);
  expect((await revise([], { instruction: "Comment it." })).answer.ending).toBe("nothing_new");
  hub.pulls[0].body = `Mine. ${hub.pulls[0].body}\r\n\r\nAnd below.`;
  await revise(rewrite("Replaced."), { instruction: "Again." });
  expect(hub.pulls[0].body).toMatch(/^Mine\. It multiplies\.[^]*Round 1[^]*Round 2[^]*And below\.$/);
});

test("a title that a hook refuses is written again, and a failure is not left looking like work", async () => {
  const { hub, revise, says } = await opened();
  writeFileSync(
    `${hub.clone}/.git/hooks/commit-msg`,
    '#!/bin/sh\ngrep -q ^docs: "$1" || { echo Name a type; exit 1; }\n',
    { mode: 0o755 },
  );
  says("Add a comment.");
  expect((await revise([NOTE, revised(), revised()])).error.code).toBe("commit_refused");
  expect(hub.comments.at(-1).body).toContain("It stopped before the end");
  const { prompts } = await revise([NOTE, revised(), revised({}, { title: "docs: explain" })]);
  expect([prompts.at(-1), hub.remote("log", "-1", "--format=%s", BRANCH)]).toEqual([
    expect.stringContaining("Name a type"),
    "docs: explain",
  ]);
});

test.each([
  ["comes from a fork", (pull) => (pull.head.repo.id = 2)],
  ["is closed", (pull) => (pull.state = "closed")],
  ["is the base branch", (pull) => (pull.head.ref = "trunk")],
])("a pull request that %s is refused", async (words, change) => {
  const { hub, revise, says } = await opened();
  says("Add a comment.");
  change(hub.pulls[0]);
  expect(await revise([])).toMatchObject({ error: { message: expect.stringContaining(words) }, calls: [] });
});

test("a follower pauses between its looks, keeps one budget over its rounds, and gives up in time", async () => {
  const { hub, optionsFor } = await forgeWith({ "agentlite.yaml": "pipelines: { follow: { every_seconds: 3600 } }" });
  const feature = JSON.stringify({ reason: "Plain.", kind: "feature", action: "action_direct" });
  const paused = await resolvePipeline(optionsFor([feature, ...HAPPY.slice(1)])).start(
    { target: "1", follow: true },
    { store: createMemoryStore() },
  ).outcome;
  expect([paused, hub.comments]).toMatchObject([
    { status: "paused", waits: [{ kind: "timer" }] },
    [{ body: expect.stringContaining("following") }],
  ]);

  const follow = (replies, days, budget?) =>
    revisePipeline(optionsFor(replies, { settings: { follow: { every_seconds: 0.05, days } } })).start(
      { target: "2", follow: true },
      { budget },
    ).outcome;
  expect(await follow([], 1e-6)).toMatchObject({ answer: { ending: "time_limit" } });
  const more = () => (hub.add("comments", { issue: 2, body: "More." }, COLLEAGUE), revised());
  more();
  expect(await follow(more, 1, { maxModelCalls: 2 })).toMatchObject({ status: "stopped", reason: "max_model_calls" });
  expect(hub.reviews).toHaveLength(2);
});

test("under a server, a follower sees its pull request through to the merge", async () => {
  const { hub, optionsFor } = await forgeWith();
  const settings = { follow: { every_seconds: 0.2 } };
  const feature = JSON.stringify({ reason: "Plain.", kind: "feature", action: "action_direct" });
  const options = optionsFor([feature, ...HAPPY.slice(1), NOTE, revised()], { settings });
  const { send, store } = await serve({ resolve: resolvePipeline(options) });
  const { id } = await (
    await send("ann", "POST /agents/resolve/runs", { input: { target: "1", follow: true } })
  ).json();
  await until(() => expect(hub.pulls).toHaveLength(1));
  hub.add("comments", { issue: 1, body: "Add a comment too." }, COLLEAGUE);
  await until(() => expect(hub.reviews).toHaveLength(1));
  Object.assign(hub.pulls[0], { state: "closed", merged_at: "2026-01-01T00:00:00Z" });
  await until(async () =>
    expect(await store.getRun(id)).toMatchObject({ status: "done", answer: { ending: "merged" } }),
  );
  expect(resultsOf(options.provider.calls.at(-1).history)).toEqual(["Exit code 0."]);
});

test("a round that another trusted account has done is not done again, nor taken for an instruction", async () => {
  const { hub, revise, says } = await opened();
  says("Add a comment.");
  await revise([NOTE, revised()]);
  for (const user of [COLLEAGUE, { login: "github-actions[bot]", type: "Bot" }]) {
    hub.reviews[0].user = hub.comments.at(-1).user = user;
    expect(await revise([])).toMatchObject({ answer: { ending: "nothing_new" }, calls: [] });
  }
});

test("a conflict over a deleted file is left to a person, and other points are still acted on", async () => {
  const { hub, revise, says, tip } = await opened();
  const git = gitIn(hub.clone);
  git("fetch", "../acme/shop.git", "trunk");
  git("checkout", "FETCH_HEAD");
  git("rm", "double.sh");
  hub.commit({ "README.md": "Gone\n" }, "refs/heads/trunk");
  const before = tip();
  expect([await revise([]), tip()]).toMatchObject([{ answer: { ending: "conflicts" }, calls: [] }, before]);

  says("Add a comment.");
  const { answer } = await revise([NOTE, revised()]);
  expect([answer.ending, hub.remote("log", "-1", "--format=%P", BRANCH), hub.reviews[0].body]).toEqual([
    "conflicts",
    before,
    expect.stringMatching(/A person must merge the base.*double\.sh/),
  ]);
});

test("the points of a round that was cut off stay open, as does an instruction that failed", async () => {
  const { hub, revise, says } = await opened();
  says("Add a comment.");
  const cut = await revise([NOTE, { content: "I was", finish: "length" }]);
  expect([cut.answer.ending, hub.reviews[0].body]).toEqual(["cut_off", expect.stringContaining("not finished")]);
  expect((await revise([revised()])).prompts[0]).toMatch(/points to act on[^]*Add a comment/);

  const input = { instruction: "Make it triple." };
  const failed = await revise([shell("echo 'echo 3' > double.sh"), revised(), revised(), revised()], input);
  expect([failed.answer.ending, (await revise([revised()], input)).prompts[0]]).toEqual([
    "gate_failed",
    expect.stringContaining("Make it triple."),
  ]);
});

test("a draft stays one when only the base is merged", async () => {
  const { hub, revise, push } = await opened();
  const body = "**This is a draft: the work is not finished.** A model's review still objects.";
  Object.assign(hub.pulls[0], { draft: true, body });
  push({ "README.md": "Hello\n" }, "trunk");
  expect([(await revise([])).answer.ending, hub.pulls[0]]).toMatchObject(["revised", { draft: true, body }]);
});

test("a draft that lacks a test of its bug stays one while a round adds none", async () => {
  const { hub, optionsFor } = await forgeWith();
  const [triage, fix, , done, , pull] = HAPPY;
  await resolvePipeline(optionsFor([triage, fix, done, done, done, pull])).run({ target: "1" });
  const lacking = { draft: true, body: expect.stringContaining("No test shows the bug") };
  expect(hub.pulls[0]).toMatchObject(lacking);
  hub.add("comments", { issue: 2, body: "Add a comment." }, COLLEAGUE);
  const { ending } = await revisePipeline(optionsFor([NOTE, revised(), revised(), revised()])).run({ target: "2" });
  expect([ending, hub.pulls[0]]).toMatchObject(["gate_failed", lacking]);
});

test("a merge of the base that has failed the gate is not tried again, and is not called nothing new", async () => {
  const { revise, push, tip } = await opened();
  const before = tip();
  push({ "test/three.sh": 'test "$(sh double.sh 3)" = 5\n' }, "trunk");
  expect((await revise(() => revised())).answer.ending).toBe("gate_failed");
  expect([await revise([]), tip()]).toMatchObject([{ answer: { ending: "gate_failed" }, calls: [] }, before]);
});

test("outsiders cannot push a maintainer's request out of its thread", async () => {
  const { hub, revise } = await opened();
  hub.add("lineComments", { path: "double.sh", line: 1, side: "RIGHT", body: "Name it twice." }, COLLEAGUE);
  for (let i = 0; i < 25; i++) hub.add("lineComments", { in_reply_to_id: 100, body: "Noise." }, STRANGER);
  expect((await revise([revised()])).prompts[0]).toContain("Name it twice.");
});
