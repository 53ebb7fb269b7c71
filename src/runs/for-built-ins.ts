/** What the built-in programs need of the journal and users do not get. Each function says why it cannot be public. */
import type { Context } from "../core/context.ts";
import type { Json } from "../util/json.ts";
import { addCleanUp } from "../journal/clean-ups.ts";
import { scopeOf } from "../journal/context.ts";
import { isDriven } from "../journal/driver.ts";
import { Journal } from "../journal/journal.ts";
import { Masking } from "../journal/masking.ts";
import { type RunRecord, toRecord } from "../journal/records.ts";
import { rowAfter } from "../sessions/endings.ts";
import type { Store } from "./store.ts";

/**
 * What the steps of this node's graph had returned before this process took the run up, by key, oldest first.
 *
 * A resume does not enter a finished node, so a pipeline rebuilds its files and conversations from these. Records
 * cannot serve: they keep secrets masked, and a pipeline that is nested in another run is given no store.
 */
export function earlierStepResults(context: Context): Map<string, Json | undefined> {
  const results = new Map<string, Json | undefined>();
  const scope = scopeOf(context);
  const journal = scope?.env.run.journal;
  if (!scope || !journal) return results;
  const graphPath = scope.path.slice(0, scope.path.lastIndexOf("/") + 1);
  for (const [key, { end }] of journal.past.steps) {
    if (end?.type === "finished" && key.startsWith(graphPath)) results.set(key, journal.masking.reveal(end).value);
  }
  return results;
}

/**
 * Masks a value in whatever this run stores from now on. A `redact` hook cannot serve: it sees only an agent's
 * messages, and a forge's token may be in the result or the error of any step.
 */
export function keepOutOfJournal(context: Context, secret: string): void {
  scopeOf(context)?.env.run.journal?.masking.tokens.add(secret);
}

/**
 * Calls `action` when the run that a tool was called in has ended. An extension's `run` hook cannot serve:
 * the workspace tools are plain tools, which any agent may be given.
 */
export function whenRunEnds(context: Context, action: () => void): void {
  const scope = scopeOf(context);
  if (scope) addCleanUp(scope, action);
}

/**
 * Has `cleanUp` undo what a crashed run left half done, and then cancels the run, unless it `goesOn`. It does nothing if another
 * process has the run.
 *
 * The run is claimed meanwhile, so that nobody resumes it or cleans up as well, and its records have their secrets put
 * back, so that a file can be restored from them. The `Store` offers neither to readers.
 */
export async function cleanUpCrashedRun(
  store: Store,
  runId: string,
  { cleanUp, goesOn }: { cleanUp: (records: readonly RunRecord[]) => void; goesOn: boolean },
): Promise<void> {
  const { backend } = store;
  const row = await backend.run(runId);
  if (row?.status !== "running" || isDriven(row)) return;
  const masking = new Masking();
  const journal = await Journal.claim({ backend, runId, masking }, row);
  if (!journal) return;
  try {
    const entries = await backend.entries(runId);
    cleanUp(entries.map((entry) => toRecord(runId, masking.reveal(entry))));
    if (goesOn) {
      await journal.commit({ set: { driver: null } });
      return;
    }
    const ending = { status: "stopped", reason: "cancelled" } as const;
    await journal.commit({
      append: [{ type: "ended", ...ending }],
      set: rowAfter(ending),
      spend: journal.past.booking,
    });
  } finally {
    journal.close();
  }
}
