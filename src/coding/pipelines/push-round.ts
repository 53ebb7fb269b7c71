/** Puts a round's work on top of the pull request's branch. Nothing that is there is ever replaced. */
import { digest } from "../../util/index.ts";
import { authorOf, prepareCommit, type Work } from "./commit.ts";
import { shownDiff } from "./shown-diff.ts";
import type { Round } from "./watch-pull.ts";

/** `commit` is "" on a dry run. */
export interface PushedRound {
  readonly commit: string;
  /** Of the round's own work, without what the base brought. */
  readonly diff: string;
}

/** It can be repeated. It gives `null`, and pushes nothing, if someone else has pushed since the round began. */
export async function pushRound(work: Work, round: Round, signal: AbortSignal): Promise<PushedRound | null> {
  const { job, checkout, base } = work;
  const { repository, inherited, start } = checkout;
  const own = (await checkout.hasChanges()) ? await prepareCommit(work, signal) : undefined;
  const source = own?.source ?? inherited;
  const diff = shownDiff(await repository.diff(inherited, source));
  if (job.options.dryRun) return { commit: "", diff };

  const trailer = `AgentLite-Round: ${digest(round.tip + checkout.head)}`;
  if (!(await repository.hasBranch(round.branch))) return null;
  const now = await repository.fetch(`refs/heads/${round.branch}`, { withHistory: true });
  if (now !== round.tip) {
    const ours = await repository.run([
      "log",
      "-1",
      "--format=%H",
      "--fixed-strings",
      `--grep=${trailer}`,
      `${round.tip}..${now}`,
    ]);
    return ours.trim() ? { commit: ours.trim(), diff } : null;
  }

  const author = own?.author ?? (await authorOf(job));
  let commit = round.tip;
  if (round.isBehind) {
    // The merge holds only what resolves its conflicts, so that the rest can be read as a commit of its own.
    const resolved = await repository.mix(inherited, { source, paths: round.conflicts });
    const resolver = round.conflicts.length > 0 ? "A model resolved its conflicts, through AgentLite.\n\n" : "";
    const message = `Merge branch '${base.branch}' into ${round.branch}\n\n${resolver}${trailer}\n`;
    commit = await repository.commit(await repository.treeOf(resolved), {
      parent: commit,
      merged: start,
      author,
      message,
    });
  }
  const tree = await repository.treeOf(source);
  if (own && tree !== (await repository.treeOf(commit))) {
    commit = await repository.commit(tree, { parent: commit, author, message: `${own.message}\n\n${trailer}\n` });
  }
  await repository.pushOnTop(commit, round.branch);
  return { commit, diff };
}
