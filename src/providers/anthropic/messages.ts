/** A conversation as the `messages` of a request. Each message is encoded once. */
import type {
  Base64ImageSource,
  ContentBlockParam as WireBlock,
  DocumentBlockParam,
  ImageBlockParam,
  TextBlockParam,
} from "@anthropic-ai/sdk/resources/messages";
import { type ContentPart, isMedia, type Message, type ToolCall } from "../../core/message.ts";
import { isPassingNote } from "../../core/passing-note.ts";
import { textInUrl } from "../../core/text-files.ts";
import { isRecord } from "../../util/json.ts";
import { record, text } from "../../util/wire-values.ts";
import { inOrder } from "../blocks.ts";
import {
  argumentsObject,
  ownData,
  parseDataUrl,
  repairHistory,
  unsupportedPart,
  withPairedProviderCalls,
} from "../request-rules.ts";
import { type Bytes, EncodedList, remembered, toBytes, wireJson } from "../wire-body.ts";

export interface CacheMark {
  readonly cache_control: { readonly type: "ephemeral"; readonly ttl?: "1h" };
}

type Role = "user" | "assistant";

const END_OF_TURN = "]}";

/** Roles alternate, starting with the user's, so messages of one role in a row are blocks of one turn. */
export function messagesEncoder(
  source: string,
): (history: readonly Message[], mark: CacheMark | undefined) => EncodedList {
  const asNewTurn = remembered((message: Message) => encodeBlocks(toBlocks(message, source), roleOf(message)));
  const inSameTurn = remembered((message: Message) => encodeBlocks(toBlocks(message, source)));
  return (history, mark) => {
    const pieces: Bytes[] = [];
    let last: Message | undefined;
    let lastOpensTurn = false;
    const markLast = (): void => {
      if (!mark || !last) return;
      const blocks = toBlocks(last, source);
      Object.assign(blocks.findLast(saysSomething)!, mark);
      pieces[pieces.length - 1] = encodeBlocks(blocks, lastOpensTurn ? roleOf(last) : undefined)!;
    };
    for (const message of repairHistory(withPairedProviderCalls(history), /^[\w-]{1,64}$/)) {
      // The next run's request lacks this note, and can reuse only what was cached before it.
      if (isPassingNote(message)) markLast();
      const opensTurn = !last || roleOf(last) !== roleOf(message);
      const piece = opensTurn ? asNewTurn(message) : inSameTurn(message);
      if (!piece) continue;
      if (!last && message.role === "assistant")
        pieces.push(encodeBlocks([{ type: "text", text: "(start)" }], "user")!);
      pieces.push(piece);
      last = message;
      lastOpensTurn = opensTurn;
    }
    if (!last) return new EncodedList([]);
    markLast();
    // The first turn has none before it to end.
    pieces[0] = pieces[0]!.subarray(END_OF_TURN.length);
    pieces.push(toBytes(END_OF_TURN));
    return new EncodedList(pieces);
  };
}

/** With a role, the piece ends the turn before it and opens a new one. Thinking alone is refused, so it gives none. */
function encodeBlocks(blocks: readonly WireBlock[], role?: Role): Bytes | undefined {
  if (!blocks.some(saysSomething)) return undefined;
  const json = blocks.map(wireJson).join();
  return toBytes(role ? `${END_OF_TURN},{"role":"${role}","content":[${json}` : `,${json}`);
}

function saysSomething({ type }: WireBlock): boolean {
  return type !== "thinking" && type !== "redacted_thinking";
}

function roleOf({ role }: Message): Role {
  return role === "assistant" ? "assistant" : "user";
}

function toBlocks(message: Message, source: string): WireBlock[] {
  switch (message.role) {
    case "system":
      return [];
    case "user":
      return message.content.flatMap(toInputBlock);
    case "assistant":
      return inOrder(message, source).flatMap((item) => toReplyBlock(item, source));
    case "tool": {
      const blocks = message.content.flatMap(toInputBlock);
      const content = blocks.length > 0 ? blocks : "(no output)";
      return [{ type: "tool_result", tool_use_id: message.toolCallId, content, is_error: message.isError }];
    }
  }
}

function toReplyBlock(item: ContentPart | ToolCall, source: string): WireBlock[] {
  if (!("type" in item))
    return [{ type: "tool_use", id: item.id, name: item.name, input: argumentsObject(item.arguments) }];
  if (item.type === "provider_call" || item.type === "provider_result") {
    const wire = ownData(item, source);
    // The server gave this block in the form that it takes back. It is copied, as a cache mark may be put on it.
    return isRecord(wire) ? [{ ...wire } as unknown as WireBlock] : [];
  }
  if (item.type !== "reasoning") return item.type === "text" ? toInputBlock(item) : [];
  const { signature, redacted } = record(ownData(item, source));
  if (redacted) return [{ type: "redacted_thinking", data: text(redacted) }];
  return signature ? [{ type: "thinking", thinking: item.text, signature: text(signature) }] : [];
}

function toInputBlock(part: ContentPart): (TextBlockParam | ImageBlockParam | DocumentBlockParam)[] {
  if (!isMedia(part)) return part.type === "text" && part.text.trim() ? [{ type: "text", text: part.text }] : [];
  if (part.type === "audio_url")
    throw unsupportedPart(part, "Anthropic's API", "Send a transcript, or use another model.");
  const { url, filename: title } = part;
  const { mediaType, base64: data } = parseDataUrl(url) ?? {};
  if (part.type === "image_url") {
    // The server names the types that it takes when it refuses another.
    const type = mediaType as Base64ImageSource["media_type"];
    return [
      { type: "image", source: data === undefined ? { type: "url", url } : { type: "base64", media_type: type, data } },
    ];
  }
  if (data === undefined) return [{ type: "document", title, source: { type: "url", url } }];
  if (mediaType === "application/pdf")
    return [{ type: "document", title, source: { type: "base64", media_type: mediaType, data } }];
  const plain = textInUrl(url);
  if (plain === undefined) throw unsupportedPart(part, "Anthropic's API", "It reads PDF and text files.");
  return [{ type: "document", title, source: { type: "text", media_type: "text/plain", data: plain } }];
}
