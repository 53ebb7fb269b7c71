import type { VNode } from "preact";
import { Marked } from "./marked.tsx";

/** It has the colour of its status, and says `text` if that is given. */
export function Badge({ status, text = status }: { readonly status: string; readonly text?: string }): VNode {
  return (
    <span class={`badge ${status}`}>
      <Marked text={text} />
    </span>
  );
}
