/** Runs, failures and cost over time, as two bar charts on one axis of time. */
import type { VNode } from "preact";
import type { ActivityPage } from "../../../server/internal.ts";

type Span = ActivityPage["spans"][number];

const count = (value: number): string => value.toLocaleString("en");
const dollars = (value: number): string => `$${value.toFixed(value >= 1 || value === 0 ? 2 : 4)}`;

export function ActivityPlots({ activity }: { readonly activity: ActivityPage }): VNode {
  const sum = (field: keyof Span): number => activity.spans.reduce((total, span) => total + span[field], 0);
  const cost = sum("costUsd");
  return (
    <div class="plots">
      <Plot
        activity={activity}
        title={`${count(sum("runs"))} ${sum("runs") === 1 ? "run" : "runs"}, ${count(sum("failed"))} failed`}
        fields={["runs", "failed"]}
        format={count}
      />
      <Plot
        activity={activity}
        title={cost > 0 ? `${sum("unpricedRuns") > 0 ? "At least " : ""}${dollars(cost)} spent` : "No known cost"}
        fields={["costUsd"]}
        format={dollars}
      />
    </div>
  );
}

interface PlotProps {
  readonly activity: ActivityPage;
  readonly title: string;
  /** The first is the whole bar, and any other a part of it. */
  readonly fields: readonly (keyof Span)[];
  readonly format: (value: number) => string;
}

function Plot({ activity: { spans, spanMs }, title, fields, format }: PlotProps): VNode {
  const most = Math.max(...spans.map((span) => span[fields[0]!]));
  const style: Intl.DateTimeFormatOptions =
    spanMs >= 86_400_000 ? { dateStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" };
  const when = (span: Span | undefined): string => new Date(span?.at ?? 0).toLocaleString("en", style);
  // A bar that is not zero is always high enough to see.
  const heightOf = (value: number): number => (value > 0 ? Math.max(3, (100 * value) / most) : 0);
  return (
    <figure class="card">
      <figcaption>
        <b>{title}</b>
        {most > 0 && <span class="quiet">highest bar {format(most)}</span>}
      </figcaption>
      <svg
        role="img"
        aria-label={`${title}, from ${when(spans[0])}`}
        viewBox={`0 0 ${spans.length} 100`}
        preserveAspectRatio="none"
      >
        {spans.map((span, index) => (
          <g key={span.at}>
            <title>{`${when(span)}: ${count(span.runs)} runs, ${count(span.failed)} failed, ${span.unpricedRuns > 0 ? "at least " : ""}${dollars(span.costUsd)}`}</title>
            {fields.map((field) => (
              <rect
                key={field}
                class={field}
                x={index + 0.1}
                width={0.8}
                y={100 - heightOf(span[field])}
                height={heightOf(span[field])}
              />
            ))}
          </g>
        ))}
      </svg>
      <div class="axis quiet">
        <span>{when(spans[0])}</span>
        <span>{when(spans.at(-1))}</span>
      </div>
    </figure>
  );
}
