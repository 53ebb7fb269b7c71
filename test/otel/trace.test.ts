import { metrics as globalMetrics } from "@opentelemetry/api";
import { MeterProvider, MetricReader } from "@opentelemetry/sdk-metrics";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import * as conventions from "@opentelemetry/semantic-conventions/incubating";
import { Agent, APIStatusError, createMemoryStore } from "agentlite";
import { END, Graph } from "agentlite/graph";
import { traceRuns } from "agentlite/otel";
import { Team } from "agentlite/supervisor";
import { callTool, MockProvider } from "agentlite/testing";
import { expect, onTestFinished, test } from "vitest";
import { calls, simple } from "../support/basics.ts";

class Reader extends MetricReader {
  async onShutdown() {}
  async onForceFlush() {}
}

function traced(options = {}) {
  const [exporter, reader] = [new InMemorySpanExporter(), new Reader()];
  const tracerProvider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  const onEvent = traceRuns({ tracerProvider, meterProvider: new MeterProvider({ readers: [reader] }), ...options });
  const spans = () => exporter.getFinishedSpans();
  const pathOf = (span) => {
    const parent = spans().find((each) => each.spanContext().spanId === span.parentSpanContext?.spanId);
    return `${parent ? `${pathOf(parent)} > ` : ""}${span.name}${span.status.code === 2 ? ` !${span.attributes["error.type"]}` : ""}`;
  };
  const metrics = async () => (await reader.collect()).resourceMetrics.scopeMetrics[0]!.metrics;
  return { onEvent, spans, metrics, paths: () => spans().map(pathOf) };
}

const usage = { inputTokens: 10, outputTokens: 4, cachedTokens: 2, totalTokens: 14 };
function lead() {
  const helper = new Agent({
    name: "helper",
    provider: new MockProvider([{ content: "private-result", usage }], { model: "small" }),
  });
  const replies = [
    { ...callTool("helper", { prompt: "private-task" }), usage },
    { content: "private-answer", usage },
  ];
  return new Agent({ name: "lead", provider: new MockProvider(replies, { model: "big" }), tools: [helper.asTool()] });
}

test("spans nest across sub-agents, by the conventions and without content", async () => {
  const { onEvent, spans, paths, metrics } = traced();
  await lead().run("private-prompt", { onEvent, session: "s" });
  const tool = "invoke_agent lead > execute_tool helper";
  expect(paths()).toEqual([
    "invoke_agent lead > chat big",
    `${tool} > invoke_agent helper > chat small`,
    `${tool} > invoke_agent helper`,
    tool,
    "invoke_agent lead > chat big",
    "invoke_agent lead",
  ]);
  expect(spans()[0]).toMatchObject({
    kind: 2,
    attributes: {
      "gen_ai.operation.name": "chat",
      "gen_ai.request.model": "big",
      "gen_ai.usage.input_tokens": 10,
      "gen_ai.response.finish_reasons": ["tool_call"],
    },
  });
  expect(spans().at(-1)!.attributes["gen_ai.conversation.id"]).toBe("s");
  expect(JSON.stringify(spans().map(({ attributes, events }) => [attributes, events]))).not.toContain("private");

  const [duration, tokens] = await metrics();
  const sums = tokens!.dataPoints.map(
    ({ attributes, value }: any) =>
      `${attributes["gen_ai.request.model"]} ${attributes["gen_ai.token.type"]} ${value.sum}`,
  );
  expect(sums).toEqual(["big input 20", "big output 8", "small input 10", "small output 4"]);
  expect(duration!.dataPoints.reduce((count, { value }: any) => count + value.count, 0)).toBe(6);
  const names = [
    ...spans().flatMap(({ attributes }) => Object.keys(attributes)),
    duration!.descriptor.name,
    tokens!.descriptor.name,
  ];
  expect(
    names.filter((name) => !name.startsWith("agentlite.") && !Object.values<unknown>(conventions).includes(name)),
  ).toEqual([]);
});

test("content is recorded when it is asked for", async () => {
  const { onEvent, spans } = traced({ content: true });
  await lead().run("private-prompt", { onEvent });
  const [, , , tool, chat, agent] = spans().map(({ attributes }) => attributes as any);
  expect(JSON.parse(agent["gen_ai.input.messages"])).toEqual([
    { role: "user", parts: [{ type: "text", content: "private-prompt" }] },
  ]);
  expect(JSON.parse(chat["gen_ai.output.messages"])).toMatchObject([
    { parts: [{ content: "private-answer" }], finish_reason: "stop" },
  ]);
  expect([tool["gen_ai.tool.call.arguments"], tool["gen_ai.tool.call.result"]]).toEqual([
    '{"prompt":"private-task"}',
    "private-result",
  ]);
});

test("one listener keeps runs apart", async () => {
  const { onEvent, spans } = traced();
  await Promise.all([lead().run("A", { onEvent }), lead().run("B", { onEvent })]);
  expect([spans().length, new Set(spans().map((span) => span.spanContext().traceId)).size]).toEqual([12, 2]);
});

test("a failure marks the spans that it ended", async () => {
  const { onEvent, paths } = traced();
  const provider = new MockProvider([calls("boom"), new APIStatusError(400, "No")]);
  const agent = new Agent({ provider, tools: [simple("boom", () => Promise.reject(new Error("Boom")))] });
  await new Graph({
    entry: "a",
    nodes: { a: async (_, context) => ({ said: await agent.run("Go.", context) }) },
    edges: { a: END },
  }).start({}, { onEvent }).outcome;
  expect(paths().map((path) => path.split(" > ").at(-1))).toEqual([
    "chat mock",
    "execute_tool boom !tool_error",
    "chat mock !bad_status",
    "invoke_agent agent !bad_status",
    "node a !bad_status",
    "invoke_workflow graph !bad_status",
  ]);
});

test("a pause ends every span without an error, and a resume traces only what is new", async () => {
  const { onEvent, paths } = traced();
  const options = { onEvent, store: createMemoryStore(), runId: "r" };
  const agent = new Agent({
    provider: new MockProvider([calls("pay"), "Paid."]),
    tools: [simple("pay", () => 1, { needsApproval: true })],
  });
  const { waits } = (await agent.start("Go.", options).outcome) as any;
  await agent.resume("r", { ...options, decisions: { [waits[0].id]: true } });
  expect(
    paths()
      .map((path) => path.split(" > ").at(-1))
      .join(),
  ).toBe("chat mock,execute_tool pay,invoke_agent agent,execute_tool pay,chat mock,invoke_agent agent");
});

test("a team's child is under the agent that spawned it", async () => {
  const { onEvent, paths } = traced();
  const spawning = (agent, id) =>
    new MockProvider([callTool("agent__spawn", { agent, prompt: "Go." }), callTool("agent__collect", { id })], {
      fallback: "Done.",
    });
  const agents = {
    middle: { provider: spawning("leaf", "a2"), spawn: ["leaf"] },
    leaf: { provider: new MockProvider(["Done."]) },
  };
  await new Team({ name: "top", provider: spawning("middle", "a1"), agents }).run("Go.", { onEvent });
  expect(paths()).toContain("invoke_agent top > invoke_agent middle > invoke_agent leaf > chat mock");
});

test("metrics arrive though the SDK starts after the listener was made", async () => {
  const [onEvent, reader] = [traceRuns(), new Reader()];
  globalMetrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  onTestFinished(() => globalMetrics.disable());
  await lead().run("Go.", { onEvent });
  expect((await reader.collect()).resourceMetrics.scopeMetrics[0]!.metrics).toHaveLength(2);
});
