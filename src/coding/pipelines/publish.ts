import { AgentLiteError, type Context } from "../../index.ts";
import { prepareCommit, type Work } from "./commit.ts";
import { describePull } from "./description.ts";
import type { SentPost } from "./job.ts";
import { shownDiff } from "./shown-diff.ts";
import { RERUN } from "./stage.ts";

/** Both texts are fit to be posted. */
export interface Proposal extends Work {
  /** What changed, and why. */
  readonly lead: string;
  readonly facts: string;
  /** The id of the last comment on the issue that the work has seen. */
  readonly lastComment?: number;
}

interface Pushed {
  readonly commit: string;
  readonly diff: string;
  /** Set if the base has moved since the checks were run. */
  readonly conflicts?: readonly string[];
}

export function branchFor(issue: number): string {
  return `agentlite/issue-${issue}`;
}

export function checkNotBase(branch: string, base: string): void {
  if (branch !== base) return;
  throw new AgentLiteError("branch_not_ours", `${branch} is the base branch, which is never pushed to. Rename it.`);
}

/** Commits the work, and makes it the one commit of the issue's branch. */
export function pushWork(work: Work, context: Context): Promise<Pushed> {
  const { job, checkout, base, issue } = work;
  const { repository, start } = checkout;
  const branch = branchFor(issue);
  checkNotBase(branch, base.branch);
  const push = async ({ signal }: Context): Promise<Pushed> => {
    const { source, ...signed } = await prepareCommit(work, signal);
    const commit = job.options.dryRun ? "" : await repository.push(source, { branch, parent: start, ...signed });
    const diff = shownDiff(await repository.diff(start, source));
    if ((await repository.tipOf(base.branch)) === start) return { commit, diff };
    const moved = await repository.fetch(`refs/heads/${base.branch}`, { withHistory: true });
    return { commit, diff, conflicts: (await repository.merge(source, moved)).conflicts };
  };
  return context.step("push", push, RERUN);
}

/** Pushes the work, and opens or updates its pull request. */
export async function publish(
  proposal: Proposal,
  context: Context,
): Promise<{ post: SentPost; hasConflicts: boolean }> {
  const { job, base, issue, title, lead, isDraft } = proposal;
  const branch = branchFor(issue);
  const { commit, diff, conflicts } = await pushWork(proposal, context);
  const hasConflicts = conflicts !== undefined && conflicts.length > 0;
  const moved = `\`${base.branch}\` has moved since ${base.commit.slice(0, 10)}, on which this was made and checked`;
  const caveat = hasConflicts
    ? `**${moved}, and now conflicts with it** in \`${conflicts.join("`, `")}\`.`
    : `${moved}.`;
  if (conflicts) job.logger.warn(caveat.replaceAll("**", ""));
  const facts = conflicts ? `${job.safe(caveat)}\n\n${proposal.facts}` : proposal.facts;
  const body = describePull({ lead, issue, facts, lastComment: proposal.lastComment });
  const sent = { kind: isDraft ? "draft_pull_request" : "pull_request", title, body, branch, diff } as const;
  const post = await job.send(context, "open", sent, (forge) =>
    forge.openPull({ branch, commit, base: base.branch, title, body, isDraft }),
  );
  return { post, hasConflicts };
}
