/** What has gone wrong in a period, by cause, with the most frequent first. */
import type { VNode } from "preact";
import type { ProblemGroup, ProblemsPage } from "../../../server/internal.ts";
import { useApi } from "../api.ts";
import { Choice } from "../choice.tsx";
import { SaveAsCases } from "../evals/save-as-cases.tsx";
import { DateFields, PERIODS, usePeriod } from "../period.tsx";
import { linkTo, type Query, searchOf } from "../place.ts";
import { Empty, WhenLoaded } from "../states.tsx";
import { TextFilter } from "../text-filter.tsx";
import { Time } from "../time.tsx";
import type { ViewProps } from "../views.ts";
import { describeCause } from "./causes.ts";

const USUAL_PERIOD = "last week";

export function ProblemsView({ place, about }: ViewProps): VNode {
  const { tenant, program, since, until, period = USUAL_PERIOD } = place.query;
  const query = { tenant, program, since, until, period };
  const { from = "0", to } = usePeriod(query);
  const loaded = useApi<ProblemsPage>(`/studio/api/problems${searchOf({ tenant, program, from, to })}`);
  return (
    <div class="page stack">
      <div class="row problems-head">
        <h1>Problems</h1>
        <button type="button" onClick={loaded.reload}>
          Count again
        </button>
      </div>
      <div class="filters">
        <Choice
          name="period"
          label="Time"
          choices={PERIODS.filter((each) => each !== USUAL_PERIOD)}
          none={USUAL_PERIOD}
          query={place.query}
        />
        <DateFields query={query} />
        <TextFilter name="program" label="Program" query={query} />
        {about.tenant === undefined && <TextFilter name="tenant" label="Tenant" query={query} />}
      </div>
      <WhenLoaded loaded={loaded}>
        {({ groups, isPartial }) => (
          <>
            {groups.length === 0 && <Empty title="Nothing went wrong in this period" />}
            {isPartial && <p class="notice">There are more runs than could be counted. Choose a shorter period.</p>}
            {groups.map((group) => (
              <Group key={group.cause} group={group} query={query} span={{ from, to }} />
            ))}
          </>
        )}
      </WhenLoaded>
    </div>
  );
}

function Group({ group, query, span }: { group: ProblemGroup; query: Query; span: Query }): VNode {
  const { cause, runs, runsBefore, bars, last } = group;
  const filter = cause === "feedback:bad" ? { feedback: "bad" } : { problem: cause };
  const trend =
    runsBefore === 0
      ? "new"
      : runs === runsBefore
        ? "as before"
        : `${runs > runsBefore ? "up" : "down"} from ${runsBefore}`;
  const most = Math.max(...bars);
  return (
    <article class="card problem">
      <div>
        <h2>
          <a href={linkTo(["runs"], { ...query, ...filter })}>{describeCause(cause)}</a>
        </h2>
        <p class="quiet gist">
          Last <Time at={last.createdAt} />: <a href={linkTo(["run", last.id])}>{last.excerpt ?? last.id}</a>
        </p>
      </div>
      <p>
        <b>{runs === 1 ? "1 run" : `${runs.toLocaleString("en")} runs`}</b>{" "}
        <span class={runs > runsBefore ? "badge failed" : "badge"} title="Beside the period before this one">
          {trend}
        </span>
      </p>
      <svg
        role="img"
        aria-label={`Over the period: ${bars.join(", ")}`}
        viewBox={`0 0 ${bars.length} ${most}`}
        preserveAspectRatio="none"
      >
        {bars.map((count, index) => (
          <rect x={index + 0.1} width={0.8} y={most - count} height={count} />
        ))}
      </svg>
      <SaveAsCases filter={{ tenant: query.tenant, program: query.program, ...span, ...filter }} runs={runs} />
    </article>
  );
}
