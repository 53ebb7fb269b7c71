/** A development server loads a changed module again, and leaves the old one's timers running with the old code. */

interface Loaded {
  /** The same for two handlers on one store. */
  readonly store: unknown;
  readonly names: readonly string[];
  readonly stop: () => void;
}

/** This module is loaded again too, so the handlers are listed outside it. */
const LOADED = Symbol.for("agentlite.loadedHandlers");

/** Stops the background work of the handlers that this one replaces. Returns the function that takes it off the list. */
export function takeOverFromOlderCode(newest: Loaded): (() => void) | undefined {
  if (globalThis.process?.env.NODE_ENV !== "development") return undefined;
  const loaded: Set<Loaded> = Reflect.get(globalThis, LOADED) ?? new Set();
  Reflect.set(globalThis, LOADED, loaded);
  for (const { store, names, stop } of loaded) {
    if (store === newest.store && names.some((name) => newest.names.includes(name))) stop();
  }
  loaded.add(newest);
  return () => void loaded.delete(newest);
}
