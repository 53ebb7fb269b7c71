/** The list of runs, with its filters. They are in the link, so a filtered list can be shared. */
import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import { Choice } from "../choice.tsx";
import { DateFields, PERIODS, usePeriod } from "../period.tsx";
import { RunTable } from "./run-table.tsx";
import type { ActivityPage, RunsPage } from "../../../server/internal.ts";
import { useApi } from "../api.ts";
import { linkTo, searchOf } from "../place.ts";
import { Empty, WhenLoaded } from "../states.tsx";
import { TextFilter } from "../text-filter.tsx";
import type { ViewProps } from "../views.ts";
import { ActivityPlots } from "./activity-plots.tsx";

const PAGE_SIZE = 50;
const STATUSES = ["running", "paused", "queued", "done", "failed", "stopped", "crashed"];
const PROBLEMS = ["any", "tool", "provider", "guard", "limit", "error"];

export function RunsView({ place: { query }, about }: ViewProps): VNode {
  const { status, program, tenant, owner, session, feedback, problem, search, after } = query;
  const filter = { status, program, tenant, owner, session, feedback, problem, search, ...usePeriod(query) };
  const isFiltered = Object.values(filter).some(Boolean);
  // A filter that few runs pass has the store look at all of them.
  const runs = useApi<RunsPage>(`/studio/api/runs${searchOf({ ...filter, after, limit: `${PAGE_SIZE}` })}`, {
    everyMs: search ? 5000 : 1500,
  });
  const activity = useApi<ActivityPage>(`/studio/api/activity${searchOf(filter)}`, { everyMs: 15_000 });
  // The plots count the runs of the list, so they are loaded again when that changes.
  useEffect(activity.reload, [runs.data?.runs.map((run) => run.id + run.status).join()]);
  return (
    <div class="page stack">
      <h1>Runs</h1>
      <form class="filters" role="search" onSubmit={(event) => event.preventDefault()}>
        <TextFilter name="search" label="Search" hint="Text or id" query={query} />
        <Choice name="status" label="Status" choices={STATUSES} query={query} />
        <Choice name="period" label="Time" choices={PERIODS} query={query} />
        <DateFields query={query} />
        <Choice name="problem" label="Problem" choices={PROBLEMS} none="either" query={query} />
        <Choice name="feedback" label="Feedback" choices={["bad", "good"]} query={query} />
        <TextFilter name="program" label="Program" query={query} />
        {about.tenant === undefined && <TextFilter name="tenant" label="Tenant" query={query} />}
        <TextFilter name="owner" label="Owner" query={query} />
        <TextFilter name="session" label="Session" query={query} />
      </form>
      <div class="plots-place">
        {activity.data && activity.data.spans.length > 0 && <ActivityPlots activity={activity.data} />}
      </div>
      <WhenLoaded loaded={runs}>
        {({ runs: list }) =>
          list.length > 0 ? (
            <RunTable key={searchOf({ ...filter, after })} runs={list} />
          ) : isFiltered || after ? (
            <Empty title="No run matches">
              <a href={linkTo(["runs"])}>Clear the filters</a>
            </Empty>
          ) : (
            <Empty title="No runs yet">Each run that uses this store appears here as it begins.</Empty>
          )
        }
      </WhenLoaded>
      <nav class="row" aria-label="Pages">
        {after && (
          <a class="button" href={linkTo(["runs"], { ...query, after: undefined })}>
            Newest
          </a>
        )}
        {runs.data?.runs.length === PAGE_SIZE && (
          <a class="button" href={linkTo(["runs"], { ...query, after: runs.data.runs.at(-1)?.id })}>
            Older
          </a>
        )}
      </nav>
    </div>
  );
}
