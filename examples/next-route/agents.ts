import { Agent, OpenAIProvider } from "agentlite";
import { type Caller, createHandler } from "agentlite/server";
import { openSqliteStore } from "agentlite/sqlite";

const assistant = new Agent({
  name: "assistant",
  // It reads OPENAI_API_KEY. A function is called for each run, so a build needs no key.
  provider: () => new OpenAIProvider({ model: process.env.MODEL ?? "gpt-5", baseUrl: process.env.MODEL_URL }),
  systemPrompt: "You are a helpful assistant.",
});

/** Check your own sign-in here, and give `{ owner, tenant, isAdmin }`. Until you do, only `next dev` lets anyone in. */
function authenticate(_request: Request): Caller | undefined {
  return process.env.NODE_ENV === "development" ? { owner: "developer" } : undefined;
}

export const handler = createHandler({
  agents: { assistant },
  // For several machines, use openPostgresStore from "agentlite/postgres".
  store: await openSqliteStore(".agentlite/runs.db"),
  authenticate,
});
