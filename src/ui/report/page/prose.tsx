import type { VNode } from "preact";
import { useContext, useState } from "preact/hooks";
import { Markdown } from "./markdown.tsx";
import { SearchPattern } from "./marked.tsx";
import { Text } from "./value.tsx";

/** A model's text as Markdown, with a switch to the text itself. That is also shown while it has a hit to mark. */
export function Prose({ text }: { readonly text: string }): VNode {
  const [wantsRaw, setWantsRaw] = useState(false);
  const hasHit = useContext(SearchPattern)?.test(text) ?? false;
  const isRaw = wantsRaw || hasHit;
  return (
    <div class="prose">
      {isRaw ? <Text text={text} /> : <Markdown text={text} />}
      <button type="button" aria-pressed={isRaw} disabled={hasHit} onClick={() => setWantsRaw(!wantsRaw)}>
        Raw
      </button>
    </div>
  );
}
