import type { VNode } from "preact";
import { useContext } from "preact/hooks";
import { formatDuration, type Item, type Report } from "../model.ts";
import { isProblem } from "../problems.ts";
import { Badge } from "./badge.tsx";
import { Marked, SearchPattern } from "./marked.tsx";
import { describeRepeats, type Row } from "./rows.ts";
import { excerptAround, searchableText } from "./search.ts";

export const ROW_PX = 30;
const LIVE_CHARS = 60;

interface TreeRowProps {
  readonly id: string;
  readonly report: Report;
  readonly row: Row;
  /** Its place among the rows that are shown. */
  readonly index: number;
  readonly isSelected: boolean;
  readonly isFolded: boolean;
  readonly liveText: string | undefined;
  readonly onOpen: () => void;
  readonly onToggle: () => void;
}

export function TreeRow(props: TreeRowProps): VNode {
  const { id, report, row, index, isSelected, isFolded, liveText, onOpen, onToggle } = props;
  const { item } = row;
  const pattern = useContext(SearchPattern);
  const isParent = item.children.length > 0;
  const hidesProblem = isFolded && !isProblem(item.status);
  const repeats = describeRepeats(item);
  const hasTime = !report.isRecording && item.kind !== "resume" && item.kind !== "note";
  const share = (ms: number): string => `${(100 * ms) / (report.root.end || 1)}%`;
  const toggle = (event: Event): void => {
    event.stopPropagation();
    onToggle();
  };
  return (
    <div
      id={id}
      class="tree-row"
      role="treeitem"
      aria-level={row.depth + 1}
      aria-posinset={row.position}
      aria-setsize={row.parent?.item.children.length ?? 1}
      aria-selected={isSelected}
      aria-expanded={isParent ? !isFolded : undefined}
      style={{ top: `${index * ROW_PX}px`, height: `${ROW_PX}px`, "--depth": row.depth }}
      onClick={onOpen}
    >
      <span class="tree-name">
        <span class="tree-arrow" aria-hidden="true" onClick={isParent ? toggle : undefined} />
        <b class={`kind-${item.kind}`}>
          <Marked text={item.label} />
        </b>
        {item.status !== "done" && <Badge status={item.status} />}
        {item.problem && hidesProblem && <Badge status={item.problem} text={`${item.problem} inside`} />}
        {repeats && <Badge status="paused" text={repeats} />}
        <span class="tree-summary">
          <Marked text={liveText?.slice(-LIVE_CHARS) ?? summaryOf(report, item, pattern)} />
        </span>
      </span>
      <span class="tree-tokens">
        <Marked text={item.usage?.totalTokens ? item.usage.totalTokens.toLocaleString("en") : ""} />
      </span>
      <span class="tree-time">{hasTime && <Marked text={formatDuration(item.end - item.start)} />}</span>
      <span class="tree-track">
        {(item.attempts ?? [item]).map(({ start, end, status }) => (
          <i class={`kind-${item.kind} is-${status}`} style={{ left: share(start), width: share(end - start) }} />
        ))}
      </span>
    </div>
  );
}

/** A row that was found shows why. */
function summaryOf(report: Report, item: Item, pattern: RegExp | undefined): string {
  if (!pattern || pattern.test(item.label)) return item.summary;
  if (item.status !== "done" && pattern.test(item.status)) return item.summary;
  const text = searchableText(report, item);
  return pattern.test(text) ? excerptAround(text, pattern) : item.summary;
}
