/** A caller's chats with one agent. */

import { isSameOwner, type RunRow, whose } from "../runs/internal.ts";
import { sessionPrefix } from "./chat.ts";
import { clientIdOf } from "./exchanges.ts";
import { badRequest } from "./http-error.ts";
import type { Caller } from "./options.ts";
import type { Service } from "./service.ts";

export interface ChatSummary {
  readonly id: string;
  /** How its first message begins. */
  readonly title: string;
  /** Milliseconds since 1970. */
  readonly updatedAt: number;
}

interface Wanted {
  readonly caller: Caller;
  readonly name: string;
  readonly limit: number;
  /** The id of the last chat of the page before. */
  readonly after?: string;
}

/** The chat that had the last message comes first. */
export async function listChats(service: Service, { caller, name, limit, after }: Wanted): Promise<ChatSummary[]> {
  service.program(name);
  const prefix = sessionPrefix(caller, name);
  const runsByChat = new Map<string, RunRow[]>();
  for (const row of await service.inside.rows({ ...whose(caller), search: prefix })) {
    if (!isSameOwner(caller, row) || !row.session?.startsWith(prefix)) continue;
    const id = decodeURIComponent(row.session.slice(prefix.length));
    if (!runsByChat.has(id)) runsByChat.set(id, []);
    runsByChat.get(id)?.push(row);
  }
  const chats = [...runsByChat];
  const start = chats.findIndex(([id]) => id === after) + 1;
  if (after !== undefined && start === 0)
    throw badRequest("after must be the id of one of your chats. List them from the start.");
  return chats.slice(start, start + limit).map(([id, rows]) => summaryOf(id, rows));
}

/** `rows` are newest first. */
function summaryOf(id: string, rows: readonly RunRow[]): ChatSummary {
  const messages = rows.filter(({ excerpt }) => excerpt !== undefined);
  const firstId = clientIdOf(messages.at(-1)?.id ?? "");
  // An edit has the client's id of the message that it replaces.
  const title = messages.find((each) => clientIdOf(each.id) === firstId)?.excerpt ?? id;
  return { id, title, updatedAt: rows.reduce((last, { updatedAt }) => Math.max(last, updatedAt), 0) };
}
