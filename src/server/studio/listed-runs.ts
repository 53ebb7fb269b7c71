/** Which runs the studio lists, and what it knows of each beyond its summary. */
import type { TrialPage } from "../../evals/internal.ts";
import type { RunSummary, Store } from "../../index.ts";
import { isOfTrial } from "../../journal/internal.ts";
import type { RouteContext } from "../app.ts";
import { filterOf } from "../run-filter.ts";

export interface ListedRun extends RunSummary {
  readonly forkedFrom?: string;
  /** For an eval's report: its name, its size and its scores. */
  readonly report?: string;
  readonly trial?: TrialPage;
}

/** A server that never shows an eval does not load them. */
export const loadEvals = (): Promise<typeof import("../../evals/internal.ts")> => import("../../evals/internal.ts");

/** Trials are folded under their reports, unless their session or their program is asked for. */
export function listedBy({ req, var: { caller } }: RouteContext): ReturnType<typeof filterOf> {
  const filter = filterOf(caller, req.query());
  const namesTrial = isOfTrial({ id: filter.search ?? "", name: "trial" });
  return { ...filter, withoutTrials: (filter.session ?? filter.program) === undefined && !namesTrial };
}

/** The runs, with what evals know of those that are their reports and their trials. */
export async function withEvalFacts(store: Store, runs: readonly RunSummary[]): Promise<readonly ListedRun[]> {
  if (!runs.some(({ session }) => session?.startsWith("eval/"))) return runs;
  const facts = await (await loadEvals()).factsOfRuns(store, runs);
  return runs.map((run) => ({ ...run, ...facts.get(run.id) }));
}
