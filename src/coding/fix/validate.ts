import { Agent, type Context } from "../../index.ts";
import { digest } from "../../util/index.ts";
import { FLAKY } from "./analyze.ts";
import { digestOf, toDiff } from "./edits.ts";
import { REVIEW, reviewPrompt } from "./prompts.ts";
import { type Fix, type FixState, type Job, type Judgement } from "./state.ts";
import { failedValidation, runTrial, toVerdict } from "./trial.ts";

export const REPEAT = "It is a fix that was already rejected.";

const VERDICT = {
  type: "object",
  properties: { reason: { type: "string" }, valid: { type: "boolean" } },
  required: ["reason", "valid"],
};

/** Always sets `fixValidated`. An error on the way is a rejection, never a pass. */
export async function validateFix(job: Job, state: FixState, context: Context): Promise<FixState> {
  if (state.findings?.alreadyPasses) return { fixValidated: true, verdict: "The command already passes." };
  if (state.findings?.isFlaky) return { fixValidated: false, verdict: FLAKY };
  job.logger.info("Validating fix");
  const fix: Fix = { description: "", code: "", ...(state.currentFix ?? { problem: "There is no fix to validate." }) };
  const { description, code, edits, explanation } = fix;
  const fingerprint = digest(
    edits?.length ? JSON.stringify(edits.map(({ path, after }) => [path, after.replace(/[ \t\r\n]+\n/g, "\n")])) : code,
  );
  const repeated =
    fix.problem || fix.trial
      ? undefined
      : state.attemptedFixes?.find((each) => (each.digest ?? digest(each.code ?? "")) === fingerprint);
  let verdict: Judgement;
  try {
    verdict = repeated
      ? { valid: false, reason: `${REPEAT} Try another way.` }
      : await judge(job, { ...state, currentFix: fix }, context);
  } catch (error) {
    context.signal.throwIfAborted();
    verdict = failedValidation(error);
  }
  const { valid, notUndone, reason = valid ? "It is valid." : "It is not valid." } = verdict;
  if (valid) return { fixValidated: true, verdict: reason };
  job.logger.info(`  Rejected: ${reason.split("\n")[0]!.replace(/:$/, ".")}`);
  const diff = edits?.length ? toDiff(edits) : undefined;
  const details = { ...(diff && { diff }), ...(explanation && { explanation }), ...(notUndone && { notUndone }) };
  return {
    fixValidated: false,
    verdict: reason,
    attemptedFixes: [{ description, code, reason, digest: fingerprint, ...details }],
  };
}

async function judge(job: Job, state: FixState & { currentFix: Fix }, context: Context): Promise<Judgement> {
  const { command, validator, provider, settings } = job;
  const { currentFix: fix } = state;
  if (fix.problem) return { valid: false, reason: fix.problem };
  if (command !== undefined && !fix.edits?.length) return { valid: false, reason: "It changes no file." };
  if (command === undefined && !validator) {
    const review = await new Agent({ provider, name: "reviewer", systemPrompt: REVIEW, settings, output: VERDICT }).run(
      reviewPrompt(state, fix),
      context,
    );
    return toVerdict(review);
  }
  const trial = fix.trial?.digest === digestOf(fix.edits ?? []) ? fix.trial : undefined;
  // A validator has not seen the fix yet.
  return trial && (!trial.valid || !validator) ? trial : runTrial(job, state, context);
}
