/** Reads a session as its people know it, from the runs themselves and not from the history that the model gets. */
import { isRecord } from "../core/json.ts";
import type { ContentPart, Message } from "../core/message.ts";
import { parseMessage } from "../core/parse-message.ts";
import { type Backend, baseOf, type SessionHead } from "../journal/backend.ts";
import type { Entry, HistoryRef, News } from "../journal/entry.ts";
import { loadHistory } from "./history.ts";
import { Past } from "../journal/past.ts";
import { APPENDED, messageOf, queuedMessages } from "./mailbox.ts";

export interface TranscriptMessage {
  /** It stays the same for as long as the message is stored. */
  readonly id: string;
  /** Milliseconds since 1970. */
  readonly at: number;
  readonly role: "user" | "assistant";
  /** Text and attachments. */
  readonly content: readonly ContentPart[];
}

export async function readTranscript(backend: Backend, session: string): Promise<TranscriptMessage[] | undefined> {
  const head = await backend.session(session);
  const queued = await queuedMessages(backend, session);
  if (!head && queued.length === 0) return undefined;
  const runs: { place: SessionHead; entries: Entry[] }[] = [];
  for (let place = head; place; ) {
    const entries = await backend.entries(place.runId, 0, place.seq);
    if (!entries[0]) break;
    runs.push({ place, entries });
    place = baseOf(entries[0]);
  }
  const lines: TranscriptMessage[] = [];
  for (const { place, entries } of runs.reverse()) {
    lines.push(...linesOf(place.runId, entries));
    if (place.seq !== undefined && place.length !== undefined) await cutAtFork(backend, lines, place);
  }
  for (const { runId, row, header } of queued) {
    lines.push(lineOf(runId, row.createdAt, messageOf(header)));
  }
  // A message that a run has just taken may still be in the queue.
  const byId = new Map(lines.map((line) => [line.id, line]));
  return [...byId.values()].filter(({ content }) => content.length > 0);
}

/** A reply that was not shown has a line without content, as a fork is counted in replies. */
function linesOf(runId: string, entries: readonly Entry[]): TranscriptMessage[] {
  const past = new Past(runId, entries);
  const { kind, input, at } = past.header;
  if (kind === APPENDED) return [lineOf(runId, at, parseMessage(input))];
  const lines = input === null ? [] : [lineOf(runId, at, parseMessage({ role: "user", content: input }))];
  for (const entry of entries) {
    if (entry.type !== "finished") continue;
    const [, turn, name] = /^turn-(\d+)\/(news|model)(-\d+)?$/.exec(entry.key) ?? [];
    if (name === "news") {
      // This is what the step returns.
      const { messages } = entry.value as unknown as News;
      lines.push(...messages.map((each) => lineOf(each.runId, each.at, each.message)));
    } else if (name === "model") {
      const reply = parseMessage(entry.value);
      const line = lineOf(`${runId}/turn-${turn}`, entry.at, reply);
      const isShown = "toolCalls" in reply || !wasRefused(past, Number(turn));
      lines.push({ ...line, content: isShown ? line.content : [] });
    }
  }
  return lines;
}

/** Whether the answer of this turn failed a check, or is still to be checked. */
function wasRefused({ steps, ending }: Past, turn: number): boolean {
  const check = steps.get(`turn-${turn}/until`);
  if (check && (check.end?.type !== "finished" || check.end.value !== true)) return true;
  const next = steps.get(`turn-${turn + 1}/model`);
  if (!next) return ending?.status === "failed" && ending.error.code === "invalid_output";
  return !steps.has(`turn-${turn + 1}/news`) && isRecord(next.start.input);
}

function lineOf(id: string, at: number, { role, content }: Message): TranscriptMessage {
  const shown = content.filter(({ type }) => type !== "reasoning").map(({ providerData: _data, ...part }) => part);
  return { id, at, role: role === "assistant" ? role : "user", content: shown };
}

/** Drops the lines after the last reply that a fork kept. */
async function cutAtFork(
  backend: Backend,
  lines: TranscriptMessage[],
  { runId, seq, length }: HistoryRef,
): Promise<void> {
  const dropped = (await loadHistory(backend, { runId, seq })).slice(length);
  let replies = dropped.filter(({ role }) => role === "assistant").length;
  if (dropped.length === 0) return;
  while (lines.length > 0 && (replies > 0 || lines.at(-1)?.role !== "assistant")) {
    if (lines.pop()?.role === "assistant") replies--;
  }
}
