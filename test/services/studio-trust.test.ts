// Nothing moves under a finger, nothing typed is lost, what is shown is what happened, and each state has its button.
import { Agent, extractText, tool } from "agentlite";
import { equals, evaluate, loadCases } from "agentlite/evals";
import { END, Graph } from "agentlite/graph";
import { callTool, MockProvider } from "agentlite/testing";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { tempDir, untilAborted } from "../support/basics.ts";
import { refundWorld, startServe, TOKEN } from "../support/refund-world.ts";
import { fedProvider, serve, until } from "../support/served.ts";
import { checkLooks, useBrowser } from "../support/studio.ts";

const HOUR = 3_600_000;
const open = useBrowser();
const openAt = (url, place, more = {}) => open(`${url}/studio#/${place}`, { as: "staff", ...more });
const button = (within, name) => within.getByRole("button", { name, exact: true });
const card = (page, text) => page.getByRole("article").filter({ hasText: text });
const tab = (page, name) => page.getByRole("navigation", { name: "Views" }).getByRole("link", { name });
const slowDown = (page) =>
  page.route(/\/(api|runs)\//, (route) =>
    page
      .waitForTimeout(300)
      .then(() => route.continue())
      .catch(() => {}),
  );

/** A message "Refund N" asks to pay N euros. Paying 13 fails. */
async function shop(options = {}) {
  const paid: number[] = [];
  const refund = tool({
    name: "refund",
    description: "Refund.",
    input: z.object({ euros: z.number() }),
    needsApproval: true,
    run: ({ euros }) => (euros === 13 ? Promise.reject(new Error("The bank is closed.")) : paid.push(euros)),
  });
  const provider = new MockProvider(({ history }) => {
    const [, euros] = /^Refund (\d+)/.exec(extractText(history.at(-1)!)) ?? [];
    return euros ? callTool("refund", { euros: Number(euros) }) : "| A |\n| - |\n| one<br>two |";
  });
  const support = new Agent({ name: "support", provider, tools: [refund] });
  const served = await serve({ support }, options);
  const ask = (euros) =>
    support.start(`Refund ${euros}.`, { store: served.store, runId: `r${euros}`, history: [] }).outcome;
  return { ...served, support, paid, ask };
}

test.each(["fast", "slow"])(
  "on a phone with a %s network, tapping on and on gives one answer, and no card moves",
  async (speed) => {
    const { url, ask, paid } = await shop();
    for (const euros of [500, 39]) await ask(euros);
    const page = await openAt(url, "inbox", { isPhone: true });
    await button(card(page, "Refund 39"), "Edit…").tap();
    await page.getByRole("textbox").fill('{"euros": 12.5}');
    if (speed === "slow") await slowDown(page);
    const submit = button(page, "Approve as edited");
    await submit.tap({ trial: true });
    const [box, next] = [await submit.boundingBox(), await card(page, "Refund 500").boundingBox()];
    await until(async () => {
      await page.touchscreen.tap(box.x + box.width / 2, box.y + box.height / 2);
      expect(await card(page, "Refund 39").textContent()).toContain("It is done.");
    });
    expect([paid, (await card(page, "Refund 500").boundingBox()).y]).toEqual([[12.5], next.y]);
    expect(await card(page, "Refund 39").textContent()).toMatch(/Approved by staff, with changes.*euros: 39 → 12.5/);
  },
);

test("the second tap of a double tap does not hit the button that takes the first one's place", async () => {
  const { url, ask, store } = await shop();
  await ask(39);
  const page = await openAt(url, "inbox", { isPhone: true });
  await button(page, "Deny…").tap();
  await button(page, "Back").tap({ trial: true });
  const isHit = await page.evaluate(`(async () => {
    const named = (name) => [...document.querySelectorAll("button")].find((each) => each.textContent === name);
    named("Back").click();
    await new Promise(requestAnimationFrame);
    const { x, y } = named("Approve").getBoundingClientRect();
    return document.elementFromPoint(x + 5, y + 5) === named("Approve");
  })()`);
  expect([isHit, (await store.getRun("r39")).waits.length]).toEqual([false, 1]);
});

test("on a phone, new runs wait for a button before they push the rows down", async () => {
  const { url, ask } = await shop();
  await ask(1);
  const page = await openAt(url, "runs", { isPhone: true });
  await page.getByText("Refund 1.").waitFor();
  await ask(2);
  await button(page, "Show the newest runs").waitFor();
  expect(await page.locator("tbody tr").count()).toBe(1);
  await button(page, "Show the newest runs").tap();
  await page.getByText("Refund 2.").waitFor();
});

test("an edit outlasts the customer's next message, another view and a reload, and a mistyped name is refused", async () => {
  const { url, paid } = await shop();
  const [staff, chat] = [await openAt(url, "inbox"), await openAt(url, "chat/support/c")];
  const say = async (text) => (
    await chat.getByLabel("Message", { exact: true }).fill(text), chat.keyboard.press("Enter")
  );
  await say("Refund 39.");
  await button(staff, "Edit…").click();
  await staff.getByRole("textbox").fill('{"euros": 39, "euro": 20}');
  await say("Any news?");
  await chat.locator(".chat-log td br").waitFor({ state: "attached" });
  await tab(staff, "Runs").click();
  await tab(staff, "Waiting").click();
  await staff.reload();
  await button(staff, "Approve as edited").click();
  await staff.getByText('has no field "euro". Did you mean "euros"?').waitFor();
  await staff.getByRole("textbox").fill('{"euros": 20}');
  await button(staff, "Approve as edited").click();
  await chat.getByText("euros: 39 → 20").waitFor();
  await until(() => expect(paid).toEqual([20]));
  await checkLooks(chat, "chat-edited");
});

test("a second tab sees who was first and that the call failed, and keeps what was typed", async () => {
  const { url, ask } = await shop();
  await ask(13);
  const [first, second] = [await openAt(url, "inbox"), await openAt(url, "run/r13")];
  await slowDown(second);
  await button(second, "Deny…").click();
  await second.keyboard.type("Too much.");
  await button(first, "Approve").click();
  for (const page of [first, second])
    await page.getByText(/Approved by staff.*It then failed.*The bank is closed/).waitFor();
  await second.getByText("You had written: Too much.").waitFor();
  await checkLooks(first, "inbox-failed");
});

test("a draft, a queued message that Stop takes back, the theme and the scroll position are kept", async () => {
  const support = new Agent({ provider: fedProvider(async ({ say, signal }) => (say("One"), untilAborted(signal))) });
  const { url, store } = await serve({ support });
  const quick = new Agent({ provider: new MockProvider(() => "Ok") });
  for (let number = 0; number < 40; number++) await quick.run(`Run ${number}`, { store, history: [] });
  const page = await openAt(url, "chat/support/c");
  const field = page.getByLabel("Message", { exact: true });
  for (const [text, shown] of [
    ["Count.", "Working…"],
    ["Faster.", "reads this at its next step"],
  ]) {
    await field.fill(text);
    await page.keyboard.press("Enter");
    await page.getByText(shown).waitFor();
  }
  await button(page, "Stop").click();
  await until(async () => expect(await field.inputValue()).toBe("Faster."));

  await button(page, "Light / dark").click();
  await tab(page, "Runs").click();
  await page.getByText("Run 0", { exact: true }).click();
  await page.getByRole("tree").waitFor();
  await page.goBack();
  await until(async () => expect(await page.evaluate("document.querySelector('main').scrollTop")).toBeGreaterThan(500));
  await tab(page, "Chat").click();
  await page.reload();
  expect([await field.inputValue(), await page.evaluate("document.documentElement.style.colorScheme")]).toEqual([
    "Faster.",
    "dark",
  ]);
});

test("a timer that is due, and that nobody takes up, has a button in the chat and in the inbox", async () => {
  const nap = new Graph({
    name: "nap",
    entry: "a",
    nodes: { a: (_, { sleep }) => sleep("nap", HOUR) },
    edges: { a: END },
  });
  const messages = [{ id: "m", role: "user", parts: [{ type: "text", text: "Go" }] }];
  const remind = tool({ name: "remind", description: "Remind.", run: (_, { sleep }) => sleep("nap", HOUR) });
  const support = new Agent({ provider: new MockProvider([callTool("remind"), "Awake."]), tools: [remind] });
  const { url, store, send } = await serve({ nap, support }, { resumes: () => false });
  vi.setSystemTime(Date.now() - HOUR);
  await nap.start({}, { store, runId: "nap" }).outcome;
  await (await send("staff", "POST /agents/support/chat", { id: "c", messages })).text();
  vi.useRealTimers();
  const [inbox, chat] = [await openAt(url, "inbox"), await openAt(url, "chat/support/c")];
  await chat.getByText("no process has taken it up").waitFor();
  expect(await chat.getByText("Working…").count()).toBe(0);
  await button(chat, "Resume").click();
  await chat.locator(".chat-log").getByText("Awake.").waitFor();
  await button(card(inbox, "nap sleeps at"), "Resume").first().click();
  await until(async () => expect((await store.getRun("nap")).status).toBe("done"));
});

test("a link without a cookie gives a page that says what to do, and signs in", async () => {
  const { url } = await startServe(["--store", `${tempDir()}/runs.db`, "--port", "0"], await refundWorld());
  const page = await open(`${url}/studio#/inbox`);
  await page.getByText("You are not signed in").waitFor();
  await checkLooks(page, "sign-in");
  await page.getByLabel("Link or token").fill(`${url}/studio?token=${TOKEN}`);
  await button(page, "Sign in").click();
  await page.getByText("Nothing is waiting").waitFor();
});

test("a fork is marked and linked both ways, and a comparison names the errors and the models", async () => {
  const failing = (model, message) => new MockProvider(() => new Error(message), { model });
  const other = failing("large", "Out of credit.");
  const broken = new Agent({ name: "broken", provider: failing("small", "Overloaded.") });
  const second = await serve({ broken }, { models: { large: other } });
  await broken.start("Hi", { store: second.store, runId: "b" }).outcome;
  const { id } = await (await second.send("staff", "POST /runs/b/fork", { at: "turn-1/model", model: "large" })).json();
  const compare = await openAt(second.url, `compare/${id}`);
  await until(async () =>
    expect(await compare.locator("main").textContent()).toMatch(
      /small.*Overloaded.*large.*Out of credit.*first difference/s,
    ),
  );

  const { url, ask, send } = await shop();
  await ask(39);
  await send("staff", "POST /runs/r39/fork", { at: "turn-1/model" });
  const page = await openAt(url, "inbox");
  await card(page, "This is a fork").getByRole("link", { name: "the original run" }).click();
  await page.getByRole("link", { name: "Fork 1" }).waitFor();
  await tab(page, "Runs").click();
  expect(await page.locator("a.badge.fork").getAttribute("href")).toBe("#/run/r39");
});

test("problems are grouped by cause, lead to their runs, and are saved as cases", async () => {
  const { url, ask, send, store, support } = await shop();
  await support.start("Refund 13.", { store, history: [], onWait: () => true }).outcome;
  await ask(39);
  await send("staff", "POST /runs/r39/feedback", { rating: "bad" });
  const page = await openAt(url, "problems");
  await card(page, "A reply was rated bad").getByText("1 run").waitFor();
  await checkLooks(page, "problems");
  await button(card(page, "The tool refund failed"), "Save as cases").click();
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download .jsonl").click()]);
  const file = `${tempDir()}/cases.jsonl`;
  await download.saveAs(file);
  expect(await loadCases(file)).toMatchObject([{ input: "Refund 13.", approve: { refund: true } }]);
  await button(page, "Close").click();
  await page.getByRole("link", { name: "The tool refund failed" }).click();
  await until(async () =>
    expect(await page.locator("tbody td:nth-child(2)").allTextContents()).toEqual(["tool:refundRefund 13."]),
  );
  await page.getByLabel("Time").selectOption("yesterday");
  await page.getByText("No run matches").waitFor();
});

test("an eval is one row of the list, and a trial shows its score and what was expected", async () => {
  const { url, store, support } = await shop();
  const cases = ["a", "b", "c"].map((id) => ({ id, input: `Say ${id}`, expected: id }));
  await evaluate({ name: "letters", agent: support, cases, store, scorers: { exact: equals() } });
  const page = await openAt(url, "runs");
  await page.getByText("letters · exact 0.0% · 3 cases").waitFor();
  await page.getByText("1 run, 0 failed", { exact: true }).waitFor();
  await page.getByRole("link", { name: "its trials" }).click();
  const row = page.getByRole("row").filter({ hasText: "Say b (expected: b)" });
  await row.getByText("failed").waitFor();
  await row.getByRole("link").first().click();
  await page.getByText("exact scored 0").waitFor();
  await checkLooks(page, "trial");
});
