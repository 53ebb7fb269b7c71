import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { root, tempDir } from "../support/basics.ts";
import { program } from "../support/programs.ts";

test("the core client scenarios of the MCP conformance suite pass", () => {
  const node = program("NEWER_NODE", "node", "22 or later, which the suite itself needs");
  const suite = [node, `${root}/node_modules/.bin/conformance`, "client", "--suite", "core", "--timeout", "120000"];
  const client = ["--command", `${process.execPath} ${import.meta.dirname}/mcp-client.mjs`];
  // Its servers listen on every interface, so they get a network of their own with only loopback.
  const isolate = [process.getuid?.() === 0 ? "-n" : "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"];
  const { status, stdout, stderr } = spawnSync("unshare", [...isolate, ...suite, ...client], {
    cwd: tempDir(),
    encoding: "utf8",
  });
  expect(stdout, stderr).toMatch(/Total: \d\d+ passed, 0 failed/);
  expect(status, stdout).toBe(0);
});
