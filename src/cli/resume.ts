import { ConfigError, type Decision, type RunDetails, type Store, type Wait } from "../index.ts";
import { needsPerson, takesText } from "../core/internal.ts";
import { type Header, StoreInside } from "../runs/internal.ts";
import { describeWait, userName } from "./ask.ts";
import { budgetOf, type Flags } from "./flags.ts";
import { EXIT, type Io, note, printJson } from "./io.ts";
import { withStore } from "./open-store.ts";
import { Printer } from "./printer.ts";
import { reportOutcome } from "./report.ts";
import { runAndReport } from "./run.ts";
import { withSetup } from "./setup.ts";
import { isOurs, isServed, isSubmitted, withStoredFlags } from "./stored-flags.ts";

export interface ApproveFlags extends Flags {
  readonly deny?: boolean;
  readonly reason?: string;
  readonly answer?: string;
  readonly by?: string;
  readonly resume: boolean;
}

interface Found {
  readonly header: Header;
  readonly run: RunDetails;
  readonly hasStoredLimits: boolean;
  /** The ids of the waits that have an answer, oldest first. */
  readonly answered: readonly string[];
}

export async function resume(runId: string, flags: Flags, io: Io): Promise<number> {
  return carryOn(await withStore(flags, { creates: false }, (store) => find(store, runId)), flags, io);
}

export async function approve(
  { runId, waitId }: { runId: string; waitId?: string },
  flags: ApproveFlags,
  io: Io,
): Promise<number> {
  const found = await withStore(flags, { creates: false }, async (store) => {
    const { run, answered } = await find(store, runId);
    const waits = run.waits.filter((wait) => (waitId ? wait.id === waitId : fits(wait, flags)));
    if (!waitId && waits.length === 0 && run.waits.some(needsPerson)) {
      const how = flags.answer === undefined ? "a question. Pass --answer TEXT" : "for approval. Leave out --answer";
      throw new ConfigError("invalid_decision", `Run ${runId} asks ${how}.`);
    }
    for (const wait of waits) note(io, `${describeWait(wait)} ${flags.answer ?? (flags.deny ? "No." : "Yes.")}`);
    // With nothing open, this must be a repeat of the last answer.
    const ids = waits.length > 0 ? waits.map((wait) => wait.id) : answered.slice(-1);
    for (const id of waitId ? [waitId] : ids) {
      if (await store.decide(runId, id, decisionOf(flags), { by: flags.by ?? userName() })) continue;
      throw new ConfigError(
        "already_decided",
        `${id} was already answered otherwise, or has expired. The first answer stands.`,
      );
    }
    if (!waitId && waits.length === 0) note(io, `Run ${runId} is waiting for no decision.`);
    return find(store, runId);
  });
  if (isSubmitted(found.header) && flags.temporal) {
    const temporal = await import("./temporal.ts");
    await temporal.withClient(flags, (client) => client.wake(runId));
    if (flags.resume) return temporal.follow(runId, flags, io);
  }
  // An approval that is given twice must not restart a run that has since failed or been stopped.
  const isPending = found.run.status === "paused" || found.run.status === "crashed" || found.run.status === "done";
  const runner = runnerOf(found.header);
  if (flags.resume && isPending && !runner && (isOurs(found.header) || flags.module)) return carryOn(found, flags, io);
  const when = runner ? `${runner} takes it up` : "it is resumed";
  if (found.run.status === "paused") note(io, `Recorded. Run ${runId} acts on it when ${when}.`);
  if (flags.json) printJson(io, { status: found.run.status, runId, waits: found.run.waits });
  return EXIT.done;
}

/** Who has the run's code, if that is not this command. */
function runnerOf(header: Header): string | undefined {
  return isServed(header) ? "its server" : isSubmitted(header) ? "a worker" : undefined;
}

function fits(wait: Wait, { answer }: ApproveFlags): boolean {
  return needsPerson(wait) && takesText(wait) === (answer !== undefined);
}

function decisionOf({ answer, deny, reason }: ApproveFlags): Decision {
  return answer ?? { approved: !deny, reason };
}

async function find(store: Store, runId: string): Promise<Found> {
  const run = await store.getRun(runId);
  // This throws if there is no such run.
  const { header, answers, waits, limits } = await new StoreInside(store).past(runId);
  const answered = [...answers.keys()].filter((id) => waits.has(id) && needsPerson(waits.get(id)!.wait));
  return { header, run: run!, hasStoredLimits: limits !== undefined, answered };
}

/** Builds the program as it was, in the folder where it ran, but for the flags that are given now. */
async function carryOn({ header, run, hasStoredLimits }: Found, given: Flags, io: Io): Promise<number> {
  const { id: runId, status, answer, usage } = run;
  if (status === "done" && answer !== undefined) {
    new Printer(io, { showsText: !given.json }).answer(answer);
    return reportOutcome({ status, answer, runId, usage }, given, io);
  }
  const runner = runnerOf(header);
  if (runner) {
    const budget = budgetOf({ ...given, hasStoredLimits: true });
    await withStore(given, { creates: false }, (store) => new StoreInside(store).askToResume(runId, budget));
    if (given.json) printJson(io, { status: "submitted", runId });
    note(io, `Run ${runId} goes on when ${runner} takes it up.`);
    return EXIT.done;
  }
  if (!isOurs(header) && !given.module) {
    throw new ConfigError(
      "module_needed",
      `Run ${runId} was started by a program of your own. Name it with --module FILE.`,
    );
  }
  return withStoredFlags({ header, hasStoredLimits }, given, async (flags) => {
    if (flags.pipeline) return (await import("./pipeline.ts")).runPipeline(header.input, flags, io, runId);
    if (flags.command) return (await import("./fix.ts")).fix(flags, io, { runId });
    return withSetup(flags, io, (setup) =>
      runAndReport(header.input, setup, { runId, session: header.session, intent: "resume" }),
    );
  });
}
