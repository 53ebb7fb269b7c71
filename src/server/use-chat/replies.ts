/** The assistant's messages of one stream, and how they are written. */
import { type Chunk, ChunkWriter, replyBegunBy, type Shown, steered, type Update } from "../../views/internal.ts";
import { DONE, type Events, events } from "../event-stream.ts";
import { endOf, type Exchange } from "../exchanges.ts";
import type { Feed, ReplyStart, Updates } from "../feed.ts";
import type { ChatRequest } from "./chat-request.ts";
import type { Delivered } from "./delivered.ts";
import { forVersion } from "./older-clients.ts";
import { replyIdOf } from "./ui-messages.ts";

export interface Reply {
  /** That of its exchange. */
  readonly id: string;
  readonly updates: (signal: AbortSignal) => Updates;
  /** Set if it goes on in a message that the client has, which keeps its id. */
  readonly continues?: {
    readonly shown?: Shown;
    /** The updates are the whole reply, of which the client has begun this many steps. */
    readonly steps?: number;
  };
}

export type Continuing = Extract<ChatRequest, { action: "continue" }>;

export function wholeReply(feed: Feed, start: ReplyStart): Reply {
  return { id: start.id, updates: (signal) => feed.reply(start, signal) };
}

/** What has happened in a reply since it asked, and since the client last saw it. `tokens` are those that it has answered. */
export function replyAfterAnswers(
  feed: Feed,
  { id, runId, reply }: Exchange,
  request: Continuing,
  tokens: readonly string[],
): Reply {
  const after = request.seqOf(runId) ?? reply.findLast(({ type }) => type === "waits")?.seq ?? 0;
  async function* updates(signal: AbortSignal): Updates {
    const unanswered = new Set(tokens);
    let current: string | undefined;
    for await (const batch of feed.run(runId, signal)) {
      const own: Update[] = [];
      for (const update of batch) {
        current = replyBegunBy(update) ?? current;
        if (update.type === "wait_end") unanswered.delete(update.token);
        // The reply to the answer is a message of its own, which this stream cannot begin.
        if (update.type === "late" && update.seq > after && unanswered.size === 0)
          return yield [...own, steered(runId, update.seq)];
        const changesInPlace = update.type === "result" || update.type === "wait_end";
        if (update.type === "end" || (update.seq > after && (current === id || changesInPlace))) own.push(update);
      }
      yield own;
    }
  }
  return { id, updates, continues: { shown: request.shown } };
}

/** The replies that a client which connects again may lack: the last that has begun, and those that are still to come. */
export function repliesToResume(exchanges: readonly Exchange[], delivered: Delivered): Exchange[] {
  const isQueued = (exchange: Exchange): boolean => exchange.reply.length === 0 && exchange.message !== undefined;
  const index = exchanges.findLastIndex((exchange) => !isQueued(exchange) && exchange.message?.refused === undefined);
  const last = exchanges[index];
  const queued = exchanges.slice(index + 1).filter(isQueued);
  if (!last || delivered.has(last.id, endOf(last)?.seq ?? -1)) return queued;
  delivered.forget(last.id);
  // A late reply tells of calls whose cards are in the run's earlier messages.
  const cards = last.message ? [] : exchanges.slice(0, index).filter(({ runId }) => runId === last.runId);
  return [...cards, last, ...queued];
}

interface Stream {
  readonly delivered: Delivered;
  /** The tokens of the answers that the request has brought. */
  readonly answers: readonly string[];
  /** What of the request was not used, and why. */
  readonly warnings: readonly string[];
  readonly sdkVersion: number;
  readonly signal: AbortSignal;
}

export async function* writeReplies(
  replies: readonly Reply[],
  { delivered, answers, warnings, sdkVersion, signal }: Stream,
): AsyncGenerator<Events> {
  for (const { id, updates, continues } of replies) {
    const writer = new ChunkWriter(continues?.shown, answers);
    const withoutSteps = skipSteps(continues?.steps ?? 0);
    let end: Update | undefined;
    try {
      const told = warnings.map((data) => ({ type: "data-warning", data, transient: true }));
      yield events([{ type: "start", messageId: continues ? undefined : replyIdOf(id) }, ...told]);
      for await (const batch of updates(signal)) {
        const chunks = batch.flatMap((update) => writer.write(update)).flatMap(withoutSteps);
        yield events(chunks.flatMap((chunk) => forVersion(sdkVersion, chunk)));
        end = batch.at(-1);
      }
    } finally {
      delivered.note(id, end?.type === "end" ? end.seq : "cut");
    }
  }
  yield events([DONE]);
}

/** Leaves out the steps that the client has, and has it drop the last of them, which may be cut off. */
function skipSteps(count: number): (chunk: Chunk) => Chunk[] {
  let left = count;
  return (chunk) => {
    if (left === 0 || ["message-metadata", "abort", "error", "finish"].includes(chunk.type)) return [chunk];
    if (chunk.type === "start-step") left--;
    return left === 0 ? [{ type: "reset-step" }] : [];
  };
}
