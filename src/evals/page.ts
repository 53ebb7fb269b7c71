/** An eval as one page that loads nothing, with the runs of its failures. */
import type { Store } from "../index.ts";
import { type Report, reportRun, shellOf } from "../ui/report/internal.ts";
import {
  describeEstimate,
  type Finding,
  findingsOf,
  labelOf,
  notesOf,
  scorersOf,
  type ShowCommand,
} from "./describe.ts";
import type { Estimate, EvalReport } from "./report.ts";
import { failuresOf, type Result } from "./results.ts";
import { summaryOf } from "./stored-reports.ts";
import { figuresOf, rankedCases, type ShownCase, shownCase, type ShownReport, shownReport } from "./studio-pages.ts";

const MAX_FLAKY = 100;
const MAX_RUNS = 100;
const MAX_RUN_BYTES = 10_000_000;

export interface EvalFile {
  readonly report: ShownReport;
  /** For each scorer, a row for each model and each baseline. */
  readonly plots: readonly {
    readonly scorer: string;
    readonly minimum?: number;
    readonly rows: readonly (Estimate & { readonly scorer: string; readonly text: string })[];
  }[];
  /** The rows of the command's table, with a cell for each model. */
  readonly figures: readonly (readonly string[])[];
  readonly models: readonly {
    readonly label: string;
    readonly findings: readonly Finding[];
    readonly notes: readonly string[];
    readonly cases: readonly ShownCase[];
  }[];
  readonly runs: Readonly<Record<string, Report>>;
  /** The command that shows each run which fell short. */
  readonly commands: Readonly<Record<string, string>>;
}

export async function toPage(results: readonly Result[], store: Store, showCommand: ShowCommand): Promise<string> {
  const reports = results.map(({ report }) => report);
  const first = reports[0]!;
  const data: EvalFile = {
    report: {
      ...shownReport("", summaryOf(first)),
      model: undefined,
      isComplete: reports.every((each) => each.isComplete),
    },
    plots: scorersOf(reports).map((scorer) => plotOf(scorer, results)),
    figures: figuresOf(reports),
    models: results.map((result) => ({
      label: labelOf(result.report),
      findings: findingsOf(result, first),
      notes: notesOf(result.report, MAX_FLAKY),
      cases: rankedCases(result.report).map((each) => shownCase(each, result.report)),
    })),
    runs: await failedRuns(reports, store),
    commands: Object.fromEntries(reports.flatMap(failuresOf).map(({ runId }) => [runId, showCommand(runId)])),
  };
  return shellOf("page", { id: "eval", data }).html;
}

function plotOf(scorer: string, results: readonly Result[]): EvalFile["plots"][number] {
  const baselines = [...new Set(results.flatMap(({ baseline }) => baseline ?? []))];
  const labelled = [
    ...results.map(({ report }) => ({ report, label: labelOf(report) })),
    ...baselines.map((report) => ({ report, label: `baseline (${labelOf(report)})` })),
  ];
  const rows = labelled.flatMap(({ report, label }) => {
    const { mean = Number.NaN, low = 0, high = 1 } = report.scores[scorer] ?? {};
    return Number.isNaN(mean) ? [] : { mean, low, high, scorer: label, text: describeEstimate(report.scores[scorer]) };
  });
  return { scorer, rows, minimum: results[0]?.minimums.find((each) => each.scorer === scorer)?.minimum };
}

/** As many as fit. The models take turns, so that each has its share of the room. */
async function failedRuns(reports: readonly EvalReport[], store: Store): Promise<Record<string, Report>> {
  const ranked = reports.flatMap((report) => failuresOf(report).map(({ runId }, rank) => ({ runId, rank })));
  const runs: Record<string, Report> = {};
  let room = MAX_RUN_BYTES;
  for (const { runId } of ranked.sort((a, b) => a.rank - b.rank).slice(0, MAX_RUNS)) {
    const run = await reportRun(store, runId);
    const bytes = Buffer.byteLength(JSON.stringify(run));
    if (bytes > room) continue;
    room -= bytes;
    runs[runId] = run;
  }
  return runs;
}
