import { describeStop } from "../core/errors.ts";
import type { RunEvent } from "../core/event.ts";
import { jsonOrText } from "../core/json.ts";
import { extractText } from "../core/message.ts";
import type { Outcome } from "../core/outcome.ts";
import { thrownMessage } from "../core/toolset.ts";
import type { Run } from "../runs/run.ts";

export interface ChatResponseOptions extends ResponseInit {
  /** What the browser is told of a failure, or of what a tool threw. By default it learns nothing, as errors can name hosts and files. */
  readonly onError?: (error: Error) => string;
}

type Chunk = { readonly type: string } & Record<string, unknown>;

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

async function* toChunks(run: Run<unknown>, onError: OnError): AsyncGenerator<Chunk> {
  let open: { type: string; id: string } | undefined;
  let parts = 0;
  let inStep = false;
  let hasText = false;
  yield { type: "start", messageId: run.id };
  for await (const event of run) {
    if (event.depth > 0 || event.type === "usage" || event.type === "arguments") continue;
    if (open && open.type !== event.type) {
      yield { type: `${open.type}-end`, id: open.id };
      open = undefined;
    }
    if (event.type === "text" || event.type === "reasoning") {
      hasText ||= event.type === "text";
      if (!open) {
        open = { type: event.type, id: `part-${++parts}` };
        yield { type: `${event.type}-start`, id: open.id };
      }
      yield { type: `${event.type}-delta`, id: open.id, delta: event.text };
    } else if (event.type === "turn_start") {
      if (inStep) yield { type: "finish-step" };
      inStep = true;
      yield { type: "start-step" };
    } else yield* eventChunks(event, onError);
  }
  if (open) yield { type: `${open.type}-end`, id: open.id };
  if (inStep) yield { type: "finish-step" };
  const outcome = await run.outcome;
  if (outcome.status === "done" && !hasText) yield* answerChunks(outcome.answer);
  yield* endChunks(outcome, onError);
}

/** For an answer that was not streamed: it was stored, or is a graph's state. */
function answerChunks(answer: unknown): Chunk[] {
  const id = "answer";
  const delta = typeof answer === "string" ? answer : JSON.stringify(answer);
  return [
    { type: "text-start", id },
    { type: "text-delta", id, delta },
    { type: "text-end", id },
  ];
}

function eventChunks(event: RunEvent, onError: OnError): Chunk[] {
  // The protocol cannot take text back, so the page is told to drop this step's earlier parts.
  if (event.type === "retry") return [{ type: "data-retry", data: { delayMs: event.delayMs } }];
  if (event.type !== "tool_call" && event.type !== "tool_result") return [];
  const { id: toolCallId, name: toolName, arguments: json } = event.call;
  if (event.type === "tool_call")
    return [{ type: "tool-input-available", toolCallId, toolName, input: jsonOrText(json) }];
  const text = extractText(event.result);
  if (!event.result.isError) return [{ type: "tool-output-available", toolCallId, output: jsonOrText(text) }];
  const thrown = thrownMessage(event.result);
  const errorText = thrown === undefined ? text : (onError?.(new Error(thrown)) ?? "The tool failed.");
  return [{ type: "tool-output-error", toolCallId, errorText }];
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
