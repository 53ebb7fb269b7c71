import { ConfigError } from "../core/errors.ts";
import { checkKeys, checkName } from "../core/options.ts";
import type { Backend } from "../journal/backend.ts";
import { USAGE_GROUPS, type UsageFilter, type UsageSum } from "../journal/ledger.ts";

/** Reads the ledger, in the order of its groups' names. */
export async function sumUsage(backend: Backend, filter: UsageFilter): Promise<UsageSum[]> {
  checkKeys("sumUsage", filter, ["by", "tenant", "owner", "program", "from", "to"]);
  const { by = USAGE_GROUPS, from, to } = filter;
  for (const name of ["tenant", "owner"] as const) if (filter[name] !== undefined) checkName(name, filter[name]);
  if (!Array.isArray(by) || !by.every((field) => USAGE_GROUPS.includes(field))) {
    throw new ConfigError("invalid_option", `by must be a list of some of ${USAGE_GROUPS.join(", ")}.`);
  }
  if (![from, to].every((day) => day === undefined || /^\d{4}-\d\d-\d\d$/.test(day))) {
    throw new ConfigError("invalid_option", 'from and to must be days, such as "2026-12-31".');
  }
  const sums = await backend.sumUsage({ ...filter, by: [...new Set(by)] });
  const order = (sum: UsageSum): string => USAGE_GROUPS.map((field) => sum[field] ?? "").join("\0");
  return sums.map(({ timeMs: _timeMs, ...sum }) => sum).sort((a, b) => (order(a) < order(b) ? -1 : 1));
}
