import { Agent, toChatResponse } from "agentlite";
import { callTool, MockProvider } from "agentlite/testing";
import * as ai6 from "ai6";
import * as ai7 from "ai";
import { describe, expect, test } from "vitest";
import { add, calls, collect, simple, untilAborted } from "../support/basics.ts";

describe.each([
  ["6", ai6 as any],
  ["7", ai7 as any],
])("with AI SDK %s", (_, { DefaultChatTransport, readUIMessageStream }) => {
  /** Reads a response with the transport and the reducer that `useChat` uses. */
  async function readAsUseChat(replies, options = {}) {
    const agent = new Agent({
      until: (text) => text !== "Sloppy." || "Again.",
      provider: new MockProvider(replies),
      tools: [add, simple("pay", () => 1, { needsApproval: true })],
    });
    const transport = new DefaultChatTransport({ fetch: async () => toChatResponse(agent.start("Go."), options) });
    const stream = await transport.sendMessages({ chatId: "1", messages: [], trigger: "submit-message" } as any);
    return (await collect(readUIMessageStream({ stream, terminateOnError: true }))).at(-1).parts;
  }

  test("useChat gets reasoning, tool calls, results and text", async () => {
    const first = { content: [{ type: "reasoning", text: "hm" }], ...callTool("add", { a: 2, b: 3 }) };
    expect(await readAsUseChat([first, callTool("add", "{"), "", { chunks: ["It is ", "5."] }])).toMatchObject([
      { type: "step-start" },
      { type: "reasoning", text: "hm", state: "done" },
      { type: "tool-add", state: "output-available", input: { a: 2, b: 3 }, output: 5 },
      { type: "step-start" },
      { type: "tool-add", state: "output-error" },
      { type: "step-start" },
      { type: "data-retry" },
      { type: "text", text: "It is 5.", state: "done" },
    ]);
  });

  test("a refused answer is marked as taken back, and calls with the same id are two cards", async () => {
    const call = { toolCalls: [{ id: "same", name: "add", arguments: '{"a":1,"b":1}' }] };
    const parts = await readAsUseChat([call, call, "Sloppy.", "Good."]);
    const shown = parts.flatMap(({ type, text }) => (type === "step-start" ? [] : (text ?? type)));
    expect([shown, new Set(parts.map(({ toolCallId }) => toolCallId)).size]).toEqual([
      ["tool-add", "tool-add", "Sloppy.", "data-retry", "Good."],
      3,
    ]);
  });

  test("useChat learns of a pause and of a limit", async () => {
    expect((await readAsUseChat([calls("pay")])).at(-1)).toMatchObject({
      type: "data-paused",
      data: { waits: [{ name: "pay" }] },
    });
    await expect(readAsUseChat([{ content: "Half", finish: "length" }])).rejects.toThrow(/cut off/);
  });

  test("a failure's text reaches the browser only when asked for", async () => {
    await expect(readAsUseChat([new Error("db.internal is down")])).rejects.toThrow("The agent failed.");
    await expect(readAsUseChat([new Error("shown")], { onError: (error) => error.message })).rejects.toThrow("shown");
  });
});

test("a client that goes away cancels the run", async () => {
  const run = new Agent({ provider: new MockProvider(({ signal }) => untilAborted(signal)) }).start("Go.");
  await toChatResponse(run).body!.cancel();
  expect(await run.outcome).toMatchObject({ status: "stopped", reason: "cancelled" });
});
