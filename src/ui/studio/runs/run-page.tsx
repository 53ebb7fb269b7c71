/** One run as it grows, with what a person can do to it. */
import type { VNode } from "preact";
import { ForkNotice } from "../fork/fork-notice.tsx";
import { Waits } from "../inbox/waits.tsx";
import { Steady } from "../steady.tsx";
import type { TrialPage } from "../../../server/internal.ts";
import { Facts, RunView, TrialBadge } from "../../report/page/index.ts";
import { api, useAction, useApi } from "../api.ts";
import { SaveAsCase } from "../evals/save-as-case.tsx";
import { ForkButton } from "../fork/fork-button.tsx";
import { changeQuery, linkTo } from "../place.ts";
import { Empty, Problem, WhenLoaded } from "../states.tsx";
import type { ViewProps } from "../views.ts";
import { type LiveRun, useRun } from "./use-run.ts";

export function RunPage({ place: { path, query }, about }: ViewProps): VNode {
  const [id = ""] = path;
  const loaded = useRun(id);
  const { forkedFrom } = loaded.data?.report.run ?? {};
  if (loaded.error?.status === 404) {
    return (
      <Empty title="There is no such run">
        It may have been pruned or erased. <a href={linkTo(["runs"])}>See all runs</a>
      </Empty>
    );
  }
  return (
    <div class="run-page">
      {forkedFrom && <ForkNotice originalId={forkedFrom.runId} />}
      {loaded.data?.run.name === "trial" && <TrialResult runId={id} />}
      <WhenLoaded loaded={loaded}>
        {(live) => (
          <RunView
            report={live.report}
            streaming={live.streaming}
            selectedKey={query.step}
            onSelect={(step) => changeQuery({ step })}
            actions={<Actions live={live} onChanged={loaded.reload} />}
            waitCards={<Waits runId={id} waits={live.report.waits} onAnswered={loaded.reload} />}
            stepActions={(item) => <ForkButton live={live} item={item} models={about.models} />}
          />
        )}
      </WhenLoaded>
    </div>
  );
}

function Actions({ live, onChanged }: { live: LiveRun; onChanged: () => void }): VNode {
  const { run, report, cannotRun, forks } = live;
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
      <Steady face={`${canResume} ${hasEnded}`}>
        <div class="row">
          {canResume && button("Resume", "resume", "primary")}
          {!hasEnded && button("Cancel", "cancel", "danger")}
        </div>
      </Steady>
      {forks.map((forkId, index) => (
        <a key={forkId} href={linkTo(["compare", forkId])}>
          Fork {index + 1}
        </a>
      ))}
      {report.run?.forkedFrom && <a href={linkTo(["compare", run.id])}>Compare with the original</a>}
      <SaveAsCase runId={run.id} />
      {cannotRun && run.status !== "done" && <p class="quiet">{cannotRun}</p>}
      <Problem error={action.error} />
    </>
  );
}

function TrialResult({ runId }: { runId: string }): VNode | null {
  const { trial } = useApi<{ trial?: TrialPage }>(`/studio/api/runs/${encodeURIComponent(runId)}/trial`).data ?? {};
  if (!trial) return null;
  const { result, reportId, caseId, name, expected, answer, reasons } = trial;
  return (
    <div class={result === "failed" ? "notice failed evals" : "notice evals"}>
      <p>
        <TrialBadge result={result} /> A trial of the case{" "}
        <a href={linkTo(["evals", reportId], { case: caseId })}>{name}</a>
      </p>
      <Facts facts={{ Expected: expected, Answer: answer, Why: reasons.join("\n") || undefined }} />
    </div>
  );
}
