/** Runs a program's body once, and says how it ended. */
import { follow, MAX_DELAY_MS } from "../util/abort.ts";
import { describeStop, errorCode } from "../core/errors.ts";
import type { RunEvent } from "../core/event.ts";
import type { Outcome, Wait } from "../core/outcome.ts";
import { Meter, remainingLimits } from "../journal/budget.ts";
import { cleanUp } from "../journal/clean-ups.ts";
import type { Halt } from "../journal/frame.ts";
import { Halted, type RunState, Scope } from "../journal/scope.ts";
import type { Result } from "../journal/step.ts";
import { asThrown, toError } from "../journal/stored-error.ts";
import type { Program, RunOptions } from "./program.ts";

export interface Ended<Answer> {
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
export async function enter<Answer>(
  program: Program<Answer>,
  options: RunOptions,
  { run, path, parent, controller = new AbortController() }: Place,
): Promise<Ended<Answer>> {
  const earlier = run.journal?.past.earlier(run.id, path);
  // The limits that a run was stored with hold beside those that it is given now.
  const kept = parent ? {} : remainingLimits(run.journal?.past.limits, options.budget);
  const keptMeter = Object.keys(kept).length > 0 ? new Meter(undefined, kept, earlier) : undefined;
  const meter = new Meter(parent?.env.meter ?? keptMeter, options.budget, earlier);
  const { signal } = controller;
  const unlinks = [parent?.signal, options.signal].map((outer) => outer && follow(controller, outer));
  const timer = limitTime(keptMeter?.budget?.limits.maxTimeMs === undefined ? meter : keptMeter, controller);

  let listenerError: Error | undefined;
  const sink = joinSinks(parent?.env.sink, options.onEvent, (error) => controller.abort((listenerError ??= error)));
  const depth = parent ? parent.env.depth + 1 : 0;
  const hidesTextFrom = parent?.env.hidesTextFrom ?? (program.checksText ? depth + 1 : undefined);
  const inherited = parent?.env.redactors ?? [];
  const redactors = program.redactors?.length ? [...new Set([...inherited, ...program.redactors])] : inherited;
  for (const each of redactors) run.journal?.masking.redactors.add(each);
  const scope = new Scope(
    { run, signal, redactors, hidesTextFrom, meter, sink, source: program.header.name, depth },
    { path },
  );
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
    : { ...verdict(result, scope, parent), ...common };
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

function verdict<Answer>(
  result: Result<Answer>,
  { frame: { halt }, signal }: Scope,
  parent: Scope | undefined,
): Verdict<Answer> {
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
    ? { status: "failed", error: toError(parent ? result.error : asThrown(result.error)) }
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
