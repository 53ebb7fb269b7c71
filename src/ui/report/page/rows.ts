/** A run's tree as a list of rows. */
import { type Item, restarts } from "../model.ts";
import { isProblem } from "../problems.ts";

export interface Row {
  readonly item: Item;
  readonly parent: Row | undefined;
  readonly depth: number;
  /** Its place among its parent's children, from 1. */
  readonly position: number;
}

/** By key, in the order of the tree. */
export function rowsOf(root: Item): Map<string, Row> {
  const rows = new Map<string, Row>();
  const add = (item: Item, parent: Row | undefined, position: number): void => {
    const row = { item, parent, position, depth: parent ? parent.depth + 1 : 0 };
    rows.set(item.key, row);
    item.children.forEach((child, index) => add(child, row, index + 1));
  };
  add(root, undefined, 1);
  return rows;
}

/** The nearest comes first. */
export function ancestorsOf({ parent }: Row): Row[] {
  return parent ? [parent, ...ancestorsOf(parent)] : [];
}

/** The rows that are not folded away. With `matches`, only those and the rows that hold them. */
export function shownRows(
  rows: Iterable<Row>,
  folded: ReadonlySet<string>,
  matches: readonly Row[] | undefined,
): Row[] {
  const kept = matches && new Set(matches);
  for (const { parent } of kept ?? []) if (parent) kept?.add(parent);
  const open = new Set<Row | undefined>([undefined]);
  const shown: Row[] = [];
  for (const row of rows) {
    if (!open.has(row.parent) || kept?.has(row) === false) continue;
    shown.push(row);
    if (!folded.has(row.item.key)) open.add(row);
  }
  return shown;
}

/** Whether it went wrong, waits, or had to be tried again. */
export function needsAttention(item: Item): boolean {
  if (item.kind === "group") return false;
  return isProblem(item.status) || item.status === "paused" || describeRepeats(item) !== undefined;
}

export function describeRepeats(item: Item): string | undefined {
  const repeats = restarts(item) + (item.retries?.length ?? 0);
  return repeats > 0 ? `${repeats + 1} tries` : undefined;
}
