import { Agent } from "agentlite";
import { openSqliteStore } from "agentlite/sqlite";
import { MockProvider } from "agentlite/testing";
import { expect, test } from "vitest";
import { calls, simple, tempDir } from "../support/basics.ts";
import { cli, startCli } from "../support/cli.ts";
import { sender, serve, until } from "../support/served.ts";

const asking = () =>
  new Agent({
    name: "support",
    provider: new MockProvider([calls("pay"), "Paid."]),
    tools: [simple("pay", () => "ok", { needsApproval: true })],
  });

test("with a store and no program, the command reads and answers, and says why it cannot run", async () => {
  const path = `${tempDir()}/runs.db`;
  expect(await cli(["studio", "--store", path])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("There is no store"),
  });
  await using store = await openSqliteStore(path);
  await asking().start("Pay.", { store, runId: "r" }).outcome;
  const studio = startCli(["studio", "--store", path, "--port", "0", "--json"]);
  await studio.shows("listening");
  const link = new URL(JSON.parse(studio.seen.stdout).url);
  const send = (route, body?) => sender(link.origin)(link.searchParams.get("token"), route, body);

  const { items } = await (await send("GET /studio/api/inbox")).json();
  expect(items).toMatchObject([
    { run: { id: "r" }, agent: "support", wait: { name: "pay" }, cannotRun: expect.stringContaining("--module") },
  ]);
  expect((await send("POST /runs/r/answer", { waitId: items[0].wait.id, decision: true })).status).toBe(200);
  expect([(await send("POST /runs/r/resume")).status, await store.listRuns({ isDue: true })]).toMatchObject([
    409,
    [{ id: "r" }],
  ]);
  studio.interrupt();
  expect((await studio.done).code).toBe(0);
});

test("with a program, the command takes up by itself only the runs that it has driven", async () => {
  const [module, path] = [`${import.meta.dirname}/paying-agent.mjs`, `${tempDir()}/runs.db`];
  const { default: agent } = await import(module);
  await using store = await openSqliteStore(path);
  for (const runId of ["theirs", "mine"]) {
    await agent.start("Pay.", { store, runId, history: [], owner: "admin" }).outcome;
  }
  await store.decide("theirs", "turn-1/approval-1", true);
  const studio = startCli(["studio", "--module", module, "--store", path, "--port", "0", "--json"]);
  await studio.shows("listening");
  const link = new URL(JSON.parse(studio.seen.stdout).url);
  const { items } = await (await sender(link.origin)(link.searchParams.get("token"), "GET /studio/api/inbox")).json();
  const answer = { waitId: items[0].wait.id, decision: true };
  await sender(link.origin)(link.searchParams.get("token"), "POST /runs/mine/answer", answer);
  await studio.shows('"status":"paused"');

  await store.decide("mine", "turn-2/approval-1", true);
  await until(async () => expect((await store.getRun("mine")).status).toBe("done"));
  expect(await store.listRuns({ isDue: true })).toMatchObject([{ id: "theirs" }]);
  studio.interrupt();
  await studio.done;
});

test("a handler takes up by itself only the runs that `resumes` allows", async () => {
  const agent = new Agent({
    name: "support",
    provider: new MockProvider(({ history }) => (history.length > 1 ? "Paid." : calls("pay"))),
    tools: asking().tools,
  });
  const { store } = await serve({ agent }, { resumes: ({ id }) => id === "mine" });
  for (const runId of ["theirs", "mine"]) {
    await agent.start("Pay.", { store, runId, history: [] }).outcome;
    await store.decide(runId, "turn-1/approval-1", true);
  }
  await until(async () => expect((await store.listRuns()).map(({ status }) => status)).toEqual(["done", "paused"]));
});

test("a run's page has only the records that are new, and the plot has a bar for each span", async () => {
  const { store, send } = await serve({});
  await asking().start("Pay.", { store, runId: "r", history: [{ role: "user", content: "Earlier." }] }).outcome;
  const get = async (path) => (await send("staff", `GET /studio/api/${path}`)).json();
  const first = await get("runs/r");
  expect(first).toMatchObject({ run: { status: "paused" }, history: [{ role: "user" }] });
  expect((await get(`runs/r?after=${first.records.length - 1}`)).records).toMatchObject([{ type: "run_end" }]);
  const { spans, spanMs } = await get(`activity?to=${Date.now() + 7 * 86_400_000}`);
  expect([spanMs, spans[0].runs, spans.length > 40]).toEqual([4 * 3_600_000, 1, true]);
  expect((await get("activity?program=none")).spans).toEqual([]);
});

test("a fork that this server cannot run is refused, and leaves no run behind", async () => {
  const { store, send } = await serve({});
  await asking().start("Pay.", { store, runId: "r" }).outcome;
  const { status } = await send("staff", "POST /runs/r/fork", { at: "turn-1/model" });
  expect([status, await store.listRuns()]).toMatchObject([409, [{ id: "r" }]]);
});

test("a server that lacks a fork's model says so, and forks it again only on another", async () => {
  const agents = { support: asking() };
  const first = await serve(agents, { models: { large: new MockProvider([calls("pay")]) } });
  const { store } = first;
  await agents.support.start("Pay.", { store, runId: "r" }).outcome;
  const { id } = await (await first.send("staff", "POST /runs/r/fork", { at: "turn-1/model", model: "large" })).json();
  await until(async () => expect((await store.getRun(id)).waits).toHaveLength(1));
  await first.handler.close({ timeoutMs: 0 });

  const { send } = await serve(agents, { store, models: { other: new MockProvider(["No."]) } });
  const { items } = await (await send("staff", "GET /studio/api/inbox")).json();
  expect(items.find(({ run }) => run.id === id).cannotRun).toContain('"large"');
  const fork = async (model?) => (await send("staff", `POST /runs/${id}/fork`, { at: "turn-1/model", model })).status;
  expect([await fork(), (await store.listRuns()).length, await fork("other")]).toEqual([409, 2, 202]);
});

test("the page's policy allows only its own script and style, inline images and its own server", async () => {
  const { send } = await serve({});
  const { headers } = await send("staff", "GET /studio");
  expect(headers.get("content-security-policy")?.split("; ")).toEqual([
    "default-src 'none'",
    expect.stringMatching(/^script-src 'sha256-[^']+'$/),
    expect.stringMatching(/^style-src 'sha256-[^']+'$/),
    "img-src data:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ]);
});
