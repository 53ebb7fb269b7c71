import { Agent, APIStatusError, extractText, tool } from "agentlite";
import { guard } from "agentlite/extensions";
import { callTool, MockProvider } from "agentlite/testing";
import { calls, gate, simple, untilAborted } from "./basics.ts";

/**
 * An agent whose model calls the tool that the last message names, and otherwise repeats that message. It never ends its
 * reply to "hang". `world` has what its tools have done, and the switches that the test sets.
 */
export function desk(options = {}) {
  const world = {
    paid: [] as string[],
    begun: [] as string[],
    aborted: [] as string[],
    isDown: false,
    napMs: 30_000,
    finish: gate(),
  };
  const provider = new MockProvider(({ history, signal, tools }) => {
    if (world.isDown) return new APIStatusError(503, "The model is down.");
    const last = extractText(history.at(-1)!);
    const text = last.startsWith("[This is not from the user") ? `news ${last.split("\n").at(-1)}` : last;
    const [name = "", id] = text.split(" ");
    if (text === "hang") return (world.begun.push("hang"), untilAborted(signal));
    if (tools.some((each) => each.name === name)) return id ? callTool(name, { id }) : calls(name);
    return {
      content: `Re: ${text}`,
      usage: { inputTokens: 20_000, outputTokens: 0, cachedTokens: 0, totalTokens: 20_000 },
    };
  });
  const pay = ({ idempotencyKey }) => (world.paid.push(idempotencyKey), "paid");
  async function work({ signal, step }) {
    world.begun.push("work");
    await Promise.race([world.finish.opened, untilAborted(signal)]).catch(
      (error) => (world.aborted.push("work"), Promise.reject(error)),
    );
    return step("pay", pay);
  }
  const tools = [
    simple("pay", pay),
    tool({ name: "refund", description: "", needsApproval: true, run: (_, context) => pay(context) }),
    simple("work", work),
    simple(
      "nap",
      async ({ sleep, step }) => (world.begun.push("nap"), await sleep("nap", world.napMs), step("pay", pay)),
    ),
    simple("colour", ({ ask }) => ask("colour", { question: "Which colour?" })),
  ];
  const use = [guard({ input: (text) => text !== "rude" || "Not that." })];
  return { agent: new Agent({ name: "support", provider, tools, use, ...options }), provider, world };
}

export const APPROVAL = "turn-1/approval-1";
