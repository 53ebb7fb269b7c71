import type { VNode } from "preact";
import { useState } from "preact/hooks";

const AT_FIRST = 20;
const AT_A_TIME = 200;

/** A list that may be long, of which the reader asks for more. */
export function SomeOf<T>({ items, children }: { items: readonly T[]; children: (item: T) => VNode }): VNode {
  const [count, setCount] = useState(AT_FIRST);
  return (
    <ul class="some-of">
      {items.slice(0, count).map(children)}
      {items.length > count && (
        <li>
          <button type="button" onClick={() => setCount(count + AT_A_TIME)}>
            Show more ({items.length - count} left)
          </button>
        </li>
      )}
    </ul>
  );
}
