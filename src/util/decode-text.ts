import { detect } from "chardet";

/** Reads text in the encoding that it was saved in. Without `stream`, Node 20 reads Windows-1252 as Latin-1, which has no "€". */
export function decodeText(bytes: Uint8Array): string {
  return new TextDecoder(detect(bytes) ?? "utf-8").decode(bytes, { stream: true });
}
