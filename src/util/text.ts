/** Cuts the middle out of text longer than `maxChars`, and says so in its place. */
export function clipMiddle(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  const head = Math.ceil(maxChars * 0.7);
  const note = `\n[… truncated: ${text.length - maxChars} of ${text.length} characters left out …]\n`;
  return (text.slice(0, head) + note + text.slice(text.length - (maxChars - head))).toWellFormed();
}

/** The start of `text` on one line, for a message. */
export function excerpt(text: string, maxChars = 200): string {
  const line = text
    .slice(0, maxChars * 8)
    .replace(/\s+/g, " ")
    .trim();
  return line.length > maxChars ? `${line.slice(0, maxChars).toWellFormed()}…` : line;
}

/** ` Did you mean "x"?` for the known name that is a typo away, else nothing. */
export function didYouMean(given: string, known: Iterable<string>): string {
  const plain = (name: string): string => name.toLowerCase().replace(/[-_]/g, "");
  let best: string | undefined;
  let least = Math.min(3, Math.ceil(given.length / 3)) + 1;
  for (const name of known) {
    const distance = editDistance(plain(given.slice(0, 100)), plain(name));
    if (distance < least) [best, least] = [name, distance];
  }
  return best === undefined ? "" : ` Did you mean "${best}"?`;
}

function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, i) => i);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++) {
      next.push(Math.min(row[j]! + (a[i] === b[j] ? 0 : 1), row[j + 1]! + 1, next[j]! + 1));
    }
    row = next;
  }
  return row[b.length]!;
}

/** Nine letters and digits: the one form of call id that every server accepts. */
export function randomId(): string {
  return Math.floor(Math.random() * 36 ** 9)
    .toString(36)
    .padStart(9, "0");
}

/** A stable digest in the form of `randomId`. It tells texts apart; it is not cryptographic. */
export function digest(text: string): string {
  let low = 0x811c9dc5;
  let high = 0x1b873593;
  for (let i = 0; i < text.length; i++) {
    low = Math.imul(low ^ text.charCodeAt(i), 0x01000193);
    high = Math.imul(high ^ low, 0x5bd1e995) ^ (high >>> 15);
  }
  return (((high >>> 12) * 2 ** 32 + (low >>> 0)) % 36 ** 9).toString(36).padStart(9, "0");
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** How much of the end of `text` could be the beginning of `marker`. */
export function overlap(text: string, marker: string): number {
  let length = Math.min(text.length, marker.length);
  while (length > 0 && !text.endsWith(marker.slice(0, length))) length--;
  return length;
}

/** Where the first of the markers stands in `text`, or -1. */
export function indexOfAny(text: string, markers: readonly string[], from = 0): number {
  const found = markers.map((marker) => text.indexOf(marker, from)).filter((index) => index !== -1);
  return found.length > 0 ? Math.min(...found) : -1;
}
