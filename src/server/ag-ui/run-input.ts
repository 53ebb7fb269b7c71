/** Reads what an AG-UI client posts. It sends the whole thread, of which only the last user message and the answers count. */
import type { ContentPart, Decision, Wait } from "../../index.ts";
import { isRecord } from "../../util/index.ts";
import { checkDecision } from "../../runs/internal.ts";
import type { Sent } from "../chat.ts";
import { badRequest } from "../http-error.ts";
import { checkedId } from "../request.ts";

const PART_TYPES = new Map<unknown, "image_url" | "audio_url" | "file">([
  ["image", "image_url"],
  ["audio", "audio_url"],
  ["video", "file"],
  ["document", "file"],
]);

/** What the client says to one interrupt. */
export interface Resumed {
  readonly token: string;
  readonly isCancelled: boolean;
  readonly payload: unknown;
}

export interface RunInput {
  readonly threadId: string;
  /** The client's name for this request, which is not the id of a stored run. */
  readonly runId: string;
  /** The last user message, which the chat may have already. */
  readonly message: Sent | undefined;
  /** The ids of the messages that the client has, in its order. */
  readonly messageIds: readonly string[];
  readonly resume: readonly Resumed[];
}

export function parseRunInput(body: Record<string, unknown>): RunInput {
  const { messages } = body;
  const resume = body.resume ?? [];
  if (!Array.isArray(messages) || !messages.every(isRecord)) {
    throw badRequest('Send { "threadId", "runId", "messages": [{ "id", "role": "user", "content" }] }.');
  }
  if (!Array.isArray(resume)) throw badRequest("`resume` must be a list, with one entry for each interrupt.");
  const last = messages.findLast(({ role }) => role === "user");
  return {
    threadId: checkedId("`threadId`", body.threadId),
    runId: checkedId("`runId`", body.runId),
    message: last && { id: checkedId("The message's id", last.id), content: contentOf(last.content) },
    messageIds: messages.flatMap(({ id }) => (typeof id === "string" ? id : [])),
    resume: resume.map(resumedOf),
  };
}

/** Reads the payload of a resolved interrupt, as its `responseSchema` describes it. */
export function decisionOf(wait: Wait, payload: unknown): Decision {
  if (!isRecord(payload)) return checkDecision(wait, payload);
  const { answer, approved, reason, editedArgs, ...unknown } = payload;
  const [extra] = Object.keys(unknown);
  // An edit under another name must not pass as an approval of the call as it was.
  if (extra !== undefined) throw badRequest("The payload has an unknown field. Follow the interrupt's responseSchema.");
  return checkDecision(wait, wait.kind === "question" ? answer : { approved, reason, arguments: editedArgs });
}

function resumedOf(entry: unknown): Resumed {
  const { interruptId, status, payload } = isRecord(entry) ? entry : {};
  if (typeof interruptId !== "string" || (status !== "resolved" && status !== "cancelled")) {
    throw badRequest('Each entry of `resume` needs an `interruptId`, and `status` as "resolved" or "cancelled".');
  }
  return { token: interruptId, isCancelled: status === "cancelled", payload };
}

function contentOf(content: unknown): string | ContentPart[] {
  if (typeof content === "string") return content;
  if (!Array.isArray(content)) throw badRequest("The message's `content` must be text or a list of parts.");
  return content.map(partOf);
}

/** An attachment's URL goes to the model's provider as it is. */
function partOf(part: unknown): ContentPart {
  const { type, text, source, metadata } = isRecord(part) ? part : {};
  if (type === "text" && typeof text === "string") return { type, text };
  const kind = PART_TYPES.get(type);
  if (!kind) throw badRequest("A part must be text, or an image, audio, video or document with a `source`.");
  const filename = isRecord(metadata) ? metadata.filename : undefined;
  return { type: kind, url: urlOf(source), ...(typeof filename === "string" && { filename }) };
}

function urlOf(source: unknown): string {
  const { type, value, mimeType } = isRecord(source) ? source : {};
  if (type === "url" && typeof value === "string") return value;
  if (type === "data" && typeof value === "string" && typeof mimeType === "string") {
    return `data:${mimeType};base64,${value}`;
  }
  throw badRequest(
    'Send an attachment\'s source as { "type": "url", "value" } or { "type": "data", "value", "mimeType" }.',
  );
}
