/** One run as it grows, with what a person can do to it. */
import type { VNode } from "preact";
import { RunView } from "../../report/page/index.ts";
import { api, useAction } from "../api.ts";
import { SaveAsCase } from "../evals/save-as-case.tsx";
import { ForkButton } from "../fork/fork-button.tsx";
import { AnswerForm, useLateNotice } from "../inbox/answer-form.tsx";
import { changeQuery, linkTo } from "../place.ts";
import { Empty, Problem, WhenLoaded } from "../states.tsx";
import type { ViewProps } from "../views.ts";
import { type LiveRun, useRun } from "./use-run.ts";

export function RunPage({ place: { path, query }, about }: ViewProps): VNode {
  const [id = ""] = path;
  const loaded = useRun(id);
  const { notice, onAnswered } = useLateNotice(loaded.reload);
  if (loaded.error?.status === 404) {
    return (
      <Empty title="There is no such run">
        It may have been pruned or erased. <a href={linkTo(["runs"])}>See all runs</a>
      </Empty>
    );
  }
  return (
    <div class="run-page">
      {notice}
      <WhenLoaded loaded={loaded}>
        {(live) => (
          <RunView
            report={live.report}
            streaming={live.streaming}
            selectedKey={query.step}
            onSelect={(step) => changeQuery({ step })}
            actions={<Actions live={live} onChanged={loaded.reload} />}
            renderWait={(wait) => <AnswerForm runId={id} wait={wait} onAnswered={onAnswered} />}
            stepActions={(item) => <ForkButton live={live} item={item} models={about.models} />}
          />
        )}
      </WhenLoaded>
    </div>
  );
}

function Actions({ live, onChanged }: { live: LiveRun; onChanged: () => void }): VNode {
  const { run, report, cannotRun } = live;
  const action = useAction();
  const button = (label: string, route: string, kind: string): VNode => (
    <button
      type="button"
      class={kind}
      disabled={action.isBusy || cannotRun !== undefined}
      onClick={() =>
        action.run(() => api(`/runs/${encodeURIComponent(run.id)}/${route}`, { body: {} }).finally(onChanged))
      }
    >
      {label}
    </button>
  );
  const hasEnded = run.status === "done" || run.status === "failed" || run.status === "stopped";
  const isAtRest = run.status === "paused" && run.waits.length === 0;
  const canResume = isAtRest || run.status === "failed" || run.status === "stopped" || run.status === "crashed";
  return (
    <>
      {canResume && button("Resume", "resume", "primary")}
      {!hasEnded && button("Cancel", "cancel", "danger")}
      {report.run?.forkedFrom && <a href={linkTo(["compare", run.id])}>Compare with the original</a>}
      <SaveAsCase runId={run.id} />
      {cannotRun && run.status !== "done" && <p class="quiet">{cannotRun}</p>}
      <Problem error={action.error} />
    </>
  );
}
