import { Agent } from "@earendil-works/pi-agent-core";
import { createModels, createProvider } from "@earendil-works/pi-ai";
import { openAICompletionsApi } from "@earendil-works/pi-ai/api/openai-completions.lazy";
import { modelAt } from "./pi-model.mjs";

export function agent({ baseURL, tools }) {
  const { model, models } = modelAt(baseURL, { createModels, createProvider, openAICompletionsApi });
  const piTools = tools.map(({ name, description, parameters, execute }) => ({
    name,
    label: name,
    description,
    parameters,
    execute: async (_id, args) => ({ content: [{ type: "text", text: await execute(args) }], details: {} }),
  }));
  return async (prompt, onText) => {
    // A pi Agent holds one conversation, so each run needs its own.
    const bench = new Agent({ initialState: { model, tools: piTools }, streamFn: models.streamSimple.bind(models) });
    bench.subscribe(({ type, assistantMessageEvent: event }) => {
      if (type === "message_update" && event.type === "text_delta") onText(event.delta);
    });
    await bench.prompt(prompt);
    const last = bench.state.messages.at(-1);
    if (last.errorMessage) throw new Error(last.errorMessage);
    return last.content.map((part) => part.text).join("");
  };
}
