import { spawn } from "node:child_process";
import { once } from "node:events";
import { Writable } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import { AgentLiteError, errorCode, errorMessage } from "../core/errors.ts";
import { excerpt } from "../util/text.ts";
import { childEnv } from "./child-env.ts";
import { cannotStart } from "./command.ts";

const SETTINGS = [
  "core.hooksPath=/dev/null",
  "core.fsmonitor=false",
  "core.quotePath=false",
  "gc.auto=0",
  "maintenance.auto=false",
];

export interface GitOptions {
  readonly cwd: string;
  readonly signal?: AbortSignal;
  readonly input?: string | Buffer;
  readonly env?: Readonly<Record<string, string>>;
  /** An exit code, besides 0, that is an answer and no failure. */
  readonly allowedExit?: number;
  /** Kept out of its environment. */
  readonly secrets?: readonly string[];
  /** Reaches git through a pipe, and is offered to that origin alone. */
  readonly credential?: { readonly origin: string; readonly token: string | undefined };
}

/** Runs git with no hooks and no prompts, and gives its output. */
export async function git(args: readonly string[], options: GitOptions): Promise<Buffer> {
  const { cwd, signal, input = "", secrets = [], credential } = options;
  signal?.throwIfAborted();
  // The empty helper clears the user's own, which would store our token.
  const helpers = credential
    ? ["credential.helper=", `credential.${credential.origin}.helper=!f() { test "$1" != get || cat <&3; }; f`]
    : [];
  const child = spawn("git", [...[...SETTINGS, ...helpers].flatMap((each) => ["-c", each]), ...args], {
    cwd,
    signal,
    env: { ...childEnv(secrets), GIT_TERMINAL_PROMPT: "0", GIT_ASKPASS: "", LC_ALL: "C", ...options.env },
    stdio: ["pipe", "pipe", "pipe", "pipe"],
  });
  const secret = credential?.token ? `username=x-access-token\npassword=${credential.token}\n` : "";
  for (const [pipe, data] of [
    [child.stdin, input],
    [child.stdio[3], secret],
  ]) {
    // Git need not read it.
    if (pipe instanceof Writable) pipe.on("error", () => {}).end(data);
  }
  const [output, errors, [exitCode]] = await Promise.all([
    buffer(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]).catch((error: unknown) => {
    signal?.throwIfAborted();
    throw cannotStart("git", errorCode(error) === "ENOENT" ? "it was not found" : errorMessage(error));
  });
  if (exitCode === 0 || exitCode === options.allowedExit) return output;
  const name = args.find((arg) => !arg.startsWith("-"));
  throw new AgentLiteError(credential ? "forge_failed" : "git_failed", `git ${name} failed: ${excerpt(errors, 600)}`);
}

/** A setting as git sees it from a folder, or nothing if it is not set or there is no git. */
export async function gitConfig(name: string, options: GitOptions): Promise<string | undefined> {
  const value = await git(["config", "--get", name], options).catch(() => "");
  return value.toString().trim() || undefined;
}
