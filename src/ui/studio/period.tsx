/** The span of time that a view is about. */
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { changeQuery, type Query } from "./place.ts";

const HOURS: Readonly<Record<string, number>> = {
  "last hour": 1,
  "last day": 24,
  "last week": 168,
  "last 30 days": 720,
};

export const PERIODS = ["today", "yesterday", ...Object.keys(HOURS), "dates"];

/** The `from` and `to` of a query's `period`. Days are those of the reader's time zone. */
export function usePeriod({ period = "", since, until }: Query): { from?: string; to?: string } {
  return useMemo(() => {
    if (Object.hasOwn(HOURS, period)) return { from: `${Date.now() - HOURS[period]! * 3_600_000}` };
    if (period === "today") return { from: midnight(new Date(), 0) };
    if (period === "yesterday") return { from: midnight(new Date(), -1), to: midnight(new Date(), 0) };
    if (period !== "dates") return {};
    return { from: midnight(new Date(`${since}T12:00`), 0), to: midnight(new Date(`${until}T12:00`), 1) };
  }, [period, since, until]);
}

function midnight(day: Date, daysLater: number): string | undefined {
  const time = new Date(day.getFullYear(), day.getMonth(), day.getDate() + daysLater).getTime();
  return time >= 0 ? `${time}` : undefined;
}

export function DateFields({ query }: { readonly query: Query }): VNode | null {
  if (query.period !== "dates") return null;
  const field = (name: string, label: string): VNode => (
    <label>
      {label}
      <input
        type="date"
        defaultValue={query[name]}
        onChange={({ currentTarget }) => changeQuery({ [name]: currentTarget.value, after: undefined })}
      />
    </label>
  );
  return (
    <>
      {field("since", "First day")}
      {field("until", "Last day")}
    </>
  );
}
