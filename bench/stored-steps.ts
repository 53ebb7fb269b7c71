// Stored steps a second on one PostgreSQL database, beside DBOS: npm run bench:steps -- POSTGRES_URL
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { END, Graph } from "agentlite/graph";
import { openPostgresStore } from "agentlite/postgres";
import { installPeers, PEERS } from "./speed/lab.ts";

const [RUNS, AT_ONCE, STEPS, ROUNDS, CONNECTIONS] = [200, 50, 20, 3, 10];

interface Way {
  run(): Promise<number>;
  close(): Promise<void>;
}

const [url] = process.argv.slice(2);
if (!url) {
  console.error("Usage: npm run bench:steps -- POSTGRES_URL");
  process.exit(2);
}

async function ours(storeUrl: string, onCrash: "report" | "rerun"): Promise<Way> {
  const store = await openPostgresStore(storeUrl, { maxConnections: CONNECTIONS });
  const graph = new Graph<{ sum: number }>({
    entry: "all",
    nodes: {
      async all(_, { step }) {
        let sum = 0;
        for (let index = 0; index < STEPS; index++) sum += await step(`step-${index}`, () => index, { onCrash });
        return { sum };
      },
    },
    edges: { all: END },
  });
  return { run: async () => (await graph.run({ sum: 0 }, { store })).sum, close: () => store.close() };
}

async function stepsPerSecond(way: Way): Promise<number> {
  const startedAt = performance.now();
  const work = async (): Promise<void> => {
    for (let count = 0; count < RUNS / AT_ONCE; count++) {
      if ((await way.run()) !== (STEPS * (STEPS - 1)) / 2) throw new Error("A run has given the wrong sum.");
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return (RUNS * STEPS) / ((performance.now() - startedAt) / 1000);
}

installPeers();
const dbos = await import(pathToFileURL(join(PEERS, "dbos.mjs")).href);
const ways: Record<string, Way> = {
  "AgentLite, default steps": await ours(url, "report"),
  "AgentLite, steps marked `rerun`": await ours(url, "rerun"),
  DBOS: await dbos.open({ url, steps: STEPS, connections: CONNECTIONS }),
};
const samples = new Map(Object.keys(ways).map((name): [string, number[]] => [name, []]));
// The first round warms up, and does not count.
for (let round = 0; round <= ROUNDS; round++) {
  for (const [name, way] of Object.entries(ways)) samples.get(name)!.push(await stepsPerSecond(way));
}
console.log("| Way | Steps a second |\n| --- | ---: |");
for (const [name, [, ...counted]] of samples)
  console.log(`| ${name} | ${Math.round(counted.toSorted((a, b) => a - b)[ROUNDS >> 1]!)} |`);
for (const way of Object.values(ways)) await way.close();
