import { existsSync, readFileSync } from "node:fs";
import { callTool, MockProvider, testClock } from "agentlite/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { supportAgent } from "../../examples/support-server/lib/agent.ts";
import { supportApi } from "../../examples/support-server/lib/api.ts";
import { openShop } from "../../examples/support-server/lib/shop.ts";
import { calls, tempDir } from "../support/basics.ts";
import { linesOf, until } from "../support/served.ts";

const CHAT = "/agents/support/chat";

/** Makes the requests that the page makes. */
function clientOf(handle) {
  const send = (user, path, body?) => {
    const headers = { cookie: `account=${user}@north`, "content-type": "application/json" };
    const post = body && { method: "POST", body: JSON.stringify(body) };
    return handle(new Request(`http://localhost/api/ai${path}`, { headers, ...post }));
  };
  const get = async (user, path): Promise<any> => (await send(user, path)).json();
  return {
    send,
    say: async (text, user = "user-1") => {
      const message = { id: crypto.randomUUID(), role: "user", parts: [{ type: "text", text }] };
      return (await send(user, CHAT, { id: "main", message })).text();
    },
    transcript: async (user = "user-1") => linesOf((await get(user, `${CHAT}/main`)).messages),
    approvals: async () => {
      const { runs } = await get("staff", "/runs?status=paused");
      const waits = runs.flatMap(({ id, owner, waits }) => waits.map((wait) => ({ ...wait, runId: id, owner })));
      return waits.filter(({ kind }) => kind === "approval");
    },
    approve: async ({ runId, id }, euros, user = "staff") => {
      const decision = { approved: true, arguments: { order_id: 17, euros } };
      return (await send(user, `/runs/${runId}/answer`, { waitId: id, decision })).status;
    },
  };
}

/** The routes without a server, on a clock that the test moves. */
function inProcess(provider, spares: MockProvider[] = []) {
  const clock = testClock();
  const ledger = `${tempDir()}/refunds.txt`;
  const log = vi.spyOn(console, "error").mockImplementation(() => {});
  const api = supportApi({
    support: supportAgent(provider, spares),
    store: clock.store,
    depsFor: (user) => ({ user, shop: openShop(ledger) }),
    links: { url: "http://localhost/api/ai", secret: "s".repeat(32) },
    sendMail() {},
  });
  onTestFinished(async () => (await api.close(), log.mockRestore()));
  const client = clientOf(api.fetch);
  return {
    ...client,
    ledger,
    store: clock.store,
    pass: (minutes) => clock.advance(minutes * 60_000),
    endsWith: (text) => until(async () => expect((await client.transcript()).at(-1).slice(-text.length)).toBe(text)),
  };
}

const remindInAnHour = callTool("remind", { about: "the parcel", minutes: 60 });
const refundLamp = callTool("refund", { order_id: 17, euros: 39 });

test("users have their own chats, and only their shop's staff can lower and approve a refund", async () => {
  const { say, send, approvals, approve, transcript, endsWith, ledger } = inProcess(
    new MockProvider(["Hello", calls("transfer_to_billing"), refundLamp, "Refunded."]),
  );
  await say("Hi", "user-2");
  expect(await say("Refund 17")).toContain("tool-approval-request");
  const [approval] = await approvals();
  expect((await send("nobody", "/runs")).status).toBe(401);
  expect((await send("user-1", "/agents/invoices/runs", { input: { approvedBy: "me" } })).status).toBe(403);
  expect(await approve(approval, 39, "user-1")).toBe(403);
  expect([await approve(approval, 20), await approve(approval, 20)]).toEqual([200, 200]);
  await endsWith("Refunded.");
  expect(readFileSync(ledger, "utf8")).toMatch(/^17 20 \S+\n$/);
  expect(await transcript("user-2")).toEqual(["user: Hi", "assistant: Hello"]);
});

test("a customer talks on while a reminder waits, and gets it once, when it is due", async () => {
  const provider = new MockProvider([remindInAnHour, "Until six.", "Post it."]);
  const { say, endsWith, approvals, pass, store } = inProcess(provider);
  await say("Remind me in an hour.");
  expect(await say("How long are you open?")).toContain("Until six.");
  expect(await approvals()).toEqual([]);
  pass(59);
  expect(await store.listRuns({ isDue: true })).toEqual([]);
  pass(1);
  await endsWith("assistant: Post it.");
  expect(await store.listRuns({ status: "paused" })).toEqual([]);
  expect(provider.calls).toHaveLength(3);
});

test("a refund is paid while a reminder still waits", async () => {
  const provider = new MockProvider([remindInAnHour, calls("transfer_to_billing"), refundLamp, "Paid.", "Post it."]);
  const { say, endsWith, approvals, approve, pass, ledger } = inProcess(provider);
  await say("Remind me in an hour.");
  await say("Refund 17.");
  await approve((await approvals())[0], 39);
  await endsWith("Paid.");
  expect(readFileSync(ledger, "utf8")).toMatch(/^17 39 /);
  pass(60);
  await endsWith("assistant: Post it.");
});

test("staff cannot refund more than the order cost, or a sum that is not a number", async () => {
  const provider = new MockProvider([calls("transfer_to_billing"), refundLamp, "No."]);
  const { say, endsWith, approvals, approve, ledger } = inProcess(provider);
  await say("Refund 17.");
  const [approval] = await approvals();
  expect(await approve(approval, "ten")).toBe(400);
  await approve(approval, 40);
  await endsWith("[refund output-error] No.");
  expect(existsSync(ledger)).toBe(false);
});

test("the guard, redaction and the fallback hold after a handoff", async () => {
  const spare = new MockProvider([calls("transfer_to_billing"), "Billing here.", "Noted."]);
  const { say, transcript } = inProcess(new MockProvider(() => new Error("The model is down.")), [spare]);
  await say("Billing, please.");
  await say("My card is 4242 4242 4242 4242.");
  expect((await transcript()).slice(2)).toEqual(["user: My card is [redacted].", "assistant: Noted."]);
  expect(spare.calls[2]!.systemPrompt).toContain("billing agent");
  expect(await say("a".repeat(4001))).toContain("The message is too long.");
  expect(spare.calls).toHaveLength(3);
});
