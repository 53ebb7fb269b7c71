// The programs whose runs are in the golden stores. They use every built-in key.
import { Agent, ContextOverflowError, tool } from "agentlite";
import { append, END, Graph } from "agentlite/graph";
import { callTool, MockProvider } from "agentlite/testing";

export function programs(replies) {
  const provider = new MockProvider(replies);
  const pay = tool({
    name: "pay",
    description: "Pay.",
    needsApproval: true,
    run: (_, { step }) => step("charge", () => "paid"),
  });
  const agent = new Agent({ provider, tools: [pay], until: (answer) => answer !== "no", maxHistory: 5 });
  const graph = new Graph({
    entry: "start",
    reducers: { notes: append },
    nodes: {
      start() {},
      a: async (_, context) => ({ notes: [await agent.run("Pay.", context)] }),
      b: () => ({ notes: ["b"] }),
    },
    edges: { start: ["a", "b"], a: END, b: END },
  });
  return { provider, agent, graph };
}

/** Leaves a session with a fork, and a paused graph. */
export async function fill(store) {
  const overflow = new ContextOverflowError(400, "Too long.");
  const { agent, graph } = programs(["One.", "no", "Summary.", "Two.", "no", overflow, "Summary.", callTool("pay")]);
  await agent.run("First.", { store, session: "s", runId: "s1" });
  await agent.run("Second.", { store, session: "s", runId: "s2" });
  await store.forkSession("s", "fork", { turns: 1 });
  await graph.start({ notes: [] }, { store, runId: "g" }).outcome;
}
