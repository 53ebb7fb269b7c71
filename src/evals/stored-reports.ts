/**
 * A report is kept as a run of its own, in the session of its series. The whole report is that run's answer, and a
 * summary is in its first entry, so a list of reports reads none of their trials.
 */
import type { Json, JsonObject, RunSummary, Store } from "../index.ts";
import { record } from "../util/index.ts";
import { END, Graph } from "../graph/index.ts";
import { StoreInside } from "../runs/internal.ts";
import { originsOfCase } from "./origins.ts";
import { parseReport } from "./parse-report.ts";
import type { Estimate, EvalReport, Trial } from "./report.ts";
import { hashOf, type Series } from "./series.ts";

const PROGRAM = "eval-report";
const MAX_REPORTS_SEARCHED = 5;

export interface ReportSummary extends Pick<EvalReport, "name" | "model" | "at" | "repeat" | "isComplete"> {
  readonly cases: number;
  /** Only of the scorers that gave a score. */
  readonly scores: Readonly<Record<string, Estimate>>;
}

export interface ReportList {
  /** Newest first. Each `id` is that of the report's run. */
  readonly reports: readonly (ReportSummary & { readonly id: string })[];
  /** The `after` of the next page, if there is one. */
  readonly next?: string;
}

interface ReportState {
  readonly eval: string;
  readonly report?: Json;
}

/** Does nothing if the series already has a report of the same results. */
export async function keepReport(store: Store, series: Series, report: EvalReport): Promise<void> {
  const runId = `report_${hashOf([series.session, resultsIn(report)])}`;
  const keep = (): Partial<ReportState> => ({ report: asJson(report) });
  const graph = new Graph<ReportState>({ name: PROGRAM, entry: "keep", nodes: { keep }, edges: { keep: END } });
  // No server takes up a run whose `agentlite` names no program that it serves.
  const metadata = { agentlite: { eval: series.fingerprint, summary: asJson(summaryOf(report)) } };
  const origins = (await Promise.all(report.cases.map(({ id }) => originsOfCase(store, id)))).flat();
  await graph.run(
    { eval: report.name },
    { store, runId, session: series.session, metadata, origins, storeState: true },
  );
}

export async function listReports(
  store: Store,
  { after, limit }: { after?: string; limit: number },
): Promise<ReportList> {
  const runs = await store.listRuns({ program: PROGRAM, status: "done", after, limit: limit + 1 });
  const reports: ReportList["reports"][number][] = [];
  for (const run of runs.slice(0, limit)) {
    const summary = await readSummary(store, run);
    if (summary) reports.push({ ...summary, id: run.id });
  }
  return { reports, next: runs.length > limit ? runs[limit - 1]?.id : undefined };
}

/** Gives nothing if the store has no such run, or if that run is not a report. */
export async function readReport(store: Store, runId: string): Promise<EvalReport | undefined> {
  const run = await store.getRun(runId);
  const { report } = record(run?.answer);
  return run?.name === PROGRAM && report ? parseReport(report, `Run ${runId}`) : undefined;
}

export interface ReportedTrial {
  /** That of the report's run. */
  readonly id: string;
  readonly report: EvalReport;
  readonly trial: Trial;
}

/** The trials of a series by their runs' ids, each with the newest report that has it. */
export async function reportedTrials(store: Store, session: string | undefined): Promise<Map<string, ReportedTrial>> {
  const trials = new Map<string, ReportedTrial>();
  const runs = session ? await store.listRuns({ session, program: PROGRAM, limit: MAX_REPORTS_SEARCHED }) : [];
  for (const { id } of runs.toReversed()) {
    const report = await readReport(store, id);
    if (report) for (const trial of report.trials) trials.set(trial.runId, { id, report, trial });
  }
  return trials;
}

/** What a list shows of a report, without reading its trials. Any other run gives nothing. */
export async function readSummary(store: Store, { id, name }: RunSummary): Promise<ReportSummary | undefined> {
  if (name !== PROGRAM) return undefined;
  // Only `keepReport` writes this field.
  return record((await new StoreInside(store).header(id)).options).summary as ReportSummary | undefined;
}

export function summaryOf({ name, model, at, repeat, isComplete, cases, scores }: EvalReport): ReportSummary {
  const scored = Object.entries(scores).filter(([, { mean }]) => !Number.isNaN(mean));
  const estimates = scored.map(([scorer, { mean, low, high }]) => [scorer, { mean, low, high }]);
  return { name, model, at, repeat, isComplete, cases: cases.length, scores: Object.fromEntries(estimates) };
}

/** It leaves out what differs each time that an eval is run, such as the time and which trials were reused. */
function resultsIn({ name, cases, trials, scores }: EvalReport): unknown {
  const results = trials.map((trial) => [trial.runId, trial.status, trial.problem, trial.scores]);
  return [name, Object.keys(scores), cases.map(({ digest }) => digest), results];
}

/** A figure with nothing to go by is NaN, which becomes null. */
function asJson(value: object): JsonObject {
  return JSON.parse(JSON.stringify(value));
}
