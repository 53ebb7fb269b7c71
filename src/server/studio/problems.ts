/** What has gone wrong in a period, grouped by its cause. */
import type { RunSummary } from "../../index.ts";
import type { App } from "../app.ts";
import { filterOf } from "../run-filter.ts";
import type { Service } from "../service.ts";

const BARS = 24;
const MAX_RUNS = 20_000;
const DAY_MS = 86_400_000;

export interface ProblemGroup {
  /** One of a run's `problems`, or "feedback:bad". */
  readonly cause: string;
  readonly runs: number;
  /** In the period of the same length before this one. */
  readonly runsBefore: number;
  /** The runs in each of equal parts of the period. */
  readonly bars: readonly number[];
  readonly last: Pick<RunSummary, "id" | "excerpt" | "createdAt">;
}

export interface ProblemsPage {
  readonly groups: readonly ProblemGroup[];
  /** There are more runs than were counted. */
  readonly isPartial: boolean;
}

export function addProblems(app: App, { store }: Service): void {
  app.get("/studio/api/problems", async ({ req, var: { caller } }) => {
    const { tenant, program, to = Date.now() + 1, from = to - DAY_MS } = filterOf(caller, req.query());
    const lengthMs = Math.max(1, to - from);
    const filter = { tenant, program, from: Math.max(0, from - lengthMs), to, withoutTrials: true, limit: MAX_RUNS };
    const troubled = await store.listRuns({ ...filter, problem: "any" });
    const rated = await store.listRuns({ ...filter, feedback: "bad" });

    const byCause = new Map<string, RunSummary[]>([["feedback:bad", rated]]);
    for (const run of troubled) {
      for (const cause of run.problems ?? []) {
        if (!byCause.has(cause)) byCause.set(cause, []);
        byCause.get(cause)?.push(run);
      }
    }
    const groups = [...byCause].flatMap(([cause, all]): ProblemGroup[] => {
      const runs = all.filter(({ createdAt }) => createdAt >= from);
      const bars = Array.from({ length: BARS }, () => 0);
      for (const { createdAt } of runs) bars[Math.floor(((createdAt - from) * BARS) / lengthMs)]! += 1;
      if (!runs[0]) return [];
      const { id, excerpt, createdAt } = runs[0];
      return [
        { cause, runs: runs.length, runsBefore: all.length - runs.length, bars, last: { id, excerpt, createdAt } },
      ];
    });
    const isPartial = Math.max(troubled.length, rated.length) >= MAX_RUNS;
    return Response.json({ groups: groups.toSorted((a, b) => b.runs - a.runs), isPartial } satisfies ProblemsPage);
  });
}
