import type { VNode } from "preact";
import { linkTo } from "../place.ts";

export function ForkNotice({ originalId }: { readonly originalId: string }): VNode {
  return (
    <p class="notice fork">
      <b>This is a fork</b> that staff made of <a href={linkTo(["run", originalId])}>the original run</a>. No customer
      has asked for this, and what you approve really happens.
    </p>
  );
}
