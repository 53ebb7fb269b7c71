/** How long user code may take to notice its signal before it is left behind. */
const GRACE_MS = 2000;

/** The longest delay that `setTimeout` takes; past it, the timer would fire at once. */
export const MAX_DELAY_MS = 2 ** 31 - 1;

// One DOM listener for each signal: a thousand runs can share one without a warning about leaks.
const listeners = new WeakMap<AbortSignal, Set<() => void>>();

/** Calls `listener` when the signal aborts, or now if it has. Returns the function that unsubscribes. */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  if (signal.aborted) {
    listener();
    return () => {};
  }
  const set = listeners.get(signal) ?? subscribe(signal);
  set.add(listener);
  return () => set.delete(listener);
}

function subscribe(signal: AbortSignal): Set<() => void> {
  const set = new Set<() => void>();
  listeners.set(signal, set);
  signal.addEventListener("abort", () => set.forEach((listener) => listener()), { once: true });
  return set;
}

/** Aborts `controller` when `signal` aborts. Returns the function that unlinks them. */
export function follow(controller: AbortController, signal: AbortSignal): () => void {
  return onAbort(signal, () => controller.abort(signal.reason));
}

export function sleep(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => (unsubscribe(), resolve()), Math.min(ms, MAX_DELAY_MS));
    const unsubscribe = onAbort(signal, () => (clearTimeout(timer), reject(signal.reason)));
  });
}

/** Waits for user code, but for no more than `graceMs` once the signal has aborted. */
export function abandonable<T>(work: T | PromiseLike<T>, signal: AbortSignal, graceMs = GRACE_MS): T | Promise<T> {
  if (!isThenable(work)) return work;
  return new Promise((resolve, reject) => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const unsubscribe = onAbort(signal, () => {
      timer = setTimeout(() => reject(signal.reason), graceMs);
    });
    work.then(
      (value) => (unsubscribe(), clearTimeout(timer), resolve(value)),
      (error: unknown) => (unsubscribe(), clearTimeout(timer), reject(error)),
    );
  });
}

function isThenable<T>(value: T | PromiseLike<T>): value is PromiseLike<T> {
  return typeof value === "object" && value !== null && "then" in value && typeof value.then === "function";
}

/** Waits for work that never rejects, but no longer than until the signal aborts. */
export async function orUntil(signal: AbortSignal, work: Promise<unknown>): Promise<void> {
  await Promise.resolve(abandonable(work, signal, 0)).catch(() => {});
}
