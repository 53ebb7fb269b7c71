/** Reads what an AG-UI client posts. It sends the whole thread, of which only the last user message and the answers count. */
import { parseContent } from "../../core/internal.ts";
import type { ContentPart, Decision, Wait } from "../../index.ts";
import { isRecord, list, record, text, tryParseJson } from "../../util/index.ts";
import { checkDecision } from "../../runs/internal.ts";
import { checkWhole } from "../chat-body.ts";
import type { Sent } from "../chat.ts";
import { admitTools, type AllowedClientTools, contextParts } from "../client-extras.ts";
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
  /** Those of its user's messages before the last. */
  readonly earlierIds: readonly unknown[];
  readonly resume: readonly Resumed[];
  /** What the client's own tools have given, by the ids of their calls. */
  readonly results: ReadonlyMap<string, Decision>;
  /** The client has nothing of the reply to `message`. */
  readonly endsWithMessage: boolean;
  /** It wants one of its own tools called and no reply, as CopilotKit does for its suggestions. */
  readonly forcesTool: boolean;
  /** What of the request is not used, and why. */
  readonly warnings: readonly string[];
}

export function parseRunInput(body: Record<string, unknown>, allowed: AllowedClientTools | undefined): RunInput {
  const { messages } = body;
  const resume = body.resume ?? [];
  if (!Array.isArray(messages) || !messages.every(isRecord)) {
    throw badRequest('Send { "threadId", "runId", "messages": [{ "id", "role": "user", "content" }] }.');
  }
  if (!Array.isArray(resume)) throw badRequest("`resume` must be a list, with one entry for each interrupt.");
  const last = messages.findLast(({ role }) => role === "user");
  checkWhole(last ?? null);
  const { tools, warnings } = admitTools(list(body.tools).map(record), allowed);
  if (Object.keys(record(body.state)).length > 0)
    warnings.push("The agent does not read `state`. Send what it should know as `context`.");
  const context = [
    ...messages.filter(({ role }) => role === "system" || role === "developer").map(({ content }) => text(content)),
    ...list(body.context)
      .map(record)
      .map(
        ({ description, value }) =>
          `${text(description)}: ${typeof value === "string" ? value : JSON.stringify(value)}`,
      ),
  ];
  const results = messages
    .filter(({ role }) => role === "tool")
    .map(({ toolCallId, content, error }): [string, Decision] => [
      text(toolCallId),
      error
        ? { approved: false, reason: text(error) }
        : typeof content === "string"
          ? content
          : JSON.stringify(content ?? null),
    ]);
  return {
    results: new Map(results),
    endsWithMessage: messages.at(-1) === last,
    forcesTool: isRecord(record(body.forwardedProps).toolChoice),
    warnings,
    threadId: checkedId("`threadId`", body.threadId),
    runId: checkedId("`runId`", body.runId),
    message: last && {
      id: checkedId("The message's id", last.id),
      content: [...parseContent(contentOf(last.content)), ...contextParts(context)],
      tools,
      requestId: checkedId("`runId`", body.runId),
    },
    messageIds: messages.flatMap(({ id }) => (typeof id === "string" ? id : [])),
    earlierIds: messages.filter((each) => each.role === "user" && each !== last).map(({ id }) => id),
    resume: resume.map(resumedOf),
  };
}

/** Reads the payload of a resolved interrupt, as its `responseSchema` describes it. */
export function decisionOf(wait: Wait, given: unknown): Decision {
  if (wait.kind === "client") return typeof given === "string" ? given : JSON.stringify(given ?? null);
  // CopilotKit sends what the person has answered as JSON text.
  const payload = typeof given === "string" && wait.kind !== "question" ? (tryParseJson(given) ?? given) : given;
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
  const { type, text: words, source, metadata } = isRecord(part) ? part : {};
  if (type === "text" && typeof words === "string") return { type, text: words };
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
