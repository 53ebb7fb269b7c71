/** Reads a session as its people know it, from the runs themselves and not from the history that the model gets. */
import { areOtherOwners } from "../journal/whose.ts";
import { sameJson } from "../util/json.ts";
import type { Message } from "../core/message.ts";
import { type Backend, baseOf, type RunRow, type SessionHead } from "../journal/backend.ts";
import type { Entry, Header, KeptCall } from "../journal/entry.ts";
import { APPENDED, QUEUED } from "../journal/labels.ts";
import { toRecord } from "../journal/records.ts";
import type { Change, Said } from "../views/changes.ts";
import { RunFold } from "../views/run-fold.ts";
import { CallFold } from "../views/call-fold.ts";
import { loadHistory } from "./history.ts";

/** A message and what the agent did until the next one, or a late reply. */
export interface Exchange {
  /** That of the message, or of the late reply. */
  readonly id: string;
  /** The run that took the message, or that replies. */
  readonly runId: string;
  readonly at: number;
  /** The number of the record that begins it. */
  readonly seq: number;
  /** A late reply has none, and nor has a note to the model. */
  readonly message?: Said;
  readonly reply: Change[];
  /** Its run has no later one, so the run's ending is this one's. */
  isLastOfRun: boolean;
}

export interface ReadRun {
  readonly fold: RunFold;
  readonly entries: readonly Entry[];
  readonly exchanges: readonly Exchange[];
}

export interface ReadSession {
  readonly head: SessionHead | undefined;
  readonly exchanges: readonly Exchange[];
  readonly runs: ReadonlyMap<string, ReadRun>;
}

/** By the id of each of a session's rows, its kind and how many were made before it. */
type SentOrder = ReadonlyMap<string, { readonly kind: string; readonly index: number }>;

export async function readSession(backend: Backend, name: string): Promise<ReadSession> {
  // The rows are read before the session, so a message that has just begun is found in the one or the other.
  const rows = (await backend.runs({ session: name })).reverse();
  const head = await backend.session(name);
  const runs = new Map<string, ReadRun>();
  const read = async (runId: string): Promise<ReadRun | undefined> => {
    const run = runs.get(runId) ?? foldRun(runId, await backend.entries(runId));
    if (run) runs.set(runId, run);
    return run;
  };

  let exchanges: Exchange[] = [];
  for (const { place, own } of (await stretchesTo(head, read)).reverse()) {
    exchanges.push(...own);
    if (place.seq !== undefined && place.length !== undefined) {
      const dropped = (await loadHistory(backend, { ...place, length: undefined })).slice(place.length);
      const kept = withoutDropped(exchanges, dropped, runs);
      exchanges = await withRefusedUntilRewind(backend, {
        kept,
        before: exchanges,
        from: exchanges.length - own.length,
      });
    }
  }
  const shown = new Set(exchanges.map(({ id }) => id));
  const sentOrder = new Map(rows.map(({ id, kind }, index) => [id, { kind, index }]));
  const owner = head && runs.get(head.runId)?.fold.start;
  for (const row of rows.filter((each) => isOutsideConversation(each) && !areOtherOwners(owner, each))) {
    const run = shown.has(row.id) ? undefined : await read(row.id);
    const [exchange] = run?.exchanges ?? [];
    if (!exchange?.message || run?.entries.some(({ type }) => type === "dropped")) continue;
    // A message that is still to be answered comes last, and one that never will be stays where it was sent.
    const isAwaited = row.status === "queued" || row.kind === "graph";
    const place = isAwaited ? -1 : placeWhereSent(exchanges, exchange, { sentOrder, runs });
    exchanges.splice(place === -1 ? exchanges.length : place, 0, exchange);
  }
  return { head, exchanges: withKeptCalls(exchanges, runs), runs };
}

/**
 * The model never had a refused message, so its history cannot say on which side of a rewind that stands. The rows of the
 * steering messages that were dropped say so. `from` is where the last stretch begins.
 */
async function withRefusedUntilRewind(
  backend: Backend,
  { kept, before, from }: { kept: Exchange[]; before: readonly Exchange[]; from: number },
): Promise<Exchange[]> {
  for (const [index, { id, message, seq }] of before.entries()) {
    const isSteering = index >= from && message !== undefined && seq > 1;
    if (!isSteering || !(await backend.entries(id)).some(({ type }) => type === "dropped")) continue;
    const refused = before.slice(kept.length, index).filter((each) => each.message?.refused !== undefined);
    return [...kept.slice(0, index), ...refused];
  }
  return kept;
}

export function isNoteOnRewind(run: ReadRun | undefined): boolean {
  const last = run?.entries.at(-1);
  // A note on the end of a run, which is named after that, may also pass a rewind's calls on.
  return (
    run?.fold.start?.noteOn !== undefined &&
    last?.type === "ended" &&
    last.transcript?.kept !== undefined &&
    !run.fold.runId.includes("/note-")
  );
}

/** The run of the message after a rewind shows the calls that were kept. If it has no run of its own, they are put in here. */
function withKeptCalls(exchanges: readonly Exchange[], runs: ReadonlyMap<string, ReadRun>): Exchange[] {
  /** Of each rewind since the last message. There are several if a late reply has come between them. */
  let notes: (readonly KeptCall[])[] = [];
  return exchanges.map((exchange) => {
    const { runId, seq, message, reply } = exchange;
    const run = runs.get(runId);
    if (isNoteOnRewind(run)) notes.push(run?.fold.start?.noteOn ?? []);
    if (!message || notes.length === 0) return exchange;
    const showsLastNote = seq === 1 && run?.fold.start?.kept?.some(({ wasShown }) => !wasShown);
    const kept = (showsLastNote ? notes.slice(0, -1) : notes).flat();
    const cards = new CallFold().showKept(kept).map((change) => ({ ...change, seq }));
    notes = [];
    return { ...exchange, reply: [...cards, ...reply] };
  });
}

function isOutsideConversation({ kind }: RunRow): boolean {
  return kind === QUEUED || kind === "graph";
}

/** The index of the exchange before which a message stands that is not in the conversation, or -1 if it comes last. */
function placeWhereSent(
  exchanges: readonly Exchange[],
  sent: Exchange,
  { sentOrder, runs }: { sentOrder: SentOrder; runs: ReadonlyMap<string, ReadRun> },
): number {
  const own = sentOrder.get(sent.runId)!.index;
  // Two messages may be sent in the same millisecond. A late reply has no row, and its time says enough.
  const isAfter = (id: string): boolean => (sentOrder.get(id)?.index ?? Infinity) > own;
  const isSentLater = (id: string): boolean => sentOrder.has(id) && sentOrder.get(id)?.kind !== APPENDED && isAfter(id);
  const firstLater = exchanges.findIndex(({ id, message }) => message && isSentLater(id));
  // An earlier message that was stopped and then resumed may stand behind later ones, and says nothing of this one's place.
  const inOrder = firstLater === -1 ? exchanges : exchanges.slice(0, firstLater);
  const lastEarlier = inOrder.findLastIndex(({ id, message }) => message && !isAfter(id));
  return exchanges.findIndex(
    ({ id, at }, index) => index > lastEarlier && at >= sent.at && !isNoteOnRewind(runs.get(id)) && isAfter(id),
  );
}

/** From the session's last stretch back to the first that is still stored, each with the exchanges that begin in it. */
async function stretchesTo(
  head: SessionHead | undefined,
  read: (runId: string) => Promise<ReadRun | undefined>,
): Promise<{ place: SessionHead; own: Exchange[] }[]> {
  const stretches: { place: SessionHead; own: Exchange[] }[] = [];
  for (let place = head; place; ) {
    const run = await read(place.runId);
    if (!run) break;
    const last = place.seq ?? Infinity;
    const first = stretchStart(run.entries, last);
    stretches.push({ place, own: run.exchanges.filter(({ seq }) => seq >= first.seq && seq <= last) });
    place = baseOf(first);
  }
  return stretches;
}

/** The entry that begins the stretch which has the entry `seq`. */
export function stretchStart(entries: readonly Entry[], seq: number): Entry & Pick<Header, "history"> {
  const begins = (entry: Entry): boolean => entry.type === "opened" || (entry.type === "came_back" && !!entry.history);
  // A run's first entry is `opened`.
  return entries.findLast((entry) => entry.seq <= seq && begins(entry))!;
}

export function foldRun(runId: string, entries: readonly Entry[]): ReadRun | undefined {
  const [first] = entries;
  if (!first) return undefined;
  const fold = new RunFold(runId);
  let current: Exchange = { id: runId, runId, at: first.at, seq: 1, reply: [], isLastOfRun: false };
  const exchanges = [current];
  for (const change of entries.flatMap((entry) => fold.add(toRecord(runId, entry)))) {
    if (change.type !== "message" && change.type !== "late") {
      current.reply.push(change);
      continue;
    }
    const { id, at, seq } = change;
    const message = change.type === "message" ? change : undefined;
    const exchange = { id, runId, at, seq, message, reply: [], isLastOfRun: false };
    if (seq === 1) exchanges[0] = exchange;
    else exchanges.push(exchange);
    // The model never gets a refused message, so what it says next is still for the one before.
    if (message?.refused === undefined) current = exchange;
  }
  current.isLastOfRun = true;
  return { fold, entries, exchanges };
}

/** A fork, or a rewind to a message that steered, ends inside a stretch. `dropped` is what the model no longer has. */
function withoutDropped(
  exchanges: readonly Exchange[],
  dropped: readonly Message[],
  runs: ReadonlyMap<string, ReadRun>,
): Exchange[] {
  const kept = [...exchanges];
  let replies = dropped.filter(({ role }) => role === "assistant").length;
  const isDropped = ({ message, reply }: Exchange): boolean =>
    !reply.some(({ type }) => type === "turn") &&
    (!message || message.refused !== undefined || dropped.some(({ content }) => sameJson(content, message.content)));
  for (let last = kept.at(-1); last && dropped.length > 0; last = kept.at(-1)) {
    const turn = last.reply.findLastIndex(({ type }) => type === "turn");
    const change = last.reply[turn];
    if (change?.type === "turn" && (replies > 0 || !hasSpoken(last, change.key, runs))) {
      if (hasSpoken(last, change.key, runs)) replies--;
      kept[kept.length - 1] = { ...last, reply: last.reply.slice(0, turn), isLastOfRun: false };
    } else if (change || !(replies > 0 || (last.message?.role !== "assistant" && isDropped(last)))) break;
    else if (kept.pop()?.message?.role === "assistant") replies--;
  }
  return kept;
}

/** Whether the turn left a message of the model's in the conversation. */
function hasSpoken({ runId, reply }: Exchange, turn: string, runs: ReadonlyMap<string, ReadRun>): boolean {
  const isCut = reply.some((change) => change.type === "reply" && change.turn === turn && change.isCut);
  return isCut || runs.get(runId)?.fold.turns.get(turn)?.reply !== undefined;
}
