import type { Backend } from "../journal/backend.ts";
import { Store } from "../runs/store.ts";

const NOT_METHODS: readonly unknown[] = ["file", "url", "channel", "then"];

/** A store that is opened only if something reads or writes it. So a build needs no database, and upgrades none. */
export function openedOnFirstUse(open: () => Promise<Store>): Store {
  let opening: Promise<Store> | undefined;
  const call = async (method: keyof Backend, values: unknown[]): Promise<unknown> => {
    if (method === "close" && !opening) return undefined;
    const { backend } = await (opening ??= open());
    // Only SQLite has `reclaiming`. Elsewhere, its first argument is all that there is to do.
    return backend[method]
      ? Reflect.apply(backend[method] as Function, backend, values)
      : (values[0] as () => unknown)();
  };
  const get = (_target: object, method: keyof Backend): unknown =>
    NOT_METHODS.includes(method) ? undefined : (...values: unknown[]) => call(method, values);
  // It has every method of a backend.
  return new Store(new Proxy({}, { get }) as Backend);
}
