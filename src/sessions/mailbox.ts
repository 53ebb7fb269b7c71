/** A session's mailbox. A message is a run's row with the status `queued`, and rows have an order. */
import { StoreError } from "../core/errors.ts";
import { firstEpoch } from "../journal/epoch.ts";
import { areOtherOwners, inherited, whose, type Whose } from "../journal/whose.ts";
import { type Json, sameJson } from "../util/json.ts";
import type { Message } from "../core/message.ts";
import { noteKeysInEnvironment } from "../core/secrets.ts";
import { digest } from "../util/text.ts";
import { type Backend, type Commit, joinCommits, type RunRow, type RunWrite } from "../journal/backend.ts";
import type { Header } from "../journal/entry.ts";
import { asItIs, otherOwner, readHeader } from "../journal/journal.ts";
import { JOINED, QUEUED } from "../journal/labels.ts";
import { Masking } from "../journal/masking.ts";

/** A message as it is posted. The program that begins it adds its own kind. */
export type Posted = Omit<Header, "kind">;

export interface PostOptions extends Pick<Commit, "room"> {
  /** The process that will begin it. Others leave it alone for as long as that one lives. */
  readonly driver?: string;
  /** Changes to make in the same transaction. */
  readonly alongWith?: Commit;
}

/**
 * Stores a message under the id of the run that it will be. The same id and input again change nothing, and other
 * input is refused. `refused` says that there was no room, or that `alongWith` no longer fits.
 */
export async function post(
  backend: Backend,
  runId: string,
  message: Posted,
  { driver, room, alongWith = {} }: PostOptions = {},
): Promise<"stored" | "repeated" | "refused"> {
  const { session, whenBusy } = message;
  // Another run may take a message that waits, so its owner is checked before it is stored.
  const owner = session === undefined || !whenBusy ? {} : await ownerFor(backend, session, message);
  const write = postingWrite(runId, { ...message, ...owner }, driver);
  if (await backend.commit(joinCommits({ runs: [write], room }, alongWith))) return "stored";
  if (!(await backend.run(runId))) return "refused";
  checkSameMessage(runId, await readHeader(backend, runId), message);
  return "repeated";
}

export function postingWrite(runId: string, message: Posted, driver?: string): RunWrite {
  noteKeysInEnvironment();
  const header = new Masking().mask({
    ...message,
    format: 3,
    kind: QUEUED,
    sentDigest: digestOf(message.input),
  } as const);
  return { runId, from: "new", header, set: { status: "queued", epoch: firstEpoch(), driver } };
}

/** The write that takes a message out of the mailbox. It keeps only which run has it, and what tells it from another. */
export function joiningWrite(row: RunRow, header: Header, joined: NonNullable<Header["joined"]>): RunWrite {
  const { name, session, sentDigest = digestOf(header.input) } = header;
  return {
    runId: row.id,
    from: { ...asItIs(row), lastSeq: row.lastSeq },
    header: { format: 3, kind: JOINED, name, input: null, session, ...whose(header), sentDigest, joined },
    append: [{ type: "ended", status: "done" }],
    set: { status: "done", epoch: row.epoch + 1, driver: null },
  };
}

/** Refuses a message whose id is already another's. */
export function checkSameMessage(runId: string, stored: Header, message: Posted): void {
  if (areOtherOwners(stored, message)) throw otherOwner(`Run ${runId}`);
  if (stored.session === message.session && wasSent(stored, message.input)) return;
  const next = "Pass the same one, or use a new id.";
  throw new StoreError("run_mismatch", `Run ${runId} was started with another input or session. ${next}`);
}

/** Whether this is the input of a stored run, as it was sent or as it is stored. */
export function wasSent({ kind, input: stored, sentDigest }: Header, input: Json): boolean {
  // A message that joined a run in format 2 has nothing to compare.
  if (kind === JOINED && sentDigest === undefined) return true;
  return sentDigest === digestOf(input) || sameJson(new Masking().mask({ stored }).stored, masked(input));
}

/** The owner of a new message. One that differs from the session's is refused. */
async function ownerFor(backend: Backend, session: string, given: Whose): Promise<Whose> {
  const head = await backend.session(session);
  const last = head && (await backend.run(head.runId));
  if (areOtherOwners(last, given)) throw otherOwner(`Session "${session}"`);
  return inherited(last, given);
}

/** What the session's last run redacts. */
export async function rulesOfSession(backend: Backend, session: string): Promise<Header["redacts"]> {
  const head = await backend.session(session);
  const [header] = head ? await backend.entries(head.runId, 0, 1) : [];
  return header?.type === "opened" ? header.redacts : undefined;
}

/** A session's queued, running and paused runs, oldest first. A graph is only filed under a session, so it is left out. */
export async function unfinishedRuns(backend: Backend, session: string): Promise<RunRow[]> {
  return (await backend.runs({ session, isUnfinished: true })).filter(({ kind }) => kind !== "graph").reverse();
}

/** A message as a run's input. */
export function asInput(message: Message): Json {
  // A message is plain JSON.
  return message as unknown as Json;
}

function digestOf(input: Json): string {
  return digest(JSON.stringify(masked(input)));
}

function masked(input: Json): Json {
  return new Masking().mask({ input }).input;
}
