import { isUtf8 } from "node:buffer";
import { diffArrays } from "diff";
import { AgentLiteError } from "../core/errors.ts";

const BOM = "\xEF\xBB\xBF";

/** A file as a model sees it: no BOM, `\n` between lines, and U+FFFD for each run of bytes that is not UTF-8. */
export function toText(bytes: Buffer): string {
  if (bytes.includes(0))
    throw new AgentLiteError("not_text", "The file is not UTF-8 text, so it cannot be read or edited.");
  const raw = bytes
    .toString("latin1")
    .replace(/^\xEF\xBB\xBF/, "")
    .replaceAll("\r\n", "\n");
  return Buffer.from(
    isUtf8(bytes) ? raw : raw.replace(/[\x80-\xFF]+/g, (run) => (isForeign(run) ? toRaw("\uFFFD") : run)),
    "latin1",
  ).toString();
}

/**
 * The bytes for a new text of a file. Lines that did not change keep their bytes, and the others follow the file's
 * habits: its line ending, BOM, tabs, and final newline or lack of one.
 */
export function toBytes(text: string, original: Buffer | undefined): Buffer {
  if (!original?.length) return Buffer.from(text);
  const raw = original.toString("latin1");
  const bom = raw.startsWith(BOM) ? BOM : "";
  const rawLines = raw.slice(bom.length).split(/(?<=\n)/);
  const ending =
    rawLines.filter((line) => line.endsWith("\r\n")).length * 2 >= rawLines.length && raw.includes("\r\n")
      ? "\r\n"
      : "\n";
  const before = toText(original);
  const after = withIndentOf(before, text.replaceAll("\r\n", "\n"));

  const lines: string[] = [];
  let foreign: string[] = [];
  let at = 0;
  // A diff that would take seconds means that little is unchanged anyway.
  const changes = diffArrays(splitLines(before), splitLines(after), { maxEditLength: 5000 }) ?? [
    { added: true, removed: false, value: splitLines(after) },
  ];
  for (const { added, removed, value } of changes) {
    const old = added ? [] : rawLines.slice(at, (at += value.length));
    if (removed) foreign = (old.join("").match(/[\x80-\xFF]+/g) ?? []).filter(isForeign);
    else if (!added) for (const line of old) lines.push(line.endsWith("\n") ? line : line + ending);
    else
      for (const line of value)
        lines.push(toRaw(line).replaceAll(toRaw("\uFFFD"), (mark) => foreign.shift() ?? mark) + ending);
  }
  return Buffer.from(bom + (raw.endsWith("\n") ? lines.join("") : lines.join("").replace(/\r?\n$/, "")), "latin1");
}

export function splitLines(text: string): string[] {
  return text === "" ? [] : text.replace(/\n$/, "").split("\n");
}

export function indentOf(line: string): string {
  return /^[ \t]*/.exec(line)![0];
}

/** Models write spaces. In a file that indents with tabs, new lines get tabs too. */
function withIndentOf(before: string, after: string): string {
  if (!/^\t/m.test(before) || /^ {2,}[^\s*]/m.test(before)) return after;
  const known = new Set(splitLines(before));
  const spaced = splitLines(after).filter((line) => !known.has(line) && /^\t* {2,}[^\s*]/.test(line));
  const width = spaced.some((line) => indentOf(line).replaceAll("\t", "").length % 4 !== 0) ? 2 : 4;
  const retab = (line: string): string =>
    line.replace(/^[ \t]+/, (indent) => indent.replaceAll(" ".repeat(width), "\t"));
  return after
    .split("\n")
    .map((line) => (known.has(line) ? line : retab(line)))
    .join("\n");
}

/** UTF-8 bytes, one to a character. */
function toRaw(text: string): string {
  return Buffer.from(text).toString("latin1");
}

function isForeign(run: string): boolean {
  return !isUtf8(Buffer.from(run, "latin1"));
}
