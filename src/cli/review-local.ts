/** `agentlite review` with no pull request. */
import { localReviewPipeline } from "../coding/pipelines/internal.ts";
import type { Config } from "../config/index.ts";
import { record, text } from "../util/index.ts";
import { budgetOf, type Flags } from "./flags.ts";
import { EXIT, type Io, note, printable, printJson } from "./io.ts";
import { withStore } from "./open-store.ts";
import { Printer } from "./printer.ts";
import { reportOutcome, usageLine } from "./report.ts";
import { flagsToStore, providerOf } from "./setup.ts";

export async function reviewLocally(
  { config, input, runId }: { config: Config; input: unknown; runId: string | undefined },
  flags: Flags,
  io: Io,
): Promise<number> {
  const logger = { info: (line: string) => note(io, line), warn: (line: string) => note(io, line, "yellow") };
  const pipeline = localReviewPipeline({ provider: await providerOf(config, flags, io), logger });
  const { onEvent } = new Printer(io, { showsText: false });
  const outcome = await withStore(flags, { creates: true }, (store) => {
    const options = { store, onEvent, signal: io.signal, budget: budgetOf(flags), metadata: flagsToStore(flags) };
    const first = { instruction: text(record(input).instruction), base: text(record(input).base) };
    return (runId === undefined ? pipeline.start(first, options) : pipeline.resumeRun(runId, options)).outcome;
  });
  if (outcome.status !== "done") return reportOutcome(outcome, flags, io);
  const { answer, ...rest } = outcome;
  const { summary = "Nothing has changed, so there is nothing to review.", findings = [] } = answer.review ?? {};
  const lines = findings.map(({ file, line, severity, body }) => `${file}:${line}: ${severity}: ${body}`);
  if (flags.json) printJson(io, { ...rest, summary, findings });
  else io.stdout.write(printable(`${[summary, ...lines].join("\n\n")}\n`));
  note(io, usageLine(outcome.usage));
  return EXIT.done;
}
