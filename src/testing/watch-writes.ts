import type { Backend } from "../runs/internal.ts";

const WRITES = new Set<unknown>(["create", "claim", "append", "answer"]);

/** A backend whose every write to a journal goes through `around`, which makes the write by calling `write`. */
export function watchWrites(backend: Backend, around: (write: () => unknown, label: string) => unknown): Backend {
  return new Proxy(backend, {
    get(target, method) {
      const call = (...args: unknown[]): unknown => Reflect.apply(Reflect.get(target, method), target, args);
      if (!WRITES.has(method)) return call;
      return (...args: [unknown, { type?: string; key?: string }]) => {
        const { type = "resumed", key } = args[1];
        return around(() => call(...args), key ? `${type} ${key}` : type);
      };
    },
  });
}
