import { Agent } from "agentlite";
import { caseOfRun } from "agentlite/evals";
import { redact } from "agentlite/extensions";
import { MockProvider } from "agentlite/testing";
import { expect, test } from "vitest";
import { calls, simple } from "../support/basics.ts";
import { APPROVAL, desk } from "../support/desk.ts";
import { linesOf, until } from "../support/served.ts";
import { product } from "../support/tenants.ts";

function served(options = {}, agentOptions = {}) {
  const { agent, world } = desk(agentOptions);
  return { world, ...product({ agents: { support: agent }, ...options }) };
}

test("the same name in two tenants, or in none, is three people", async () => {
  const { say, get, send, store } = served();
  const all = ["ann@acme", "ann@globex", "ann"];
  for (const who of all) await say(who, `I am ${who}`, { id: "m" });
  for (const who of all) await send(who, "/agents/support/runs", { id: "task", input: who });
  expect(await store.listRuns()).toHaveLength(6);
  const [acmes] = await store.listRuns({ tenant: "acme" });
  for (const who of all) {
    expect(linesOf((await get(who, "/agents/support/chat/c")).messages)[0]).toBe(`user: I am ${who}`);
    expect((await get(who, "/runs?tenant=acme")).runs.map(({ excerpt }) => excerpt)).toEqual([who, `I am ${who}`]);
    expect((await get(who, "/agents/support/chat")).chats).toMatchObject([{ title: `I am ${who}` }]);
    expect((await send(who, `/runs/${acmes.id}`)).status).toBe(who === "ann@acme" ? 200 : 404);
  }
});

test("an admin of one tenant has nothing of another's, whatever mayAnswer says", async () => {
  const { say, get, send, store, world } = served({ mayAnswer: () => true });
  await say("ann@acme", "refund");
  const [{ id }] = await store.listRuns();
  const answer = { waitId: APPROVAL, decision: { approved: true, by: "the boss" } };
  const requests = [
    ...["", "/events", "/records"].map((path) => [`/runs/${id}${path}`]),
    ...["", "/case"].map((path) => [`/studio/api/runs/${id}${path}`]),
    [`/runs?after=${id}`],
    [`/studio/api/inbox?after=${id}`],
    ...["cancel", "resume", "fork", "signal", "feedback", "answer"].map((path) => [`/runs/${id}/${path}`, answer]),
  ];
  for (const [path, body] of requests)
    expect([path, (await send("staff@globex", path, body)).status]).toEqual([path, 404]);
  expect(await get("staff@globex", "/runs?tenant=acme")).toEqual({ runs: [] });
  expect(await get("staff@globex", "/studio/api/inbox?tenant=acme")).toEqual({ items: [], crashed: [] });
  expect((await get("staff@globex", "/studio/api/activity")).spans).toEqual([]);
  for (const path of ["", "/x", "/x/cases"])
    expect((await send("staff@globex", `/studio/api/evals${path}`)).status).toBe(403);

  expect((await get("staff", "/studio/api/inbox")).items).toHaveLength(1);
  await send("staff@acme", `/runs/${id}/answer`, answer);
  await until(() => expect(world.paid).toHaveLength(1));
  expect(await store.getRecords(id)).toContainEqual(expect.objectContaining({ type: "wait_end", by: "staff" }));
});

test("a run that goes on without a request has the deps of its own tenant's owner", async () => {
  const seen: string[] = [];
  const pay = simple("pay", ({ deps, owner, tenant }) => seen.push(`${owner} ${tenant} ${deps}`), {
    needsApproval: true,
  });
  const agent = new Agent({ provider: new MockProvider([calls("pay"), "Paid."]), tools: [pay] });
  const authenticate = ({ headers }) => {
    const [owner, tenant] = headers.get("x-who").split("@");
    return { owner, tenant, deps: `key of ${tenant}`, isAdmin: owner === "staff" };
  };
  const { say, send, store } = product({ agents: { support: agent }, authenticate });
  await say("ann@acme", "Pay");
  await send("ann@globex", "/runs");
  await send("staff@acme", `/runs/${(await store.listRuns())[0].id}/answer`, { waitId: APPROVAL, decision: true });
  await until(() => expect(seen).toEqual(["ann acme key of acme"]));
});

test("a caller's quota stops the reply and says why, and a tenant of null is refused", async () => {
  const quota = { of: "owner", per: "day", maxModelCalls: 1 };
  const { say, advance } = served({ authenticate: () => ({ owner: "ann", quota }) });
  expect(await say("", "one")).toContain("Re: one");
  expect(await say("", "two")).toContain("The quota for this day or month is spent");
  advance(86_400_000);
  expect(await say("", "three")).toContain("Re: three");
  const { send, logged } = served({ authenticate: () => ({ owner: "staff", isAdmin: true, tenant: null }) });
  expect([(await send("", "/runs")).status, logged[0].error]).toEqual([500, expect.stringContaining("The tenant")]);
});

test("mayStart holds on every route that starts a run", async () => {
  const { send, get, store } = served({ mayStart: ({ caller }) => caller.isAdmin });
  const message = { id: "m", role: "user", content: "pay" };
  const chat = { id: "c", messages: [{ ...message, parts: [{ type: "text", text: "pay" }] }] };
  for (const [path, body] of [
    ["/agents/support/runs", { input: "pay" }],
    ["/agents/support/chat", chat],
    ["/agents/support/chat", { ...chat, trigger: "regenerate-message" }],
    ["/agents/support/ag-ui", { threadId: "c", runId: "r", messages: [message] }],
    ["/v1/chat/completions", { model: "support", messages: [message] }],
  ])
    expect([path, (await send("ann", path, body)).status]).toEqual([path, 403]);
  expect([await store.listRuns(), (await get("ann", "/v1/models")).data]).toEqual([[], []]);
  expect((await send("staff", "/agents/support/runs", { input: "hi" })).status).toBe(202);
});

test("onEvent gets a served run's events with its tenant, and cannot fail the run", async () => {
  const events: any[] = [];
  const { say, logged } = served({ onEvent: (event) => (events.push(event), Promise.reject(new Error("Broken."))) });
  expect(await say("ann@acme", "hi")).toContain("Re: hi");
  expect(events.at(-1)).toMatchObject({
    type: "run_end",
    status: "done",
    owner: "ann",
    tenant: "acme",
    usage: { modelCalls: 1 },
  });
  expect(logged[0].error).toBe("Broken.");
});

test("chats are listed newest first under their first messages, in pages", async () => {
  const { say, get, send } = served();
  await say("ann", "About a lamp", { chat: "a/1", id: "m" });
  await say("ann", "About a kettle", { chat: "b" });
  await say("ann", "About a desk", { chat: "a/1", id: "m", messageId: "m" });
  await say("ann", "And more", { chat: "a/1" });
  const titles = async (query) =>
    (await get("ann", `/agents/support/chat${query}`)).chats.map(({ id, title }) => `${id}: ${title}`);
  expect(await titles("")).toEqual(["a/1: About a desk", "b: About a kettle"]);
  expect([await titles("?limit=1"), await titles("?after=a%2F1")]).toEqual([
    ["a/1: About a desk"],
    ["b: About a kettle"],
  ]);
  expect((await send("ann", "/agents/support/chat?after=x")).status).toBe(400);
});

test("feedback is the owner's to give, is redacted, is found by staff and goes into a case", async () => {
  const { say, get, send, store } = served({}, { use: [redact([/\d{16}/])] });
  await say("ann", "hi");
  const [{ id }] = await store.listRuns();
  const rate = async (who, body) => (await send(who, `/runs/${id}/feedback`, body)).status;
  const bad = { rating: "bad", comment: "I paid with 4111111111111111" };
  expect([
    await rate("bob", bad),
    await rate("ann", { rating: 5 }),
    await rate("ann", { ...bad, comment: "x".repeat(2001) }),
  ]).toEqual([404, 400, 400]);
  expect([await rate("ann", bad), await rate("ann", bad)]).toEqual([200, 200]);
  expect((await store.getRecords(id)).filter(({ type }) => type === "feedback")).toHaveLength(1);
  expect((await get("staff", "/runs?feedback=bad")).runs).toMatchObject([{ id }]);
  expect((await caseOfRun(store, id)).metadata.feedback).toEqual({ rating: "bad", comment: "I paid with [redacted]" });
  expect(await say("ann", "more")).toContain("Re: more");
  for (let count = 1; count < 20; count++) await rate("ann", { rating: "good", comment: `${count}` });
  expect([await rate("ann", bad), (await get("staff", "/runs?feedback=bad")).runs]).toEqual([429, []]);
});

test("a tool's own approval is a card that ends, and takes no edit", async () => {
  const tools = [simple("pay", async ({ approve }) => (await approve("approval-1", { data: { euros: 5 } })).by)];
  const agent = new Agent({ provider: new MockProvider([calls("pay"), "Paid."]), tools });
  const { say, get, send, store } = product({ agents: { support: agent } });
  expect(await say("ann", "Pay")).toContain("tool-approval-request");
  const [{ id, waits }] = (await get("staff", "/runs?status=paused")).runs;
  const answer = async (decision) =>
    (await send("staff", `/runs/${id}/answer`, { waitId: waits[0].id, decision })).status;
  expect([await answer({ approved: true, arguments: { euros: 1 } }), await answer(true)]).toEqual([400, 200]);
  await until(async () => expect((await store.getRun(id)).status).toBe("done"));
  const { parts } = (await get("ann", "/agents/support/chat/c")).messages[1];
  expect(parts.filter(({ toolCallId }) => toolCallId)).toMatchObject([
    { state: "output-available", output: "staff" },
    { state: "output-available" },
  ]);
});

test("a namesake with no tenant cannot answer a tenant's wait", async () => {
  const { say, send, store } = served({ mayAnswer: ({ caller, run }) => caller.owner === run.owner });
  await say("ann@acme", "refund");
  const [{ id }] = await store.listRuns();
  expect((await send("ann", `/runs/${id}/answer`, { waitId: APPROVAL, decision: true })).status).toBe(404);
});

test("only an admin of all tenants resumes a run with another quota", async () => {
  const { send, store } = served();
  const quota = { of: "tenant", per: "day", maxModelCalls: 1 };
  await send("ann@acme", "/agents/support/runs", { input: "hello" });
  await until(async () => expect(await store.listRuns({ status: "done" })).toHaveLength(1));
  await send("ann@acme", "/agents/support/runs", { input: "refund" });
  await until(async () => expect(await store.listRuns({ status: "paused" })).toHaveLength(1));
  const [{ id }] = await store.listRuns();
  await store.decide(id, APPROVAL, true);
  await store.cancel(id);
  expect((await send("staff@acme", `/runs/${id}/resume`, { quota })).status).toBe(403);
  expect((await send("staff", `/runs/${id}/resume`, { quota: {} })).status).toBe(400);
  expect((await send("staff", `/runs/${id}/resume`, { quota })).status).toBe(202);
  await until(async () => expect((await store.getRun(id))?.reason).toBe("quota"));
});
