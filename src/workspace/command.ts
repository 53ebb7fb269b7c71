import { type ChildProcess, spawnSync } from "node:child_process";
import { Socket } from "node:net";
import spawn from "cross-spawn";
import { MAX_DELAY_MS, onAbort } from "../util/abort.ts";
import { ConfigError, errorCode, errorMessage } from "../core/errors.ts";
import { childEnv, shortEnv } from "./child-env.ts";
import { Output } from "./output.ts";
import { sandboxed, type SandboxOptions } from "./sandbox.ts";

export interface CommandOptions {
  /** Kills the whole process group. @default 300000 */
  readonly timeoutMs?: number;
  readonly sandbox?: boolean | SandboxOptions;
  /** Variables with these values are left out of the command's environment, as the usual keys and tokens are. */
  readonly secrets?: readonly string[];
  /** In a sandbox, a command gets only the variables that programs need to run, and those with these names. */
  readonly passEnv?: readonly string[];
  /** @internal In place of what `sandbox` decides. */
  readonly hasShortEnv?: boolean;
}

export interface Exit {
  /** `null` if it was killed. */
  readonly exitCode: number | null;
  readonly timedOut: boolean;
  /** It had put something in the background, which was killed when it ended. */
  readonly leftProcesses: boolean;
}

export interface CommandResult extends Exit {
  /** Both streams, without colours. Long output keeps its head and tail. */
  readonly output: string;
}

/** A program with its arguments, or a line for the shell. */
export type Command = string | readonly string[];

interface Launch extends CommandOptions {
  readonly root: string;
  readonly cwd?: string;
  /** Kills it, and `ended` then rejects. */
  readonly signal?: AbortSignal;
  readonly onOutput?: (text: string) => void;
  /** It does not keep our process alive. */
  readonly isBackground?: boolean;
}

export interface RunningCommand {
  readonly output: Output;
  readonly ended: Promise<Exit>;
  readonly kill: () => void;
}

const IS_WINDOWS = process.platform === "win32";
/** How long the pipes may stay open after the command has ended, held by something that left its group. */
const DRAIN_MS = 1000;

/** What is killed when our process exits. */
const running = new Set<() => void>();

function killAll(): void {
  for (const kill of running) kill();
}

/** Runs a command with no input and no keys, and leaves none of its processes behind. */
export async function runCommand(command: Command, launch: Launch & { keptChars?: number }): Promise<CommandResult> {
  const { output, ended } = startCommand(command, launch);
  return { ...(await ended), output: output.ends(launch.keptChars ?? 20_000) };
}

/** The same, for a caller that reads its output meanwhile. */
export function startCommand(command: Command, launch: Launch): RunningCommand {
  const { signal, sandbox, timeoutMs = 300_000 } = launch;
  signal?.throwIfAborted();
  const child = spawnInGroup(command, launch);
  const streams = [child.stdout!, child.stderr!];
  const output = new Output();
  for (const stream of streams) {
    stream.setEncoding("utf8").on("data", (text: string) => {
      output.add(text);
      launch.onOutput?.(text);
    });
  }

  let [timedOut, leftProcesses, hasExited, wasKilled] = [false, false, false, false];
  const kill = (): void => {
    // Once the group is gone, its id may become another's.
    if (!hasExited) wasKilled = killGroup(child);
  };
  const expire = (): void => {
    timedOut = true;
    kill();
  };
  let timer = setTimeout(expire, Math.min(timeoutMs, MAX_DELAY_MS));
  const unsubscribe = signal && onAbort(signal, kill);
  if (running.size === 0) process.on("exit", killAll);
  running.add(kill);
  if (launch.isBackground) {
    for (const each of [child, timer, ...streams.filter((stream) => stream instanceof Socket)]) each.unref();
  }

  child.on("exit", () => {
    hasExited = true;
    const hadMembers = !IS_WINDOWS && killGroup(child);
    // What is in a sandbox cannot be seen from here, so the line has to tell.
    leftProcesses = !wasKilled && (sandbox ? startsBackgroundJob(command) : hadMembers);
    clearTimeout(timer);
    timer = setTimeout(() => streams.forEach((stream) => stream.destroy()), DRAIN_MS);
  });
  const ended = new Promise<Exit>((resolve, reject) => {
    child.on("error", (cause) =>
      reject(cannotStart(programOf(command), errorCode(cause) === "ENOENT" ? "it was not found" : cause.message)),
    );
    child.on("close", (exitCode) => {
      if (signal?.aborted) return reject(signal.reason);
      if (sandbox && output.page(0, 100).text.startsWith("bwrap: execvp"))
        return reject(cannotStart(programOf(command), "it was not found in the sandbox"));
      resolve({ exitCode, timedOut, leftProcesses });
    });
  }).finally(() => {
    clearTimeout(timer);
    unsubscribe?.();
    running.delete(kill);
    if (running.size === 0) process.off("exit", killAll);
  });
  return { output, ended, kill };
}

function spawnInGroup(command: Command, launch: Launch): ChildProcess {
  const { root, cwd = root, sandbox, secrets = [], passEnv, hasShortEnv = Boolean(sandbox) } = launch;
  const isLine = typeof command === "string";
  const argv = isLine ? [...(IS_WINDOWS ? [] : ["/bin/sh", "-c"]), command] : command;
  const [program = "", ...args] = sandbox ? sandboxed(argv, { root, cwd, ...(sandbox !== true && sandbox) }) : argv;
  const env = {
    ...(hasShortEnv ? shortEnv(secrets, passEnv) : childEnv(secrets)),
    CI: "1",
    NO_COLOR: "1",
    PYTHONDONTWRITEBYTECODE: "1",
  };
  // The sandbox dies with us by itself.
  const watchdog = sandbox || IS_WINDOWS ? undefined : startWatchdog();
  try {
    // Node alone cannot start `npm` on Windows, where it is `npm.cmd`.
    const options = { cwd, env, detached: !IS_WINDOWS, shell: IS_WINDOWS && isLine };
    const child = spawn(program, args, { ...options, stdio: ["ignore", "pipe", "pipe"] });
    if (child.pid) watchdog?.stdin?.write(`${child.pid}\n`);
    return child.on("close", () => watchdog?.kill("SIGKILL"));
  } catch (cause) {
    watchdog?.kill("SIGKILL");
    throw cannotStart(program, errorMessage(cause));
  }
}

/** Says whether there was anything to kill. */
function killGroup({ pid }: ChildProcess): boolean {
  if (pid === undefined) return false;
  if (IS_WINDOWS) return spawnSync("taskkill", ["/pid", `${pid}`, "/t", "/f"]).status === 0;
  try {
    return process.kill(-pid, "SIGKILL");
  } catch {
    return false;
  }
}

function startsBackgroundJob(command: Command): boolean {
  const line = typeof command === "string" ? command.replace(/"[^"]*"|'[^']*'/g, "") : "";
  return /(?<![&>|<])&(?![&>])/.test(line) && !/\bwait\b/.test(line);
}

function programOf(command: Command): string {
  return typeof command === "string" ? command : (command[0] ?? "");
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
