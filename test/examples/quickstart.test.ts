import { callTool, MockProvider } from "agentlite/testing";
import { expect, test } from "vitest";
import { handbookAgent, isSourced } from "../../examples/quickstart/agent.ts";
import { index } from "../../examples/quickstart/handbook.ts";
import { resultsOf } from "../support/basics.ts";

const deps = { index };
const url = index[0]!.url;

test("it searches the index that is handed in, adds, and is made to correct its source", async () => {
  const replies = [callTool("search", { query: "paid leave" }), callTool("add", { a: 27, b: 3 })];
  const answers = ["https://made-up.example", url].map((each) => JSON.stringify({ answer: "30", url: each }));
  const agent = handbookAgent(new MockProvider([...replies, ...answers]));
  expect(await agent.run("Leave, with 3 more days?", { deps })).toEqual({ answer: "30", url });
  expect(resultsOf(agent.history)).toEqual([JSON.stringify([index[0]]), "30"]);
});

test.each([
  ["a missing field", { answer: "27" }, /needed/],
  ["an empty answer", { answer: " ", url }, /empty/],
  ["a bad URL", { answer: "27", url: "see the handbook" }, /must be a page/],
])("%s does not count as done", (_, answer, reason) => {
  expect(isSourced(answer, { deps })).toMatch(reason);
});
