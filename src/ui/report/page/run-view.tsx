import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Item, Report } from "../model.ts";
import { GraphPicture } from "./graph-picture.tsx";
import { SearchPattern } from "./marked.tsx";
import { Outcome } from "./outcome.tsx";
import { ancestorsOf } from "./rows.ts";
import { RunHeader } from "./run-header.tsx";
import { patternOf } from "./search.ts";
import { StepDetails, type Streaming } from "./step-details.tsx";
import { Toolbar } from "./toolbar.tsx";
import { Tree } from "./tree.tsx";
import { useOutline } from "./use-outline.ts";

export interface RunViewProps {
  readonly report: Report;
  /** Without one, or with one that the report does not have, the run itself is selected. Its key is "". */
  readonly selectedKey: string | undefined;
  readonly onSelect: (key: string) => void;
  /** Buttons in the header. */
  readonly actions?: ComponentChildren;
  /** In place of the cards that show the commands which answer its waits. */
  readonly waitCards?: ComponentChildren;
  /** Buttons beside the selected step's name. */
  readonly stepActions?: (item: Item) => ComponentChildren;
  readonly streaming?: Streaming | undefined;
  /** One narrow column, however wide its parent is. */
  readonly compact?: boolean;
}

/** A whole run. It fills its parent, and keeps its folds and its place when the report is replaced by a longer one. */
export function RunView(props: RunViewProps): VNode {
  const { report, selectedKey = "", onSelect, actions, waitCards, stepActions, streaming, compact } = props;
  const [query, setQuery] = useState("");
  const [onlyProblems, setOnlyProblems] = useState(false);
  const pattern = useMemo(() => patternOf(query), [query]);
  // A selection that is kept in the address comes back later than the next key may be pressed.
  const [key, setKey] = useState(selectedKey);
  useLayoutEffect(() => setKey(selectedKey), [selectedKey]);
  const outline = useOutline(report, key, { pattern, onlyProblems });
  const { item } = outline.selected;

  const details = useRef<HTMLElement>(null);
  const [timesOpened, setTimesOpened] = useState(0);
  useLayoutEffect(() => details.current?.scrollTo(0, 0), [item.key]);
  useLayoutEffect(() => {
    // In one column, the details are below the tree and may be out of view.
    if (timesOpened > 0) details.current?.querySelector(".step-head")?.scrollIntoView({ block: "nearest" });
  }, [timesOpened]);
  const select = (chosen: string): void => {
    setKey(chosen);
    onSelect(chosen);
  };
  const open = (chosen: string): void => {
    select(chosen);
    setTimesOpened(timesOpened + 1);
  };

  const around = [outline.selected, ...ancestorsOf(outline.selected)].map((row) => row.item);
  const graph = around.find((each) => each.graph)?.graph;
  const node = around.find(({ kind, graph: own }) => kind === "node" || own);
  return (
    <SearchPattern.Provider value={pattern}>
      <div class={compact ? "run-view compact" : "run-view"}>
        <div class="run-layout">
          <RunHeader report={report} actions={actions} isBrief={compact} />
          <div class="run-steps">
            <Outcome report={report} streaming={streaming} waitCards={waitCards} onOpen={open} />
            {graph && (
              <GraphPicture graph={graph} current={node?.kind === "node" ? node.label : undefined} onSelect={select} />
            )}
            <Toolbar
              outline={outline}
              query={query}
              onlyProblems={onlyProblems}
              onQuery={setQuery}
              onOnlyProblems={setOnlyProblems}
              onSelect={select}
            />
            <Tree report={report} outline={outline} streaming={streaming} onSelect={select} onOpen={open} />
          </div>
          <section ref={details} class="run-details" aria-label="Selected step" tabIndex={0}>
            <StepDetails
              key={item.key}
              report={report}
              item={item}
              actions={stepActions?.(item)}
              streaming={streaming}
            />
          </section>
        </div>
      </div>
    </SearchPattern.Provider>
  );
}
