/** Numbers and times as people say them. */
const UNITS_MS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
] as const;

export function count(number: number, noun: string): string {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

export function formatTime(at: number): string {
  return new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

/** Such as "Mar 3, 2031, 2:00 PM (in 3 hours)". */
export function formatDeadline(at: number): string {
  const leftMs = at - Date.now();
  const [unit, unitMs] = UNITS_MS.find(([, ms]) => Math.abs(leftMs) >= ms) ?? (["second", 1000] as const);
  return `${formatTime(at)} (${new Intl.RelativeTimeFormat("en").format(Math.round(leftMs / unitMs), unit)})`;
}
