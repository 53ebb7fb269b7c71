import type { ChatMessage } from "./message.ts";

/**
 * For `sendAutomaticallyWhen`: whether the user has answered an approval or a question, or the page has run a tool, in any message, that the server
 * has not been sent. The AI SDK's own predicates read only the last message.
 *
 * @example
 * useChat({ transport, sendAutomaticallyWhen: hasNewAnswers });
 */
export function hasNewAnswers({ messages }: { readonly messages: readonly ChatMessage[] }): boolean {
  const seen = new Set(messages.flatMap(seenAnswers));
  return messages.flatMap(answersIn).some((token) => !seen.has(token));
}

function answersIn({ parts }: ChatMessage): string[] {
  return parts.flatMap(({ type, state, approval, toolCallId, callProviderMetadata }) => {
    const ofClient = callProviderMetadata?.agentlite?.wait;
    if (typeof ofClient === "string") return state === "output-available" || state === "output-error" ? ofClient : [];
    if (type === "tool-question") return state === "output-available" ? (toolCallId ?? []) : [];
    return state === "approval-responded" ? (approval?.id ?? []) : [];
  });
}

/** The server lists these at the end of each reply. */
function seenAnswers({ metadata }: ChatMessage): unknown[] {
  const answered = typeof metadata === "object" && metadata !== null && "answered" in metadata && metadata.answered;
  return Array.isArray(answered) ? answered : [];
}
