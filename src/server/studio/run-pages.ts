/** What the studio shows of many runs, and of one as it grows. */
import type { Message, RunDetails, RunRecord } from "../../index.ts";
import { ourMetadata } from "../../runner/internal.ts";
import type { Activity } from "../../runs/internal.ts";
import type { App } from "../app.ts";
import { runIdOf, seqOf } from "../run-filter.ts";
import type { Service } from "../service.ts";
import { listedBy, type ListedRun, withEvalFacts } from "./listed-runs.ts";

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const SPANS = [MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 4 * HOUR, DAY, 7 * DAY, 30 * DAY];
const MAX_BARS = 60;

export interface RunsPage {
  readonly runs: readonly ListedRun[];
}

export interface ActivityPage {
  readonly spanMs: number;
  /** Every span from the first to the last, also those without runs. */
  readonly spans: readonly Activity[];
}

export interface RunPage {
  readonly run: RunDetails;
  /** Those after the one that was asked for. */
  readonly records: readonly RunRecord[];
  /** Only with the first records. */
  readonly history?: readonly Message[];
  readonly laterHistories: Readonly<Record<number, readonly Message[]>>;
  /** The text of the model call that is under way. */
  readonly draft?: { readonly turn: string; readonly text: string };
  /** Why this server cannot resume or fork the run. */
  readonly cannotRun?: string;
  readonly forks: readonly string[];
}

export function addRunPages(app: App, service: Service): void {
  const { store, inside } = service;

  app.get("/studio/api/runs", async (context) => {
    const filter = listedBy(context);
    if (filter.after !== undefined) await service.find(context.var.caller, filter.after);
    const runs = await withEvalFacts(store, await store.listRuns(filter));
    const listed = runs.map(async (run) =>
      run.isFork ? { ...run, forkedFrom: (await inside.header(run.id)).forkedFrom?.runId } : run,
    );
    return Response.json({ runs: await Promise.all(listed) } satisfies RunsPage);
  });

  app.get("/studio/api/activity", async (context) => {
    const { status, after: _after, limit: _limit, ...filter } = listedBy(context);
    const { from = 0, to = Date.now() } = filter;
    // The store does not know which of its running runs have crashed.
    const isAmongRunning = status === "crashed" || status === "running";
    const stored = isAmongRunning
      ? { ...filter, ids: (await store.listRuns({ ...filter, status })).map(({ id }) => id) }
      : { ...filter, status };
    const byHour = await inside.activity(stored, HOUR);
    const first = byHour[0]?.at ?? to;
    const begin = Math.max(from, first);
    const spanMs =
      SPANS.find((span) => (to - begin) / span < MAX_BARS) ?? Math.ceil((to - begin) / MAX_BARS / DAY) * DAY;
    const found = spanMs < HOUR ? await inside.activity(stored, spanMs) : byHour;
    return Response.json({
      spanMs,
      spans: found.length > 0 ? inSpans(found, { begin, to, spanMs }) : [],
    } satisfies ActivityPage);
  });

  app.get("/studio/api/runs/:id", async (context) => {
    const run = await service.find(context.var.caller, runIdOf(context));
    const after = seqOf(context.req.query("after"));
    const records = (await store.getRecords(run.id, { after })) ?? [];
    const page: RunPage = {
      run,
      records,
      laterHistories: records.some(({ type }) => type === "come_back")
        ? await inside.historiesAtReturns(run.id, after)
        : {},
      history: after === 0 ? await store.getStartingHistory(run.id) : undefined,
      draft: service.feed.draft(run.id),
      cannotRun: whyNotRun(service, run),
      forks: (await inside.forksOf(run.id)).map(({ id }) => id),
    };
    return Response.json(page);
  });
}

export function whyNotRun({ runner, agents }: Service, run: RunDetails): string | undefined {
  if (runner.canRun(run)) return undefined;
  if (Object.keys(agents).length === 0)
    return "The studio has no program, so it cannot run anything. Start it with --module FILE.";
  return `This server does not have the program that began this run, "${run.name}".`;
}

/** A fork goes on only with the model that was chosen for it. */
export function whyNoModel({ models }: Service, run: RunDetails): string | undefined {
  const model = ourMetadata(run)?.forkModel;
  if (typeof model !== "string" || models.has(model)) return undefined;
  return `This server does not have the model of this fork, "${model}".`;
}

function inSpans(
  found: readonly Activity[],
  { begin, to, spanMs }: { begin: number; to: number; spanMs: number },
): Activity[] {
  const start = begin - (begin % spanMs);
  const length = Math.max(1, Math.floor((to - start) / spanMs) + 1);
  const spans = Array.from({ length }, (_, index) => ({
    at: start + index * spanMs,
    runs: 0,
    failed: 0,
    costUsd: 0,
    unpricedRuns: 0,
  }));
  for (const { at, runs, failed, costUsd, unpricedRuns } of found) {
    const span = spans[Math.min(length - 1, Math.max(0, Math.floor((at - start) / spanMs)))]!;
    span.runs += runs;
    span.failed += failed;
    span.costUsd += costUsd;
    span.unpricedRuns += unpricedRuns;
  }
  return spans;
}
