/** Hands a session from the run that has it to the next, in one transaction with that one's own first write. */
import { StoreError } from "../core/errors.ts";
import { type Backend, type Commit, joinCommits, type RunRow, type RunWrite } from "../journal/backend.ts";
import { isDriven } from "../journal/driver.ts";
import type { Header, HistoryRef, Transcript } from "../journal/entry.ts";
import { asItIs, otherOwner, readHeader } from "../journal/journal.ts";
import { APPENDED, isUnfinished, QUEUED } from "../journal/labels.ts";
import { areOtherOwners, inherited, whose, type Whose } from "../journal/whose.ts";
import { endingCommit } from "./endings.ts";
import { transcriptAt } from "./history.ts";
import { rulesOfSession, unfinishedRuns } from "./mailbox.ts";
import { messageOf, StoredRun } from "./stored-run.ts";
import { type Claimant, isLeftBehind, readSessionState, runAhead, type SessionState } from "./turns.ts";

/** Where the conversation stands, and the changes that give the session to the claimant. */
export interface Handover extends Pick<Transcript, "agent" | "kept">, Whose {
  readonly history: HistoryRef | undefined;
  readonly commit: Commit;
}

export interface Blocked {
  /** The run that has to go on or end first. */
  readonly blocker: RunRow;
}

/** It writes only to put appended messages and a crashed holder out of the way. The caller makes the `commit`. */
export async function takeSession(
  backend: Backend,
  name: string,
  claimant: Claimant & Whose,
): Promise<Handover | Blocked> {
  for (;;) {
    const state = await readSessionState(backend, name);
    if (areOtherOwners(state.last, claimant)) throw otherOwner(`Session "${name}"`);
    const ahead = runAhead(state, claimant);
    const { holder } = state;
    const hasCrashed = holder?.status === "running" && !isDriven(holder);
    if (hasCrashed && claimant.passes(holder)) {
      await setCrashedRunAside(backend, holder, claimant);
      continue;
    }
    if (hasCrashed) return { blocker: holder };
    if (ahead) return { blocker: ahead };

    const handover = await handOver(backend, state, claimant);
    if ("blocker" in handover) return handover;
    const own = state.unfinished.findIndex(({ id }) => id === claimant.runId);
    const appended = state.unfinished.slice(0, own === -1 ? undefined : own).find(isAppended);
    if (!appended) return { ...handover, ...inherited(handover, claimant) };
    await append(backend, state, appended);
  }
}

/** The run that a queued one has to wait for, if any. It writes nothing, and `takeSession` has the last word. */
export async function blockerOf(
  backend: Backend,
  runId: string,
  passed?: ReadonlySet<string>,
): Promise<RunRow | undefined> {
  const row = await backend.run(runId);
  // A run with an answer acts on it at once, whatever its session is doing.
  const isDue = row?.kind !== QUEUED && (row?.wakeAt ?? Infinity) <= Date.now();
  if (row?.status !== "queued" || row.session === undefined || isDue) return undefined;
  if (row.kind === QUEUED && row.whenBusy === undefined) return undefined;
  const state = await readSessionState(backend, row.session);
  const passes = (other: RunRow): boolean => passed?.has(other.id) === true || isLeftBehind(other, row);
  const claimant = { runId, whenBusy: row.whenBusy, passes };
  const { holder } = state;
  if (holder?.status === "running" && !isDriven(holder)) return passes(holder) ? undefined : holder;
  const ahead = runAhead(state, claimant);
  if (ahead || !holder || holder.id === runId || !isUnfinished(holder)) return ahead;
  const handover = await handOver(backend, state, claimant);
  return "blocker" in handover ? handover.blocker : undefined;
}

/** Adds the appended messages at the front of the mailbox to the conversation, unless a run is working on that. */
export async function flushAppended(backend: Backend, name: string): Promise<void> {
  while ((await unfinishedRuns(backend, name)).some(isAppended)) {
    const state = await readSessionState(backend, name);
    const next = state.unfinished.find(isAppended);
    if (!next || runAhead(state, { runId: next.id, passes: () => false })) return;
    if (!(await append(backend, state, next))) return;
  }
}

/** Where the conversation of a session stands, with what its holder has said so far. Nothing is written. */
export async function placeOf(
  backend: Backend,
  { head, holder }: SessionState,
): Promise<{ history: Header["history"]; soFar?: StoredRun }> {
  if (!holder) return { history: head?.seq === undefined ? undefined : head };
  const run = await StoredRun.read(backend, holder);
  const ending = run && endingWithTranscript(run);
  return ending ? { history: { runId: holder.id, seq: ending.seq } } : { history: run?.base, soFar: run };
}

async function handOver(
  backend: Backend,
  { name, head, last, holder }: SessionState,
  { runId, whenBusy }: Pick<Claimant, "runId" | "whenBusy">,
): Promise<Handover | Blocked> {
  const move = { sessions: [{ name, from: head, to: { runId } }] };
  const run = await StoredRun.read(backend, holder);
  if (!run) {
    const history = head?.seq === undefined ? undefined : head;
    const { agent, kept } = (await transcriptAt(backend, history)) ?? {};
    return { history, agent, kept, ...whose(last), commit: move };
  }
  const { row } = run;
  const isBusy = row.status === "running" ? !run.isResting || whenBusy === "queue" : row.status === "queued";
  if (isBusy) return { blocker: row };
  const { write, seq, transcript } = letGo(run);
  const history = { runId: row.id, seq };
  // A run that is done can never be resumed, so nothing has to be kept from claiming it.
  const runs = row.status === "done" ? [] : [write];
  return { history, agent: transcript.agent, kept: transcript.kept, ...whose(row), commit: { runs, ...move } };
}

/** The write by which a holder gives up its session, and the entry of it that the next run goes on from. */
export function letGo(run: StoredRun): { write: RunWrite; seq: number; transcript: Transcript } {
  const { row } = run;
  const ending = endingWithTranscript(run);
  // A run that is still being driven keeps its epoch. It reads the new entry before it speaks again.
  const set = row.status === "running" ? undefined : { epoch: row.epoch + 1 };
  if (ending && ending.status !== "paused") {
    const write = { runId: row.id, from: asItIs(row), set };
    return { write, seq: ending.seq, transcript: ending.transcript };
  }
  const transcript = ending?.transcript ?? run.transcriptSoFar({ goesOn: true });
  const calls = transcript.waiting ?? run.outstandingCalls.map(({ key }) => key);
  const write: RunWrite = {
    runId: row.id,
    from: { ...asItIs(row), lastSeq: row.lastSeq },
    append: [{ type: "stepped_aside", calls, transcript: ending ? undefined : transcript }],
    set,
  };
  return { write, seq: ending?.seq ?? row.lastSeq + 1, transcript };
}

export function sessionBusy(session: string): StoreError {
  return new StoreError("session_busy", `Session "${session}" is in use by another run. Wait for that to end.`);
}

/** The run's last ending, if it has done nothing since and that ending has its conversation. */
function endingWithTranscript({
  row,
  past,
}: StoredRun): { seq: number; status: string; transcript: Transcript } | undefined {
  const { ending } = past;
  return row.status !== "running" && ending?.transcript ? { ...ending, transcript: ending.transcript } : undefined;
}

/**
 * A new message stops a crashed run, unless that waits for something or a runner will take it up. Then it is left due,
 * as it always is by a run that only comes back with a late result.
 */
async function setCrashedRunAside(backend: Backend, row: RunRow, { isComingBack }: Claimant): Promise<void> {
  const run = await StoredRun.read(backend, row);
  if (!run) return;
  const { fold } = run;
  const waits = [...fold.waits.values()].filter(({ isOpen }) => isOpen).map(({ wait }) => wait);
  const hasAnswerToUse = [...fold.waits.values()].some(({ call }) => call?.status === "new");
  const hasRunner = /^(served|submitted):/.test(row.route ?? "");
  const hasWorkLeft = waits.length > 0 || hasAnswerToUse || run.untoldCalls.length > 0;
  const staysDue = !row.isCancelling && (hasWorkLeft || hasRunner || isComingBack === true);
  await backend.commit(
    endingCommit(run, staysDue ? { status: "paused", waits } : { status: "stopped", reason: "cancelled" }),
  );
}

export function isAppended({ whenBusy, status }: RunRow): boolean {
  return whenBusy === "append" && status === "queued";
}

/** Says `false` if the session is busy. A write that another has got in the way of is left for the next look. */
async function append(backend: Backend, state: SessionState, row: RunRow): Promise<boolean> {
  // The session may have got its owner since the message was stored.
  if (areOtherOwners(state.last, row)) {
    await backend.commit({ deletions: [{ runId: row.id, epoch: row.epoch }] });
    return true;
  }
  const handover = await handOver(backend, state, { runId: row.id });
  if ("blocker" in handover) return false;
  const { history, agent, kept } = handover;
  const queued = await readHeader(backend, row.id);
  const redacts = queued.redacts ?? (await rulesOfSession(backend, state.name));
  const write: RunWrite = {
    runId: row.id,
    from: asItIs(row),
    header: { ...queued, kind: APPENDED, whenBusy: undefined, ...inherited(handover, row), history, agent, redacts },
    append: [
      { type: "ended", status: "done", transcript: { continues: true, items: [messageOf(queued)], agent, kept } },
    ],
    set: { status: "done", epoch: row.epoch + 1 },
  };
  await backend.commit(joinCommits({ runs: [write] }, handover.commit));
  return true;
}
