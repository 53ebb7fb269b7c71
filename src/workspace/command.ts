import { type ChildProcess, type ChildProcessByStdio, spawn } from "node:child_process";
import type { Readable } from "node:stream";
import { stripVTControlCharacters } from "node:util";
import { MAX_DELAY_MS, onAbort } from "../core/abort.ts";
import { ConfigError, errorCode, errorMessage } from "../core/errors.ts";
import { childEnv } from "./child-env.ts";
import { sandboxed, type SandboxOptions } from "./sandbox.ts";

export interface CommandOptions {
  /** Kills the whole process group. @default 300000 */
  readonly timeoutMs?: number;
  readonly sandbox?: boolean | SandboxOptions;
  /** Variables with these values are left out of the command's environment, as the usual keys and tokens are. */
  readonly secrets?: readonly string[];
}

export interface CommandResult {
  /** `null` if it was killed. */
  readonly exitCode: number | null;
  readonly timedOut: boolean;
  /** Both streams, without colours. Long output keeps its head and tail. */
  readonly output: string;
}

/** A program with its arguments, or a line for the shell. */
export type Command = string | readonly string[];

const KEPT_CHARS = 20_000;
/** How long the pipes may stay open after the command has ended, held by something that left its group. */
const DRAIN_MS = 1000;

/** Runs a command with no input and no keys, and leaves none of its processes behind. */
export function runCommand(
  command: Command,
  options: CommandOptions & { root: string; cwd?: string; signal: AbortSignal },
): Promise<CommandResult> {
  const { root, cwd = root, signal, sandbox, secrets = [], timeoutMs = 300_000 } = options;
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const shell = process.platform === "win32" ? ["cmd.exe", "/d", "/s", "/c"] : ["/bin/sh", "-c"];
    const argv = typeof command === "string" ? [...shell, command] : command;
    const [program = "", ...args] = sandbox ? sandboxed(argv, { root, cwd, ...(sandbox !== true && sandbox) }) : argv;
    const env = { ...childEnv(secrets), CI: "1", NO_COLOR: "1", PYTHONDONTWRITEBYTECODE: "1" };
    // The sandbox dies with us by itself.
    const watchdog = sandbox || process.platform === "win32" ? undefined : startWatchdog();
    let child: ChildProcessByStdio<null, Readable, Readable>;
    try {
      child = spawn(program, args, {
        cwd,
        env,
        stdio: ["ignore", "pipe", "pipe"],
        detached: process.platform !== "win32",
      });
    } catch (cause) {
      watchdog?.kill("SIGKILL");
      throw cannotStart(program, errorMessage(cause));
    }
    if (child.pid) watchdog?.stdin?.write(`${child.pid}\n`);

    let [head, tail, chars, timedOut] = ["", "", 0, false];
    const keep = (text: string): void => {
      const room = KEPT_CHARS - head.length;
      head += text.slice(0, room);
      tail = (tail + text.slice(room)).slice(-KEPT_CHARS);
      chars += text.length;
    };
    for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", keep);
    const kill = (): void => {
      try {
        if (child.pid) process.kill(-child.pid, "SIGKILL");
      } catch {
        child.kill("SIGKILL");
      }
    };
    let timer = setTimeout(() => ((timedOut = true), kill()), Math.min(timeoutMs, MAX_DELAY_MS));
    const unsubscribe = onAbort(signal, kill);
    process.on("exit", kill);

    child.on("error", (cause) =>
      reject(cannotStart(program, errorCode(cause) === "ENOENT" ? "it was not found" : cause.message)),
    );
    child.on("exit", () => {
      kill();
      clearTimeout(timer);
      timer = setTimeout(() => (child.stdout.destroy(), child.stderr.destroy()), DRAIN_MS);
    });
    child.on("close", (exitCode) => {
      clearTimeout(timer);
      unsubscribe();
      watchdog?.kill("SIGKILL");
      process.off("exit", kill);
      if (signal.aborted) return reject(signal.reason);
      if (sandbox && head.startsWith("bwrap: execvp"))
        return reject(cannotStart(argv[0]!, "it was not found in the sandbox"));
      const lost = chars - head.length - tail.length;
      const output = stripVTControlCharacters(
        head + (lost > 0 ? `\n[… ${lost} characters left out …]\n` : "") + tail,
      ).toWellFormed();
      resolve({ exitCode, timedOut, output });
    });
  });
}

/** Reads the id of a process group, and kills that when its input closes: when we have died without the chance to. */
function startWatchdog(): ChildProcess {
  const script = 'read -r group && { read -r _; kill -s KILL -- "-$group"; }';
  const watchdog = spawn("/bin/sh", ["-c", script], { env: {}, stdio: ["pipe", "ignore", "ignore"], detached: true });
  // The command can run without it, and it keeps no process alive.
  watchdog.on("error", () => {}).stdin?.on("error", () => {});
  watchdog.unref();
  return watchdog;
}

export function cannotStart(name: string, why: string): ConfigError {
  return new ConfigError("command_failed_to_start", `Cannot run "${name}": ${why}. Check the command.`);
}
