/** Which of a run's rows are shown. Folds are kept by key, so they last while the run grows. */
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import type { Report } from "../model.ts";
import { ancestorsOf, needsAttention, type Row, rowsOf, shownRows } from "./rows.ts";
import { searchableText } from "./search.ts";

export interface Filter {
  readonly pattern: RegExp | undefined;
  readonly onlyProblems: boolean;
}

export interface Outline {
  readonly selected: Row;
  readonly shown: readonly Row[];
  /** There are none without a filter. */
  readonly matches: readonly Row[] | undefined;
  readonly folded: ReadonlySet<string>;
  readonly toggle: (row: Row) => void;
  readonly foldAll: () => void;
  readonly unfoldAll: () => void;
}

const NONE: ReadonlySet<string> = new Set();

export function useOutline(report: Report, selectedKey: string, { pattern, onlyProblems }: Filter): Outline {
  const rows = useMemo(() => rowsOf(report.root), [report]);
  const selected = rows.get(selectedKey) ?? rows.get(report.root.key)!;
  const matches = useMemo(() => {
    if (!pattern && !onlyProblems) return undefined;
    return [...rows.values()]
      .filter(({ item }) => !onlyProblems || needsAttention(item))
      .filter(({ item }) => !pattern || pattern.test(searchableText(report, item)));
  }, [rows, pattern, onlyProblems]);

  // A filter has folds of its own, so that clearing it brings back the reader's.
  const [ownFolds, setOwnFolds] = useState(NONE);
  const [filterFolds, setFilterFolds] = useState(NONE);
  const [folded, setFolded] = matches ? [filterFolds, setFilterFolds] : [ownFolds, setOwnFolds];
  useLayoutEffect(() => setFilterFolds(NONE), [pattern, onlyProblems]);
  useLayoutEffect(() => {
    const around = ancestorsOf(selected).map(({ item }) => item.key);
    setOwnFolds((keys) => without(keys, around));
    setFilterFolds((keys) => without(keys, around));
  }, [selected.item.key]);

  const shown = useMemo(() => shownRows(rows.values(), folded, matches), [rows, folded, matches]);
  const toggle = ({ item: { key } }: Row): void =>
    setFolded((keys) => (keys.has(key) ? without(keys, [key]) : new Set(keys).add(key)));
  const foldAll = (): void => {
    const parents = [...rows.values()].filter(({ item, parent }) => parent && item.children.length > 0);
    setFolded(new Set(parents.map(({ item }) => item.key)));
  };
  return { selected, shown, matches, folded, toggle, foldAll, unfoldAll: () => setFolded(NONE) };
}

function without(keys: ReadonlySet<string>, removed: readonly string[]): ReadonlySet<string> {
  if (!removed.some((key) => keys.has(key))) return keys;
  return new Set([...keys].filter((key) => !removed.includes(key)));
}
