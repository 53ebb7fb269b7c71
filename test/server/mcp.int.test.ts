import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Client as OldClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as OldTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { Agent } from "agentlite";
import { END, Graph } from "agentlite/graph";
import { callTool, MockProvider, testClock } from "agentlite/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { add, calls, gate, lines, resultsOf, simple, untilAborted } from "../support/basics.ts";
import { serve, until } from "../support/served.ts";

const INFO = { name: "test", version: "1" };
const APPROVE = { action: "accept", content: { approved: true } };
const paying = (run) => simple("pay", run, { needsApproval: true });
const textOf = (result) => result.content[0].text;

/** With `onForm`, the client declares elicitation. */
async function connect(kind, url, { owner = "ann", onForm = undefined as any } = {}) {
  const options = { capabilities: onForm ? { elicitation: {} } : {} };
  const http = [new URL(`${url}/mcp`), { requestInit: { headers: { authorization: `Bearer ${owner}` } } }] as const;
  const isOld = kind === "sdk 1";
  const mode = kind === "2026" ? { pin: "2026-07-28" } : "legacy";
  const client: any = isOld
    ? new OldClient(INFO, options)
    : new Client(INFO, { ...options, versionNegotiation: { mode } });
  if (onForm)
    client.setRequestHandler(isOld ? ElicitRequestSchema : "elicitation/create", ({ params }) => onForm(params));
  await client.connect(isOld ? new OldTransport(...http) : new StreamableHTTPClientTransport(...http));
  onTestFinished(() => client.close());
  const call = (input = {}, how = {}) => {
    const params = { name: "support", arguments: { prompt: "Hi", ...input } };
    return isOld ? client.callTool(params, undefined, how) : client.callTool(params, how);
  };
  return { client, call };
}

async function setUp(kind, program, { owner, onForm, ...options }: any = {}) {
  const server = await serve({ support: "run" in program ? program : new Agent(program) }, options);
  const statuses = async () => (await server.store.listRuns()).map(({ status }) => status);
  return { ...server, ...(await connect(kind, server.url, { owner, onForm })), statuses };
}

/** An agent whose tool works until the test lets it end. */
function slowAgent() {
  const [begun, release] = [gate(), gate()];
  const work = simple("work", ({ signal }) => (begun.open(), Promise.race([release.opened, untilAborted(signal)])));
  return { begun, release, agent: { provider: new MockProvider([calls("work"), "Done."]), tools: [work] } };
}

describe.each(["sdk 1", "2025", "2026"])("the client of %s", (kind) => {
  test("an agent is a tool, and a call is a stored run that reports its progress", async () => {
    const provider = new MockProvider([callTool("add", { a: 2, b: 3 }), "It is 5."]);
    const agent = { provider, tools: [add], description: "Does sums.", systemPrompt: "Secret rules." };
    const { client, call, store } = await setUp(kind, agent);
    const { tools } = await client.listTools();
    expect(tools).toMatchObject([
      { name: "support", description: "Does sums.", inputSchema: { required: ["prompt"] } },
    ]);
    expect(JSON.stringify(tools)).not.toContain("Secret");

    const heard: string[] = [];
    const result = await call({}, { onprogress: ({ message }) => heard.push(message) });
    const { runId } = result.structuredContent;
    expect([textOf(result), result.isError]).toEqual(["It is 5.", undefined]);
    expect(await store.listRuns()).toMatchObject([{ id: runId, owner: "ann", status: "done" }]);
    expect(heard.slice(0, 3)).toEqual([`Run ${runId} has started.`, "Asking the model.", "Calling add."]);
  });

  test("calls share a history only if they have the same owner and chat", async () => {
    const provider = new MockProvider(() => "Yes.");
    const { call, url } = await setUp(kind, { provider });
    await call({ prompt: "One", chat: "c" });
    await call({ prompt: "Two", chat: "c" });
    await call({ prompt: "Three" });
    await (await connect(kind, url, { owner: "bob" })).call({ prompt: "Four", chat: "c" });
    expect(provider.calls.map(({ history }) => lines(history))).toEqual([
      ["user: One"],
      ["user: One", "assistant: Yes.", "user: Two"],
      ["user: Three"],
      ["user: Four"],
    ]);
  });

  test("a sub-agent's approvals are asked for, and each call runs once", async () => {
    const pay = vi.fn(() => "Paid.");
    const clerk = new Agent({ provider: new MockProvider([calls("pay", "pay"), "Paid."]), tools: [paying(pay)] });
    const tools = [clerk.asTool({ name: "clerk", description: "Pays." })];
    const provider = new MockProvider([callTool("clerk", { prompt: "Pay." }), "All paid."]);
    const onForm = vi.fn().mockReturnValue(APPROVE);
    const { call, statuses } = await setUp(kind, { provider, tools }, { owner: "staff", onForm });
    expect(textOf(await call())).toBe("All paid.");
    expect(onForm.mock.calls.map(([{ message }]) => message)).toEqual(
      [1, 2].map(() => "May the agent run pay with {}?"),
    );
    expect(pay).toHaveBeenCalledTimes(2);
    expect(await statuses()).toEqual(["done"]);
  });

  test.each(
    [
      [{ action: "decline" }, "done"],
      [{ action: "accept", content: { approved: false, reason: "Too much." } }, "done"],
      [{ action: "accept", content: {} }, "paused"],
      [{ action: "cancel" }, "paused"],
      [new Error("The form broke."), "paused"],
    ].filter(([response]) => kind !== "2026" || !(response instanceof Error)),
  )("the response %o approves nothing, and the run is %s", async (response: any, status) => {
    const pay = vi.fn();
    const provider = new MockProvider([calls("pay"), "Not paid."]);
    const onForm = vi.fn(async () => (response instanceof Error ? Promise.reject(response) : response));
    const { call } = await setUp(kind, { provider, tools: [paying(pay)] }, { owner: "staff", onForm });
    expect((await call()).structuredContent.status).toBe(status);
    expect([pay.mock.calls.length, onForm.mock.calls.length]).toEqual([0, 1]);
    if (response.content?.reason) expect(resultsOf(provider.calls[1]!.history)[0]).toContain("Too much.");
  });

  test.each([
    ["may not approve", "ann", vi.fn()],
    ["has no forms", "staff", undefined],
  ])("a caller who %s is told what the run waits for", async (_, owner, onForm) => {
    const agent = { provider: new MockProvider([calls("pay"), "Paid."]), tools: [paying(() => "")] };
    const { call, send, statuses } = await setUp(kind, agent, { owner, onForm });
    const result = await call();
    const { runId, waits } = result.structuredContent;
    expect(result.isError).toBe(true);
    expect(textOf(result)).toMatch(new RegExp(`^Run ${runId} is paused[^]*approval of pay`));
    expect(onForm?.mock.calls ?? []).toEqual([]);
    await send("staff", `POST /runs/${runId}/answer`, { waitId: waits[0].id, decision: true });
    await until(async () => expect(await statuses()).toEqual(["done"]));
  });

  test("mayAnswer judges the answer that is given", async () => {
    const agent = { provider: new MockProvider([calls("pay")]), tools: [paying(() => "")] };
    const options = { mayAnswer: ({ decision }) => decision.approved, onForm: () => ({ action: "decline" }) };
    const { call } = await setUp(kind, agent, options);
    expect(textOf(await call())).toMatch(/is paused[^]*You may not answer this/);
  });

  test("a graph takes a state, and its questions are asked one after another", async () => {
    const ask = async (_, context) => ({
      size: await context.ask("size", { question: "Size?", options: ["S", "L"] }),
      name: await context.ask("name", { question: "Name?" }),
    });
    const graph = new Graph<any>({ entry: "ask", nodes: { ask }, edges: { ask: END } });
    const onForm = ({ requestedSchema }) => ({
      action: "accept",
      content: { answer: requestedSchema.properties.answer.enum?.[1] ?? "Ann" },
    });
    const { call } = await setUp(kind, graph, { onForm });
    expect(JSON.parse(textOf(await call({ prompt: '{"count":2}' })))).toEqual({ count: 2, size: "L", name: "Ann" });
  });

  test("a later message of a chat brings back the form that was dismissed", async () => {
    const provider = new MockProvider([calls("pay"), "Still waiting.", "Paid."]);
    const onForm = vi.fn().mockReturnValueOnce({ action: "cancel" }).mockReturnValue(APPROVE);
    const { call } = await setUp(kind, { provider, tools: [paying(() => "")] }, { owner: "staff", onForm });
    const { runId } = (await call({ chat: "c" })).structuredContent;
    expect((await call({ chat: "c" })).structuredContent).toEqual({ runId, status: "done", answer: "Paid." });
  });

  test.each([
    ["failed", () => Promise.reject(new Error("Secret cause.")), {}],
    ["stopped", () => callTool("add", { a: 1, b: 1 }), { budget: { maxModelCalls: 1 } }],
  ])("a run that has %s is an error that names it", async (status, script: any, limits) => {
    const { call } = await setUp(kind, { provider: new MockProvider(script), tools: [add] }, { limits });
    const result = await call();
    expect(result).toMatchObject({ isError: true, structuredContent: { status } });
    expect(textOf(result)).toContain(`Run ${result.structuredContent.runId} has ${status}`);
    expect(JSON.stringify(result)).not.toContain("Secret");
  });

  test("bad input starts no run", async () => {
    const { client, call, statuses } = await setUp(kind, { provider: new MockProvider([]) });
    for (const input of [{ prompt: 1 }, { prompt: " " }, { chat: 1 }]) expect((await call(input)).isError).toBe(true);
    await expect(client.callTool({ name: "constructor" })).rejects.toThrow("There is no tool");
    expect(await statuses()).toEqual([]);
  });

  test("a closed connection cancels the run only in the protocol of 2026", async () => {
    const { agent, begun, release } = slowAgent();
    const { client, call, send, statuses } = await setUp(kind, agent);
    const calling = call().catch(() => {});
    await begun.opened;
    await client.close();
    await calling;
    await send("ann", "GET /runs");
    if (kind !== "2026") release.open("");
    await until(async () => expect(await statuses()).toEqual([kind === "2026" ? "stopped" : "done"]));
  });

  test("a call that is open at shutdown is told its run", async () => {
    const { agent, begun } = slowAgent();
    const { call, handler } = await setUp(kind, agent);
    const calling = call();
    await begun.opened;
    await handler.close({ timeoutMs: 0 });
    expect(textOf(await calling)).toMatch(/shutting down[^]*Run mcp_\w+ is stored/);
  });
});

describe.each(["sdk 1", "2025"])("in a session, with the client of %s", (kind) => {
  test.each([{}, { chat: "c" }])("cancelling a call with %j cancels its run", async (input) => {
    const { agent, begun } = slowAgent();
    const { call, statuses } = await setUp(kind, agent);
    const stop = new AbortController();
    const calling = call(input, { signal: stop.signal });
    await begun.opened;
    stop.abort();
    await expect(calling).rejects.toThrow();
    await until(async () => expect(await statuses()).toEqual(["stopped"]));
  });

  test.each([
    ["a cancellation", "stopped"],
    ["shutdown", "paused"],
  ])("%s ends a call whose form is open, and the run is %s", async (cause, status) => {
    const [shown, stop] = [gate(), new AbortController()];
    const onForm = () => (shown.open(), gate().opened);
    const agent = { provider: new MockProvider([calls("pay")]), tools: [paying(() => "")] };
    const { call, handler, statuses } = await setUp(kind, agent, { owner: "staff", onForm });
    const calling = call({}, { signal: stop.signal }).catch(() => {});
    await shown.opened;
    if (cause === "shutdown") await handler.close();
    else stop.abort();
    await calling;
    await until(async () => expect(await statuses()).toEqual([status]));
  });
});

test("a request's state gives no way into another owner's run", async () => {
  const tools = [simple("size", ({ ask }) => ask("q", { question: "Which size?" }))];
  const { url, call, statuses } = await setUp("2026", { provider: new MockProvider([calls("size")]), tools });
  const { runId, waits } = (await call()).structuredContent;
  const { client } = await connect("2026", url, { owner: "bob" });
  const inputResponses = { [waits[0].id]: { action: "accept", content: { answer: "L" } } };
  const repeat = async (requestState) =>
    textOf(await client.callTool({ name: "support", requestState, inputResponses }));
  expect(await repeat(JSON.stringify({ messageId: runId, runId, seq: 0, asked: [] }))).toContain("no such run");
  expect(await repeat("[]")).toContain("exactly as it came");
  expect(await statuses()).toEqual(["paused"]);
});

describe("sessions", () => {
  const INITIALIZE = {
    method: "initialize",
    params: { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: INFO },
  };

  async function bare(options = {}, agent: any = { provider: new MockProvider([]) }) {
    const { url } = await serve({ support: new Agent(agent) }, options);
    const request = (owner, session, message, method = "POST") =>
      fetch(`${url}/mcp`, {
        method,
        headers: {
          "content-type": "application/json",
          accept: "application/json, text/event-stream",
          ...(owner && { authorization: `Bearer ${owner}` }),
          ...(session && { "mcp-session-id": session }),
        },
        ...(message && { body: JSON.stringify({ jsonrpc: "2.0", id: 1, ...message }) }),
      });
    const open = async (owner) => (await request(owner, undefined, INITIALIZE)).headers.get("mcp-session-id");
    const ping = async (owner, session) => (await request(owner, session, { id: 2, method: "ping" })).status;
    return { request, open, ping };
  }

  test("only its owner can use or end a session", async () => {
    const { request, open, ping } = await bare();
    const session = await open("ann");
    expect([await ping(undefined, session), await ping("bob", session), await ping("staff", session)]).toEqual([
      401, 404, 404,
    ]);
    expect((await request("bob", session, undefined, "DELETE")).status).toBe(404);
    expect([await ping("ann", session), await ping("ann", undefined)]).toEqual([200, 400]);
    expect((await request("ann", session, undefined, "DELETE")).status).toBe(200);
    expect(await ping("ann", session)).toBe(404);
  });

  test("a body past the limit is refused", async () => {
    const { request } = await bare({ limits: { maxBodyBytes: 50 } });
    expect((await request("ann", undefined, INITIALIZE)).status).toBe(413);
  });

  test("one session too many ends that owner's oldest idle one", async () => {
    const { agent, begun, release } = slowAgent();
    const { request, open, ping } = await bare({}, agent);
    const [others, busy] = [await open("bob"), await open("ann")];
    const call = { method: "tools/call", params: { name: "support", arguments: { prompt: "Hi" } } };
    const calling = request("ann", busy, call);
    await begun.opened;
    const [oldest, next] = [await open("ann"), await open("ann")];
    for (let count = 3; count <= 100; count++) await open("ann");
    expect([await ping("bob", others), await ping("ann", oldest), await ping("ann", next)]).toEqual([200, 404, 200]);
    release.open("");
    expect(await (await calling).text()).toContain("Done.");
  });

  test("a session ends after a day without use", async () => {
    const clock = testClock();
    const { open, ping } = await bare({ store: clock.store });
    const [used, unused] = [await open("ann"), await open("ann")];
    clock.advance(23 * 3_600_000);
    await ping("ann", used);
    clock.advance(3_600_000);
    expect([await ping("ann", used), await ping("ann", unused)]).toEqual([200, 404]);
  });
});
