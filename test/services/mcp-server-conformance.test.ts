import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { promisify } from "node:util";
import { Agent, createMemoryStore } from "agentlite";
import { createHandler } from "agentlite/server";
import { MockProvider } from "agentlite/testing";
import { getRequestListener } from "@hono/node-server";
import { expect, onTestFinished, test } from "vitest";
import { checkingSource } from "../../src/server/internal.ts";
import { calls, root, simple, tempDir } from "../support/basics.ts";
import { program } from "../support/programs.ts";
import { listen } from "../support/server.ts";

/**
 * Each with how the runs that it starts end. The suite calls its tools without a `prompt`, so the test adds one. The
 * other 23 of its 32 server scenarios do not apply:
 * - The server offers only tools, so no resources, prompts or completions, and its logs stay on the server.
 * - An answer is text or JSON, and an agent has its own model, so there are no media and no sampling.
 * - Those for JSON Schema and for the defaults and enums of forms need a given tool or form.
 * - A stream is not resumed, which `server-sse-polling` needs.
 */
const SCENARIOS = {
  "server-initialize": [],
  ping: [],
  "tools-list": [],
  "tools-call-simple-text": ["done"],
  "tools-call-error": ["failed"],
  "tools-call-with-progress": ["done"],
  // The scenario's response lacks the field that the form asks for, so the question stays open.
  "tools-call-elicitation": ["paused"],
  "server-sse-multiple-streams": [],
  "dns-rebinding-protection": [],
};

const using = (run) =>
  new Agent({ provider: new MockProvider([calls("work"), "Done."]), tools: [simple("work", run)] });

/** The suite calls its tools without arguments, and every agent needs a prompt. */
async function withPrompt(request) {
  if (request.method !== "POST") return request;
  const message = await request.json();
  if (message.method === "tools/call") message.params.arguments = { prompt: "Go." };
  return new Request(request.url, { method: "POST", headers: request.headers, body: JSON.stringify(message) });
}

test.each(Object.entries(SCENARIOS))("the MCP conformance scenario %s passes", async (scenario, statuses) => {
  const node = program("NEWER_NODE", "node", "22 or later, which the suite itself needs");
  const store = createMemoryStore();
  const agents = {
    test_simple_text: new Agent({ provider: new MockProvider(["Hello."]) }),
    test_error_handling: new Agent({ provider: new MockProvider(() => Promise.reject(new Error("Broken."))) }),
    test_tool_with_progress: using(() => "Worked."),
    test_elicitation: using(({ ask }) => ask("name", { question: "What is your name?" })),
  };
  // The suite sends no credentials.
  const handler = createHandler({ agents, store, authenticate: () => ({ owner: "suite" }), log() {} });
  onTestFinished(() => handler.close());
  const listener = getRequestListener(async (request) => handler.fetch(await withPrompt(request)), {
    overrideGlobalObjects: false,
  });
  const url = await listen(
    checkingSource((request, response) => void listener(request, response), { hosts: [], origins: [] }),
  );

  const cwd = tempDir();
  const options = ["--url", `${url}/mcp`, "--scenario", scenario, "--output-dir", "."];
  await promisify(execFile)(node, [`${root}/node_modules/.bin/conformance`, "server", ...options], { cwd });
  const checks = readdirSync(cwd, { recursive: true, encoding: "utf8" })
    .filter((path) => path.endsWith("checks.json"))
    .flatMap((path) => JSON.parse(readFileSync(`${cwd}/${path}`, "utf8")));
  expect(checks.map(({ status }) => status)).toContain("SUCCESS");
  expect(checks.filter(({ status }) => !["SUCCESS", "INFO"].includes(status))).toEqual([]);
  expect((await store.listRuns()).map(({ status }) => status)).toEqual(statuses);
});
