import { Agent } from "../agent/agent.ts";
import type { Context } from "../core/context.ts";
import { errorCode, errorMessage } from "../core/errors.ts";
import { isRecord } from "../core/json.ts";
import { clipMiddle, digest } from "../core/text.ts";
import { applyEdits, undoEdits } from "./edits.ts";
import { Project } from "./project.ts";
import { REVIEW, reviewPrompt } from "./prompts.ts";
import { whyFewerTests, whyNoFix } from "./protection.ts";
import { checksIn, runCheck } from "./run-check.ts";
import { type Fix, type FixState, type Job, RERUN, type Verdict } from "./state.ts";

export const REPEAT = "It is a fix that was already rejected.";

const VERDICT = {
  type: "object",
  properties: { reason: { type: "string" }, valid: { type: "boolean" } },
  required: ["reason", "valid"],
};

/** Always sets `fixValidated`. An error on the way is a rejection, never a pass. */
export async function validateFix(job: Job, state: FixState, context: Context): Promise<FixState> {
  if (state.findings?.alreadyPasses) return { fixValidated: true, verdict: "The command already passes." };
  job.logger.info("Validating fix");
  const fix: Fix = { description: "", code: "", ...(state.currentFix ?? { problem: "There is no fix to validate." }) };
  const { description, code, edits } = fix;
  const fingerprint = digest(
    edits?.length ? JSON.stringify(edits.map(({ path, after }) => [path, after.replace(/[ \t\r\n]+\n/g, "\n")])) : code,
  );
  const repeated = fix.problem
    ? undefined
    : state.attemptedFixes?.find((each) => (each.digest ?? digest(each.code ?? "")) === fingerprint);
  let verdict: Verdict;
  try {
    verdict = repeated
      ? { valid: false, reason: `${REPEAT} Try another way.` }
      : await judge(job, { ...state, currentFix: fix }, context);
  } catch (error) {
    context.signal.throwIfAborted();
    verdict = { valid: false, reason: `Validation failed: ${errorMessage(error)}` };
  }
  const { valid, reason = valid ? "It is valid." : "It is not valid." } = verdict;
  if (valid) return { fixValidated: true, verdict: reason };
  job.logger.info(`  Rejected: ${reason.split("\n")[0]}`);
  return { fixValidated: false, verdict: reason, attemptedFixes: [{ description, code, reason, digest: fingerprint }] };
}

async function judge(job: Job, state: FixState & { currentFix: Fix }, context: Context): Promise<Verdict> {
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
  // The start of a step that is not `rerun` is synced to disk, and with it the originals that the journal already has.
  await context
    .step("sync", () => null)
    .catch((error: unknown) => (errorCode(error) === "step_interrupted" ? null : Promise.reject(error)));
  return context.step("try", (inner) => tryOut(job, state, inner), RERUN);
}

/** Applies the edits, runs the checks and undoes the edits, so it can be repeated from any point. */
async function tryOut(job: Job, state: FixState & { currentFix: Fix }, context: Context): Promise<Verdict> {
  const { command, validator, workspace, allowTestEdits } = job;
  const { currentFix: fix, findings } = state;
  const { edits = [] } = fix;
  const checks = edits.length > 0 ? checksIn(new Project(workspace, job.cwd), command) : [];
  const objection = whyNoFix(edits, { checks, allowTestEdits });
  if (objection) return { valid: false, reason: objection };

  const check = async (): Promise<Verdict> => {
    const run = command === undefined ? undefined : await runCheck(job, command, context.signal);
    if (run && !run.passes)
      return { valid: false, reason: `The command still fails:\n${clipMiddle(run.output, 4000)}` };
    const fewer = run && whyFewerTests(findings?.counts, run.counts);
    if (fewer) return { valid: false, reason: fewer };
    if (validator) return toVerdict(await validator(fix, { ...context, state }));
    return {
      valid: true,
      reason: run?.counts ? `The command passes, with ${run.counts.ran} tests run.` : "The command passes.",
    };
  };
  applyEdits(workspace, edits);
  let changed: string[] = [];
  const verdict = await check().finally(() => (changed = undoEdits(workspace, edits)));
  if (changed.length === 0) return verdict;
  return {
    valid: false,
    reason: `${changed.join(", ")} changed while the fix was being tried, and was left as it is. It may still hold that fix.`,
  };
}

function toVerdict(value: unknown): Verdict {
  const { valid, reason } = isRecord(value)
    ? value
    : { valid: false, reason: "The validator must return { valid, reason }." };
  return { valid: valid === true, reason: typeof reason === "string" ? reason : undefined };
}
