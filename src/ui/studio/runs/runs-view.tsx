/** The list of runs, with its filters. They are in the link, so a filtered list can be shared. */
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { RunSummary } from "../../../index.ts";
import { Badge, formatDuration } from "../../report/page/index.ts";
import type { ActivityPage, RunsPage } from "../../../server/internal.ts";
import { useApi } from "../api.ts";
import { changeQuery, linkTo, type Query, searchOf } from "../place.ts";
import { Empty, WhenLoaded } from "../states.tsx";
import { TextFilter } from "../text-filter.tsx";
import { Time } from "../time.tsx";
import type { ViewProps } from "../views.ts";
import { ActivityPlots } from "./activity-plots.tsx";

const PAGE_SIZE = 50;
const STATUSES = ["running", "paused", "queued", "done", "failed", "stopped", "crashed"];
const PERIODS: Readonly<Record<string, number>> = {
  "last hour": 1,
  "last day": 24,
  "last week": 168,
  "last 30 days": 720,
};

export function RunsView({ place: { query }, about }: ViewProps): VNode {
  const { status, program, tenant, owner, session, feedback, search, period = "", after } = query;
  const from = useMemo(
    () => (Object.hasOwn(PERIODS, period) ? `${Date.now() - PERIODS[period]! * 3_600_000}` : undefined),
    [period],
  );
  const filter = { status, program, tenant, owner, session, feedback, search, from };
  const isFiltered = Object.values(filter).some(Boolean);
  // A filter that few runs pass has the store look at all of them.
  const runs = useApi<RunsPage>(`/runs${searchOf({ ...filter, after, limit: `${PAGE_SIZE}` })}`, {
    everyMs: search ? 5000 : 1500,
  });
  const activity = useApi<ActivityPage>(`/studio/api/activity${searchOf(filter)}`, { everyMs: 15_000 });
  return (
    <div class="page stack">
      <h1>Runs</h1>
      <form class="filters" role="search" onSubmit={(event) => event.preventDefault()}>
        <TextFilter name="search" label="Search" hint="Text or id" query={query} />
        <Choice name="status" label="Status" choices={STATUSES} query={query} />
        <Choice name="period" label="Time" choices={Object.keys(PERIODS)} query={query} />
        <Choice name="feedback" label="Feedback" choices={["bad", "good"]} query={query} />
        <TextFilter name="program" label="Program" query={query} />
        {about.tenant === undefined && <TextFilter name="tenant" label="Tenant" query={query} />}
        <TextFilter name="owner" label="Owner" query={query} />
        <TextFilter name="session" label="Session" query={query} />
      </form>
      {activity.data && activity.data.spans.length > 0 && <ActivityPlots activity={activity.data} />}
      <WhenLoaded loaded={runs}>
        {({ runs: list }) =>
          list.length > 0 ? (
            <RunTable runs={list} />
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

interface FilterProps {
  readonly name: string;
  readonly label: string;
  readonly query: Query;
}

function Choice({ name, label, choices, query }: FilterProps & { choices: readonly string[] }): VNode {
  return (
    <label>
      {label}
      <select
        value={query[name] ?? ""}
        onChange={({ currentTarget }) => changeQuery({ [name]: currentTarget.value, after: undefined })}
      >
        <option value="">any</option>
        {choices.map((choice) => (
          <option key={choice}>{choice}</option>
        ))}
      </select>
    </label>
  );
}

function RunTable({ runs }: { runs: readonly RunSummary[] }): VNode {
  return (
    <table class="runs">
      <thead>
        <tr>
          <th>Status</th>
          <th>Run</th>
          <th>Program</th>
          <th>Owner</th>
          <th>Began</th>
          <th>Lasted</th>
        </tr>
      </thead>
      <tbody>
        {runs.map(({ id, kind, isFork, status, name, excerpt, owner, tenant, feedback, createdAt, updatedAt }) => (
          <tr key={id}>
            <td>
              <Badge status={status} /> {isFork && <span class="badge">fork</span>}{" "}
              {feedback && <span class={feedback === "bad" ? "badge failed" : "badge"}>rated {feedback}</span>}
            </td>
            <td>
              <a href={linkTo(["run", id])} title={id}>
                {kind === "joined" ? "A message that steered another run" : (excerpt ?? id)}
              </a>
            </td>
            <td>
              <a class="quiet" href={linkTo(["runs"], { program: name })}>
                {name}
              </a>
            </td>
            <td>
              {(owner ?? tenant) && (
                <a class="quiet" href={linkTo(["runs"], { tenant, owner })}>
                  {[owner, tenant].filter(Boolean).join(" · ")}
                </a>
              )}
            </td>
            <td class="quiet">
              <Time at={createdAt} />
            </td>
            <td class="quiet">
              {["done", "failed", "stopped"].includes(status) && formatDuration(updatedAt - createdAt)}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
