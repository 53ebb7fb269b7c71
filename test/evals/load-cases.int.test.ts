import { mkdirSync, truncateSync, writeFileSync } from "node:fs";
import { loadCases } from "agentlite/evals";
import { beforeEach, expect, test } from "vitest";
import { chdir, tempDir } from "../support/basics.ts";

beforeEach(() => void chdir(tempDir()));

const load = (name, content) => (writeFileSync(name, content), loadCases(name));

const CASES = [
  { id: "1", input: 'Say "hi",\ntwice', expected: "007", approve: true, metadata: { topic: "style" } },
  { id: "2", input: "Is a café €5?", expected: "no", approve: false, turns: ["And tea?"] },
];
const ROWS = [
  ["id", "input", "expected", "approve", "turns", "topic"],
  ["1", '"Say ""hi"",\ntwice"', "007", "TRUE", "", "style"],
  ["2", "Is a café €5?", "no", "FALSE", '"[""And tea?""]"', ""],
];
const sheet = (delimiter = ",", end = "\n") => ROWS.map((cells) => cells.join(delimiter) + end).join("");
const CLEAN = {
  "cases.csv": sheet(),
  "cases.jsonl": CASES.map((each) => `${JSON.stringify(each)}\n`).join(""),
  "cases.json": JSON.stringify(CASES, null, 2),
  "cases.yaml": `cases:
  - id: 1
    input: |-
      Say "hi",
      twice
    expected: 007
    approve: yes
    metadata: { topic: style }
  - id: 2
    input: Is a café €5?
    expected: no
    approve: FALSE
    turns: [And tea?]
`,
};
const SAVED = {
  "as it is": (text) => text,
  "with a BOM": (text) => `\uFEFF${text}`,
  "with CRLF": (text) => text.replaceAll("\n", "\r\n"),
  "with CR": (text) => text.replaceAll("\n", "\r"),
  "as UTF-16": (text) => Buffer.from(`\uFEFF${text}`, "utf16le"),
  "as Windows-1252": (text) => Buffer.from(text.replace("€", "\x80"), "latin1"),
  "in a code fence": (text) => `\`\`\`text\n${text}\n\`\`\`\n`,
};

test.each(Object.keys(CLEAN).flatMap((name) => Object.keys(SAVED).map((how) => [name, how])))(
  "%s saved %s gives the same cases",
  async (name, how) => expect(await load(name, SAVED[how](CLEAN[name]))).toEqual(CASES),
);

test.each([
  ["semicolons", "a.csv", sheet(";")],
  ["tabs", "a.TSV", sheet("\t")],
  ["a sep= line", "a.csv", `sep=:\n${sheet(":")}`],
  ["a space after each comma", "a.csv", sheet(", ")],
  ["blank rows and empty columns", "a.csv", sheet(",", ",,\n\n,,,,,,,\n")],
  ["a title", "a.csv", `Our cases; draft,,\n\n${sheet()}`],
  [
    "other headers",
    "a.csv",
    sheet().replace("id,input,expected,approve,turns,", "ID, Input , EXPECTED, Approve, Turns, "),
  ],
  ["comments", "a.jsonl", `// Ours\n\n${CLEAN["cases.jsonl"]}`],
  ["a list under cases", "a.json", JSON.stringify({ cases: CASES })],
  ["no-break spaces", "a.yml", CLEAN["cases.yaml"].replace(/^ +/gm, (run) => "\u00A0".repeat(run.length))],
  ["a document for each case", "a.yml", CASES.map((each) => `---\n${JSON.stringify(each)}\n`).join("")],
])("a file with %s reads like a clean one", async (_, name, text) => expect(await load(name, text)).toEqual(CASES));

test.each([
  ["a.csv", "input\nHello, you; there\n", { input: "Hello, you; there" }],
  ["a.csv", 'expected, input, turns\n1,"a, ""b"", c", []\n', { input: 'a, "b", c', expected: "1", turns: [] }],
  ["a.csv", "input,expected\n a ,TRUE\n", { input: " a ", expected: "TRUE" }],
  ["a.csv", ",input\n0,a\n", { input: "a" }],
  ["a.csv", "input,tier,user_id,metadata.answer\na,b,c,d\n", { metadata: { tier: "b", user_id: "c", answer: "d" } }],
  ["a.jsonl", '{"id":12345678901234567891,"input":"a","turns":null}', { id: "12345678901234567891" }],
  ["a.yaml", "- { id: 1.10, input: 42, expected: 1.10 }", { id: "1.10", input: "42", expected: "1.10" }],
  ["a.yaml", "%YAML 1.1\n---\n- { input: no, expected: 2024-01-02 }", { input: "no", expected: "2024-01-02" }],
  ["a.yaml", "- { input: a, expected: 5, answers: [true, 2] }", { expected: 5, answers: ["true", "2"] }],
  ["a.yaml", '- { input: a, expected: "5" }', { expected: "5" }],
  ["a.yaml", "- input: { zip: 01234, price: 19.90 }", { input: { zip: "01234", price: 19.9 } }],
  ["a.yaml", "base: &base { user: Ann }\ncases:\n  - { <<: *base, input: a }", { user: "Ann" }],
])("%s with %j keeps what was meant", async (name, text, fields) => {
  expect(await load(name, text)).toMatchObject([fields]);
});

test("a missing id outlasts new rows, a new expected answer and a change of format", async () => {
  const [first] = await load("a.csv", "input,expected\nHello,a\n");
  const [other, same] = await load("a.yaml", "- input: New\n- { input: Hello, expected: b }");
  expect(same!.id).toBe(first!.id);
  expect(other!.id).not.toBe(first!.id);
});

const aliasBomb = Array.from({ length: 9 }, (_, i) => `a${i + 1}: &a${i + 1} [${`*a${i}, `.repeat(9)}]\n`).join("");

test.each([
  ["a.csv", 'id,input\n1,"a\nb"\n\n2,\n', "a.csv, row 4 (line 5) has no input"],
  ["a.csv", "id,input\n1,a\n1,b\n", "row 3 has the same id as a.csv, row 2"],
  ["a.csv", "input\na\na\n", "row 3 asks the same as a.csv, row 2"],
  ["a.csv", "input,expcted\na,b\n", 'Did you mean "expected"?'],
  ["a.csv", "input,Expected Output\na,b\n", 'Did you mean "expected"?'],
  ["a.csv", "input,Input\na,b\n", 'two columns "input"'],
  ["a.csv", "prompt,expected\na,b\n", 'no column "input"'],
  ["a.csv", "id,input\n1,a,b\n", 'row 2 has "b" in column 3, which has no header'],
  ["a.csv", 'id,input\n1,a\n2,"b\n3,c\n', "row 3 has a quote that does not end its cell"],
  ["a.csv", "input,turns\na,b\n", 'row 2, column "turns" is not valid JSON'],
  ["a.csv", "input\n", "has no cases"],
  ["a.csv", "input\na\0b", "line 2 has a NUL character"],
  ["a.xlsx", "PK", 'Save the sheet as "CSV UTF-8"'],
  ["a.pdf", "", "Name a .jsonl"],
  ["a.jsonl", '{"input":"a"}\n\n{"input":"b",}', "a.jsonl, line 3 is not valid JSON"],
  ["a.jsonl", '{"input":"a","metadata":1}', "line 1 must have an object as its metadata"],
  ["a.json", '[\n{"input":"}\\""},\n{"inptu":"b"}]', 'line 3 has the unknown field "inptu"'],
  ["a.json", '[\n{"input":"a"},\n{"input" "b"}]', "line 3 is not valid JSON"],
  ["a.yaml", "- input: a\n\n- expected: b", "a.yaml, line 3 has no input"],
  ["a.yaml", "- input: a\n  input: b", 'line 2 has "input" a second time'],
  ["a.yaml", "- input: Where is order #12?", 'would lose "#12?" as a comment'],
  ["a.yaml", "- input: Note: a", "line 1 is not valid YAML"],
  ["a.yaml", "- input: {{name}}", "a key that is not text"],
  ["a.yaml", "- input: *bold*", "an alias with no anchor"],
  ["a.yaml", "- input: !important thing", "an unknown tag"],
  ["a.yaml", "samples: []", 'under "cases:"'],
])("%s with %j is refused", async (name, text, message) => {
  await expect(load(name, text)).rejects.toMatchObject({
    code: "invalid_case",
    message: expect.stringContaining(message),
  });
});

test.each([
  ["a.jsonl", "nested more than 64", `{"input":${"[".repeat(1e5)}${"]".repeat(1e5)}}`],
  ["a.json", "nested more than 64", "[".repeat(1e5)],
  ["a.yaml", "nested more than 64", "[".repeat(1e5)],
  ["a.yaml", "nested more than 64", "- input: &a [*a]"],
  ["a.yaml", "Check its aliases", `a0: &a0 x\n${aliasBomb}cases: [{ input: *a9 }]`],
  ["a.csv", "more than 100000 cases", `input\n${"a\n".repeat(100_001)}`],
])("%s past a limit is refused with %j", async (name, message, text) => {
  await expect(load(name, text)).rejects.toThrow(message);
});

test("a missing file, a folder and a file that is too large are each named as that", async () => {
  mkdirSync("folder");
  writeFileSync("large.csv", "");
  truncateSync("large.csv", 33 * 2 ** 20);
  await expect(loadCases("gone.csv")).rejects.toThrow("gone.csv: there is no such file");
  await expect(loadCases("folder")).rejects.toThrow("folder is a folder");
  await expect(loadCases("large.csv")).rejects.toThrow("larger than 32 MB");
});
