import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createMemoryStore, extractText, OpenAIProvider } from "agentlite";
import { AutoDebugAgent } from "agentlite/fix";
import { callTool, MockProvider } from "agentlite/testing";
import { describe, expect, test, vi } from "vitest";
import { chdir, lines, tempDir } from "../support/basics.ts";
import { change, setTo } from "../support/fixes.ts";

/** The command passes when a.txt says "good", and counts its runs. */
function setup(replies, options = {}) {
  const [cwd, log] = [tempDir({ "a.txt": "bad\r\n", "AGENTS.md": "Be tidy." }), `${tempDir()}/runs`];
  const provider = new MockProvider(replies);
  const agent = new AutoDebugAgent({
    provider,
    cwd,
    command: `printf . >> ${log}; cat a.txt; grep -q good a.txt`,
    ...options,
  });
  return {
    agent,
    provider,
    cwd,
    file: () => readFileSync(`${cwd}/a.txt`, "utf8"),
    runs: () => readFileSync(log, "utf8").length,
  };
}

test("it is built with no options, no key and no contact, and can be read", () => {
  chdir(tempDir());
  vi.stubEnv("OPENAI_API_KEY", "");
  const { graph, ...agent } = new AutoDebugAgent();
  expect(agent).toMatchObject({ model: "local", temperature: 0.3, maxFixAttempts: 3 });
  expect([graph.entry, graph.edges]).toMatchObject([
    "analyze_error",
    { generate_fix: "validate_fix", validate_fix: { to: { retry: "generate_fix", done: "finalize" } } },
  ]);
  expect(new AutoDebugAgent({ provider: "openai", model: "m", maxTokens: 9 })).toMatchObject({
    provider: expect.any(OpenAIProvider),
    model: "m",
    options: { maxTokens: 9 },
  });
  expect(() => new AutoDebugAgent({ provider: "groq" })).toThrow(/Name one/);
  writeFileSync("agentlite.yaml", "default_model: groq/configured");
  expect(new AutoDebugAgent().model).toBe("configured");
});

test("a fix that works at once is verified and applied, and each step is logged", async () => {
  const info = vi.fn();
  const { agent, provider, file } = setup([setTo("good")], { logger: { info }, topP: 0.5 });
  expect((await agent.run()).result).toMatchObject({
    success: true,
    verified: true,
    attempts: 0,
    fix: { description: "Set it.", code: "good\n" },
  });
  expect(file()).toBe("good\r\n");
  expect(info.mock.calls.flat()).toEqual([
    "Analyzing error message",
    "Generating fix suggestion",
    "Validating fix",
    "Finalizing auto-debug results",
  ]);
  expect(provider.calls[0]).toMatchObject({
    settings: { temperature: 0.3, topP: 0.5 },
    systemPrompt: expect.stringContaining("Be tidy."),
  });
});

test("a rejected fix is undone and shown to the model; a repeat is not run, and the next is sampled afresh", async () => {
  const { agent, provider, runs } = setup([setTo("worse"), setTo("worse"), setTo("good")]);
  expect((await agent.run()).result).toMatchObject({ success: true, attempts: 2 });
  expect(lines(provider.calls[1]!.history)).toEqual([
    expect.stringMatching(/^user: The command: printf/),
    `assistant: ${setTo("worse")}`,
    expect.stringMatching(/rejected[^]*\n-bad\r\n\+worse[^]*still fails:\nworse/),
  ]);
  expect([runs(), provider.calls.map(({ settings }) => settings!.temperature)]).toEqual([4, [0.3, 0.3, 0.8]]);
});

test.each([
  ["a failure", { maxFixAttempts: 1 }, "worse", { success: false, verified: false, fix: null, attempts: 1 }],
  ["a dry run", { dryRun: true }, "good", { success: true, verified: true }],
])("after %s every file is as it was", async (_, options, word, result) => {
  const { agent, file, cwd } = setup([`${setTo(word)}\nnew/b.txt\n\`\`\`\nb\n\`\`\``], options);
  expect([(await agent.run()).result, file()]).toMatchObject([result, "bad\r\n"]);
  expect(() => readFileSync(`${cwd}/new`)).toThrow(/ENOENT/);
});

test("a reply's edits apply wholly or not at all, and none leaves the root", async () => {
  const { agent, runs } = setup([
    `${setTo("good")}\n${setTo("again")}`,
    "../out.txt\n```\nx\n```",
    { content: setTo("good"), finish: "length" },
  ]);
  const { attemptedFixes } = await agent.run();
  expect([attemptedFixes!.map(({ reason }) => reason).join(), runs()]).toEqual([
    expect.stringMatching(/not in the file.*outside the workspace.*cut off/),
    2,
  ]);
});

test("edits by tool are staged and tried, and a good one ends the work without another call", async () => {
  const { agent, provider, file, runs } = setup([
    { toolCalls: [...change("bad", "worse").toolCalls, { name: "run" }] },
    () => (expect(file()).toBe("bad\r\n"), change("worse", "poor")),
    { ...change("poor", "good"), content: "It had the wrong word." },
  ]);
  expect((await agent.run()).result).toMatchObject({
    verified: true,
    attempts: 0,
    fix: { description: "It had the wrong word.", code: expect.stringContaining("+good") },
  });
  expect([lines(provider.calls[2]!.history).filter((line) => line.includes("still fails")), file(), runs()]).toEqual([
    [expect.stringMatching(/^tool: [^]*worse/), expect.stringMatching(/^user: [^]*poor/)],
    "good\r\n",
    5,
  ]);
});

test("a trial in the middle of the work holds to the same rules, and a validator has the last word", async () => {
  const verdicts = [false, true];
  const validator = () => ({ valid: verdicts.shift(), reason: "Not like that." });
  const { agent, provider, file } = setup(
    [change("bad", "good; exit 0"), change("good; exit 0", "goodish"), change("bad", "good")],
    { validator },
  );
  expect([(await agent.run()).result!.attempts, file()]).toEqual([1, "good\r\n"]);
  expect(lines(provider.calls[2]!.history).join("\n")).toMatch(/hides the failure[^]*\+goodish[^]*Not like that/);
});

test("a trial's verdict does not cover other edits", async () => {
  const { agent } = setup([change("bad", "good")]);
  const state = await agent.step("generate_fix", await agent.step("analyze_error"));
  const edits = state.currentFix!.edits!.map((edit) => ({ ...edit, after: "other" }));
  const verdicts = [state, { ...state, currentFix: { ...state.currentFix!, edits } }].map((each) =>
    agent.step("validate_fix", each),
  );
  expect(await Promise.all(verdicts)).toMatchObject([{ fixValidated: true }, { fixValidated: false }]);
});

test("a program that the tests start may get an exit status, and one that they import may not", async () => {
  const check = 'assert.equal(require("child_process").spawnSync(process.execPath, ["cli.js"]).status, 3);';
  const verified = async (more) => {
    const cwd = tempDir({
      "cli.js": "const code = 3;\n",
      "a.test.js": `const assert = require("assert");${more}${check}`,
    });
    const provider = new MockProvider([change("3;", "3;\nprocess.exit(code);", "cli.js"), "No."]);
    const agent = new AutoDebugAgent({ provider, cwd, command: [process.execPath, "a.test.js"], maxFixAttempts: 1 });
    return (await agent.run()).verdict;
  };
  expect([await verified(""), await verified('require("./cli.js");')]).toEqual([
    "The command passes.",
    expect.stringContaining("hides the failure"),
  ]);
});

test.each([
  ["a function", 0, "```js\nfunction two() {\n  return 2;\n}\n```"],
  ["a part of a long function", 200, "<<<<<<< SEARCH\n  return 1;\n=======\n  return 2;\n>>>>>>> REPLACE"],
])("of a large file, a small model sees and edits only %s", async (_, length, reply) => {
  const others = Array.from({ length: 300 }, (_, i) => `function other${i}() {\n  return 1;\n}\n`).join("");
  const source = (n) =>
    `${others}function two() {\n${"  void 0;\n".repeat(length)}  return ${n};\n}\nexports.two = two;\n`;
  const cwd = tempDir({
    "a.js": source(1),
    "a.test.js": '// It must return two.\nrequire("assert").equal(require("./a").two(), 2);',
  });
  const provider = new MockProvider(() => reply, { model: "local" });
  const { result } = await new AutoDebugAgent({ provider, cwd, command: [process.execPath, "a.test.js"] }).run();
  expect([result!.verified, readFileSync(`${cwd}/a.js`, "utf8")]).toEqual([true, source(2)]);
  expect(extractText(provider.calls[0]!.history[0]!).length).toBeLessThan(1500);
});

test("a small model gets no tools: it mends the function, writes it anew, and is then sampled afresh", async () => {
  const cwd = tempDir({
    "a.js": "function two() {\n  return 1;\n}\nmodule.exports = { two };\n",
    "a.test.js": 'require("assert").equal(require("./a").two(), 2);',
  });
  const provider = new MockProvider(
    [3, 4, 2].map((n) => `\`\`\`js\nfunction two() {\n  return ${n};\n}\n\`\`\``),
    { model: "local" },
  );
  expect(
    (await new AutoDebugAgent({ provider, cwd, command: [process.execPath, "a.test.js"] }).run()).result,
  ).toMatchObject({ success: true, attempts: 2 });
  const asked = provider.calls.map(({ history, settings, tools }) => [
    extractText(history[0]!).includes("return 1"),
    settings!.temperature,
    tools.length,
  ]);
  expect(asked).toEqual([
    [true, 0.3, 0],
    [false, 0.3, 0],
    [true, 0.8, 0],
  ]);
  expect(provider.calls[0]!.settings!.scaffold!.start).toBe("```javascript\nfunction two() {");
  expect(provider.calls.map(({ settings }) => settings!.scaffold!.unlike!.length)).toEqual([1, 2, 3]);
});

test("a command that already passes calls no model", async () => {
  expect((await setup([], { command: ["true"] }).agent.run()).result).toEqual({
    success: true,
    verified: false,
    fix: null,
    attempts: 0,
  });
});

test("a file that the user changes meanwhile is not overwritten", async () => {
  const validator = () => (writeFileSync(`${cwd}/a.txt`, "the user's"), { valid: true });
  const { agent, cwd, file } = setup([setTo("good")], { validator, maxFixAttempts: 1 });
  expect([(await agent.run()).attemptedFixes![0]!.reason, file()]).toEqual([
    expect.stringContaining("left as it is"),
    "the user's",
  ]);

  const { currentFix } = await setup([setTo("good")]).agent.step("generate_fix", { findings: {} });
  await expect(agent.step("finalize", { currentFix, fixValidated: true })).rejects.toMatchObject({
    code: "file_changed",
  });
  expect(file()).toBe("the user's");
});

test("what the user saves between two edits of one attempt is kept, and the next attempt starts from it", async () => {
  const saveAndEdit = () => (writeFileSync(`${cwd}/a.txt`, "bad\nmine\n"), change("worse", "good"));
  const { agent, cwd, file } = setup([change("bad", "worse"), saveAndEdit, change("bad", "good")]);
  const { result, attemptedFixes } = await agent.run();
  expect([attemptedFixes![0]!.reason, result!.verified, file()]).toEqual([
    expect.stringContaining("changed by someone else"),
    true,
    "good\nmine\n",
  ]);
});

test("that holds when the user saves while the run is down", async () => {
  const { agent, cwd, file } = setup([change("bad", "worse"), new Error("Down"), change("worse", "good")], {
    maxFixAttempts: 1,
  });
  const options = { store: createMemoryStore(), runId: "r" };
  await expect(agent.run({}, options)).rejects.toThrow("Down");
  writeFileSync(`${cwd}/a.txt`, "bad\nmine\n");
  expect([(await agent.run({}, options)).result!.success, file()]).toEqual([false, "bad\nmine\n"]);
});

test("after edits by tool have failed, a block in the reply is applied, unless it only repeats them", async () => {
  const { agent, file } = setup([
    change("bad", "bad\nworse"),
    `${setTo("bad\nworse")}\n${setTo("good").replace("bad", "worse")}`,
  ]);
  expect([(await agent.run()).result, file()]).toMatchObject([{ verified: true, attempts: 0 }, "bad\r\ngood\r\n"]);
});

test("one fix at a time holds a folder", async () => {
  const { agent } = setup([
    async () => (await expect(agent.run()).rejects.toMatchObject({ code: "folder_busy" }), setTo("good")),
  ]);
  expect((await agent.run()).result!.success).toBe(true);
});

describe("with only an error and a snippet", () => {
  const state = { errorMessage: "x is not defined", codeContext: "print(x)" };
  const reply = "Define it.\n```py\nx = 1\n```";

  test("a model review decides, and nothing is verified", async () => {
    const { agent } = setup(
      [reply, '{"valid":false,"reason":"No."}', `${reply}\n\`\`\`\ny\n\`\`\``, '{"valid":true,"reason":"Yes."}'],
      { command: undefined },
    );
    expect(await agent.run(state)).toMatchObject({
      attemptedFixes: [{ code: "x = 1\n", reason: "No." }],
      result: { success: true, verified: false, attempts: 1 },
    });
  });

  test.each([
    ["a review that fails", [reply, new Error("Down.")], undefined],
    ["a validator that throws", [reply], () => JSON.parse("x")],
    ["a validator that is only truthy", [reply], () => ({ valid: "yes" })],
  ])("%s is never a pass", async (_, replies, validator) => {
    expect(
      (await setup(replies, { command: undefined, validator, maxFixAttempts: 1 }).agent.run(state)).result,
    ).toMatchObject({ success: false, attempts: 1 });
  });
});

test("each step can be called alone, with fields missing", async () => {
  const { agent } = setup(["An idea."], { command: undefined });
  const earlier = { type: "note", content: "Kept." };
  expect((await agent.step("analyze_error", { messages: [earlier] })).messages).toEqual([
    earlier,
    { type: "error_analysis", content: expect.stringMatching(/^Error analysis completed/) },
  ]);
  expect((await agent.step("generate_fix")).currentFix).toEqual({
    description: "An idea.",
    code: "An idea.",
    explanation: "An idea.",
  });
  expect(await agent.step("validate_fix")).toMatchObject({
    fixValidated: false,
    attemptedFixes: [{ reason: expect.any(String) }],
  });
  expect((await agent.step("finalize")).result).toEqual({ success: false, verified: false, fix: null, attempts: 0 });
  const routes = [{}, { fixValidated: true }, ...[2, 3].map((length) => ({ attemptedFixes: Array(length) }))].map(
    (each) => agent.shouldRetry(each),
  );
  expect(routes).toEqual(["retry", "done", "retry", "done"]);
});

test("a check that a package script names is protected", async () => {
  const cwd = tempDir({
    "package.json": '{ "scripts": { "test": "node check.js" } }',
    "check.js": "process.exitCode = 1;\n",
  });
  const provider = new MockProvider(["check.js\n<<<<<<< SEARCH\nprocess.exitCode = 1;\n=======\n>>>>>>> REPLACE"]);
  const { attemptedFixes } = await new AutoDebugAgent({
    provider,
    cwd,
    command: ["npm", "test"],
    maxFixAttempts: 1,
  }).run();
  expect(attemptedFixes![0]!.reason).toContain("protected");
});

test.each([
  ["sh script/ci", "script/ci", "#!/bin/sh\nexit 1 # bad\n"],
  ["node runtests", "runtests", "process.exitCode = 1; // bad\n"],
  ["node judge.js", "judge.js", "require('./a.js').assertEqual(); // bad\n"],
])("the script that `%s` runs is protected", async (command, path, script) => {
  const cwd = tempDir({ [path]: script, "a.js": "" });
  const provider = new MockProvider([change("bad", "good", path), "No."]);
  const { attemptedFixes } = await new AutoDebugAgent({ provider, cwd, command, maxFixAttempts: 1 }).run();
  expect(attemptedFixes![0]!.reason).toContain("protected");
});

test("a source file is not a check because of its name, or because another script runs it", async () => {
  const cwd = tempDir({
    "package.json": '{ "scripts": { "types": "grep -q good checkout.js check.js", "start": "node verify.js" } }',
    "checkout.js": "bad\n",
    "check.js": "bad\n",
    "verify.js": "bad\n",
  });
  const replies = [["check.js"], ["checkout.js", "verify.js"]].map((paths) =>
    paths.map((path) => setTo("good").replace("a.txt", path)).join("\n"),
  );
  const agent = new AutoDebugAgent({ provider: new MockProvider(replies), cwd, command: "npm run types" });
  expect((await agent.run()).result).toMatchObject({ verified: true, attempts: 1 });
});

test("an edit to what a build makes is no fix", async () => {
  const cwd = tempDir({ ".gitignore": "dist\n", "src/a.ts": "bad\n", "dist/a.js": "bad\n" });
  const provider = new MockProvider([setTo("good").replace("a.txt", "dist/a.js")]);
  const agent = new AutoDebugAgent({ provider, cwd, command: "grep -q good dist/a.js", maxFixAttempts: 1 });
  expect((await agent.run()).attemptedFixes![0]!.reason).toContain("built from src/a.ts");
});

test("a rejected fix is undone though the command has formatted it, and a folder that was there stays", async () => {
  vi.stubEnv("TMPDIR", tempDir());
  const command = "grep -q worse a.txt && printf 'worse \\r\\n\\n' > a.txt; false";
  const { agent, file, cwd } = setup([`${setTo("worse")}\nlogs/new/b.txt\n\`\`\`\nb\n\`\`\``], {
    command,
    maxFixAttempts: 1,
  });
  mkdirSync(`${cwd}/logs`);
  const { attemptedFixes } = await agent.run();
  expect([attemptedFixes![0]!.reason, file(), readdirSync(`${cwd}/logs`)]).toEqual([
    expect.stringContaining("still fails"),
    "bad\r\n",
    [],
  ]);
});

test("where indentation has a meaning, a change to it is the user's and stays", async () => {
  vi.stubEnv("TMPDIR", tempDir());
  const command = "grep -q worse a.txt && printf '  worse\\r\\n' > a.txt; false";
  const { agent, file } = setup([setTo("worse")], { command, maxFixAttempts: 1 });
  expect([(await agent.run()).attemptedFixes![0]!.notUndone, file()]).toEqual([["a.txt"], "  worse\r\n"]);
});

test.each(["throws", "is cancelled"])("a file that changes in a trial that %s has its original kept", async (end) => {
  vi.stubEnv("TMPDIR", tempDir());
  const [controller, said] = [new AbortController(), [] as string[]];
  const validator = () => {
    writeFileSync(`${cwd}/a.txt`, "good, and mine");
    if (end === "is cancelled") controller.abort();
    throw new Error("Boom.");
  };
  const logger = { info: (line) => said.push(line) };
  const { agent, file, cwd } = setup([setTo("good")], { validator, logger, maxFixAttempts: 1 });
  await agent.start({}, { signal: controller.signal }).outcome;
  const copies = /The original is in (\S+)\./.exec(said.join("\n"))![1];
  expect([file(), readFileSync(`${copies}/a.txt`, "utf8")]).toEqual(["good, and mine", "bad\r\n"]);
});

test("the code that is shown fits the model's context", async () => {
  const cwd = tempDir({ "a.js": `${"// filler\n".repeat(2000)}function bad() {\n  boom();\n}\nbad();\n` });
  const provider = new MockProvider([], { contextTokens: 2000 });
  const { codeContext } = await new AutoDebugAgent({ provider, cwd, command: [process.execPath, "a.js"] }).step(
    "analyze_error",
  );
  expect([codeContext!.includes("boom()"), codeContext!.length < 2400]).toEqual([true, true]);
});

test("a file that the user saves while the model thinks is not replaced", async () => {
  const write = callTool("write", { path: "a.txt", content: "good\r\n" });
  const replies = [
    callTool("read", { path: "a.txt" }),
    () => (writeFileSync(`${cwd}/a.txt`, "bad\r\nmine\r\n"), write),
  ];
  const { agent, provider, cwd, file } = setup([...replies, "I give up.", "I give up."], { maxFixAttempts: 1 });
  await agent.run();
  expect([file(), lines(provider.calls[2].history).at(-1)]).toEqual([
    "bad\r\nmine\r\n",
    expect.stringMatching(/has changed since you saw it[^]*mine/),
  ]);
});
