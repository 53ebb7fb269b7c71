/** A fork beside its original, from the first step in which they differ. */
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { Waits } from "../inbox/waits.tsx";
import {
  Badge,
  formatUsage,
  type Item,
  Markdown,
  modelsOf,
  pairSteps,
  StepDetails,
  Value,
} from "../../report/page/index.ts";
import { linkTo } from "../place.ts";
import { type LiveRun, useRun } from "../runs/use-run.ts";
import { Empty, WhenLoaded } from "../states.tsx";
import type { ViewProps } from "../views.ts";
import { ForkNotice } from "./fork-notice.tsx";

const STEPS_AT_A_TIME = 30;

export function CompareView({ place: { path } }: ViewProps): VNode {
  const loaded = useRun(path[0] ?? "");
  return (
    <div class="page compare stack">
      <h1>A fork and its original</h1>
      <WhenLoaded loaded={loaded}>
        {(fork) => {
          const from = fork.report.run?.forkedFrom;
          if (!from)
            return <Empty title="This run is not a fork">Open one of its steps, and choose “Fork here”.</Empty>;
          return <WithOriginal originalId={from.runId} fork={fork} onAnswered={loaded.reload} />;
        }}
      </WhenLoaded>
    </div>
  );
}

interface Props {
  readonly fork: LiveRun;
  readonly onAnswered: () => void;
}

function WithOriginal({ originalId, ...props }: Props & { originalId: string }): VNode {
  return <WhenLoaded loaded={useRun(originalId)}>{(original) => <Both original={original} {...props} />}</WhenLoaded>;
}

function Both({ original, fork, onAnswered }: Props & { original: LiveRun }): VNode {
  const pairs = useMemo(() => pairSteps(original.report.root, fork.report.root), [original.report, fork.report]);
  const [limit, setLimit] = useState(STEPS_AT_A_TIME);
  const first = pairs.findIndex(({ isSame }) => !isSame);
  const [one, other] = [original, fork].map(({ report: { root, ending } }) =>
    JSON.stringify([root.status, root.value, ending]),
  );
  const endAlike = one === other;
  const rest = first === -1 ? [] : pairs.slice(first);
  return (
    <>
      <div class="sides">
        <Summary title="Original" live={original} />
        <Summary title="Fork" live={fork} />
      </div>
      <ForkNotice originalId={original.run.id} />
      <Waits runId={fork.run.id} waits={fork.report.waits} onAnswered={onAnswered} />
      <p class="quiet">
        {first === -1
          ? endAlike
            ? "No step differs."
            : "Their steps are the same, but they end differently."
          : `Steps that are the same before the first difference: ${first}.`}
      </p>
      {rest.slice(0, limit).map(({ key, isSame, ...sides }, index) => (
        <section key={key} class="stack" aria-label={key}>
          <h2 class="row">
            <code>{key}</code>
            <span class={isSame ? "badge" : "badge paused"}>
              {isSame ? "the same" : index === 0 ? "first difference" : "differs"}
            </span>
          </h2>
          {!isSame && (
            <div class="sides">
              <Side title="Original" live={original} item={sides.original} />
              <Side title="Fork" live={fork} item={sides.fork} />
            </div>
          )}
        </section>
      ))}
      {rest.length > limit && (
        <button type="button" onClick={() => setLimit(limit + STEPS_AT_A_TIME)}>
          Show more steps
        </button>
      )}
    </>
  );
}

function Summary({ title, live: { run, report } }: { title: string; live: LiveRun }): VNode {
  const { status, usage, value } = report.root;
  return (
    <section class="side stack" aria-label={title}>
      <h2 class="row">
        <a href={linkTo(["run", run.id])}>{title}</a>
        <Badge status={status} />
      </h2>
      <p class="quiet">{[run.id, ...modelsOf(report.root), formatUsage(usage)].filter(Boolean).join(" · ")}</p>
      {(status === "failed" || status === "stopped") && <p class="notice failed">{report.ending.join(" ")}</p>}
      {typeof value === "string" ? <Markdown text={value} /> : value !== undefined && <Value value={value} />}
    </section>
  );
}

function Side({ title, live, item }: { title: string; live: LiveRun; item: Item | undefined }): VNode {
  return (
    <div class="side">
      <p class="side-name quiet">{title}</p>
      {item ? (
        <StepDetails report={live.report} item={item} streaming={live.streaming} foldsRequest />
      ) : (
        <p class="quiet">It has no such step.</p>
      )}
    </div>
  );
}
