/** Everything that runs are waiting for. */
import type { RunSummary, Wait } from "../../index.ts";
import { needsPerson } from "../../core/internal.ts";
import { isOfTrial } from "../../journal/internal.ts";
import { buildReport } from "../../ui/report/internal.ts";
import type { OtherCall } from "../../runs/internal.ts";
import { RunFold } from "../../views/internal.ts";
import type { App } from "../app.ts";
import { filterOf } from "../run-filter.ts";
import type { Service } from "../service.ts";
import { whyNoModel, whyNotRun } from "./run-pages.ts";

const RUNS_PER_PAGE = 100;

export interface InboxItem {
  readonly run: RunSummary;
  readonly wait: Wait;
  /** The name of the agent or graph that asks. */
  readonly agent: string;
  readonly askedAt: number;
  /** The calls that other runs of its session are waiting in. */
  readonly otherCalls: readonly OtherCall[];
  /** Why an answer is only recorded here, and acted on elsewhere. */
  readonly cannotRun?: string;
  readonly forkedFrom?: string;
}

export interface InboxPage {
  readonly items: readonly InboxItem[];
  /** The runs whose process has died, and that no other has taken up. */
  readonly crashed: readonly RunSummary[];
  /** The `after` of the next page, if there may be one. */
  readonly next?: string;
}

export function addInbox(app: App, service: Service): void {
  app.get("/studio/api/inbox", async ({ req, var: { caller } }) => {
    const { after, owner, tenant, program } = filterOf(caller, req.query());
    const list = (status: RunSummary["status"], from?: string): Promise<RunSummary[]> =>
      service.store.listRuns({ status, owner, tenant, program, after: from, limit: RUNS_PER_PAGE });
    if (after !== undefined) await service.find(caller, after);
    const paused = await list("paused", after);
    // One branch of a run may wait while others still work.
    const crashed = after === undefined ? await list("crashed") : [];
    const others = after === undefined ? [...(await list("running")), ...crashed, ...(await list("queued"))] : [];
    const items: InboxItem[] = [];
    for (const run of [...others, ...paused]) items.push(...(await itemsOf(service, run)));
    // What a person can answer comes before timers and signals.
    items.sort((a, b) => Number(needsPerson(b.wait)) - Number(needsPerson(a.wait)));
    return Response.json({
      items,
      crashed: crashed.filter((run) => !isOfTrial(run)),
      next: paused[RUNS_PER_PAGE - 1]?.id,
    } satisfies InboxPage);
  });
}

async function itemsOf(service: Service, summary: RunSummary): Promise<InboxItem[]> {
  const run = await service.store.getRun(summary.id);
  if (!run || run.waits.length === 0) return [];
  const records = (await service.store.getRecords(run.id)) ?? [];
  const report = buildReport({ run, records, history: undefined });
  const { waits: asked } = RunFold.of(run.id, records);
  const otherCalls = await service.inside.otherCalls(run);
  return run.waits.map((wait) => ({
    run: summary,
    wait,
    agent: report.waits.find((each) => each.id === wait.id)?.agent ?? run.name,
    askedAt: asked.get(wait.id)?.askedAt ?? run.updatedAt,
    otherCalls,
    forkedFrom: report.run?.forkedFrom?.runId,
    cannotRun: whyNotRun(service, run) ?? whyNoModel(service, run),
  }));
}
