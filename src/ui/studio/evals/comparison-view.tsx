/** Two reports, compared case by case. */
import type { VNode } from "preact";
import type { ComparisonPage, ShownComparison, ShownReport } from "../../../server/internal.ts";
import { ChangePlot, FigureTable, SomeOf } from "../../report/page/index.ts";
import { useApi } from "../api.ts";
import { linkTo, searchOf } from "../place.ts";
import { WhenLoaded } from "../states.tsx";
import { ReportFacts } from "./report-facts.tsx";

const VERDICTS = {
  better: { badge: "badge done", words: "better" },
  worse: { badge: "badge failed", words: "worse" },
  unclear: { badge: "badge", words: "no clear change" },
} as const;

export function ComparisonView({ beforeId, afterId }: { readonly beforeId: string; readonly afterId: string }): VNode {
  const path = `/studio/api/evals/${encodeURIComponent(beforeId)}/comparison${searchOf({ after: afterId })}`;
  const loaded = useApi<ComparisonPage>(path);
  return (
    <>
      <div class="row heading">
        <h1>Comparison</h1>
        <a class="button" href={linkTo(["evals", afterId, beforeId])}>
          Swap before and after
        </a>
      </div>
      <WhenLoaded loaded={loaded}>
        {({ before, after, scorers, figures }) => (
          <>
            <div class="pair">
              <Side title="Before" report={before} />
              <Side title="After" report={after} />
            </div>
            <Changes scorers={scorers} />
            {scorers.map((each) => (
              <Verdict key={each.scorer} comparison={each} reportId={afterId} />
            ))}
            <FigureTable columns={["Before", "After"]} figures={figures} />
          </>
        )}
      </WhenLoaded>
    </>
  );
}

function Side({ title, report }: { title: string; report: ShownReport }): VNode {
  return (
    <section class="card">
      <h2>
        {title}: <a href={linkTo(["evals", report.id])}>{report.name}</a>
      </h2>
      <ReportFacts report={report} />
    </section>
  );
}

function Changes({ scorers }: Pick<ComparisonPage, "scorers">): VNode | null {
  const changes = scorers.flatMap(({ scorer, verdict, change }) => (change ? { ...change, scorer, verdict } : []));
  if (changes.length === 0) return null;
  return (
    <section class="card stack">
      <h2>Change in points</h2>
      <ChangePlot changes={changes} />
      <p class="quiet">A dot is after minus before. A change is clear when its 95% interval does not cross zero.</p>
    </section>
  );
}

function Verdict({ comparison, reportId }: { comparison: ShownComparison; reportId: string }): VNode {
  const { scorer, verdict, summary } = comparison;
  const directions = (["worse", "better"] as const).filter((direction) => comparison[direction].length > 0);
  return (
    <section class="card stack">
      <div class="row">
        <h2>{scorer}</h2>
        <span class={VERDICTS[verdict].badge}>{VERDICTS[verdict].words}</span>
      </div>
      <p>{summary}</p>
      {directions.map((direction) => (
        <div key={direction}>
          <h3>
            Cases that got {direction} ({comparison[direction].length})
          </h3>
          <SomeOf items={comparison[direction]}>
            {({ id, before, after }) => (
              <li key={id}>
                <a href={linkTo(["evals", reportId], { case: id })}>{id}</a>{" "}
                <span class="quiet">
                  {before} to {after}
                </span>
              </li>
            )}
          </SomeOf>
        </div>
      ))}
    </section>
  );
}
