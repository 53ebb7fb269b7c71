/** Ends, cancels and requeues a run from any process, with none of its code. */
import { Problems } from "../journal/problems.ts";
import { checkedQuotas, type Quota } from "../journal/quota.ts";
import { whose } from "../journal/whose.ts";
import { sleep } from "../util/abort.ts";
import { StoreError } from "../core/errors.ts";
import { sameJson } from "../util/json.ts";
import { userMessage } from "../core/message.ts";
import type { Backend, Commit, Notice, RowChange, RunRow, RunWrite } from "../journal/backend.ts";
import { type BudgetLimits, mergeLimits } from "../journal/budget.ts";
import { abortIfDrivenHere } from "../journal/cancel-watch.ts";
import { cleanUp } from "../journal/clean-ups.ts";
import { isDriven } from "../journal/driver.ts";
import type { Ending, EntryBody } from "../journal/entry.ts";
import { asItIs, runNotFound } from "../journal/journal.ts";
import { isSubmitted, isUnfinished, ORIGINS, QUEUED } from "../journal/labels.ts";
import type { Past } from "../journal/past.ts";
import type { StoredError } from "../journal/stored-error.ts";
import { toKeptCall } from "../views/call-state.ts";
import { hasEnded } from "../views/changes.ts";
import { asInput, postingWrite } from "./mailbox.ts";
import { lateResults } from "./prompts.ts";
import { StoredRun } from "./stored-run.ts";

/** A driver notices a cancel within a moment, and leaves a tool that ignores its signal behind after two seconds. */
const WIND_DOWN_MS = 3000;
const CANCELLED = { status: "stopped", reason: "cancelled" } as const;

/** What an ending makes of its run's row. */
export function rowAfter(ending: Ending, earlier = new Problems()): RowChange {
  const problems = earlier.after(ending);
  if (ending.status !== "paused")
    return { status: ending.status, driver: null, wakeAt: null, notifyAt: null, isCancelling: false, problems };
  const earliest = ending.waits.reduce((time, { deadline = Infinity }) => Math.min(time, deadline), Infinity);
  return {
    status: "paused",
    driver: null,
    problems,
    wakeAt: earliest < Number.MAX_SAFE_INTEGER ? Math.ceil(earliest) : undefined,
  };
}

/** Ends a run in its driver's place, which fences that one off. A run that is paused in this way is due. */
export function endingCommit(run: StoredRun, ending: Ending, ...more: readonly EntryBody[]): Commit {
  const { row, past } = run;
  const goesOn = ending.status === "paused";
  const hasConversation = row.kind !== QUEUED && row.kind !== "graph";
  const transcript = hasConversation ? run.transcriptSoFar({ goesOn }) : undefined;
  const write: RunWrite = {
    runId: row.id,
    from: { ...asItIs(row), lastSeq: row.lastSeq },
    append: [{ type: "ended", ...ending, transcript }, ...more],
    set: { ...rowAfter(ending, past.problems), epoch: row.epoch + 1, ...(goesOn && { wakeAt: 0 }) },
    spend: past.booking,
  };
  const isForgotten = more.some(({ type }) => type === "dropped");
  const notes = goesOn || isForgotten ? [] : noteOnUntoldCalls(run);
  return { runs: [write, ...notes], notices: noticesFor([row]), sync: true };
}

/**
 * A run that ends before it could tell the model of its waiting calls leaves a note in the mailbox, so that the
 * conversation has their ends whatever became of the run. A stalled run's waits stay open, so its first ending of
 * that kind tells only of the calls that have ended.
 */
export function noteOnUntoldCalls({ row, untoldCalls, past }: StoredRun, { isStalled = false } = {}): RunWrite[] {
  const { id, session, lastSeq } = row;
  if (isStalled && past.ending?.stalled) return [];
  const over = isStalled ? untoldCalls.filter(hasEnded) : untoldCalls;
  const noteOn = over.flatMap((call) => (call.made ? toKeptCall(call, call.made) : []));
  if (noteOn.length === 0 || session === undefined) return [];
  const input = asInput(userMessage(lateResults(noteOn)));
  return [
    postingWrite(`${id}/note-${lastSeq}`, {
      name: "message",
      input,
      session,
      ...whose(row),
      whenBusy: "append",
      noteOn,
      origins: [ORIGINS.run(id)],
    }),
  ];
}

/** A scheduler that holds one of these runs has to be told when they end without it. */
export function noticesFor(rows: readonly RunRow[]): Notice[] {
  return rows
    .filter((row) => isSubmitted(row) && isUnfinished(row))
    .map(({ id, route = "" }) => ({ runId: id, route }));
}

/**
 * Returns once the run has ended. A driver is given a moment to store what it has, and is then fenced off. No step
 * can start from the first write on.
 */
export async function cancelRun(backend: Backend, runId: string): Promise<void> {
  const fenceAt = Date.now() + WIND_DOWN_MS;
  const never = new AbortController().signal;
  for (let pollMs = 2; ; pollMs = Math.min(pollMs * 2, 50)) {
    const row = await backend.run(runId);
    if (!row || !isUnfinished(row)) return;
    if (row.status !== "running" || !isDriven(row) || Date.now() >= fenceAt) {
      const run = await StoredRun.read(backend, row);
      if (run && (await backend.commit(endingCommit(run, CANCELLED)))) return cleanUp(runId, "");
    } else if (!row.isCancelling) {
      await backend.commit({
        runs: [{ runId, from: asItIs(row), set: { isCancelling: true, wakeAt: 0 } }],
        sync: true,
      });
      abortIfDrivenHere(backend, runId);
    } else await sleep(pollMs, never);
  }
}

/** Fails a run that its program could not open, unless it has changed hands since `row` was read. Its waits stay open. */
export async function failToOpen(backend: Backend, row: RunRow, error: StoredError): Promise<void> {
  const ending = { status: "failed", error } as const;
  const append = [{ type: "ended", ...ending, stalled: true } as const];
  const run = isUnfinished(row) && (await StoredRun.read(backend, row));
  if (!run) return;
  const write = {
    runId: row.id,
    from: asItIs(row),
    append,
    set: { ...rowAfter(ending, run.past.problems), epoch: row.epoch + 1 },
  };
  await backend.commit({ runs: [write, ...noteOnUntoldCalls(run, { isStalled: true })] });
}

export interface ResumeWish {
  /** A run that has been cancelled stays so. */
  readonly keepsCancel?: boolean;
  /** In place of the run's own. */
  readonly quota?: Quota | readonly Quota[];
}

/** Puts a run that has failed, stopped or paused in the mailbox, for a runner to resume. This undoes a cancel. */
export async function askToResume(
  backend: Backend,
  runId: string,
  { budget, quota, driver, keepsCancel }: ResumeWish & { budget?: BudgetLimits; driver?: string } = {},
): Promise<void> {
  for (;;) {
    const run = await StoredRun.read(backend, await backend.run(runId));
    if (!run) throw runNotFound(runId);
    const { row, past } = run;
    if (row.status === "done" || row.status === "running" || row.status === "queued") return;
    if (keepsCancel && past.isCancelled) return;
    await checkCanGoOn(backend, row, past);
    const limits = mergeLimits(past.limits, budget);
    const write: RunWrite = {
      runId,
      from: asItIs(row),
      append: [
        {
          type: "queued",
          asked: true,
          budget: sameJson(limits, past.limits) ? undefined : limits,
          quotas: checkedQuotas(quota, row),
        },
      ],
      set: { status: "queued", epoch: row.epoch + 1, driver: driver ?? null, wakeAt: row.kind === QUEUED ? null : 0 },
    };
    if (await backend.commit({ runs: [write] })) return;
  }
}

/** A run cannot go on once its session has told the model how it ended, and has gone on. */
export async function canGoOn(
  backend: Backend,
  { id, kind, session }: Pick<RunRow, "id" | "kind" | "session">,
  past: Past,
): Promise<boolean> {
  if (past.isDropped) return false;
  // A graph has no conversation. Its run is only filed under a session.
  if (session === undefined || kind === "graph" || kind === QUEUED) return true;
  const head = await backend.session(session);
  return head !== undefined && (past.aside !== undefined || sameJson(head, { runId: id }));
}

export async function checkCanGoOn(backend: Backend, row: RunRow, past: Past): Promise<void> {
  if (!(await canGoOn(backend, row, past))) throw sessionMovedOn(row.session ?? "", row.id);
}

export function sessionMovedOn(session: string, runId: string): StoreError {
  const message = `Session "${session}" has gone on without run ${runId}, or was deleted. Send it a new message instead.`;
  return new StoreError("session_moved_on", message);
}

/** The changes that end a run whose message its session has dropped, so that nothing can take it further. */
export function droppingCommit(run: StoredRun): Commit {
  const { row } = run;
  if (isUnfinished(row)) return endingCommit(run, CANCELLED, { type: "dropped" });
  if (row.status === "done" || run.past.isDropped) return {};
  return { runs: [{ runId: row.id, from: asItIs(row), append: [{ type: "dropped" }], set: { epoch: row.epoch + 1 } }] };
}
