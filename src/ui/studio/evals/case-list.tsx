/** A page of a report's cases, with failures first, or the one case that the link names. */
import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { CasesPage, ShownTrial } from "../../../server/internal.ts";
import { CaseRow } from "../../report/page/index.ts";
import { useApi } from "../api.ts";
import { linkTo, type Query, searchOf } from "../place.ts";
import { Empty, WhenLoaded } from "../states.tsx";

export function CaseList({ reportId, query }: { readonly reportId: string; readonly query: Query }): VNode {
  const search = searchOf({ page: query.page, case: query.case });
  const loaded = useApi<CasesPage>(`/studio/api/evals/${encodeURIComponent(reportId)}/cases${search}`);
  const heading = useRef<HTMLHeadingElement>(null);
  // A link to a case or to a page takes the reader, and the keyboard, to the list.
  useEffect(() => {
    if (!search || !loaded.data) return;
    heading.current?.focus();
    heading.current?.scrollIntoView();
  }, [loaded.data]);
  const linkToPage = (page: number): string => linkTo(["evals", reportId], { page: `${page}` });
  return (
    <section class="stack">
      <div class="row heading">
        <h2 ref={heading} tabIndex={-1}>
          Cases
        </h2>
        {query.case ? <a href={linkToPage(1)}>Show all cases</a> : <span class="quiet">Failures come first.</span>}
      </div>
      <WhenLoaded loaded={loaded}>
        {({ cases, page, pages }) => (
          <>
            {cases.length === 0 && <Empty title="This report has no such case" />}
            <div class="cases">
              {cases.map((each) => (
                <CaseRow key={each.id} shown={each} isOpen={each.id === query.case} linkToRun={linkToRun} />
              ))}
            </div>
            {pages > 1 && (
              <nav class="row" aria-label="Pages of cases">
                {page > 1 && (
                  <a class="button" href={linkToPage(page - 1)}>
                    Previous
                  </a>
                )}
                <span class="quiet">
                  Page {page} of {pages}
                </span>
                {page < pages && (
                  <a class="button" href={linkToPage(page + 1)}>
                    Next
                  </a>
                )}
              </nav>
            )}
          </>
        )}
      </WhenLoaded>
    </section>
  );
}

function linkToRun({ runId, name }: ShownTrial): VNode {
  return <a href={linkTo(["run", runId])}>Open the run of {name}</a>;
}
