/** The run behind a reply. */
import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import { RunView } from "../../report/page/index.ts";
import { changeQuery, linkTo } from "../place.ts";
import { useRun } from "../runs/use-run.ts";
import { Empty, WhenLoaded } from "../states.tsx";

interface Props {
  readonly runId: string | undefined;
  /** When this changes, the run is looked at again at once. */
  readonly status: string | undefined;
  readonly stepKey: string | undefined;
}

export function Steps({ runId, ...rest }: Props): VNode {
  return (
    <section class="chat-steps" aria-label="Steps">
      <header class="chat-head">
        <h2>Steps</h2>
        {runId && <a href={linkTo(["run", runId], { step: rest.stepKey })}>Open the whole run</a>}
      </header>
      {runId ? (
        <RunSteps key={runId} runId={runId} {...rest} />
      ) : (
        <Empty title="No steps yet">Each model call and tool call of a reply appears here.</Empty>
      )}
    </section>
  );
}

function RunSteps({ runId, status, stepKey }: Props & { readonly runId: string }): VNode {
  const run = useRun(runId);
  useEffect(run.reload, [run.reload, status]);
  return (
    <WhenLoaded loaded={run}>
      {({ report, streaming }) => (
        <RunView
          compact
          report={report}
          streaming={streaming}
          selectedKey={stepKey}
          onSelect={(step) => changeQuery({ run: runId, step })}
        />
      )}
    </WhenLoaded>
  );
}
