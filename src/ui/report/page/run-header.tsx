import type { ComponentChildren, VNode } from "preact";
import { formatDuration, formatUsage, type Report } from "../model.ts";
import { Badge } from "./badge.tsx";
import { Marked } from "./marked.tsx";
import { count, formatTime } from "./words.ts";

export function RunHeader({
  report,
  actions,
  isBrief = false,
}: {
  readonly report: Report;
  readonly actions: ComponentChildren;
  /** It leaves out the ids, which are long. */
  readonly isBrief?: boolean;
}): VNode {
  const { id, root, run, isRecording, startedAt } = report;
  const facts = [
    !isBrief && id,
    !isRecording && formatTime(startedAt),
    !isRecording && formatDuration(root.end),
    root.usage && count(root.usage.modelCalls, "model call"),
    formatUsage(root.usage),
    run?.tenant && `tenant ${run.tenant}`,
    run?.owner && `owner ${run.owner}`,
    !isBrief && run?.session && `session ${run.session}`,
    run?.forkedFrom && `forked from ${run.forkedFrom.runId}`,
  ];
  return (
    <div class="run-header">
      <div class="row">
        <h1>
          <Marked text={root.label} />
        </h1>
        <Badge status={root.status} />
        {run?.forkedFrom && <Badge status="fork" />}
        {isRecording && <Badge status="recording" />}
        <div class="run-actions row">{actions}</div>
      </div>
      <p class="quiet">
        <Marked text={facts.filter(Boolean).join(" · ")} />
      </p>
    </div>
  );
}
