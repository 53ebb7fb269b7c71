import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { Agent, createMemoryStore } from "agentlite";
import { equals, evaluate } from "agentlite/evals";
import { MockProvider } from "agentlite/testing";
import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { visible } from "../../src/evals/escape.ts";
import { resultsOf, toPage } from "../../src/evals/internal.ts";
import { tempDir } from "../support/basics.ts";
import { HOSTILE } from "../support/eventful-run.ts";
import { program } from "../support/programs.ts";
import { checkLooks } from "../support/studio.ts";

test("an eval's page fits a phone, loads nothing, and opens a failure's run under its policy", async () => {
  const [store, file] = [createMemoryStore(), `${tempDir()}/eval.html`];
  const agent = new Agent({ provider: new MockProvider([HOSTILE]) });
  const cases = [{ id: "<b>sum", input: "x".repeat(300), expected: "5" }];
  const report = await evaluate({ agent, cases, store, scorers: { exact: equals() } });
  const results = resultsOf([report], { minimums: { exact: 0.9 }, baselines: [report] });
  writeFileSync(file, await toPage(results, store, (runId) => `agentlite show ${runId}`));

  const name = program("CHROMIUM", "chromium", "Debian has chromium");
  const browser = await chromium.launch({ executablePath: execFileSync("which", [name], { encoding: "utf8" }).trim() });
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 390, height: 800 } });
  const noise: string[] = [];
  page.on("request", (request) => request.url().endsWith("eval.html") || noise.push(request.url()));
  page.on("console", (message) => noise.push(message.text())).on("pageerror", (error) => noise.push(error.message));
  await page.goto(`file://${file}`);
  await page.locator("summary", { hasText: "<b>sum" }).click();
  await page.getByText("Open the run").click();
  await page.getByRole("treeitem").first().waitFor();
  await checkLooks(page, "eval-file-run");
  await page.getByText("Back to the eval").click();
  await checkLooks(page, "eval-file");
  await page.setViewportSize({ width: 390, height: 800 });

  expect(await page.locator(".trial dl").textContent()).toContain(visible(HOSTILE));
  expect([await page.locator("circle").count(), await page.locator("img").count()]).toEqual([2, 0]);
  expect([await page.evaluate("document.documentElement.scrollWidth"), noise]).toEqual([390, []]);
});
