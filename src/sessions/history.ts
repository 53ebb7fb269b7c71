import { StoreError } from "../core/errors.ts";
import { isRecord } from "../core/json.ts";
import type { Message } from "../core/message.ts";
import { parseMessage } from "../core/parse-message.ts";
import { type Backend, baseOf, type SessionHead } from "../journal/backend.ts";
import type { EntryBody, Header, HistoryRef, Transcript } from "../journal/entry.ts";
import { readPast } from "../journal/journal.ts";
import type { Past } from "../journal/past.ts";

/** Follows a reference back through the runs that each added to the conversation. */
export async function loadHistory(backend: Backend, history: Header["history"]): Promise<Message[]> {
  const links: { added: Message[]; length: number | undefined }[] = [];
  let runs = new Map<string, EntryBody[]>();
  let next = history;
  while (next && "runId" in next) {
    if (!runs.has(next.runId)) runs = await backend.transcripts(next);
    const { added, earlier } = readTranscript(next.runId, runs.get(next.runId) ?? []);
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

function readTranscript(
  runId: string,
  entries: readonly EntryBody[],
): { added: Message[]; earlier: Header["history"] } {
  const values = new Map<string, unknown>();
  let earlier: Header["history"];
  let transcript: Transcript | undefined;
  for (const entry of entries) {
    if (entry.type === "finished") values.set(entry.key, entry.value);
    else if (entry.type === "opened") earlier = entry.history;
    else if (entry.type === "ended") transcript = entry.transcript;
  }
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
  const isPruned = baseOf(header) !== undefined && (await backend.run(runId))?.base === undefined;
  return isPruned ? undefined : loadHistory(backend, header.history);
}

/** Where a session's conversation stands: at its run's last ending, or where that run began if it has had none. */
export async function pinSession(backend: Backend, head: SessionHead | undefined): Promise<HistoryRef | undefined> {
  if (!head || head.seq !== undefined) return head;
  const { settled: ending, header } = await readPast(backend, head.runId);
  return ending?.transcript ? { runId: head.runId, seq: ending.seq } : baseOf(header);
}

/** A session's conversation, with what a run that has not ended has added so far. */
export async function loadSession(backend: Backend, head: SessionHead): Promise<Message[]> {
  const isUnderWay = head.seq === undefined && (await backend.run(head.runId))?.status === "running";
  if (!isUnderWay) return loadHistory(backend, await pinSession(backend, head));
  const past = await readPast(backend, head.runId);
  return [...(await loadHistory(backend, past.header.history)), ...messagesSoFar(past)];
}

/** A model step's input has the messages that no step returned, beginning with the prompt. */
function messagesSoFar({ header, steps }: Past): Message[] {
  const messages: unknown[] = [];
  for (const [key, { start, end }] of steps) {
    if (!/^turn-\d+\/(model|tool)(-\d+)?$/.test(key)) continue;
    const given = start.kind === "model" && isRecord(start.input) ? start.input.messages : undefined;
    if (Array.isArray(given)) messages.push(...given);
    if (end?.type === "finished" && !wasLeftWaiting(steps, key)) messages.push(end.value);
  }
  if (messages.length === 0 && header.input !== null) messages.push({ role: "user", content: header.input });
  return messages.map((message) => parseMessage(message));
}

/** Such a call has another message in its place, and its result comes later as news. */
function wasLeftWaiting(steps: Past["steps"], key: string): boolean {
  const [turn, number] = key.split("/tool-");
  const end = steps.get(`${turn}/waiting`)?.end;
  return end?.type === "finished" && Array.isArray(end.value) && end.value.includes(Number(number));
}
