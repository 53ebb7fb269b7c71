/** The scripted server as a model of pi's. `library` is the version of pi-ai that the peer asks for. */
export function modelAt(baseURL, { createModels, createProvider, openAICompletionsApi }) {
  const model = {
    id: "bench",
    name: "bench",
    api: "openai-completions",
    provider: "bench",
    baseUrl: baseURL,
    reasoning: false,
    input: ["text"],
    contextWindow: 1e7,
    maxTokens: 1e6,
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
  };
  const auth = { apiKey: { name: "bench", resolve: async () => ({ auth: { apiKey: "none" } }) } };
  const models = createModels();
  models.setProvider(
    createProvider({
      id: "bench",
      name: "bench",
      baseUrl: baseURL,
      auth,
      models: [model],
      api: openAICompletionsApi(),
    }),
  );
  return { model, models };
}
