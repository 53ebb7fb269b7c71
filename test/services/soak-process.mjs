// A server or a worker of the soak. The model and the bank are the test's own server.
import { createServer } from "node:http";
import { Agent, OpenAIProvider, tool } from "agentlite";
import { openPostgresStore } from "agentlite/postgres";
import { createHandler } from "agentlite/server";
import { openSqliteStore } from "agentlite/sqlite";
import { connectTemporal, runWorker } from "agentlite/temporal";

const { role, place, world, port, address } = JSON.parse(process.argv[2]);
const store = await (place.startsWith("postgres:") ? openPostgresStore(place) : openSqliteStore(place));

const paying = (name, needsApproval) =>
  tool({
    name,
    description: "Pay an order.",
    needsApproval,
    run: async ({ order }, { signal }) => (await fetch(`${world}/bank/${order}`, { signal })).text(),
  });
const provider = new OpenAIProvider({ model: "m", baseUrl: `${world}/v1`, apiKey: "none" });
const agents = { support: new Agent({ provider, tools: [paying("pay", false), paying("refund", true)] }) };

if (role === "worker") await runWorker({ address, store, programs: agents, onReady: () => console.log("ready") });
else {
  const handler = createHandler({
    agents,
    store,
    temporal: address && (await connectTemporal({ address, store, takeoverMs: 3000 })),
    authenticate: ({ headers }) => ({ owner: headers.get("authorization").slice("Bearer ".length) }),
    mayAnswer: () => true,
    log: (line) => line.event === "error" && console.error(JSON.stringify(line)),
  });
  createServer(handler.listener).listen(port, "127.0.0.1", () => console.log("ready"));
}
