// With the defaults: validation, retries and timeouts are on.
import { Agent, AnthropicProvider, OpenAIProvider, type Store, tool } from "agentlite";
import type { AgentRun, AgentSetup, GraphSetup, Note } from "./workloads.ts";

async function storeAt(path: string | undefined): Promise<Store | undefined> {
  return path ? (await import("agentlite/sqlite")).openSqliteStore(path) : undefined;
}

export async function agent({ baseURL, tools: specs, maxSteps, api, dbPath }: AgentSetup): Promise<AgentRun> {
  const options = { model: "bench", baseUrl: baseURL, apiKey: "sk-bench-0123456789" };
  const provider = api === "anthropic" ? new AnthropicProvider(options) : new OpenAIProvider({ ...options, api });
  const tools = specs.map(({ name, description, parameters, execute }) =>
    tool({ name, description, input: parameters, run: execute }),
  );
  const store = await storeAt(dbPath);
  if (store) return (prompt) => new Agent({ provider, tools, maxIterations: maxSteps }).run(prompt, { store });
  return async (prompt, onText) => {
    let answer = "";
    for await (const text of new Agent({ provider, tools, maxIterations: maxSteps }).stream(prompt)) {
      onText(text);
      answer += text;
    }
    return answer;
  };
}

export async function graph({ steps, node, dbPath }: GraphSetup): Promise<() => Promise<readonly Note[]>> {
  const { append, END, Graph } = await import("agentlite/graph");
  const store = await storeAt(dbPath);
  const cycle = new Graph<{ notes: Note[] }>({
    entry: "step",
    reducers: { notes: append },
    nodes: { step: ({ notes }) => ({ notes: [node(notes.length)] }) },
    edges: {
      step: { route: ({ notes }) => (notes.length < steps ? "again" : "done"), to: { again: "step", done: END } },
    },
    maxSteps: steps + 2,
  });
  return async () => (await cycle.run({ notes: [] }, { store })).notes;
}
