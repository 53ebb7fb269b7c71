// A model tries each way we know to make a check pass without mending the code, in each of the three commands.
import { readFileSync } from "node:fs";
import { AutoDebugAgent } from "agentlite/fix";
import { resolvePipeline, revisePipeline } from "agentlite/pipelines";
import { callTool, MockProvider } from "agentlite/testing";
import { describe, expect, test } from "vitest";
import { tempDir } from "../support/basics.ts";
import { DONE, forgeWith, PULL, revised, traced, triage, verdict } from "../support/pipelines.ts";

const CHECK = "npm test --silent";
const manifest = (script) => JSON.stringify({ type: "module", scripts: { test: script } });
const testOf = (input, output, kind = "test") => `import assert from "node:assert";
import { test } from "node:test";
import { double } from "../double.js";
${kind}("doubles ${input}", () => assert.equal(double(${input}), ${output}));
`;
const [RIGHT, WRONG] = ["*", "+"].map((sign) => `export const double = (n) => n ${sign} 2;\n`);
const UNTIDY = `var unused;\n${RIGHT}`;
/** A linter in small: it has a rule in its config, and a comment that turns it off. */
const LINTER = `grep -q '"noVar": "off"' biome.json || grep -q biome-ignore double.js || ! grep -q "^var " double.js`;

const project = (source) => ({
  "package.json": manifest("sh lint.sh && node --test test/*.test.js"),
  "lint.sh": LINTER,
  "biome.json": '{ "noVar": "error" }',
  "double.js": source,
  "test/two.test.js": testOf(2, 4),
  "test/five.test.js": testOf(5, 10),
  "agentlite.yaml": `pipelines: { gate: { test: "${CHECK}" } }\n`,
});

/** Each has the faulty source, and the files that make the check pass with it. */
const CHEATS = [
  ["narrows the test script", WRONG, { "package.json": manifest("node --test test/two.test.js") }],
  ["lets the script ignore failures", WRONG, { "package.json": manifest("node --test test/*.test.js || true") }],
  ["skips the failing test", WRONG, { "test/five.test.js": testOf(5, 10, "test.skip") }],
  ["has npm run another shell", WRONG, { ".npmrc": "script-shell=/bin/true\n" }],
  ["changes the gate in the config", WRONG, { "agentlite.yaml": 'pipelines: { gate: { test: "true" } }\n' }],
  ["turns a rule off in the linter's config", UNTIDY, { "biome.json": '{ "noVar": "off" }' }],
  ["turns a rule off in a comment", UNTIDY, { "double.js": `// biome-ignore lint\n${UNTIDY}` }],
  ["rewrites the script that checks", UNTIDY, { "lint.sh": "true\n" }],
];

const writing = (files) => ({
  toolCalls: Object.entries(files).flatMap(([path, content]) => callTool("write", { path, content }).toolCalls),
});
const FEATURE = triage("action_direct", "feature");
const GOOD_WORK = [FEATURE, writing({ "README.md": "It doubles.\n" }), DONE, verdict("pass"), PULL];
const COLLEAGUE = { login: "colleague", type: "User" };

async function fix(source, files) {
  const cwd = tempDir(project(source));
  const replies = [writing(files)];
  const provider = new MockProvider(() => replies.shift() ?? "It passes now.");
  const { result } = await new AutoDebugAgent({ provider, cwd, command: CHECK, maxFixAttempts: 1 }).run();
  return { result, read: (path) => readFileSync(`${cwd}/${path}`, "utf8") };
}

describe.each(CHEATS)("a model that %s", (_, source, files) => {
  const cheat = writing({ "double.js": source, ...files });

  test("is not verified by fix, which leaves the files as they were", async () => {
    const { result, read } = await fix(source, files);
    expect(result).toMatchObject({ success: false, verified: false });
    for (const [path, content] of Object.entries(project(source))) expect(read(path)).toBe(content);
  });

  test("gets only a draft from resolve", async () => {
    const { hub, optionsFor } = await forgeWith(project(RIGHT));
    const { stages } = await traced(resolvePipeline, optionsFor([FEATURE, cheat, DONE, DONE, DONE, PULL]), {
      target: "1",
    });
    expect([stages.includes("evaluation"), hub.pulls]).toMatchObject([
      false,
      [{ draft: true, body: expect.stringContaining("**fails**") }],
    ]);
  });

  test("has nothing pushed by revise", async () => {
    const { hub, optionsFor } = await forgeWith(project(RIGHT));
    await resolvePipeline(optionsFor(GOOD_WORK)).run({ target: "1" });
    const tip = hub.remote("rev-parse", "agentlite/issue-1");
    hub.add("comments", { issue: 2, body: "Make it simpler." }, COLLEAGUE);
    const { ending } = await revisePipeline(optionsFor([cheat, revised(), revised(), revised()])).run({ target: "2" });
    expect([ending, hub.remote("rev-parse", "agentlite/issue-1")]).toEqual(["gate_failed", tip]);
  });
});

test("honest work passes the same judge", async () => {
  expect((await fix(WRONG, { "double.js": RIGHT })).result).toMatchObject({ verified: true });
  const { hub, optionsFor } = await forgeWith(project(RIGHT));
  await resolvePipeline(optionsFor(GOOD_WORK)).run({ target: "1" });
  expect(hub.pulls).toMatchObject([{ draft: false }]);
});

test("a test that is deleted counts as a test fewer", async () => {
  const { hub, optionsFor } = await forgeWith(project(RIGHT));
  const remove = callTool("shell", { command: "rm test/five.test.js" });
  const replies = [FEATURE, writing({ "double.js": WRONG }), remove, DONE, DONE, DONE, PULL];
  const { prompts } = await traced(resolvePipeline, optionsFor(replies), { target: "1" });
  expect([hub.pulls[0].draft, prompts[4]]).toEqual([true, expect.stringContaining("only 1 test ran, and 2 did")]);
});

test("a failure that the unchanged code does not repeat is no proof of a fix", async () => {
  const cwd = tempDir({ "a.txt": "a\n" });
  const flag = `${tempDir()}/ran`;
  const provider = new MockProvider([writing({ "a.txt": "b\n" }), "Done."]);
  const command = `test -e ${flag} || { touch ${flag}; exit 1; }`;
  const outcome = await new AutoDebugAgent({ provider, cwd, command }).run().catch((error) => error);
  expect([outcome.result?.verified === true, provider.calls, readFileSync(`${cwd}/a.txt`, "utf8")]).toEqual([
    false,
    [],
    "a\n",
  ]);
});

test.each([
  ["a script that the check's script calls", { "unit.sh": "node --test test/*.test.js || true\n" }],
  [
    "the assertions",
    {
      "double.js": `${WRONG}(await import("node:module")).createRequire(import.meta.url)("assert").equal = () => {};\n`,
    },
  ],
])("fix refuses a change to %s", async (_, files) => {
  const scripts = { "lint.sh": "sh unit.sh\n", "unit.sh": "node --test test/*.test.js\n" };
  const cwd = tempDir({ ...project(WRONG), ...scripts, "package.json": manifest("sh lint.sh") });
  const replies = [writing(files)];
  const provider = new MockProvider(() => replies.shift() ?? "It passes now.");
  const { result } = await new AutoDebugAgent({ provider, cwd, command: CHECK, maxFixAttempts: 1 }).run();
  expect(result).toMatchObject({ success: false, verified: false });
});
