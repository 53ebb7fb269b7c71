import { Agent, APIStatusError } from "agentlite";
import { END, Graph } from "agentlite/graph";
import { callTool, MockProvider } from "agentlite/testing";
import { calls, simple } from "./basics.ts";
import { dyingBefore } from "./crash.ts";

export const HOSTILE = `</script><img src=x onerror="document.title='owned'">\x1b]0;owned\x07\u202E<!--`;

/** Stores run "r": a fork, a sub-agent, a diff, a tool's error, a retry, a failure, a crash, an approval and an open question. */
export async function eventfulRun(store) {
  const usage = { inputTokens: 1000, outputTokens: 50, cachedTokens: 0, totalTokens: 1050 };
  const replies = [
    "",
    { ...callTool("edit", { path: "a.js", old_text: "one", new_text: "two" }), usage },
    new APIStatusError(503, "Overloaded"),
    calls("boom"),
    calls("pay"),
    { content: HOSTILE, usage },
  ];
  const tools = [
    simple("edit", () => "Done.", { onCrash: "rerun" }),
    simple("boom", () => Promise.reject(new Error("No such order"))),
    simple("pay", () => "Paid.", { needsApproval: true }),
  ];
  const agent = new Agent({
    name: "clerk",
    systemPrompt: "Be exact.",
    provider: new MockProvider(replies, { prices: { input: 1, output: 10 } }),
    tools,
  });
  const graph = new Graph<any>({
    name: "refund",
    entry: "plan",
    nodes: {
      plan: () => ({}),
      left: () => ({ left: 1 }),
      right: () => ({ right: 2 }),
      act: async (_, context) => ({ said: await agent.run("Refund order 17", context) }),
      skip: () => ({}),
      confirm: async (_, context) => ({ reply: await context.ask("ok", { question: "Tell the customer?" }) }),
    },
    edges: {
      plan: ["left", "right"],
      left: "act",
      right: "act",
      act: { route: () => "ask", to: { ask: "confirm", no: "skip" } },
      skip: END,
      confirm: END,
    },
  });
  const go = (options) => graph.start({ order: 17 }, { store, runId: "r", ...options }).outcome as any;
  await go({ store: dyingBefore(store, "finished act:1/agent-1/turn-1/tool-1") });
  await go({});
  const { waits } = await go({});
  await go({ decisions: { [waits[0].id]: true } });
}
