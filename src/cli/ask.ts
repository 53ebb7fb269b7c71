import { userInfo } from "node:os";
import { takesText } from "../core/internal.ts";
import type { Decision, Wait } from "../index.ts";
import { MAX_DELAY_MS } from "../util/index.ts";
import { Limiter } from "../providers/internal.ts";
import { type Io, note } from "./io.ts";
import type { Lines } from "./lines.ts";

/** With all of a call's arguments: a person must see what they approve. */
export function describeWait(wait: Wait): string {
  if (wait.kind === "question") return wait.question + (wait.options ? ` (${wait.options.join(" / ")})` : "");
  if (wait.kind === "signal") return `Waits for a signal on ${wait.name}.`;
  if (wait.kind === "timer") return `Sleeps until ${new Date(wait.deadline ?? 0).toISOString()}.`;
  const call = `${wait.name} ${JSON.stringify(wait.arguments)}`;
  return wait.kind === "approval"
    ? `Approve ${call}?`
    : `${call} was interrupted and may have taken effect. Run it again?`;
}

/** Asks the person at the terminal, one question at a time. The end of input leaves the run paused. */
export function askAtTerminal(
  lines: Lines,
  io: Io,
  cancel: AbortSignal,
): (wait: Wait) => Promise<Decision | undefined> {
  const turns = new Limiter(1);
  const askUntil = (wait: Wait, signal: AbortSignal): Promise<Decision | undefined> =>
    turns.run(signal, async () => {
      note(io, describeWait(wait), "yellow");
      for (;;) {
        const prompt = takesText(wait) ? "Answer: " : "[y]es, [n]o, or a reason for no: ";
        const line = (await lines.read(prompt, signal, { isFresh: true }))?.trim();
        const decision = line ? toDecision(wait, line) : undefined;
        if (line === undefined || decision !== undefined) return signed(decision);
      }
    });
  return (wait) => untilDeadline(wait, cancel, (signal) => askUntil(wait, signal));
}

/** Once its time has run out, a question must not take the next line that is typed. */
export function untilDeadline(
  { deadline }: Wait,
  cancel: AbortSignal,
  ask: (signal: AbortSignal) => Promise<Decision | undefined>,
): Promise<Decision | undefined> {
  if (deadline === undefined) return ask(cancel);
  const expiry = AbortSignal.timeout(Math.min(Math.max(0, deadline - Date.now()) + 1, MAX_DELAY_MS));
  return ask(AbortSignal.any([cancel, expiry])).catch((): undefined => {
    cancel.throwIfAborted();
  });
}

const SOUNDS_LIKE_YES = /^(y|yes|yeah|yep|yup|ok|okay|sure|fine|go ahead|go on|do it|please do|approved?|lgtm)\b/i;

/** Gives nothing for a line after which the question is to be asked again. */
export function toDecision(wait: Wait, line: string): Decision | undefined {
  if (wait.kind === "question")
    return wait.options ? wait.options.find((option) => option.toLowerCase() === line.toLowerCase()) : line;
  if (/^(y|yes|no?)$/i.test(line)) return /^y/i.test(line);
  // "Yes please" is no reason for a no, and "yes, but…" is no plain yes.
  return SOUNDS_LIKE_YES.test(line) ? undefined : { approved: false, reason: line };
}

function signed(decision: Decision | undefined): Decision | undefined {
  if (decision === undefined || typeof decision === "string") return decision;
  return { ...(typeof decision === "boolean" ? { approved: decision } : decision), by: userName() };
}

/** Who is at this terminal, for the record. A container's user may have no name. */
export function userName(): string | undefined {
  try {
    return userInfo().username || undefined;
  } catch {
    return undefined;
  }
}
