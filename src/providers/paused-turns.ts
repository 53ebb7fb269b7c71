/** A server that runs tools of its own may pause a long turn. It goes on when it is sent the reply so far. */
import { ChatProviderError } from "../core/errors.ts";
import { type AssistantMessage, extractText, type Reply } from "../core/message.ts";
import { parseReply } from "../core/parse-message.ts";
import type { ChatRequest } from "../core/provider.ts";
import { joinUsage } from "../core/usage.ts";
import { record } from "../util/wire-values.ts";

const MOST_PAUSES = 10;

export type PausableReply = Reply & { readonly isPaused?: boolean };

export async function chatThroughPauses(
  request: ChatRequest,
  chat: (request: ChatRequest) => Promise<PausableReply>,
): Promise<Reply> {
  let last = await chat(request);
  if (!last.isPaused) return last;
  let soFar = parseReply(last);
  for (let pauses = 1; last.isPaused; pauses++) {
    if (pauses > MOST_PAUSES) {
      const message = `The server paused its turn ${MOST_PAUSES} times. Limit how often its tools may be used, as with max_uses.`;
      throw new ChatProviderError(message, { code: "too_many_pauses" });
    }
    // What the caller has counted is not in the reply's usage again.
    request.onPause?.(soFar.usage);
    if (request.onPause) soFar = { ...soFar, usage: undefined };
    const text = extractText(soFar);
    const onRetry: ChatRequest["onRetry"] = (error, delayMs) => {
      request.onRetry(error, delayMs);
      if (text) request.onDelta({ type: "text", text });
    };
    last = await chat({ ...request, messages: [...request.messages, soFar], onRetry });
    soFar = joined(soFar, parseReply(last));
  }
  return soFar;
}

function joined(first: AssistantMessage, second: AssistantMessage): AssistantMessage {
  const parts = [...first.content, ...second.content];
  // Sources stay last, as a call knows its place by the number of parts before it.
  const [own, sources] = [parts.filter(({ type }) => type !== "source"), parts.filter(({ type }) => type === "source")];
  const earlierParts = first.content.filter(({ type }) => type !== "source").length;
  const toolCalls = second.toolCalls?.map((call) => {
    const { source = "", value } = call.providerData ?? {};
    const { partsBefore } = record(value);
    if (typeof partsBefore !== "number") return call;
    return {
      ...call,
      providerData: { source, value: { ...(value as object), partsBefore: partsBefore + earlierParts } },
    };
  });
  const usage = first.usage && second.usage ? joinUsage(first.usage, second.usage) : (first.usage ?? second.usage);
  return { ...second, content: [...own, ...sources], toolCalls, usage };
}
