/** One attempt at a stored run that this process has taken: its body, and then its ending. */
import { AgentLiteError } from "../core/errors.ts";
import type { Outcome, Wait } from "../core/outcome.ts";
import type { Backend, Commit } from "../journal/backend.ts";
import type { Ending, EntryBody } from "../journal/entry.ts";
import { Failures } from "../journal/failures.ts";
import type { Journal } from "../journal/journal.ts";
import { canPass } from "../journal/outage.ts";
import type { Past } from "../journal/past.ts";
import type { RunState } from "../journal/scope.ts";
import { storeError } from "../journal/stored-error.ts";
import { isRelease, released, TimeLimit } from "../journal/time-limit.ts";
import { noteOnUntoldCalls, rowAfter } from "../sessions/endings.ts";
import { StoredRun } from "../sessions/stored-run.ts";
import { flushAppended } from "../sessions/take-session.ts";
import { OUTAGE, outageWaitId } from "../views/run-fold.ts";
import { type Ended, enter } from "./enter.ts";
import type { Program, StoredRunOptions } from "./program.ts";
import type { Store } from "./store.ts";

/** A run is set aside once its process has died this often in a row with no step of it getting finished. */
const MAX_DEATHS = 5;
/** An outage is slept through for a day, in sleeps of half its length so far within these bounds. */
const OUTAGE_MS = { longest: 86_400_000, leastSleep: 1000, mostSleep: 300_000 };

export interface Attempted<Answer> {
  readonly outcome: Outcome<Answer>;
  /** It has paused only because its session is in use, and is in the mailbox. */
  readonly isQueued: boolean;
}

interface Attempt {
  readonly journal: Journal;
  readonly isUnattended: boolean;
  /** Gives the name under which the caller holds the run while it is queued. */
  readonly driver: () => string | undefined;
}

const STORES = new WeakMap<Journal, Store>();

/** The store that a run is being driven on. */
export function storeOf(journal: Journal): Store | undefined {
  return STORES.get(journal);
}

/** It throws only if the store fails, or if the process lets go of the run. */
export async function attempt<Answer>(
  program: Program<Answer>,
  options: StoredRunOptions,
  { journal, isUnattended, driver }: Attempt,
): Promise<Attempted<Answer>> {
  const { store, runId, onWait, provider } = options;
  const { past, controller } = journal;
  STORES.set(journal, store);
  const intercept = store.interceptorFor?.(runId);
  const failures = new Failures();
  const run: RunState = {
    id: runId,
    session: past.header.session,
    owner: past.header.owner,
    tenant: past.header.tenant,
    timeLimit: options.lastStepAt === undefined ? undefined : new TimeLimit(options.lastStepAt),
    clock: store.clock,
    journal,
    failures,
    onWait,
    intercept,
    provider,
  };
  const isPoison = past.deaths >= MAX_DEATHS && !journal.isReadOnly;
  const entered = isPoison ? { header: program.header, body: () => Promise.reject(tooManyCrashes(past)) } : program;
  const ended = await enter<Answer>(entered, options, { run, path: "", controller });
  if (journal.isReadOnly) return { outcome: ended.outcome, isQueued: false };
  const isOutOfTime = ended.halt?.status === "failed" && isRelease(ended.halt.error);
  if (isOutOfTime || (ended.outcome.status !== "done" && isRelease(controller.signal.reason))) {
    // With no driver, any process may take it up at once, and does not count this as a death.
    await journal.commit({ set: { driver: null }, spend: past.booking });
    throw released();
  }

  const { answer, waitsForSession, ...conversation } = (isPoison ? undefined : program.closing?.()) ?? {};
  let ending: Ending & { retry?: string[] } = endingOf(ended, failures);
  let { outcome } = ended;
  if (ending.status === "done") ending = { ...ending, answer };
  const sleep = isUnattended ? sleepThroughOutage(outcome, past, store.clock.now()) : undefined;
  if (sleep) {
    const waits = [...(outcome.status === "paused" ? outcome.waits : []), sleep.wait];
    ending = { status: "paused", waits, outageSince: sleep.since, retry: ending.retry };
    outcome = { status: "paused", waits, runId, usage: outcome.usage };
  }
  const isQueued = outcome.status === "paused" && waitsForSession === true;
  const isStalled = outcome.status === "failed" && !journal.hasWritten && (past.steps.size > 0 || isPoison);
  const kept = outcome.status === "done" && !past.keptInPassing ? undefined : past.keptForNext;
  if (kept && conversation.transcript) conversation.transcript = { ...conversation.transcript, kept };
  const entry: EntryBody = { type: "ended", ...ending, ...(isStalled ? { stalled: true } : conversation) };
  // A failure, a stop or an outage has called off the notices of the waits that the run has now come back to.
  const wasCalledOff = past.ending !== undefined && (past.ending.status !== "paused" || past.outageSince !== undefined);
  const asksAgain = outcome.status === "paused" && wasCalledOff;
  const own = {
    append: isQueued ? [entry, { type: "queued" } as const] : [entry],
    set: {
      ...rowAfter(ending, past.problems),
      ...(asksAgain && { notifyAt: 0 }),
      ...(isQueued && ({ status: "queued", driver: driver() ?? null } as const)),
    },
    spend: past.booking,
  };
  if (journal.hasSlept) await journal.catchUp();
  const notes = await notesAtEnd(store.backend, runId, { past, outcome, isStalled });
  // The notes have ids that no other write takes, so only a lost lease can refuse this, and that throws.
  const seq = (await journal.commit(own, notes))!;
  if (!isStalled && !isQueued) program.onStored?.(runId, seq);
  // If the store fails here, the session's next message takes them along.
  if (past.header.session !== undefined) await flushAppended(store.backend, past.header.session).catch(() => {});
  return { outcome, isQueued };
}

function endingOf({ outcome, halt }: Ended<unknown>, failures: Failures): Ending & { retry?: string[] } {
  switch (outcome.status) {
    case "done":
      return { status: "done" };
    case "paused": {
      const { waits, reply, error } = outcome;
      return {
        status: "paused",
        waits,
        reply,
        error: error && storeError(error),
        retry: error && failures.ending(error),
      };
    }
    case "failed":
      return { status: "failed", error: storeError(outcome.error), retry: halt ? [] : failures.ending(outcome.error) };
    case "stopped": {
      const retry = halt?.status === "stopped" ? failures.causing(halt.cause) : [];
      return { status: "stopped", reason: outcome.reason, detail: outcome.detail, retry };
    }
  }
}

async function notesAtEnd(
  backend: Backend,
  runId: string,
  { past, outcome, isStalled }: { past: Past; outcome: Outcome<unknown>; isStalled: boolean },
): Promise<Commit> {
  if (outcome.status === "paused" || past.leftCalls.size === 0) return {};
  const run = await StoredRun.read(backend, await backend.run(runId));
  return { runs: run ? noteOnUntoldCalls(run, { isStalled }) : [] };
}

/** The timer on which a run sleeps, if it has failed in a way that can pass and has not slept for a day yet. */
function sleepThroughOutage(
  outcome: Outcome<unknown>,
  { outageSince, lastSeq }: Past,
  now: number,
): { wait: Wait; since: number } | undefined {
  const error = outcome.status === "failed" || outcome.status === "paused" ? outcome.error : undefined;
  const since = outageSince ?? now;
  if (!canPass(error) || now - since >= OUTAGE_MS.longest) return undefined;
  const sleepMs = Math.min(Math.max((now - since) / 2, OUTAGE_MS.leastSleep), OUTAGE_MS.mostSleep);
  // The runs that one outage has met should not all come back in the same moment.
  const deadline = Math.round(now + sleepMs * (1 + Math.random() / 4));
  return { wait: { id: outageWaitId(lastSeq), kind: "timer", name: OUTAGE, arguments: null, deadline }, since };
}

function tooManyCrashes({ steps }: Past): AgentLiteError {
  const [key] = [...steps].findLast(([, { end }]) => end === undefined) ?? [];
  const where = key === undefined ? "outside any step of this run" : `in step "${key}"`;
  return new AgentLiteError(
    "too_many_crashes",
    `The process died ${MAX_DEATHS} times ${where}. Find out why, then resume.`,
  );
}
