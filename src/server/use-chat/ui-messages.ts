/** Makes the messages that `useChat` starts from. A loaded reply is built from the same chunks as a streamed one. */
import type { ContentPart } from "../../index.ts";
import { isMedia } from "../../core/internal.ts";
import { record } from "../../util/index.ts";
import { type Chunk, ChunkWriter, type MessageUpdate } from "../../views/internal.ts";
import { clientIdOf, endOf, type Exchange } from "../exchanges.ts";
import { DATA_PART, METADATA } from "./chat-request.ts";

type Part = { type: string } & Record<string, unknown>;

export interface UiMessage {
  readonly id: string;
  readonly role: "user" | "assistant";
  readonly parts: Part[];
  metadata?: unknown;
}

export function replyIdOf(messageId: string): string {
  return `reply_${messageId}`;
}

export function toUiMessages(exchanges: readonly Exchange[]): UiMessage[] {
  const messages: UiMessage[] = [];
  // A call may end in a later reply, so one run's replies share what they know of its calls.
  const runs = new Map<string, { writer: ChunkWriter; byId: Map<unknown, Part> }>();
  for (const exchange of exchanges) {
    const { id, runId, message } = exchange;
    const run = runs.get(runId) ?? { writer: new ChunkWriter(), byId: new Map() };
    runs.set(runId, run);
    if (message) messages.push(toUiMessage(clientIdOf(id), message));
    const reply: UiMessage = { id: replyIdOf(id), role: "assistant", parts: [] };
    for (const chunk of exchange.reply.flatMap((update) => run.writer.write(update))) apply(chunk, reply, run.byId);
    const end = endOf(exchange);
    // The client adds a resumed reply at the end unless it has its id, so one that is still to come keeps its place.
    const isAwaited = !end && exchange !== exchanges.at(-1);
    if (end?.problem !== undefined || isAwaited || reply.parts.some(({ type }) => type !== "step-start"))
      messages.push(reply);
  }
  return messages;
}

function toUiMessage(id: string, { role, content }: MessageUpdate): UiMessage {
  const metadata = content.find((part) => part.type === "data" && part.name === METADATA);
  return { id, role, parts: content.flatMap(toUiPart), ...(metadata?.type === "data" && { metadata: metadata.data }) };
}

function toUiPart(part: ContentPart): Part[] {
  if (part.type === "data") return part.name === DATA_PART ? [{ type: "data", ...record(part.data) }] : [];
  if (!isMedia(part)) return part.type === "text" ? [{ type: "text", text: part.text }] : [];
  const usual = { image_url: "image/*", audio_url: "audio/*", file: "application/octet-stream" }[part.type];
  const mediaType = /^data:([^;,]+)/.exec(part.url)?.[1] ?? usual;
  return [{ type: "file", mediaType, url: part.url, filename: part.filename }];
}

function apply({ type, ...fields }: Chunk, message: UiMessage, byId: Map<unknown, Part>): void {
  const { id, toolCallId, approvalId } = fields;
  const part = byId.get(toolCallId ?? approvalId ?? id);
  const put = (key: unknown, added: Part): void => {
    if (part) return void Object.assign(part, added);
    message.parts.push(added);
    if (key !== undefined) byId.set(key, added);
  };
  const change = (changes: object): void => void Object.assign(part ?? {}, changes);
  switch (type) {
    case "start-step":
      return put(undefined, { type: "step-start" });
    case "text-start":
    case "reasoning-start":
      return put(id, { type: type.replace("-start", ""), text: "", state: "done" });
    case "text-delta":
    case "reasoning-delta":
      return change({ text: `${String(part?.text)}${String(fields.delta)}` });
    case "source-url":
    case "source-document":
      return put(undefined, { type, ...fields });
    case "reset-step":
      return void message.parts.splice(message.parts.findLastIndex((each) => each.type === "step-start") + 1);
    case "tool-input-available": {
      const { toolName, providerMetadata: callProviderMetadata, ...call } = fields;
      return put(toolCallId, {
        type: `tool-${String(toolName)}`,
        ...call,
        callProviderMetadata,
        state: "input-available",
      });
    }
    case "tool-approval-request":
      if (part) byId.set(approvalId, part);
      return change({ state: "approval-requested", approval: { id: approvalId } });
    case "tool-approval-response":
      return change({
        state: "approval-responded",
        approval: { id: approvalId, approved: fields.approved, reason: fields.reason },
      });
    case "tool-output-available":
    case "tool-output-error":
    case "tool-output-denied":
      // An approval that was never given cannot stand beside a result.
      if (part?.state === "approval-requested") delete part.approval;
      return change({ ...fields, state: type.replace("tool-", "") });
    case "message-metadata":
      message.metadata = fields.messageMetadata;
      return;
    default:
      if (type.startsWith("data-")) put(id, { type, ...fields });
  }
}
