/** Attachments that are text. Guards and redaction read the same ones that a model may be given as text. */
import type { MediaPart } from "./message.ts";

export const TEXT_FILE =
  /^(data:(?:text\/[^;,]*|application\/(?:[^;,]*\+)?(?:json|xml|yaml))(?:;[^;,]*=[^;,]*)*)(;base64)?,/i;
/** What browsers give a file whose ending they do not know, and what Windows gives a CSV file. */
const VAGUE_TYPE = /^data:(application\/(octet-stream|vnd\.ms-excel))?(?=[;,])/i;

export function withTextType(url: string, filename: string | undefined): string {
  return /\.(txt|md|markdown|csv|tsv|log|ya?ml)$/i.test(filename ?? "")
    ? url.replace(VAGUE_TYPE, "data:text/plain")
    : url;
}

/** The text of an attached text file, from the `data:` URL of its part. Any other URL gives `undefined`. */
export function textInUrl(url: string): string | undefined {
  const [lead, , isBase64] = TEXT_FILE.exec(url) ?? [];
  if (lead === undefined) return undefined;
  const data = url.slice(lead.length);
  try {
    if (!isBase64) return decodeURIComponent(data);
    return new TextDecoder().decode(Uint8Array.from(atob(data), (char) => char.charCodeAt(0)));
  } catch {
    return data;
  }
}

/** For an API that takes no text files. */
export function fileAsText({ url, filename = "file" }: MediaPart): string | undefined {
  const text = textInUrl(url)?.replace(/<(?=\/file>)/g, "&lt;");
  return text === undefined ? undefined : `\n<file name=${JSON.stringify(filename)}>\n${text}\n</file>\n`;
}
