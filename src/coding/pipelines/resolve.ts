/** `resolve` and `revise`: two ways into the same stages. */
import { ConfigError, type Context } from "../../index.ts";
import { fenced, parseTarget, repositoryUrl } from "../forge/internal.ts";
import { checkSandbox } from "../../workspace/internal.ts";
import { type Base, readBase } from "./base.ts";
import { createForgePipeline, type ForgePipeline } from "./forge-pipeline.ts";
import { checkBase } from "./run-checks.ts";
import { issueStages } from "./issue-stages.ts";
import type { ForgePipelineOptions, Job } from "./job.ts";
import { branchFor, checkNotBase } from "./publish.ts";
import { DEFAULTS, type State, Workshop } from "./resolve-state.ts";
import { roundStages } from "./round-stages.ts";
import { toThread } from "./thread.ts";

const MAX_LISTED_FILES = 100;

export interface ReviseInput {
  readonly target: string;
  /** What to do, beside what the thread says. It has a maintainer's authority. */
  readonly instruction?: string;
  /** Goes on until the pull request is merged or closed. The run pauses between its looks, so it needs a store. */
  readonly follow?: boolean;
}

export interface ResolveInput extends ReviseInput {
  /** The branch to start from and to merge into. @default the repository's default branch */
  readonly base?: string;
}

/**
 * From an issue to a pull request, a comment or a recorded decision. If its pull request is open, that is revised.
 *
 * @example
 * const { sent } = await resolvePipeline({ provider }).run({ target: "owner/repo#12" }, { store });
 */
export function resolvePipeline(options: ForgePipelineOptions): ForgePipeline<ResolveInput> {
  return create("resolve", options);
}

/** Acts on a pull request's new reviews, comments and failed checks, and brings in its base. */
export function revisePipeline(options: ForgePipelineOptions): ForgePipeline<ReviseInput> {
  return create("revise", options);
}

function create(name: "resolve" | "revise", options: ForgePipelineOptions): ForgePipeline<ResolveInput> {
  const isIssue = name === "resolve";
  // In the state, `base` is more than a name. A stored input has been through `locate` already.
  return createForgePipeline<ResolveInput & Pick<State, "baseBranch">, State>(
    {
      name,
      defaults: DEFAULTS,
      locate(given, where) {
        const target = parseTarget(given?.target, where);
        const { instruction, follow, base, baseBranch = base } = given;
        checkInput({ instruction, follow, baseBranch });
        if (options.sandbox !== false) checkSandbox();
        if (follow && options.dryRun)
          throw new ConfigError("invalid_option", "A dry run cannot follow. Leave one of them out.");
        const url = `${repositoryUrl(target)}/${isIssue ? "issues" : "pull"}/${target.number}`;
        const input = {
          target: url,
          ...(instruction && { instruction }),
          ...(follow && { follow }),
          ...(baseBranch && { baseBranch }),
        };
        return { name: target, input, branch: branchFor(target.number) };
      },
      stages(job, open) {
        const workshop = new Workshop(job, open);
        if (!isIssue)
          return {
            prepare: { run: (state, context) => preparePull(job, state, context), next: "look" },
            ...roundStages(workshop),
          };
        return {
          prepare: {
            run: (state, context) => prepareIssue(workshop, state, context),
            next: { route: ({ pullNumber }) => (pullNumber ? "open" : "new"), to: { new: "triage", open: "look" } },
          },
          ...issueStages(workshop),
          ...roundStages(workshop),
        };
      },
    },
    options,
  );
}

function checkInput({
  instruction = "",
  follow = false,
  baseBranch = "main",
}: Readonly<Record<string, unknown>>): void {
  if (typeof instruction !== "string" || typeof follow !== "boolean")
    throw new ConfigError("invalid_option", "`instruction` must be text, and `follow` true or false.");
  if (typeof baseBranch !== "string" || !/^[^\s:~^?*[\\-][^\s:~^?*[\\]*$/.test(baseBranch))
    throw new ConfigError("invalid_option", "`base` must be the name of a branch, such as main.");
}

/** Whatever would be refused later is refused here, before any model is called. */
async function prepareIssue(workshop: Workshop, state: State, context: Context): Promise<Partial<State>> {
  const { job } = workshop;
  const { number } = parseTarget(state.target);
  const forge = await job.forge(context);
  const found = await forge.issue(number);
  if (!found.isOpen) throw new ConfigError("invalid_target", `${state.target} is closed. Reopen it first.`);
  const comments = await forge.comments(number);
  const issue = await toThread(forge, found, comments);
  const branch = branchFor(number);
  const pulls = await forge.pullsOf(branch);
  const open = pulls.find(({ isOpen }) => isOpen);
  if (open && state.baseBranch && state.baseBranch !== open.base)
    throw new ConfigError("invalid_option", `${open.url} is open against ${open.base}. Change its base there first.`);
  if (open) return { issue, pullNumber: open.number, base: await baseAt(job, open.base, context) };

  const repository = await job.repository(context);
  if (pulls.some(({ isMerged }) => !isMerged) && (await repository.hasBranch(branch))) {
    const next = `Reopen it, or delete the branch ${branch} to start afresh.`;
    throw new ConfigError("pull_closed", `The pull request for this issue, ${pulls[0]?.url}, was closed. ${next}`);
  }
  const base = await baseAt(job, state.baseBranch ?? (await forge.defaultBranch()), context);
  checkNotBase(branch, base.branch);
  await repository.replaceableTip(branch);
  const checkout = await workshop.ready({ base, round: null }, context);
  const words = [found.title, found.body, ...comments.map(({ body }) => body), state.instruction];
  const { baseFailure, ...onBase } = await checkBase(checkout, base, context.signal);
  const named = workshop.filesNamedIn(words.join("\n"), checkout);
  // A small model does not search, so it is shown where to look.
  const isLost = job.isSmallModel && named.length === 0;
  const paths = isLost ? (await repository.paths(base.commit)).slice(0, MAX_LISTED_FILES) : [];
  const failure = baseFailure && `\n\nThe tests fail:\n${fenced(baseFailure)}`;
  return {
    issue,
    base,
    ...onBase,
    files: isLost ? workshop.filesNamedIn([baseFailure, ...paths].join("\n"), checkout) : named,
    overview: isLost ? `${failure}\n\nThe project's files:\n${fenced(paths.join("\n"))}\n` : "",
    screenshots: job.isSmallModel ? [] : await forge.screenshots([...words, ...found.attachments]),
    pullTemplate: base.pullTemplate ?? "",
    commentKey: `reply-to-${comments.findLast(({ key }) => !key)?.id ?? 0}`,
  };
}

async function preparePull(job: Job, { target }: State, context: Context): Promise<Partial<State>> {
  const forge = await job.forge(context);
  const pull = await forge.pull(parseTarget(target).number);
  if (!pull.isOpen) throw new ConfigError("invalid_target", `${pull.url} is ${pull.isMerged ? "merged" : "closed"}.`);
  if (pull.isFromFork)
    throw new ConfigError(
      "invalid_target",
      `${pull.url} comes from a fork, which is never run or pushed to. Use review for it.`,
    );
  checkNotBase(pull.branch, await forge.defaultBranch());
  const number = Number(/\d+$/.exec(pull.branch)?.[0]);
  const issue =
    pull.branch === branchFor(number)
      ? await toThread(forge, await forge.issue(number), await forge.comments(number))
      : await toThread(forge, pull, []);
  return { issue, pullNumber: pull.number, base: await baseAt(job, pull.base, context) };
}

async function baseAt(job: Job, branch: string, context: Context): Promise<Base> {
  const repository = await job.repository(context);
  if (!(await repository.hasBranch(branch)))
    throw new ConfigError("invalid_target", `The repository has no branch ${branch}. Check the base.`);
  return readBase(job, repository, { branch, commit: await repository.fetch(`refs/heads/${branch}`) });
}
