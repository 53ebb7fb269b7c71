/** Whose runs a caller may see. */

import type { Json } from "../index.ts";
import { isSameOwner, type Whose } from "../runs/internal.ts";
import type { Caller } from "./options.ts";

/** An admin with a tenant has that tenant's runs only. */
export function isAdminOf({ isAdmin, tenant }: Caller, run: Whose): boolean {
  return isAdmin === true && (tenant === undefined || tenant === run.tenant);
}

export function maySee(caller: Caller, run: Whose): boolean {
  return isAdminOf(caller, run) || isSameOwner(caller, run);
}

/** Stands for the caller in the ids that are made for them. The same name in another tenant gives other ids. */
export function nameForIds({ owner, tenant }: Caller): Json {
  return tenant === undefined ? owner : [tenant, owner];
}
