/** Reads a conversation as the model has it, by following references back through the stretches of runs. */
import { StoreError } from "../core/errors.ts";
import type { Message } from "../core/message.ts";
import { parseMessage } from "../core/parse-message.ts";
import { type Backend, baseOf, placeKey, transcriptOf } from "../journal/backend.ts";
import type { EntryBody, Header, Transcript } from "../journal/entry.ts";

export async function loadHistory(backend: Backend, history: Header["history"]): Promise<Message[]> {
  const links: { added: Message[]; length: number | undefined }[] = [];
  let places = new Map<string, EntryBody[]>();
  let next = history;
  while (next && "runId" in next) {
    if (!places.has(placeKey(next))) places = await backend.transcripts(next);
    const { added, earlier } = readStretch(next.runId, places.get(placeKey(next)) ?? []);
    links.push({ added, length: next.length });
    next = earlier;
  }
  const messages = (next ?? []).map((each) => parseMessage(each));
  for (const { added, length } of links.reverse()) {
    for (const message of added) messages.push(message);
    if (length !== undefined && length < messages.length) messages.length = length;
  }
  return messages;
}

/** `entries` are in order, and the last of them has the transcript. */
function readStretch(runId: string, entries: readonly EntryBody[]): { added: Message[]; earlier: Header["history"] } {
  const values = new Map<string, unknown>();
  let earlier: Header["history"];
  for (const entry of entries) {
    if (entry.type === "finished") values.set(entry.key, entry.value);
    else if ((entry.type === "opened" || entry.type === "came_back") && entry.history) earlier = entry.history;
  }
  const last = entries.at(-1);
  const transcript = last && transcriptOf(last);
  if (!transcript) throw new StoreError("store_corrupt", `The conversation of run ${runId} is missing from the store.`);
  const added = transcript.items.map((item) => parseMessage(typeof item === "string" ? values.get(item) : item));
  return { added, earlier: transcript.continues ? earlier : undefined };
}

/** The history that a run started from, or nothing if `prune` has let that go. */
export async function loadStartingHistory(
  backend: Backend,
  runId: string,
  header: Header,
): Promise<Message[] | undefined> {
  const isPruned = baseOf(header) !== undefined && !(await hasBase(backend, runId, 1));
  return isPruned ? undefined : loadHistory(backend, header.history);
}

/** Whether the stretch that begins at this entry still has the place that it goes on from. */
export async function hasBase(backend: Backend, runId: string, seq: number): Promise<boolean> {
  return (await backend.stretches([runId])).some((stretch) => stretch.seq === seq && stretch.base !== undefined);
}

export async function transcriptAt(backend: Backend, history: Header["history"]): Promise<Transcript | undefined> {
  if (!history || !("runId" in history)) return undefined;
  const [entry] = await backend.entries(history.runId, history.seq - 1, 1);
  return entry && transcriptOf(entry);
}
