/** Reads what `useChat` posts. It sends the whole chat, of which only the new message and the answers count. */
import type { ContentPart, Decision } from "../../index.ts";
import { isRecord } from "../../util/index.ts";
import { QUESTION, type Shown } from "../../views/internal.ts";
import type { Sent } from "../chat.ts";
import { badRequest } from "../http-error.ts";
import { checkedId } from "../request.ts";

type Fields = Record<string, unknown>;

export type ChatRequest = { readonly decisions: ReadonlyMap<string, Decision> } & (
  | { readonly action: "send" | "edit" | "regenerate"; readonly message: Sent }
  /** The client has answered waits, and the reply goes on in the message that asked. */
  | {
      readonly action: "continue";
      readonly messageId: string;
      readonly shown: Shown;
      /** How many steps that message has. */
      readonly steps: number;
      readonly seqOf: (runId: string) => number | undefined;
    }
);

export function parseChatRequest(body: Fields): ChatRequest {
  const given = body.messages ?? [body.message];
  const messages = Array.isArray(given) && given.every(isRecord) ? given : [];
  const last = messages.at(-1);
  if (!last) throw badRequest('Send { "id": CHAT, "messages": [{ "id", "role": "user", "parts" }] }, as useChat does.');
  const decisions = new Map(messages.flatMap(partsOf).flatMap(decisionIn));
  const named = messages.find(({ id }) => id !== undefined && id === body.messageId) ?? last;

  if (body.trigger === "regenerate-message") {
    return {
      action: "regenerate",
      message: sentOf(messages.findLast(({ role }) => role === "user") ?? last),
      decisions,
    };
  }
  if (named.role !== "assistant") {
    return { action: body.messageId === last.id ? "edit" : "send", message: sentOf(last), decisions };
  }
  const seqOf = (runId: string): number | undefined => {
    const places = messages.map(({ metadata }) => (isRecord(metadata) && metadata.runId === runId ? metadata.seq : 0));
    return places.reduce<number>((most, seq) => (typeof seq === "number" ? Math.max(most, seq) : most), 0) || undefined;
  };
  return {
    action: "continue",
    messageId: String(named.id),
    shown: shownIn(named),
    steps: partsOf(named).filter(({ type }) => type === "step-start").length,
    seqOf,
    decisions,
  };
}

function partsOf({ parts }: Fields): Fields[] {
  return Array.isArray(parts) ? parts.filter(isRecord) : [];
}

function sentOf(message: Fields): Sent {
  if (message.role !== "user") throw badRequest("The last message must be the user's.");
  return { id: checkedId("The message's id", message.id), content: partsOf(message).flatMap(contentOf) };
}

/** An attachment's URL goes to the model's provider as it is. */
function contentOf({ type, text, url, mediaType, filename }: Fields): ContentPart[] {
  if (type === "text" && typeof text === "string") return [{ type, text }];
  if (type !== "file") return [];
  if (typeof url !== "string" || typeof mediaType !== "string")
    throw badRequest("A file needs a `url` and a `mediaType`.");
  const kind = mediaType.startsWith("image") ? "image_url" : mediaType.startsWith("audio") ? "audio_url" : "file";
  return [{ type: kind, url, ...(typeof filename === "string" && { filename }) }];
}

function decisionIn({ type, state, approval, toolCallId, output }: Fields): [string, Decision][] {
  if (type === `tool-${QUESTION}` && state === "output-available") {
    return typeof toolCallId === "string" && typeof output === "string" ? [[toolCallId, output]] : [];
  }
  if (state !== "approval-responded" || !isRecord(approval)) return [];
  const { id, approved, reason } = approval;
  if (typeof id !== "string" || typeof approved !== "boolean")
    throw badRequest("An approval needs an `id`, and `approved` as true or false.");
  return [[id, typeof reason === "string" ? { approved, reason } : { approved }]];
}

function shownIn(message: Fields): Shown {
  const parts = partsOf(message);
  const approvals = parts.map(({ approval }) => approval).filter(isRecord);
  return {
    calls: new Set(parts.map(({ toolCallId }) => String(toolCallId))),
    approvals: new Set(approvals.map(({ id }) => String(id))),
    answered: new Set(approvals.filter(({ approved }) => approved !== undefined).map(({ id }) => String(id))),
  };
}
