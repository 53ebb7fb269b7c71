import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { gate, tempDir } from "../support/basics.ts";
import { program } from "../support/programs.ts";
import { until } from "../support/served.ts";
import { callsTool, delta, modelServer, refuses, says, sse } from "../support/server.ts";
import { startSupportExample } from "../support/support-example.ts";

let browser;
beforeAll(async () => {
  const name = program("CHROMIUM", "chromium", "Debian has chromium");
  browser = await chromium.launch({ executablePath: execFileSync("which", [name], { encoding: "utf8" }).trim() });
});
afterAll(() => browser?.close());

/** Also fails the test if a page throws, or loads anything from elsewhere. */
async function setUp(...replies) {
  const folder = tempDir();
  const { baseUrl, requests } = await modelServer(...replies);
  const { origin, kill } = await startSupportExample(folder, baseUrl);
  async function open(user) {
    const page = await browser.newPage();
    const noise: string[] = [];
    page.on("request", (request) => request.url().startsWith(`${origin}/`) || noise.push(request.url()));
    page.on("pageerror", (error) => noise.push(error.message));
    onTestFinished(async () => (await page.close(), expect(noise).toEqual([])));
    await page.goto(`${origin}/?user=${user}`);
    return page;
  }
  const restart = () => startSupportExample(folder, baseUrl, new URL(origin).port);
  return { open, kill, restart, requests, ledger: `${folder}/refunds.txt` };
}

/** A reply that stops after its first piece until `rest` is opened. */
const saysSlowly = (first, rest?) => async (response) => {
  response.write(sse(delta({ content: first })));
  if (rest) response.end(says(await rest.opened));
};

async function say(page, text) {
  await page.getByLabel("Message").fill(text);
  await page.getByRole("button", { name: "Send" }).click();
}

const shows = (page, lines) =>
  until(async () => expect(await page.getByRole("log").locator("p").allTextContents()).toEqual(lines));

const asksForRefund = [callsTool("transfer_to_billing"), callsTool("refund", { order_id: 17, euros: 39 })];

test("a reply survives a reload, and a refund that staff lower is shown to the customer and paid once", async () => {
  const rest = gate();
  const { open, ledger, requests } = await setUp(
    saysSlowly("Hello, how ", rest),
    ...asksForRefund,
    says("Staff have not decided yet."),
    says("You get 20 euros back."),
  );
  const customer = await open("user-1");
  await say(customer, "Hi");
  await shows(customer, ["Hi", "Hello, how ", "Replying…"]);
  await customer.reload();
  await shows(customer, ["Hi", "Hello, how ", "Replying…"]);
  rest.open("can I help?");
  await shows(customer, ["Hi", "Hello, how can I help?"]);

  const asked = ["Hi", "Hello, how can I help?", "Refund my lamp.", "Transfer to billing: done"];
  await say(customer, "Refund my lamp.");
  await shows(customer, [...asked, "Refund: waiting for staff"]);
  await say(customer, "Any news?");
  await shows(customer, [...asked, "Refund: waiting for staff", "Any news?", "Staff have not decided yet."]);
  expect(existsSync(ledger)).toBe(false);

  const staff = await open("staff");
  await staff.getByText("Order 17 of user-1").waitFor();
  expect(await staff.getByLabel("Euros").inputValue()).toBe("39");
  await staff.getByLabel("Euros").fill("20");
  await staff.getByRole("button", { name: "Approve" }).click();
  await staff.getByText("No refund is waiting.").waitFor();
  await shows(customer, [
    ...asked,
    "Refund: Order 17, 20 euros: refunded.",
    "Any news?",
    "Staff have not decided yet.",
    "You get 20 euros back.",
  ]);
  expect(readFileSync(ledger, "utf8")).toMatch(/^17 20 \S+\n$/);
  expect(requests).toHaveLength(5);
});

test("a customer sees a timer, and a refund that staff deny", async () => {
  const remind = callsTool("remind", { about: "the parcel", minutes: 60 });
  const { open, ledger } = await setUp(remind, ...asksForRefund, says("Sorry."));
  const [customer, staff] = [await open("user-1"), await open("staff")];
  const timer = ["Remind me.", "Reminder: under way", expect.stringMatching(/^Timer set for .*\d/)];
  await say(customer, "Remind me.");
  await shows(customer, timer);
  await say(customer, "Refund 17.");
  await staff.getByRole("button", { name: "Deny" }).click();
  await shows(customer, [...timer, "Refund 17.", "Transfer to billing: done", "Refund: denied by staff", "Sorry."]);
  expect(existsSync(ledger)).toBe(false);
});

test("a message can be sent while a reply streams, a reply can be stopped, and text stays text", async () => {
  const [rest, markup] = [gate(), "<img src=x> <b>bold</b>"];
  const { open } = await setUp(saysSlowly("One, ", rest), saysSlowly(`${markup} `));
  const customer = await open("user-1");
  await say(customer, "Count.");
  await shows(customer, ["Count.", "One, ", "Replying…"]);
  await say(customer, markup);
  await shows(customer, ["Count.", "One, ", markup, "Replying…"]);
  rest.open("two.");
  const lines = ["Count.", "One, two.", markup, `${markup} `];
  await shows(customer, [...lines, "Replying…"]);
  await customer.getByRole("button", { name: "Stop" }).click();
  await shows(customer, [...lines, expect.stringMatching(/cancel/i)]);
  await customer.reload();
  await shows(customer, [...lines, expect.stringMatching(/cancel/i)]);
  expect(await customer.locator("img, b").count()).toBe(0);
});

test("the page says when the server is gone, and gets the reply once it is back", async () => {
  const { open, kill, restart } = await setUp(saysSlowly("We are "), says("We are open until six."));
  const customer = await open("user-1");
  await say(customer, "When?");
  await shows(customer, ["When?", "We are ", "Replying…"]);
  await kill();
  await customer.getByText("The server cannot be reached.").waitFor();
  await restart();
  await shows(customer, ["When?", "We are open until six."]);
  expect(await customer.getByRole("alert").count()).toBe(0);
});

test("a failed reply and a refused request are both shown", async () => {
  const { open } = await setUp(refuses(400, "A detail for the log."));
  const customer = await open("user-1");
  await say(customer, "Hi");
  await shows(customer, ["Hi", "The agent failed."]);
  expect(await customer.getByRole("alert").count()).toBe(0);
  await say(customer, "a".repeat(20_001));
  await shows(customer, ["Hi", "The agent failed.", "a".repeat(20_001)]);
  expect(await customer.getByRole("alert").textContent()).toContain("larger than 20000 bytes");
});
