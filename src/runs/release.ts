/** Lets a process that is shutting down stop a run without ending it, so that the next process takes it up. */
import { errorCode, StoreError } from "../core/errors.ts";

/** The reason to abort with. The run is then left as a crash would leave it, and a queued message stays queued. */
export function released(): StoreError {
  return new StoreError("store_released", "The process let go of the run as it shut down. Resume the run.");
}

export function isReleased({ reason }: AbortSignal): boolean {
  return errorCode(reason) === "store_released";
}
