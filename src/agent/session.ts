import { needsPerson } from "../core/outcome.ts";
import type { SessionMove } from "../journal/backend.ts";
import { isApproval } from "../journal/decision.ts";
import { isDriven } from "../journal/driver.ts";
import type { Header } from "../journal/entry.ts";
import { pinSession } from "../sessions/history.ts";
import { otherOwner, readPast } from "../journal/journal.ts";
import { sessionBusy } from "../runs/open-run.ts";
import type { Past } from "../journal/past.ts";
import { flushAppended } from "../sessions/mailbox.ts";
import type { Store } from "../runs/store.ts";
import { DENIED_BY_NEW_MESSAGE } from "./prompts.ts";

export interface SessionRequest {
  readonly name: string;
  readonly owner: string | undefined;
  /** The message has waited in the session's queue, so it ends no run that can go on. */
  readonly wasQueued: boolean;
  /** Runs the calls of an unfinished run that a person has approved or answered, and makes no model call. */
  readonly actOnAnswers: (runId: string, header: Header) => Promise<unknown>;
  /** Ends an unfinished run, and starts nothing in it. */
  readonly end: (runId: string, header: Header) => Promise<unknown>;
}

/**
 * Finds where a new run picks up a session. If its last run is paused or crashed, that run's open approvals are
 * denied and it is ended, so that what it did and did not do is in the conversation.
 */
export async function takeSession(
  store: Store,
  request: SessionRequest,
): Promise<Pick<Header, "history" | "owner"> & { move: SessionMove }> {
  const { backend } = store;
  const { name } = request;
  await flushAppended(backend, name);
  const from = await backend.session(name);
  const head = from && (await backend.run(from.runId));
  const owner = request.owner ?? head?.owner;
  if (owner !== (head?.owner ?? owner)) throw otherOwner(`Session "${name}"`);

  let last = from?.seq === undefined ? head : undefined;
  if (request.wasQueued && (last?.status === "paused" || last?.status === "running")) throw sessionBusy(name);
  const past = last && last.status !== "done" && !isDriven(last) ? await readPast(backend, last.id) : undefined;
  if (last && past && (last.status === "paused" || last.status === "running" || past.ending?.stalled)) {
    await denyOpenApprovals(store, last.id, past);
    if (hasUnusedAnswer(past)) {
      await request.actOnAnswers(last.id, past.header);
      await denyOpenApprovals(store, last.id, await readPast(backend, last.id));
    }
    await request.end(last.id, past.header);
    last = await backend.run(last.id);
    // Messages that were appended while it was paused follow it now.
    if (last?.status === "stopped" && !(await readPast(backend, last.id)).ending?.stalled)
      return takeSession(store, request);
  }
  if (last && isDriven(last)) throw sessionBusy(name);
  return { history: await pinSession(backend, from), owner, move: { name, from, fromEpoch: last?.epoch } };
}

async function denyOpenApprovals(store: Store, runId: string, { waits, answers }: Past): Promise<void> {
  for (const [id, { wait }] of waits) {
    if (answers.has(id) || wait.kind === "question" || !needsPerson(wait)) continue;
    await store.decide(runId, id, { approved: false, reason: DENIED_BY_NEW_MESSAGE });
  }
}

/** Whether a person has said yes, or given an answer, that the run has not acted on yet. */
function hasUnusedAnswer({ answers, waits, steps, settled }: Past): boolean {
  return [...answers.values()].some(({ key, decision, seq }) => {
    if (!isApproval(decision) && typeof decision !== "string") return false;
    if (waits.get(key)?.wait.kind === "approval") return !steps.has(key.replace(/approval-(\d+)$/, "tool-$1"));
    return settled?.status === "paused" && seq > settled.seq;
  });
}
