/** Checks one stored run against new code, by resuming a copy of it in memory. */
import type { DepsFor, Outcome, RunSummary, Wait } from "../index.ts";
import { errorCode, errorMessage, noteKeysInEnvironment } from "../core/internal.ts";
import { record } from "../util/index.ts";
import {
  type Clock,
  type Entry,
  type Header,
  keyMissing,
  Masking,
  Past,
  QUEUED,
  Store,
  StoreInside,
  toError,
  MemoryBackend,
} from "../runs/internal.ts";
import { DryRun } from "./dry-run.ts";

const TIMEOUT_MS = 30_000;
/** No deadline passes, and no timer is waited for. */
const STOPPED_CLOCK: Clock = { now: () => 0, pausesFromMs: -Infinity, sleepUntil: async () => {} };

/** An agent, a team or a graph. */
export interface CheckableProgram {
  readonly name?: string;
  start(input: never, options: never): { readonly outcome: Promise<Outcome<unknown>> };
}

export interface StrandedWait {
  readonly wait: Wait;
  readonly reason: string;
}

export interface CheckedRun {
  readonly runId: string;
  readonly name: string;
  readonly status: RunSummary["status"];
  /** `unchecked`: it could not be looked at, or not all of it. `skipped`: it is over, whichever code is deployed. */
  readonly verdict: "fine" | "fails" | "stranded" | "unchecked" | "skipped";
  /** The key of the step at which it would fail, or past which the check could not see. */
  readonly step?: string;
  readonly code?: string;
  readonly reason?: string;
  /** The waits whose answers would lead nowhere. */
  readonly stranded: readonly StrandedWait[];
  /** The keys of the tools, nodes and steps that were under way, and that the check did not look into, as they can act. */
  readonly notEntered?: readonly string[];
}

/** A run as it was when it was read. */
export interface StoredRun {
  readonly store: Store;
  readonly summary: RunSummary;
  readonly entries: readonly Entry[];
  readonly past: Past;
  readonly isQueued: boolean;
}

/** The programs that a run may belong to. The first that accepts it is checked. */
export interface ProgramChoice {
  readonly programs: readonly CheckableProgram[];
  readonly deps?: unknown;
  readonly depsFor?: DepsFor;
  readonly entersCode?: boolean;
  readonly signal?: AbortSignal;
}

type Finding = Omit<CheckedRun, "runId" | "name" | "status" | "stranded"> & Partial<Pick<CheckedRun, "stranded">>;

/** Gives the run, or its verdict if that does not depend on the code. */
export async function readRun(store: Store, summary: RunSummary): Promise<StoredRun | CheckedRun> {
  const skipped = (reason: string): CheckedRun => verdictOn(summary, { verdict: "skipped", reason });
  const inside = new StoreInside(store);
  try {
    const { entries } = (await inside.run(summary.id)) ?? {};
    if (!entries) return skipped("It has been deleted since the check began.");
    const past = new Past(summary.id, entries);
    const { kind, whenBusy } = past.header;
    if (past.ending?.status === "done") return skipped("It has finished since the check began.");
    if (whenBusy === "append" || kind === "joined" || kind === "appended") return skipped("It only holds a message.");
    if (!(await inside.canGoOn(summary, past))) return skipped("Its session has gone on without it.");
    return { store, summary, entries, past, isQueued: kind === QUEUED };
  } catch (error) {
    return notChecked(summary, error);
  }
}

export function notChecked(summary: RunSummary, error: unknown): CheckedRun {
  return verdictOn(summary, { verdict: "unchecked", code: errorCode(error), reason: errorMessage(error) });
}

/** It writes nothing to the run's store, and rejects only when the signal aborts. */
export async function checkRun(run: StoredRun, choice: ProgramChoice): Promise<CheckedRun> {
  let checked: CheckedRun;
  try {
    checked = verdictOn(run.summary, await examine(run, choice));
  } catch (error) {
    checked = notChecked(run.summary, error);
  }
  choice.signal?.throwIfAborted();
  return checked;
}

function verdictOn({ id: runId, name, status }: RunSummary, finding: Finding): CheckedRun {
  return { runId, name, status, ...finding, stranded: finding.stranded ?? [] };
}

async function examine(
  run: StoredRun,
  { programs, signal, entersCode = false, ...given }: ProgramChoice,
): Promise<Finding> {
  const { header } = run.past;
  const deps = given.depsFor ? await given.depsFor(header.owner, header.tenant) : given.deps;
  const { hasDeps, served, submitted } = record(header.options);
  if (programs.length > 0 && deps === undefined && hasDeps === true) {
    return { verdict: "unchecked", code: "deps_missing", reason: "It was served with deps. Give the check a depsFor." };
  }
  for (const program of programs) {
    const { finding, isAccepted } = await resumeCopy(run, program, { deps, signal, entersCode });
    if (isAccepted || programs.length === 1) return finding;
  }
  const name = JSON.stringify(served ?? submitted ?? header.name);
  const reason = `The new code has no program ${name}. Keep it until its runs have ended.`;
  return failure(run, { code: "unknown_program", reason });
}

async function resumeCopy(
  run: StoredRun,
  program: CheckableProgram,
  { deps, signal, entersCode }: { deps: unknown; signal: AbortSignal | undefined; entersCode: boolean },
): Promise<{ finding: Finding; isAccepted: boolean }> {
  const { summary, past, isQueued } = run;
  const dryRun = new DryRun(past, { entersCode });
  const copy = isQueued ? new MemoryBackend() : await new StoreInside(run.store).copyInMemory(summary, run.entries);
  const store = new Store(copy, () => dryRun.intercept, STOPPED_CLOCK);
  noteKeysInEnvironment();
  const header = new Masking().reveal(past.header);
  const missingKey = isQueued && keyMissing(header, "The run's input");
  if (missingKey) throw missingKey;
  // A stored run has its history in the store, and a program's own history is left alone.
  const conversation = isQueued || header.session === undefined ? { history: [] } : { session: header.session };
  const limit = AbortSignal.timeout(TIMEOUT_MS);
  const ending = signal ? AbortSignal.any([signal, limit]) : limit;
  const intent = isQueued ? "start" : "resume";
  const options = { ...conversation, store, runId: summary.id, intent, deps, signal: ending, onWait: dryRun.onWait };
  const error = await launch(program, header, options);
  const wasOpened = copy.entries(summary.id, isQueued ? 0 : past.lastSeq, 1).length > 0;
  const reason = `Its code had not come to a step or a wait after ${TIMEOUT_MS / 1000} seconds.`;
  const timedOut = { verdict: "unchecked", code: "timeout", step: dryRun.lastKey, reason } as const;
  const finding = limit.aborted ? timedOut : findingOf(run, dryRun, error);
  const { notEntered } = dryRun;
  return { finding: notEntered.length > 0 ? { ...finding, notEntered } : finding, isAccepted: wasOpened };
}

/** Gives the error that the run fails with, if it does. */
async function launch(program: CheckableProgram, { kind, input }: Header, options: object): Promise<Error | undefined> {
  if (kind === "generate" && "generate" in program && typeof program.generate === "function") {
    const reply: Promise<unknown> = program.generate(input ?? undefined, options);
    const isHalt = (error: unknown): boolean => errorCode(error) === "run_paused";
    return reply.then(
      () => undefined,
      (error: unknown) => (isHalt(error) ? undefined : toError(error)),
    );
  }
  // A program checks its own input and options.
  const outcome = await program.start(input as never, options as never).outcome;
  return outcome.status === "failed" ? outcome.error : undefined;
}

function findingOf(run: StoredRun, dryRun: DryRun, error: Error | undefined): Finding {
  if (error) {
    const code = errorCode(error);
    const { ending } = run.past;
    const isOldFailure = ending?.status === "failed" && ending.error.message === error.message;
    if (code === "secret_missing") return { verdict: "unchecked", code, reason: error.message };
    if (isOldFailure && code !== "program_changed")
      return { verdict: "skipped", code, reason: `It has failed, and would fail in the same way: ${error.message}` };
    return failure(run, { step: dryRun.divergedAt ?? dryRun.lastKey, code, reason: error.message });
  }
  const stranded = dryRun.stranded();
  if (stranded.length > 0) return { verdict: "stranded", stranded };
  const unseen = dryRun.unseen();
  if (!unseen) return { verdict: "fine" };
  const { key, haltedAt } = unseen;
  const why = `The new code comes to ${haltedAt} before ${key}, which the run has begun, and a check cannot see past that.`;
  return { verdict: "unchecked", step: haltedAt, code: "new_step", reason: why };
}

/** A run that fails leaves all that it is waiting for unanswered. */
function failure({ past }: StoredRun, why: Pick<CheckedRun, "step" | "code" | "reason">): Finding {
  const waits = past.settled?.status === "paused" ? past.settled.waits : [];
  const open = waits.filter(({ id }) => !past.answers.has(id));
  return { verdict: "fails", ...why, stranded: open.map((wait) => ({ wait, reason: "The run would fail." })) };
}
