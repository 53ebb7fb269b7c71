/** Lets go of a run between two steps once its host's time is nearly up, so that no step is cut off and left uncertain. */

import { errorCode, StoreError } from "../core/errors.ts";
import { enclosing } from "./past.ts";

/** The run is left as a crash would leave it, but counts no death. A queued message stays queued. */
export function released(): StoreError {
  return new StoreError("store_released", "The process let go of the run as it shut down. Resume the run.");
}

export function isRelease(reason: unknown): boolean {
  return errorCode(reason) === "store_released";
}

export class TimeLimit {
  /** No new step begins from this time on. */
  readonly at: number;
  /** The keys of the steps under way whose code may not be entered a second time. */
  readonly #acting = new Set<string>();
  #hasFinishedStep = false;

  constructor(at: number) {
    this.at = at;
  }

  /** Each attempt finishes a step, however little time it has. A step that acts takes the steps inside it to their end. */
  forbids(key: string): boolean {
    return Date.now() >= this.at && this.#hasFinishedStep && !enclosing(key).some((path) => this.#acting.has(path));
  }

  begin(key: string, { canRepeat }: { canRepeat: boolean }): void {
    if (!canRepeat) this.#acting.add(key);
  }

  end(key: string): void {
    this.#acting.delete(key);
    this.#hasFinishedStep = true;
  }
}
