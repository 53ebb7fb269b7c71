export async function graph({ steps, node, dbPath }, channel) {
  const { Annotation, END, START, StateGraph } = await import("@langchain/langgraph");
  const checkpointer =
    dbPath && (await import("@langchain/langgraph-checkpoint-sqlite")).SqliteSaver.fromConnString(dbPath);
  channel ??= Annotation({ reducer: (a, b) => a.concat(b), default: () => [] });
  const app = new StateGraph(Annotation.Root({ messages: channel }))
    .addNode("step", ({ messages }) => ({ messages: [node(messages.length)] }))
    .addEdge(START, "step")
    .addConditionalEdges("step", ({ messages }) => (messages.length < steps ? "step" : END))
    .compile({ checkpointer });
  const config = { recursionLimit: steps + 2, configurable: { thread_id: "bench" } };
  return async () => (await app.invoke({ messages: [] }, config)).messages;
}
