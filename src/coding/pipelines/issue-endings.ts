/** What code does with the last form of an issue's stages. */
import { AgentLiteError, type Context, type Message } from "../../index.ts";
import { errorCode, errorMessage } from "../../core/internal.ts";
import { closeBlocks, fenced } from "../forge/internal.ts";
import { changeFile, Workspace } from "../../workspace/internal.ts";
import { HOOK } from "./run-checks.ts";
import { branchFor, type Proposal, publish, pushWork } from "./publish.ts";
import type { State, Workshop } from "./resolve-state.ts";
import { type PipelineProgress, RERUN } from "./stage.ts";
import { builtInTemplate, render } from "./template.ts";

const SAYS_CODE_IS_MISSING =
  /\b(code|file|function|method|class|module|\w+\.\w+)\b[^.\n]{0,60}\b(does(n't| not) exist|(is|are)(n't| not) (there|here|present|in the)|(is|are) missing from)|\b(could|can)(n't|'t| ?not) (find|locate)\b|\bthere is no (such |\S+ )?(code|file|function|method|class)\b|\bnot found\b/i;

const NOTHING_CHANGED = "**No file was changed**, so the issue stands as it was. This is the model's own account:";

export const BY_A_MODEL = "_A model wrote this, through AgentLite._";

export async function openPull(
  workshop: Workshop,
  { state, name }: { state: State; name: "craft_pr" | "craft_draft_pr" },
  context: Context,
): Promise<Partial<State>> {
  const { job } = workshop;
  const isDraft = name === "craft_draft_pr";
  const facts = job.safe(render("evidence", builtInTemplate("evidence"), { ...state, isDraft }));
  const text = { title: job.safeTitle(state[name].title), lead: job.safe(state[name].body), facts };
  const checkout = await workshop.ready(state, context);
  return propose({ job, checkout, base: state.base, issue: state.issue.number, ...text, isDraft }, state, context);
}

/** A hook may refuse only the title, so the stage gets one more try. */
async function propose(proposal: Proposal, state: State, context: Context): Promise<Partial<State>> {
  try {
    const { post, hasConflicts } = await publish(
      { ...proposal, lastComment: Number(/\d+$/.exec(state.commentKey)?.[0]) },
      context,
    );
    return { sent: [post], refusal: "", ...(hasConflicts && { ending: "conflicts" }) };
  } catch (error) {
    const isChangeRefused = state.quality_gate?.checks.some((check) => check.name === HOOK);
    if (errorCode(error) !== "commit_refused" || isChangeRefused || state.refusal) throw error;
    return { refusal: errorMessage(error) };
  }
}

export async function postComment(
  workshop: Workshop,
  { state, conversation }: { state: State & PipelineProgress; conversation: readonly Message[] },
  context: Context,
): Promise<Partial<State>> {
  const { job } = workshop;
  const { issue, comment, commentKey: key, previous } = state;
  if (isUnchecked(state, conversation)) {
    job.logger.warn(`The model opened no file, so this was not posted: ${job.safe(comment.body)}`);
    return { sent: [], ending: "claim_unchecked" };
  }
  const kept = previous === "evaluation" ? await keepChange(workshop, state, context) : "";
  // A model may describe a change that it never made.
  const unchanged = previous === "implementation" ? NOTHING_CHANGED : "";
  const body = [unchanged, closeBlocks(job.safe(comment.body)), kept, BY_A_MODEL].filter(Boolean).join("\n\n");
  const post = await job.send(context, "post", { kind: "comment", body }, (forge) =>
    forge.comment(issue.number, { key, body }),
  );
  return { sent: [post] };
}

/** Whether the comment rests on code that the model has not looked at. */
function isUnchecked(
  { comment, previous, files }: State & PipelineProgress,
  conversation: readonly Message[],
): boolean {
  if (previous === "evaluation" || conversation.some((each) => each.role === "tool" && !each.isError)) return false;
  return SAYS_CODE_IS_MISSING.test(comment.body) || (previous === "implementation" && files.length === 0);
}

/** A change that has passed the gate waits on its branch for the answer. Gives the words that say where it is. */
async function keepChange(workshop: Workshop, state: State, context: Context): Promise<string> {
  const { job } = workshop;
  const { base, issue, quality_gate: gate } = state;
  const checkout = await workshop.ready(state, context);
  try {
    await pushWork(
      { job, checkout, base, issue: issue.number, title: job.safeTitle(issue.title), isDraft: true },
      context,
    );
    return `A change that passes the checks is on the branch \`${branchFor(issue.number)}\`.`;
  } catch (error) {
    if (errorCode(error) !== "commit_refused") throw error;
    return closeBlocks(job.safe(`This change passes the checks:\n${fenced(gate.diff, "diff")}`));
  }
}

export async function recordDecision(workshop: Workshop, state: State, context: Context): Promise<Partial<State>> {
  const { job } = workshop;
  const { base, issue, record_decision: written } = state;
  const checkout = await workshop.ready(state, context);
  if (state.earlier === "change") {
    const next = `Close it and delete ${branchFor(issue.number)} to have that recorded.`;
    throw new AgentLiteError("pull_exists", `Triage declined the issue, but a pull request for it is open. ${next}`);
  }
  const date = await context.step("date", () => new Date().toISOString().slice(0, 10), RERUN);
  const [title, reason] = [job.safeTitle(written.title), job.safe(written.reason)];
  const add = (before = "# Decisions"): string =>
    `${before.trimEnd()}\n\n## ${date}: ${title} (#${issue.number})\n\n${reason}\n`;
  const write = async (): Promise<void> => {
    // The entry takes the place of one that a hook has refused.
    await checkout.worktree.restore(checkout.start);
    changeFile(new Workspace(checkout.worktree.root), base.decisionsFile, add);
  };
  await context.step(
    "record",
    async (inner) => {
      const { isError, output } = await checkout.change(inner, write);
      if (isError || !(await checkout.hasChanges()))
        throw new AgentLiteError(
          "invalid_config",
          `${base.decisionsFile} cannot be written, or is ignored. ${String(output)} Check pipelines.decisions_file.`,
        );
    },
    RERUN,
  );
  const lead = `This declines the issue, and records why in \`${base.decisionsFile}\`.\n\n${reason}`;
  return propose(
    { job, checkout, base, issue: issue.number, title, lead, facts: BY_A_MODEL, isDraft: false },
    state,
    context,
  );
}
