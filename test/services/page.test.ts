import { writeFileSync } from "node:fs";
import { Agent, createMemoryStore } from "agentlite";
import { END, Graph } from "agentlite/graph";
import { Team } from "agentlite/supervisor";
import { callTool, MockProvider } from "agentlite/testing";
import { expect, test } from "vitest";
import { toHtml } from "../../src/ui/report/html.ts";
import { reportRun } from "../../src/ui/report/report.ts";
import { calls, simple, tempDir } from "../support/basics.ts";
import { eventfulRun, HOSTILE } from "../support/eventful-run.ts";
import { checkLooks, useBrowser } from "../support/studio.ts";

const open = useBrowser();

async function pageOf(fill) {
  const [store, file] = [createMemoryStore(), `${tempDir()}/run.html`];
  await fill(store);
  writeFileSync(file, toHtml(await reportRun(store, "r")));
  const page = await open(`file://${file}`);
  const rows = page.getByRole("treeitem");
  await rows.first().waitFor();
  const details = page.getByRole("region", { name: "Selected step" });
  return {
    page,
    rows,
    details,
    search: page.getByRole("searchbox"),
    outcome: page.locator(".run-outcome"),
    selectedKey: () => details.locator(".step-head code").textContent(),
    pick: (hasText) => rows.filter({ hasText }).last().click(),
  };
}

const runOf =
  (agent, prompt: any = "Go.") =>
  (store) =>
    agent.start(prompt, { store, runId: "r" }).outcome;

function counter(turns) {
  let n = 0;
  const provider = new MockProvider(() => (n < turns ? calls("count") : "The end."));
  return runOf(new Agent({ provider, tools: [simple("count", () => `number ${++n}.`)], maxIterations: turns + 1 }));
}

test("a step shows its request, its reply, its diff and its tries, and text stays text", async () => {
  const { page, pick, details } = await pageOf(eventfulRun);
  await pick(/^model.*onerror/);
  await details.getByText("earlier messages").click();
  await details.getByText("System prompt").click();
  await details.getByRole("button", { name: "Raw" }).first().click();
  for (const words of [HOSTILE, "Be exact.", "Paid.", "Refund order 17", "No such order"])
    expect(await details.textContent()).toContain(words);
  expect([await page.title(), await page.locator("img").count()]).toEqual(["refund · r", 0]);
  await pick(/^model.*→ edit/);
  expect(await details.textContent()).toContain("Retried after");
  await pick(/^edit/);
  expect(await details.locator(".removed, .added").allTextContents()).toEqual(["-one", "+two"]);
  expect(await details.textContent()).toMatch(/Attempt 1: crashed[^]*Attempt 2: done/);
  await checkLooks(page, "diff");
});

test("a paused run says who asks, with which arguments, and how to answer, and no value is cut", async () => {
  const bundle = `${"a".repeat(150_000)} middle ${"z".repeat(150_000)}`;
  const provider = new MockProvider([callTool("pay", { cents: 1250, bundle })]);
  const tools = [simple("pay", () => "Paid.", { needsApproval: true })];
  const { outcome } = await pageOf(runOf(new Agent({ name: "clerk", provider, tools })));
  const said = await outcome.textContent();
  expect(said).toMatch(/clerk asks to run pay.*cents1250.*agentlite approve r \S+Deny.*--deny/);
  expect(said.includes(bundle)).toBe(true);
});

test("a question has a deadline that a person can read", async () => {
  const ask = async (_, context) => ({
    reply: await context.ask("ok", { question: "Ship it?", options: ["yes", "no"], timeoutMs: 72.5 * 3_600_000 }),
  });
  const graph = new Graph<any>({ name: "release", entry: "ask", nodes: { ask }, edges: { ask: END } });
  const { page, outcome } = await pageOf(runOf(graph, {}));
  expect(await outcome.textContent()).toMatch(/release has a questionShip it\?Expires .*\(in 3 days\).*--answer yes/);
  await checkLooks(page, "paused");
});

test("a failed run shows its error and how to resume", async () => {
  const { page, outcome } = await pageOf(runOf(new Agent({ provider: new MockProvider([new Error("No disk")]) })));
  expect(await outcome.textContent()).toMatch(/It failed.*No disk[^]*agentlite resume r/);
  await checkLooks(page, "failed");
});

test("the first problem leads to its step, with the reply that was cut off", async () => {
  const provider = new MockProvider([{ content: "The first half of", finish: "length" }]);
  const { outcome, details } = await pageOf(runOf(new Agent({ provider })));
  await outcome.getByRole("button", { name: "First problem" }).click();
  expect(await details.textContent()).toMatch(/modelfailed[^]*The first half of/);
});

test("a folded row shows that a team's member failed inside it", async () => {
  const team = new Team({
    provider: new MockProvider([
      callTool("agent__spawn", { agent: "counter", prompt: "Count the files." }),
      callTool("agent__collect", { id: "a1" }),
      "I could **not** count them.",
    ]),
    agents: { counter: { description: "Counts.", provider: new MockProvider([new Error("No disk")]) } },
  });
  const { page, rows } = await pageOf(runOf(team));
  await checkLooks(page, "team");
  await page.getByRole("button", { name: "Collapse" }).click();
  await rows.first().locator(".tree-arrow").click();
  expect(await rows.allTextContents()).toEqual([expect.stringContaining("failed inside")]);
});

test("an inline image is shown, and a remote one is not loaded", async () => {
  const svg =
    '<svg xmlns="http://www.w3.org/2000/svg" width="160" height="90"><circle cx="80" cy="45" r="40" fill="teal"/></svg>';
  const urls = [`data:image/svg+xml;base64,${btoa(svg)}`, "https://images.invalid/cat.png"];
  const provider = new MockProvider(["A **circle**. ![dog](https://images.invalid/dog.png)"]);
  const prompt = ["What is this?", ...urls.map((url) => ({ type: "image_url", url }))];
  const { page, pick, details } = await pageOf(runOf(new Agent({ provider }), prompt));
  await pick(/^model/);
  expect(await page.locator("img").evaluate((image) => image.decode().then(() => image.naturalWidth))).toBe(160);
  expect(await details.textContent()).toContain(urls[1]);
  await checkLooks(page, "image");
});

test("the graph shows the path, and the keyboard reaches a node's visit", async () => {
  const { page, details } = await pageOf(eventfulRun);
  const taken = await page.locator(".graph-node.taken").allTextContents();
  expect(taken.toSorted()).toEqual(["act", "confirm", "left", "plan", "right"]);
  expect(await page.locator("tspan.taken").allTextContents()).toEqual(["ask"]);
  await page.getByRole("group", { name: "Graph" }).press("Tab");
  await page.keyboard.press("Enter");
  expect(await details.locator("h2").textContent()).toBe("plan");
});

test("a graph of 12 long names scrolls and does not shrink", async () => {
  const names = Array.from({ length: 12 }, (_, index) => `check_the_customers_order_history_${index}`);
  const nodes = Object.fromEntries(names.map((name) => [name, () => ({})]));
  const edges: any = Object.fromEntries(names.map((name, index) => [name, names[index + 1] ?? END]));
  edges[names[0]] = { route: () => "on", to: { on: names[1], again: names[0] } };
  const { page } = await pageOf(runOf(new Graph<any>({ entry: names[0], nodes, edges }), {}));
  const captions = page.locator(".graph-caption");
  expect(await captions.evaluateAll((all) => all.filter((each) => each.scrollWidth > each.clientWidth))).toEqual([]);
  expect((await captions.first().boundingBox()).height).toBeGreaterThanOrEqual(12);
  expect(await page.locator(".run-graph").evaluate((box) => box.scrollWidth > box.clientWidth)).toBe(true);
  await checkLooks(page, "graph");
});

test("search finds keys, statuses, field names and results, and marks them", async () => {
  const { page, rows, search, details } = await pageOf(eventfulRun);
  await page.keyboard.press("/");
  await page.keyboard.type("no such ORDER\n");
  expect(await details.locator("h2").textContent()).toBe("boom");
  expect(await details.locator("mark").first().textContent()).toBe("No such order");
  for (const words of ["turn-2/tool-1", "paused", "old_text"]) {
    await search.fill(words);
    expect(await rows.locator("mark").allTextContents()).toContain(words);
  }
  await search.fill("");
  await page.getByLabel("Problems").check();
  expect(await rows.locator("b").allTextContents()).toEqual(expect.arrayContaining(["boom", "edit"]));
  expect(await rows.locator("b").allTextContents()).not.toContain("left");
});

test("clearing the search and reloading keep the place, and a step has a link", async () => {
  const { page, rows, search, selectedKey } = await pageOf(counter(150));
  const neighbour = rows.filter({ hasText: "number 137." });
  await search.fill("turn-138/tool-1");
  await search.press("Enter");
  await search.fill("");
  await neighbour.waitFor();
  expect(await page.getByRole("link", { name: "Link to this step" }).evaluate((link) => link.href)).toBe(page.url());
  await page.reload();
  await neighbour.waitFor();
  expect(await selectedKey()).toBe("turn-138/tool-1");
});

test("the tree follows the ARIA pattern, with a focus mark", async () => {
  const { page, selectedKey } = await pageOf(counter(40));
  const tree = page.getByRole("tree");
  const active = page.getByRole("treeitem", { selected: true });
  for (const [key, reached] of [
    ["End", "turn-41/model"],
    ["ArrowLeft", "turn-41"],
    ["Home", ""],
    ["ArrowRight", "turn-1"],
    ["ArrowLeft", "turn-1"],
    ["ArrowDown", "turn-2"],
    ["ArrowUp", "turn-1"],
  ]) {
    await tree.press(key);
    await expect.poll(selectedKey).toBe(reached);
  }
  expect(await active.getAttribute("aria-expanded")).toBe("false");
  expect(await tree.getAttribute("aria-activedescendant")).toBe(await active.getAttribute("id"));
  expect(await active.evaluate((row) => row.computedStyleMap().get("outline-style").toString())).toBe("solid");
});

test("the theme can be switched", async () => {
  const { page } = await pageOf(counter(1));
  const ground = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
  await page.emulateMedia({ colorScheme: "dark" });
  const dark = await ground();
  await page.getByRole("button", { name: "Light / dark" }).click();
  expect([dark, await ground()]).toEqual(["rgb(20, 23, 28)", "rgb(255, 255, 255)"]);
});

test("of 10,000 steps only those in view are drawn, and the last can be reached", async () => {
  const { page, rows, search } = await pageOf(counter(5000));
  await page.getByRole("tree").evaluate((tree) => (tree.scrollTop = tree.scrollHeight));
  await rows.filter({ hasText: "The end." }).waitFor();
  expect(await rows.count()).toBeLessThan(80);
  await search.fill("number 4321.");
  expect(await rows.count()).toBe(3);
});
