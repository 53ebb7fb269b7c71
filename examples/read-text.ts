import { readFile, stat } from "node:fs/promises";
import { legacyHookDecode } from "@exodus/bytes/encoding.js";
import { chardet } from "jschardet";

const MAX_BYTES = 50_000_000;

/** Reads a text file as editors and spreadsheets save it: UTF-8 or UTF-16, with or without a BOM, or Windows-1252. */
export async function readText(path: string): Promise<string> {
  const stats = await stat(path).catch(() => undefined);
  if (!stats?.isFile()) throw new Error(`There is no file at ${path}. Check the path.`);
  if (stats.size > MAX_BYTES) throw new Error(`${path} is over 50 MB. Pass a part of it.`);
  const bytes = await readFile(path);
  const { encoding } = chardet.detect(bytes, {
    includeEncodings: ["utf-8", "utf-16", "windows-1252"],
    maxBytes: MAX_BYTES,
  });
  const text = legacyHookDecode(bytes, encoding ?? "utf-8");
  if (text.includes("\0")) throw new Error(`${path} is not a text file. Export it as CSV or plain text first.`);
  return text.replace(/\r\n?/g, "\n").normalize();
}
