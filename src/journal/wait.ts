import { abandonable, follow } from "../util/abort.ts";
import type { ConfigError } from "../core/errors.ts";
import { type Json, sameJson } from "../util/json.ts";
import type { Decision, Wait, WaitRequest } from "../core/outcome.ts";
import { excerpt } from "../util/text.ts";
import { rulesOf } from "../core/redaction.ts";
import { REAL_CLOCK, testTime } from "./clock.ts";
import { checkDecision, giverOf, isExpired, redactDecision } from "./decision.ts";
import type { Answer } from "./journal.ts";
import { turnInRace } from "./referee.ts";
import type { Scope } from "./scope.ts";
import { keyMissing } from "./masking.ts";

export interface WaitSpec {
  readonly key: string;
  readonly request: WaitRequest;
  readonly timeoutMs?: number;
  /** A call's arguments as they were written, if the request has others. */
  readonly written?: Json;
}

type WaitEnd = Omit<Answer, "key"> & { readonly at?: number };

/** Gives a person's decision, or `undefined` once the deadline has passed. Until then it pauses the scope. */
export async function wait(scope: Scope, spec: WaitSpec): Promise<Decision | undefined> {
  return (await waitForPerson(scope, spec)).decision;
}

/** As `wait`, with who has answered and when. */
export async function waitForPerson(scope: Scope, spec: WaitSpec): Promise<WaitEnd> {
  const id = scope.claim(spec.key);
  const { journal, onWait, clock } = scope.env.run;
  return openWait(scope, { ...spec, id }, async (open) => {
    const given = isExpired(open, clock) ? undefined : await untilDeadline(onWait?.(open), open, scope);
    if (given === undefined) await turnInRace(scope, open);
    const isLate = isExpired(open, clock);
    // If the race has found an answer in the store, that one stands.
    const hasEnded = given !== undefined || isLate || journal?.lateAnswers.has(id);
    if (!hasEnded) throw scope.raise({ status: "paused", waits: [open] });
    const answer = {
      ...(given !== undefined && !isLate && checkedOrFail(scope, open, given)),
      sentAt: testTime(clock),
    };
    return journal ? journal.answer({ key: id, ...answer }) : { ...answer, at: Date.now() };
  });
}

/** A wrong answer is the program's mistake. A tool around the wait would turn a plain throw into a result for the model. */
function checkedOrFail(scope: Scope, open: Wait, given: unknown): WaitEnd {
  try {
    return { decision: redactDecision(scope.env.redactors, checkDecision(open, given)), by: giverOf(given) };
  } catch (error) {
    // They throw nothing else.
    throw scope.raise({ status: "failed", error: error as ConfigError });
  }
}

/** Gives how a wait ended in an earlier process. Otherwise it records the wait, and has `settle` end it or pause. */
export async function openWait(
  scope: Scope,
  { id, key, request, written, timeoutMs = Infinity }: WaitSpec & { readonly id: string },
  settle: (open: Wait, recorded: unknown) => Promise<WaitEnd>,
): Promise<WaitEnd> {
  const { journal, intercept, clock } = scope.env.run;
  const asked = journal?.masking.reveal(journal.past.waits.get(id));
  const earlier = asked?.wait;
  if (earlier && !asked.masked?.length && hasChanged(earlier, request)) {
    throw scope.diverged(id, `it was waiting for ${excerpt(JSON.stringify(earlier))}, which has changed`);
  }
  if (earlier) intercept?.watcher?.waiting(id, scope);
  scope.env.run.failures.movedOn(scope.path);
  const recorded =
    earlier || !intercept
      ? undefined
      : await intercept({ kind: "wait", input: request }, scope.child(key), () => undefined);
  const answered = journal?.masking.reveal(journal.past.answers.get(id));
  const error = answered && keyMissing(answered, `The answer to "${id}"`);
  if (error) throw scope.raise({ status: "failed", error });
  // A decision may have come while the run was away, after what another branch of its race waits for.
  const turn = earlier && answered?.decision !== undefined ? turnInRace(scope, earlier) : undefined;
  if (turn) await turn;
  if (answered) return unlessWithdrawn(scope, answered);

  scope.checkLive(id);
  scope.frame.enter();
  try {
    const open = earlier ?? { id, ...request, ...(timeoutMs < Infinity && { deadline: clock.now() + timeoutMs }) };
    const redacts = request.kind === "signal" ? rulesOf(scope.env.redactors) : undefined;
    // Awaited even without a journal, so that waits begun side by side are all listed before the scope halts.
    await (earlier ? undefined : journal?.append({ type: "waiting", key: id, wait: open, written, redacts }));
    scope.emit({ type: "wait", wait: open });
    return unlessWithdrawn(scope, await settle(open, recorded));
  } finally {
    scope.frame.leave();
  }
}

/** A withdrawn call pauses where it is, so that none of its code goes on. Its run then finds it withdrawn. */
function unlessWithdrawn(scope: Scope, end: WaitEnd): WaitEnd {
  if (end.withdraws === undefined) return end;
  scope.env.run.journal?.past.addWithdrawal(end);
  throw scope.raise({ status: "paused", waits: [] });
}

/** A question may be reworded, but an approval holds for exactly the call that the person saw. */
function hasChanged(earlier: Wait, request: WaitRequest): boolean {
  if (request.kind === "question") return earlier.kind !== "question";
  return !sameJson(earlier, { ...earlier, ...request });
}

async function untilDeadline(
  asking: Decision | undefined | Promise<Decision | undefined>,
  { deadline }: Wait,
  { signal, env }: Scope,
): Promise<Decision | undefined> {
  if (deadline === undefined || asking === undefined) return abandonable(asking, signal, 0);
  const timer = new AbortController();
  const unlink = follow(timer, signal);
  // A person takes real time, whichever clock the run has.
  const expiry = REAL_CLOCK.sleepUntil(deadline - env.run.clock.now() + Date.now(), timer.signal);
  try {
    return await Promise.race([asking, expiry.then(() => undefined)]);
  } finally {
    unlink();
    timer.abort();
  }
}
