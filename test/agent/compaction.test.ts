import { Agent, ContextOverflowError, extractText } from "agentlite";
import { MockProvider } from "agentlite/testing";
import fc from "fast-check";
import { expect, test } from "vitest";
import { calls, collect, lines, resultsOf, simple } from "../support/basics.ts";

const isSummary = ({ history }) => extractText(history[0]).includes("Summarise this conversation");
const read = (chars) => simple("read", () => "x".repeat(chars));
const overflow = () => new ContextOverflowError(400, "too long");
const size = (messages) => messages.map(extractText).join("").length;

function model(turns, options = {}) {
  const queue = [...turns];
  return new MockProvider((call) => (isSummary(call) ? "SUMMARY" : (queue.shift() ?? "done")), options);
}

test("near the context size, old tool output is pruned without a model call", async () => {
  const provider = model([calls("read"), calls("read"), calls("read")], { contextTokens: 1000 });
  const run = new Agent({ provider, tools: [read(1200)] }).start("Go.");
  expect((await collect(run)).filter(({ type }) => type === "compaction")).toHaveLength(1);
  expect(resultsOf(provider.calls.at(-1)!.history).map((text) => text.slice(0, 5))).toEqual([
    "[This",
    "[This",
    "xxxxx",
  ]);
  expect(provider.calls.some(isSummary)).toBe(false);
});

test("on overflow, older turns are summarised and the prompt is kept", async () => {
  const agent = new Agent({ provider: model([overflow()]) });
  agent.addMessage({ role: "system", content: "A rule." });
  for (let i = 0; i < 10; i++) agent.addMessage({ role: i % 2 ? "assistant" : "user", content: "words ".repeat(100) });
  expect(await agent.run("The task.")).toBe("done");
  const history = lines(agent.history);
  expect([...history.slice(0, 2), history.at(-2)]).toEqual([
    "system: A rule.",
    expect.stringContaining("SUMMARY"),
    "user: The task.",
  ]);
  expect(history.length).toBeLessThan(10);
});

test("one result that is too large alone is cut down", async () => {
  const provider = new MockProvider(({ history }) =>
    history.length === 1 ? calls("read") : size(history) > 6000 ? overflow() : "done",
  );
  expect(await new Agent({ provider, tools: [read(20_000)] }).run("Go.")).toBe("done");
});

test("overflow that nothing can mend is thrown", async () => {
  await expect(new Agent({ provider: model([overflow()]) }).run("A huge prompt.")).rejects.toThrow(
    ContextOverflowError,
  );
});

test("maxHistory holds, and no call is parted from its result", async () => {
  const check = async (maxHistory, widths) => {
    const provider = model(widths.map((width) => calls(...Array(width).fill("read"))));
    const agent = new Agent({ provider, tools: [read(10)], maxHistory });
    await agent.run("First.");
    await agent.run("Second.");
    for (const history of [...provider.calls.map((call) => call.history), agent.history]) {
      // A summary, the prompt, the widest turn and the reply always stay.
      expect(history.length).toBeLessThanOrEqual(Math.max(maxHistory, ...widths.map((width) => width + 4)));
      const ids = history.flatMap((message: any) => message.toolCalls?.map(({ id }) => id) ?? []);
      expect(history.flatMap((message: any) => message.toolCallId ?? [])).toEqual(ids);
    }
  };
  await fc.assert(fc.asyncProperty(fc.integer({ min: 3, max: 14 }), fc.array(fc.integer({ min: 1, max: 4 })), check), {
    seed: 2,
    numRuns: 40,
  });
});
