import { z } from "zod";

export async function graph({ steps, node, dbPath }, options) {
  const { createStep, createWorkflow } = await import("@mastra/core/workflows");
  // z.custom: like the LangGraph state, the message list is not re-validated on every step.
  const state = z.object({ messages: z.custom() });
  const schemas = { inputSchema: state, outputSchema: state };
  const step = createStep({
    id: "step",
    ...schemas,
    execute: async ({ inputData: { messages } }) => ({ messages: messages.concat(node(messages.length)) }),
  });
  let workflow = createWorkflow({ id: "bench", ...schemas, options })
    .dountil(step, async ({ inputData }) => inputData.messages.length >= steps)
    .commit();
  if (dbPath) {
    const { Mastra } = await import("@mastra/core/mastra");
    const { LibSQLStore } = await import("@mastra/libsql");
    const storage = new LibSQLStore({ id: "bench", url: `file:${dbPath}` });
    await storage.init();
    workflow = new Mastra({ workflows: { workflow }, storage, logger: false }).getWorkflow("workflow");
  }
  return async () => {
    const outcome = await (await workflow.createRun()).start({ inputData: { messages: [] } });
    if (outcome.status !== "success") throw outcome.error;
    return outcome.result.messages;
  };
}
