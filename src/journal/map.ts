/** Does the same work for many items, a few at a time. Each item is a step, so none that has ended is done again. */

import type { Wait } from "../core/outcome.ts";
import { digestOfJson } from "./digest-of-json.ts";
import type { Halt } from "./frame.ts";
import { canPass } from "./outage.ts";
import { parallel } from "./parallel.ts";
import { isMisuse } from "./retry.ts";
import type { Scope } from "./scope.ts";
import { step } from "./step.ts";
import { reviveError, type StoredError, storeError } from "./stored-error.ts";

/** How an item has ended, as it is stored. */
export type Settled<T> = { readonly value?: T } | { readonly error: StoredError };

interface Mapping<Item, T> {
  readonly items: readonly Item[];
  readonly work: (item: Item, scope: Scope, index: number) => T | PromiseLike<T>;
  readonly concurrency: number;
}

/** The body of a map's step. */
export async function map<Item, T>(
  scope: Scope,
  { items, work, concurrency }: Mapping<Item, T>,
): Promise<Settled<T>[]> {
  const idle = idleItems(scope);
  /** Once the journal cannot be followed, no other item begins. */
  let failure: Halt | undefined;
  const { journal, failures } = scope.env.run;
  /** The steps that an outage has failed, each with its error. */
  const outages = new Map<string, unknown>();
  const settle = async (branch: Scope, index: number): Promise<Settled<T>> => {
    const key = String(index);
    const waits = idle.get(key);
    if (failure) throw branch.raise(failure);
    if (waits) throw branch.raise({ status: "paused", waits });
    // Holes count as items.
    const item = items[index] as Item;
    const input = digestOfJson(item, journal);
    try {
      const spec = { key, input, onCrash: "rerun", isUsers: true, isPart: true, mayAct: true } as const;
      const value = await step(branch, spec, (inner) => work(item, inner, index));
      return value === undefined ? {} : { value };
    } catch (error) {
      const { halt } = branch.frame;
      if (halt?.status === "failed") failure = halt;
      if (halt || branch.signal.aborted) throw error;
      // The other items would act, and then meet the same mistake.
      if (isMisuse(error)) throw branch.raise((failure = { status: "failed", error }));
      if (journal && canPass(error)) {
        for (const failed of failures.causing(error)) outages.set(failed, error);
        throw error;
      }
      failures.movedOn(scope.path);
      return { error: storeError(error) };
    }
  };
  const tasks = Array.from(items, (_, index) => (branch: Scope) => settle(branch, index));
  try {
    return await parallel(scope, tasks, concurrency);
  } finally {
    // Other items have begun since, and a resume must still try all of these again.
    for (const [key, error] of outages) failures.failed(scope.path, key, error);
  }
}

export function toSettledResult<T>(settled: Settled<T>): PromiseSettledResult<T> {
  if ("error" in settled) return { status: "rejected", reason: reviveError(settled.error) };
  // Only work that gives `undefined` has no value.
  return { status: "fulfilled", value: settled.value as T };
}

/**
 * The items that had paused, and for whose waits nothing has come since, each with those waits. They are not entered,
 * or each answer would add two entries for every item that still waits.
 */
function idleItems({ env, path }: Scope): Map<string, Wait[]> {
  const { journal, onWait, clock } = env.run;
  const idle = new Map<string, Wait[]>();
  const pause = journal?.past.settled;
  if (!journal || onWait || pause?.status !== "paused") return idle;
  for (const wait of pause.waits.filter(({ id }) => id.startsWith(`${path}/`))) {
    const [key = ""] = wait.id.slice(path.length + 1).split("/", 1);
    idle.set(key, [...(idle.get(key) ?? []), wait]);
  }
  const hasNews = (wait: Wait): boolean =>
    journal.past.answers.has(wait.id) ||
    (wait.deadline ?? Infinity) - clock.now() < clock.pausesFromMs ||
    (wait.kind === "signal" && journal.firstSignal(wait.name) !== undefined);
  for (const [key, waits] of idle) {
    const { end, endedAt = Infinity } = journal.past.steps.get(`${path}/${key}`) ?? {};
    const isAsItPaused = end?.type === "suspended" && !end.haltedBy && endedAt < pause.seq;
    if (!isAsItPaused || waits.some(hasNews)) idle.delete(key);
  }
  return idle;
}
