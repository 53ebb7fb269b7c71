/** Means with their intervals, on one axis. Places are percentages of the width, so text keeps its size on a phone. */
import type { VNode } from "preact";

export interface Interval {
  readonly scorer: string;
  readonly mean: number;
  readonly low: number;
  readonly high: number;
  readonly text: string;
  /** It colours the marks. */
  readonly verdict?: string;
}

interface Tick {
  readonly value: number;
  readonly label: string;
}

const SHARES = [0, 0.25, 0.5, 0.75, 1].map((value) => ({ value, label: `${value * 100}%` }));
const REACHES = [0.02, 0.1, 0.2, 0.5, 1];

export function ScorePlot({
  scores,
  minimum,
}: {
  readonly scores: readonly Interval[];
  readonly minimum?: number;
}): VNode {
  return <IntervalPlot intervals={scores} ticks={SHARES} minimum={minimum} />;
}

/** Zero is in the middle, and the axis reaches far enough for the widest interval. */
export function ChangePlot({ changes }: { readonly changes: readonly Interval[] }): VNode {
  const farthest = Math.max(...changes.flatMap(({ low, mean, high }) => [low, mean, high].map(Math.abs)));
  const reach = REACHES.find((each) => each >= farthest) ?? 1;
  const ticks = [-1, -0.5, 0, 0.5, 1].map((part) => ({
    value: part * reach,
    label: `${part > 0 ? "+" : ""}${Math.round(part * reach * 100)}`,
  }));
  return <IntervalPlot intervals={changes} ticks={ticks} />;
}

interface PlotProps {
  readonly intervals: readonly Interval[];
  readonly ticks: readonly Tick[];
  readonly minimum?: number;
}

function IntervalPlot({ intervals, ticks, minimum }: PlotProps): VNode {
  const [from, to] = [ticks[0]!.value, ticks.at(-1)!.value];
  const x = (value: number): string => `${(100 * (value - from)) / (to - from)}%`;
  return (
    <div class="intervals">
      {intervals.map(({ scorer, mean, low, high, text, verdict }) => (
        <div key={scorer} class="interval">
          <b>{scorer}</b>
          <svg class={verdict} aria-hidden="true">
            {ticks.map(({ value }) => (
              <line
                key={value}
                class={value === 0 && from < 0 ? "zero" : "grid"}
                x1={x(value)}
                x2={x(value)}
                y2="100%"
              />
            ))}
            {minimum !== undefined && <line class="minimum" x1={x(minimum)} x2={x(minimum)} y2="100%" />}
            <line class="range" x1={x(low)} x2={x(high)} y1="50%" y2="50%" />
            <circle cx={x(mean)} cy="50%" r="6" />
          </svg>
          <span>{text}</span>
        </div>
      ))}
      <div class="interval" aria-hidden="true">
        <svg class="ticks">
          {ticks.map(({ value, label }) => (
            <text key={value} x={x(value)} y="14">
              {label}
            </text>
          ))}
        </svg>
      </div>
    </div>
  );
}
