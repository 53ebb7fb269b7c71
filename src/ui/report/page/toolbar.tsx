import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Outline } from "./use-outline.ts";

interface ToolbarProps {
  readonly outline: Outline;
  readonly query: string;
  readonly onlyProblems: boolean;
  readonly onQuery: (query: string) => void;
  readonly onOnlyProblems: (isOn: boolean) => void;
  readonly onSelect: (key: string) => void;
}

/** The search, the filter and the folds. `/` goes to the search, and Enter there to the next hit. */
export function Toolbar({ outline, query, onlyProblems, onQuery, onOnlyProblems, onSelect }: ToolbarProps): VNode {
  const { matches, selected, folded, foldAll, unfoldAll } = outline;
  const search = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    const focusSearch = (event: KeyboardEvent): void => {
      const isTyping = event.target instanceof Element && event.target.matches("input, textarea, select");
      if (event.key !== "/" || isTyping) return;
      event.preventDefault();
      search.current?.focus();
    };
    addEventListener("keydown", focusSearch);
    return () => removeEventListener("keydown", focusSearch);
  }, []);
  const goToHit = ({ key, shiftKey }: KeyboardEvent): void => {
    if (key !== "Enter" || !matches) return;
    const at = matches.indexOf(selected);
    const hit = shiftKey ? matches.at(Math.max(at, 0) - 1) : matches[(at + 1) % matches.length];
    if (hit) onSelect(hit.item.key);
  };
  return (
    <div class="run-toolbar row">
      <input
        ref={search}
        type="search"
        aria-label="Search the steps"
        placeholder="Search ( / )"
        value={query}
        onInput={(event) => onQuery(event.currentTarget.value)}
        onKeyDown={goToHit}
      />
      <span class="quiet" role="status">
        {matches && `${matches.length.toLocaleString("en")} found`}
      </span>
      <label>
        <input
          type="checkbox"
          checked={onlyProblems}
          onChange={(event) => onOnlyProblems(event.currentTarget.checked)}
        />
        Problems
      </label>
      <button type="button" onClick={folded.size > 0 ? unfoldAll : foldAll}>
        {folded.size > 0 ? "Expand" : "Collapse"}
      </button>
    </div>
  );
}
