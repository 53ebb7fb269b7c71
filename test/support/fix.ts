import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { chdir, tempDir } from "./basics.ts";
import { cli } from "./cli.ts";
import { modelServer, says } from "./server.ts";

export const swap = (path, from, to) => says(`${path}\n<<<<<<< SEARCH\n${from}\n=======\n${to}\n>>>>>>> REPLACE`);

export const read = (path) => readFileSync(path, "utf8");

export async function serve(...responses) {
  const { baseUrl, requests } = await modelServer(...responses);
  return { fix: ["fix", "--model", "openai/m", "--base-url", baseUrl], requests };
}

/** Runs the command on a project whose first file ends in `a - b`, where it should add. */
export async function expectFixed(files, command, tests) {
  chdir(tempDir(files));
  const path = Object.keys(files)[0]!;
  const line = read(path).trim().split("\n").at(-1)!;
  const { fix, requests } = await serve(swap(path, line, line.replace("-", "+")));
  const { code, stdout, stderr } = await cli([...fix, "--json", "--", ...command]);
  const diff = expect.stringMatching(/^--- a\/.*\n\+\+\+ b\/[^]*\n\+.*a \+ b/);
  expect([code, JSON.parse(stdout)], stderr).toMatchObject([0, { success: true, verified: true, attempts: 0, diff }]);
  expect(requests[0].body.messages[1].content).toContain(`The code:\n${path}`);
  expect([read(path), stderr]).toEqual([
    expect.stringContaining("a + b"),
    expect.stringContaining(`with ${tests} test`),
  ]);
}
