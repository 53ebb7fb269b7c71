import { readFile, stat } from "node:fs/promises";
import { detect } from "chardet";

const MAX_BYTES = 50_000_000;

/** Reads a text file as editors and spreadsheets save it: UTF-8 or UTF-16, with or without a BOM, or Windows-1252. */
export async function readText(path: string): Promise<string> {
  const stats = await stat(path).catch(() => undefined);
  if (!stats?.isFile()) throw new Error(`There is no file at ${path}. Check the path.`);
  if (stats.size > MAX_BYTES) throw new Error(`${path} is over 50 MB. Pass a part of it.`);
  const bytes = await readFile(path);
  // Without `stream`, Node 20 reads Windows-1252 as Latin-1, which has no "€".
  const text = new TextDecoder(detect(bytes) ?? "utf-8").decode(bytes, { stream: true });
  if (text.includes("\0")) throw new Error(`${path} is not a text file. Export it as CSV or plain text first.`);
  return text.replace(/\r\n?/g, "\n").normalize();
}
