/** What became of a wait, as the store has it. */
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Json } from "../../../index.ts";
import type { AnswerPage } from "../../../server/internal.ts";
import { isRecord } from "../../../util/index.ts";
import { useApi } from "../api.ts";
import { searchOf } from "../place.ts";
import { Untaken } from "../runs/resume-button.tsx";

const REFRESH_MS = 700;
const VERDICTS = {
  approved: "Approved",
  denied: "Denied",
  answered: "Answered",
  over: "It waits no more",
  open: "It still waits",
};
const CALLS = { untaken: "", running: "It is running…", done: "It is done.", failed: "It then failed:" };

export function AnswerRecord({ runId, answer }: { readonly runId: string; readonly answer: AnswerPage }): VNode {
  const { verdict, by, text, edit, call } = answer;
  const kind = call?.status === "failed" ? "failed" : call?.status === "done" || verdict === "answered" ? "done" : "";
  return (
    <div class={`notice answer-record ${kind}`} role="status">
      <p>
        <b>
          {VERDICTS[verdict]}
          {by && ` by ${by}`}
          {edit && ", with changes"}.
        </b>{" "}
        {text} {call && CALLS[call.status]} {call?.error}
      </p>
      {edit && changesOf(edit.asked, edit.given).map((line) => <p class="change">{line}</p>)}
      {call?.status === "untaken" && <Untaken runId={runId} />}
    </div>
  );
}

/** Follows a wait until its call has ended. */
export function LiveAnswer({ runId, waitId }: { readonly runId: string; readonly waitId: string }): VNode {
  const [isOver, setOver] = useState(false);
  const path = `/studio/api/runs/${encodeURIComponent(runId)}/answer${searchOf({ wait: waitId })}`;
  const { data, error } = useApi<AnswerPage>(path, { everyMs: isOver ? undefined : REFRESH_MS });
  const mayChange = data?.verdict === "open" || data?.call?.status === "running" || data?.call?.status === "untaken";
  useEffect(() => setOver(data ? !mayChange : error?.status === 404), [data, error]);
  return data ? <AnswerRecord runId={runId} answer={data} /> : <p class="notice">{error?.message ?? "Loading…"}</p>;
}

function changesOf(asked: Json, given: Json): string[] {
  const shown = (value: unknown): string => JSON.stringify(value) ?? "nothing";
  if (!isRecord(asked) || !isRecord(given)) return [`${shown(asked)} → ${shown(given)}`];
  const changed = Object.keys({ ...asked, ...given }).filter((name) => shown(asked[name]) !== shown(given[name]));
  return changed.map((name) => `${name}: ${shown(asked[name])} → ${shown(given[name])}`);
}
