import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { Agent, AnthropicProvider, ContextOverflowError, OpenAIProvider } from "agentlite";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { z } from "zod";
import { modelFile } from "../../src/providers/local/model-file.ts";
import { add, collect, resultsOf } from "../support/basics.ts";
import { program } from "../support/programs.ts";

let server;
let baseUrl;

beforeAll(async () => {
  const binary = program("LLAMA_SERVER", "llama-server", "conda-forge's llama.cpp");
  const model = await modelFile(
    { model: "HuggingFaceTB/SmolLM2-1.7B-Instruct" },
    { signal: new AbortController().signal, onProgress() {} },
  );
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as any;
  await once(probe.close(), "close");
  const template = ["--jinja", "--chat-template-file", `${import.meta.dirname}/tools.jinja`];
  server = spawn(
    binary,
    ["-m", model, "--host", "127.0.0.1", "--port", port, "-c", "1024", "-np", "1", "-t", "2", "--offline", ...template],
    { stdio: "ignore" },
  );
  baseUrl = `http://127.0.0.1:${port}/v1`;
  while (server.exitCode === null && !(await fetch(`${baseUrl}/health`).catch(() => undefined))?.ok)
    await new Promise((resolve) => setTimeout(resolve, 250));
});
afterAll(() => void server?.kill("SIGKILL"));

const options = () => ({ model: "m", baseUrl, temperature: 0, maxTokens: 100 });

describe.each([
  ["Chat Completions", () => new OpenAIProvider(options())],
  ["Responses", () => new OpenAIProvider({ ...options(), api: "responses" })],
  ["Messages", () => new AnthropicProvider(options())],
])("over %s", (_, create) => {
  test("an agent runs a tool loop", async () => {
    const agent = new Agent({ provider: create(), tools: [add], maxIterations: 4 });
    const run = agent.start("What is 1234 + 4321?");
    expect((await collect(run)).map(({ type }) => type)).toContain("arguments");
    expect(await run.outcome).toMatchObject({ status: "done", answer: expect.stringContaining("5555") });
    expect(resultsOf(agent.history)[0]).toBe("5555");
    expect((await run.outcome).usage.inputTokens).toBeGreaterThan(100);
  });

  test("its overflow is recognised", async () => {
    await expect(new Agent({ provider: create() }).run("word ".repeat(2000))).rejects.toThrow(ContextOverflowError);
  });
});

test("the server enforces an output's schema", async () => {
  const agent = new Agent({
    provider: new OpenAIProvider(options()),
    output: z.object({ city: z.string() }),
    maxOutputRetries: 0,
  });
  expect(await agent.run("What is the capital of France?")).toEqual({ city: "Paris" });
});
