// Runs a second through Temporal and PostgreSQL, with a model and a tool that take no time.
import { fork } from "node:child_process";
import { once } from "node:events";
import { Agent, type ChatProvider, tool } from "agentlite";
import { openPostgresStore } from "agentlite/postgres";
import { connectTemporal, runWorker } from "agentlite/temporal";

const [RUNS, WORKERS] = [300, 3];
const [address, url, queue = `bench-${Date.now()}`] = process.argv.slice(2);
if (!address || !url) {
  console.error(
    "Usage: npm run bench:temporal -- HOST:PORT POSTGRES_URL\nIt leaves its runs in both, so use ones that you can throw away.",
  );
  process.exit(2);
}

const store = await openPostgresStore(url);
/** The prompt is the number of turns. */
const provider: ChatProvider = {
  model: "script",
  chat: async ({ messages }) =>
    JSON.stringify(messages[0]).includes(`"${(messages.length + 1) / 2}"`)
      ? { content: "Done." }
      : { toolCalls: [{ id: "", name: "work", arguments: "{}" }] },
};
const agent = new Agent({
  provider,
  tools: [tool({ name: "work", description: "Work.", run: () => "x".repeat(1024) })],
});

async function measure(name: string, turns: number, run: (prompt: string) => Promise<unknown>): Promise<void> {
  const start = performance.now();
  const answers = await Promise.all(Array.from({ length: RUNS }, () => run(`${turns}`)));
  const seconds = (performance.now() - start) / 1000;
  if (answers.some((answer) => answer !== "Done.")) throw new Error(`A run of "${name}" did not end with its answer.`);
  console.log(
    `| ${name} | ${turns * 2 - 1} | ${(RUNS / seconds).toFixed(0)} | ${((RUNS * (turns * 2 - 1)) / seconds).toFixed(0)} |`,
  );
}

if (process.send) {
  await runWorker({
    address,
    queue,
    store,
    programs: { agent },
    ownsProcess: true,
    onReady: () => process.send?.("ready"),
  });
} else {
  const workers = Array.from({ length: WORKERS }, () => fork(import.meta.filename, [address, url, queue]));
  await Promise.all(workers.map((worker) => once(worker, "message")));
  const client = await connectTemporal({ address, queue, store });
  const submit = async (prompt: string): Promise<unknown> => {
    const outcome = await client.follow(await client.submit("agent", prompt));
    return outcome.status === "done" && outcome.answer;
  };
  console.log("| Way | Steps in a run | Runs a second | Steps a second |\n|---|--:|--:|--:|");
  for (const turns of [1, 10, 50]) await measure(`Temporal, ${WORKERS} workers`, turns, submit);
  await measure("PostgreSQL alone, one process", 10, (prompt) => agent.run(prompt, { store, history: [] }));
  for (const worker of workers) worker.kill("SIGKILL");
  await Promise.all([client.close(), store.close()]);
}
