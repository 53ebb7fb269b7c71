/** Records how something inside a run ended, where the steps alone would not tell. */
import type { Outcome } from "../core/outcome.ts";
import type { InnerEnding } from "./entry.ts";
import type { Halt } from "./frame.ts";
import type { Journal } from "./journal.ts";
import { storeError } from "./stored-error.ts";

export function innerEnding(end: Halt | Outcome<unknown>): InnerEnding {
  if (end.status === "failed") return { status: "failed", error: storeError(end.error) };
  return end.status === "stopped" ? { status: "stopped", reason: end.reason } : { status: end.status };
}

/** A nested run that is done or paused costs no entry, unless an earlier one says otherwise, or a replay needs its place in a race. */
export async function recordNestedEnd(
  journal: Journal,
  key: string,
  { outcome, mayRace }: { outcome: Outcome<unknown>; mayRace: boolean | undefined },
): Promise<void> {
  if (journal.isReadOnly || journal.broken) return;
  const { status } = outcome;
  const earlier = journal.past.nestedEnds.get(key)?.status ?? (mayRace && status === "done" ? undefined : status);
  if (status !== "failed" && status !== "stopped" && status === earlier) return;
  await journal.append({ type: "nested_ended", key, ...innerEnding(outcome) });
}
