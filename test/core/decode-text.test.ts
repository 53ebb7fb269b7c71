import { expect, test } from "vitest";
import { decodeText } from "../../src/util/decode-text.ts";

const SAVED = {
  "UTF-8": (text) => Buffer.from(text),
  "UTF-8 with a mark": (text) => Buffer.from(`\uFEFF${text}`),
  "UTF-16": (text) => Buffer.from(`\uFEFF${text}`, "utf16le"),
  "UTF-16 with no mark": (text) => Buffer.from(text, "utf16le"),
  "Windows-1252": (text) => Buffer.from(text, "latin1"),
};

test.each(Object.entries(SAVED))("a text with one accent, however late, is read from %s", (_, save) => {
  const texts = [
    "It costs £2 and that is the price of the thing.\n",
    "Das ist für die Kunden und die Bestellung.\n",
    `${"A line of plain words.\n".repeat(20_000)}The café is shut.\n`,
  ];
  for (const text of texts) expect(decodeText(save(text)).slice(-60)).toBe(text.slice(-60));
});
