// Compiled by `types.int.test.ts`, and never run.
import type * as official from "@modelcontextprotocol/client";
import {
  Agent,
  type AgentLiteError,
  type ChatProvider,
  type Context,
  createMemoryStore,
  type ErrorCode,
  tool,
} from "agentlite";
import { fallback, guard } from "agentlite/extensions";
import { END, Graph } from "agentlite/graph";
import { connectMcp, type McpOptions } from "agentlite/mcp";
import { createHandler } from "agentlite/server";
import { MockProvider } from "agentlite/testing";
import { z } from "zod";

interface Order {
  readonly id: number;
  readonly lines: readonly { readonly name: string }[];
}

export function generic<T>(context: Context, effect: () => Promise<T>): Promise<T> {
  return context.step("any", effect);
}

export async function steps(context: Context, order: Order, anything: any, something: unknown): Promise<number> {
  // @ts-expect-error A Date would come back from the store as a string.
  await context.step("date", () => new Date());
  // @ts-expect-error The same, after a wait.
  await context.step("later", async () => new Date());
  // @ts-expect-error The same, in a field.
  await context.step("field", () => ({ at: new Date() }));
  await context.step("nothing", () => {});
  await context.step("throws", () => Promise.reject(new Error("No.")));
  await context.step("any", () => anything);
  await context.step("unknown", () => something);
  await context.step<string>("named", ({ idempotencyKey }) => idempotencyKey);
  return (await context.step("order", async ({ signal }) => (signal.aborted ? { ...order } : order))).id;
}

export function codes(error: AgentLiteError): [string, ErrorCode] {
  return [error.code, "a_code_of_my_own"];
}

export async function inferredDeps(provider: ChatProvider): Promise<string> {
  const lookUp = tool({ name: "look_up", description: "", run: (_, { deps }: Context<{ user: string }>) => deps.user });
  const plain = tool({ name: "plain", description: "", run: () => 1 });
  const agent = new Agent({
    provider,
    tools: [plain, lookUp],
    output: z.object({ city: z.string() }),
    use: [fallback([provider]), guard({ input: () => true })],
    handoffs: [new Agent({ name: "other", provider })],
  });
  // @ts-expect-error Its tools need deps.
  await agent.run("Hi");
  for await (const { city } of agent.start("Hi", { deps: { user: "a" } }).partialOutput) city?.trim();
  return (await agent.run("Hi", { deps: { user: "a" } })).city;
}

export async function depsBesideOutput(provider: ChatProvider): Promise<string> {
  const output = z.object({ city: z.string() });
  const named = new Agent<Order, typeof output>({ provider, output });
  const inferred = new Agent({ provider, output, systemPrompt: ({ id }: Order) => `The order is ${id}.` });
  const deps = { id: 1, lines: [] };
  return (await named.run("Hi", { deps })).city + (await inferred.run("Hi", { deps })).city;
}

export class OrderAgent extends Agent<Order> {}

export function officialMcpTypes(
  authProvider: official.OAuthClientProvider,
  onElicit: (request: official.ElicitRequest["params"]) => official.ElicitResult,
): McpOptions {
  void connectMcp({ docs: { url: "http://127.0.0.1", authProvider } }, { onElicit });
  // @ts-expect-error The protocol has no such action.
  return { onElicit: () => ({ action: "maybe" }) };
}

// The deps that a handler is given must be those of its agents.
const paying = new Agent({ provider: (deps: { user: string; model: MockProvider }) => deps.model });
const serving = {
  agents: { paying, plain: new Agent({ provider: new MockProvider([]) }) },
  store: createMemoryStore(),
};
const model = new MockProvider([]);
createHandler({ ...serving, authenticate: () => ({ owner: "ann", deps: { user: "ann", model } }) });
createHandler({
  ...serving,
  authenticate: async () => ({ owner: "ann", role: "clerk" }),
  depsFor: (user) => ({ user, model }),
  mayStart: ({ caller }) => caller.role === "clerk",
});
// @ts-expect-error These are not the agent's deps.
createHandler({ ...serving, authenticate: () => ({ owner: "ann", deps: { wrong: 1 } }) });
// @ts-expect-error Nor are these.
createHandler({ ...serving, authenticate: () => ({ owner: "ann" }), depsFor: async () => ({ wrong: 1 }) });
createHandler({
  ...serving,
  authenticate: () => undefined,
  // @ts-expect-error There is no such agent.
  schedules: { s: { cron: "", agent: "payign", runs: () => [] } },
});

// A graph's entry and edges must name its nodes.
const counting = { add: ({ n }: { n: number }) => ({ n: n + 1 }), show: () => {} };
new Graph({
  entry: "add",
  nodes: counting,
  edges: { add: ["show", END], show: { route: ({ n }) => `${n}`, to: { 1: "add" } } },
});
// @ts-expect-error The entry is misspelt.
new Graph({ entry: "ad", nodes: counting, edges: { add: "show", show: END } });
// @ts-expect-error So is this target.
new Graph({ entry: "add", nodes: counting, edges: { add: "shwo", show: END } });
// @ts-expect-error And this one.
new Graph({ entry: "add", nodes: counting, edges: { add: { route: () => "a", to: { a: "shwo" } }, show: END } });
// @ts-expect-error A node has no edge.
new Graph<{ n: number }, unknown, "add" | "show">({ entry: "add", nodes: counting, edges: { add: END } });

export async function raced(context: Context): Promise<number> {
  const { name, value } = await context.race("r", { count: async () => 1, word: () => "a" });
  return name === "count" ? value : value.length;
}
