// What the pipelines say has been done is what has happened.
import { resolvePipeline, revisePipeline } from "agentlite/pipelines";
import { callTool, MockProvider } from "agentlite/testing";
import { describe, expect, test, vi } from "vitest";
import {
  comment,
  DONE,
  forgeWith,
  HAPPY,
  LOOK,
  PULL,
  revised,
  shell,
  traced,
  triage,
  verdict,
} from "../support/pipelines.ts";
import { BRANCH, COLLEAGUE, MAINTAINER, NOTE, opened } from "../support/revising.ts";

const FEATURE = triage("action_direct", "feature");
const checkOf = (sha, id, conclusion) => ({ id, head_sha: sha, name: "ci", conclusion, app: { slug: "other" } });

describe("resolve", () => {
  test("commands get no variable but those that programs need and those that are passed", async () => {
    vi.stubEnv("DATABASE_URL", "postgres://shop:hunter2@db/shop");
    vi.stubEnv("SHOP_MODE", "demo");
    const { hub, optionsFor } = await forgeWith();
    const replies = [FEATURE, shell("env > seen.txt"), DONE, verdict("pass"), PULL];
    await resolvePipeline(optionsFor(replies, { passEnv: ["SHOP_MODE"] })).run({ target: "1" });
    const pushed = hub.remote("show", `${BRANCH}:seen.txt`);
    expect(["PATH=", "SHOP_MODE=demo", "hunter2"].map((each) => pushed.includes(each))).toEqual([true, true, false]);
  });

  test("a model that says it has changed the code, and has not, is contradicted first", async () => {
    const { hub, optionsFor } = await forgeWith();
    await resolvePipeline(optionsFor([FEATURE, LOOK, DONE, comment("I changed the sum.")])).run({ target: "1" });
    expect(hub.comments[0].body).toMatch(/^\*\*No file was changed\*\*[^]*I changed the sum/);
  });

  test("a small model is shown the failing test and the files, and its claim that code is missing is withheld", async () => {
    const { hub, optionsFor } = await forgeWith({ "test/five.sh": 'test "$(sh double.sh 5)" = 10\n' });
    const replies = [triage("ask"), comment("The file src/double.js does not exist.")];
    const provider = new MockProvider(replies, { model: "local/small" });
    const { answer, prompts } = await traced(resolvePipeline, optionsFor([], { provider }), { target: "1" });
    expect(prompts[0]).toMatch(/test\/five\.sh failed[^]*The project's files:[^]*double\.sh/);
    expect([answer.ending, hub.comments]).toEqual(["claim_unchecked", []]);
  });

  test("a base whose checks cannot run is said before any model call", async () => {
    const { optionsFor } = await forgeWith({ "agentlite.yaml": "pipelines: { gate: { test: no-such-runner } }" });
    expect(await traced(resolvePipeline, optionsFor([]), { target: "1" })).toMatchObject({
      error: { code: "gate_cannot_run" },
      calls: [],
    });
  });

  test("a maintainer's comment during the first run is a point of the first round", async () => {
    const { hub, optionsFor } = await forgeWith();
    const script = [...HAPPY];
    const model = () => {
      if (script.length === 3) hub.add("comments", { issue: 1, body: "Mind negative numbers." }, COLLEAGUE);
      return script.shift();
    };
    await resolvePipeline(optionsFor(model)).run({ target: "1" });
    const { prompts } = await traced(revisePipeline, optionsFor([NOTE, revised()]), { target: "2" });
    expect(prompts[0]).toMatch(/points to act on[^]*Mind negative numbers/);
  });
});

describe("revise", () => {
  test("a point that the model passes over is said to be open, and comes up again", async () => {
    const { hub, revise, says } = await opened();
    const [first] = [says("Add a comment."), says("Rename the file.")];
    const { answer } = await revise([NOTE, revised({ [`c${first.id}`]: "Added." })]);
    expect([answer.ending, hub.reviews[0].body]).toEqual(["points_open", expect.stringContaining("still open")]);
    const [, points] = (await revise([revised()])).prompts[0].split("points to act on");
    expect([points.includes("Rename the file."), points.includes("Add a comment.")]).toEqual([true, false]);
  });

  test("a red check with no change is no success, then or later", async () => {
    const { hub, revise, tip } = await opened();
    hub.checkRuns.push(checkOf(tip(), 1, "failure"));
    expect((await revise([revised()])).answer.ending).toBe("checks_red");
    expect(hub.reviews[0].body).toContain("the failed checks stand");
    expect(await revise([])).toMatchObject({ answer: { ending: "checks_red" }, calls: [] });
  });

  test("work that is asked for in a file that conflicts is a commit of its own", async () => {
    const { hub, revise, says, push, tip } = await opened();
    says("Add a comment.");
    push({ "double.sh": "echo $((2 + $1))\n" }, "trunk");
    const resolution = callTool("write", { path: "double.sh", content: "echo $((2 * $1))\n" });
    await revise([resolution, revised(), NOTE, revised()]);
    const parentsOf = (commit) => hub.remote("log", "-1", "--format=%P", commit).split(" ").length;
    expect([parentsOf(BRANCH), parentsOf(`${BRANCH}^`), hub.remote("show", BRANCH), hub.reviews.at(-1).body]).toEqual([
      1,
      2,
      expect.stringContaining("+# Doubles."),
      expect.stringContaining(tip().slice(0, 10)),
    ]);
  });

  test("thanks get silence, whether code or the model sees that they ask nothing", async () => {
    const { hub, revise, says } = await opened();
    says("Thanks! I will merge this tomorrow");
    expect(await revise([])).toMatchObject({ answer: { ending: "nothing_new" }, calls: [] });
    const { id } = says("Our customers have waited long for this one.");
    const { answer } = await revise([revised({}, { askNothing: [`c${id}`] })]);
    expect([answer.ending, hub.reviews]).toEqual(["nothing_new", []]);
  });

  test("a check that has failed and then passed costs no round", async () => {
    const { hub, revise, tip } = await opened();
    hub.checkRuns.push(checkOf(tip(), 2, "success"), checkOf(tip(), 1, "failure"));
    expect(await revise([])).toMatchObject({ answer: { ending: "nothing_new" }, calls: [] });
  });

  test("a token that cannot read checks reads the runs of Actions, or says that it knows nothing", async () => {
    const { hub, revise, warnings } = await opened();
    const hidden = (respond) => respond(403, { message: "Resource not accessible by personal access token" });
    hub.intercept = ({ path }, respond) => /check-runs$|actions\/runs/.test(path) && hidden(respond);
    expect((await revise([])).answer.ending).toBe("checks_unknown");
    expect(warnings).toContainEqual(expect.stringContaining("read access to Actions"));

    hub.checkRuns.push({ id: 7, log: "##[error]lint broke" });
    hub.intercept = ({ path }, respond) => {
      const failed = { id: 7, workflow_id: 1, name: "lint", conclusion: "failure" };
      if (path.endsWith("/actions/runs")) return respond(200, { total_count: 1, workflow_runs: [failed] });
      if (path.endsWith("/jobs")) return respond(200, { total_count: 1, jobs: [failed] });
      return path.endsWith("check-runs") && hidden(respond);
    };
    expect((await revise([NOTE, revised()])).prompts[0]).toContain("lint broke");
  });

  test("a draft review of the token's user is known before a round is paid for", async () => {
    const { hub, revise, says } = await opened();
    says("Add a comment.");
    hub.add("reviews", { state: "PENDING" }, MAINTAINER);
    expect(await revise([])).toMatchObject({ error: { message: expect.stringContaining("draft review") }, calls: [] });
  });

  test("a follower looks again after a 502", async () => {
    const { hub, revise, warnings } = await opened();
    hub.intercept = ({ path }, respond) => {
      if (warnings.some((each) => each.includes("look again")))
        Object.assign(hub.pulls[0], { state: "closed", merged_at: "2026-01-01T00:00:00Z" });
      else if (path.endsWith("/reviews")) return respond(502, { message: "Bad gateway" });
      return false;
    };
    const { answer } = await revise([], { follow: true }, { settings: { follow: { every_seconds: 0.05 } } });
    expect(answer.ending).toBe("merged");
  });
});
