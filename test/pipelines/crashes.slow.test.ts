import { auditPipeline, resolvePipeline, reviewPipeline, revisePipeline } from "agentlite/pipelines";
import { crashTest } from "agentlite/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import {
  comment,
  DONE,
  FIX,
  found,
  LOOK,
  forgeWith,
  HAPPY,
  PULL,
  REVIEW,
  revised,
  RISKS,
  shell,
  TEST,
  triage,
  verdict,
  withPull,
} from "../support/pipelines.ts";

const DECISION = JSON.stringify({ title: "No", reason: "Out of scope." });

test.each([
  [
    "resolve, to a pull request",
    resolvePipeline,
    { target: "1" },
    [triage("action_direct"), TEST, DONE, shell("echo x >> log"), FIX, DONE, verdict("pass"), PULL],
  ],
  ["resolve, to a draft", resolvePipeline, { target: "1" }, [triage("action_direct"), TEST, DONE, DONE, DONE, PULL]],
  ["resolve, to a comment", resolvePipeline, { target: "1" }, [triage("ask"), comment()]],
  ["resolve, to a decision", resolvePipeline, { target: "1" }, [triage("decline"), DECISION]],
  ["review", reviewPipeline, { target: "2" }, [RISKS, REVIEW]],
  ["audit", auditPipeline, { kind: "docs" }, [LOOK, found("Alpha", "Beta")]],
])("crashTest is clean on %s", { timeout: 600_000 }, async (_, create: any, input, replies) => {
  const { hub, optionsFor } = await withPull();
  const lengths = { issues: 1, pulls: 1, comments: 0, reviews: 0 };
  const posts = () =>
    Object.entries(lengths).flatMap(([list, length]) =>
      hub[list].slice(length).map(({ title, body }) => [list, title, body]),
    );
  const { points, problems } = await crashTest({
    // One server for all trials, put back each time, as its port is part of the result.
    world() {
      for (const [list, length] of Object.entries(lengths)) hub[list].length = length;
      hub.remote("update-ref", "-d", "refs/heads/agentlite/issue-1");
    },
    program: () => create(optionsFor(replies)),
    input,
    // Each point takes a second of git. CRASH_POINTS=200 tries them all.
    maxPoints: Number(process.env.CRASH_POINTS ?? 21),
    observe: () => [...posts(), hub.remote("for-each-ref", "--format=%(refname) %(tree) %(parent)", "refs/heads")],
  });
  expect(problems).toEqual([]);
  expect(points).toBeGreaterThan(20);
  expect(posts()).not.toEqual([]);
});

test("crashTest is clean on revise", async () => {
  const { hub, optionsFor } = await forgeWith();
  await resolvePipeline(optionsFor(HAPPY)).run({ target: "1" });
  hub.add("lineComments", { path: "double.sh", line: 1, side: "RIGHT", body: "Explain." }, { login: "colleague" });
  hub.commit({ later: "x" });
  const [branch, { body }] = ["refs/heads/agentlite/issue-1", hub.pulls[0]];
  const tip = hub.remote("rev-parse", branch);
  // A commit's hash depends on the time, and the answers name it.
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const { points, problems } = await crashTest({
    world() {
      [hub.comments.length, hub.reviews.length, hub.lineComments.length, hub.pulls[0].body] = [0, 0, 1, body];
      hub.remote("update-ref", branch, tip);
    },
    program: () => revisePipeline(optionsFor([shell("echo '# Doubles.' >> double.sh"), revised()])),
    input: { target: "2" },
    maxPoints: Number(process.env.CRASH_POINTS ?? 21),
    observe: () => [
      ...[...hub.comments, ...hub.reviews, ...hub.lineComments, ...hub.pulls].map((each) => each.body),
      hub.remote("log", "--format=%T %s", branch),
    ],
  });
  expect([problems, points > 20, hub.reviews.length]).toEqual([[], true, 1]);
});
