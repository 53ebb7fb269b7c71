// Prints the figures of "Serving" in docs/performance.md. This process is the load generator.
import { availableParallelism, cpus } from "node:os";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { installPeers } from "../speed/lab.ts";
import { IDLE_MS, measurePaused, measureSpeed, measureStreams, OPEN_STREAMS, PAUSED_RUNS } from "./measures.ts";
import { compile, type ServerName, startModel } from "./processes.ts";

const PARTS = ["speed", "streams", "paused"];
const MIN_SPEED_RATIO = 4;
const MAX_RESIDENT_MB = 400;
/** On a machine with much memory, Node 24 lets its space for new objects grow to 134 MB. */
const SMALL_NURSERY = "--max-semi-space-size=16";
/** This is 100 bytes a run, which is less than its id and a place in a map. */
const MAX_HELD_MB = 1;
/** This is 1% of a core. */
const MAX_IDLE_CPU_MS = IDLE_MS / 100;

const { values } = parseArgs({
  options: { only: { type: "string" }, rounds: { type: "string", default: "3" }, profile: { type: "string" } },
});
const parts = values.only?.split(",") ?? PARTS;
const rounds = Number(values.rounds);
const isUnderstood = parts.every((part) => PARTS.includes(part)) && Number.isInteger(rounds) && rounds >= 1;
if (!isUnderstood || Number.parseInt(process.versions.node) < 24) {
  const options = `[--rounds 3] [--only ${PARTS.join(",")}] [--profile FOLDER]`;
  console.error(`Usage, on Node 24 or later: npm run bench:serve -- ${options}`);
  process.exit(2);
}

compile();
const model = await startModel();
const speeds: string[] = [];
const targets: string[] = [];
const missed: string[] = [];

if (values.profile) {
  const nodeFlags = ["--cpu-prof", `--cpu-prof-dir=${resolve(values.profile)}`];
  await measureSpeed(model, { names: ["AgentLite"], rounds, nodeFlags });
  console.log(`The profile of AgentLite's server is in ${values.profile}.`);
} else {
  if (parts.includes("speed")) await compareSpeed();
  if (parts.includes("streams")) {
    atMost(`peak resident MB with ${short(OPEN_STREAMS)} open streams`, await measureStreams([]), MAX_RESIDENT_MB);
    atMost(`the same with ${SMALL_NURSERY}`, await measureStreams([SMALL_NURSERY]), MAX_RESIDENT_MB);
  }
  if (parts.includes("paused")) {
    const { heldMB, idleCpuMs } = await measurePaused(model);
    atMost(`MB of heap held by ${short(PAUSED_RUNS)} paused runs`, heldMB, MAX_HELD_MB);
    atMost(`CPU ms of ${IDLE_MS / 1000} idle seconds with those runs stored`, idleCpuMs, MAX_IDLE_CPU_MS);
  }
  report();
}
await model.close();

async function compareSpeed(): Promise<void> {
  installPeers();
  const names: ServerName[] = ["AgentLite", "AI SDK", "Mastra"];
  const results = await measureSpeed(model, { names, rounds, nodeFlags: [] });
  const ratesOf = (name: ServerName): number[] =>
    results.filter((each) => each.name === name).map((each) => each.chatsPerCpuSecond);
  for (const name of names) {
    const rates = ratesOf(name);
    const range = `${short(Math.min(...rates))} to ${short(Math.max(...rates))}`;
    const wallMs = median(results.filter((each) => each.name === name).map((each) => each.wallMs));
    speeds.push(row(name, short(median(rates)), range, short(wallMs / 1000)));
  }
  const ratio = median(ratesOf("AgentLite")) / median(ratesOf("AI SDK"));
  const what = "chats for each CPU second, as a factor over the AI SDK's";
  judge(what, ratio, { target: `at least ${MIN_SPEED_RATIO}`, isMet: ratio >= MIN_SPEED_RATIO });
}

function atMost(what: string, value: number, most: number): void {
  judge(what, value, { target: `at most ${most}`, isMet: value <= most });
}

function judge(what: string, value: number, { target, isMet }: { target: string; isMet: boolean }): void {
  targets.push(row(what, short(value), target, isMet ? "met" : "**missed**"));
  if (!isMet) missed.push(what);
}

function report(): void {
  console.log(`Node ${process.versions.node}, ${availableParallelism()} cores of ${cpus()[0]?.model}\n`);
  if (speeds.length > 0) {
    console.log(row("Server", `Chats for each CPU second, median of ${rounds}`, "Range", "Seconds a round"));
    console.log(["|---|--:|--:|--:|", ...speeds, ""].join("\n"));
  }
  console.log([row("AgentLite", "Measured", "Target", ""), "|---|--:|--:|---|", ...targets, ""].join("\n"));
  console.log(missed.length > 0 ? `Missed: ${missed.join("; ")}.` : "No target was missed.");
  if (missed.length > 0) process.exitCode = 1;
}

function median(numbers: readonly number[]): number {
  const sorted = numbers.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}

function short(value: number): string {
  return value.toLocaleString("en", { maximumSignificantDigits: 3 });
}

function row(...cells: readonly string[]): string {
  return `| ${cells.join(" | ")} |`;
}
