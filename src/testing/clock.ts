import { createMemoryStore, type Store } from "../index.ts";
import { checkLimit } from "../core/internal.ts";
import { type Clock, REAL_CLOCK } from "../runs/internal.ts";

/** Real time, ahead by however far it has been moved. A timer that waits in place moves it, and takes no time. */
export class MovableClock implements Clock {
  readonly pausesFromMs: number;
  #aheadMs = 0;

  constructor(pausesFromMs = REAL_CLOCK.pausesFromMs) {
    this.pausesFromMs = pausesFromMs;
  }

  now(): number {
    return Date.now() + this.#aheadMs;
  }

  moveTo(time: number): void {
    this.#aheadMs += Math.max(0, time - this.now());
  }

  async sleepUntil(time: number): Promise<void> {
    this.moveTo(time);
  }
}

/** Every timer passes at once, however long it is. */
export function skippingClock(): Clock {
  return new MovableClock(Infinity);
}

export interface TestClock {
  /** Runs on this store go by this clock. */
  readonly store: Store;
  /** Milliseconds since 1970. */
  readonly now: () => number;
  /** Resume a paused run afterwards, and it finds that its timers and deadlines have passed. */
  readonly advance: (ms: number) => void;
}

/**
 * A clock that a test moves, for a new memory store or for the one that is given.
 *
 * @example
 * const { store, advance } = testClock();
 * await agent.start("Remind me in two days.", { store, runId: "r" }).outcome;
 * advance(2 * 24 * 3_600_000);
 * await agent.resume("r", { store });
 */
export function testClock(store: Store = createMemoryStore()): TestClock {
  const clock = new MovableClock();
  return {
    store: store.changed({ clock }),
    now: () => clock.now(),
    advance(ms) {
      checkLimit("advance", ms, 0);
      clock.moveTo(clock.now() + ms);
    },
  };
}
