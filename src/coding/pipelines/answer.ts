/** The end of a round: its work is pushed, the description renewed, and each point answered. */
import type { Context } from "../../index.ts";
import { errorCode, errorMessage } from "../../core/internal.ts";
import { clipMiddle, excerpt } from "../../util/index.ts";
import { closeBlocks, type Reply } from "../forge/internal.ts";
import { withRound } from "./description.ts";
import { type Item, roundKey } from "./feedback.ts";
import type { Ending } from "./forge-pipeline.ts";
import { MARKERS } from "./run-checks.ts";
import { BY_A_MODEL } from "./issue-endings.ts";
import type { Job } from "./job.ts";
import { markOfMerge, type Round } from "./watch-pull.ts";
import { type PushedRound, pushRound } from "./push-round.ts";
import type { State, Workshop } from "./resolve-state.ts";
import { RERUN } from "./stage.ts";
import { builtInTemplate, render } from "./template.ts";

const MAX_REPLY_CHARS = 3000;
const CUT_OFF = "**The work is not finished, so its points stay open.**";
/** From the description of a draft that we opened. */
const OUR_DRAFT = "This is a draft: the work is not finished.";

/** What became of a round's work. */
interface Outcome {
  readonly round: Round;
  readonly pushed: PushedRound | undefined;
  readonly hasFailed: boolean;
  /** The model did not get to its answers. */
  readonly isCutOff: boolean;
  /** The points that the model has passed over. */
  readonly open: readonly Item[];
  /** Written by code and not by the model. */
  readonly fact: string;
}

export async function answer(workshop: Workshop, state: State, context: Context): Promise<Partial<State>> {
  const { job } = workshop;
  const { base, revision_gate: gate, sent = [] } = state;
  const round = state.round!;
  // A draft may be unfinished, but it never gets the markers of a merge or an edit to CI.
  const isFitForDraft =
    round.pull.isDraft && gate?.workflows.length === 0 && !gate.checks.some(({ name }) => name === MARKERS);
  let pushed: PushedRound | undefined;
  const checkout = await workshop.checkout(state, context);
  if ((gate?.passes || isFitForDraft) && (round.isBehind || (await checkout.hasChanges()))) {
    const title = job.safeTitle(state.revision?.title || excerpt(state.revision?.summary ?? "", 72));
    const work = {
      job,
      checkout: await workshop.ready(state, context),
      base,
      issue: state.issue.number,
      title,
      isDraft: round.pull.isDraft,
    };
    try {
      pushed = (await context.step("push", ({ signal }) => pushRound(work, round, signal), RERUN)) ?? undefined;
    } catch (error) {
      // A hook may refuse only the title, so the model gets one more try.
      if (errorCode(error) !== "commit_refused" || state.refusal) throw error;
      return { refusal: errorMessage(error) };
    }
    if (!pushed) {
      job.logger.warn(`Someone has pushed to ${round.branch} meanwhile, so this round begins again from there.`);
      return { wasOvertaken: true, refusal: "" };
    }
  }

  const hasFailed = gate?.passes === false;
  const isCutOff = state.revision?.isCutOff === true;
  const silent = round.items.filter(({ id, kind }) => isByPerson(kind) && state.revision?.askNothing?.includes(id));
  if (!pushed && !hasFailed && silent.length > 0 && silent.length === round.items.length) {
    await job.showProgress(context, { pull: round.pull.number, text: "There is nothing to do." });
    return { ending: "nothing_new", refusal: "", passedOver: [...state.passedOver, ...silent.map(({ id }) => id)] };
  }
  const asking = round.items.filter((item) => !silent.includes(item));
  const open = unanswered(job, state, asking);
  const fact = [factOf(state, pushed), isCutOff && CUT_OFF, unmergedBase(job, round)].filter(Boolean).join(" ");
  const outcome = { round: { ...round, items: asking }, pushed, hasFailed, isCutOff, open, fact };
  if (pushed) await describe(job, { state, outcome }, context);
  const { body, wholeBody, replies } = answersOf(job, state, outcome);
  // Whoever gives an instruction again after a failure wants another try. A follower would only go round in circles.
  const staysOpen = (item: Item): boolean =>
    isCutOff || open.includes(item) || (item.kind === "instruction" && hasFailed && !state.follow);
  const marks = [
    ...round.items.flatMap((item) => (staysOpen(item) ? [] : item.marks)),
    ...(round.isBehind ? [markOfMerge(round.tip, base.commit)] : []),
  ];
  const review = { key: roundKey(round.number, marks), commit: pushed?.commit ?? round.tip, body, wholeBody, replies };
  const comments = replies.map(({ path, line, body: reply }) => ({ path, line, body: reply }));
  const shown = { kind: "review", body, comments, ...(pushed && { branch: round.branch, diff: pushed.diff }) } as const;
  const post = await job.send(context, "post", shown, (forge) => forge.reviews.post(round.pull.number, review));
  const next = state.follow ? " It is waiting for reviews and checks." : "";
  await job.showProgress(context, {
    pull: round.pull.number,
    text: `Round ${round.number} is over. ${outcome.fact}${next}`,
  });
  return { sent: [...sent, post], ending: endingOf(outcome), refusal: "" };
}

function isByPerson(kind: Item["kind"]): boolean {
  return kind !== "check" && kind !== "instruction";
}

/** The summary answers a point only where there is no other that it could be about. */
function unanswered(job: Job, { revision }: State, items: readonly Item[]): Item[] {
  const requests = items.filter(({ kind }) => kind !== "check");
  if (job.isSmallModel || requests.length <= 1 || revision?.isCutOff) return [];
  return requests.filter(({ id }) => !revision?.answers.some((each) => each.id === id));
}

function endingOf({ round, pushed, hasFailed, isCutOff, open }: Outcome): Ending {
  if (hasFailed) return "gate_failed";
  if (isCutOff) return "cut_off";
  if (!pushed && round.items.some(({ kind }) => kind === "check")) return "checks_red";
  if (open.length > 0) return "points_open";
  return round.leftToPerson.length > 0 ? "conflicts" : "revised";
}

function unmergedBase(job: Job, { leftToPerson }: Round): string {
  if (leftToPerson.length === 0) return "";
  const paths = job.safe(excerpt(leftToPerson.join(", "), 500));
  return `**A person must merge the base**, which conflicts over a deleted or binary file: ${paths}.`;
}

function factOf({ revision_gate: gate, round }: State, pushed: PushedRound | undefined): string {
  const commit = pushed?.commit.slice(0, 10) || "a new commit";
  if (gate?.passes === false)
    return pushed
      ? `**The checks still fail** with ${commit}.`
      : "**Nothing was pushed, as the change did not pass the checks.**";
  const hasRedCheck = round?.items.some(({ kind }) => kind === "check");
  if (!pushed) return hasRedCheck ? "**No file was changed, so the failed checks stand.**" : "No file was changed.";
  return pushed.diff
    ? `The changes are in ${commit}.`
    : `The base was merged in ${commit}, and nothing else was changed.`;
}

function summaryOf(job: Job, { revision, base }: State): string {
  return job.safe(revision?.summary ?? `Brought up to date with \`${base.branch}\`.`);
}

async function describe(
  job: Job,
  { state, outcome }: { state: State; outcome: Outcome },
  context: Context,
): Promise<void> {
  const { round, pushed, hasFailed, isCutOff } = outcome;
  const wasOurDraft = round.pull.isDraft && round.pull.body.includes(OUR_DRAFT);
  // A merge alone does not mend what made it a draft, so the reasons stay.
  if (wasOurDraft && !pushed?.diff && !hasFailed) return;
  const staysDraft = wasOurDraft && (hasFailed || isCutOff);
  const evidence = { quality_gate: state.revision_gate, isDraft: staysDraft, previous: "" };
  const change = {
    line: `- Round ${round.number}: ${job.safe(excerpt(summaryOf(job, state), 500))}`,
    facts: job.safe(render("evidence", builtInTemplate("evidence"), evidence)),
    lead: job.safe(state.revision?.description ?? ""),
  };
  const update = {
    describe: (source: string): string => withRound(source, change),
    isReady: wasOurDraft && !staysDraft,
  };
  const send = async (): Promise<string> => (await job.forge(context)).updatePull(round.pull.number, update);
  if (!job.options.dryRun) await context.step("describe", send, RERUN);
}

/** A thread is answered in its place, and all else in the review's body. Each answer ends with what really happened. */
function answersOf(
  job: Job,
  state: State,
  { round, hasFailed, isCutOff, open, fact }: Outcome,
): { body: string; wholeBody: string; replies: Reply[] } {
  const summary = closeBlocks(summaryOf(job, state));
  const replyTo = ({ id }: Item): string | undefined => {
    const reply = state.revision?.answers.find((each) => each.id === id)?.reply;
    return reply && closeBlocks(job.safe(clipMiddle(reply, MAX_REPLY_CHARS)));
  };
  const gate =
    hasFailed &&
    closeBlocks(job.safe(render("gate", builtInTemplate("gate"), { report: state.revision_gate, showsOutput: true })));
  const bodyFor = (items: readonly Item[]): string => {
    const answers = items.map((item) => replyTo(item) && `**${job.safe(labelOf(item))}:** ${replyTo(item)}`);
    const left = open.length > 0 && `**Not answered, and still open:** ${job.safe(open.map(labelOf).join("; "))}.`;
    const parts = hasFailed ? [fact, summary, ...answers, left, gate] : [summary, ...answers, left, fact];
    return [clipMiddle(parts.filter(Boolean).join("\n\n"), 55_000), state.revision && BY_A_MODEL]
      .filter(Boolean)
      .join("\n\n");
  };
  const replies = round.items.flatMap((item) => {
    const body = `${replyTo(item) ?? summary}\n\n${fact} ${BY_A_MODEL}`;
    return item.place && !isCutOff && !open.includes(item) ? [{ ...item.place, key: `answer-${item.id}`, body }] : [];
  });
  return { body: bodyFor(round.items.filter(({ place }) => !place)), wholeBody: bodyFor(round.items), replies };
}

function labelOf({ kind, about, remarks, url }: Item): string {
  if (kind === "instruction") return "The instruction";
  if (kind === "check") return `The check ${excerpt(about, 100)}`;
  return kind === "thread" ? `On ${about}` : `[The ${kind} by ${remarks[0]?.author}](${url})`;
}
