import {
  type Decision,
  type RunRecord,
  type RunRecordBody,
  type RunUsage,
  type Store,
  StoreError,
  type WaitRequest,
} from "../../index.ts";
import { describeStop } from "../../core/internal.ts";
import { record } from "../../util/index.ts";
import { NO_USAGE, StoreInside } from "../../runs/internal.ts";
import { parseRecording, type RecordedRun, type RecordedStep } from "../../testing/internal.ts";
import { TURN_STEP, turnStepOf } from "../../views/internal.ts";
import { buildReport } from "./build.ts";
import { buildTree } from "./items.ts";
import type { Report, Status } from "./model.ts";
import { firstProblem } from "./problems.ts";

export async function reportRun(store: Store, id: string, storeFlags?: readonly string[]): Promise<Report> {
  const run = await store.getRun(id);
  if (!run)
    throw new StoreError("run_not_found", `There is no run or recording "${id}". List the runs to see their ids.`);
  const records = (await store.getRecords(id)) ?? [];
  const laterHistories = await new StoreInside(store).historiesAtReturns(id);
  return buildReport({ run, records, history: await store.getStartingHistory(id), laterHistories }, storeFlags);
}

/** A recording has no times, so each record takes one tick. Several runs are shown as nested in one. */
export function reportRecording(text: string, path: string): Report {
  const runs = parseRecording(text, path);
  const only = runs.length === 1 ? runs[0] : undefined;
  const bodies = runs.flatMap((run, index): RunRecordBody[] => {
    const { kind, name, input, steps, decisions, ending } = run;
    const key = `run-${index + 1}`;
    const own = steps.flatMap((step) =>
      recordsOf({ ...step, key: only ? step.key : `${key}/${step.key}` }, decisions?.[step.key]),
    );
    if (only) return own;
    const end: RunRecordBody[] = ending ? [{ type: "nested_end", key, ...ending }] : [];
    return [{ type: "nested_run", key, kind, name, input }, ...own, ...end];
  });
  const opened: RunRecordBody = {
    type: "run_start",
    kind: "recording",
    name: only?.name ?? "recording",
    input: only?.input ?? null,
  };
  const records = [opened, ...bodies].map(
    (body, index): RunRecord => ({ ...body, runId: path, seq: index + 1, at: index }),
  );
  const { steps = [], decisions, ending } = runs.at(-1) ?? {};
  const last = steps.at(-1);
  // Nothing came of its last wait: no decision, and no end to a step around it.
  const isPaused =
    !ending &&
    last?.kind === "wait" &&
    decisions?.[last.key] === undefined &&
    !steps.some(({ key }) => last.key.startsWith(`${key}/`));
  const status = isPaused ? "paused" : (ending?.status ?? statusFromSteps(runs.at(-1)));
  const root = buildTree(isPaused ? records.slice(0, -1) : records, status);
  const why = ending?.error?.message ?? (ending?.reason && describeStop(ending.reason));
  return {
    id: path,
    isRecording: true,
    startedAt: 0,
    ending: why ? [why] : [],
    history: only?.history ?? [],
    root,
    waits: [],
    firstProblem: firstProblem(root),
    next: [],
  };
}

/** An older recording does not say how its run ended, but an agent that is done has ended on a reply that it accepted. */
function statusFromSteps(run: RecordedRun | undefined): Status {
  const last = run?.steps.at(-1);
  if (last?.error) return last.error.code === "reply_unfinished" ? "stopped" : "failed";
  const lastOwn = run?.steps.findLast(({ key }) => turnStepOf(key)?.agent === "");
  if (run?.kind !== "agent" || !lastOwn) return "done";
  const isAccepted =
    lastOwn.kind === "model" || (turnStepOf(lastOwn.key)?.part === TURN_STEP.check && lastOwn.value === true);
  return isAccepted ? "done" : "stopped";
}

function recordsOf(
  { key, kind, name, input, value, error, hooked }: RecordedStep,
  decision: Decision | undefined,
): RunRecordBody[] {
  // These were stored from a wait and from a reply.
  if (kind === "wait")
    return [
      { type: "wait", wait: { ...(record(input) as WaitRequest), id: key } },
      { type: "wait_end", id: key, decision: decision ?? "not recorded" },
    ];
  const usage =
    kind === "model" && !hooked
      ? ({ ...NO_USAGE, ...record(record(value).usage), modelCalls: 1 } as RunUsage)
      : undefined;
  return [
    { type: "step_start", key, kind, name, input, hooked },
    error
      ? { type: "step_end", key, status: "failed", error }
      : { type: "step_end", key, status: "finished", value, usage },
  ];
}
