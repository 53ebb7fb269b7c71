import { fileURLToPath } from "node:url";
import { Agent } from "agentlite";
import { documents, memory } from "agentlite/memory";
import { openSqliteStore } from "agentlite/sqlite";
import { plain, runExample, showTools } from "../command-line.ts";

const NOTES = fileURLToPath(new URL("notes", import.meta.url));

await runExample(async (provider, [message = "Can I get a refund?", folder = NOTES]) => {
  const store = await openSqliteStore(".agentlite/retrieval.db");
  const notes = documents({ store, name: "notes" });
  for (const { path, error } of (await notes.sync(folder)).failed) console.error(plain(`${path}: ${error}`));

  const agent = new Agent({ provider, store, systemPrompt: "Answer briefly.", use: [memory({ store }), notes] });
  console.log(plain(await agent.run(message, { owner: "you", onEvent: showTools })));
  await store.close();
});
