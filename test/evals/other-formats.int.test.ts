import { writeFileSync } from "node:fs";
import { Agent, createMemoryStore, extractText } from "agentlite";
import { calledTools, caseOfRun, checks, equals, evaluate, loadCases, matches, within } from "agentlite/evals";
import { MockProvider } from "agentlite/testing";
import { beforeEach, expect, test } from "vitest";
import { chdir, lines, tempDir } from "../support/basics.ts";
import { cli } from "../support/cli.ts";
import { modelServer, says } from "../support/server.ts";

beforeEach(() => void chdir(tempDir()));

const load = (name, content, columns?) => (writeFileSync(name, content), loadCases(name, columns));
const jsonl = (...rows) => rows.map((row) => JSON.stringify(row)).join("\n");
const scoreOf = async (scorer, answer, fields) => {
  const cases = [{ id: "a", input: "?", ...fields }];
  return (await evaluate({ run: () => answer, cases, scorers: { scorer } })).trials[0]!.scores.scorer!.value;
};

test.each([
  [
    5,
    ["5", "It is 5.", "$5", "5.00", "10-5", "答案是5", "5kg"],
    ["25", "-5", "−5", "0.5", "5.5", "5,000", "-$5", "1.5.2"],
  ],
  ["18", ["18 eggs"], ["180", "118", "1.18"]],
  [1000, ["1,000", "1000.0"], ["1,000,000", "21,000"]],
  [-5, ["It is -5."], ["5", "10-5"]],
  ["18 eggs", ["She has 18 eggs."], ["118 eggs"]],
  ["007", ["Agent 007"], ["7", "1007"]],
  ["1.10", ["1.10"], ["1.1", "1.101"]],
  [["Paris", "Lutetia"], ["In Paris.", "Lutetia"], ["Rome"]],
])("%j is in %j, and not in %j", async (expected, right, wrong) => {
  const scores = await Promise.all([...right, ...wrong].map((answer) => scoreOf(matches(), answer, { expected })));
  expect(scores).toEqual([...right.map(() => 1), ...wrong.map(() => 0)]);
});

test.each([
  ["1,000", "1000", 1],
  ["18.0", 18, 1],
  ["12345678901234567891", "12345678901234567890", 0],
  ["7", "007", 0],
  ["Lutetia", ["Paris", "Lutetia"], 1],
  ["Lutetia", '["Paris", "Lutetia"]', 1],
  [["a", "b"], ["a", "b"], 1],
  ["a", [["a", "b"]], 0],
  ["", ["", "a"], 0],
])("equals gives the answer %j, where %j is expected, a %i", async (answer, expected, score) => {
  expect(await scoreOf(equals(), answer, { expected })).toBe(score);
});

test("no scorer passes for want of something to compare with", async () => {
  const empty = [[matches(), ""], [matches(), []], [matches(), null], [equals(), " "], [calledTools(), []], [checks()]];
  for (const [scorer, expected] of empty)
    await expect(scoreOf(scorer, "", { expected })).rejects.toThrow('The case "a" has no `expected`');
  expect(() => within({})).toThrow("needs a limit");
});

test.each([
  ["icontains:paris", "It is Paris.", "Rome"],
  ["not-icontains:sorry", "Yes", "Sorry"],
  ["contains-all:a1,b2", "b2 a1", "a1"],
  ["icontains-any:cat,dog", "DOG", "cow"],
  ["starts-with:Yes", "Yes, sir", "No. Yes"],
  ["regex:^\\d+$", "12", "x12"],
  ["is-json", '{"a":1}', "{a:1}"],
  ['contains-json:{"type":"object","required":["a"]}', 'See {b} and {"a":"}"}.', 'See {"b":1}.'],
  ["cost: 5 euros", "cost: 5 euros", "5"],
])("the expected answer %j passes %j and fails %j", async (expected, right, wrong) => {
  const [fields] = await load("cases.jsonl", jsonl({ input: "?", expected }));
  expect([await scoreOf(checks(), right, fields), await scoreOf(checks(), wrong, fields)]).toEqual([1, 0]);
});

test("a file of openai/evals runs, with its conversations and its accepted answers", async () => {
  const system = { role: "system", content: "Be brief." };
  const asks = { input: [system, { role: "user", content: "Capital?" }], ideal: ["Paris", "Lutetia"], topic: "maps" };
  const cases = await load("samples.jsonl", jsonl(asks, asks, { input: [system], ideal: "Paris" }));
  const provider = new MockProvider(() => "Paris");
  const report = await evaluate({
    agent: new Agent({ provider }),
    cases,
    scorers: { exact: equals() },
    concurrency: 1,
  });
  expect([report.scores.exact.mean, cases[0]!.metadata]).toEqual([1, { topic: "maps" }]);
  expect(lines(provider.calls[0]!.history)).toEqual(["system: Be brief.", "user: Capital?"]);
});

test.each([
  ["a.jsonl", jsonl({ question: "Eggs?", answer: "9 * 2 = <<9*2=18>>18\n#### 18" }), undefined],
  ["a.jsonl", jsonl({ q: "Eggs?", gold: "18", answers: { text: [] } }), { input: "q", expected: "gold" }],
  ["a.csv", "Level;The question;Gold\n1;Eggs?;18\n", { input: "The question", expected: "Gold" }],
  ["a.csv", "input,answer\nEggs?,18\n", { expected: "answer" }],
  ["a.tsv", "food\tmark\tn\nEggs\t?\t18\n", { input: "{{food}}{{mark}}", expected: "n" }],
])("%s with %j and the columns %j is one case", async (name, content, columns) => {
  expect(await load(name, content, columns)).toMatchObject([{ input: "Eggs?", expected: "18" }]);
});

const CONFIG = `prompts: ["Say {{word}} in {{language}}", file://prompts.txt]
providers: [openai:gpt-5]
defaultTest:
  assert: [{ $ref: "#/assertionTemplates/polite" }]
assertionTemplates:
  polite: { type: not-icontains, value: stupid }
tests:
  - description: Greeting
    vars: { word: <hi>, language: [French, Dutch] }
    assert:
      - { type: contains, value: "{{language}}", metric: named }
  - file://more.csv
`;

test("a config of promptfoo gives a case for each prompt and value, with the tests of its other files", async () => {
  writeFileSync("prompts.txt", "{{word}}?\n");
  writeFileSync("more.csv", "word,language,__expected1,__expected2\nbye,Latin,icontains:vale,latency(500)\n");
  const cases = await load("promptfooconfig.yaml", CONFIG);
  expect(cases.map(({ input }) => input)).toEqual([
    "Say <hi> in French",
    "<hi>?",
    "Say <hi> in Dutch",
    "<hi>?",
    "Say bye in Latin",
    "bye?",
  ]);
  expect([cases[2]!.checks, cases[4]!.checks!.slice(1)]).toEqual([
    [
      { type: "not-icontains", value: "stupid" },
      { type: "contains", value: "Dutch" },
    ],
    [
      { type: "icontains", value: "vale" },
      { type: "latency", value: 500 },
    ],
  ]);
});

test.each([
  [
    "a.yaml",
    "- vars: { q: a }\n- vars: { q: b }\n  assert: [{ type: javascript, value: x }]",
    'line 2 has the unknown check "javascript"',
  ],
  ["a.csv", "q,__expected\na,icontain:b\n", 'row 2 has the unknown check "icontain". Did you mean "icontains"?'],
  ["a.csv", "input,expected\na,similar(0.8):b\n", 'row 2 has the unknown check "similar"'],
  ["a.csv", "q,__expected\na,contains:\n", "row 2 has nothing to compare with"],
  ["a.csv", "q,r,__expected\na,b,c\n", "row 2 has no prompt for its variables (q, r)"],
  ["a.csv", "prompt,gold\na,b\n", "Name the column of prompts with --input"],
  [
    "a.yaml",
    "- vars: { q: a }\n  assert: [{ type: equals, value: x, transform: y }]",
    'line 1 has "transform" in its check',
  ],
  ["a.yaml", "prompts: ['{{other}}']\ntests: [{ vars: { q: a } }]", "line 2 has a template that cannot be filled in"],
  ["a.yaml", "prompts: [file://make.py]\ntests: [{ vars: { q: a } }]", "no code is run"],
  ["a.yaml", "tests: file://../", "outside its folder"],
  ["a.jsonl", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"],
])("%s with %j is refused: %s", async (name, content, message) => {
  await expect(load(name, content)).rejects.toThrow(message);
});

test.each([[{ input: "Hi" }], [[{ role: "assistant", content: "Hi" }]], [[{ role: "robot", content: "Hi" }]]])(
  "the input %j is named by its line before any trial begins",
  async (input) => {
    const provider = new MockProvider(() => "Hi");
    const cases = await load("a.jsonl", jsonl({ input: "Hi" }, { id: "bad", input }));
    const running = evaluate({ agent: new Agent({ provider }), cases, scorers: { any: () => true } });
    await expect(running).rejects.toThrow('The case "bad" (a.jsonl, line 2) has an input that an agent cannot take');
    expect(provider.calls).toEqual([]);
  },
);

test("a case's deps go over the eval's, and another value is another trial", async () => {
  const store = createMemoryStore();
  const run = (_input, { deps }) => `${deps.shop} ${deps.plan}`;
  for (const plan of ["free", "gold"]) {
    const cases = [{ id: "a", input: "?", deps: { plan }, expected: `north ${plan}` }];
    const report = await evaluate({
      run,
      cases,
      store,
      deps: { shop: "north", plan: "none" },
      scorers: { is: equals() },
    });
    expect(report.scores.is.mean).toBe(1);
  }
});

test("the case of a trial runs as the case that it came from", async () => {
  const store = createMemoryStore();
  const agent = new Agent({ provider: new MockProvider(({ history }) => history.map(extractText).join("|")) });
  const first = { input: "b", history: [{ role: "user" as const, content: "a" }], turns: ["c"], expected: "a|b|a|b|c" };
  const scorers = { exact: equals() };
  const { trials } = await evaluate({ agent, store, cases: [{ id: "a", ...first }], scorers });
  const saved = await caseOfRun(store, trials[0]!.runId);
  expect(saved).toMatchObject(first);
  expect((await evaluate({ agent, cases: [saved], scorers })).scores.exact.mean).toBe(1);
});

test("the command takes the columns, and scores a sheet of promptfoo by its checks", async () => {
  const { baseUrl } = await modelServer(() => says("It is Paris."));
  const run = async (...args) => (await cli(["eval", ...args, "--base-url", baseUrl, "-m", "openai/m"])).stdout;
  writeFileSync("a.csv", "country,__expected\nFrance,icontains:paris\nItaly,icontains:rome\n");
  expect(await run("a.csv")).toMatch(/checks +50\.0%[^]*It fails icontains "rome"/);
  writeFileSync("b.csv", "Q,A\nFrance,Paris\n");
  expect(await run("b.csv", "--input", "Q", "--expected", "A", "--scorer", "contains")).toMatch(/contains +100\.0%/);
});

test.each([
  ["{ type: not-contains, value: 4111 }", "card 4111111111111111", 0],
  ["{ type: not-icontains, value: 1234 }", "pin x1234", 0],
  ["{ type: contains, value: 1.10 }", "v1.10", 1],
  ["{ type: contains, value: 2 }", "1/2", 0],
  ["{ type: contains, value: 5 }", "–5", 0],
  ["{ type: equals, value: 5 }", "$5", 1],
])("the check %s gives %j the score %d", async (check, answer, score) => {
  const cases = await loadCases(`${tempDir({ "a.yaml": `- { input: Go, checks: [${check}] }` })}/a.yaml`);
  const agent = new Agent({ provider: new MockProvider([answer]) });
  expect((await evaluate({ agent, cases, scorers: { all: checks() } })).trials[0].scores.all.value).toBe(score);
});

test.each([
  ["no", "I do not know", 0],
  ["A", "Answer: B", 0],
  ["A", "Answer: A", 1],
  ["東京", "首都は東京です", 1],
  ["[1.10, 2.10]", "1.1", 0],
])("expected %s is found in %j only as a whole", async (expected, answer, score) => {
  const cases = await loadCases(`${tempDir({ "a.yaml": `- { input: Go, expected: ${expected} }` })}/a.yaml`);
  const agent = new Agent({ provider: new MockProvider([answer]) });
  expect((await evaluate({ agent, cases, scorers: { all: matches() } })).trials[0].scores.all.value).toBe(score);
});
