import type { ComponentChildren, VNode } from "preact";
import { useContext, useMemo, useState } from "preact/hooks";
import { SearchPattern } from "./marked.tsx";
import { wordsIn } from "./search.ts";

interface FoldProps {
  readonly title: string;
  /** What it shows. It opens by itself if the search has a hit there. */
  readonly holds: unknown;
  readonly children: ComponentChildren;
}

/** Its children are drawn only while it is open. */
export function Fold({ title, holds, children }: FoldProps): VNode {
  const pattern = useContext(SearchPattern);
  const hasHit = useMemo(() => pattern?.test(wordsIn(holds)) ?? false, [pattern, holds]);
  const [choice, setChoice] = useState<boolean | undefined>(undefined);
  const isOpen = choice ?? hasHit;
  const toggle = (event: Event): void => {
    event.preventDefault();
    setChoice(!isOpen);
  };
  return (
    <details class="step-fold" open={isOpen}>
      <summary onClick={toggle}>{title}</summary>
      {isOpen && <div class="stack">{children}</div>}
    </details>
  );
}
