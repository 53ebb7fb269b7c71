import { Agent, tool } from "agentlite";
import { END, Graph } from "agentlite/graph";
import { callTool, MockProvider } from "agentlite/testing";
import { expect, test } from "vitest";
import { calls, simple, tempDir, untilAborted } from "../support/basics.ts";
import { refundWorld, startServe, TOKEN } from "../support/refund-world.ts";
import { fedProvider, sender, serve, until } from "../support/served.ts";
import { checkLooks, useBrowser } from "../support/studio.ts";

const open = useBrowser();
const openAt = (url, place) => open(`${url}/studio#/${place}`, { as: "staff" });
const button = (within, name) => within.getByRole("button", { name, exact: true });
const statusOf = (page, status) => page.locator(`.run-header .badge.${status}`).waitFor();

test("the list of runs is live, and its filters are in its link", async () => {
  const reply = ({ history }) =>
    JSON.stringify(history).includes("parcel")
      ? new Error("The model is down.")
      : { content: "Done.", usage: { inputTokens: 900, outputTokens: 80 } };
  const provider = new MockProvider(reply, { prices: { input: 3, output: 15 } });
  const support = new Agent({ name: "support", provider });
  const { url, store } = await serve({ support });
  const page = await openAt(url, "runs");
  await page.getByText("No runs yet").waitFor();
  await checkLooks(page, "runs-empty");

  await support.start("Refund order 17", { store, owner: "ann", session: "s1" }).outcome;
  await support.start("Where is my parcel? <img src=x>", { store, owner: "bob", session: "s2" }).outcome;
  const shows = (...texts) =>
    until(async () =>
      expect(await page.locator("tbody td:nth-child(2) > a:last-child").allTextContents()).toEqual(texts),
    );
  await shows("Where is my parcel? <img src=x>", "Refund order 17");
  await page.getByLabel("Status").selectOption("failed");
  await page.reload();
  await shows("Where is my parcel? <img src=x>");
  await page.getByLabel("Owner").fill("ann");
  await page.getByRole("link", { name: "Clear the filters" }).click();
  await page.getByLabel("Search").fill("order");
  await shows("Refund order 17");
  await page.getByLabel("Search").fill("");
  await shows("Where is my parcel? <img src=x>", "Refund order 17");
  await page.getByText("2 runs, 1 failed", { exact: true }).waitFor();
  expect(await page.getByText("No known cost").count()).toBe(0);
  await checkLooks(page, "runs");
});

test("a run grows as it streams, and is cancelled and resumed by its buttons", async () => {
  const provider = fedProvider(
    async () => ({ toolCalls: [{ id: "1", name: "look", arguments: "{}" }] }),
    async ({ say, signal }) => (say("The parcel is"), untilAborted(signal)),
    async ({ say }) => void say("It is in Oslo."),
  );
  const { url, send } = await serve({
    support: new Agent({ name: "support", provider, tools: [simple("look", () => "Oslo")] }),
  });
  const { id } = await (await send("ann", "POST /agents/support/runs", { input: "Where is it?" })).json();
  const page = await openAt(url, `run/${id}`);
  await page.locator(".run-outcome").getByText("The parcel is").waitFor();
  await checkLooks(page, "run-streaming");
  await button(page, "Cancel").click();
  await button(page, "Resume").click();
  await statusOf(page, "done");
  expect(await page.locator(".run-outcome").textContent()).toContain("It is in Oslo.");
  await page.getByRole("treeitem", { name: /look/ }).last().click();
  await page.reload();
  expect(await page.getByLabel("Selected step").textContent()).toContain("Oslo");
  await button(page, "Save as a case").click();
  expect(await page.locator("dialog .line").inputValue()).toContain("Where is it?");
  await checkLooks(page, "save-as-case");

  await page.goto(`${url}/studio#/run/missing`);
  await page.getByText("There is no such run").waitFor();
  await checkLooks(page, "run-missing");
});

test("the inbox approves, edits, denies and answers, and says when someone else was first", async () => {
  const edits: unknown[] = [];
  const input = { type: "object", properties: { path: { type: "string" } }, required: ["path"] } as const;
  const edit = tool({
    name: "edit",
    description: "Edit.",
    input,
    needsApproval: true,
    run: (given) => void edits.push(given.path),
  });
  const reply = ({ history }) =>
    history.length > 1
      ? "Done."
      : callTool("edit", { path: history[0].content[0].text, old_text: "port = 80\n", new_text: "port = 8080\n" });
  const coder = new Agent({ name: "coder", provider: new MockProvider(reply), tools: [edit] });
  const ask = async (_, context) => ({
    size: await context.ask("size", { question: "Which size?", options: ["S", "L"] }),
  });
  const shop = new Graph({ name: "shop", entry: "ask", nodes: { ask }, edges: { ask: END } });
  const nap = new Graph({
    name: "nap",
    entry: "a",
    nodes: { a: (_, context) => context.sleep("nap", 3_600_000) },
    edges: { a: END },
  });
  const { url, store, send } = await serve({ coder, shop, nap });
  const page = await openAt(url, "inbox");
  await page.getByText("Nothing is waiting").waitFor();
  for (const name of ["a.ini", "b.ini", "c.ini", "d.ini"])
    await coder.start(name, { store, runId: name, history: [] }).outcome;
  await shop.start({}, { store, runId: "shop" }).outcome;
  await nap.start({}, { store }).outcome;
  const card = (text) => page.getByRole("article").filter({ hasText: text });
  await card("nap sleeps").waitFor();
  expect(await card("a.ini").textContent()).toMatch(/coder asks to run edit.*-port = 80.*\+port = 8080/s);
  await checkLooks(page, "inbox");

  await button(card("a.ini"), "Approve").click();
  await card("a.ini")
    .getByText(/Approved by .* It is done/)
    .waitFor();
  await button(card("b.ini"), "Edit…").click();
  await card("b.ini").getByRole("textbox").fill('{"path": 5}');
  await button(card("b.ini"), "Approve as edited").click();
  await card("b.ini").getByText("do not fit").waitFor();
  await checkLooks(page, "inbox-edit");
  await card("b.ini").getByRole("textbox").fill('{"path": "z.ini"}');
  await button(card("b.ini"), "Approve as edited").click();
  await button(card("c.ini"), "Deny…").click();
  await page.keyboard.type("Not on a Friday.");
  await button(card("c.ini"), "Deny").click();
  await button(card("Which size?"), "L").click();
  await send("staff", "POST /runs/d.ini/answer", { waitId: "turn-1/approval-1", decision: false });
  await card("d.ini").getByText("Denied by staff.").waitFor();

  await until(async () => expect(await store.listRuns({ status: "done" })).toHaveLength(5));
  expect(edits).toEqual(["a.ini", "z.ini"]);
  expect(JSON.stringify(await store.getRecords("c.ini"))).toContain("Not on a Friday.");
  expect((await store.getRun("shop")).answer).toEqual({ size: "L" });
});

test("a fork says what could act again, asks before it does, and is shown beside its original", async () => {
  let mails = 0;
  const tools = [
    simple("stock", () => "In stock."),
    simple("mail", () => (mails++, "Sent.")),
    simple("refund", () => ""),
  ];
  const reply =
    (word) =>
    ({ history }) =>
      [calls("stock"), calls("mail")][(history.length - 1) / 2] ?? `${word}: ${history[2].content[0].text}`;
  const support = new Agent({ name: "support", provider: new MockProvider(reply("Small")), tools });
  const { url, store } = await serve({ support }, { models: { large: new MockProvider(reply("Large")) } });
  await support.run("Is the lamp there?", { store, runId: "r" });

  const page = await openAt(url, "run/r?step=turn-1/tool-1");
  await button(page, "Fork here…").click();
  const dialog = page.getByRole("dialog");
  expect(await dialog.getByRole("note").textContent()).toMatch(/could act again: stock, mail\..*also call: refund\./);
  await dialog.getByLabel("Change its result").check();
  await dialog.getByRole("textbox").fill("Sold out.");
  await dialog.getByLabel("Model").selectOption("large");
  expect(await dialog.getByRole("note").textContent()).toContain("could act again: mail.");
  await checkLooks(page, "fork-form");
  await button(dialog, "Start the fork").click();

  await page.getByText("support asks to run mail").waitFor();
  expect(mails).toBe(1);
  await button(page, "Approve").click();
  await page.getByRole("region", { name: "Fork", exact: true }).getByText("Large: Sold out.").waitFor();
  const steps = await page.locator(".compare > section > h2").allTextContents();
  expect([mails, ...steps]).toEqual([
    2,
    "turn-1/tool-1first difference",
    "turn-2/modelthe same",
    "turn-2/tool-1the same",
    "turn-3/modeldiffers",
  ]);
  await checkLooks(page, "fork-compare");
});

test("a run's page says that it is reconnecting while its server is dead, and goes on after the restart", async () => {
  const { seen, env } = await refundWorld();
  const store = ["--store", `${tempDir()}/runs.db`];
  const first = await startServe([...store, "--port", "0"], { env });
  const { id } = await (await sender(first.url)(TOKEN, "POST /agents/support/runs", { input: "Refund me." })).json();
  const page = await open(`${first.url}/studio?token=${TOKEN}#/run/${id}`);
  await page.locator(".run-outcome").getByText("I will ask").waitFor();
  first.child.kill("SIGKILL");
  await page.getByText("Reconnecting").waitFor();
  await checkLooks(page, "run-reconnecting");

  await startServe([...store, "--port", new URL(first.url).port], { env });
  await page.getByText("billing asks to run pay").waitFor();
  await checkLooks(page, "run-paused");
  await button(page, "Approve").click();
  await statusOf(page, "done");
  expect([seen.payments.length, page.url().includes(TOKEN)]).toEqual([1, false]);
});

const paying = () =>
  new Agent({
    name: "support",
    provider: new MockProvider(({ history }) => (history.length > 1 ? "Over." : calls("pay"))),
    tools: [simple("pay", () => "Paid.", { needsApproval: true })],
  });

test("a fork inside a node warns that the node runs again, and its step cannot be edited", async () => {
  const mail = async (_, context) => ({ stock: await context.step("look", () => 1) });
  const shop = new Graph({ name: "shop", entry: "mail", nodes: { mail }, edges: { mail: END } });
  const { url, store } = await serve({ shop });
  await shop.run({}, { store, runId: "r" });
  const page = await openAt(url, "run/r?step=mail:1/look");
  await button(page, "Fork here…").click();
  expect.soft(await page.getByRole("note").textContent()).toContain("could run again: mail.");
  await button(page, "Start the fork").click();
  await button(page, "Approve").waitFor();
  expect(await button(page, "Edit…").count()).toBe(0);
});

test("a run's page goes on saying that someone else answered first", async () => {
  const support = paying();
  const { url, store, send } = await serve({ support });
  await support.start("Pay.", { store, runId: "r" }).outcome;
  const page = await openAt(url, "run/r");
  await page.route("**/answer", async (route) => {
    await send("staff", "POST /runs/r/answer", { waitId: "turn-1/approval-1", decision: true });
    await route.continue();
  });
  await button(page, "Deny…").click();
  await button(page, "Deny").click();
  await statusOf(page, "done");
  expect(await page.locator("main").textContent()).toContain("Someone else was first");
  await checkLooks(page, "run-answered-late");
});

test("the studio prints no command, which would not name its store", async () => {
  const support = new Agent({ name: "support", provider: new MockProvider([new Error("The model is down.")]) });
  const { url, store } = await serve({ support });
  await support.start("Pay.", { store, runId: "r" }).outcome;
  const page = await openAt(url, "run/r");
  await button(page, "Resume").waitFor();
  expect(await page.locator(".run-outcome").textContent()).not.toContain("agentlite resume");
});

test("a wait that newer runs push off the inbox's page can still be answered", async () => {
  const support = paying();
  const { url, store } = await serve({ support });
  await support.start("The oldest.", { store, history: [] }).outcome;
  const page = await openAt(url, "inbox");
  const card = page.getByRole("article").filter({ hasText: "The oldest." });
  await card.waitFor();
  for (let count = 0; count < 100; count++) await support.start("Newer.", { store, history: [] }).outcome;
  await page.getByRole("article").nth(100).waitFor();
  expect(await card.textContent()).not.toContain("It waits no more");
  await button(card, "Approve").click();
  await card.getByText(/Approved by .* It is done/).waitFor();
});
