/** Runs a program to its outcome: on a store, inside another run, or on its own. */
import { ConfigError, RunPausedError, RunStoppedError } from "../core/errors.ts";
import { digestOfJson } from "../journal/digest-of-json.ts";
import { whose } from "../journal/whose.ts";
import type { Outcome } from "../core/outcome.ts";
import { excerpt } from "../util/text.ts";
import { NO_USAGE } from "../journal/budget.ts";
import { REAL_CLOCK } from "../journal/clock.ts";
import { inTurn, scopeOf } from "../journal/context.ts";
import type { EntryOf, Header } from "../journal/entry.ts";
import { Failures } from "../journal/failures.ts";
import { recordNestedEnd } from "../journal/inner-ending.ts";
import { type Journal, readHeader } from "../journal/journal.ts";
import { newRunId } from "../journal/run-id.ts";
import type { Scope } from "../journal/scope.ts";
import { toError } from "../journal/stored-error.ts";
import { rulesOf } from "../core/redaction.ts";
import { holdNewStep, isNewInReplay } from "../journal/hold-new-step.ts";
import { driveStored } from "./drive-stored.ts";
import { enter } from "./enter.ts";
import { hasSameInput } from "./open-run.ts";
import type { Program, RunOptions } from "./program.ts";
import { checkRunOptions, otherName } from "./run-options.ts";
import type { Store } from "./store.ts";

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
    if (options.quota)
      throw new ConfigError("no_store", "A quota is counted in a store, and this run has none. Pass { store }.");
    const run = {
      ...whose(options),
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
  // Without the `await`, the stack of "no such run" would lack the caller.
  if (store) return await readHeader(store.backend, runId);
  throw new ConfigError("no_store", `Resuming ${runId} needs the store that it ran on. Pass { store }.`);
}

/** The answer, or else the outcome as an error: a limit that was hit never looks like an answer. */
export function answerOf<Answer>(outcome: Outcome<Answer>): Answer {
  if (outcome.status === "done") return outcome.answer;
  if (outcome.status === "failed") throw outcome.error;
  throw outcome.status === "paused" ? new RunPausedError(outcome) : new RunStoppedError(outcome);
}

function driveNested<Answer>(program: Program<Answer>, options: RunOptions, parent: Scope): Promise<Outcome<Answer>> {
  const path = parent.claimNested(program.header.kind);
  const name = path.slice(path.lastIndexOf("/") + 1);
  return inTurn(parent, name, async () => {
    if (isNewInReplay(parent, name) && !parent.env.run.journal?.past.nested.has(path)) await holdNewStep(parent, name);
    return enterNested(program, options, { parent, path });
  });
}

async function enterNested<Answer>(
  program: Program<Answer>,
  options: RunOptions,
  { parent, path }: { parent: Scope; path: string },
): Promise<Outcome<Answer>> {
  const { kind, name, input, shape } = program.header;
  const { run } = parent.env;
  if (options.provider && options.provider !== run.provider) {
    throw new ConfigError("invalid_option", "`provider` holds for a whole run. Give it to the outermost one.");
  }
  if (options.quota)
    throw new ConfigError("invalid_option", "`quota` holds for a whole run. Give it to the outermost one.");
  for (const secret of program.secrets ?? []) run.journal?.masking.keys.add(secret);
  const before = run.journal?.past.nested.get(path);
  const difference = run.journal && before && differenceFrom(before, program, run.journal);
  if (difference) throw parent.diverged(path, difference);
  if (before) run.intercept?.watcher?.reached(path);
  else parent.checkLive(path);
  run.failures.movedOn(parent.path);
  parent.frame.enter();
  try {
    if (!before && run.journal) {
      const inputDigest = digestOfJson(program.unstoredInput, run.journal);
      await run.journal.append({
        type: "nested",
        key: path,
        kind,
        name,
        input,
        inputDigest,
        shape,
        redacts: rulesOf(program.redactors),
      });
    }
    const wasCrowded = parent.order?.isCrowded;
    const { outcome, halt, meter } = await enter(program, options, { run, path, parent });
    if (outcome.status === "failed") run.failures.lift(path, parent.path);
    if (halt && !(halt.status === "stopped" && halt.meter === meter)) parent.frame.raise(halt);
    if (outcome.status !== "done" && parent.signal.aborted) parent.frame.interrupted = true;
    if (run.journal)
      await recordNestedEnd(run.journal, path, { outcome, mayRace: wasCrowded || parent.order?.isCrowded });
    return outcome;
  } finally {
    parent.frame.leave();
  }
}

function differenceFrom(before: EntryOf<"nested">, program: Program<unknown>, journal: Journal): string | undefined {
  const { masking } = journal;
  if (before.inputDigest !== undefined && before.inputDigest !== digestOfJson(program.unstoredInput, journal)) {
    return otherName(before.name, program) ?? `the ${before.kind} is now given another first state`;
  }
  // Either may have a key where the other has its mask.
  const { input } = masking.mask(before);
  if (hasSameInput(input, program, masking)) return otherName(before.name, program);
  return `the ${before.kind} was given ${excerpt(JSON.stringify(input))}, and now something else`;
}
