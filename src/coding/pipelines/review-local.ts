/** Reviews what a clone has that its base lacks, committed or not. It needs no forge, and posts nothing. */
import { type ChatProvider, ConfigError } from "../../index.ts";
import { END } from "../../graph/index.ts";
import { workspaceTools } from "../../workspace/index.ts";
import { findRoot, git, OFF_LIMITS, tryRead, Workspace } from "../../workspace/internal.ts";
import { type Form, FORMS } from "./forms.ts";
import { Pipeline } from "./pipeline.ts";
import { shownDiff } from "./shown-diff.ts";
import type { PipelineLogger } from "./stage.ts";
import { builtInTemplate, render } from "./template.ts";

const USUAL_BASES = ["origin/HEAD", "origin/main", "origin/master", "main", "master", "trunk", "develop", "HEAD"];

export interface LocalReview {
  readonly instruction?: string;
  readonly base?: string;
  readonly diff?: string;
  readonly review?: Form<"review">;
}

export function localReviewPipeline(options: {
  provider: ChatProvider;
  logger: PipelineLogger;
}): Pipeline<LocalReview> {
  const workspace = new Workspace(findRoot("."));
  const tools = workspaceTools({ root: workspace.root, tools: ["read", "glob", "grep"] });
  const asking = { tools, wrapsUp: true, keepsPrefix: true };
  // The templates are those of a pull request's review.
  const defaults = { instruction: "", pull: null, threads: [], isFollowUp: false };
  return new Pipeline<LocalReview>({
    ...options,
    name: "review",
    entry: "prepare",
    defaults,
    systemPrompt: render("system", builtInTemplate("system"), {
      base: { instructions: workspace.instructions() ?? "" },
    }),
    stages: {
      prepare: {
        run: async ({ base }, { signal }) => ({
          diff: shownDiff(await localDiff(workspace, { base, signal, logger: options.logger })),
        }),
        next: { route: ({ diff }) => (diff ? "new" : "needless"), to: { needless: END, new: "find_risks" } },
      },
      find_risks: { ...asking, template: builtInTemplate("find_risks"), output: FORMS.risks, next: "review" },
      review: {
        ...asking,
        template: builtInTemplate("review"),
        maxTurns: 30,
        output: FORMS.review,
        session: { continue: "find_risks" },
        next: END,
      },
    },
  });
}

async function localDiff(
  workspace: Workspace,
  { base, signal, logger }: { base?: string; signal: AbortSignal; logger: PipelineLogger },
): Promise<string> {
  const run = async (...args: string[]): Promise<string> =>
    String(await git(args, { cwd: workspace.root, signal, allowedExit: 1 }));
  let fork = "";
  for (const each of base ? [base] : USUAL_BASES) {
    fork = (await run("merge-base", "--", each, "HEAD").catch(() => "")).trim();
    if (!fork) continue;
    logger.info(
      each === "HEAD"
        ? "It reviews only what is not committed. Name a branch with --base."
        : `It compares with ${each}.`,
    );
    break;
  }
  const problem = base
    ? `There is no branch "${base}" to compare with. Check --base.`
    : "This folder has no git history to compare with. Name a pull request.";
  if (!fork) throw new ConfigError("invalid_target", problem);
  const plain = ["--no-ext-diff", "--no-textconv", "--no-color", "--src-prefix=a/", "--dst-prefix=b/"];
  const parts = (await run("diff", ...plain, fork)).split(/^(?=diff --git )/m);
  for (const path of (await run("ls-files", "-z", "--others", "--exclude-standard")).split("\0")) {
    if (path && tryRead(workspace, path))
      parts.push(await run("diff", ...plain, "--no-index", "--", "/dev/null", path));
  }
  return parts.filter((part) => !OFF_LIMITS.test(part.slice(0, part.indexOf("\n")))).join("");
}
