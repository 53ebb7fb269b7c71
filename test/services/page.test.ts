import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { Agent, createMemoryStore } from "agentlite";
import { MockProvider } from "agentlite/testing";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { toHtml } from "../../src/report/html.ts";
import { reportRun } from "../../src/report/report.ts";
import { calls, simple, tempDir } from "../support/basics.ts";
import { eventfulRun, HOSTILE } from "../support/eventful-run.ts";
import { program } from "../support/programs.ts";

let browser;
beforeAll(async () => {
  const name = program("CHROMIUM", "chromium", "Debian has chromium");
  browser = await chromium.launch({ executablePath: execFileSync("which", [name], { encoding: "utf8" }).trim() });
});
afterAll(() => browser?.close());

/** Also fails the test if the page loads anything or reports an error. */
async function pageOf(fill) {
  const [store, file] = [createMemoryStore(), `${tempDir()}/run.html`];
  await fill(store);
  writeFileSync(file, toHtml(await reportRun(store, "r")));
  const page = await browser.newPage();
  const noise: string[] = [];
  page.on("request", (request) => request.url().endsWith("run.html") || noise.push(request.url()));
  page.on("console", (message) => noise.push(message.text())).on("pageerror", (error) => noise.push(error.message));
  onTestFinished(async () => (await page.close(), expect(noise).toEqual([])));
  await page.goto(`file://${file}`);
  const rows = page.getByRole("treeitem");
  return { page, rows, details: page.locator("aside"), pick: (hasText) => rows.filter({ hasText }).last().click() };
}

test("a step shows its prompt, its reply, its diff and its tries, and text stays text", async () => {
  const { page, pick, details } = await pageOf(eventfulRun);
  expect(await details.textContent()).toContain("Waits for an answer: Tell the customer?");
  await pick(/^model.*onerror/);
  await details.getByText("earlier messages").click();
  await details.getByText("System prompt").click();
  await details.getByText("Be exact.").waitFor();
  for (const words of [HOSTILE, "Paid.", "Refund order 17", "No such order"])
    expect(await details.textContent()).toContain(words);
  expect([await page.title(), await page.locator("img").count()]).toEqual(["refund · r", 0]);
  await pick(/^edit/);
  expect([await details.locator(".removed").textContent(), await details.locator(".added").textContent()]).toEqual([
    "-one",
    "+two",
  ]);
  expect(await details.textContent()).toMatch(/Attempt 1: crashed[^]*Attempt 2: done/);
  await pick(/^model.*→ edit/);
  expect(await details.textContent()).toContain("Retried after");
});

test("the graph shows the path, and leads to a node's visit", async () => {
  const { page, details } = await pageOf(eventfulRun);
  expect(await page.locator("g.taken").allTextContents()).toEqual(["plan", "left", "right", "act", "confirm"]);
  await page.locator("g", { hasText: "right" }).click();
  expect(await details.locator("h2").textContent()).toBe("right");
});

test("search, the filter, the keys and the theme work", async () => {
  const { page, rows, details } = await pageOf(eventfulRun);
  await page.keyboard.press("/");
  await page.keyboard.type("no such ORDER\n");
  expect([await rows.count(), await details.locator("h2").textContent()]).toEqual([5, "boom"]);
  await page.getByRole("searchbox").fill("");
  await page.getByLabel("Problems").check();
  expect((await rows.allTextContents()).join()).not.toContain("left");
  await page.getByLabel("Problems").uncheck();
  await rows.first().click();
  await page.keyboard.press("ArrowDown");
  expect(await details.locator("h2").textContent()).toBe("plan");
  const ground = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
  await page.emulateMedia({ colorScheme: "dark" });
  const dark = await ground();
  await page.getByRole("button", { name: "Light / dark" }).click();
  expect([dark, await ground()]).toEqual(["rgb(20, 23, 28)", "rgb(255, 255, 255)"]);
});

test("of 10,000 steps only those in view are drawn, and the last can be reached", async () => {
  let n = 0;
  const provider = new MockProvider(() => (n < 5000 ? calls("count") : "The end."));
  const agent = new Agent({ provider, tools: [simple("count", () => `number ${++n}.`)], maxIterations: 6000 });
  const { page, rows } = await pageOf((store) => agent.run("Count.", { store, runId: "r" }));
  await page.getByRole("tree").evaluate((tree) => (tree.scrollTop = tree.scrollHeight));
  await rows.filter({ hasText: "The end." }).waitFor();
  expect(await rows.count()).toBeLessThan(80);
  await page.getByRole("searchbox").fill("number 4321.");
  expect(await rows.count()).toBe(3);
});
