import { getRequestListener } from "@hono/node-server";
import { Agent, createMemoryStore } from "agentlite";
import { END, Graph } from "agentlite/graph";
import { MockProvider, testClock } from "agentlite/testing";
import express from "express";
import { Hono } from "hono";
import { expect, test, vi } from "vitest";
import { calls, gate, lines, simple, untilAborted } from "../support/basics.ts";
import { dyingBefore } from "../support/crash.ts";
import { byBearer, fedProvider, linesOf, serve, TestChat, until } from "../support/served.ts";
import { listen } from "../support/server.ts";

const oneNode = (node) => new Graph<any>({ name: "job", entry: "a", nodes: { a: node }, edges: { a: END } });
const ends = (store, id, run) => until(async () => expect(await store.getRun(id)).toMatchObject(run));
const startRun = async (send, input) => (await (await send("ann", "POST /agents/job/runs", { input })).json()).id;

test("timers, deadlines, signals and answers that are given through the store all wake a run", async () => {
  const { store, advance } = testClock();
  const job = oneNode(async (_, context) => {
    await context.sleep("rest", 3_600_000);
    const late = await context.ask("late", { question: "Late?", timeoutMs: 3_600_000 });
    return {
      late: late ?? "expired",
      got: await context.receive("r", "c"),
      said: await context.ask("q", { question: "?" }),
    };
  });
  const { send } = await serve({ job }, { store });
  const id = await startRun(send, {});
  const waitsFor = (waitId) => ends(store, id, { status: "paused", waits: [{ id: waitId }] });
  for (const waitId of ["a:1/rest", "a:1/late"]) await waitsFor(waitId).then(() => advance(3_600_000));
  await waitsFor("a:1/r");
  await send("staff", `POST /runs/${id}/signal`, { channel: "c", value: 7 });
  await waitsFor("a:1/q");
  await store.decide(id, "a:1/q", "Yes");
  await ends(store, id, { status: "done", answer: { late: "expired", got: 7, said: "Yes" } });
});

test("at its start it resumes the crashed runs of its own programs, and no others", async () => {
  const store = createMemoryStore();
  const agentNamed = (name) => new Agent({ name, provider: new MockProvider(() => "Hello.") });
  const crash = (name, runId, options = {}) =>
    agentNamed(name).start("Hi", { store: dyingBefore(store, "finished turn-1/model"), runId, ...options }).outcome;
  await crash("other", "theirs");
  await crash("support", "command", { metadata: { agentlite: { model: "openai/m" } } });
  await crash("support", "ours");
  await serve({ support: agentNamed("support") }, { store });
  await ends(store, "ours", { status: "done" });
  expect((await store.listRuns({ status: "crashed" })).map(({ id }) => id)).toEqual(["command", "theirs"]);
});

test("close refuses new requests, and waits for a run and its stream to end", async () => {
  const rest = gate();
  const provider = fedProvider(async ({ say }) => (say("One, "), await rest.opened, say("two.")));
  const { url, handler, send } = await serve({ support: new Agent({ provider }) });
  const chat = new TestChat(url);
  const sent = chat.sendMessage({ text: "Count." });
  await until(() => expect(chat.lines[1]).toBe("assistant: One, "));
  const closed = handler.close();
  for (const route of ["GET /health", "GET /runs"]) expect((await send("ann", route)).status).toBe(503);
  rest.open();
  await Promise.all([closed, sent]);
  expect([chat.lines[1], chat.error]).toEqual(["assistant: One, two.", undefined]);
});

test("a run that outlasts close, and the message queued for it, are finished by the next handler", async () => {
  const provider = new MockProvider([({ signal }) => untilAborted(signal), "First.", "Second."]);
  const agents = { support: new Agent({ provider }) };
  const first = await serve(agents);
  const chat = new TestChat(first.url);
  void chat.sendMessage({ text: "A" });
  await until(() => expect(provider.calls).toHaveLength(1));
  void chat.sendMessage({ text: "B" });
  await until(async () => expect(await first.store.listRuns({ status: "queued" })).toHaveLength(1));
  await first.handler.close({ timeoutMs: 0 });
  expect((await first.store.listRuns()).map(({ status }) => status)).toEqual(["queued", "crashed"]);

  const { send } = await serve(agents, { store: first.store });
  const load = async () => linesOf((await (await send("ann", "GET /agents/support/chat/c1")).json()).messages);
  await until(async () =>
    expect(await load()).toEqual(["user: A", "assistant: First.", "user: B", "assistant: Second."]),
  );
});

test("a run gets its owner's deps and never its approver's; after a restart it waits for them", async () => {
  const pay = vi.fn(({ deps }) => deps.account);
  const agents = {
    support: new Agent({
      provider: new MockProvider([calls("pay"), "Paid."]),
      tools: [simple("pay", pay, { needsApproval: true })],
    }),
  };
  const authenticate = (request) => ({ ...byBearer(request), deps: { account: byBearer(request)?.owner } });
  const first = await serve(agents, { authenticate });
  await new TestChat(first.url).sendMessage({ text: "Pay." });
  await first.handler.close();

  const { send, store, logged } = await serve(agents, { authenticate, store: first.store });
  const [{ id }] = await store.listRuns();
  await send("staff", `POST /runs/${id}/answer`, { waitId: "turn-1/approval-1", decision: true });
  expect([logged[0].code, pay.mock.calls]).toEqual(["deps_missing", []]);
  await send("ann", "GET /runs");
  await ends(store, id, { status: "done" });
  expect(pay.mock.results).toMatchObject([{ value: "ann" }]);
});

test("an admin resumes a failed run, and forks one with another result", async () => {
  const provider = new MockProvider([
    calls("price"),
    new Error("Down."),
    ({ history }) => lines(history).at(-1)!,
    ({ history }) => lines(history).at(-1)!,
  ]);
  const { send, store } = await serve({ job: new Agent({ provider, tools: [simple("price", () => "5")] }) });
  const id = await startRun(send, "Price?");
  await ends(store, id, { status: "failed" });
  await send("staff", `POST /runs/${id}/resume`);
  await ends(store, id, { answer: "tool: 5" });
  const fork = await (await send("staff", `POST /runs/${id}/fork`, { at: "turn-1/tool-1", value: "9" })).json();
  await ends(store, fork.id, { answer: "tool: 9", owner: "ann" });
  const asking = await (await send("staff", `POST /runs/${id}/fork`, { at: "turn-1/tool-1" })).json();
  await ends(store, asking.id, { status: "paused", waits: [{ kind: "approval", name: "price" }] });
  expect((await send("staff", `POST /runs/${id}/fork`, { at: "turn-9" })).status).toBe(400);
  const { records } = await (await send("staff", `GET /runs/${id}/records?after=1`)).json();
  expect(records[0]).toMatchObject({ seq: 2, type: "step_start" });
});

test("a reader that stops reading holds up nothing, and gets what it missed in one piece", async () => {
  const pieces = Array.from({ length: 2000 }, (_, index) => `${index} `);
  const { handler, store } = await serve({ support: new Agent({ provider: new MockProvider([{ chunks: pieces }]) }) });
  const body = JSON.stringify({
    id: "c1",
    messages: [{ id: "m", role: "user", parts: [{ type: "text", text: "Count." }] }],
  });
  const headers = { authorization: "Bearer ann", "content-type": "application/json" };
  const response = await handler.fetch(
    new Request("http://localhost/agents/support/chat", { method: "POST", headers, body }),
  );
  await until(async () => expect(await store.listRuns({ status: "done" })).toHaveLength(1));
  const deltas = (await response.text()).split("\n\n").filter((event) => event.includes("text-delta"));
  expect(deltas.map((event) => JSON.parse(event.slice(6)).delta)).toEqual([pieces.join("")]);
});

test.each([
  ["Express", "/api/ai", undefined, (handler) => express().use("/api/ai", handler.listener)],
  ["Express", "/api/ai", "/api/ai", (handler) => express().use("/api/ai", handler.listener)],
  [
    "Hono",
    "/agents/runs",
    "/agents/runs",
    (handler) =>
      getRequestListener(new Hono().all("/agents/runs/*", ({ req }) => handler.fetch(req.raw)).fetch, {
        overrideGlobalObjects: false,
      }),
  ],
  [
    "a bare fetch, as in Next.js",
    "/v1/agents",
    undefined,
    (handler) => getRequestListener(handler.fetch, { overrideGlobalObjects: false }),
  ],
])("it mounts in %s under %s, with the basePath %s", async (_, prefix, basePath, mount) => {
  const { handler } = await serve({ support: new Agent({ provider: new MockProvider(["Hello."]) }) }, { basePath });
  const url = (await listen(mount(handler))) + prefix;
  const chat = new TestChat(url, { id: "health" });
  await chat.sendMessage({ text: "Hi" });
  const loaded = await fetch(`${url}/agents/support/chat/health`, { headers: { authorization: "Bearer ann" } });
  expect([chat.lines, linesOf((await loaded.json()).messages)]).toEqual(
    [0, 1].map(() => ["user: Hi", "assistant: Hello."]),
  );
  expect(await (await fetch(`${url}/health`)).json()).toEqual({ status: "ok" });
});

test("a cancel ends a run that an approval wakes at the same moment", async () => {
  const provider = new MockProvider(({ history, signal }) =>
    history.length > 1 ? untilAborted(signal) : calls("pay"),
  );
  const tools = [simple("pay", () => "Paid.", { needsApproval: true })];
  const { handler, store, url } = await serve({ support: new Agent({ provider, tools }) });
  const post = (owner, path, body) => {
    const headers = { authorization: `Bearer ${owner}`, "content-type": "application/json" };
    return handler.fetch(new Request(url + path, { method: "POST", headers, body: JSON.stringify(body) }));
  };
  for (let ticks = 0; ticks < 48; ticks += 2) {
    await new TestChat(url, { id: `c${ticks}` }).sendMessage({ text: "Pay." });
    const [{ id }] = await store.listRuns({ status: "paused" });
    const answered = post("staff", `/runs/${id}/answer`, { waitId: "turn-1/approval-1", decision: true });
    for (let tick = 0; tick < ticks; tick++) await Promise.resolve();
    const stopped = await post("ann", `/runs/${id}/cancel`, {});
    await answered;
    expect([stopped.status, (await store.getRun(id)).status]).toEqual([200, "stopped"]);
  }
});

test("a paused run can be cancelled although depsFor fails for its owner", async () => {
  const depsFor = vi.fn().mockReturnValueOnce({}).mockRejectedValue(new Error("There is no such account."));
  const { send, store } = await serve({ job: oneNode((_, { ask }) => ask("q", { question: "?" })) }, { depsFor });
  const id = await startRun(send, {});
  await ends(store, id, { status: "paused" });
  expect(await (await send("staff", `POST /runs/${id}/cancel`)).json()).toEqual({ status: "stopped" });
});
