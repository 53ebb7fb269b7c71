/** Looks at a pull request for something to do, and when it is followed, sleeps and looks again. */
import { errorCode, errorMessage } from "../../core/internal.ts";
import { AgentLiteError, type Context } from "../../index.ts";
import { clipMiddle, digest, plural } from "../../util/index.ts";
import { ForgeError, type Pull } from "../forge/internal.ts";
import type { Repository } from "../../workspace/internal.ts";
import { type Base, readBase } from "./base.ts";
import type { RoundStart } from "./checkout.ts";
import { type Feedback, type Item, readFeedback } from "./feedback.ts";
import type { Ending } from "./forge-pipeline.ts";
import { checkBase, CONFLICT_MARKER } from "./run-checks.ts";
import type { Job } from "./job.ts";
import { branchFor } from "./publish.ts";
import type { State, Workshop } from "./resolve-state.ts";
import { shownDiff } from "./shown-diff.ts";
import { type PipelineProgress, RERUN } from "./stage.ts";

const [FIRST_SLEEP_MS, LONGEST_SLEEP_MS] = [15_000, 600_000];
const CANNOT_READ_CHECKS = "The token can read neither checks nor the runs of Actions. Give it read access to Actions.";
const DAY_MS = 86_400_000;
const DEFAULTS = { max_rounds: 10, days: 14 };

/** All that one round of revision begins with. */
export interface Round extends RoundStart, Pick<Feedback, "items" | "others"> {
  /** Of the pull request's rounds, in any run. */
  readonly number: number;
  readonly pull: Pick<Pull, "number" | "title" | "body" | "isDraft">;
  /** The base has commits that the branch lacks. */
  readonly isBehind: boolean;
  readonly conflicts: readonly string[];
  /** The files whose conflict keeps the base from being merged. */
  readonly leftToPerson: readonly string[];
  readonly diff: string;
  /** Some points are left for the next round. */
  readonly hasMore?: boolean;
}

type Seen = { readonly pull: number } & (
  | { readonly ending: Ending; readonly round?: undefined }
  | { readonly round: Round; readonly base: Base; readonly ending?: undefined }
);

/** What a round's key lists once it has tried to bring in this commit of the base. */
export function markOfMerge(tip: string, base: string): string {
  return `b${digest(tip + base)}`;
}

export async function look(
  workshop: Workshop,
  state: State & PipelineProgress,
  context: Context,
): Promise<Partial<State>> {
  const { job } = workshop;
  const { days = DEFAULTS.days, every_seconds: everySeconds } = state.base.settings.follow ?? {};
  let { sleptMs } = state;
  let seen: Seen;
  for (let n = 1; ; n++) {
    seen = await context.step(`look-${n}`, (inner) => lookPatiently(job, state, inner), RERUN);
    if (seen.ending !== "nothing_new" || !state.follow) break;
    if (sleptMs >= days * DAY_MS) {
      seen = { pull: seen.pull, ending: "time_limit" };
      break;
    }
    const text = "It is following this pull request, and acts on maintainers' reviews and on failed checks.";
    if (n === 1 && state.previous !== "answer" && seen.pull > 0)
      await context.step("waiting", (inner) => job.showProgress(inner, { pull: seen.pull, text }), RERUN);
    const ms = everySeconds ? everySeconds * 1000 : Math.min(FIRST_SLEEP_MS * 2 ** (n - 1), LONGEST_SLEEP_MS);
    await context.sleep(`sleep-${n}`, ms);
    sleptMs += ms;
  }

  const common = {
    sleptMs,
    pullNumber: seen.pull || undefined,
    revision: null,
    revision_gate: null,
    wasOvertaken: false,
    refusal: "",
  };
  if (!seen.round) {
    const text = lastWords(seen.ending, state);
    if (text && seen.pull > 0) await job.showProgress(context, { pull: seen.pull, text });
    return { ...common, round: null, ending: seen.ending };
  }
  const { round, base } = seen;
  const checkout = await workshop.ready({ base, round }, context);
  const { failOnBase, baseCounts } = await context.step(
    "base",
    ({ signal }) => checkBase(checkout, base, signal),
    RERUN,
  );
  const tasks = [
    round.items.length > 0 && plural(round.items.length, "point"),
    round.isBehind && `the merge of \`${base.branch}\``,
  ];
  const text = job.safe(`Round ${round.number} is under way, on ${tasks.filter(Boolean).join(" and ")}.`);
  await job.showProgress(context, { pull: seen.pull, text, isWorking: true });
  const words = round.items.flatMap(({ about, quote, remarks }) => [about, quote, ...remarks.map(({ body }) => body)]);
  const changed = round.diff.match(/(?<=^\+\+\+ b\/).*/gm) ?? [];
  const files = workshop.filesNamedIn(
    [...round.conflicts, ...words, ...(job.isSmallModel ? changed : [])].join("\n"),
    checkout,
  );
  return { ...common, round, base, failOnBase, baseCounts, files, isSmallModel: job.isSmallModel };
}

/** A follower outlasts a forge that is down. Its `pull` is 0 if it has not found the pull request yet. */
async function lookPatiently(job: Job, state: State & PipelineProgress, context: Context): Promise<Seen> {
  try {
    return await lookOnce(job, state, context);
  } catch (error) {
    const { statusCode = 500 } = error instanceof ForgeError ? error : {};
    const canPass =
      errorCode(error) === "forge_failed" &&
      (statusCode >= 500 || statusCode === 429 || /rate limit/i.test(errorMessage(error)));
    if (!state.follow || !canPass) throw error;
    job.logger.warn(`${errorMessage(error)} It will look again.`);
    return { pull: state.pullNumber ?? 0, ending: "nothing_new" };
  }
}

/** What one round takes on. Work that is asked for waits for the merge, so that it is a commit of its own. */
function forOneRound(job: Job, items: readonly Item[], { resolvesConflicts }: { resolvesConflicts: boolean }): Item[] {
  if (resolvesConflicts) return [];
  // A small model gives one answer for all, so it gets one request at a time.
  const requests = items.filter(({ kind }) => kind === "thread" || kind === "comment");
  return items.filter((item) => !job.isSmallModel || requests.indexOf(item) <= 0);
}

async function lookOnce(job: Job, state: State & PipelineProgress, context: Context): Promise<Seen> {
  const forge = await job.forge(context);
  const number =
    state.pullNumber ??
    (await forge.pullsOf(branchFor(state.issue.number))).map((each) => each.number).sort((a, b) => b - a)[0];
  if (number === undefined)
    throw new AgentLiteError("forge_failed", "The pull request cannot be found. Resume the run later.");
  const found = await forge.pull(number);
  if (!found.isOpen) return { pull: number, ending: found.isMerged ? "merged" : "closed" };
  const repository = await job.repository(context);
  // A forge learns of a push a moment after git has it.
  const pull = { ...found, head: (await repository.tipOf(found.branch)) ?? found.head };
  // A run that opened the pull request has acted on its instruction already.
  const instruction = state.visits.triage ? "" : state.instruction;
  const feedback = await readFeedback(forge, { pull, issue: state.issue.number, instruction });
  const { others, rounds, answered, checks } = feedback;
  const items = feedback.items.filter(({ id }) => !state.passedOver.includes(id));
  if (checks === "unknown" && state.sleptMs === 0) job.logger.warn(CANNOT_READ_CHECKS);
  const nothing = { pull: number, ending: "nothing_new" } as const;
  // On a busy base, a follower that merged every new commit would use up its rounds, so it waits for a conflict.
  if (items.length === 0 && state.follow && pull.isMergeable) return nothing;

  const tip = await repository.fetch(`refs/heads/${pull.branch}`, { withHistory: true });
  const latest = await repository.fetch(`refs/heads/${pull.base}`, { withHistory: true });
  const fork = await repository.mergeBase(latest, tip);
  const merge = await repository.merge(tip, latest);
  const leftToPerson = await withoutMarkers(repository, merge);
  // If only a person can merge the base, the round is done on the commit of the base that the branch has.
  const [commit, conflicts] = leftToPerson.length > 0 ? [fork, []] : [latest, merge.conflicts];
  const isBehind = fork !== commit;
  const hasMergeFailed = answered.has(markOfMerge(tip, commit));
  const mustMerge = (state.follow ? conflicts.length > 0 : isBehind) && !hasMergeFailed;
  if (items.length === 0 && !mustMerge) {
    if (state.follow) return nothing;
    if (merge.conflicts.length > 0) return { pull: number, ending: "conflicts" };
    if (hasMergeFailed) return { pull: number, ending: "gate_failed" };
    return checks === "not red"
      ? nothing
      : { pull: number, ending: checks === "red" ? "checks_red" : "checks_unknown" };
  }
  if (!job.options.dryRun) await forge.reviews.checkCanPost(number);
  const taken = forOneRound(job, items, { resolvesConflicts: conflicts.length > 0 && !hasMergeFailed });
  const base = await readBase(job, repository, { branch: pull.base, commit });
  if (rounds >= (base.settings.max_rounds ?? DEFAULTS.max_rounds)) return { pull: number, ending: "round_limit" };
  const { title, body, isDraft, branch } = pull;
  const round = {
    id: state.visits.look! + 1,
    number: rounds + 1,
    pull: { number, title, body: clipMiddle(body, 10_000), isDraft },
    diff: shownDiff(await repository.diff(fork, tip)),
    branch,
    tip,
    isBehind,
    conflicts,
    leftToPerson,
    items: taken,
    others: [...others, ...items.filter((item) => !taken.includes(item)).flatMap(({ remarks }) => remarks)],
    hasMore: taken.length < items.length && !job.options.dryRun,
  };
  return { pull: number, round, base };
}

/** Such a conflict is over a deleted or a binary file. The model would see nothing to resolve, and one side would be lost. */
async function withoutMarkers(
  repository: Repository,
  { tree, conflicts }: { tree: string; conflicts: readonly string[] },
): Promise<string[]> {
  const paths: string[] = [];
  for (const path of conflicts) {
    if (!CONFLICT_MARKER.test((await repository.read(tree, path)).toString())) paths.push(path);
  }
  return paths;
}

/** What the progress comment says at the end. A single look that finds nothing to do leaves it alone. */
function lastWords(ending: Ending, { follow }: State): string | undefined {
  if (ending === "round_limit")
    return "It has reached its limit of rounds on this pull request, and leaves the rest to a person. `pipelines.max_rounds` raises that.";
  if (ending === "time_limit")
    return "It has stopped following this pull request. `agentlite revise` takes it up again.";
  return follow ? `The pull request is ${ending}, so its work is over.` : undefined;
}
