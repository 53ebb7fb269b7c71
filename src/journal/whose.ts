/** Whose data something is. An owner is known by their name and their tenant together. */

export interface Whose {
  readonly owner?: string;
  readonly tenant?: string;
}

/** Gives the program of a run that no request is driving its deps. */
export type DepsFor<Deps = unknown> = (owner: string | undefined, tenant: string | undefined) => Deps | Promise<Deps>;

export function whose({ owner, tenant }: Whose = {}): Whose {
  return { owner, tenant };
}

export function isSameOwner(one: Whose, other: Whose): boolean {
  return one.owner === other.owner && one.tenant === other.tenant;
}

/** What is not named could be anybody's, so only two names can differ. */
export function areOtherOwners(one: Whose = {}, other: Whose = {}): boolean {
  const differ = (a: string | undefined, b: string | undefined): boolean =>
    a !== undefined && b !== undefined && a !== b;
  return differ(one.owner, other.owner) || differ(one.tenant, other.tenant);
}

/** A session keeps its owner and its tenant, and gets those that it lacks from the next run that names them. */
export function inherited(session: Whose | undefined, given: Whose): Whose {
  return { owner: session?.owner ?? given.owner, tenant: session?.tenant ?? given.tenant };
}

/** The same text for the same owner, and another for anybody else. */
export function ownerKey({ owner, tenant }: Whose): string {
  return JSON.stringify([tenant, owner]);
}
