/** Says whose turn it is in a session, from the rows of its runs alone. */
import type { Backend, RunRow, SessionHead } from "../journal/backend.ts";
import { isDriven } from "../journal/driver.ts";
import { QUEUED } from "../journal/labels.ts";
import { unfinishedRuns } from "./mailbox.ts";

export interface SessionState {
  readonly name: string;
  readonly head: SessionHead | undefined;
  /** The run that `head` is in. */
  readonly last: RunRow | undefined;
  /** That same run, unless the session is fixed to a place in it. No other may add to the conversation. */
  readonly holder: RunRow | undefined;
  /** Oldest first. */
  readonly unfinished: readonly RunRow[];
}

export async function readSessionState(backend: Backend, name: string): Promise<SessionState> {
  // The mailbox is read before the session, so a message that has just left the one is found in the other.
  const unfinished = await unfinishedRuns(backend, name);
  const head = await backend.session(name);
  const last = head && (await backend.run(head.runId));
  return { name, head, last, holder: head?.seq === undefined ? last : undefined, unfinished };
}

/** Who wants the session. */
export interface Claimant {
  readonly runId: string;
  /** Absent for a caller that does not wait, and for a run that comes back. */
  readonly whenBusy?: RunRow["whenBusy"];
  /** It has stepped aside, and has a late result to tell. */
  readonly isComingBack?: boolean;
  /** Whether to go ahead of a run that nobody will take up. */
  readonly passes: (row: RunRow) => boolean;
}

/** The earlier run that the claimant has to let go first, if there is one. It says nothing of a holder that works. */
export function runAhead(
  { unfinished, holder }: SessionState,
  { runId, whenBusy, passes }: Claimant,
): RunRow | undefined {
  const own = unfinished.findIndex(({ id }) => id === runId);
  if (own === -1 && !whenBusy) return undefined;
  const earlier = unfinished.slice(0, own === -1 ? undefined : own).filter((row) => row.whenBusy !== "append");
  /** Some run before this point has stepped aside or paused, which holds up only the messages that are to `queue`. */
  let paused: RunRow | undefined;
  for (const row of earlier) {
    if (row.status !== "queued") {
      if (row.status === "paused" || row.id !== holder?.id) paused ??= row;
      continue;
    }
    const isHeldUp = row.kind === QUEUED && row.whenBusy === "queue" && paused !== undefined;
    // A run that was submitted with no `whenBusy` asks for no place in the order.
    const isInLine = row.kind !== QUEUED || row.whenBusy !== undefined;
    if (isInLine && !isHeldUp && !passes(row)) return row;
  }
  return whenBusy === "queue" ? paused : undefined;
}

/** Whether a run has no live process, and is not one that whoever drives runs of this route would take up. */
export function isLeftBehind(row: RunRow, { route }: Pick<RunRow, "route">): boolean {
  return row.route !== route && !isDriven(row);
}
