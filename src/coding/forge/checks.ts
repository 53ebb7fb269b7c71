/** The checks that have failed on a commit. A link that a check gives may lead anywhere, so it is never followed. */
import { list, record, text } from "../../util/index.ts";
import { type Api, unlessHidden } from "./api.ts";

const MAX_CHECKS = 10;

export interface FailedCheck {
  readonly name: string;
  readonly summary: string;
  /** Whole, and only for the forge's own Actions. It is fetched when it is asked for. */
  readonly log: () => Promise<string | undefined>;
}

export async function failedChecks(api: Api, commit: string): Promise<FailedCheck[]> {
  const runs = api.isGitHub ? await failedCheckRuns(api, commit) : [];
  return [...runs, ...(await failedStatuses(api, commit))].slice(0, MAX_CHECKS);
}

async function failedCheckRuns(api: Api, ref: string): Promise<FailedCheck[]> {
  const runs = (await unlessHidden(api.list("GET ~/commits/{ref}/check-runs", { ref, filter: "latest" }))) ?? [];
  return runs
    .filter(({ conclusion }) => conclusion === "failure" || conclusion === "timed_out")
    .map(({ id, name, output, app }) => ({
      name: text(name),
      summary: ["title", "summary", "text"].flatMap((field) => text(record(output)[field]) || []).join("\n"),
      // A job of Actions has the id of its check run.
      log: async () => (record(app).slug === "github-actions" ? unlessHidden(api.jobLog(Number(id))) : undefined),
    }));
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
