/** What went wrong in a tree of items. */
import type { Item, Status } from "./model.ts";

const WORST_FIRST: readonly Status[] = ["failed", "crashed", "stopped", "interrupted", "cancelled", "denied"];

export function isProblem(status: Status): boolean {
  return WORST_FIRST.includes(status);
}

/** Its children must have their own `problem` already. */
export function problemIn({ children }: Item): Status | undefined {
  return WORST_FIRST.find((bad) => children.some(({ status, problem }) => status === bad || problem === bad));
}

export function firstProblem(item: Item): string | undefined {
  const child = item.children.find(({ status, problem }) => problem !== undefined || isProblem(status));
  if (child) return firstProblem(child);
  return isProblem(item.status) ? item.key : undefined;
}
