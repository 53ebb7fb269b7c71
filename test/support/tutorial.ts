/**
 * Follows docs/tutorial.md as a reader would. The first line of a code block says what to do with it:
 *
 * - `title="FILE"` is written to that file. With `from="init"`, the file must already be just that.
 * - `sh` is run, and must end with the code in `exit`, or else 0. `run="background"` is left running, and `run="no"` is skipped.
 * - `text` holds lines that the commands before it must print, in that order.
 */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { constants } from "node:os";
import { delimiter, join } from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import { root, tempDir } from "./basics.ts";

const TARBALL = "/path/to/agentlite-0.2.0.tgz";
const RUN_ID = /\brun_[a-z0-9]+/g;
const VARYING = /\b(run|trial)_\w+|\d{4}-\d\d-\d\d \d\d:\d\d|[\d.]+ ?m?s\b/g;

export function tutorialBlocks() {
  const page = readFileSync(join(root, "docs/tutorial.md"), "utf8");
  return [...page.matchAll(/^```(\w+)(.*)\n([^]*?)^```$/gm)].map(([, language, marks, text]) => ({
    ...Object.fromEntries([...marks!.matchAll(/(\w+)="(.*?)"/g)].map(([, name, value]) => [name, value])),
    language,
    text,
  }));
}

/** `spec` is what the reader gives to `npm install`. Gives the folder of the finished project. */
export async function followTutorial(spec) {
  const port = await freePort();
  const cwdFile = join(tempDir(), "cwd");
  let cwd = tempDir();
  let runId = "";
  let shell;

  for (const block of tutorialBlocks()) {
    const text = block.text.replace(/\b3000\b/g, port);
    if (block.from === "init") {
      expect(readFileSync(join(cwd, block.title), "utf8"), block.title).toBe(text);
    } else if (block.title) {
      writeFileSync(join(cwd, block.title), text);
    } else if (block.language === "text") {
      // Only a command in the background can still be printing.
      await vi.waitFor(() => expectLines(shell.output(), text), { timeout: shell.hasEnded() ? 1 : 60_000 });
      runId = shell.output().match(RUN_ID)?.[0] ?? runId;
    } else if (block.run !== "no") {
      expect(block.language, text).toBe("sh");
      const script = text.replace(TARBALL, `'${spec}'`).replace(RUN_ID, runId);
      shell = startShell(`${script}pwd > '${cwdFile}'`, cwd);
      if (block.run === "background") continue;
      expect(await shell.exitCode, `${script}\n${shell.output()}`).toBe(Number(block.exit ?? 0));
      cwd = readFileSync(cwdFile, "utf8").trim();
    }
  }
  return cwd;
}

function startShell(script, cwd) {
  // In a process group of its own, so that a server that it starts ends with it.
  const child = spawn("bash", ["-ec", `exec 2>&1\n${script}`], {
    cwd,
    env: readersEnvironment(),
    detached: true,
    stdio: ["ignore", "pipe", "inherit"],
  });
  let output = "";
  let hasEnded = false;
  child.stdout.setEncoding("utf8").on("data", (text) => (output += text));
  const exitCode = once(child, "close").then(([code, signal]) => {
    hasEnded = true;
    return code ?? 128 + constants.signals[signal];
  });
  onTestFinished(async () => {
    if (!hasEnded) process.kill(-child.pid!, "SIGKILL");
    await exitCode;
  });
  return { exitCode, output: () => output, hasEnded: () => hasEnded };
}

/** A reader has no model set, and none of this repository's tools on their path. */
function readersEnvironment() {
  const isOurs = (name) => /^(MODEL$|NODE_OPTIONS$|FORCE_COLOR$|AGENTLITE_)/.test(name);
  const inherited = Object.entries(process.env).filter(([name]) => !isOurs(name));
  const folders = process.env.PATH!.split(delimiter).filter((folder) => !folder.endsWith("node_modules/.bin"));
  return { ...Object.fromEntries(inherited), PATH: folders.join(delimiter), AGENTLITE_BLOCK_MODELS: "1" };
}

function expectLines(output, shown) {
  const even = (text) => text.replace(VARYING, "#").replace(/ +/g, " ");
  let rest = even(output);
  for (const line of even(shown).split("\n")) {
    if (line === "" || line === "…") continue;
    expect(rest, output).toContain(`${line}\n`);
    rest = rest.slice(rest.indexOf(`${line}\n`) + line.length);
  }
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as any;
  await once(server.close(), "close");
  return `${port}`;
}
