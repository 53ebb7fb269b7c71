import type { Context } from "../../index.ts";
import { excerpt } from "../../util/index.ts";
import { fingerprintOf, tryRead } from "../../workspace/internal.ts";
import { findCode } from "./find-code.ts";
import { Project } from "./project.ts";
import { checksIn, describeCommand, runUnchanged } from "./run-check.ts";
import { type Findings, type FixState, type Job, RERUN } from "./state.ts";

export const FLAKY =
  "The command failed, and then passed with nothing changed. No fix could be verified, so none was tried.";

/** Runs the command, if there is one, and finds the code that its failure is about. No model is called. */
export async function analyzeError(job: Job, state: FixState, { step }: Context): Promise<FixState> {
  const { command } = job;
  job.logger.info("Analyzing error message");
  const run =
    command === undefined ? undefined : await step("run", ({ signal }) => runUnchanged(job, command, signal), RERUN);
  const done = (detail: string): FixState["messages"] => [
    { type: "error_analysis", content: `Error analysis completed: ${detail}` },
  ];
  if (run?.passes)
    return { findings: { alreadyPasses: true, counts: run.counts }, messages: done("the command already passes.") };
  if (run?.isFlaky) return { errorMessage: run.output, findings: { isFlaky: true }, messages: done(FLAKY) };

  const errorMessage = [state.errorMessage, run?.output].filter(Boolean).join("\n\n");
  const messages = done(excerpt(errorMessage) || "no error was given.");
  // A snippet that comes without a command is all that the model should see, and no file is touched.
  if (!run && (state.codeContext || !errorMessage)) return { errorMessage, messages };

  const { codeContext, ...findings } = await step("search", () => search(job, errorMessage), RERUN);
  return {
    errorMessage,
    messages,
    codeContext: [state.codeContext, codeContext].filter(Boolean).join("\n\n"),
    findings: { ...findings, counts: run?.counts },
  };
}

export function search(job: Job, error: string): Findings & { codeContext: string } {
  const { command, workspace } = job;
  const project = new Project(workspace, job.cwd);
  const maxChars = Math.min(job.isSmallModel ? 6000 : 25_000, (job.provider.contextTokens ?? Infinity) * 1.2);
  const found = findCode(project, { error, checks: checksIn(project, command), maxChars });
  return {
    ...found,
    seen: Object.fromEntries((found.paths ?? []).map((path) => [path, fingerprintOf(tryRead(workspace, path))])),
    instructions: workspace.instructions(),
    command: command === undefined ? null : describeCommand(command),
  };
}
