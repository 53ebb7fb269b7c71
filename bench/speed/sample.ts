// One sample, in a fresh process: sample.js PEER_URL WORKLOAD TIMES PORT. It checks every result, and prints one line.
import { Socket } from "node:net";
import {
  argumentOf,
  deltaAt,
  type Peer,
  type Script,
  TOOL_COUNT,
  type Workload,
  type WorkloadName,
  WORKLOADS,
} from "./workloads.ts";

const [peerUrl = "", name, times, port] = process.argv.slice(2);
const workload: Workload = WORKLOADS[name as WorkloadName](Number(times));

/** It exits, since peers catch what a tool throws. */
function check(what: string, actual: unknown, expected: unknown): void {
  if (actual === expected) return;
  console.error(`Wrong ${what}: ${String(actual).slice(0, 60)}, and not ${String(expected).slice(0, 60)}`);
  process.exit(1);
}

// A peer may reach our server and nothing else.
Socket.prototype.connect = new Proxy(Reflect.get(Socket.prototype, "connect"), {
  apply(connect, socket, args) {
    const [to] = args.flat();
    check("connection", `${to.host}:${to.port}`, `127.0.0.1:${port}`);
    return Reflect.apply(connect, socket, args);
  },
});

const peer: Peer = await import(peerUrl);

async function prepareAgent(
  { steps, deltas = 10, argBytes = 20, resultBytes = 20, delayMs = 0 }: Script,
  db: string,
): Promise<(runs: number, isConcurrent?: boolean) => Promise<void>> {
  const [answer, argument] = [Array.from({ length: deltas }, (_, i) => deltaAt(i)).join(""), argumentOf(argBytes)];
  let executions = 0;
  const tools = Array.from({ length: TOOL_COUNT }, (_, i) => ({
    name: `tool_${i}`,
    description: `Benchmark tool number ${i}.`,
    parameters: {
      type: "object",
      properties: { n: { type: "number" }, text: { type: "string" } },
      required: ["n", "text"],
      additionalProperties: false,
    },
    async execute({ n, text }: Record<string, unknown>): Promise<string> {
      check("tool", Number(n) % TOOL_COUNT, i);
      check("argument", text, argument);
      executions++;
      return `result ${Number(n)} `.padEnd(resultBytes, "x");
    },
  }));
  const baseURL = `http://127.0.0.1:${port}/${steps}/${deltas}/${argBytes}/${resultBytes}/${delayMs}/v1`;
  const dbPath = workload.isStored ? db : undefined;
  const run = await peer.agent({ baseURL, tools, maxSteps: steps + 1, api: workload.api, dbPath });
  const once = async (): Promise<void> => {
    let [streamed, count] = ["", 0];
    check(
      "answer",
      await run("Go.", (text) => {
        streamed += text;
        count += text ? 1 : 0;
      }),
      answer,
    );
    // pi-durable hands on no deltas, so stored runs are not asked to.
    if (workload.isStored) return;
    check("streamed text", streamed, answer);
    check("number of deltas", count, deltas);
  };
  return async (runs, isConcurrent) => {
    executions = 0;
    if (isConcurrent) await Promise.all(Array.from({ length: runs }, once));
    else for (let i = 0; i < runs; i++) await once();
    check("number of calls", executions, runs * (steps - 1));
  };
}

async function prepareGraph(steps: number, db: string): Promise<() => Promise<void>> {
  const contentAt = (index: number): string => `message ${index} `.padEnd(1024, "x");
  const run = await peer.graph({
    steps,
    dbPath: workload.isStored ? db : undefined,
    node: (i) => ({ role: "assistant", content: contentAt(i) }),
  });
  return async () => {
    const notes = await run();
    check("number of notes", notes.length, steps);
    notes.forEach(({ content }, i) => check("note", content, contentAt(i)));
  };
}

async function measure(work: () => Promise<void>): Promise<object> {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return { cpuMs: (user + system) / 1000, rssMB: process.resourceUsage().maxRSS / 1024 };
}

function heldMB(): number {
  for (let i = 0; i < 3; i++) globalThis.gc?.();
  const { heapUsed, external } = process.memoryUsage();
  return (heapUsed + external) / 1e6;
}

async function sample({ script, graphSteps = 0, runs = 1, isConcurrent }: Workload): Promise<object> {
  // Each but the cold start is warmed up first, for lazy imports and the first tiers of the compiler.
  if (!script)
    return (await (await prepareGraph(50, "warm.db"))(), measure(await prepareGraph(graphSteps, "bench.db")));
  if (name !== "cold") await (await prepareAgent({ steps: 10 }, "warm.db"))(10);
  const go = await prepareAgent(script, "bench.db");
  if (name !== "leak") return measure(() => go(runs, isConcurrent));
  await go(1000);
  const earlyMB = heldMB();
  await go(runs - 1000);
  return { earlyMB, lateMB: heldMB() };
}

process.stdout.write(`${JSON.stringify(await sample(workload))}\n`, () => process.exit());
