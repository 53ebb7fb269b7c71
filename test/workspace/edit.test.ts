import fc from "fast-check";
import { expect, test } from "vitest";
import { changeFile, replaceOnce } from "../../src/workspace/edit.ts";
import { toBytes, toText } from "../../src/workspace/text-file.ts";
import { memoryFiles } from "../support/basics.ts";

/** Files are given one byte to a character. */
function edit(before, search, replacement) {
  const files = memoryFiles({ a: Buffer.from(before, "latin1") });
  changeFile(files, "a", (text) => replaceOnce(text!, search, replacement));
  return files.read("a")!.toString("latin1");
}

test.each([
  ["CRLF", "a\r\nb\r\nc\r\n", "a\nb\n", "a\nx\ny\n", "a\r\nx\r\ny\r\nc\r\n"],
  ["mixed endings", "a\r\nb\nc\nd\n", "c", "x", "a\r\nb\nx\nd\n"],
  ["a BOM", "\xEF\xBB\xBFa\nb\n", "a", "x", "\xEF\xBB\xBFx\nb\n"],
  ["no final newline", "a\nb", "b\n", "x\n", "a\nx"],
  ["a final newline", "a\nb\n", "b\n", "x", "a\nx\n"],
  [
    "bytes that are not UTF-8, also on the changed line",
    "caf\xE9\nx = 1 # \xE5r \xC3\xA9\n",
    "1",
    "2",
    "caf\xE9\nx = 2 # \xE5r \xC3\xA9\n",
  ],
  ["tabs", "if a:\n\tb\n", "    b\n", "    if c:\n        d\n", "if a:\n\tif c:\n\t\td\n"],
  ["its own indentation", "  if a:\n      b\n", "if a:\n  b\n", "if c:\n  d\ne\n", "  if c:\n      d\n  e\n"],
  ["its indentation on added lines", "    a\n", "a\n", "a\nb\n", "    a\n    b\n"],
  ["$& literal", "a\n", "a", "$& $1 $$", "$& $1 $$\n"],
])("an edit keeps %s", (_, before, search, replacement, after) => {
  expect(edit(before, search, replacement)).toBe(after);
});

test.each([
  ["a\na\n", "a", "x", /more than one place/],
  ["  a\n\ta\n", "    a", "x", /more than one place/],
  ["a\n", "b", "x", /not in the file/],
  ["limit = 100\n", "limit = 10\n", "limit = 5\n", /not in the file/],
  ["a\n", " ", "x", /empty/],
  ["a\n", "a", "x\n// ... rest of the file unchanged", /in full/],
  ["a\n", "a", "x\n  # ...", /in full/],
  ["a\0", "a", "x", /not UTF-8 text/],
])("an edit that is ambiguous, misplaced or incomplete is refused (%#)", (before, search, replacement, message) => {
  expect(() => edit(before, search, replacement)).toThrow(message);
});

test("a file's own text gives back its own bytes", () => {
  const pieces = fc.array(fc.constantFrom("a", " ", "\t", "\n", "\r\n", "\xE9", "\xC3\xA9", "\xEF\xBF\xBD"), {
    minLength: 1,
  });
  const holds = (each) => {
    const bytes = Buffer.from(each.join(""), "latin1");
    return toBytes(toText(bytes), bytes).equals(bytes);
  };
  fc.assert(fc.property(pieces, holds), { seed: 6, numRuns: 300 });
});
