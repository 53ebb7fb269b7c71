/** The checks that have failed on a commit. A link that a check gives may lead anywhere, so it is never followed. */
import { list, record, text } from "../../util/index.ts";
import { type Api, type Item, unlessHidden } from "./api.ts";

const MAX_CHECKS = 10;

export interface FailedCheck {
  readonly name: string;
  readonly summary: string;
  /** Whole, and only for the forge's own Actions. It is fetched when it is asked for. */
  readonly log: () => Promise<string | undefined>;
}

/** `isHidden` says that the token can read neither the checks nor the runs of Actions. */
export async function failedChecks(api: Api, commit: string): Promise<{ failed: FailedCheck[]; isHidden: boolean }> {
  // A fine-grained token cannot read checks.
  const runs = api.isGitHub ? ((await failedCheckRuns(api, commit)) ?? (await failedJobs(api, commit))) : [];
  return { failed: [...(runs ?? []), ...(await failedStatuses(api, commit))].slice(0, MAX_CHECKS), isHidden: !runs };
}

async function failedCheckRuns(api: Api, ref: string): Promise<FailedCheck[] | undefined> {
  const runs = await unlessHidden(api.list("GET ~/commits/{ref}/check-runs", { ref, filter: "latest" }));
  if (!runs) return undefined;
  // Each run of a workflow is a suite of its own, and two workflows may have jobs of one name.
  const hasNamesakes = new Set(runs.map(({ name }) => name)).size < runs.length;
  const actions = (hasNamesakes && (await actionRuns(api, ref))) || [];
  const workflowOf = (suite: unknown): unknown =>
    actions.find((each) => each.check_suite_id === record(suite).id)?.workflow_id;
  return newest(runs, ({ name, app, check_suite: suite }) => [record(app).slug, workflowOf(suite), name])
    .filter(hasFailed)
    .map(({ id, name, output, app }) => ({
      name: text(name),
      summary: ["title", "summary", "text"].flatMap((field) => text(record(output)[field]) || []).join("\n"),
      // A job of Actions has the id of its check run.
      log: async () => (record(app).slug === "github-actions" ? unlessHidden(api.jobLog(Number(id))) : undefined),
    }));
}

async function failedJobs(api: Api, commit: string): Promise<FailedCheck[] | undefined> {
  const runs = await actionRuns(api, commit);
  if (!runs) return undefined;
  const failed: FailedCheck[] = [];
  for (const run of newest(runs, (each) => [each.workflow_id]).filter(hasFailed)) {
    const jobs = await api.listAny("GET ~/actions/runs/{run}/jobs", { run: run.id });
    for (const { id, name } of jobs.filter(hasFailed))
      failed.push({ name: text(name), summary: "", log: () => unlessHidden(api.jobLog(Number(id))) });
  }
  return failed;
}

function actionRuns(api: Api, commit: string): Promise<Item[] | undefined> {
  return unlessHidden(api.listAny("GET ~/actions/runs", { head_sha: commit }));
}

/** Of each that has run more than once, the last run that was neither skipped nor cancelled. */
function newest<Run extends Item>(runs: readonly Run[], identityOf: (run: Run) => unknown[]): Run[] {
  const counted = runs.filter(({ conclusion }) => conclusion !== "skipped" && conclusion !== "cancelled");
  const inOrder = counted.toSorted((a, b) => Number(a.id) - Number(b.id));
  return [...new Map(inOrder.map((run) => [JSON.stringify(identityOf(run)), run])).values()];
}

function hasFailed({ conclusion }: Item): boolean {
  return conclusion === "failure" || conclusion === "timed_out";
}

async function failedStatuses(api: Api, ref: string): Promise<FailedCheck[]> {
  const combined = await unlessHidden(api.request("GET ~/commits/{ref}/status", { ref, per_page: 100 }, { limit: 50 }));
  return list(combined?.statuses)
    .map(record)
    .filter(({ state, status = state }) => status === "failure" || status === "error")
    .map(({ context, description }) => ({
      name: text(context),
      summary: text(description),
      log: async () => (api.isGitHub ? undefined : giteaLog(api, ref, text(context))),
    }));
}

/** Gitea's Actions name a status "workflow / job (event)". */
async function giteaLog(api: Api, commit: string, context: string): Promise<string | undefined> {
  for (const run of (await unlessHidden(api.listAny("GET ~/actions/runs", { head_sha: commit }))) ?? []) {
    const jobs = await api.listAny("GET ~/actions/runs/{run}/jobs", { run: run.id });
    const job = jobs.find(({ name, conclusion }) => conclusion === "failure" && context.includes(` / ${text(name)} (`));
    if (job) return unlessHidden(api.jobLog(Number(job.id)));
  }
  return undefined;
}
