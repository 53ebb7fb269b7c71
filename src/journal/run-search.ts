/** The parts of a filter on runs that every backend reads in the same way. */
import type { RunRow } from "./backend.ts";

/** The programs that an eval runs for a trial. The ids of their runs begin with the name and "_". */
export const TRIAL_PROGRAMS = ["trial", "judge"];

export function isOfTrial({ id, name }: Pick<RunRow, "id" | "name">): boolean {
  return TRIAL_PROGRAMS.includes(name) && id.startsWith(`${name}_`);
}

export function wordsOf(search = ""): string[] {
  return [...new Set(search.normalize().split(/\s+/).filter(Boolean))];
}

/** What a row's problems, with a space at each end, must hold. */
export function problemText(problem: string): string {
  if (problem === "any") return ":";
  return problem.includes(":") ? ` ${problem} ` : ` ${problem}:`;
}
