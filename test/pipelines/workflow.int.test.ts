import { spawnSync } from "node:child_process";
import { chmodSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { root, tempDir } from "../support/basics.ts";

const { steps } = parse(readFileSync(`${root}/examples/github-actions/agentlite.yml`, "utf8")).jobs.agentlite;

/** Runs a step's script as a runner does, with one program of ours on the PATH. */
function run(step, [name, script], env = {}) {
  const bin = tempDir({ [name]: `#!/bin/sh\n${script}\n` });
  chmodSync(`${bin}/${name}`, 0o755);
  return spawnSync("bash", ["-e", "-c", step.run], {
    env: { PATH: `${bin}:${process.env.PATH}`, ...env },
    encoding: "utf8",
  });
}

test.each([
  ["echo admin", 0],
  ["echo write", 0],
  ["echo read", 1],
  ["exit 1", 1],
])("the workflow's first step, when gh does `%s`, exits with %i", (answer, status) => {
  expect(run(steps[0], ["gh", answer]).status).toBe(status);
});

test("no text of an event is pasted into a script, and the issue and the model arrive as arguments", () => {
  expect(steps.filter((step) => step.run?.includes("${{"))).toEqual([]);
  const resolve = steps.find(({ name }) => name === "Resolve");
  const { stdout } = run(resolve, ["agentlite", 'printf "[%s]" "$@"'], { ISSUE: "a $(b)", MODEL: "c d" });
  expect(stdout).toBe("[resolve][a $(b)][--model][c d][--trust]");
  const forPull = run(resolve, ["agentlite", 'printf "[%s]" "$@"'], { ISSUE: "a", PULL: "2", MAX_COST: "0.5" });
  expect(forPull.stdout).toBe("[revise][2][--trust][--max-cost][0.5]");
});
