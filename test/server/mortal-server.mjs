// A server whose runs can kill it. `beforeTurn` and the tool do so for the prompt "poison".
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { setTimeout as delay } from "node:timers/promises";
import { Agent, extractText, tool } from "agentlite";
import { createHandler } from "agentlite/server";
import { openSqliteStore } from "agentlite/sqlite";
import { MockProvider } from "agentlite/testing";

const { folder, diesIn, workMs = 0 } = JSON.parse(process.argv[2]);
function dieIf(isDue) {
  if (isDue) process.kill(process.pid, "SIGKILL");
}
const provider = new MockProvider(async ({ history }) => {
  const prompt = extractText(history[0]);
  if (history.length === 1) return { toolCalls: [{ name: prompt === "pay" ? "pay" : "work", arguments: { prompt } }] };
  await delay(prompt === "pay" ? workMs : 0);
  return "Done.";
});
async function work({ prompt }, { signal }) {
  dieIf(diesIn === "tool" && prompt === "poison");
  await delay(workMs, undefined, { signal });
  return prompt === "large" ? "x".repeat(30_000) : "ok";
}
const tools = [
  tool({ name: "work", description: "", onCrash: "rerun", run: work }),
  tool({ name: "pay", description: "", run: () => appendFileSync(`${folder}/ledger`, "paid\n") }),
];
const dying = { name: "dying", beforeTurn: ({ deps }) => dieIf(diesIn === "beforeTurn" && deps === "poisoner") };
const handler = createHandler({
  agents: { support: new Agent({ provider, tools, use: [dying] }) },
  store: await openSqliteStore(`${folder}/runs.db`),
  authenticate: ({ headers }) => ({ owner: headers.get("authorization").slice("Bearer ".length) }),
  depsFor: (owner) => owner,
  log() {},
});
const server = createServer((request, response) => {
  if (request.url !== "/memory") return handler.listener(request, response);
  globalThis.gc();
  globalThis.gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  response.end(String(heapUsed + arrayBuffers));
}).listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port} is ready`));
