/** Sees a message through a session's queue, until it has been answered by its own run or by one that it steered. */
import { sleep } from "../core/abort.ts";
import { errorCode } from "../core/errors.ts";
import type { Outcome } from "../core/outcome.ts";
import { queuedId } from "../journal/backend.ts";
import { NO_USAGE } from "../journal/budget.ts";
import { isDriven, LEASE_MS, newDriver, releaseDriver } from "../journal/driver.ts";
import type { Header } from "../journal/entry.ts";
import { readHeader, readPast, runNotFound } from "../journal/journal.ts";
import { isReleased } from "../runs/release.ts";
import { checkSameMessage, enqueue, nextMove, unqueue } from "../sessions/mailbox.ts";
import type { Store } from "../runs/store.ts";
import { reviveError } from "../journal/stored-error.ts";

const FIRST_POLL_MS = 10;
const LONGEST_POLL_MS = 500;
const RACE_LOST = /^(run_busy|session_busy|run_taken_over)$/;

export interface QueuedRun<Answer> {
  readonly store: Store;
  readonly runId: string;
  readonly header: Header;
  readonly signal: AbortSignal | undefined;
  readonly startOwn: () => Promise<Outcome<Answer>>;
  /** Starts or resumes another run of the session. Its events go to the caller only if it `isShown`. */
  readonly driveOther: (runId: string, header: Header, how: { isShown: boolean }) => Promise<Outcome<Answer>>;
}

export async function runWhenFree<Answer>(queued: QueuedRun<Answer>): Promise<Outcome<Answer>> {
  const { store, runId, header, signal } = queued;
  const { backend } = store;
  const driver = newDriver();
  const beat = async (): Promise<unknown> => backend.heartbeat({ runId: queuedId(runId), epoch: 1 });
  // If the store is down, the next look at the queue says so.
  const heartbeat = setInterval(() => void beat().catch(() => {}), LEASE_MS / 6);
  try {
    if (!(await backend.run(runId))) await enqueue(backend, runId, header, driver);
    await checkSameMessage(backend, runId, header);
    const outcome = await waitForTurn(queued).catch((error: unknown): Outcome<Answer> => {
      if (!signal?.aborted || isReleased(signal)) throw error;
      return cancelled(runId);
    });
    // A store that has failed keeps the message, as after a crash.
    if (!failureCode(outcome).startsWith("store_")) await unqueue(backend, runId);
    return outcome;
  } finally {
    clearInterval(heartbeat);
    releaseDriver(driver);
  }
}

async function waitForTurn<Answer>(queued: QueuedRun<Answer>): Promise<Outcome<Answer>> {
  const { store, runId, header, signal = new AbortController().signal } = queued;
  const { backend } = store;
  /** How the last run that this call drove has ended. */
  let driven: Outcome<Answer> | undefined;
  /** A run that is paused where it cannot take a message is left alone until somebody else has resumed it. */
  let triedAt = "";
  const stateOf = async (id: string): Promise<string> => `${(await backend.run(id))?.epoch} ${id}`;
  for (let pollMs = FIRST_POLL_MS; ; pollMs = Math.min(pollMs * 1.5, LONGEST_POLL_MS)) {
    signal.throwIfAborted();
    const move = await nextMove(backend, runId, header);
    if (move.kind === "gone") return cancelled(runId);
    if (move.kind === "start") {
      const outcome = await queued.startOwn();
      const wasTaken = outcome.status === "failed" && (await nextMove(backend, runId, header)).kind === "joined";
      if (!hasLostRace(outcome) && !wasTaken) return outcome;
    } else if (move.kind === "joined") {
      const { hostId, refused: detail } = move;
      if (detail !== undefined) return { status: "stopped", reason: "input_refused", detail, runId, usage: NO_USAGE };
      const outcome = driven?.runId === hostId ? driven : await outcomeOfHost(queued, hostId);
      if (outcome && !hasLostRace(outcome)) return outcome;
      driven = undefined;
    } else if (move.kind !== "wait") {
      const id = move.kind === "resume" ? move.run.id : move.message.runId;
      const before = await stateOf(id);
      if (before !== triedAt) {
        const other = move.kind === "resume" ? await readHeader(backend, id) : move.message.header;
        driven = await queued.driveOther(id, other, { isShown: move.kind === "resume" && header.whenBusy === "steer" });
        const code = failureCode(driven);
        if (code.startsWith("store_")) return driven;
        // Its own caller may have died, and would have taken it out of the queue.
        if (code === "owner_mismatch" || (await backend.run(id))) await unqueue(backend, id);
        if (hasLostRace(driven) || code === "session_moved_on" || code === "owner_mismatch") driven = undefined;
        else triedAt = await stateOf(id);
        // It could not even be opened, as when another agent began it.
        if (driven?.status === "failed" && triedAt === before) return driven;
        if (driven) continue;
      }
    }
    if (move.kind === "wait") driven = undefined;
    await sleep(pollMs, signal);
  }
}

/** Nothing while another process is driving the run that took the message. */
async function outcomeOfHost<Answer>(queued: QueuedRun<Answer>, runId: string): Promise<Outcome<Answer> | undefined> {
  const { backend } = queued.store;
  const row = await backend.run(runId);
  if (!row) throw runNotFound(runId);
  if (isDriven(row)) return undefined;
  const { header, ending, usage } = await readPast(backend, runId);
  if (row.status === "running" || !ending || ending.status === "done")
    return queued.driveOther(runId, header, { isShown: true });
  const common = { runId, usage: usage.get("") ?? NO_USAGE };
  if (ending.status === "paused") return { status: "paused", waits: ending.waits, reply: ending.reply, ...common };
  if (ending.status === "stopped") return { status: "stopped", reason: ending.reason, ...common };
  return { status: "failed", error: reviveError(ending.error), ...common };
}

function hasLostRace(outcome: Outcome<unknown>): boolean {
  return RACE_LOST.test(failureCode(outcome));
}

function failureCode(outcome: Outcome<unknown>): string {
  return outcome.status === "failed" ? (errorCode(outcome.error) ?? "") : "";
}

function cancelled(runId: string): Outcome<never> {
  return { status: "stopped", reason: "cancelled", runId, usage: NO_USAGE };
}
