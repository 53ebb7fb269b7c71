import { createInterface } from "node:readline";
import { follow, onAbort } from "../core/abort.ts";
import type { Flags } from "./flags.ts";
import { EXIT, type Io, note } from "./io.ts";
import { runAndReport } from "./run.ts";
import { type Setup, withSetup } from "./setup.ts";

export function chat(flags: Flags, io: Io): Promise<number> {
  return withSetup(flags, io, (setup) => converse(setup, flags, io));
}

/** Each line is a message. At a terminal a failed reply is only reported; with piped lines it ends the chat. */
async function converse(setup: Setup, flags: Flags, io: Io): Promise<number> {
  const terminal = Boolean(io.stdin.isTTY);
  const lines = createInterface({
    input: io.stdin,
    output: terminal ? io.stderr : undefined,
    terminal,
    crlfDelay: Infinity,
  });
  let reply: AbortController | undefined;
  let exitCode: number = EXIT.done;
  const interrupt = (): void => ((exitCode = EXIT.interrupted), lines.close());
  lines.on("SIGINT", () => (reply ? reply.abort() : interrupt()));
  const typed = lines[Symbol.asyncIterator]();
  onAbort(io.signal, interrupt);
  if (terminal) note(io, `Chatting with ${setup.agent.provider.model}. Ctrl-C stops a reply; Ctrl-D or /exit leaves.`);

  while (!io.signal.aborted) {
    if (terminal) lines.prompt();
    const { done, value } = await typed.next();
    if (done || /^\/(exit|quit)$/.test(value.trim())) break;
    if (!value.trim()) continue;
    reply = new AbortController();
    const unlink = follow(reply, io.signal);
    const code = await runAndReport(value, { ...setup, flags, io }, { signal: reply.signal });
    unlink();
    reply = undefined;
    if (terminal || code === EXIT.done) continue;
    exitCode = code;
    break;
  }
  lines.close();
  return exitCode;
}
