import { existsSync, readFileSync } from "node:fs";
import { END, Graph } from "agentlite/graph";
import { callTool, crashTest, MockProvider } from "agentlite/testing";
import { expect, test } from "vitest";
import { dataQualityAgent } from "../../examples/data-quality/agent.ts";
import { readTable } from "../../examples/data-quality/table.ts";
import { checkFacts } from "../../examples/fact-checker/agent.ts";
import { handbookAgent } from "../../examples/quickstart/agent.ts";
import { index } from "../../examples/quickstart/handbook.ts";
import { writeArticle } from "../../examples/research/pipeline.ts";
import { supportAgent } from "../../examples/support-server/lib/agent.ts";
import { openShop } from "../../examples/support-server/lib/shop.ts";
import { calls, tempDir } from "../support/basics.ts";

/** A function that runs several agents becomes one durable run as a graph's only node. */
const asGraph = (run) => (provider) =>
  new Graph<any, any>({
    entry: "n",
    nodes: { n: async (_, context) => ({ out: await run("Text.", provider, context) }) },
    edges: { n: END },
  });
const library = () => ({ passages: [{ source: "a.md", text: "The bridge is long." }] });
const search = callTool("search_sources", { query: "bridge" });

function shop() {
  const ledger = `${tempDir()}/refunds.txt`;
  return { user: "user-1", shop: openShop(ledger), ledger };
}

test.each([
  [
    "quickstart",
    handbookAgent,
    () => ({ index }),
    "Go.",
    [callTool("search", { query: "leave" }), JSON.stringify({ answer: "27", url: index[0]!.url })],
  ],
  [
    "data-quality",
    dataQualityAgent,
    () => ({ table: readTable("a,b\n1,2\n") }),
    "Go.",
    ["Fine.", calls("validate_csv", "find_anomalies"), "Done."],
  ],
  [
    "fact-checker",
    asGraph(checkFacts),
    library,
    {},
    ['{"claims":["Long."]}', search, '{"verdict":"true","evidence":"is long"}'],
  ],
  ["research", asGraph(writeArticle), library, {}, [search, "Notes.", "Draft.", "Final."]],
])("the %s example survives a crash at every point", async (_, build: any, world: any, input, replies) => {
  const { points, problems } = await crashTest<any, any>({
    world,
    program: () => build(new MockProvider(replies)),
    input,
    observe: () => [],
  });
  expect(problems).toEqual([]);
  expect(points).toBeGreaterThanOrEqual(20);
});

test("the support example survives a crash at every point of a run that uses all its features", async () => {
  const spare = new MockProvider([
    calls("transfer_to_billing"),
    callTool("refund", { order_id: 17, euros: 39 }),
    calls("transfer_to_support"),
    callTool("remind", { about: "the parcel", minutes: 60 }),
    "Please post the parcel.",
  ]);
  const ledgers: string[] = [];
  const { points, problems } = await crashTest({
    world: shop,
    program: () => supportAgent(new MockProvider(() => new Error("The model is down.")), [spare]),
    input: "Refund order 17 to card 4242 4242 4242 4242, and remind me to post it.",
    decide: () => ({ approved: true, arguments: { order_id: 17, euros: 20 } }),
    observe({ ledger }) {
      const text = existsSync(ledger) ? readFileSync(ledger, "utf8") : "";
      ledgers.push(text);
      return text.split("\n").filter(Boolean);
    },
  });
  expect(problems).toEqual([]);
  expect(points).toBeGreaterThanOrEqual(60);
  for (const ledger of ledgers) expect(ledger).toMatch(/^17 20 \S+\n$/);
  expect(spare.remaining).toBe(0);
  expect(JSON.stringify(spare.calls)).toContain("card [redacted],");
});
