import type { Backend, Commit } from "../runs/internal.ts";

type Labelled = { readonly type: string; readonly key?: string };

/** A backend whose every write to a journal goes through `around`, which makes the write by calling `write`. */
export function watchWrites(backend: Backend, around: (write: () => unknown, label: string) => unknown): Backend {
  return new Proxy(backend, {
    get(target, method) {
      const member: unknown = Reflect.get(target, method);
      if (typeof member !== "function") return member;
      const call = (...args: unknown[]): unknown => Reflect.apply(member, target, args);
      if (method === "commit") return (commit: Commit) => around(() => call(commit), labelOf(firstEntryOf(commit)));
      if (method !== "append" && method !== "answer") return call;
      return (...args: [unknown, Labelled]) => around(() => call(...args), labelOf(args[1]));
    },
  });
}

function firstEntryOf({ runs: [write] = [] }: Commit): Labelled {
  return write?.header ? { type: "opened" } : (write?.append?.[0] ?? { type: "changed" });
}

function labelOf({ type, key }: Labelled): string {
  return key ? `${type} ${key}` : type;
}
