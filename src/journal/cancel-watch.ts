/** Tells the runs that this process drives of a cancel that any process has stored. One query serves all of them. */
import type { Backend } from "./backend.ts";

const POLL_MS = 200;

interface Watched {
  readonly controllers: Map<string, AbortController>;
  readonly timer: ReturnType<typeof setInterval>;
  isLooking: boolean;
}

const byBackend = new WeakMap<Backend, Watched>();

/** Aborts `controller` when the run is cancelled. Returns the function that ends the watching. */
export function watchForCancel(backend: Backend, runId: string, controller: AbortController): () => void {
  const watched = byBackend.get(backend) ?? startWatching(backend);
  const { controllers } = watched;
  controllers.set(runId, controller);
  return () => {
    if (controllers.get(runId) === controller) controllers.delete(runId);
  };
}

/** Aborts the run at once if this process drives it. */
export function abortIfDrivenHere(backend: Backend, runId: string): void {
  byBackend.get(backend)?.controllers.get(runId)?.abort();
}

function startWatching(backend: Backend): Watched {
  const timer = setInterval(() => void look(backend, watched), POLL_MS);
  timer.unref?.();
  const watched: Watched = { controllers: new Map(), timer, isLooking: false };
  byBackend.set(backend, watched);
  return watched;
}

async function look(backend: Backend, watched: Watched): Promise<void> {
  if (watched.controllers.size === 0) {
    clearInterval(watched.timer);
    byBackend.delete(backend);
    return;
  }
  if (watched.isLooking) return;
  watched.isLooking = true;
  try {
    for (const runId of await backend.cancelling()) abortIfDrivenHere(backend, runId);
  } catch {
    // The store may be away for a moment. No step of a cancelled run can start meanwhile.
  }
  watched.isLooking = false;
}
