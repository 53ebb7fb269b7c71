import type { Decision, Wait } from "../core/outcome.ts";
import { Limiter } from "../providers/http/limiter.ts";
import { type Io, note } from "./io.ts";
import type { Lines } from "./lines.ts";

/** With all of a call's arguments: a person must see what they approve. */
export function describeWait(wait: Wait): string {
  if (wait.kind === "question") return wait.question + (wait.options ? ` (${wait.options.join(" / ")})` : "");
  const call = `${wait.name} ${JSON.stringify(wait.arguments)}`;
  return wait.kind === "approval"
    ? `Approve ${call}?`
    : `${call} was interrupted and may have taken effect. Run it again?`;
}

/** Asks the person at the terminal, one question at a time. The end of input leaves the run paused. */
export function askAtTerminal(
  lines: Lines,
  io: Io,
  signal: AbortSignal,
): (wait: Wait) => Promise<Decision | undefined> {
  const turns = new Limiter(1);
  return (wait) =>
    turns.run(signal, async () => {
      note(io, describeWait(wait), "yellow");
      for (;;) {
        const prompt = wait.kind === "question" ? "Answer: " : "[y]es, [n]o, or a reason for no: ";
        const line = (await lines.read(prompt, signal, { isFresh: true }))?.trim();
        const decision = line ? toDecision(wait, line) : undefined;
        if (line === undefined || decision !== undefined) return decision;
      }
    });
}

function toDecision(wait: Wait, line: string): Decision | undefined {
  if (wait.kind === "question")
    return wait.options ? wait.options.find((option) => option.toLowerCase() === line.toLowerCase()) : line;
  return /^y(es)?$/i.test(line) || (/^no?$/i.test(line) ? false : { approved: false, reason: line });
}
