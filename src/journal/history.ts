import { StoreError } from "../core/errors.ts";
import type { Message } from "../core/message.ts";
import { parseMessage } from "../core/parse-message.ts";
import type { Backend, SessionHead } from "./backend.ts";
import type { Header, HistoryRef } from "./entry.ts";
import { readPast } from "./journal.ts";
import { Past } from "./past.ts";

/** Follows a reference back through the runs that each added to the conversation. */
export async function loadHistory(backend: Backend, history: Header["history"]): Promise<Message[]> {
  const links: { added: Message[]; length: number | undefined }[] = [];
  let next = history;
  while (next && "runId" in next) {
    const { runId, seq, length } = next;
    const past = new Past(runId, (await backend.entries(runId)).slice(0, seq));
    const transcript = past.ending?.transcript;
    if (!transcript)
      throw new StoreError("store_corrupt", `The conversation of run ${runId} is missing from the store.`);
    const added = transcript.items.map((item) => {
      const end = typeof item === "string" ? past.steps.get(item)?.end : undefined;
      return parseMessage(end?.type === "finished" ? end.value : item);
    });
    links.push({ added, length });
    next = transcript.continues ? past.header.history : undefined;
  }
  const messages = (next ?? []).map((each) => parseMessage(each));
  for (const { added, length } of links.reverse()) {
    for (const message of added) messages.push(message);
    messages.length = Math.min(messages.length, length ?? Infinity);
  }
  return messages;
}

/** Where a session's conversation stands: at its run's last ending, or where that run began if it has had none. */
export async function pinSession(backend: Backend, head: SessionHead | undefined): Promise<HistoryRef | undefined> {
  if (!head || head.seq !== undefined) return head;
  const { settled: ending, header } = await readPast(backend, head.runId);
  if (ending?.transcript) return { runId: head.runId, seq: ending.seq };
  return header.history && "runId" in header.history ? header.history : undefined;
}
