/** The steps as an ARIA tree, with a bar for each on one time axis. Only the rows in view are in the document. */
import type { VNode } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { formatDuration, type Report } from "../model.ts";
import { ancestorsOf, type Row } from "./rows.ts";
import type { Streaming } from "./step-details.tsx";
import { ROW_PX, TreeRow } from "./tree-row.tsx";
import type { Outline } from "./use-outline.ts";

const SPARE_ROWS = 10;

interface TreeProps {
  readonly report: Report;
  readonly outline: Outline;
  readonly streaming: Streaming | undefined;
  readonly onSelect: (key: string) => void;
  /** A row was clicked, or chosen with Enter. */
  readonly onOpen: (key: string) => void;
}

export function Tree({ report, outline, streaming, onSelect, onOpen }: TreeProps): VNode {
  const { shown, selected, folded, matches, toggle } = outline;
  const id = useId();
  const scroller = useRef<HTMLDivElement>(null);
  const [view, setView] = useState({ top: 0, height: 0 });
  const measure = (): void => {
    if (scroller.current) setView({ top: scroller.current.scrollTop, height: scroller.current.clientHeight });
  };
  useLayoutEffect(() => {
    const observer = new ResizeObserver(measure);
    observer.observe(scroller.current!);
    return () => observer.disconnect();
  }, []);

  // When the selected row is folded away, the keys go on from the nearest row around it.
  const activeIndex = [selected, ...ancestorsOf(selected)].map((row) => shown.indexOf(row)).find((at) => at >= 0) ?? -1;
  const active = shown[activeIndex];
  const isFiltered = matches !== undefined;
  const unfiltered = useRef({ top: 0, key: "" });
  const scrolledTo = useRef<string | undefined>(undefined);
  useLayoutEffect(() => {
    const tree = scroller.current!;
    if (isFiltered) tree.scrollTop = 0;
    else if (unfiltered.current.key === selected.item.key) tree.scrollTop = unfiltered.current.top;
    else scrolledTo.current = undefined;
    measure();
  }, [isFiltered]);
  useLayoutEffect(() => {
    if (active !== selected || scrolledTo.current === selected.item.key) return;
    scrolledTo.current = selected.item.key;
    scrollToRow(scroller.current!, activeIndex);
    measure();
  });
  useLayoutEffect(() => {
    if (!isFiltered) unfiltered.current = { top: scroller.current!.scrollTop, key: selected.item.key };
  });

  const onKeyDown = (event: KeyboardEvent): void => {
    if (!active || event.altKey || event.ctrlKey || event.metaKey) return;
    const isParent = active.item.children.length > 0;
    const isOpen = isParent && !folded.has(active.item.key);
    const next = shown[activeIndex + 1];
    const rowsInView = Math.max(1, Math.floor(view.height / ROW_PX) - 1);
    const goTo = (row: Row | undefined): void => row && onSelect(row.item.key);
    const actions: Record<string, () => void> = {
      ArrowDown: () => goTo(next),
      ArrowUp: () => goTo(shown[activeIndex - 1]),
      ArrowLeft: () => (isOpen ? toggle(active) : goTo(active.parent)),
      ArrowRight: () => (isParent && !isOpen ? toggle(active) : goTo(next?.parent === active ? next : undefined)),
      Home: () => goTo(shown[0]),
      End: () => goTo(shown.at(-1)),
      PageDown: () => goTo(shown[activeIndex + rowsInView] ?? shown.at(-1)),
      PageUp: () => goTo(shown[activeIndex - rowsInView] ?? shown[0]),
      Enter: () => onOpen(active.item.key),
    };
    const action = actions[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  };

  const lastTop = Math.max(0, shown.length * ROW_PX - view.height);
  const first = Math.max(0, Math.floor(Math.min(view.top, lastTop) / ROW_PX) - SPARE_ROWS);
  const end = Math.min(shown.length, first + Math.ceil(view.height / ROW_PX) + 2 * SPARE_ROWS);
  const drawn = Array.from({ length: end - first }, (_, offset) => first + offset);
  // A screen reader needs the active row even when it is out of view.
  if (active && activeIndex < first) drawn.unshift(activeIndex);
  if (active && activeIndex >= end) drawn.push(activeIndex);
  return (
    <div class="run-tree">
      <div class="tree-row tree-head" aria-hidden="true">
        <span class="tree-name">Step</span>
        <span class="tree-tokens">Tokens</span>
        <span class="tree-time">{!report.isRecording && "Time"}</span>
        <span class="tree-track">
          <span>{report.isRecording ? "In order" : "0"}</span>
          <span>{!report.isRecording && formatDuration(report.root.end)}</span>
        </span>
      </div>
      {shown.length === 0 && <p class="tree-empty quiet">No step matches.</p>}
      <div
        ref={scroller}
        class="tree-scroller"
        role="tree"
        aria-label="Steps"
        aria-activedescendant={active && `${id}-${activeIndex}`}
        tabIndex={0}
        onScroll={measure}
        onKeyDown={onKeyDown}
      >
        <div class="tree-rows" style={{ height: `${shown.length * ROW_PX}px` }}>
          {drawn.map((index) => {
            const row = shown[index]!;
            return (
              <TreeRow
                key={row.item.key}
                id={`${id}-${index}`}
                report={report}
                row={row}
                index={index}
                isSelected={row === active}
                isFolded={folded.has(row.item.key)}
                liveText={streaming?.key === row.item.key ? streaming.text : undefined}
                onOpen={() => onOpen(row.item.key)}
                onToggle={() => toggle(row)}
              />
            );
          })}
        </div>
      </div>
    </div>
  );
}

/** A row that is near is just brought into view, and one that is far away is put in the middle. */
function scrollToRow(tree: HTMLElement, index: number): void {
  const top = index * ROW_PX;
  const nearest = Math.min(top, Math.max(tree.scrollTop, top + ROW_PX - tree.clientHeight));
  const isFar = Math.abs(nearest - tree.scrollTop) > 2 * ROW_PX;
  tree.scrollTop = isFar ? top - (tree.clientHeight - ROW_PX) / 2 : nearest;
}
