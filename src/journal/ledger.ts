/** What has been spent, by the day of each call. The ledger has only numbers, so it outlasts the runs. */

import type { RunUsage } from "../core/outcome.ts";
import { addUsage, NO_USAGE } from "./budget.ts";
import type { Whose } from "./whose.ts";

export interface Spent extends RunUsage {
  /** How long the runs had worked for it. Each model call books the time since the one before. */
  readonly timeMs: number;
}

/** By the day in UTC, as `2026-12-31`. */
export type DailySpend = ReadonlyMap<string, Spent>;

/** All that one run has spent. A store adds to its ledger what it did not know of yet, so booking twice is harmless. */
export interface Booking {
  readonly account: Whose;
  readonly program: string;
  readonly days: DailySpend;
}

export const USAGE_GROUPS = ["tenant", "owner", "program", "day"] as const;

export interface UsageFilter {
  /** One row is given for each combination of these. @default all four */
  readonly by?: readonly (typeof USAGE_GROUPS)[number][];
  readonly tenant?: string;
  readonly owner?: string;
  readonly program?: string;
  /** The first and the last day to count, in UTC, as `2026-12-31`. */
  readonly from?: string;
  readonly to?: string;
}

/** It has those of `tenant`, `owner`, `program` and `day` that it was grouped by. What is nobody's has no `owner`. */
export interface UsageSum extends RunUsage {
  readonly tenant?: string;
  readonly owner?: string;
  readonly program?: string;
  readonly day?: string;
}

export type LedgerQuery = UsageFilter & Required<Pick<UsageFilter, "by">>;
export type LedgerSum = UsageSum & Spent;

export const NOTHING_SPENT: Spent = { ...NO_USAGE, timeMs: 0 };

export function dayOf(time: number): string {
  return new Date(time).toISOString().slice(0, 10);
}

export function addSpent(a: Spent, b: Spent): Spent {
  return { ...addUsage(a, b), timeMs: a.timeMs + b.timeMs };
}

/** What a run has spent beyond what is booked, for the days that have any. */
export function unbooked(days: DailySpend, booked: DailySpend): [day: string, spent: Spent][] {
  return [...days].flatMap(([day, now]): [string, Spent][] => {
    const before = booked.get(day) ?? NOTHING_SPENT;
    if (now.modelCalls === before.modelCalls && now.totalTokens === before.totalTokens) return [];
    const fields = Object.entries(now).map(([name, value]) => [
      name,
      typeof value === "number" ? value - (Reflect.get(before, name) ?? 0) : value,
    ]);
    return [[day, Object.fromEntries(fields)]];
  });
}
