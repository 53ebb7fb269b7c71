import { END, Graph } from "agentlite/graph";
import { describe, expect, test } from "vitest";
import { gate } from "../support/basics.ts";
import { until } from "../support/served.ts";
import { LINKS, product } from "../support/tenants.ts";

const DAY = 86_400_000;
const graphOf = (work) =>
  new Graph<any>({
    entry: "a",
    nodes: { a: async (_, context) => ({ result: await work(context) }) },
    edges: { a: END },
  });
const invoice = ({ approve }) =>
  approve("payment", { data: { to: "<b>Acme</b>\u202e", euros: 120 }, timeoutMs: 7 * DAY });

async function asked(work = invoice) {
  const links: string[] = [];
  const served = product({
    agents: { flow: graphOf(work) },
    links: LINKS,
    background: false,
    notify: ({ link }) => links.push(link("dee@example.com")),
  });
  const start = async () =>
    (await (await served.send("ann@acme", "/agents/flow/runs", { id: "i", input: {} })).json()).id;
  const runId = await start();
  await served.handler.tick();
  const open = (form?, link = links[0]) =>
    served.handler.fetch(new Request(link, form && { method: "POST", body: new URLSearchParams(form) }));
  const result = async () => (await served.handler.tick(), (await served.store.getRun(runId)).answer?.result);
  return { ...served, runId, links, open, result, start };
}

describe("a signed link", () => {
  test("it shows its wait as text, answers nothing when opened, and works once", async () => {
    const { open, result } = await asked();
    const page = await (await open()).text();
    expect(page).toContain("&lt;b&gt;Acme&lt;/b&gt;\\u202e");
    expect(page).toContain("dee@example.com");
    expect([(await open({})).status, await result()]).toEqual([400, undefined]);
    expect((await open({ answer: "approve" })).status).toBe(200);
    const again = await open({ answer: "deny" });
    expect([again.status, await again.text()]).toEqual([410, expect.stringContaining("already been approved")]);
    expect(await (await open()).text()).not.toContain("Acme");
    expect(await result()).toMatchObject({ approved: true, by: "dee@example.com" });
  });

  test("of two holders who answer at once, one is told that the other was first", async () => {
    const { open, handler, runId, result } = await asked();
    const other = await handler.linkTo({ runId, waitId: "a:1/payment", by: "eli" });
    const answers = await Promise.all([open({ answer: "deny", reason: "No." }), open({ answer: "deny" }, other)]);
    expect(answers.map(({ status }) => status)).toEqual([200, 410]);
    expect(await result()).toMatchObject({ approved: false, by: "dee@example.com", reason: "No." });
    await expect(handler.linkTo({ runId, waitId: "a:1/payment", by: "eli" })).rejects.toMatchObject({
      code: "wait_not_found",
    });
  });

  test("it answers a question, with one of its options", async () => {
    const { open, result } = await asked(({ ask }) => ask("q", { question: "Which?", options: ["red", "approve"] }));
    expect([(await open({ answer: "blue" })).status, (await open({ answer: "approve" })).status]).toEqual([400, 200]);
    expect(await result()).toBe("approve");
  });

  test.each([
    [
      "has another recipient",
      (link) =>
        link.replace(
          /links\/([^.]+)/,
          (_, text) =>
            `links/${btoa(atob(text.replace(/-/g, "+").replace(/_/g, "/")).replace("dee", "eve")).replace(/=/g, "")}`,
        ),
    ],
    ["is cut short", (link) => link.slice(0, -1)],
    ["has more after it", (link) => `${link}.x`],
    ["has no signature", (link) => link.replace(/\.[^.]+$/, "")],
  ])("one that %s is refused", async (_, forge) => {
    const { open, links, result } = await asked();
    const refusal = await open({ answer: "approve" }, forge(links[0]));
    expect([refusal.status, await refusal.text(), await result()]).toEqual([
      403,
      expect.stringContaining("not valid"),
      undefined,
    ]);
  });

  test.each([
    ["it has expired", ({ advance }) => advance(3 * DAY), "has expired"],
    ["its run is cancelled", ({ store, runId }) => store.cancel(runId), "has been withdrawn"],
    [
      "its run is erased, and another has that id",
      async ({ store, runId, start, handler }) => {
        const { createdAt } = await store.getRun(runId);
        await store.erase({ runId });
        await until(() => expect(Date.now()).toBeGreaterThan(createdAt));
        await start();
        await handler.tick();
      },
      "has been withdrawn",
    ],
  ])("it answers nothing once %s", async (_, change, words) => {
    const served = await asked();
    await change(served);
    const refusal = await served.open({ answer: "approve" });
    expect([refusal.status, await refusal.text(), await served.result()]).toEqual([
      410,
      expect.stringContaining(words),
      undefined,
    ]);
  });

  test.each([
    [{ ...LINKS, secret: "short" }, /32 characters/],
    [{ ...LINKS, url: "/api" }, /links.url must be/],
  ])("bad options are refused at once", (links, message) => {
    expect(() => product({ agents: {}, links })).toThrow(message);
  });
});

describe("notify", () => {
  const three = ({ map, sleep }) =>
    Promise.all([sleep("s", DAY), map("m", [1, 2, 3], (_, { ask }) => ask("q", { question: "?" }))]);

  test("two servers tell of each wait on a person once, and of none in a fork", async () => {
    const told: string[] = [];
    const options = {
      agents: { flow: graphOf(three) },
      background: false,
      notify: async ({ wait }) => void told.push(wait.id),
    };
    const one = product(options);
    const tick = (
      (two) => () =>
        Promise.all([one.handler.tick(), two.handler.tick()])
    )(product(options, one.clock));
    const { id } = await (await one.send("ann", "/agents/flow/runs", { input: {} })).json();
    await tick();
    await one.store.decide(id, "a:1/m/0/q", "Yes");
    await one.send("staff", `/runs/${id}/fork`, { at: "a:1" });
    await tick();
    expect(told).toEqual([0, 1, 2].map((index) => `a:1/m/${index}/q`));
  });

  test("a notice that fails is logged and tried again, and holds up no other", async () => {
    const told: string[] = [];
    let isDown = true;
    const notify = ({ wait }) =>
      isDown && wait.id.includes("/0/") ? Promise.reject(new Error("No mail.")) : told.push(wait.id[6]);
    const { send, handler, advance, logged } = product({ agents: { flow: graphOf(three) }, background: false, notify });
    await send("ann", "/agents/flow/runs", { input: {} });
    await handler.tick();
    expect([told, logged[0]]).toMatchObject([["1", "2"], { code: "notify_failed", error: "No mail." }]);
    isDown = false;
    advance(2000);
    await handler.tick();
    expect(told).toEqual(["1", "2", "0"]);
  });

  test("another server takes over from one that hangs in it", async () => {
    const [agents, hung, told] = [{ flow: graphOf(invoice) }, gate(), gate()];
    const one = product({ agents, notify: () => (hung.open(), new Promise(() => {})) });
    await agents.flow.start({}, { store: one.store }).outcome;
    await hung.opened;
    await one.handler.close({ timeoutMs: 0 });
    product({ agents, notify: ({ wait }) => told.open(wait.name) }, one.clock).advance(7000);
    expect(await told.opened).toBe("payment");
  });
});
