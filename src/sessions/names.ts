/** Gives a conversation another name, and takes a name away. */
import { ConfigError, StoreError } from "../core/errors.ts";
import { type Message, userMessage } from "../core/message.ts";
import { type Backend, type Commit, joinCommits, type RunWrite } from "../journal/backend.ts";
import { isDriven } from "../journal/driver.ts";
import type { HistoryRef } from "../journal/entry.ts";
import { ORIGINS } from "../journal/labels.ts";
import { newRunId } from "../journal/run-id.ts";
import { whose } from "../journal/whose.ts";
import { droppingCommit } from "./endings.ts";
import { loadHistory } from "./history.ts";
import { asInput, postingWrite } from "./mailbox.ts";
import { readOpenCalls } from "./open-calls.ts";
import { IN_ORIGINAL, lateResults } from "./prompts.ts";
import { StoredRun } from "./stored-run.ts";
import { flushAppended, isAppended, placeOf } from "./take-session.ts";
import { readSessionState, type SessionState } from "./turns.ts";

export async function forkSession(
  backend: Backend,
  { from, to, turns }: { from: string; to: string; turns: number | undefined },
): Promise<void> {
  const state = await readSessionState(backend, from);
  const { history } = await placeOf(backend, state);
  const ref = history && "runId" in history ? history : undefined;
  if (!ref) throw new StoreError("session_not_found", `There is no conversation in session "${from}" to fork.`);
  const length = turns === undefined ? ref.length : endOfTurn(await loadHistory(backend, ref), turns);
  const runs = await noteOnOpenCalls(backend, state, { session: to, history: { ...ref, length } });
  if (await backend.commit({ runs, sessions: [{ name: to, from: undefined, to: { ...ref, length } }] }))
    return flushAppended(backend, to);
  throw new StoreError("session_exists", `Session "${to}" already exists. Choose another name, or delete it first.`);
}

/** The ends of the original's open calls will be told there, so the fork's model must not wait for them. */
async function noteOnOpenCalls(
  backend: Backend,
  { unfinished, last }: SessionState,
  { session, history }: { session: string; history: HistoryRef },
): Promise<RunWrite[]> {
  const open = await readOpenCalls(backend, unfinished, { withHolder: true });
  const messages = open.length > 0 ? await loadHistory(backend, history) : [];
  const copied = open.filter(({ made }) =>
    messages.some((each) => each.role === "tool" && each.toolCallId === made.id),
  );
  if (copied.length === 0) return [];
  const noteOn = copied.map(({ made: { id, name } }) => ({ id, name, arguments: null, result: IN_ORIGINAL }));
  const input = asInput(userMessage(lateResults(noteOn)));
  return [postingWrite(newRunId(), { name: "message", input, session, ...whose(last), whenBusy: "append", noteOn })];
}

/** Its paused and crashed runs and its appended messages go with it, so that none gets into a new session of that name. */
export async function deleteSession(backend: Backend, name: string): Promise<boolean> {
  for (;;) {
    const { head, unfinished } = await readSessionState(backend, name);
    if (!head) return false;
    const endings: Commit[] = [];
    for (const row of unfinished.filter((each) => each.kind === "agent" && !isDriven(each))) {
      const run = await StoredRun.read(backend, row);
      if (run) endings.push(droppingCommit(run));
    }
    const deletions = unfinished.filter(isAppended).map(({ id, epoch }) => ({ runId: id, epoch }));
    const sessions = [{ name, from: head, to: undefined }];
    if (await backend.commit(joinCommits(...endings, { deletions, sessions, unshelve: [ORIGINS.session(name)] })))
      return true;
  }
}

function endOfTurn(messages: readonly Message[], turn: number): number {
  const replies = messages.flatMap((message, index) => (message.role === "assistant" ? [index] : []));
  let end = replies[turn - 1];
  if (end === undefined) {
    throw new ConfigError("invalid_option", `Cannot fork at turn ${turn}: the session has ${replies.length}.`);
  }
  while (messages[++end]?.role === "tool");
  return end;
}
