import type { SessionMove } from "../journal/backend.ts";
import type { Header } from "../journal/entry.ts";
import { pinSession } from "../journal/history.ts";
import { readPast } from "../journal/journal.ts";
import { sessionBusy } from "../journal/open-run.ts";
import { isOwned } from "../journal/owner.ts";
import type { Store } from "../journal/store.ts";
import { DENIED_BY_NEW_MESSAGE } from "./prompts.ts";

/**
 * Finds where a new run picks up a session. If its last run is paused or crashed, that run's open approvals are
 * denied and `wrapUp` ends it, so that what it did and did not do is in the conversation.
 */
export async function takeSession(
  store: Store,
  name: string,
  wrapUp: (runId: string, header: Header) => Promise<unknown>,
): Promise<{ history: Header["history"]; move: SessionMove }> {
  const { backend } = store;
  const from = await backend.session(name);
  let last = from && from.seq === undefined ? await backend.run(from.runId) : undefined;
  const past = last && last.status !== "done" && !isOwned(last) ? await readPast(backend, last.id) : undefined;
  if (last && past && (last.status === "paused" || last.status === "running" || past.ending?.stalled)) {
    const { header, waits, answers } = past;
    for (const [id, { wait }] of waits) {
      if (answers.has(id) || wait.kind === "question") continue;
      await store.decide(last.id, id, { approved: false, reason: DENIED_BY_NEW_MESSAGE });
    }
    await wrapUp(last.id, header);
    last = await backend.run(last.id);
  }
  if (last && isOwned(last)) throw sessionBusy(name);
  return { history: await pinSession(backend, from), move: { name, from, fromEpoch: last?.epoch } };
}
