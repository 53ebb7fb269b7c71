import { follow } from "../../util/index.ts";
import { EXIT, note } from "../io.ts";
import { runAndReport } from "../run.ts";
import type { Setup } from "../setup.ts";
import type { EditLog } from "./edit-log.ts";

/** Each line is a message. A failed reply is only reported to a person who types, and ends a chat of piped lines. */
export async function chatByLines(
  setup: Setup,
  { session, edits }: { session: string; edits: EditLog },
): Promise<number> {
  const { io, lines } = setup;
  if (io.stdin.isTTY)
    note(io, `Session ${session}. Ctrl-C stops a reply; Ctrl-D or /exit leaves; --session continues it.`);
  for (;;) {
    lines.onInterrupt = io.interrupt;
    const line = await lines.read("> ", io.signal);
    if (line === undefined || /^\/(exit|quit)$/.test(line.trim())) return EXIT.done;
    if (!line.trim()) continue;
    edits.beginTurn();
    const reply = new AbortController();
    lines.onInterrupt = () => reply.abort();
    const unlink = follow(reply, io.signal);
    const code = await runAndReport(line, setup, { session, signal: reply.signal });
    unlink();
    if (io.signal.aborted || (!io.stdin.isTTY && code !== EXIT.done)) return code;
  }
}
