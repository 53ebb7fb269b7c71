/** A session's messages: as people said and saw them, and as the model has them. */
import type { ContentPart, Message } from "../core/message.ts";
import { parseMessage } from "../core/parse-message.ts";
import type { Backend } from "../journal/backend.ts";
import { loadHistory } from "./history.ts";
import { type Exchange, readSession } from "./read-session.ts";
import { placeOf } from "./take-session.ts";
import { readSessionState } from "./turns.ts";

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
  const { head, exchanges } = await readSession(backend, session);
  if (!head && exchanges.length === 0) return undefined;
  return exchanges
    .flatMap(linesOf)
    .map(({ id, at, role, content }) => ({ id, at, role, content: shownParts(content) }))
    .filter(({ content }) => content.length > 0);
}

function linesOf({ runId, message, reply }: Exchange): TranscriptMessage[] {
  const lines: TranscriptMessage[] = message ? [message] : [];
  /** How many lines there were when the turn began. */
  let settled = lines.length;
  for (const change of reply) {
    if (change.type === "turn") settled = lines.length;
    // A reply that was cut off may be followed by another try at the same turn.
    if (change.type === "retract" || (change.type === "reply" && change.isCut)) lines.length = settled;
    if (change.type !== "reply") continue;
    lines.push({ id: `${runId}/${change.turn}`, at: change.at, role: "assistant", content: change.content });
  }
  return lines;
}

function shownParts(content: readonly ContentPart[]): ContentPart[] {
  return content
    .filter(({ type }) => type !== "reasoning" && !type.startsWith("provider_"))
    .map(({ providerData: _data, ...part }) => part);
}

/** A session's conversation as the model has it, with what a run that has not ended has added so far. */
export async function loadSession(backend: Backend, name: string): Promise<Message[] | undefined> {
  const state = await readSessionState(backend, name);
  if (!state.head) return undefined;
  const { history, soFar } = await placeOf(backend, state);
  const messages = await loadHistory(backend, history);
  if (!soFar) return messages;
  const valueOf = (key: string): unknown => {
    const end = soFar.past.steps.get(key)?.end;
    return end?.type === "finished" ? end.value : undefined;
  };
  const { items } = soFar.transcriptSoFar({ goesOn: true });
  const added = items.map((item) => (typeof item === "string" ? parseMessage(valueOf(item)) : item));
  // The calls that are under way have no results yet.
  const underWay = soFar.outstandingCalls.filter(({ key }) => !soFar.past.leftCalls.has(key));
  const lastReply = added.findLastIndex(({ role }) => role === "assistant");
  const isPending = (message: Message, index: number): boolean =>
    index > lastReply && message.role === "tool" && underWay.some(({ made }) => made?.id === message.toolCallId);
  return [...messages, ...added.filter((message, index) => !isPending(message, index))];
}
