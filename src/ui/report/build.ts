/** Makes a report of a run's records. It reads nothing else, so it also runs in a browser. */
import type { Message, RunDetails, RunRecord, Wait } from "../../index.ts";
import { describeStop, needsPerson } from "../../core/internal.ts";
import { RunFold } from "../../views/internal.ts";
import { taskOf } from "./describe.ts";
import { pathTo, turnsOf } from "./find.ts";
import { buildTree } from "./items.ts";
import type { Item, Report } from "./model.ts";
import { nextCommands } from "./next.ts";
import { firstProblem } from "./problems.ts";

const WHY_IDLE: Readonly<Record<string, string>> = {
  crashed: "Its process died. It can be resumed.",
  queued: "Waits for its turn, or for a worker.",
};

export interface StoredRun {
  readonly run: RunDetails;
  readonly records: readonly RunRecord[];
  /** The conversation that the run started from, unless that has been pruned. */
  readonly history: readonly Message[] | undefined;
  readonly laterHistories?: Report["laterHistories"];
}

export function buildReport(
  { run, records, history, laterHistories }: StoredRun,
  storeFlags: readonly string[] = [],
): Report {
  const { id, status, owner, tenant, session } = run;
  const shown = records.map((each) => (each.type === "run_start" ? { ...each, input: taskOf(each) } : each));
  const root = buildTree(shown, status);
  const fold = RunFold.of(id, records);
  const ending = [run.error, run.reason && describeStop(run.reason), WHY_IDLE[status], ...run.waits.map(describeWait)];
  return {
    id,
    isRecording: false,
    startedAt: run.createdAt,
    ending: ending.filter((line) => typeof line === "string"),
    history: history ?? [],
    laterHistories,
    root,
    run: { status, owner, tenant, session, forkedFrom: fold.start?.forkedFrom },
    waits: run.waits.map((wait) => ({ ...wait, agent: askerOf(root, wait, fold) })),
    firstProblem: firstProblem(root),
    next: nextCommands(run, storeFlags),
  };
}

function describeWait(wait: Wait): string {
  if (wait.kind === "question") return `Waits for an answer: ${wait.question} (${wait.id})`;
  return `Waits for ${wait.kind} ${needsPerson(wait) ? "of " : ""}${wait.name} (${wait.id})`;
}

/** The agent around the wait, or the one that it has last handed off to, in this run or earlier in its session. */
function askerOf(root: Item, wait: Wait, fold: RunFold): string {
  const path = pathTo(root, wait.id);
  const run = path.findLast(({ kind }) => kind === "run") ?? root;
  const turn = turnsOf(run).find((each) => path.includes(each));
  return fold.agentInCharge(run.key, { before: turn?.key }) ?? run.label;
}
