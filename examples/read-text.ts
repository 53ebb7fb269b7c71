import { readFile, stat } from "node:fs/promises";

const MAX_BYTES = 50_000_000;

/** Reads a text file as editors and spreadsheets save it: UTF-8 or UTF-16, with or without a BOM, or Windows-1252. */
export async function readText(path: string): Promise<string> {
  const stats = await stat(path).catch(() => undefined);
  if (!stats?.isFile()) throw new Error(`There is no file at ${path}. Check the path.`);
  if (stats.size > MAX_BYTES) throw new Error(`${path} is over 50 MB. Pass a part of it.`);
  const bytes = await readFile(path);
  const [first, second] = bytes;
  const utf16 = first === 0xff || second === 0 ? "utf-16le" : first === 0xfe || first === 0 ? "utf-16be" : undefined;
  let text: string;
  try {
    text = new TextDecoder(utf16 ?? "utf-8", { fatal: true }).decode(bytes);
  } catch {
    text = new TextDecoder("windows-1252").decode(bytes);
  }
  if (text.includes("\0")) throw new Error(`${path} is not a text file. Export it as CSV or plain text first.`);
  return text.replace(/\r\n?/g, "\n").normalize();
}
