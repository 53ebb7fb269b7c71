/** Server-sent events. The next ones are made only when the reader has taken the last, so nothing piles up. */
import { createHash } from "node:crypto";

const encoder = new TextEncoder();
const KEEP_ALIVE = encoder.encode(":\n\n");
/** Among the values of `events`, the last event of the AI SDK's and of OpenAI's streams. */
export const DONE = Symbol("done");

/** Long events by their hashes. Readers that have stalled on the same one, such as a message with a photo, share it. */
const shared = new Map<string, WeakRef<Uint8Array>>();
const forgotten = new FinalizationRegistry<string>((hash) => shared.get(hash)?.deref() ?? shared.delete(hash));
const LEAST_SHARED_CHARS = 65_536;

export interface EventStreamOptions {
  /** Its signal aborts when the reader goes away. An empty list of events keeps the connection alive. */
  readonly write: (signal: AbortSignal) => AsyncGenerator<Events>;
  /** The last events of a stream that has failed, as its status has gone out already. */
  readonly onError: (error: unknown) => Events;
  readonly headers?: Readonly<Record<string, string>>;
}

/** Events as they are sent. */
export type Events = readonly Uint8Array[];

export function eventStream({ write, onError, headers }: EventStreamOptions): Response {
  const reading = new AbortController();
  const batches = write(reading.signal);
  const source = {
    async pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
      const next = await batches.next().catch((error: unknown) => ({ done: true, error }) as const);
      if (reading.signal.aborted) return;
      const batch = "error" in next ? onError(next.error) : next.done ? [] : next.value;
      for (const bytes of batch) controller.enqueue(bytes);
      if (next.done) controller.close();
      else if (batch.length === 0) controller.enqueue(KEEP_ALIVE);
    },
    async cancel(): Promise<void> {
      reading.abort();
      await batches.return(undefined).catch(() => {});
    },
  };
  return new Response(new ReadableStream(source, { highWaterMark: 0 }), {
    headers: {
      "content-type": "text/event-stream",
      "cache-control": "no-cache, no-transform",
      "x-accel-buffering": "no",
      ...headers,
    },
  });
}

/** Each value as one event. Short ones are joined, so that they take one write. */
export function events(values: readonly unknown[]): Events {
  const written: Uint8Array[] = [];
  let short = "";
  for (const value of values) {
    const event = `data: ${value === DONE ? "[DONE]" : JSON.stringify(value)}\n\n`;
    if (event.length < LEAST_SHARED_CHARS) {
      short += event;
      continue;
    }
    written.push(encoder.encode(short), sharedBytes(event));
    short = "";
  }
  return [...written, encoder.encode(short)].filter(({ length }) => length > 0);
}

function sharedBytes(event: string): Uint8Array {
  const hash = createHash("sha256").update(event).digest("base64");
  const known = shared.get(hash)?.deref();
  if (known) return known;
  const bytes = encoder.encode(event);
  shared.set(hash, new WeakRef(bytes));
  forgotten.register(bytes, hash);
  return bytes;
}
