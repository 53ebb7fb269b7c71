import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { buildPeerSqlite, footprint, installPeers, openLab, ROOT, type Sample, timeNode } from "./lab.ts";
import type { WorkloadName } from "./workloads.ts";

const AGENTS = ["agentlite", "floor", "pi"];
const GRAPH_PEERS = ["langgraph", "langgraph-delta", "mastra", "mastra-v2"];
const PEERS_OF: Partial<Record<WorkloadName, readonly string[]>> = {
  cold: AGENTS,
  loop: AGENTS,
  stored: ["agentlite", "pi-durable"],
  storedFanout: ["agentlite", "pi-durable"],
  stream: AGENTS,
  args: AGENTS,
  long: AGENTS,
  longAnthropic: ["agentlite"],
  longResponses: ["agentlite"],
  fanout: AGENTS,
  graph: ["agentlite", ...GRAPH_PEERS],
  graphStored: ["agentlite", ...GRAPH_PEERS],
};
const PARTS = [...Object.keys(PEERS_OF), "help", "install", "growth", "leak"];

const { values } = parseArgs({
  options: { only: { type: "string" }, rounds: { type: "string", default: "5" } },
  strict: false,
});
const parts = typeof values.only === "string" ? values.only.split(",") : PARTS;
const rounds = Number(values.rounds);
if (!parts.every((part) => PARTS.includes(part)) || !(rounds >= 1) || Number.parseInt(process.versions.node) < 24) {
  console.error(`Usage, on Node 24 or later: npm run bench -- [--rounds 5] [--only ${PARTS.join(",")}]`);
  process.exit(2);
}

installPeers();
if (parts.includes("graphStored")) buildPeerSqlite();
const lab = await openLab();
const samples = new Map<string, Sample[]>();
function keep(key: string, sample: Sample): void {
  console.error(
    key,
    JSON.stringify(sample, (_, value: unknown) => (typeof value === "number" ? Number(value.toFixed(1)) : value)),
  );
  samples.set(key, [...(samples.get(key) ?? []), sample]);
}
function median(key: string, field: string): number {
  const sorted = (samples.get(key) ?? []).map((each) => each[field]!).sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}

// These are the keys of `PEERS_OF`.
const workloads = Object.keys(PEERS_OF).filter((name) => parts.includes(name)) as WorkloadName[];
// Peers take turns within each round, so that noise hits all alike.
for (let round = 0; round < rounds; round++) {
  for (const name of workloads)
    for (const peer of PEERS_OF[name]!) keep(`${name} ${peer}`, await lab.sample(peer, name));
  for (let i = 0; i < 3 && parts.includes("help"); i++) {
    keep("help agentlite", { ms: (await timeNode([join(ROOT, "dist/cli/bin.js"), "--help"])).wallMs });
    keep("help node", { ms: (await timeNode(["-e", "0"])).wallMs });
  }
}
if (parts.includes("install"))
  for (const peer of ["agentlite", "mastra"] as const) keep(`install ${peer}`, await footprint(peer));
const growing = parts.includes("growth") ? workloads.filter((name) => name !== "cold") : [];
for (const name of growing) keep(`${name} tenfold`, await lab.sample("agentlite", name, 10));
if (parts.includes("leak")) keep("leak", await lab.sample("agentlite", "leak"));
lab.close();

const short = (value: number): string => value.toLocaleString("en", { maximumSignificantDigits: 3 });
const print = (...cells: readonly string[]): void => console.log(`| ${cells.join(" | ")} |`);
/** `most` is the highest ratio of ours to theirs that meets the target. */
function compare(what: string, [ours, theirs]: readonly [number, number], against: string, most: number): void {
  if (Number.isNaN(ours + theirs)) return;
  if (ours / theirs > most) process.exitCode = 1;
  print(
    what,
    short(ours),
    `${against}: ${short(theirs)}`,
    (ours / theirs).toFixed(2),
    most.toFixed(2),
    ours / theirs <= most ? "met" : "**missed**",
  );
}
const pair = (name: string, peer: string, field = "cpuMs", scale = 1): [number, number] => [
  median(`${name} agentlite`, field) * scale,
  median(`${name} ${peer}`, field) * scale,
];
const best = (name: string): string =>
  GRAPH_PEERS.toSorted((a, b) => median(`${name} ${a}`, "cpuMs") - median(`${name} ${b}`, "cpuMs"))[0]!;

console.log(
  `Node ${process.versions.node}, ${availableParallelism()} cores of ${cpus()[0]?.model}, medians of ${rounds}\n`,
);
console.log("| Workload | AgentLite | Against | Ratio | At most | |\n|---|--:|--:|--:|--:|---|");
compare("a stored step, µs", pair("stored", "pi-durable", "cpuMs", 0.5), "pi-durable", 1 / 10);
compare("1,000 stored agents, ms", pair("storedFanout", "pi-durable"), "pi-durable", 1 / 10);
compare("cold start, ms", pair("cold", "pi", "coldMs"), "pi", 1 / 5);
compare("loop, µs a step", pair("loop", "pi", "cpuMs", 0.5), "pi", 1 / 4.3);
compare("loop, µs a step", pair("loop", "floor", "cpuMs", 0.5), "floor", 1.6);
compare("stream, ms", pair("stream", "pi"), "pi", 1 / 2);
compare("2 MB of arguments, ms", pair("args", "pi"), "pi", 1 / 2);
compare("1,000 steps, µs a step", pair("long", "floor"), "floor", 1);
for (const api of ["Anthropic", "Responses"]) {
  const [ours, chat] = [median(`long${api} agentlite`, "cpuMs"), median("long agentlite", "cpuMs")];
  compare(`1,000 steps on ${api}, µs a step`, [ours, chat], "Chat Completions", 1.2);
}
compare("1,000 agents, ms", pair("fanout", "pi"), "pi", 1 / 5);
compare("1,000 agents, ms", pair("fanout", "floor"), "floor", 1.4);
compare("1,000 agents, MB", [median("fanout agentlite", "rssMB"), 180], "limit", 1);
compare("1,000 agents, MB", pair("fanout", "pi", "rssMB"), "pi", 1 / 2);
compare("graph, µs a step", pair("graph", best("graph")), best("graph"), 1 / 4);
compare("graph on SQLite, µs a step", pair("graphStored", best("graphStored")), best("graphStored"), 1 / 4);
compare("its database, MB", [median("graphStored agentlite", "diskMB"), 3], "limit", 1);
compare("`--help`, ms", pair("help", "node", "ms"), "`node -e 0`", 2);
compare("install, packages", pair("install", "mastra", "packages"), "Mastra", 1);
compare("install, MB", pair("install", "mastra", "installMB"), "Mastra", 1);
// The compiler's own output is on that heap too, and grows a little.
compare("MB held after 100,000 runs", [median("leak", "lateMB"), median("leak", "earlyMB")], "after 1,000", 1.05);

if (growing.length > 0) console.log("\n| At ten times the size | Bytes | CPU | Peak memory | |\n|---|--:|--:|--:|---|");
for (const name of growing) {
  const [traffic, cpu, memory] = ["trafficMB", "cpuMs", "rssMB"].map(
    (field) => median(`${name} tenfold`, field) / median(`${name} agentlite`, field),
  );
  // A graph sends nothing, and its state is ten times the size.
  const bytes = name.startsWith("graph") ? 10 : traffic!;
  const isMet = Math.max(cpu!, memory!) <= bytes;
  if (!isMet) process.exitCode = 1;
  print(name, ...[bytes, cpu!, memory!].map((factor) => `× ${factor.toFixed(1)}`), isMet ? "met" : "**missed**");
}
