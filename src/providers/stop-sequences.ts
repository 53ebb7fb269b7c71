import { ReasoningSplitter, splitReasoning } from "../core/inline-reasoning.ts";
import type { ContentPart, Reply } from "../core/message.ts";
import { parseReply } from "../core/parse-message.ts";
import type { ChatRequest, Delta } from "../core/provider.ts";
import { indexOfAny, overlap } from "../util/text.ts";

/** Ends the reply's text before the first of `stops`. Many models refuse that setting, and some servers ignore it. */
export async function chatUntilStop(
  request: ChatRequest,
  stops: readonly string[],
  chat: (request: ChatRequest) => Promise<Reply>,
): Promise<Reply> {
  /** Text that may be the beginning of a stop. */
  let held = "";
  let hasStopped = false;
  const cut = (delta: Delta): void => {
    if (hasStopped && delta.type !== "usage") return;
    if (delta.type !== "text") return request.onDelta(delta);
    held += delta.text;
    const stopAt = indexOfAny(held, stops);
    hasStopped = stopAt !== -1;
    const length = hasStopped ? stopAt : held.length - Math.max(...stops.map((stop) => overlap(held, stop)));
    request.onDelta({ type: "text", text: held.slice(0, length) });
    held = hasStopped ? "" : held.slice(length);
  };
  // A stop is meant for the answer, so reasoning is taken out first.
  let splitter = new ReasoningSplitter(request, cut);
  const given = await chat({
    ...request,
    onDelta: (delta) => (delta.type === "text" ? splitter.add(delta.text) : cut(delta)),
    onRetry(error, delayMs) {
      request.onRetry(error, delayMs);
      held = "";
      hasStopped = false;
      splitter = new ReasoningSplitter(request, cut);
    },
  });
  splitter.end();
  const reply = splitReasoning(parseReply(given), request);
  if (held) request.onDelta({ type: "text", text: held });

  const content: ContentPart[] = [];
  for (const part of reply.content) {
    const stopAt = part.type === "text" ? indexOfAny(part.text, stops) : -1;
    if (part.type === "text" && stopAt !== -1) {
      return {
        content: [...content, { ...part, text: part.text.slice(0, stopAt) }],
        finish: "stop",
        usage: reply.usage,
      };
    }
    content.push(part);
  }
  return reply;
}
