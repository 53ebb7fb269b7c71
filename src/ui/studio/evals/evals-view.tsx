/** The links are `#/evals` for the list, `#/evals/ID` for a report, and `#/evals/BEFORE/AFTER` for a comparison. */
import type { VNode } from "preact";
import type { ViewProps } from "../views.ts";
import { ComparisonView } from "./comparison-view.tsx";
import { ReportList } from "./report-list.tsx";
import { ReportView } from "./report-view.tsx";
import { linkTo } from "../place.ts";

export function EvalsView({ place: { path, query } }: ViewProps): VNode {
  const [first, second] = path;
  return (
    <div class="page stack evals">
      {first && (
        <a class="back" href={linkTo(["evals"])}>
          All reports
        </a>
      )}
      {!first && <ReportList query={query} />}
      {first && !second && <ReportView id={first} query={query} />}
      {first && second && <ComparisonView beforeId={first} afterId={second} />}
    </div>
  );
}
