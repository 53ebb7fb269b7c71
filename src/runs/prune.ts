import { type Backend, QUEUED, queuedId, type RunRow } from "../journal/backend.ts";
import { isDriven } from "../journal/driver.ts";

/** Deletes the runs that were last active before the time `before` and that nothing needs, and returns their ids. */
export async function pruneRuns(backend: Backend, before: number): Promise<string[]> {
  const deleted: string[] = [];
  const deleteAll = async (): Promise<boolean> => {
    let hadDeletedSession = false;
    // Newest first, so a run goes before the one that it refers to.
    for (const row of await backend.runs({})) {
      if (row.updatedAt > before || !(await isOver(backend, row))) continue;
      if (await backend.deleteRun({ runId: row.id, epoch: row.epoch })) {
        deleted.push(row.id);
        hadDeletedSession ||= row.session !== undefined && !(await backend.session(row.session));
      } else if (row.status === "done" && row.aloneFrom !== undefined && row.base !== undefined) {
        // Its conversation was shortened, so what follows it does not need the runs before it.
        await backend.releaseBase(row.id);
      }
    }
    return hadDeletedSession;
  };
  await (backend.reclaiming?.(deleteAll) ?? deleteAll());
  return deleted;
}

/** A paused or crashed run is over too if its session has gone, as it can then never be resumed. */
async function isOver(backend: Backend, row: RunRow): Promise<boolean> {
  const { id, kind, status, session } = row;
  if (kind === QUEUED || isDriven(row) || (await backend.run(queuedId(id)))) return false;
  if (status !== "running" && status !== "paused") return true;
  return session !== undefined && (await backend.session(session))?.runId !== id;
}
