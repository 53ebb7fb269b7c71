import { parsePatch } from "diff";
import type { Context, Tool } from "../../index.ts";
import { digest } from "../../util/index.ts";
import { closeBlocks, parseTarget, repositoryUrl } from "../forge/internal.ts";
import { END } from "../../graph/index.ts";
import type { Repository } from "../../workspace/internal.ts";
import { readBase } from "./base.ts";
import { createForgePipeline, type ForgePipeline, type ForgeState, type OpenCheckout } from "./forge-pipeline.ts";
import { type Form, FORMS, SEVERITIES } from "./forms.ts";
import { BY_A_MODEL } from "./issue-endings.ts";
import type { ForgePipelineOptions, Job } from "./job.ts";
import { shownDiff } from "./shown-diff.ts";
import type { Stage } from "./stage.ts";
import { builtInTemplate } from "./template.ts";
import { type Remark, type Thread, toRemark, toThread } from "./thread.ts";

const KEY = "review-";
const MAX_THREADS = 50;

export interface ReviewInput {
  readonly target: string;
  /** What to look for. A commit is reviewed once for each instruction. */
  readonly instruction?: string;
}

interface State extends ForgeState {
  readonly instruction: string;
  readonly pull: Thread;
  /** The commit that is reviewed. */
  readonly head: string;
  /** What has changed since our last review, or else all of it. */
  readonly diff: string;
  readonly isFollowUp: boolean;
  /** The threads on lines of the pull request, our own findings among them. */
  readonly threads: readonly { path: string; line: number; isResolved: boolean; remarks: readonly Remark[] }[];
  /** By path, the first and last line of each hunk: a forge takes comments on those lines only. */
  readonly hunks: readonly (readonly [path: string, first: number, last: number])[];
  readonly find_risks: Form<"risks">;
  readonly review: Form<"review">;
}

/** Reads a pull request at its head, and posts one review. It runs none of the code. */
export function reviewPipeline(options: ForgePipelineOptions): ForgePipeline<ReviewInput> {
  return createForgePipeline<ReviewInput, State>(
    {
      name: "review",
      defaults: { instruction: "", isFollowUp: false, threads: [] },
      locate(input, where) {
        const name = parseTarget(input?.target, where);
        const { instruction } = input;
        return {
          name,
          input: { target: `${repositoryUrl(name)}/pull/${name.number}`, ...(instruction && { instruction }) },
        };
      },
      stages,
    },
    options,
  );
}

function stages(job: Job, open: OpenCheckout): Record<string, Stage<State>> {
  const tools = async ({ head }: State, context: Context): Promise<Tool[]> => (await open(head, context)).readTools();
  return {
    prepare: {
      run: (state, context) => prepare(job, state, context),
      next: { route: ({ sent }) => (sent ? "needless" : "new"), to: { needless: END, new: "find_risks" } },
    },
    find_risks: { template: builtInTemplate("find_risks"), tools, maxTurns: 20, output: FORMS.risks, next: "review" },
    review: {
      template: builtInTemplate("review"),
      tools,
      maxTurns: 30,
      output: FORMS.review,
      session: { continue: "find_risks" },
      after: (state, context) => post(job, state, context),
      next: END,
    },
  };
}

function keyOf(head: string, instruction: string): string {
  return KEY + head + (instruction && `-${digest(instruction)}`);
}

async function prepare(job: Job, { target, instruction }: State, context: Context): Promise<Partial<State>> {
  const { number } = parseTarget(target);
  const forge = await job.forge(context);
  const pull = await forge.pull(number);
  const repository = await job.repository(context);
  const commit = await repository.fetch(`refs/heads/${pull.base}`, { withHistory: true });
  // The base repository has this ref for a fork's pull request, too.
  const head = await repository.fetch(`refs/pull/${number}/head`, { withHistory: true });
  const fork = await repository.mergeBase(commit, head);
  const diff = await repository.diff(fork, head);
  const reviews = await forge.reviews.list(number);
  const ours = reviews.filter(({ key }) => key?.startsWith(KEY));
  const reviewed = ours.find(({ key }) => key === keyOf(head, instruction));
  const last = instruction ? undefined : ours.at(-1)?.key?.slice(KEY.length).split("-")[0];
  const news = reviewed ? "" : await diffSince(repository, { last, fork, head });
  if (!diff || news === "") {
    const why = reviewed
      ? `This commit has been reviewed: ${reviewed.url}`
      : "Nothing of it has changed since the last review.";
    job.logger.warn(diff ? why : `${pull.base} has all of this pull request already.`);
    return { sent: [] };
  }
  if (!job.options.dryRun) await forge.reviews.checkCanPost(number);
  const hunks = parsePatch(diff).flatMap(({ newFileName = "", hunks: each }) =>
    each.map(({ newStart, newLines }) => [newFileName.slice("b/".length), newStart, newStart + newLines - 1] as const),
  );
  const base = await readBase(job, repository, { branch: pull.base, commit });
  const said = [...(await forge.comments(number)), ...reviews].filter(({ body }) => body);
  const found = (await forge.reviews.threads(number, reviews)).slice(-MAX_THREADS);
  const permissions = await forge.people.permissionsOf(
    found.flatMap(({ comments }) => comments.map(({ author }) => author)),
  );
  const threads = found.map(({ path, line, isResolved, comments }) => ({
    path,
    line,
    isResolved,
    remarks: comments.slice(0, 10).map((each) => toRemark(each, permissions)),
  }));
  const thread = await toThread(
    forge,
    pull,
    said.sort((a, b) => a.createdAt - b.createdAt),
  );
  const shown = shownDiff(news ?? diff);
  return { pull: thread, threads, head, diff: shown, isFollowUp: news !== undefined, hunks, base };
}

/** What the author has changed since the commit `last`, less what came from the base. Nothing, if that cannot be told. */
async function diffSince(
  repository: Repository,
  { last, fork, head }: { last: string | undefined; fork: string; head: string },
): Promise<string | undefined> {
  // After a forced push it is gone.
  if (!last || !(await repository.has(last))) return undefined;
  const isOnSameBase = (await repository.mergeBase(last, fork)) === fork;
  return repository.diff(isOnSameBase ? last : (await repository.merge(last, fork)).tree, head);
}

async function post(
  job: Job,
  { pull, head, hunks, threads, instruction, review: written }: State,
  context: Context,
): Promise<Partial<State>> {
  const isOurs = ({ role }: Remark): boolean => role === "you";
  const wasSaid = ({ path, body }: { path: string; body: string }): boolean => {
    const inFile = threads.filter((each) => each.path === path).flatMap(({ remarks }) => remarks);
    const inBodies = pull.comments.filter((each) => each.body.includes(`\`${path}:`));
    return [...inFile, ...inBodies].some(
      (each) => isOurs(each) && each.body.includes(job.safe(body).replaceAll("\u200B", "")),
    );
  };
  const findings = written.findings
    .toSorted((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity))
    .map(({ severity, file, line, body }) => {
      const path = file.replace(/^\.?\//, "");
      const isInDiff = hunks.some(([each, first, last]) => each === path && line >= first && line <= last);
      return { path, line, isInDiff, body: `**${severity}**: ${body}` };
    })
    .filter((finding) => !wasSaid(finding));
  const comments = findings
    .filter(({ isInDiff }) => isInDiff)
    .map(({ path, line, body }) => ({ path, line, body: job.safe(body) }));
  const withList = (listed: typeof findings): string => {
    const list = listed.map(({ path, line, body }) => `- \`${path}:${line}\` ${body}`).join("\n");
    return `${closeBlocks(job.safe(`${written.summary}\n\n${list}`))}\n\n${BY_A_MODEL}`;
  };
  const body = withList(findings.filter(({ isInDiff }) => !isInDiff));
  const whole = { key: keyOf(head, instruction), commit: head, body, comments, wholeBody: withList(findings) };
  return {
    sent: [
      await job.send(context, "post", { kind: "review", body, comments }, (forge) =>
        forge.reviews.post(pull.number, whole),
      ),
    ],
  };
}
