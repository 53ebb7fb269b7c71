/**
 * Reads text as editors and spreadsheets save it: UTF-8 or UTF-16, with or without a BOM, or else Windows-1252.
 * The rules are fixed, because a detector that goes by statistics misreads short files: it takes "£5" for "Ł5".
 */
export function decodeText(bytes: Uint8Array): string {
  const [first, second] = bytes;
  if ((first === 0xff && second === 0xfe) || (first && second === 0)) return new TextDecoder("utf-16le").decode(bytes);
  if ((first === 0xfe && second === 0xff) || (first === 0 && second)) return new TextDecoder("utf-16be").decode(bytes);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    // Without `stream`, Node 20 reads these bytes as Latin-1, which has no "€".
    return new TextDecoder("windows-1252").decode(bytes, { stream: true });
  }
}
