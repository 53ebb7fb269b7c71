import { describeStop } from "../core/errors.ts";
import type { Outcome } from "../core/outcome.ts";
import type { Run } from "../runs/run.ts";
import { CallFold } from "../views/call-fold.ts";
import { shownResult } from "../views/shown-result.ts";
import { type Chunk, ChunkWriter } from "../views/ui-chunks.ts";
import type { UpdateBody } from "../views/update.ts";

export interface ChatResponseOptions extends ResponseInit {
  /** What the browser is told of a failure, or of what a tool threw. By default it learns nothing, as errors can name hosts and files. */
  readonly onError?: (error: Error) => string;
}

/**
 * A run as the UI message stream that the AI SDK's `useChat` reads. A client that goes away cancels the run.
 *
 * @example
 * export const POST = async (request: Request) => toChatResponse(agent.start(await lastText(request), { session }));
 */
export function toChatResponse(run: Run<unknown>, { onError, ...init }: ChatResponseOptions = {}): Response {
  const chunks = toChunks(run, onError);
  const encoder = new TextEncoder();
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const { done, value } = await chunks.next();
      controller.enqueue(encoder.encode(`data: ${done ? "[DONE]" : JSON.stringify(value)}\n\n`));
      if (done) controller.close();
    },
    async cancel() {
      run.cancel();
      await run.outcome;
    },
  });
  const headers = new Headers(init.headers);
  headers.set("content-type", "text/event-stream");
  headers.set("cache-control", "no-cache");
  headers.set("x-accel-buffering", "no");
  headers.set("x-vercel-ai-ui-message-stream", "v1");
  return new Response(body, { ...init, headers });
}

type OnError = ChatResponseOptions["onError"];

/** A run with no store has no records to fold, so its events are made into the updates that the fold would give. */
async function* toChunks(run: Run<unknown>, onError: OnError): AsyncGenerator<Chunk> {
  const writer = new ChunkWriter();
  const write = (update: UpdateBody): Chunk[] => writer.write({ ...update, seq: 0 });
  const calls = new CallFold();
  let hasText = false;
  /** The last turn has given text and no call, so another turn means that this was refused. */
  let isAnswerPending = false;
  yield { type: "start", messageId: run.id };
  for await (const event of run) {
    if (event.depth > 0) continue;
    if (event.type === "retry" || (event.type === "turn_start" && isAnswerPending)) {
      // AI SDK 6 cannot take text back, so the page is told to drop this step's earlier parts.
      yield* writer.closeText();
      yield { type: "data-retry", data: { delayMs: event.type === "retry" ? event.delayMs : 0 } };
      isAnswerPending = false;
    }
    if (event.type === "turn_start") yield* write({ type: "turn" });
    if (event.type === "text") hasText = isAnswerPending = true;
    if (event.type === "text" || event.type === "reasoning") yield* write({ type: event.type, text: event.text });
    if (event.type === "tool_call") {
      isAnswerPending = false;
      yield* write({ type: "call", call: calls.addShown(event.key, event.call) });
    }
    const call = event.type === "tool_result" ? calls.calls.get(event.key) : undefined;
    if (call && event.type === "tool_result") {
      yield* write({ type: "result", call, ...shownResult({ ...call, result: event.result }, { onError }) });
    }
  }
  const outcome = await run.outcome;
  // An answer that was not streamed was stored, or is a graph's state.
  if (outcome.status === "done" && !hasText) {
    const { answer } = outcome;
    yield* write({ type: "text", text: typeof answer === "string" ? answer : JSON.stringify(answer) });
  }
  yield* writer.close();
  yield* endChunks(outcome, onError);
}

function endChunks(outcome: Outcome<unknown>, onError: OnError): Chunk[] {
  switch (outcome.status) {
    case "done":
      return [{ type: "finish" }];
    case "paused":
      return [
        { type: "data-paused", data: { runId: outcome.runId, waits: outcome.waits } },
        outcome.error ? failureChunk(outcome.error, onError) : { type: "finish" },
      ];
    case "stopped":
      return [
        outcome.reason === "cancelled" ? { type: "abort" } : { type: "error", errorText: describeStop(outcome.reason) },
      ];
    case "failed":
      return [failureChunk(outcome.error, onError)];
  }
}

function failureChunk(error: Error, onError: OnError): Chunk {
  return { type: "error", errorText: onError?.(error) ?? "The agent failed." };
}
