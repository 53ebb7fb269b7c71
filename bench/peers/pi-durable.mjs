import { BACKGROUND_CONTEXT } from "@earendil-works/chord/context";
import { AssistantEntry, createRegistry, defineExtension, defineTool, Harness } from "@earendil-works/pi-durable";
import { openNodeSqliteStorage } from "@earendil-works/pi-durable/storage/sqlite/node";
import { createModels, createProvider } from "pi-ai-of-durable";
import { openAICompletionsApi } from "pi-ai-of-durable/api/openai-completions.lazy";
import { modelAt } from "./pi-model.mjs";

const asPiTool = ({ execute, ...spec }) =>
  defineTool({ ...spec, execute: async (args) => ({ output: [{ type: "text", text: await execute(args) }] }) });

/** With its defaults, under which no commit is synced to the disk. */
export async function agent({ baseURL, tools, dbPath }) {
  const { model, models } = modelAt(baseURL, { createModels, createProvider, openAICompletionsApi });
  const registry = createRegistry();
  registry.install(defineExtension({ name: "bench", tools: tools.map(asPiTool) }));
  const storage = await openNodeSqliteStorage(dbPath);
  const harness = await Harness.open(storage, { models, registry }, BACKGROUND_CONTEXT);
  const settings = {
    ownership: { kind: "ownerless" },
    agent: { model: { provider: model.provider, modelId: model.id } },
  };

  return async (prompt) => {
    const chat = await harness.createConversation(settings, BACKGROUND_CONTEXT);
    const submission = await chat.submit({ type: "input", content: prompt }, BACKGROUND_CONTEXT);
    const { status, answer } = await submission.wait(BACKGROUND_CONTEXT);
    if (status !== "done") throw new Error(`The run is ${status}.`);
    const entry = await chat.commit((transaction) => transaction.entry(AssistantEntry, answer), BACKGROUND_CONTEXT);
    return entry.model[0].content.map(({ text }) => text).join("");
  };
}
