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
import { supportAgent } from "../../examples/support-server/agent.ts";
import { openShop } from "../../examples/support-server/shop.ts";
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
  ["support", supportAgent, shop, "Go.", [calls("list_orders"), callTool("refund", { order_id: 17 }), "Done."]],
])("the %s example survives a crash at every point", async (_, build: any, world: any, input, replies) => {
  const observe = ({ ledger = "" }) => (existsSync(ledger) ? readFileSync(ledger, "utf8").trim().split("\n") : []);
  const { points, problems } = await crashTest<any, any>({
    world,
    program: () => build(new MockProvider(replies)),
    input,
    observe,
  });
  expect(problems).toEqual([]);
  expect(points).toBeGreaterThanOrEqual(20);
});
