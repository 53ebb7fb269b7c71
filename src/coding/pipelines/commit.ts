/** Makes the work ready to be committed, as a person's `git commit` would. */
import { AgentLiteError } from "../../index.ts";
import { clipMiddle } from "../../util/index.ts";
import { type Author, gitConfig } from "../../workspace/internal.ts";
import type { Base } from "./base.ts";
import type { Checkout } from "./checkout.ts";
import { forbiddenPaths } from "./run-checks.ts";
import type { Job } from "./job.ts";

const COMMIT = `git reset --quiet --soft "$1" && git add --all &&
git -c user.name="$2" -c user.email="$3" -c commit.gpgSign=false commit --quiet --allow-empty --cleanup=whitespace --message "$4"`;

export interface Work {
  readonly job: Job;
  readonly checkout: Checkout;
  readonly base: Base;
  /** The issue, or else the pull request, that the commit names. */
  readonly issue: number;
  /** It is fit to be posted. */
  readonly title: string;
  readonly isDraft: boolean;
}

export interface Prepared {
  /** A commit with the files to push. */
  readonly source: string;
  readonly message: string;
  readonly author: Author;
}

export async function prepareCommit(work: Work, signal: AbortSignal): Promise<Prepared> {
  const { job, checkout, issue } = work;
  const author = await authorOf(job);
  const { source, message } = await runHooks(work, author, signal);
  await checkout.checkSecrets(checkout.inherited, source);
  return { source, author, message: `${message.trim()}\n\nRefs #${issue}. A model wrote this, through AgentLite.` };
}

/** Hooks may be the model's work, so they run in the sandbox on a throwaway commit. We take its message, and their edits to the changed files. */
async function runHooks(
  { job, checkout, base, title, isDraft }: Work,
  { name, email }: Author,
  signal: AbortSignal,
): Promise<{ source: string; message: string }> {
  const { repository, worktree, start, inherited, head } = checkout;
  const changed = (await repository.changes(inherited, head)).map(({ path }) => path);
  const forbidden = forbiddenPaths(base, changed);
  const paths = changed.filter((path) => !forbidden.includes(path));
  if (paths.length === 0) {
    const next = "Set pipelines.allow_workflow_changes to allow that.";
    throw new AgentLiteError("workflow_change", `The change touches only CI workflows, so nothing was pushed. ${next}`);
  }
  const allowed = await repository.mix(inherited, { source: head, paths });
  if (isDraft && base.settings.drafts_skip_hooks) return { source: allowed, message: title };
  return checkout.at(allowed, async () => {
    const made = await checkout.run(["sh", "-c", COMMIT, "sh", start, name, email, title], { signal, writesGit: true });
    if (made.exitCode !== 0) {
      const said = job.safe(clipMiddle(made.output, 2000));
      throw new AgentLiteError(
        "commit_refused",
        `A commit hook refused the change, so nothing was pushed.${isDraft ? " To have such drafts opened, set pipelines.drafts_skip_hooks." : ""}\n${said}`,
      );
    }
    const logged = await checkout.run(["git", "log", "-1", "--no-show-signature", "--format=%B"], { signal });
    const source = await repository.mix(inherited, { source: await worktree.snapshot(head), paths });
    const isRewritten = logged.exitCode === 0 && logged.output.trim() !== title;
    return { source, message: isRewritten ? job.safeMessage(logged.output) : title };
  });
}

export async function authorOf({ options: { cwd = "." }, secrets }: Job): Promise<Author> {
  const [name = "AgentLite", email = "agentlite@localhost"] = await Promise.all(
    ["user.name", "user.email"].map((key) => gitConfig(key, { cwd, secrets })),
  );
  return { name, email, seconds: Math.floor(Date.now() / 1000) };
}
