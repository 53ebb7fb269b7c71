/** Runs branches side by side until one of them ends. */

import { follow } from "../util/abort.ts";
import { Frame } from "./frame.ts";
import { Referee } from "./referee.ts";
import type { Scope } from "./scope.ts";
import { type Result, step } from "./step.ts";

/** The step that records which branch has won, so that this stands even if that branch fails and is tried again. */
export const RACE_WINNER = ":winner";

export interface Branch {
  /** The name of its step. */
  readonly key: string;
  readonly body: (scope: Scope) => unknown;
}

interface Ended {
  readonly key: string;
  readonly result: Result<unknown>;
}

/** The body of a race's step. It gives the key of the winner, and its value. */
export async function race(scope: Scope, branches: readonly Branch[]): Promise<{ key: string; value: unknown }> {
  const earlier = earlierWinner(scope, branches);
  const { key, result } = await firstToEnd(scope, earlier ? [earlier] : branches);
  await step(scope, { key: RACE_WINNER, onCrash: "rerun", cannotAct: true }, () => key);
  await endWaits(scope);
  if ("error" in result) throw result.error;
  return { key, value: result.value };
}

function earlierWinner(scope: Scope, branches: readonly Branch[]): Branch | undefined {
  const steps = scope.env.run.journal?.past.steps;
  const winner = steps?.get(scope.keyOf(RACE_WINNER))?.end;
  const endedAt = ({ key }: Branch): number => {
    if (winner?.type === "finished") return key === winner.value ? 0 : Infinity;
    const { end, endedAt: seq = Infinity } = steps?.get(scope.keyOf(key)) ?? {};
    return end?.type === "finished" || end?.type === "failed" ? seq : Infinity;
  };
  return branches.filter((each) => endedAt(each) < Infinity).sort((a, b) => endedAt(a) - endedAt(b))[0];
}

/** Returns when all have settled. It throws if none has ended, as they all wait or the run cannot go on. */
async function firstToEnd(scope: Scope, branches: readonly Branch[]): Promise<Ended> {
  const referee = new Referee(
    scope,
    branches.map(({ key }) => scope.keyOf(key)),
  );
  const over = new AbortController();
  const unlink = follow(over, scope.signal);
  const frames: Frame[] = [];
  let first: Ended | undefined;
  let unwinding: unknown;
  const run = async ({ key, body }: Branch): Promise<void> => {
    const frame = new Frame();
    const spec = { key, onCrash: "rerun", isUsers: true, isPart: true, mayAct: true } as const;
    const result = await step(scope.branch(frame, over.signal), spec, body).then(
      (value) => ({ value }),
      (error: unknown) => ({ error }),
    );
    frames.push(frame);
    if (!frame.halt && !over.signal.aborted) first = { key, result };
    else if ("error" in result) unwinding ??= result.error;
    if (first) over.abort();
    referee.leave(scope.keyOf(key));
  };
  await Promise.all([...branches.map(run), referee.watch()]);
  unlink();

  // A loser's pause or limit no longer matters. A journal that cannot be followed does.
  const halts = frames.flatMap(({ halt }) => (halt && (!first || halt.status === "failed") ? halt : []));
  for (const halt of halts) unwinding = scope.raise(halt);
  if (first && halts.length === 0) return first;
  scope.frame.interrupted ||= scope.signal.aborted;
  throw unwinding;
}

/** The winner's waits have all ended, so those that are still open are the losers'. */
async function endWaits({ env, path }: Scope): Promise<void> {
  const { journal } = env.run;
  for (const key of journal?.waitsUnder(path) ?? []) await journal?.answer({ key });
}
