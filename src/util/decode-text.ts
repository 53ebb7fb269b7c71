import { legacyHookDecode } from "@exodus/bytes/encoding.js";
import { chardet } from "jschardet";

/** What editors and spreadsheets save in. Among all the encodings that there are, a short text would fit too many. */
const ENCODINGS = [
  "utf-8",
  "utf-16",
  "utf-16-le",
  "utf-16-be",
  "windows-1251",
  "windows-1252",
  "shift_jis_2004",
  "gb18030",
  "big5hkscs",
  "euc-kr",
];

/** Reads text in the encoding that it was saved in. */
export function decodeText(bytes: Uint8Array): string {
  const { encoding } = chardet.detect(bytes, { includeEncodings: ENCODINGS, maxBytes: Number.MAX_SAFE_INTEGER });
  // The detector writes "utf-16-le" for the standard's "utf-16le".
  return legacyHookDecode(bytes, encoding?.replace("16-", "16") ?? "utf-8");
}
