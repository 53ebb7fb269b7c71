/** The stored reports, newest first. Those that are chosen for a comparison are in the link, so they outlast paging. */
import type { VNode } from "preact";
import type { ReportsPage, ShownReport } from "../../../server/internal.ts";
import { ScorePlot } from "../../report/page/index.ts";
import { useApi } from "../api.ts";
import { changeQuery, goTo, linkTo, type Query, searchOf } from "../place.ts";
import { Empty, WhenLoaded } from "../states.tsx";
import { ReportFacts } from "./report-facts.tsx";

export function ReportList({ query }: { readonly query: Query }): VNode {
  const { after } = query;
  const loaded = useApi<ReportsPage>(`/studio/api/evals${searchOf({ after })}`, { everyMs: 5000 });
  const { reports = [], next } = loaded.data ?? {};
  const chosen = query.chosen?.split(",") ?? [];
  const toggle = (id: string): void => {
    const ids = chosen.includes(id) ? chosen.filter((each) => each !== id) : [...chosen.slice(-1), id];
    changeQuery({ chosen: ids.join(",") });
  };
  // One that was chosen on another page is taken for newer, as a reader pages toward the older ones.
  const placeOf = (id: string): number => reports.findIndex((report) => report.id === id);
  const compare = (): void => goTo(["evals", ...chosen.toSorted((a, b) => placeOf(b) - placeOf(a))]);
  return (
    <>
      <div class="row heading">
        <h1>Evals</h1>
        {(reports.length > 1 || after) && (
          <>
            <span class="quiet" role="status">
              {chosen.length === 0 ? "Choose two reports" : `${chosen.length} of 2 chosen`}
            </span>
            <button type="button" class="primary" disabled={chosen.length !== 2} onClick={compare}>
              Compare
            </button>
          </>
        )}
      </div>
      <WhenLoaded loaded={loaded}>
        {() =>
          reports.length > 0 ? (
            reports.map((report) => (
              <ReportCard key={report.id} report={report} isChosen={chosen.includes(report.id)} toggle={toggle} />
            ))
          ) : (
            <Empty title="No reports yet">
              Run <code>agentlite eval</code> with this store, or give the store to <code>evaluate</code>, and the
              report appears here.
            </Empty>
          )
        }
      </WhenLoaded>
      <nav class="row" aria-label="Pages">
        {after && (
          <a class="button" href={linkTo(["evals"], { ...query, after: undefined })}>
            Newest
          </a>
        )}
        {next && (
          <a class="button" href={linkTo(["evals"], { ...query, after: next })}>
            Older
          </a>
        )}
      </nav>
    </>
  );
}

interface CardProps {
  readonly report: ShownReport;
  readonly isChosen: boolean;
  readonly toggle: (id: string) => void;
}

function ReportCard({ report, isChosen, toggle }: CardProps): VNode {
  const { id, name, at, scores } = report;
  return (
    <article class="card stack">
      <div class="report-title">
        <input
          type="checkbox"
          aria-label={`Choose ${name} of ${new Date(at).toLocaleString()}`}
          checked={isChosen}
          onChange={() => toggle(id)}
        />
        <div>
          <h2>
            <a href={linkTo(["evals", id])}>{name}</a>
          </h2>
          <ReportFacts report={report} />
        </div>
      </div>
      {scores.length > 0 && <ScorePlot scores={scores} />}
    </article>
  );
}
