import type { VNode } from "preact";

const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
] as const;
const relative = new Intl.RelativeTimeFormat("en");

/** Such as "3 minutes ago" or "in 2 days", with the exact time as its title. */
export function Time({ at }: { readonly at: number }): VNode {
  const date = new Date(Math.min(at, 8.64e15));
  const ms = date.getTime() - Date.now();
  const [unit, size] = UNITS.find(([, each]) => Math.abs(ms) >= each) ?? [];
  const soon = ms > 5000 ? "in under a minute" : "just now";
  return (
    <time dateTime={date.toISOString()} title={date.toLocaleString()}>
      {unit && size ? relative.format(Math.round(ms / size), unit) : soon}
    </time>
  );
}
