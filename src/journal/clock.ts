import { sleep } from "../util/abort.ts";

/** The time that deadlines and timers go by. The test kit has clocks that it moves itself. */
export interface Clock {
  /** Milliseconds since 1970. */
  now(): number;
  /** A timer with less than this left waits where it is. For a longer one, the run pauses. */
  readonly pausesFromMs: number;
  sleepUntil(time: number, signal: AbortSignal): Promise<void>;
}

export const REAL_CLOCK: Clock = {
  now: () => Date.now(),
  pausesFromMs: 60_000,
  async sleepUntil(time, signal) {
    // A timer can fire a little early, and holds at most 24 days.
    while (Date.now() < time) await sleep(time - Date.now(), signal);
  },
};

/** An entry has the real time of its writing. Under a test's clock, it needs this one too. */
export function testTime(clock: Clock): number | undefined {
  return clock === REAL_CLOCK ? undefined : clock.now();
}
