/** Limits on what an owner or a tenant spends in a day or a month, over all runs and processes. */

import { ConfigError } from "../core/errors.ts";
import { isRecord } from "../util/json.ts";
import type { Backend } from "./backend.ts";
import { type BudgetLimits, checkLimits, limitReached, NO_LIMIT } from "./budget.ts";
import { addSpent, dayOf, NOTHING_SPENT } from "./ledger.ts";
import type { Whose } from "./whose.ts";

/** Once a limit is reached, no more model calls begin until the next day or month, in UTC. */
export interface Quota extends BudgetLimits {
  readonly of: "tenant" | "owner";
  readonly per: "day" | "month";
}

/** Checks a run's quotas, and gives them as they are stored. With `whose`, it must name those that they are of. */
export function checkedQuotas(given: Quota | readonly Quota[] | undefined, whose?: Whose): Quota[] | undefined {
  return given === undefined ? undefined : [given].flat().map((quota) => checkedQuota(quota, whose));
}

function checkedQuota(quota: Quota, whose: Whose | undefined): Quota {
  const refuse = (what: string): ConfigError => new ConfigError("invalid_option", `A quota needs ${what}.`);
  if (!isRecord(quota)) throw refuse('to be an object, such as { of: "tenant", per: "month", maxCostUsd: 100 }');
  const { of, per, ...limits }: Quota = quota;
  if (of !== "tenant" && of !== "owner") throw refuse('`of`, which is "tenant" or "owner"');
  if (per !== "day" && per !== "month") throw refuse('`per`, which is "day" or "month"');
  checkLimits(limits, "quota");
  const set = Object.entries(limits).filter(([, limit]) => limit !== undefined);
  if (set.length === 0) throw refuse("a limit, such as maxCostUsd or maxTokens");
  if (whose && whose[of] === undefined) throw refuse(`the \`${of}\` that it is of. Give the run one`);
  return { of, per, ...Object.fromEntries(set.filter(([, limit]) => limit < NO_LIMIT)) };
}

/** Whether the ledger has reached one of the quota's limits, in the day or the month of `now`. */
export async function isSpent(
  backend: Backend,
  quota: Quota,
  { owner, tenant, now }: Whose & { now: number },
): Promise<boolean> {
  const to = dayOf(now);
  const from = quota.per === "day" ? to : `${to.slice(0, 8)}01`;
  const sums = await backend.sumUsage({
    by: ["tenant"],
    tenant,
    owner: quota.of === "owner" ? owner : undefined,
    from,
    to,
  });
  // An owner of no tenant does not pay for a namesake in one.
  const spent = sums.filter((each) => each.tenant === tenant).reduce(addSpent, NOTHING_SPENT);
  return limitReached(quota, spent) !== undefined || spent.timeMs >= (quota.maxTimeMs ?? Infinity);
}
