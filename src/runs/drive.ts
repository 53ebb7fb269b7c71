import { follow, MAX_DELAY_MS } from "../core/abort.ts";
import { ConfigError, describeStop, errorCode, RunPausedError, RunStoppedError } from "../core/errors.ts";
import type { RunEvent } from "../core/event.ts";
import { isRecord, whyNotJson } from "../core/json.ts";
import type { Outcome, Wait } from "../core/outcome.ts";
import { digest, excerpt } from "../core/text.ts";
import { queuedId } from "../journal/backend.ts";
import { Meter, NO_USAGE, remainingLimits } from "../journal/budget.ts";
import { cleanUp } from "../journal/clean-ups.ts";
import { REAL_CLOCK } from "../journal/clock.ts";
import { scopeOf } from "../journal/context.ts";
import type { Ending, EntryOf, Header } from "../journal/entry.ts";
import { Failures } from "../journal/failures.ts";
import type { Halt } from "../journal/frame.ts";
import { recordNestedEnd } from "../journal/inner-ending.ts";
import { type Journal, readHeader } from "../journal/journal.ts";
import { hasSameInput, openRun } from "./open-run.ts";
import type { Program, RunOptions } from "./program.ts";
import { isReleased } from "./release.ts";
import { newRunId } from "../journal/run-id.ts";
import { checkRunOptions, otherName } from "./run-options.ts";
import { Halted, type RunState, Scope } from "../journal/scope.ts";
import type { Result } from "../journal/step.ts";
import type { Store } from "./store.ts";
import { storeError, toError } from "../journal/stored-error.ts";

/** The id of the run that these options start or join. Ids that we make sort by time. */
export function runIdFor(options: RunOptions): string {
  return scopeOf(options)?.env.run.id ?? options.runId ?? newRunId();
}

/** Runs a program to its outcome. It never rejects, and nothing that it started is left running. */
export async function drive<Answer>(program: Program<Answer>, options: RunOptions): Promise<Outcome<Answer>> {
  const runId = runIdFor(options);
  try {
    checkRunOptions(options);
    const parent = scopeOf(options);
    if (parent) return await driveNested(program, options, parent);
    const { store, onWait } = options;
    if (store) return await driveStored(program, { ...options, store, runId });
    const run = {
      id: runId,
      session: undefined,
      clock: REAL_CLOCK,
      journal: undefined,
      failures: new Failures(),
      onWait,
      intercept: undefined,
      provider: options.provider,
    };
    return (await enter(program, options, { run, path: "" })).outcome;
  } catch (error) {
    return failedToStart(error, { runId });
  }
}

export function failedToStart(error: unknown, options: RunOptions): Outcome<never> {
  return { status: "failed", error: toError(error), runId: runIdFor(options), usage: NO_USAGE };
}

/** What a run was started with, for `resume`. */
export async function storedHeader(store: Store | undefined, runId: string): Promise<Header> {
  const isQueued = store && !(await store.backend.run(runId)) && (await store.backend.run(queuedId(runId)));
  if (store) return readHeader(store.backend, isQueued ? queuedId(runId) : runId);
  throw new ConfigError("no_store", `Resuming ${runId} needs the store that it ran on. Pass { store }.`);
}

/** The answer, or else the outcome as an error: a limit that was hit never looks like an answer. */
export function answerOf<Answer>(outcome: Outcome<Answer>): Answer {
  if (outcome.status === "done") return outcome.answer;
  if (outcome.status === "failed") throw outcome.error;
  throw outcome.status === "paused" ? new RunPausedError(outcome) : new RunStoppedError(outcome);
}

async function driveStored<Answer>(
  program: Program<Answer>,
  options: RunOptions & { store: Store; runId: string },
): Promise<Outcome<Answer>> {
  const { store, runId, onWait } = options;
  const journal = await openRun(program, options);
  const { ending, lastSeq } = journal.past;
  if (ending?.status === "done" && program.restore) {
    const answer = await program.restore(journal.masking.reveal(ending).answer ?? null, {
      runId,
      seq: ending.seq,
      header: journal.past.header,
    });
    // A batch that is run again after a restart has still spent what its finished runs did.
    const meter = new Meter(undefined, options.budget, journal.past.earlier(runId, ""));
    meter.budget?.leave();
    return { status: "done", answer, runId, usage: meter.usage };
  }
  let outcome: Outcome<Answer>;
  const controller = new AbortController();
  if (!journal.isReadOnly) store.driving.set(runId, controller);
  try {
    const { session } = journal.past.header;
    const run = {
      id: runId,
      session,
      clock: store.clock,
      journal,
      failures: new Failures(),
      onWait,
      intercept: store.interceptorFor?.(runId),
      provider: options.provider,
    };
    const ended = await enter(program, options, { run, path: "", controller });
    if (ended.outcome.status !== "done" && isReleased(controller.signal)) throw controller.signal.reason;
    outcome = journal.isReadOnly ? ended.outcome : await recordEnding(program, run, ended);
  } finally {
    if (store.driving.get(runId) === controller) store.driving.delete(runId);
    journal.close();
  }
  if (outcome.status !== "paused") return outcome;

  // Someone who answered while other branches were still running could not resume the run, so we do.
  const { waits } = outcome;
  const late = (await store.backend.entries(runId, lastSeq)).filter((entry) => entry.type === "answered");
  const unseen = late.filter(({ key }) => !journal.past.answers.has(key));
  const isAnswered = (wait: Wait): boolean =>
    unseen.some(({ key, channel }) => key === wait.id || (wait.kind === "signal" && channel === wait.name));
  if (!waits.some(isAnswered)) return outcome;
  return driveStored(program, options).catch((error: unknown) => {
    if (errorCode(error) === "run_busy") return outcome;
    throw error;
  });
}

async function recordEnding<Answer>(
  program: Program<Answer>,
  { id: runId, journal, failures }: RunState & { journal: Journal },
  { outcome, halt }: Ended<Answer>,
): Promise<Outcome<Answer>> {
  const { answer, transcript, cutText } = program.closing?.() ?? {};
  let ending: Ending & { retry?: string[] };
  if (outcome.status === "done") ending = { status: "done", answer };
  else if (outcome.status === "paused") {
    const retry = outcome.error && failures.ending(outcome.error);
    ending = { status: "paused", waits: outcome.waits, reply: outcome.reply, retry };
  } else if (outcome.status === "failed") {
    const retry = halt ? [] : failures.ending(outcome.error);
    ending = { status: "failed", error: storeError(outcome.error), retry };
  } else {
    const retry = halt?.status === "stopped" ? failures.causing(halt.cause) : [];
    ending = { status: "stopped", reason: outcome.reason, detail: outcome.detail, retry };
  }
  try {
    const isStalled = outcome.status === "failed" && !journal.hasWritten && journal.past.steps.size > 0;
    const seq = await journal.append({
      type: "ended",
      ...ending,
      ...(isStalled ? { stalled: true } : { transcript, cutText }),
    });
    if (!isStalled) program.onStored?.(runId, seq);
    return outcome;
  } catch (error) {
    return { status: "failed", error: toError(error), runId, usage: outcome.usage };
  }
}

async function driveNested<Answer>(
  program: Program<Answer>,
  options: RunOptions,
  parent: Scope,
): Promise<Outcome<Answer>> {
  const { kind, name, input, shape } = program.header;
  const { run } = parent.env;
  if (options.provider && options.provider !== run.provider) {
    throw new ConfigError("invalid_option", "`provider` holds for a whole run. Give it to the outermost one.");
  }
  for (const secret of program.secrets ?? []) run.journal?.masking.keys.add(secret);
  const path = parent.claimNested(kind);
  const before = run.journal?.past.nested.get(path);
  const difference = run.journal && before && differenceFrom(before, program, run.journal);
  if (difference) throw parent.diverged(path, difference);
  if (before) run.intercept?.watcher?.reached(path);
  else parent.checkLive(path);
  run.failures.movedOn(parent.path);
  parent.frame.enter();
  try {
    if (!before && run.journal) {
      const inputDigest = inputDigestOf(program, run.journal);
      await run.journal.append({ type: "nested", key: path, kind, name, input, inputDigest, shape });
    }
    const { outcome, halt, meter } = await enter(program, options, { run, path, parent });
    if (outcome.status === "failed") run.failures.lift(path, parent.path);
    if (halt && !(halt.status === "stopped" && halt.meter === meter)) parent.frame.raise(halt);
    if (outcome.status !== "done" && parent.signal.aborted) parent.frame.interrupted = true;
    if (run.journal) await recordNestedEnd(run.journal, path, outcome);
    return outcome;
  } finally {
    parent.frame.leave();
  }
}

function differenceFrom(before: EntryOf<"nested">, program: Program<unknown>, journal: Journal): string | undefined {
  const { masking } = journal;
  if (before.inputDigest !== undefined && before.inputDigest !== inputDigestOf(program, journal)) {
    return otherName(before.name, program) ?? `the ${before.kind} is now given another first state`;
  }
  // Either may have a key where the other has its mask.
  const { input } = masking.mask(before);
  if (hasSameInput(input, program, masking)) return otherName(before.name, program);
  return `the ${before.kind} was given ${excerpt(JSON.stringify(input))}, and now something else`;
}

/** It does not depend on the order of an object's fields. An input that is not JSON has none. */
function inputDigestOf({ unstoredInput: input }: Program<unknown>, { masking }: Journal): string | undefined {
  if (input === undefined || whyNotJson(input)) return undefined;
  const inOrder = (_key: string, value: unknown): unknown =>
    isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  return digest(JSON.stringify(masking.mask({ input }).input, inOrder));
}

interface Ended<Answer> {
  readonly outcome: Outcome<Answer>;
  readonly halt: Halt | undefined;
  readonly meter: Meter;
}

interface Place {
  readonly run: RunState;
  readonly path: string;
  readonly parent?: Scope;
  readonly controller?: AbortController;
}

/** Runs the body once, in a scope with its own signal and meter. */
async function enter<Answer>(
  program: Program<Answer>,
  options: RunOptions,
  { run, path, parent, controller = new AbortController() }: Place,
): Promise<Ended<Answer>> {
  const earlier = run.journal?.past.earlier(run.id, path);
  // The limits that a run was stored with hold beside those that it is given now.
  const kept = parent ? {} : { ...remainingLimits(run.journal?.past.limits, options.budget), ...program.passingLimits };
  const keptMeter = Object.keys(kept).length > 0 ? new Meter(undefined, kept, earlier) : undefined;
  const meter = new Meter(parent?.env.meter ?? keptMeter, options.budget, earlier);
  const { signal } = controller;
  const unlinks = [parent?.signal, options.signal].map((outer) => outer && follow(controller, outer));
  const timer = limitTime(keptMeter?.budget?.limits.maxTimeMs === undefined ? meter : keptMeter, controller);
  if (run.journal && !parent) run.journal.onBroken = (error) => controller.abort(error);

  let listenerError: Error | undefined;
  const sink = joinSinks(parent?.env.sink, options.onEvent, (error) => controller.abort((listenerError ??= error)));
  const depth = parent ? parent.env.depth + 1 : 0;
  const scope = new Scope({ run, signal, meter, sink, source: program.header.name, depth }, { path });
  const { kind, input, session } = program.header;
  const isLive = sink !== undefined && !run.journal?.isReadOnly;
  if (isLive) scope.emit({ type: "run_start", kind, input, session });
  let result: Result<Answer>;
  try {
    result = { value: await program.body(scope) };
  } catch (error) {
    result = { error };
  }
  await scope.frame.close();
  clearTimeout(timer);
  for (const unlink of unlinks) unlink?.();
  meter.budget?.leave();

  const { halt } = scope.frame;
  const common = { runId: run.id, usage: meter.usage };
  const outcome: Outcome<Answer> = listenerError
    ? { status: "failed", error: listenerError, ...common }
    : { ...verdict(result, scope), ...common };
  if (outcome.status !== "paused") cleanUp(run.id, path);
  if (isLive) scope.emit({ type: "run_end", status: outcome.status, code: codeOf(outcome), usage: outcome.usage });
  return { outcome, halt, meter };
}

function codeOf(outcome: Outcome<unknown>): string | undefined {
  return outcome.status === "stopped"
    ? outcome.reason
    : outcome.status === "failed"
      ? errorCode(outcome.error)
      : undefined;
}

type Verdict<Answer> =
  Outcome<Answer> extends infer O ? (O extends unknown ? Omit<O, "runId" | "usage"> : never) : never;

function verdict<Answer>(result: Result<Answer>, { frame: { halt }, signal }: Scope): Verdict<Answer> {
  if (halt?.status === "failed") return halt;
  if (signal.aborted && "error" in result) {
    const isLate = signal.reason instanceof Halted && signal.reason.code === "max_time";
    return { status: "stopped", reason: isLate ? "max_time" : "cancelled" };
  }
  if (halt)
    return halt.status === "paused"
      ? { ...halt, waits: inKeyOrder(halt.waits) }
      : { status: "stopped", reason: halt.reason, ...(halt.detail !== undefined && { detail: halt.detail }) };
  return "error" in result
    ? { status: "failed", error: toError(result.error) }
    : { status: "done", answer: result.value };
}

function inKeyOrder(waits: readonly Wait[]): Wait[] {
  const collator = new Intl.Collator("en", { numeric: true });
  return waits.toSorted((a, b) => collator.compare(a.id, b.id));
}

function limitTime({ budget }: Meter, controller: AbortController): ReturnType<typeof setTimeout> | undefined {
  if (budget?.limits.maxTimeMs === undefined) return undefined;
  const leftMs = budget.limits.maxTimeMs - budget.elapsedMs;
  const expire = (): void => controller.abort(new Halted("max_time", describeStop("max_time")));
  if (leftMs > 0) return setTimeout(expire, Math.min(leftMs, MAX_DELAY_MS));
  expire();
  return undefined;
}

type Sink = (event: RunEvent) => void;

/** A listener's error must not surface where the event was emitted: a tool's failure or a retry would swallow it. */
function joinSinks(outer: Sink | undefined, own: Sink | undefined, onError: (error: Error) => void): Sink | undefined {
  if (!own) return outer;
  return (event) => {
    outer?.(event);
    try {
      const returned: unknown = own(event);
      if (returned instanceof Promise) returned.catch((error: unknown) => onError(toError(error)));
    } catch (error) {
      onError(toError(error));
    }
  };
}
