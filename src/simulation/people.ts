/** Who the simulated people are to the servers. */

import type { Whose } from "../runs/internal.ts";
import type { Caller } from "../server/index.ts";

export const OWNERS = ["ann", "bob", "cy"];
export const STAFF = "staff";
/** An admin of the second tenant. */
export const OTHER_STAFF = "sam";

const TENANTS = { first: "north", second: "south" };

/** With tenants, Cy is in the second one, and has the same name there as Ann has in the first. */
export function callerNamed(name: string, { hasTenants }: { hasTenants: boolean }): Caller {
  if (name === STAFF) return { owner: name, isAdmin: true };
  if (name === OTHER_STAFF) return { owner: name, tenant: TENANTS.second, isAdmin: true };
  if (!hasTenants) return { owner: name };
  return name === "cy" ? { owner: "ann", tenant: TENANTS.second } : { owner: name, tenant: TENANTS.first };
}

export function nameOf({ owner, tenant }: Whose): string | undefined {
  return tenant === TENANTS.second ? "cy" : owner;
}
