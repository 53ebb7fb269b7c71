/** Finds the deps of a run that goes on without a request. They are never stored, and never an approver's. */

import { type DepsFor, ownerKey, type Whose } from "../journal/whose.ts";

const MAX_REMEMBERED = 1000;

export class OwnerDeps {
  readonly #depsFor: DepsFor | undefined;
  /** Without `depsFor`, those of the last request of each recent owner. */
  readonly #remembered = new Map<string, unknown>();

  constructor(depsFor: DepsFor | undefined) {
    this.#depsFor = depsFor;
  }

  remember(caller: Whose & { readonly deps?: unknown }): void {
    if (this.#depsFor || caller.deps === undefined) return;
    this.#remembered.delete(ownerKey(caller));
    this.#remembered.set(ownerKey(caller), caller.deps);
    if (this.#remembered.size > MAX_REMEMBERED) this.#remembered.delete(this.#remembered.keys().next().value!);
  }

  has(whose: Whose): boolean {
    return this.#depsFor !== undefined || this.#remembered.has(ownerKey(whose));
  }

  async of(whose: Whose): Promise<unknown> {
    return this.#depsFor ? this.#depsFor(whose.owner, whose.tenant) : this.#remembered.get(ownerKey(whose));
  }
}
