import { asThrown } from "./stored-error.ts";

/** Works out which failed steps ended a run, as opposed to those that the program dealt with. */
export class Failures {
  readonly #errors = new Map<string, unknown>();
  /** By scope path, the failures after which that scope has started nothing. */
  readonly #last = new Map<string, string[]>();

  failed(path: string, key: string, error: unknown): void {
    this.#errors.set(key, asThrown(error));
    this.#last.set(path, [...(this.#last.get(path) ?? []), key]);
  }

  movedOn(path: string): void {
    if (this.#last.size > 0) this.#last.delete(path);
  }

  /** A step or a nested run at `inner` has ended, so what its scope does next decides on the failures inside it. */
  lift(inner: string, path: string): void {
    for (const [each, keys] of this.#last) {
      if (each !== inner && !each.startsWith(`${inner}/`)) continue;
      this.#last.delete(each);
      this.#last.set(path, [...(this.#last.get(path) ?? []), ...keys]);
    }
  }

  /** The steps that threw `error`, or one of its causes. */
  causing(error: unknown): string[] {
    const chain = new Set<unknown>();
    for (
      let link = asThrown(error);
      link !== undefined && !chain.has(link);
      link = link instanceof Error ? asThrown(link.cause) : undefined
    ) {
      chain.add(link);
    }
    return [...this.#errors].filter(([, each]) => chain.has(each)).map(([key]) => key);
  }

  /** Also counts a failure in a parallel branch, and one that was replaced by another error without a `cause`. */
  ending(error: unknown): string[] {
    return [...new Set([...this.causing(error), ...[...this.#last.values()].flat()])];
  }
}
