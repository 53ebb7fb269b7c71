/** Takes a session back to before one of its messages. What may have acted since stays known to the model and the page. */
import { StoreError } from "../core/errors.ts";
import { whose, type Whose } from "../journal/whose.ts";
import { sameJson } from "../util/json.ts";
import { userMessage } from "../core/message.ts";
import { type Backend, baseOf, type Commit, joinCommits, type RunWrite } from "../journal/backend.ts";
import { isDriven } from "../journal/driver.ts";
import type { HistoryRef, KeptCall } from "../journal/entry.ts";
import { backgroundChildOf, outermostCallOf } from "../journal/keys.ts";
import { APPENDED, ORIGINS, QUEUED } from "../journal/labels.ts";
import { newRunId } from "../journal/run-id.ts";
import { toKeptCall } from "../views/call-state.ts";
import { type Call, mayHaveActed } from "../views/changes.ts";
import { asItIs } from "../journal/journal.ts";
import { droppingCommit } from "./endings.ts";
import { hasBase, loadHistory, transcriptAt } from "./history.ts";
import { asInput } from "./mailbox.ts";
import { keptAfterRewind } from "./prompts.ts";
import {
  type Exchange,
  isNoteOnRewind,
  type ReadRun,
  type ReadSession,
  readSession,
  stretchStart,
} from "./read-session.ts";
import { StoredRun } from "./stored-run.ts";
import { letGo, sessionBusy } from "./take-session.ts";

export async function rewindSession(backend: Backend, name: string, messageId: string): Promise<void> {
  while (!(await backend.commit(await planRewind(backend, name, messageId))));
}

/** The changes that rewind the session and end the waits of the dropped messages. It throws while a run of theirs works. */
export async function planRewind(backend: Backend, name: string, messageId: string): Promise<Commit> {
  // A message that is posted after this would come between the rewind and the message that goes with it.
  const runIds = (await backend.runs({ session: name, status: "queued" })).map(({ id }) => id);
  const session = await readSession(backend, name);
  const { head, exchanges, runs } = session;
  let index = exchanges.findIndex(({ id, message }) => id === messageId && message !== undefined);
  const row = await backend.run(messageId);
  if (index === -1 || row?.session !== name) throw cannotRewind(name, `it has no message "${messageId}"`);
  // The note of an earlier rewind to this place is written anew, with all the calls.
  if (isNoteOnRewind(runs.get(exchanges[index - 1]?.runId ?? ""))) index--;
  const dropped = exchanges.slice(index);
  const isInConversation = ({ runId }: Exchange): boolean =>
    ![QUEUED, "graph"].includes(runs.get(runId)?.fold.start?.kind ?? "");
  const first = dropped.find(isInConversation);

  // An earlier run ends too if it waits for a call that it has made since, in a late reply or when it was steered.
  const endsItsRun = ({ runId, seq, reply }: Exchange): boolean => {
    const unfinished = runs.get(runId)?.fold.unfinishedCalls ?? [];
    const waits = reply.some((each) => each.type === "call" && unfinished.some(({ key }) => key === each.call.key));
    return seq === 1 || waits;
  };
  const droppedRuns = new Set(dropped.filter(endsItsRun).map(({ runId }) => runId));
  const holderId = first && head?.seq === undefined ? head?.runId : undefined;
  const commits: Commit[] = [
    { mailbox: { session: name, runIds }, unshelve: dropped.map(({ id }) => ORIGINS.record(id)) },
  ];
  for (const runId of new Set([...droppedRuns, ...(holderId ? [holderId] : [])])) {
    const run = await StoredRun.read(backend, await backend.run(runId));
    if (!run || run.row.session !== name) continue;
    const isWorking = run.row.status === "running" && isDriven(run.row);
    // It has begun or gone on since the session was read, so more of its calls may have acted.
    const { seq, start } = runs.get(runId)?.fold ?? {};
    const hasGoneOn = run.row.lastSeq !== seq || run.row.kind !== start?.kind;
    if (isWorking || hasGoneOn) throw sessionBusy(name);
    commits.push(droppedRuns.has(runId) ? droppingCommit(run) : { runs: [letGo(run).write] });
  }
  for (const { id } of dropped.filter(({ message, seq }) => message && seq > 1)) {
    const joined = await backend.run(id);
    if (joined) commits.push({ runs: [{ runId: id, from: asItIs(joined), append: [{ type: "dropped" }] }] });
  }
  if (!first) return joinCommits(...commits);

  const place = await placeBefore(backend, name, { first, run: runs.get(first.runId)! });
  const kept = keptCalls(session, dropped);
  if (kept.length === 0) return joinCommits(...commits, { sessions: [{ name, from: head, to: place }] });
  const { agent, kept: earlier = [] } = (await transcriptAt(backend, place)) ?? {};
  const origins = dropped.map(({ runId }) => ORIGINS.run(runId));
  const note = noteOnRewind({ name, ...whose(row), kept: [...earlier, ...kept], place, agent, origins });
  return joinCommits(...commits, { runs: [note], sessions: [{ name, from: head, to: { runId: note.runId } }] });
}

interface Note extends Whose {
  readonly name: string;
  readonly kept: readonly KeptCall[];
  readonly place: HistoryRef | undefined;
  readonly agent: string | undefined;
  /** The runs whose calls it quotes. */
  readonly origins: readonly string[];
}

function noteOnRewind({ name: session, owner, tenant, kept, place: history, agent, origins }: Note): RunWrite {
  const message = userMessage(keptAfterRewind(kept));
  return {
    runId: newRunId(),
    from: "new",
    header: {
      format: 3,
      kind: APPENDED,
      name: "message",
      input: asInput(message),
      session,
      owner,
      tenant,
      history,
      agent,
      noteOn: kept,
      origins,
    },
    append: [{ type: "ended", status: "done", transcript: { continues: true, items: [message], agent, kept } }],
    set: { status: "done" },
  };
}

/**
 * What only the dropped exchanges tell the model of: the calls of any depth that may have acted, and the ends of the
 * calls that the conversation still shows as waiting.
 */
function keptCalls({ runs }: ReadSession, dropped: readonly Exchange[]): KeptCall[] {
  const whollyDropped = new Set(dropped.flatMap(({ runId, seq }) => (seq === 1 ? ORIGINS.run(runId) : [])));
  const seen = new Set<Call>();
  return dropped.flatMap(({ runId, seq, reply }): readonly KeptCall[] => {
    const { fold, entries } = runs.get(runId)!;
    const [header] = entries;
    if (header?.type === "opened" && header.noteOn) {
      if (isNoteOnRewind(runs.get(runId))) return header.noteOn;
      const isAboutDropped = header.origins?.some((origin) => whollyDropped.has(origin));
      return isAboutDropped ? [] : header.noteOn.map((call) => ({ ...call, wasShown: true }));
    }
    const returned = whollyDropped.has(ORIGINS.run(runId)) ? undefined : fold.returns.find((each) => each.seq === seq);
    const told = new Set(returned?.calls);
    const made = new Set(reply.flatMap((change) => (change.type === "call" ? change.call.key : [])));
    return [...fold.calls.values()].flatMap((call) => {
      const around = outermostCallOf(call.key) ?? "";
      const isDropped = told.has(around) || made.has(around) || backgroundChildOf(call.key) !== undefined;
      if (!call.made || seen.has(call) || !(told.has(call.key) || (isDropped && mayHaveActed(call)))) return [];
      seen.add(call);
      return { ...toKeptCall(call, call.made), wasShown: told.has(around) || undefined };
    });
  });
}

/** The place in the conversation just before an exchange. */
async function placeBefore(
  backend: Backend,
  name: string,
  { first, run }: { first: Exchange; run: ReadRun },
): Promise<HistoryRef | undefined> {
  const lost = (): StoreError =>
    cannotRewind(name, "the conversation before that message has been shortened or pruned");
  const start = stretchStart(run.entries, first.seq);
  if (start.seq === first.seq) {
    if (start.history && !(await hasBase(backend, first.runId, start.seq))) throw lost();
    return baseOf(start);
  }
  // The message steered a run, so it stands inside that one's transcript.
  const nextStart = run.entries.find((entry) => entry.seq > first.seq && entry.type === "came_back" && entry.history);
  const endings = run.entries.filter((entry) => entry.seq > first.seq && entry.seq < (nextStart?.seq ?? Infinity));
  const end = endings.findLast((entry) => "transcript" in entry && entry.transcript)?.seq;
  if (end === undefined) throw sessionBusy(name);
  const history = await loadHistory(backend, { runId: first.runId, seq: end });
  // A message that was refused is not in the conversation, so the next one that is marks its place.
  const later = run.exchanges.slice(run.exchanges.findIndex(({ id }) => id === first.id));
  let length = history.length;
  for (const { message, seq } of later.reverse()) {
    if (!message || message.refused !== undefined || seq > end) continue;
    length = history.findLastIndex(
      (each, at) => at < length && each.role === message.role && sameJson(each.content, message.content),
    );
  }
  if (length < 0) throw lost();
  return { runId: first.runId, seq: end, length };
}

function cannotRewind(name: string, why: string): StoreError {
  return new StoreError("cannot_rewind", `Session "${name}" cannot be rewound: ${why}. Send a new message instead.`);
}
