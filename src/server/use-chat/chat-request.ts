/** Reads what `useChat` posts. It sends the whole chat, of which the new message and the answers are taken. */
import type { ContentPart, Decision, Json, JsonObject, ToolSpec } from "../../index.ts";
import { isRecord, record, sameJson, text } from "../../util/index.ts";
import { QUESTION, type Shown } from "../../views/internal.ts";
import { checkWhole } from "../chat-body.ts";
import type { Sent } from "../chat.ts";
import { contextParts } from "../client-extras.ts";
import { badRequest } from "../http-error.ts";
import { checkedId } from "../request.ts";

type Fields = Record<string, unknown>;

/** The names of the data parts that keep a message's `metadata`, and one of its `data-*` parts. */
export const METADATA = "agentlite.metadata";
export const DATA_PART = "agentlite.part";

/** What the page shows before its new message. */
export interface Page {
  /** The user's messages, oldest first. */
  readonly earlier: readonly { readonly id: unknown; readonly text: string }[];
  /** assistant-ui always sends all that it shows, and edits by cutting that and sending a new message. */
  readonly editsByCutting: boolean;
  /** It wants another reply to what it takes for the chat's last message. */
  readonly regeneratesLast: boolean;
}

export type ChatRequest = { readonly decisions: ReadonlyMap<string, Decision> } & (
  | { readonly action: "send" | "edit" | "regenerate"; readonly message: Sent; readonly page: Page }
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

/** The tools of assistant-ui's page, which it sends by their names. */
export function toolsIn({ tools }: Fields): Fields[] {
  return Object.entries(record(tools)).map(([name, tool]) => ({ ...record(tool), name }));
}

export function parseChatRequest(body: Fields, tools: readonly ToolSpec[] | undefined): ChatRequest {
  const given = body.messages ?? [body.message];
  const messages = Array.isArray(given) && given.every(isRecord) ? given : [];
  const last = messages.at(-1);
  if (!last) throw badRequest('Send { "id": CHAT, "messages": [{ "id", "role": "user", "parts" }] }, as useChat does.');
  const decisions = new Map(messages.flatMap(partsOf).flatMap(decisionIn));
  const named = messages.find(({ id }) => id !== undefined && id === body.messageId) ?? last;

  const isRegenerated = body.trigger === "regenerate-message";
  if (isRegenerated || named.role !== "assistant") {
    const users = messages.filter(({ role }) => role === "user");
    const sent = sentOf((isRegenerated && users.at(-1)) || last);
    const instructions = [text(body.system), ...messages.filter(({ role }) => role === "system").map(textOf)];
    const message = {
      ...sent,
      content: [...sent.content, ...(sent.content.length > 0 ? contextParts(instructions) : [])],
      tools,
    };
    const earlier = users.slice(0, -1).map((each) => ({ id: each.id, text: textOf(each) }));
    const action = isRegenerated ? "regenerate" : body.messageId === last.id ? "edit" : "send";
    const editsByCutting = isRecord(body.tools) && "messages" in body;
    const regeneratesLast = isRegenerated && "messages" in body && body.messageId === undefined && !editsByCutting;
    return { action, message, page: { earlier, editsByCutting, regeneratesLast }, decisions };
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

function textOf(message: Fields): string {
  return partsOf(message)
    .map((part) => (part.type === "text" ? text(part.text) : ""))
    .join("");
}

function sentOf(message: Fields): { id: string; content: ContentPart[] } {
  if (message.role !== "user") throw badRequest("The last message must be the user's.");
  checkWhole(message);
  const content = partsOf(message).flatMap(contentOf);
  // The body was parsed from JSON.
  const metadata = (message.metadata ?? {}) as Json;
  if (content.length > 0 && !sameJson(metadata, {})) content.push({ type: "data", name: METADATA, data: metadata });
  return { id: checkedId("The message's id", message.id), content };
}

/** An attachment's URL goes to the model's provider as it is. */
function contentOf(part: Fields): ContentPart[] {
  const { type, text: words, url, mediaType, filename } = part;
  if (type === "text" && typeof words === "string") return [{ type, text: words }];
  // The body was parsed from JSON.
  if (text(type).startsWith("data-")) return [{ type: "data", name: DATA_PART, data: part as JsonObject }];
  if (type !== "file") throw badRequest("A user's message can have text, file and data-* parts, and no others.");
  if (typeof url !== "string" || typeof mediaType !== "string")
    throw badRequest("A file needs a `url` and a `mediaType`.");
  const kind = mediaType.startsWith("image") ? "image_url" : mediaType.startsWith("audio") ? "audio_url" : "file";
  return [{ type: kind, url, ...(typeof filename === "string" && { filename }) }];
}

/** The token of the wait, if the part is a call that the client was asked to run. */
function clientWaitOf({ callProviderMetadata }: Fields): string {
  return text(record(record(callProviderMetadata).agentlite).wait);
}

function decisionIn(part: Fields): [string, Decision][] {
  const { type, state, approval, toolCallId, output, errorText } = part;
  const token = clientWaitOf(part);
  if (token !== "" && state === "output-available") return [[token, JSON.stringify(output ?? null)]];
  if (token !== "" && state === "output-error") return [[token, { approved: false, reason: text(errorText) }]];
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
    calls: new Set(parts.flatMap((part) => [String(part.toolCallId), clientWaitOf(part)])),
    approvals: new Set(approvals.map(({ id }) => String(id))),
    answered: new Set(approvals.filter(({ approved }) => approved !== undefined).map(({ id }) => String(id))),
  };
}
