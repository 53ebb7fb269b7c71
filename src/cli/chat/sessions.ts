import type { RunSummary, Store } from "../../index.ts";
import { randomId, record } from "../../util/index.ts";

const PREFIX = "chat-";
const RECENT_RUNS = 200;

export function newSession(): string {
  return `${PREFIX}${randomId()}`;
}

/** The latest runs of chats, newest first. A session that the user has named is known by the flags of its last run. */
export async function recentChats(store: Store, owner: string | undefined): Promise<RunSummary[]> {
  const runs = await store.listRuns({ owner, limit: RECENT_RUNS });
  const isChat = new Map<string | undefined, boolean>([[undefined, false]]);
  for (const { id, name, session } of runs.filter((run) => run.owner === owner)) {
    // The run of /compact has no flags.
    if (isChat.has(session) || name === "compact") continue;
    const flags = record((await store.getRun(id))?.metadata?.agentlite);
    isChat.set(session, flags.isTerminalChat === true || (session?.startsWith(PREFIX) === true && !flags.served));
  }
  return runs.filter((run) => run.owner === owner && isChat.get(run.session));
}
