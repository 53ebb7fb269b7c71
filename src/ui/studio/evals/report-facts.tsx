import type { VNode } from "preact";
import type { ShownReport } from "../../../server/internal.ts";
import { Time } from "../time.tsx";

/** One line that tells a report from the others of its eval. */
export function ReportFacts({ report: { model, size, at, isComplete } }: { readonly report: ShownReport }): VNode {
  return (
    <p class="quiet">
      {model && `${model} · `}
      {size} · <Time at={at} /> {!isComplete && <span class="badge stopped">incomplete</span>}
    </p>
  );
}
