import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { runCommand } from "../../src/workspace/command.ts";
import { tempDir } from "../support/basics.ts";
import { program } from "../support/programs.ts";
import { listen } from "../support/server.ts";

program("BWRAP", "bwrap", "Debian's bubblewrap");

const run = (command, root, sandbox: any = true) =>
  runCommand(command, { root, sandbox, signal: new AbortController().signal });

test("only the root can be written, and the home folder is hidden but for its toolchains", async () => {
  // Not under /tmp, which the sandbox replaces whole.
  const outer = mkdtempSync("/var/tmp/agentlite-");
  onTestFinished(() => rmSync(outer, { recursive: true }));
  mkdirSync(`${outer}/home/.nvm`, { recursive: true });
  for (const name of ["secret", ".nvm/tool"]) writeFileSync(`${outer}/home/${name}`, `<${name}>`);
  vi.stubEnv("HOME", `${outer}/home`);
  const root = tempDir({ ".git/config": "" });
  const { output } = await run(
    `touch a .git/hook ${outer}/b; cat ~/secret ~/.nvm/tool; grep CapEff /proc/self/status`,
    root,
  );
  expect([`${root}/a`, `${root}/.git/hook`, `${outer}/b`].map(existsSync)).toEqual([true, false, false]);
  expect(output).toMatch(/<\.nvm\/tool>[^]*CapEff:\s+0{16}/);
  expect(output).not.toContain("<secret>");
});

test("a command can read neither the user's variables nor the files that hold secrets", async () => {
  vi.stubEnv("AWS_SECRET_ACCESS_KEY", "hunter2");
  const secrets = { ".env": "A=hunter2", "api/.env.local": "B=hunter2", ".npmrc": "//host/:_authToken=hunter2" };
  const root = tempDir({ ...secrets, ".env.example": "A=sample" });
  const { output } = await run("env; cat .env api/.env.local .npmrc .env.example", root);
  expect(["PATH=", "A=sample", "hunter2"].map((each) => output.includes(each))).toEqual([true, true, false]);
});

test("there is no network unless it is allowed", async () => {
  const fetching = [process.execPath, "-e", "fetch(process.argv[1])", await listen((_, response) => response.end())];
  expect([
    (await run(fetching, tempDir())).exitCode,
    (await run(fetching, tempDir(), { network: true })).exitCode,
  ]).toEqual([1, 0]);
});

test("a program that is missing in it is a usage error", async () => {
  await expect(run(["no-such-program"], tempDir())).rejects.toMatchObject({ code: "command_failed_to_start" });
});
