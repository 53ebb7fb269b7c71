import type { Context } from "../../index.ts";
import { excerpt } from "../../util/index.ts";
import { findCode } from "./find-code.ts";
import { Project } from "./project.ts";
import { checksIn, describeCommand, runCheck } from "./run-check.ts";
import { type FixState, type Job, RERUN } from "./state.ts";

/** Runs the command, if there is one, and finds the code that its failure is about. No model is called. */
export async function analyzeError(job: Job, state: FixState, { step }: Context): Promise<FixState> {
  const { command, workspace } = job;
  job.logger.info("Analyzing error message");
  const run =
    command === undefined ? undefined : await step("run", ({ signal }) => runCheck(job, command, signal), RERUN);
  const done = (detail: string): FixState["messages"] => [
    { type: "error_analysis", content: `Error analysis completed: ${detail}` },
  ];
  if (run?.passes)
    return { findings: { alreadyPasses: true, counts: run.counts }, messages: done("the command already passes.") };

  const errorMessage = [state.errorMessage, run?.output].filter(Boolean).join("\n\n");
  const messages = done(excerpt(errorMessage) || "no error was given.");
  // A snippet that comes without a command is all that the model should see, and no file is touched.
  if (!run && (state.codeContext || !errorMessage)) return { errorMessage, messages };

  const search = (): ReturnType<typeof findCode> => {
    const project = new Project(workspace, job.cwd);
    const maxChars = Math.min(job.isSmallModel ? 6000 : 25_000, (job.provider.contextTokens ?? Infinity) * 1.2);
    return {
      ...findCode(project, { error: errorMessage, checks: checksIn(project, command), maxChars }),
      instructions: workspace.instructions(),
      command: command === undefined ? null : describeCommand(command),
    };
  };
  const { codeContext, ...findings } = await step("search", search, RERUN);
  return {
    errorMessage,
    messages,
    codeContext: [state.codeContext, codeContext].filter(Boolean).join("\n\n"),
    findings: { ...findings, counts: run?.counts },
  };
}
