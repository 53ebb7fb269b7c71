/** Gives a conversation another name, and takes a name away. */
import { ConfigError, StoreError } from "../core/errors.ts";
import type { Message } from "../core/message.ts";
import { type Backend, type Commit, joinCommits } from "../journal/backend.ts";
import { isDriven } from "../journal/driver.ts";
import { droppingCommit } from "./endings.ts";
import { loadHistory } from "./history.ts";
import { StoredRun } from "./stored-run.ts";
import { placeOf } from "./take-session.ts";
import { readSessionState } from "./turns.ts";

export async function forkSession(
  backend: Backend,
  { from, to, turns }: { from: string; to: string; turns: number | undefined },
): Promise<void> {
  const { history } = await placeOf(backend, await readSessionState(backend, from));
  const ref = history && "runId" in history ? history : undefined;
  if (!ref) throw new StoreError("session_not_found", `There is no conversation in session "${from}" to fork.`);
  const length = turns === undefined ? ref.length : endOfTurn(await loadHistory(backend, ref), turns);
  if (await backend.commit({ sessions: [{ name: to, from: undefined, to: { ...ref, length } }] })) return;
  throw new StoreError("session_exists", `Session "${to}" already exists. Choose another name, or delete it first.`);
}

/** Its paused and crashed runs end with it, so that none of them comes back into a new session of that name. */
export async function deleteSession(backend: Backend, name: string): Promise<boolean> {
  for (;;) {
    const { head, unfinished } = await readSessionState(backend, name);
    if (!head) return false;
    const endings: Commit[] = [];
    for (const row of unfinished.filter((each) => each.kind === "agent" && !isDriven(each))) {
      const run = await StoredRun.read(backend, row);
      if (run) endings.push(droppingCommit(run));
    }
    if (await backend.commit(joinCommits(...endings, { sessions: [{ name, from: head, to: undefined }] }))) return true;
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
