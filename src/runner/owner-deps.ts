/** Finds the deps of a run that goes on without a request. They are never stored, and never an approver's. */

const MAX_REMEMBERED = 1000;

type DepsFor = ((owner: string | undefined) => unknown) | undefined;

export class OwnerDeps {
  readonly #depsFor: DepsFor;
  /** Without `depsFor`, those of the last request of each recent owner. */
  readonly #remembered = new Map<string | undefined, unknown>();

  constructor(depsFor: DepsFor) {
    this.#depsFor = depsFor;
  }

  remember({ owner, deps }: { readonly owner: string; readonly deps?: unknown }): void {
    if (this.#depsFor || deps === undefined) return;
    this.#remembered.delete(owner);
    this.#remembered.set(owner, deps);
    if (this.#remembered.size > MAX_REMEMBERED) this.#remembered.delete(this.#remembered.keys().next().value);
  }

  has(owner: string | undefined): boolean {
    return this.#depsFor !== undefined || this.#remembered.has(owner);
  }

  async of(owner: string | undefined): Promise<unknown> {
    return this.#depsFor ? this.#depsFor(owner) : this.#remembered.get(owner);
  }
}
