/** One report: its scores, what limits them, and its cases. */
import type { VNode } from "preact";
import type { ReportPage } from "../../../server/internal.ts";
import { ScorePlot, SomeOf } from "../../report/page/index.ts";
import { useApi } from "../api.ts";
import { linkTo, type Query } from "../place.ts";
import { WhenLoaded } from "../states.tsx";
import { CaseList } from "./case-list.tsx";
import { ReportFacts } from "./report-facts.tsx";

export function ReportView({ id, query }: { readonly id: string; readonly query: Query }): VNode {
  const loaded = useApi<ReportPage>(`/studio/api/evals/${encodeURIComponent(id)}`);
  return (
    <WhenLoaded loaded={loaded}>
      {({ report, figures, notes, flaky }) => (
        <>
          <div class="row heading">
            <div>
              <h1>{report.name}</h1>
              <ReportFacts report={report} />
            </div>
            <a class="button" href={linkTo(["evals"], { chosen: id })}>
              Compare with…
            </a>
          </div>
          <section class="card stack">
            <h2>Scores</h2>
            {report.scores.length > 0 && <ScorePlot scores={report.scores} />}
            <p class="quiet">
              {report.scores.length > 0
                ? "A dot is a mean, and its line is the 95% interval."
                : "No trial has a score."}
            </p>
          </section>
          {notes.map((note) => (
            <p key={note} class="notice">
              {note}
            </p>
          ))}
          <dl class="figures">
            {figures.map(([name, value]) => (
              <div key={name} class="card">
                <dt class="quiet">{name}</dt>
                <dd>{value}</dd>
              </div>
            ))}
          </dl>
          {flaky.length > 0 && <h2>Flaky cases</h2>}
          {flaky.map(({ scorer, cases }) => (
            <div key={scorer}>
              <p class="quiet">These pass "{scorer}" only in some trials.</p>
              <SomeOf items={cases}>
                {(caseId) => (
                  <li key={caseId}>
                    <a href={linkTo(["evals", id], { case: caseId })}>{caseId}</a>
                  </li>
                )}
              </SomeOf>
            </div>
          ))}
          <CaseList reportId={id} query={query} />
        </>
      )}
    </WhenLoaded>
  );
}
