/** The messages that wait for a busy session. Each is a stored row, so it survives a crash, and rows have an order. */
import { StoreError } from "../core/errors.ts";
import { sameJson } from "../core/json.ts";
import type { Message } from "../core/message.ts";
import { parseMessage } from "../core/parse-message.ts";
import { noteKeysInEnvironment } from "../core/secrets.ts";
import { type Backend, QUEUED, queuedId, runIdOf, type RunRow, type SessionMove } from "../journal/backend.ts";
import { isDriven } from "../journal/driver.ts";
import type { Header } from "../journal/entry.ts";
import { pinSession } from "./history.ts";
import { handOnSignals, Journal, otherOwner, readHeader } from "../journal/journal.ts";
import { Masking } from "../journal/masking.ts";

/** The kind of a run that only says which other run took its message. */
export const JOINED = "joined";
/** The kind of a run that only adds a message to its session. */
export const APPENDED = "appended";

export interface QueuedMessage {
  readonly runId: string;
  readonly row: RunRow;
  readonly header: Header;
}

/** An appended message is stored whole, and any other as the user's prompt. */
export function messageOf({ whenBusy, input }: Header): Message {
  return parseMessage(whenBusy === "append" ? input : { role: "user", content: input });
}

/** Stores a message under the id of the run that it will be. The same id again changes nothing, and gives `false`. */
export async function enqueue(
  backend: Backend,
  runId: string,
  header: Omit<Header, "kind">,
  driver?: string,
): Promise<boolean> {
  const { name, session, whenBusy } = header;
  // Another run may take a message that waits, so its owner is checked before it is stored.
  const owner = session === undefined || !whenBusy ? header.owner : await ownerFor(backend, session, header.owner);
  const about = { kind: QUEUED, name, session, owner };
  const times = { createdAt: Date.now(), updatedAt: Date.now() };
  noteKeysInEnvironment();
  const first = new Masking().mask({ type: "opened", format: 2, ...header, ...about } as const);
  return backend.create({ id: queuedId(runId), ...about, ...times, status: "paused", epoch: 1, driver }, first);
}

/** Refuses a message whose id is already another's. */
export async function checkSameMessage(backend: Backend, runId: string, header: Header): Promise<void> {
  const [queued] = await backend.entries(queuedId(runId), 0, 1);
  const stored = queued?.type === "opened" ? queued : await backend.run(runId);
  if (!stored) return;
  if (areOtherOwners(stored.owner, header.owner)) throw otherOwner(`Run ${runId}`);
  // The input of a run that has begun is checked when the run is opened.
  const isSameInput = !("input" in stored) || sameJson(stored.input, new Masking().mask(header).input);
  if (isSameInput && stored.session === header.session) return;
  const message = `Run ${runId} was started with another input or session. Pass the same one, or use a new runId.`;
  throw new StoreError("run_mismatch", message);
}

/** Says whether the run was queued. */
export async function unqueue(backend: Backend, runId: string): Promise<boolean> {
  await handOnSignals(backend, runId);
  return backend.deleteRun({ runId: queuedId(runId), epoch: 1 });
}

/** The owner of a new message. One that differs from the session's is refused. */
export async function ownerFor(
  backend: Backend,
  session: string,
  given: string | undefined,
): Promise<string | undefined> {
  const head = await backend.session(session);
  const { owner } = (head && (await backend.run(head.runId))) ?? {};
  if (areOtherOwners(owner, given)) throw otherOwner(`Session "${session}"`);
  return owner ?? given;
}

function areOtherOwners(one: string | undefined, other: string | undefined): boolean {
  return one !== undefined && other !== undefined && one !== other;
}

/** Oldest first, without those whose runs have begun. */
export async function queuedMessages(backend: Backend, session: string): Promise<QueuedMessage[]> {
  const messages: QueuedMessage[] = [];
  for (const row of (await backend.runs({ session, status: "paused" })).reverse()) {
    if (row.kind !== QUEUED) continue;
    const runId = runIdOf(row.id);
    const [first] = await backend.entries(row.id, 0, 1);
    if (first?.type !== "opened" || first.whenBusy === undefined || (await backend.run(runId))) continue;
    messages.push({ runId, row, header: new Masking().reveal(first) });
  }
  return messages;
}

/** Records that the run `hostId` has taken a queued message, or has refused it for a reason. */
export async function markJoined(
  backend: Backend,
  runId: string,
  joined: NonNullable<Header["joined"]>,
): Promise<void> {
  const row = await backend.run(queuedId(runId));
  if (!row) return;
  const header = { kind: JOINED, name: row.name, input: null, session: row.session, owner: row.owner, joined };
  if (!(await storeDoneRun(backend, runId, header))) await endIfCrashed(backend, await backend.run(runId));
  await unqueue(backend, runId);
}

/** Adds the appended messages at the front of the queue to the conversation, if the session's last run is over. */
export async function flushAppended(backend: Backend, session: string): Promise<void> {
  const head = await backend.session(session);
  await endIfCrashed(backend, head && (await backend.run(head.runId)));
  for (const { runId, header } of await queuedMessages(backend, session)) {
    if (header.whenBusy !== "append") return;
    const from = await backend.session(session);
    const before = from && (await backend.run(from.runId));
    const last = from?.seq === undefined ? before : undefined;
    if (last?.status === "running" || last?.status === "paused") return;
    // The session may have got its owner since the message was stored.
    if (areOtherOwners(before?.owner, header.owner)) {
      await unqueue(backend, runId);
      continue;
    }
    const owner = before?.owner ?? header.owner;
    const history = await pinSession(backend, from);
    const agent = await agentAt(backend, history);
    const stored = { ...header, kind: APPENDED, whenBusy: undefined, owner, history, agent };
    const move = { name: session, from, fromEpoch: last?.epoch };
    if (!(await storeDoneRun(backend, runId, stored, move))) return;
    await unqueue(backend, runId);
  }
}

/** The agent that a handoff had left in charge at this place in a conversation. */
export async function agentAt(backend: Backend, history: Header["history"]): Promise<string | undefined> {
  if (!history || !("runId" in history)) return undefined;
  const [ending] = await backend.entries(history.runId, history.seq - 1, 1);
  return ending?.type === "ended" ? ending.transcript?.agent : undefined;
}

async function storeDoneRun(backend: Backend, runId: string, header: Header, move?: SessionMove): Promise<boolean> {
  const journal = await Journal.create({ backend, runId, masking: new Masking() }, header, move);
  if (journal) await endAsDone(journal);
  return journal !== undefined;
}

/** A joined or appended run is stored in two writes, and its process may have died between them. */
async function endIfCrashed(backend: Backend, row: RunRow | undefined): Promise<void> {
  if (row?.status !== "running" || (row.kind !== JOINED && row.kind !== APPENDED)) return;
  const journal = await Journal.claim({ backend, runId: row.id, masking: new Masking() }, row);
  if (!journal) return;
  await endAsDone(journal);
  await unqueue(backend, row.id);
}

async function endAsDone(journal: Journal): Promise<void> {
  const { kind, input, agent } = journal.past.header;
  try {
    const transcript = kind === APPENDED ? { continues: true, items: [parseMessage(input)], agent } : undefined;
    await journal.append({ type: "ended", status: "done", transcript });
  } finally {
    journal.close();
  }
}

/** What has to happen next for a queued message to be answered. */
export type NextMove =
  /** It is this message's turn, or its run has begun already. */
  | { readonly kind: "start" }
  | ({ readonly kind: "joined" } & NonNullable<Header["joined"]>)
  /** The session's run has crashed, or is paused and can take this message. */
  | { readonly kind: "resume"; readonly run: RunRow }
  /** The process that queued an earlier message has died. */
  | { readonly kind: "start_earlier"; readonly message: QueuedMessage }
  /** The message has been erased, or cancelled by another caller. */
  | { readonly kind: "gone" }
  | { readonly kind: "wait" };

export async function nextMove(backend: Backend, runId: string, { session, whenBusy }: Header): Promise<NextMove> {
  if (session === undefined) return { kind: "start" };
  await flushAppended(backend, session);
  // The queue is read before the session, so a message that has just left the one is found in the other.
  const queue = await queuedMessages(backend, session);
  const head = await backend.session(session);
  const last = head && head.seq === undefined ? await backend.run(head.runId) : undefined;
  const own = await backend.run(runId);
  if (own) {
    const { joined } = own.kind === JOINED ? await readHeader(backend, runId) : {};
    return joined ? { kind: "joined", ...joined } : { kind: "start" };
  }
  const [first] = queue;
  const message = queue.find((each) => each.runId === runId);
  if (!first || !message) return { kind: "gone" };
  // Another owner has begun the session since the message was stored. Starting its run refuses it.
  if (areOtherOwners(last?.owner, message.row.owner)) return { kind: "start" };
  if (last?.status === "running" && last.kind === APPENDED) return { kind: "wait" };
  if (last?.status === "running") return isDriven(last) ? { kind: "wait" } : { kind: "resume", run: last };
  if (last?.status === "paused") return whenBusy === "steer" ? { kind: "resume", run: last } : { kind: "wait" };
  // The session may only look free because it has been erased, with this message, since the queue was read.
  if (first === message) return (await backend.run(queuedId(runId))) ? { kind: "start" } : { kind: "wait" };
  // A message that was submitted to Temporal has no driver, and its workflow sees to it.
  const isOrphan = first.row.driver !== undefined && !isDriven(first.row);
  return isOrphan ? { kind: "start_earlier", message: first } : { kind: "wait" };
}
