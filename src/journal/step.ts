import { AgentLiteError, ConfigError } from "../core/errors.ts";
import { type Json, sameJson, whyNotJson } from "../util/json.ts";
import { excerpt } from "../util/text.ts";
import type { ErrorClass, Retry } from "../core/context.ts";
import { redactJson } from "../core/redaction.ts";
import { limitReached, NO_USAGE } from "./budget.ts";
import { testTime } from "./clock.ts";
import { isApproval } from "./decision.ts";
import type { StepEnd, StepStart } from "./entry.ts";
import { innerEnding } from "./inner-ending.ts";
import { keyMissing } from "./masking.ts";
import type { PastStep } from "./past.ts";
import { Tries } from "./retry.ts";
import { Scope, type StepOptions } from "./scope.ts";
import { asReplayed, reviveError, storeError, unstorableResult } from "./stored-error.ts";
import { released } from "./time-limit.ts";
import { wait } from "./wait.ts";

const ONE_CALL = { ...NO_USAGE, modelCalls: 1 };

export interface Step<T> extends StepOptions {
  /** The step's name within its scope. */
  readonly key: string;
  /** Its result goes to the user's code, and not to a model. */
  readonly isUsers?: boolean;
  /** Its body is code of the user's that can change the world. */
  readonly mayAct?: boolean;
  /** It is an item of a map or a branch of a race, whose effects are steps inside it. */
  readonly isPart?: boolean;
  readonly alwaysNeedsApproval?: boolean;
  readonly errors?: readonly ErrorClass[];
  readonly retry?: Retry;
  /** The result to record for a step that may have taken effect and is not repeated. Without it, the step throws. */
  readonly uncertain?: (scope: Scope) => T;
}

/**
 * Runs `body` once in the life of a run. Without a store this is a checked call. With one, a finished step gives its
 * recorded result or failure, and one that was never seen to end follows `onCrash`.
 */
export async function step<T>(scope: Scope, spec: Step<T>, body: (scope: Scope) => T | PromiseLike<T>): Promise<T> {
  const key = scope.claim(spec.key);
  const { journal, failures, intercept, timeLimit } = scope.env.run;
  const start: StepStart = {
    kind: spec.kind ?? "step",
    name: spec.name,
    input: spec.input,
    parsed: spec.parsed,
    refused: spec.refused,
    cannotAct: spec.cannotAct,
    hooked: spec.hooked,
    sent: spec.sent,
  };
  const past = journal?.past.steps.get(key);
  if (journal && past) {
    checkSame(scope, key, journal.masking.reveal(past.start), start);
    intercept?.watcher?.reached(key);
    const end = journal.masking.reveal(past.end);
    if (end?.type === "failed") {
      intercept?.watcher?.replaying(key, scope);
      throw failed(scope, key, reviveError(end.error, spec.errors));
    }
    if (end?.type === "finished" && end.isRedacted) return readAgain(scope, { spec, body, stored: end.value });
    if (end?.type === "finished") {
      // A mask does no harm in what a model reads, but code would act on it.
      const error = start.kind === "step" || start.kind === "node" ? keyMissing(end, `Step "${key}"`) : undefined;
      if (error) throw scope.raise({ status: "failed", error });
      intercept?.watcher?.replaying(key, scope);
      failures.movedOn(scope.path);
      // The value was recorded from this same step.
      return end.value as T;
    }
  }

  scope.frame.enter();
  try {
    const isUncertain = past && past.end?.type !== "suspended" && !past.start.refused;
    if (isUncertain && !(await mayRepeat(scope, spec, past))) {
      intercept?.watcher?.replaying(key, scope);
      if (!spec.uncertain) throw failed(scope, key, interruptedError(key));
      const inner = scopeInside(scope, key, spec);
      return await finish(scope, inner, spec, { value: spec.uncertain(inner) });
    }
    const tries = spec.retry && new Tries(spec.retry, past);
    const callsModel = start.kind === "model" && !start.hooked;
    for (;;) {
      if (tries) await tries.beforeTry(scope, spec.key);
      if (callsModel && journal?.past.quotas.length) await checkQuotas(scope, key);
      scope.checkLive(key);
      if (timeLimit?.forbids(key)) throw scope.raise({ status: "failed", error: released() });
      const inner = scopeInside(scope, key, spec);
      if (callsModel) admitModelCall(scope, inner);
      failures.movedOn(scope.path);
      if (journal && !(await journal.append({ type: "started", key, ...start }, spec.onCrash !== "rerun"))) {
        scope.frame.interrupted = true;
        throw journal.controller.signal.reason;
      }
      timeLimit?.begin(key, { canRepeat: spec.onCrash === "rerun" });
      let result: Result<T>;
      try {
        // An interceptor stands in for the body, and returns what it would.
        const value = await (intercept ? (intercept(start, inner, () => body(inner)) as T) : body(inner));
        result = { value: checkJson(key, value) };
      } catch (error) {
        result = { error };
      }
      // What such a body returns once it is cancelled is most likely its `catch` block's, and it is safe to run again.
      if ((start.kind === "node" || spec.isPart) && scope.signal.aborted) inner.frame.interrupted = true;
      const failure = "error" in result && !scope.signal.aborted && !inner.frame.halt ? result : undefined;
      if (!failure || !(await tries?.failed(failure.error))) return await finish(scope, inner, spec, result);
      const haltedBy = { status: "failed", error: storeError(failure.error, spec.errors) } as const;
      await journal?.append({ type: "suspended", key, haltedBy, willRetry: true });
      timeLimit?.end(key);
    }
  } finally {
    scope.frame.leave();
  }
}

function scopeInside(scope: Scope, key: string, spec: Step<unknown>): Scope {
  const inner = new Scope(scope.env, { path: key });
  if (spec.mayAct) inner.act = { onCrash: spec.onCrash, alwaysNeedsApproval: spec.alwaysNeedsApproval };
  if (spec.retry) inner.isRetried = true;
  return inner;
}

export type Result<T> = { readonly value: T } | { readonly error: unknown };

/** Records how the step ended, once the steps inside it have, and passes that on to the body around it. */
async function finish<T>(scope: Scope, inner: Scope, spec: Step<T>, result: Result<T>): Promise<T> {
  const { path: key, frame } = inner;
  const { journal, clock, timeLimit } = scope.env.run;
  const idle = frame.close();
  if (idle) await idle;
  const record = (end: StepEnd): Promise<boolean> | undefined =>
    journal?.append({
      key,
      ...end,
      spend: inner.spent,
      spentAt: inner.spent && testTime(clock),
      retries: inner.retries,
    });
  if (frame.halt) {
    await record({ type: "suspended", haltedBy: frame.halt.status === "paused" ? undefined : innerEnding(frame.halt) });
    throw scope.raise(frame.halt);
  }
  timeLimit?.end(key);
  if (scope.signal.aborted && (frame.interrupted || "error" in result)) {
    await record({ type: "interrupted" });
    scope.frame.interrupted = true;
    throw scope.signal.reason;
  }
  if ("error" in result) {
    const error = storeError(result.error, spec.errors);
    await record({ type: "failed", error });
    // Our own errors come back from the store as they are.
    const isSame = !journal || (result.error instanceof AgentLiteError && !spec.isUsers);
    throw failed(
      scope,
      key,
      isSame ? result.error : asReplayed(result.error, journal.masking.redactError(error), spec.errors),
    );
  }
  if (!journal || inner.isRecorded) return result.value;
  // `checkJson` has passed it.
  const given = result.value as Json;
  const value = spec.isUsers ? redactJson(scope.env.redactors, given) : given;
  const isRedacted = (value !== given && !sameJson(value, given)) || undefined;
  await record({ type: "finished", value, route: inner.route, facts: inner.facts, isRedacted });
  return result.value;
}

/** What was redacted is not stored. A step that only reads is asked for it again, and must give the rest as before. */
async function readAgain<T>(
  scope: Scope,
  { spec, body, stored }: { spec: Step<T>; body: (scope: Scope) => T | PromiseLike<T>; stored: Json | undefined },
): Promise<T> {
  const key = scope.keyOf(spec.key);
  if (spec.cannotAct) {
    const value = checkJson(key, await body(new Scope(scope.env, { path: key, frame: scope.frame })));
    // `checkJson` has passed it.
    if (sameJson(redactJson(scope.env.redactors, value as Json), stored)) return value;
  }
  const why = `Step "${key}" returned text that is redacted, which is never stored, so the run cannot go on from it.`;
  throw scope.raise({
    status: "failed",
    error: new ConfigError("secret_missing", `${why} Return an id in its place.`),
  });
}

function failed(scope: Scope, key: string, error: unknown): unknown {
  scope.env.run.failures.lift(key, scope.path);
  scope.env.run.failures.failed(scope.path, key, error);
  return error;
}

function checkJson<T>(key: string, value: T): T {
  const why = value === undefined ? undefined : whyNotJson(value);
  if (why) throw unstorableResult(key, why);
  return value;
}

/** A model's prompt may change between deploys; what a step is and what a tool is given may not. */
function checkSame(scope: Scope, key: string, before: StepStart, now: StepStart): void {
  // Arguments with a key that has since been changed cannot be compared.
  const hasInput = now.kind !== "model" && !before.masked?.length;
  const identity = ({ kind, name, input }: StepStart): unknown[] => [kind, name, hasInput ? input : undefined];
  if (sameJson(identity(before), identity(now))) return;
  const show = (start: StepStart): string => excerpt(JSON.stringify(identity(start).filter(Boolean)));
  throw scope.diverged(key, `the journal has ${show(before)} and the code has ${show(now)}`);
}

async function mayRepeat(scope: Scope, spec: Step<unknown>, past: PastStep): Promise<boolean> {
  const { key, onCrash = "report", name = key, input = null } = spec;
  const waitKey = `${key}:rerun-${past.attempts}`;
  // Once a person has been asked, their answer decides, whatever `onCrash` has since become.
  const wasAsked = scope.has(waitKey);
  if (onCrash === "report" && !past.endedRun && !wasAsked) return false;
  if (onCrash === "rerun" && !wasAsked) return true;
  const request = { kind: "rerun", name, arguments: input } as const;
  return isApproval(await wait(scope, { key: waitKey, request }));
}

function interruptedError(key: string): AgentLiteError {
  return new AgentLiteError(
    "step_interrupted",
    `Step "${key}" was interrupted and may have taken effect, so it was not repeated. ` +
      'Resume the run to be asked whether to repeat it, or give the step onCrash "rerun" or "ask".',
  );
}

/** The call is counted before it is made, so that parallel calls cannot pass the limit together. */
export function admitModelCall(scope: Scope, inner: Scope): void {
  for (const meter of scope.env.meter.chain) {
    const reason = meter.budget && limitReached(meter.budget.limits, meter.budget.usage);
    if (reason) throw scope.raise({ status: "stopped", reason, meter });
  }
  inner.spend(ONE_CALL);
}

/** A quota is the outermost run's, so that is the run which it stops. */
async function checkQuotas(scope: Scope, key: string): Promise<void> {
  const { run, meter } = scope.env;
  scope.checkLive(key);
  const isSpent = await run.journal?.isOverQuota(run.clock.now());
  if (isSpent) throw scope.raise({ status: "stopped", reason: "quota", meter: meter.chain[0] ?? meter });
}
