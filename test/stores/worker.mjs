// A process for the SIGKILL test. Each thing that it does is a line in a file; at line `killAt` it reports, and is killed.
import { appendFileSync } from "node:fs";
import { Agent, tool } from "agentlite";
import { openSqliteStore } from "agentlite/sqlite";
import { MockProvider } from "agentlite/testing";

const [folder, killAt] = process.argv.slice(2);
let actions = 0;
async function act(what) {
  appendFileSync(`${folder}/world.txt`, `${what}\n`);
  if (++actions === Number(killAt)) console.log("now");
  await new Promise(setImmediate);
}

const define = (name, onCrash) =>
  tool({ name, description: "", onCrash, run: async (_, { idempotencyKey }) => (await act(idempotencyKey), "ok") });
const provider = new MockProvider(async ({ history }) => {
  const turn = history.filter(({ role }) => role === "assistant").length + 1;
  await act(`r/turn-${turn}/model`);
  // The run ends only in the last process, which is not killed.
  return killAt ? { toolCalls: [{ name: "unsafe" }, { name: "safe" }] } : "Finished.";
});
const agent = new Agent({ provider, tools: [define("unsafe", "report"), define("safe", "rerun")], maxIterations: 1e6 });
console.log(await agent.run("Go.", { store: await openSqliteStore(`${folder}/runs.db`), runId: "r" }));
