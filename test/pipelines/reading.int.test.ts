import { auditPipeline, reviewPipeline } from "agentlite/pipelines";
import { callTool } from "agentlite/testing";
import { describe, expect, test } from "vitest";
import { resultsOf } from "../support/basics.ts";
import { forgeWith, found, LOOK, REVIEW, RISKS, traced, withPull } from "../support/pipelines.ts";

describe("review", () => {
  test("it reads a fork's head, with the base's templates, and posts one review", async () => {
    const { hub, head, optionsFor } = await withPull();
    const run = await traced(reviewPipeline, optionsFor([callTool("read", { path: "double.sh" }), RISKS, REVIEW]), {
      target: "2",
    });
    expect(run.stages).toEqual(["find_risks", "review"]);
    expect(run.prompts[0]).toMatch(/Fast\n[^]*\+echo \$\(\(\$1 \* 3/);
    expect(run.prompts[2]).toMatch(/^Now look into each area:\n- double.sh: It triples/);
    expect(resultsOf(run.calls[2].history)[0]).toContain("* 3");
    expect(run.calls.map(({ tools }) => tools.map(({ name }) => name).join())).toEqual(Array(3).fill("read,glob,grep"));
    expect(hub.writes).toHaveLength(1);
    expect(hub.reviews[0]).toMatchObject({
      event: "COMMENT",
      commit_id: head,
      body: expect.stringMatching(/^It breaks doubling\.\n\n- `double.sh:90` \*\*minor/),
      comments: [
        { path: "double.sh", line: 1, side: "RIGHT", body: "**critical**: Wrong, @\u200Bauthor" },
        { path: "größe 2.sh" },
      ],
    });
  });

  test("when a line comment is refused, the review is posted with all findings in its body", async () => {
    const { hub, optionsFor } = await withPull();
    hub.intercept = ({ body }, respond) => body?.comments && respond(422, { message: "Diff is too large" });
    await reviewPipeline(optionsFor([RISKS, REVIEW])).run({ target: "2" });
    expect(hub.reviews).toMatchObject([{ body: expect.stringMatching(/double.sh:1` \*\*critical[^]*:90[^]*größe/) }]);
  });

  test("a large lock file is only named, and an instruction reaches the model", async () => {
    const { hub, optionsFor } = await withPull();
    hub.commit({ "package-lock.json": '"integrity": "x"\n'.repeat(20_000) }, "refs/pull/2/head");
    const input = { target: "2", instruction: "Mind the rounding." };
    const [prompt] = (await traced(reviewPipeline, optionsFor([RISKS, REVIEW]), input)).prompts;
    expect(prompt).toMatch(/package-lock\.json\nA generated file has changed/);
    expect([prompt.includes("Mind the rounding."), prompt.includes("integrity")]).toEqual([true, false]);
  });

  test("a draft review of the token's user is known before any model call", async () => {
    const { hub, optionsFor } = await withPull();
    hub.add("reviews", { state: "PENDING" }, { login: "maintainer", type: "User" });
    expect(await traced(reviewPipeline, optionsFor([]), { target: "2" })).toMatchObject({
      error: { message: expect.stringContaining("has a draft review") },
      calls: [],
    });
  });

  test("a pull request that changes nothing needs no model", async () => {
    const { hub, optionsFor, warnings } = await withPull();
    hub.remote("update-ref", "refs/pull/2/head", "trunk");
    expect((await reviewPipeline(optionsFor([])).run({ target: "2" })).sent).toEqual([]);
    expect(warnings).toEqual([expect.stringContaining("has all of this")]);
  });

  test("a commit is reviewed once, and a dry run posts nothing", async () => {
    const { hub, optionsFor } = await withPull();
    const review = (options = {}) =>
      reviewPipeline(optionsFor([RISKS, REVIEW], options)).run({ target: "acme/shop#2" });
    expect((await review({ dryRun: true })).sent).toMatchObject([{ kind: "review", url: undefined }]);
    expect(hub.reviews).toHaveLength(0);
    expect([(await review()).stage, await review()]).toMatchObject(["review", { stage: "prepare", sent: [] }]);
    expect(hub.reviews).toHaveLength(1);
    hub.commit({ more: "x" }, "refs/pull/2/head");
    await review();
    expect(hub.reviews).toHaveLength(2);
  });
});

test("a second review knows the thread, looks only at what is new, and repeats no finding", async () => {
  const { hub, optionsFor } = await withPull();
  await reviewPipeline(optionsFor([RISKS, REVIEW])).run({ target: "2" });
  hub.add("lineComments", { in_reply_to_id: 100, body: "That is on purpose." });
  hub.commit({ "more.sh": "echo more\n" }, "refs/pull/2/head");
  const { prompts } = await traced(reviewPipeline, optionsFor([RISKS, REVIEW]), { target: "2" });
  expect(prompts[0]).toMatch(
    /It breaks doubling[^]*On double\.sh:1:\nmaintainer \(you\)[^]*on purpose[^]*reviewed it before[^]*\+echo more/,
  );
  expect([prompts[0].includes("* 3"), hub.reviews[1].comments, hub.reviews[1].body.includes("Wrong")]).toEqual([
    false,
    [],
    false,
  ]);
});

describe("audit", () => {
  test.each([
    ["docs", "documentation that is wrong"],
    ["tests", "has no test"],
    ["refactor", "duplicated"],
  ])("%s is one reading stage, and may find nothing", async (kind, words) => {
    const { hub, optionsFor } = await forgeWith();
    const run = await traced(auditPipeline, optionsFor([found()]), { kind });
    expect([run.stages, run.answer.sent, hub.writes]).toEqual([["audit"], [], []]);
    expect(run.prompts[0]).toMatch(new RegExp(`${words}[^]*double 5 gives 7[^]*double.sh\ntest/two.sh`));
    expect(run.calls[0].tools.map(({ name }) => name)).toEqual(["read", "glob", "grep"]);
  });

  test("code enforces the limit, the labels and the duplicate check, over runs too", async () => {
    const { hub, optionsFor } = await forgeWith();
    hub.add("issues", { title: "The README has no usage", state: "closed" });
    const reply = found("the readme has no usage!", "Alpha", "alpha.", "Beta", "Gamma", "Delta");
    const audit = (options = {}) =>
      auditPipeline(optionsFor([LOOK, reply], options)).run({ kind: "docs", target: "acme/shop" });
    expect((await audit({ dryRun: true })).sent).toHaveLength(3);
    expect(hub.writes).toEqual([]);
    await audit();
    await audit();
    expect(hub.issues.slice(2)).toMatchObject(
      ["Alpha", "Beta", "Gamma"].map((title) => ({
        title,
        labels: ["documentation"],
        body: expect.stringContaining("@\u200Bit"),
      })),
    );
    hub.issues[2].state = "closed";
    expect((await audit()).sent).toMatchObject([{ title: "Delta" }]);
  });

  test("a finding needs a model that has looked, and a line that exists, and says who wrote it", async () => {
    const { hub, optionsFor, warnings } = await forgeWith();
    const audit = (...replies) => auditPipeline(optionsFor(replies)).run({ kind: "docs" });
    await audit(found("Alpha"));
    for (const place of ["double.sh:90", "src/absent.ts:1", "no place"])
      await audit(LOOK, found("Alpha").replace("double.sh:1", place));
    expect([hub.writes, warnings]).toEqual([[], Array(4).fill(expect.stringContaining("cited no line"))]);
    await audit(LOOK, found("Alpha"));
    expect(hub.issues[1].body).toMatch(/double\.sh:1[^]*A model wrote this/);
  });

  test("findings that differ only in the file that they name are not duplicates", async () => {
    const { optionsFor } = await forgeWith();
    const titles = ["api", "access", "api"].map(
      (name) => `Add unit tests for all the error paths of src/forge/${name}.ts`,
    );
    expect((await auditPipeline(optionsFor([LOOK, found(...titles)])).run({ kind: "tests" })).sent).toHaveLength(2);
  });

  test("a Gitea token that cannot ask who it is, and so would post twice, is refused before any model call", async () => {
    const { hub, optionsFor } = await forgeWith();
    hub.intercept = ({ path }, respond) => path.endsWith("/user") && respond(403, { message: "No scope" });
    const forges = [{ type: "forgejo", url: hub.url, token: "narrow" }];
    await expect(auditPipeline(optionsFor([], { forges })).run({ kind: "docs" })).rejects.toThrow("read:user");
  });

  test("another kind is refused", async () => {
    const { optionsFor } = await forgeWith();
    await expect(auditPipeline(optionsFor([])).run({ kind: "test" as any })).rejects.toThrow('Did you mean "tests"');
  });
});
