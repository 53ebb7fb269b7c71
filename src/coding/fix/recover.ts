import { existsSync } from "node:fs";
import type { RunRecord, Store } from "../../index.ts";
import { record } from "../../util/index.ts";
import { cleanUpCrashedRun } from "../../runs/internal.ts";
import type { Workspace } from "../../workspace/internal.ts";
import { saveCopies, undoEdits } from "./edits.ts";
import type { Edit, FixState, Job } from "./state.ts";

export const GRAPH_NAME = "fix";

/** Puts back the files that a killed run was trying a fix on, and ends that run unless it is the one being `resumed`. */
export async function recoverFiles(
  store: Store,
  { workspace, logger }: Pick<Job, "workspace" | "logger">,
  resumed: string | undefined,
): Promise<void> {
  for (const { id, kind, name } of await store.listRuns({ status: "crashed" })) {
    const isFix = kind === "graph" && name === GRAPH_NAME;
    if (!isFix || !(await ranIn(store, id, workspace))) continue;
    const cleanUp = (records: readonly RunRecord[]): void => {
      const edits = editsBeingWritten(records);
      const left = undoEdits(workspace, edits);
      for (const edit of edits) {
        const { path } = edit;
        logger.info(
          left.includes(path)
            ? `${path} has changed since run ${id} was killed, so it is left as it is. The original is in ${saveCopies([edit], "before")}`
            : `Restored ${path}, as run ${id} was killed`,
        );
      }
    };
    await cleanUpCrashedRun(store, id, { cleanUp, goesOn: id === resumed });
  }
}

/** The edits of the last fix, if the run died in a step that writes them to the files. */
function editsBeingWritten(records: readonly RunRecord[]): readonly Edit[] {
  const openSteps = new Set<string>();
  let edits: readonly Edit[] = [];
  for (const each of records) {
    if (each.type === "step_start") openSteps.add(each.key);
    if (each.type !== "step_end") continue;
    openSteps.delete(each.key);
    const isNewFix = each.status === "finished" && /^generate_fix:\d+$/.test(each.key);
    // This is what `generate_fix` returned.
    if (isNewFix) edits = (each.value as FixState).currentFix?.edits ?? [];
    // And this is what the model's staged files came to, before a trial in the middle of its work.
    if (each.status === "finished" && each.key.endsWith("/edits")) edits = each.value as unknown as Edit[];
  }
  const wasWriting = [...openSteps].some((key) => /\/(try|apply)$/.test(key));
  return wasWriting ? edits : [];
}

/** The same for a store other than ours: each working folder has its own. */
export async function recoverFromFile(
  path: string,
  job: Pick<Job, "workspace" | "logger">,
  resumed: string | undefined,
): Promise<void> {
  if (!existsSync(path)) return;
  const store = await (await import("../../stores/sqlite.ts")).openSqliteStore(path);
  await recoverFiles(store, job, resumed).finally(() => store.close());
}

async function ranIn(store: Store, runId: string, { root }: Workspace): Promise<boolean> {
  const run = await store.getRun(runId);
  return record(run?.metadata?.agentlite).root === root;
}
