import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { root, tempDir } from "../support/basics.ts";
import { program } from "../support/programs.ts";

test("the core client scenarios of the MCP conformance suite pass", () => {
  const node = program("NEWER_NODE", "node", "22 or later, which the suite itself needs");
  const suite = [node, `${root}/node_modules/.bin/conformance`, "client", "--suite", "core", "--timeout", "120000"];
  const options = ["--output-dir", ".", "--command", `${process.execPath} ${import.meta.dirname}/mcp-client.mjs`];
  // Its servers listen on every interface, so they get a network of their own with only loopback.
  const isolate = [process.getuid?.() === 0 ? "-n" : "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"];
  const cwd = tempDir();
  const { stdout, stderr } = spawnSync("unshare", [...isolate, ...suite, ...options], { cwd, encoding: "utf8" });

  const scenarios = readdirSync(cwd, { recursive: true, encoding: "utf8" })
    .filter((path) => path.endsWith("checks.json"))
    .map((path) => JSON.parse(readFileSync(`${cwd}/${path}`, "utf8")));
  expect(scenarios, stdout + stderr).toHaveLength(18);
  for (const checks of scenarios) expect(checks.map(({ status }) => status)).toContain("SUCCESS");

  // The scenarios all run at once, so how late a client reconnects is the machine's load. Only too early is its fault.
  const checks = scenarios.flat();
  const timing = checks.find(({ id }) => id === "client-sse-retry-timing");
  expect(timing.details.tooEarly).toBe(false);
  expect(checks.filter((check) => check !== timing && !["SUCCESS", "INFO"].includes(check.status))).toEqual([]);
});
