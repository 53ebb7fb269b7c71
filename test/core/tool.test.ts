import { toStandardJsonSchema } from "@valibot/to-json-schema";
import { extractText, tool, toolError, toolOk, Toolset } from "agentlite";
import { testContext } from "agentlite/testing";
import * as v from "valibot";
import { expect, test } from "vitest";
import { z } from "zod";
import { add, simple, untilAborted } from "../support/basics.ts";

const handle = (each, json = "{}", limits?) =>
  new Toolset([each]).handle({ id: "1", name: each.name, arguments: json }, undefined, limits);
const define = (fields) => tool({ name: "t", description: "", run: () => "ran", ...fields });
const plain = {
  type: "object",
  properties: { a: { type: "number" }, b: { type: "number" } },
  required: ["a", "b"],
  additionalProperties: false,
};

test.each([
  ["zod", z.object({ a: z.number(), b: z.number() })],
  ["Valibot", toStandardJsonSchema(v.object({ a: v.number(), b: v.number() }))],
  ["JSON Schema", plain],
])("a %s input describes the arguments and checks them, naming the field", async (_, input) => {
  const sum = define({ input, run: async ({ a, b }) => a + b });
  expect(sum.parameters).toMatchObject({ type: "object", properties: { a: { type: "number" } }, required: ["a", "b"] });
  expect(extractText(await handle(sum, '{"a":2,"b":3}'))).toBe("5");
  const wrong = await handle(sum, '{"a":2,"b":"x"}');
  expect(wrong.isError).toBe(true);
  expect(extractText(wrong)).toMatch(/invalid:\nb: [^\n]*number[^\n]*\nCorrect/);
});

test("an extra field is named", async () => {
  expect(extractText(await handle(define({ input: plain }), '{"a":1,"b":2,"c":3}'))).toContain(
    "c: This field is not allowed",
  );
});

test.each([
  [{ name: "has space" }, /name/],
  [{ name: "x".repeat(65) }, /name/],
  [{ description: undefined }, /description/],
  [{ run: undefined }, /run/],
  [{ parameters: {} }, /no option "parameters"/],
  [{ input: { a: { type: "number" } } }, /belong under/],
  [{ onCrash: "retry" }, /onCrash/],
  [{ timeoutMs: 0 }, /timeoutMs/],
  [{ input: "object" }, /must be a zod schema/],
  [{ input: z.string() }, /describes an object/],
  [{ input: z.object({ at: z.date() }) }, /Date/],
  [{ input: v.object({}) }, /gives no JSON Schema/],
  [{ input: { a: z.number() } }, /not JSON/],
  [{ input: { properties: { a: { type: "int" } } } }, /properties.a.type is "int"/],
  [{ input: { properties: { a: "string" } } }, /properties.a must be a schema/],
  [{ input: { properties: [] } }, /properties must be/],
  [{ input: { required: "a" } }, /required/],
  [{ input: { anyOf: {} } }, /anyOf must be a list/],
  [{ input: { properties: { a: { minimum: "1" } } } }, /minimum/],
  [{ input: { properties: { a: { pattern: "(" } } } }, /pattern/],
  [{ input: { properties: { a: { $ref: "#/$defs/gone" } } } }, /does not exist/],
])("a wrong definition is refused at once (%#)", (fields, message) => {
  expect(() => define(fields)).toThrow(message);
});

const text = (value) => [{ type: "text", text: value }];
const image = { type: "image_url", url: "data:image/png;base64,AA==" };

test.each([
  ["a string", 'say "hi"', { content: text('say "hi"') }],
  ["JSON", { n: [1, null] }, { content: text('{"n":[1,null]}') }],
  ["a Map, a Set and NaN", [new Map([["a", 1]]), new Set([2]), NaN], { content: text('[{"a":1},[2],"NaN"]') }],
  ["an error", toolError(new Error("full")), { content: text("full"), isError: true }],
  ["a string beside a part", ["a", image], { content: [...text("a"), image] }],
  ["nothing", undefined, { content: [] }],
  ["parts", [...text("a"), image], { content: [...text("a"), image] }],
  [
    "a record that only looks like a part",
    { type: "file", url: "https://a", size: 1 },
    { content: text('{"type":"file","url":"https://a","size":1}') },
  ],
  ["toolOk", toolOk("all of it", "short"), { content: text("all of it"), summary: "short" }],
  ["toolError", toolError("no", "failed"), { content: text("no"), isError: true, summary: "failed" }],
])("a tool can return %s", async (_, value, fields) => {
  expect(await handle(simple("t", () => value))).toEqual({ role: "tool", toolCallId: "1", ...fields });
});

const circular: any = {};
circular.self = circular;

test.each([
  ["broken JSON", add, '{"a":', /not valid JSON/],
  ["arguments that are no object", add, "[1]", /must be a JSON object/],
  ["arguments nested too deep", add, `{"a":${"[".repeat(300)}${"]".repeat(300)}}`, /nested more than/],
  ["a check that throws", define({ input: z.object({}).refine(() => JSON.parse("x")) }), "", /could not be checked/],
  ["a throw", simple("t", () => Promise.reject(new Error("boom"))), "", /"t" failed: boom/],
  ["a thrown object", simple("t", () => Promise.reject({ why: 1 })), "", /"why":1/],
  ["a circular result", simple("t", () => circular), "", /circular/],
  ["a function as the result", simple("t", () => () => {}), "", /not JSON/],
  ["a timeout", simple("t", () => new Promise(() => {}), { timeoutMs: 1 }), "", /timed out after 1 ms/],
  ["a need for approval", simple("t", () => 1, { needsApproval: () => JSON.parse("x") }), "", /approval/],
  ["a question outside a run", simple("t", ({ step }) => step("a", ({ ask }) => ask("q", {}))), "", /in an agent/],
])("%s becomes a result that the model can act on", async (_, each, json, message) => {
  const result = await handle(each, json);
  expect(result.isError).toBe(true);
  expect(extractText(result)).toMatch(message);
});

test("a timeout aborts the tool's signal", async () => {
  let seen;
  await handle(
    simple("t", ({ signal }) => untilAborted((seen = signal))),
    "",
    { timeoutMs: 1 },
  );
  expect(seen.aborted).toBe(true);
});

test("oversized output keeps its head and tail, and whole characters", async () => {
  const output = extractText(
    await handle(
      simple("t", () => `start${"😀".repeat(500)}end`),
      "",
      { maxOutputChars: 100 },
    ),
  );
  expect(output).toMatch(/^start[^]*truncated[^]*end$/);
  expect(output.length).toBeLessThan(200);
  expect(output.isWellFormed()).toBe(true);
  const huge = { type: "image_url", url: `data:,${"a".repeat(20_000_001)}` };
  expect(extractText(await handle(simple("t", () => huge)))).toContain("too large");
});

test("a toolset adds, removes and lists, and refuses a duplicate", async () => {
  const tools = new Toolset([add]).add(simple("other", () => 1));
  expect(() => tools.add(add)).toThrow(/already a tool named "add"/);
  expect(() => tools.add({ name: "x" } as any)).toThrow(/tool\(/);
  expect(extractText(await tools.handle({ id: "1", name: "sub", arguments: "" }))).toBe(
    'Unknown tool "sub". The tools are: add, other.',
  );
  expect([tools.remove("add"), tools.remove("add")]).toEqual([true, false]);
  expect([...tools]).toEqual(tools.list());
  expect(tools.list().map(({ name }) => name)).toEqual(["other"]);
});

test("testContext lets a tool be called alone", async () => {
  const greet = simple(
    "greet",
    async ({ deps, step, ask }) => `${await step("name", () => deps.name)} ${await ask("q", { question: "?" })}`,
  );
  expect(await greet.run({}, testContext({ deps: { name: "Ada" }, onWait: () => "yes" }))).toBe("Ada yes");
});
