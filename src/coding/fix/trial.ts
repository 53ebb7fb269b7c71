/** Puts a fix on disk, judges it, and takes it off again. */
import type { Context } from "../../index.ts";
import { errorCode, errorMessage } from "../../core/internal.ts";
import { clipMiddle, isRecord, plural } from "../../util/index.ts";
import { applyEdits, reformatted, saveCopies, undoEdits } from "./edits.ts";
import { CODE, Project } from "./project.ts";
import { isTest, whyNoFix } from "./protection.ts";
import { checksIn, describeCommand, filesNamedBy, runCheck } from "./run-check.ts";
import { type Edit, type Fix, type FixState, type Job, type Judgement, RERUN, type Verdict } from "./state.ts";
import { whyFewerTests } from "./test-counts.ts";

/** The journal must have the fix's edits already, as a later process restores the files from them. */
export async function runTrial(job: Job, state: FixState & { currentFix: Fix }, context: Context): Promise<Judgement> {
  // The start of a step that is not `rerun` is synced to disk, and with it the originals that the journal already has.
  await context
    .step("sync", () => null)
    .catch((error: unknown) => (errorCode(error) === "step_interrupted" ? null : Promise.reject(error)));
  return context.step("try", (inner) => tryOut(job, state, inner), RERUN);
}

/** Applies the edits, runs the checks and undoes the edits, so it can be repeated from any point. */
async function tryOut(job: Job, state: FixState & { currentFix: Fix }, context: Context): Promise<Judgement> {
  const { command, validator, workspace } = job;
  const { currentFix: fix, findings } = state;
  const { edits = [] } = fix;
  const objection = edits.length > 0 ? objectionTo(edits, job, state) : undefined;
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
      reason: run?.counts ? `The command passes, with ${plural(run.counts.ran, "test")} run.` : "The command passes.",
    };
  };
  applyEdits(workspace, edits);
  const verdict = await check().catch(failedValidation);
  const changed = undoTrial(job, edits);
  const notice = changed.length > 0 ? keepOriginals(edits, changed) : undefined;
  // A cancelled step has no result to say this in.
  if (notice && context.signal.aborted) job.logger.info(notice);
  context.signal.throwIfAborted();
  return notice ? { valid: false, reason: notice, notUndone: changed } : verdict;
}

function keepOriginals(edits: readonly Edit[], changed: readonly string[]): string {
  const copies = saveCopies(
    edits.filter(({ path }) => changed.includes(path)),
    "before",
  );
  return `${changed.join(", ")} changed while the fix was being tried, and was left as it is. It may still hold that fix. The original is in ${copies}.`;
}

export function failedValidation(error: unknown): Verdict {
  return { valid: false, reason: `Validation failed: ${errorMessage(error)}` };
}

/** Gives the paths that could not be put back. A change of layout may still be a person's, so it is kept in a copy. */
function undoTrial({ workspace, logger }: Job, edits: readonly Edit[]): string[] {
  const changed = undoEdits(workspace, edits);
  const tidied = edits.flatMap((edit) => (changed.includes(edit.path) && reformatted(workspace, edit)) || []);
  if (tidied.length === 0) return changed;
  const paths = tidied.map(({ path }) => path);
  logger.info(
    `  ${paths.join(", ")} was reformatted during the trial. That version is in ${saveCopies(tidied, "after")}.`,
  );
  return [...changed.filter((path) => !paths.includes(path)), ...undoEdits(workspace, tidied)];
}

function objectionTo(edits: readonly Edit[], job: Job, { errorMessage: error }: FixState): string | undefined {
  const { workspace, cwd, command = "", allowTestEdits } = job;
  const project = new Project(workspace, cwd);
  for (const { path, before } of edits) {
    const source = before === null ? undefined : project.builtFrom(path);
    if (source) return `${path} is built from ${source}. Fix that, with a command that builds it before it tests.`;
  }
  const runsDoctests = /doctest/i.test(`${describeCommand(command)} ${error}`);
  const mayExit = (path: string): boolean => isStartedByTests(project, path, job);
  return whyNoFix(edits, { checks: checksIn(project, command), allowTestEdits, runsDoctests, mayExit });
}

/** A program that the tests start, and that nothing imports. Its exit cannot end the tests. */
function isStartedByTests(project: Project, path: string, { command }: Job): boolean {
  const code = project.paths.filter((each) => CODE.test(each));
  const name = path.split("/").at(-1)!;
  const isNamedByTest = code.some((each) => isTest(each) && project.text(each).includes(name));
  if (!isNamedByTest || filesNamedBy(project, command).includes(path)) return false;
  return !code.some((each) => project.importsOf(each).includes(path));
}

export function toVerdict(value: unknown): Verdict {
  const { valid, reason } = isRecord(value)
    ? value
    : { valid: false, reason: "The validator must return { valid, reason }." };
  return { valid: valid === true, reason: typeof reason === "string" ? reason : undefined };
}
