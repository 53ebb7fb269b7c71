import { callTool, MockProvider } from "agentlite/testing";
import { expect, test } from "vitest";
import { checkFacts } from "../../examples/fact-checker/agent.ts";
import { calculate } from "../../examples/fact-checker/calculate.ts";
import { readLibrary } from "../../examples/sources.ts";
import { root } from "../support/basics.ts";

const deps = await readLibrary(`${root}/examples/fact-checker/sources`);
const cases = [
  [
    "The bridge opened in 1998.",
    callTool("search_sources", { query: "bridge opened" }),
    "true",
    "opened on 14 May 1998",
  ],
  ["The bridge is 900 m long.", callTool("search_sources", { query: "metres long" }), "false", "is 640 metres long"],
  ["15% of 1,200 is 200.", callTool("calculate", { expression: "15% * 1,200" }), "false", "1,200 = 180"],
  [
    "It opened on a Thursday.",
    callTool("check_dates", { date: "1998-05-14", until: "1998-06-01" }),
    "true",
    "Thursday. 1998-06-01 is 18 days later",
  ],
  ["The mayor owns a parrot.", callTool("search_sources", { query: "mayor parrot" }), "unverifiable", ""],
] as const;

async function expectVerdicts(chosen) {
  const replies = chosen.flatMap(([, call, verdict, evidence]) => [call, JSON.stringify({ verdict, evidence })]);
  const provider = new MockProvider([JSON.stringify({ claims: chosen.map(([claim]) => claim) }), ...replies]);
  expect(await checkFacts("Some prose.", provider, { deps })).toEqual(
    chosen.map(([claim, , verdict, evidence]) => ({ claim, verdict, evidence })),
  );
}

test.each(cases)("%s gets its verdict, with evidence from a tool", (...each) => expectVerdicts([each]));

test("several claims each get their own", () => expectVerdicts(cases));

test("made-up evidence never gives a verdict", async () => {
  const provider = new MockProvider(['{"claims":["It is red."]}', cases[0][1]], {
    fallback: '{"verdict":"true","evidence":"The bridge is red."}',
  });
  expect(await checkFacts("It is red.", provider, { deps })).toMatchObject([{ verdict: "unverifiable" }]);
});

test("the calculator keeps precedence, and runs no code", () => {
  expect(calculate("-2^2 + 3 * (4 - 1.5) / 5")).toBe(-2.5);
  expect(() => calculate("process.exit()")).toThrow(/Unexpected p/);
});
