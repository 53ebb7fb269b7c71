/** A chat's Stop, for a run that has calls waiting beside the reply that it is writing. */
import type { Backend } from "../journal/backend.ts";
import { abortIfDrivenHere } from "../journal/cancel-watch.ts";
import { turnName, turnNumber } from "../journal/keys.ts";
import type { RunFold } from "../views/run-fold.ts";
import { endingCommit } from "./endings.ts";
import { StoredRun } from "./stored-run.ts";

/** Ends the reply and leaves the waits open. Says `false` if the run has no such waits, so that a cancel costs none. */
export async function stopReply(backend: Backend, runId: string): Promise<boolean> {
  for (;;) {
    const run = await StoredRun.read(backend, await backend.run(runId));
    if (!run) return false;
    const { fold, row, past } = run;
    const { shownWaits } = fold;
    const open = run.outstandingCalls.flatMap((call) => fold.waitsOf(call)).filter((each) => shownWaits.includes(each));
    if (open.length === 0) return false;
    const stoppedTurn = row.status === "running" && !past.aside ? turnOfLateReply(fold) : undefined;
    if (stoppedTurn === undefined) return true;
    const waits = open.map(({ wait }) => wait);
    if (await backend.commit(endingCommit(run, { status: "paused", waits, stoppedTurn }))) {
      abortIfDrivenHere(backend, runId);
      return true;
    }
  }
}

/** The first turn that has no reply yet. Until a run has come back, it only does what has been approved. */
function turnOfLateReply({ lastTurn, returns }: RunFold): string | undefined {
  const cameBackAt = turnNumber(returns.at(-1)?.turn ?? "");
  if (cameBackAt === undefined || !lastTurn) return undefined;
  return turnName(Math.max(cameBackAt, (turnNumber(lastTurn.key) ?? 0) + (lastTurn.reply ? 1 : 0)));
}
