/** Marks the hits of the search in whatever is drawn inside a run's view. */
import { createContext, type VNode } from "preact";
import { useContext } from "preact/hooks";

/** The hits after these are left unmarked, so that one letter in a long text does not make a huge document. */
const MAX_MARKS = 500;

/** What is searched for, as `patternOf` makes it. */
export const SearchPattern = createContext<RegExp | undefined>(undefined);

export function Marked({ text }: { readonly text: string }): VNode {
  const pattern = useContext(SearchPattern);
  if (!pattern) return <>{text}</>;
  // The pattern has one group, so every second piece is a hit.
  const pieces = text.split(pattern, 2 * MAX_MARKS);
  const rest = text.slice(pieces.join("").length);
  return (
    <>
      {pieces.map((piece, index) => (index % 2 === 1 ? <mark>{piece}</mark> : piece))}
      {rest}
    </>
  );
}
