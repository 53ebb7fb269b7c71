import { execFileSync } from "node:child_process";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { program } from "./programs.ts";

/** One Chromium for a file's tests. A test fails if its page throws, breaks its policy or asks any other origin. */
export function useBrowser() {
  let browser;
  beforeAll(async () => {
    const name = program("CHROMIUM", "chromium", "Debian has chromium");
    browser = await chromium.launch({ executablePath: execFileSync("which", [name], { encoding: "utf8" }).trim() });
  });
  afterAll(() => browser?.close());

  /** With `as`, each request has that bearer token, which `serve` in served.ts takes for the caller's name. */
  return async function open(url, { as = undefined as string | undefined, isPhone = false } = {}) {
    const page = await browser.newPage({
      viewport: isPhone ? PHONE : WIDE,
      hasTouch: isPhone,
      isMobile: isPhone,
      extraHTTPHeaders: as ? { authorization: `Bearer ${as}` } : {},
    });
    page.setDefaultTimeout(30_000);
    const faults: string[] = [];
    const isOwn = (asked) =>
      asked.startsWith("data:") || asked.startsWith("blob:") || new URL(asked).origin === new URL(url).origin;
    page.on("request", (request) => isOwn(request.url()) || faults.push(request.url()));
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
    onTestFinished(async () => (await page.close(), expect(faults).toEqual([])));
    await page.goto(url);
    return page;
  };
}

const [WIDE, PHONE] = [
  { width: 1280, height: 800 },
  { width: 390, height: 800 },
];

/**
 * Holds a view, in both themes and on a phone, to having no serious fault by axe and no sideways scrolling. With
 * SCREENSHOTS set to a folder, it saves a picture of each there.
 */
export async function checkLooks(page, name) {
  const folder = process.env.SCREENSHOTS;
  await page.evaluate(axe.source);
  for (const [look, colorScheme, viewport] of [
    ["phone", "light", PHONE],
    ["dark", "dark", WIDE],
    ["light", "light", WIDE],
  ] as const) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(viewport);
    const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'] })");
    if (folder) await page.screenshot({ path: `${folder}/${name}-${look}.png` });
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    expect(
      serious.map(({ id, nodes }) => `${name}, ${look}: ${id} at ${nodes[0].html} ${nodes[0].failureSummary}`),
    ).toEqual([]);
    const overflow =
      "Math.max(...[...document.querySelectorAll('html, #page > main')].map((each) => each.scrollWidth - each.clientWidth))";
    expect(await page.evaluate(overflow), `${name}, ${look}: it scrolls sideways`).toBe(0);
  }
}
