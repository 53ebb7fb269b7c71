/** A chat as its owner may see it. */
import type { ReadRun } from "../sessions/internal.ts";
import { type EndUpdate, type MessageUpdate, steered, stopped, type Update } from "../views/internal.ts";
import type { ReplyStart } from "./feed.ts";
import type { RunView } from "./run-view.ts";
import type { Service } from "./service.ts";

/** A message and what the agent did until the next one, or a late reply. One that is over has an `end` last. */
export interface Exchange extends ReplyStart {
  readonly message?: MessageUpdate;
  readonly reply: readonly Update[];
}

/** The id that the client gave the message which this run began with. */
export function clientIdOf(runId: string): string {
  return /^msg_[\da-f]{24}_(.+)$/s.exec(runId)?.[1] ?? runId;
}

/** A message is followed by its own row, which says whether a run has taken it or refused it. */
export function startOf({ id, runId, message }: Exchange): ReplyStart {
  return { id, runId: message ? id : runId };
}

export function endOf({ reply }: Exchange): (EndUpdate & Update) | undefined {
  const last = reply.at(-1);
  return last?.type === "end" ? last : undefined;
}

/** The whole chat, without what an edit or a regeneration has replaced. */
export async function readExchanges({ inside, feed }: Service, session: string, owner: string): Promise<Exchange[]> {
  const { exchanges: stored, runs } = await inside.session(session);
  const views = new Map<string, RunView>();
  const exchanges: Exchange[] = [];
  /** Where each of a graph's messages stands. A graph has no conversation to rewind, so it is cut here. */
  const places = new Map<string, number>();
  for (const { id, runId, seq, message, reply: changes, isLastOfRun } of stored) {
    const run = runs.get(runId)!;
    const { start } = run.fold;
    if (start?.noteOn || start?.owner !== owner) continue;
    const view = views.get(runId) ?? feed.viewOf(run.fold);
    views.set(runId, view);
    const reply = view.show(changes);
    if (message?.refused !== undefined) reply.push(stopped(id, "input_refused", message.refused));
    else if (!isLastOfRun) reply.push(steered(runId, nextReplyAfter(run, seq), run.fold.usage));
    else if (feed.isSettled(run.fold)) reply.push(...view.finish());

    const replaced = message && places.get(clientIdOf(id));
    if (replaced !== undefined && clientIdOf(exchanges[replaced]?.id ?? "") === clientIdOf(id))
      exchanges.length = replaced;
    const [shown] = message ? view.show([{ ...message, seq }]).filter((each) => each.type === "message") : [];
    places.set(clientIdOf(id), exchanges.push({ id, runId, message: shown, reply }) - 1);
  }
  return exchanges;
}

function nextReplyAfter({ exchanges }: ReadRun, seq: number): number {
  return exchanges.find((each) => each.seq > seq && each.message?.refused === undefined)?.seq ?? seq;
}
