import { readFileSync } from "node:fs";
import { AutoDebugAgent } from "agentlite/fix";
import { crashTest, MockProvider } from "agentlite/testing";
import { expect, test } from "vitest";
import { tempDir } from "../support/basics.ts";
import { change, setTo } from "../support/fixes.ts";

test("crashTest is clean on the graph", async () => {
  const replies = [setTo("worse"), change("bad", "still"), change("still", "good")];
  const { points, problems } = await crashTest({
    world: () => tempDir({ "a.txt": "bad\n" }),
    program: (cwd) =>
      new AutoDebugAgent({ provider: new MockProvider(replies), cwd, command: "cat a.txt; grep -q good a.txt" }),
    input: {},
    observe: (cwd) => [readFileSync(`${cwd}/a.txt`, "utf8")],
  });
  expect(problems).toEqual([]);
  expect(points).toBeGreaterThan(80);
});
