/** Finds and compares the numbers in text, so that 5 is "5.0" and "$5", and is not in "25", "-5" or "0.5". */

/** A dash after a word or a number is no minus. */
const SIGN = /(?<sign>(?<![\p{L}\p{N})])[-−–]\p{Sc}?)?/u;
const DIGITS = /(?<![A-Za-z\d])(?<digits>\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:[./]\d+)*|(?<!\.)\.\d+)/u;
const NUMBER = new RegExp(SIGN.source + DIGITS.source, "gu");
const ONLY_NUMBER = new RegExp(`^\\p{Sc}?(?:${NUMBER.source})$`, "u");
/** The letters of scripts that have spaces between their words. */
const WORD = /[\p{Lu}\p{Ll}]+/gu;
/** Zeros that a number would not have make it a code or a version, such as "007" and "1.10". A currency counts too. */
const IS_CODE = /^\s*\p{Sc}|^\D*0\d|\.\d*[1-9]0+$|\.\d+\./u;

/** The same text for every way to write one number. It is text, so a long number keeps its digits. */
function plainForm({ groups: { sign, digits = "" } = {} }: RegExpMatchArray): string {
  const [whole = "", ...fractions] = digits.replaceAll(",", "").split(".");
  const fraction = fractions.join(".");
  const kept = fraction.slice(0, fraction.split("").findLastIndex((digit) => digit !== "0") + 1);
  const size = `${whole || "0"}${kept && `.${kept}`}`;
  return sign && size !== "0" ? `-${size}` : size;
}

/** The plain form of a number, or of text that is nothing but one. */
export function asNumber(value: unknown): string | undefined {
  const match = typeof value === "string" || typeof value === "number" ? ONLY_NUMBER.exec(`${value}`.trim()) : null;
  return match ? plainForm(match) : undefined;
}

/** As `asNumber`, for what a case expects. */
export function expectedNumber(value: unknown): string | undefined {
  return typeof value === "string" && IS_CODE.test(value.trim()) ? undefined : asNumber(value);
}

/** Whether the text has the wanted number, or has the wanted text at a place that cuts through no number, or also no word. */
export function containsWhole(text: string, wanted: string, { asWords = false } = {}): boolean {
  const numbers = [...text.matchAll(NUMBER)];
  const number = expectedNumber(wanted);
  if (number !== undefined) return numbers.some((match) => plainForm(match) === number);
  const isInside = new Uint8Array(text.length + 1);
  const uncut = asWords ? [...numbers, ...text.matchAll(WORD)] : numbers;
  for (const { index, 0: written } of uncut) isInside.fill(1, index + 1, index + written.length);
  for (let at = text.indexOf(wanted); at !== -1; at = text.indexOf(wanted, at + 1)) {
    if (!isInside[at] && !isInside[at + wanted.length]) return true;
  }
  return false;
}
