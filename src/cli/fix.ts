import { type ChatProvider, ConfigError, type RunEvent } from "../index.ts";
import { plural } from "../util/index.ts";
import { AutoDebugAgent, type FixState, type RejectedFix } from "../coding/fix/index.ts";
import { toDiff } from "../coding/fix/internal.ts";
import { configFor } from "./config.ts";
import { budgetOf, commandOptionsOf, type Flags } from "./flags.ts";
import { EXIT, type Io, note, paintDiff, printJson } from "./io.ts";
import { withStore } from "./open-store.ts";
import { Printer } from "./printer.ts";
import { reportOutcome, usageLine } from "./report.ts";
import { flagsToStore, providerOf } from "./setup.ts";

const NO_MODEL_NAMED = `No model is named, so this uses the embedded one, which downloads up to 6.2 GB the first time. It mends small \
functions, and seldom a bug in a real project. For that, press Ctrl-C and pass a larger one, such as --model anthropic/claude-sonnet-5.`;

/** `runId` resumes a run. `provider` stands in for the one that the flags name. */
export async function fix(
  flags: Flags,
  io: Io,
  { runId, provider }: { runId?: string; provider?: ChatProvider } = {},
): Promise<number> {
  const { command = [], attempts, dryRun, allowTestEdits, smallModel } = flags;
  if (command.length === 0)
    throw new ConfigError("invalid_option", "Name the command that fails, as in: agentlite fix -- npm test");
  const config = await configFor(flags, io);
  const model = flags.model ?? config.defaultModel ?? "local";
  if (!provider && (flags.model ?? config.defaultModel) === undefined) note(io, NO_MODEL_NAMED, "yellow");
  const agent = new AutoDebugAgent({
    provider: provider ?? (await providerOf(config, { ...flags, model }, io)),
    temperature: config.model(model).temperature,
    // One argument with spaces in it is a line for the shell.
    command: command.length === 1 && /\s/.test(command[0]!) ? command[0] : command,
    maxTokens: flags.maxOutputTokens,
    maxFixAttempts: attempts,
    dryRun,
    allowTestEdits,
    smallModel,
    ...commandOptionsOf(flags, config.secrets()),
    logger: { info: (message) => note(io, message, message.startsWith(" ") ? "dim" : "cyan") },
  });
  const { onEvent } = new Printer(io, { showsText: false });
  const outcome = await withStore(flags, { creates: true }, (store) => {
    const options = { store, signal: io.signal, budget: budgetOf(flags), metadata: flagsToStore(flags) };
    const isNews = ({ type }: RunEvent): boolean => type === "retry" || type === "warning";
    const all = { ...options, onEvent: (event: RunEvent) => (isNews(event) ? onEvent(event) : undefined) };
    return (runId === undefined ? agent.start({}, all) : agent.resumeRun(runId, all)).outcome;
  });
  if (outcome.status !== "done")
    return reportOutcome(outcome, flags, io, { success: false, verified: false, diff: "" });

  const { success = false, verified, attempts: rejected, fix: winner } = outcome.answer.result ?? {};
  const diff = toDiff(winner?.edits ?? []);
  const { status, usage } = outcome;
  const explanation = success ? winner?.explanation : outcome.answer.attemptedFixes?.findLast(hasWords)?.explanation;
  const result = { status, runId: outcome.runId, success, verified, attempts: rejected, diff, explanation, usage };
  if (flags.json) printJson(io, result);
  // A diff that is piped must stay exactly what it is, carriage returns included.
  else io.stdout.write(io.stdout.isTTY ? paintDiff(io.stdout, diff) : diff);
  if (explanation) note(io, `The model says: ${explanation}`, "yellow");
  note(io, conclusion(outcome.answer, flags), success ? "green" : "red");
  if (usage.modelCalls > 0) note(io, usageLine(usage));
  return success ? EXIT.done : EXIT.goalMissed;
}

function conclusion({ result, findings, verdict, attemptedFixes = [] }: FixState, { dryRun }: Flags): string {
  if (findings?.alreadyPasses) return "The command already passes, so there is nothing to fix.";
  if (findings?.isFlaky) return `${verdict} Find out why the test is flaky.`;
  const left = [...new Set(attemptedFixes.flatMap(({ notUndone = [] }) => notUndone))].join(", ");
  const caveat = left && ` Check ${left}, which changed while a rejected fix was in it.`;
  if (result?.success)
    return `${verdict} ${dryRun ? "This was a dry run, so it is not applied." : "The fix is applied."}${caveat}`;
  const tried = `No fix was found in ${plural(result?.attempts ?? 0, "attempt")}`;
  const last = attemptedFixes.at(-1);
  // More attempts will not help a model that has said why it makes no change.
  const next = last && hasWords(last) && !last.diff ? "" : " Try more --attempts, or a larger --model.";
  return `${tried}${left ? "." : ", and every edit was undone."}${caveat}${next}`;
}

function hasWords({ explanation }: RejectedFix): boolean {
  return explanation !== undefined;
}
