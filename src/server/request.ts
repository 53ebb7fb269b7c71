/** Reads what a client has sent, within limits. */
import { isRecord, tryParseJson, whyNotJson } from "../util/index.ts";
import { badRequest, HttpError } from "./http-error.ts";

const MAX_ID_CHARS = 200;
/** Parsed, a small object takes some twenty times the memory of its text. */
const MAX_VALUES = 500_000;
const MAX_NESTING = 1000;

export async function readJson(request: Request, maxBytes: number): Promise<Record<string, unknown>> {
  checkContentType(request);
  return parseBody(await readText(request, maxBytes));
}

/** A form of another site cannot send this content type, so a signed-in user's cookie is of no use to it. */
export function checkContentType({ headers }: Request): void {
  if (/^application\/json\b/i.test(headers.get("content-type") ?? "")) return;
  throw new HttpError(415, "bad_request", "Send the body as JSON, with content-type: application/json.");
}

export function bodyTooLarge(maxBytes: number): HttpError {
  return new HttpError(413, "body_too_large", `The body is larger than ${maxBytes} bytes. Send less at once.`);
}

export function parseBody(text: string): Record<string, unknown> {
  checkSize(text);
  const body = tryParseJson(text);
  if (!isRecord(body)) throw badRequest("The body must be a JSON object.");
  const why = whyNotJson(body);
  if (why) throw badRequest(`The body cannot be used: body${why.length > 200 ? " is nested too deeply" : why}.`);
  return body;
}

/** Refuses JSON that would cost far more to parse than its length says, without parsing it. */
function checkSize(json: string): void {
  const marks = /[[\]{},"]/g;
  let [depth, values] = [0, 0];
  for (let mark = marks.exec(json)?.[0]; mark; mark = marks.exec(json)?.[0]) {
    if (mark === '"') marks.lastIndex = endOfString(json, marks.lastIndex);
    else if (mark === "]" || mark === "}") depth--;
    else values++;
    if (mark === "[" || mark === "{") depth++;
    if (depth > MAX_NESTING) throw badRequest("The body cannot be used: body is nested too deeply.");
    if (values > MAX_VALUES)
      throw new HttpError(413, "body_too_large", `The body has more than ${MAX_VALUES} values. Send less at once.`);
  }
}

/** The place after the quote that closes a string which goes on at `from`. */
function endOfString(json: string, from: number): number {
  const marks = /"|\\./gs;
  marks.lastIndex = from;
  for (let mark = marks.exec(json)?.[0]; mark; mark = marks.exec(json)?.[0]) {
    if (mark === '"') return marks.lastIndex;
  }
  return json.length;
}

export async function readText(request: Request, maxBytes: number): Promise<string> {
  if (Number(request.headers.get("content-length")) > maxBytes) throw bodyTooLarge(maxBytes);
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
    bytes += chunk.byteLength;
    if (bytes > maxBytes) throw bodyTooLarge(maxBytes);
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

/** An id that a client has chosen, for a chat, a message or a run. */
export function checkedId(what: string, id: unknown): string {
  const isFit = typeof id === "string" && id.length <= MAX_ID_CHARS && /^[^\p{Cc}\p{Cs}]+$/u.test(id);
  if (isFit) return id;
  throw badRequest(`${what} must be one line of 1 to ${MAX_ID_CHARS} characters.`);
}
