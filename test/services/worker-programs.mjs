// For `agentlite worker --module`. The test's server is the model, and the world that the effects land in.
import { Agent, OpenAIProvider, tool } from "agentlite";
import { END, Graph } from "agentlite/graph";

const { WORLD_URL } = process.env;

async function effect(n, { idempotencyKey: key, signal }) {
  const response = await fetch(`${WORLD_URL}/effect`, {
    method: "POST",
    body: JSON.stringify({ key, pid: process.pid }),
    signal,
  });
  await response.text();
  return n + 1;
}

const next = { name: "next", description: "Count on.", run: ({ n }, context) => effect(n, context), onCrash: "rerun" };
const provider = new OpenAIProvider({ model: "m", baseUrl: `${WORLD_URL}/v1` });
const agent = new Agent({ provider, tools: [tool(next)] });

export default agent;
export const programs = {
  careful: new Agent({ provider, tools: [tool({ ...next, needsApproval: ({ n }) => n === 1 })] }),
  graph: new Graph({
    entry: "first",
    nodes: {
      first: async ({ n }, context) => ({ n: await effect(n, context) }),
      rest: async ({ n }, context) => ({ n: Number(await agent.run(`${n}`, context)) }),
    },
    edges: { first: "rest", rest: END },
  }),
};
