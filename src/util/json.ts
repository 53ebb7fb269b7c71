export type Json = null | boolean | number | string | readonly Json[] | JsonObject;

/** A property that is `undefined` counts as absent. */
export interface JsonObject {
  readonly [key: string]: Json | undefined;
}

const MAX_DEPTH = 200;

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The parsed value, or `undefined` if the text is not JSON. */
export function tryParseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Says where a value would not come back the same from `JSON.stringify`, such as `.rows[2].at is a Date`. */
export function whyNotJson(value: unknown, depth = 0): string | undefined {
  if (typeof value === "string" || typeof value === "boolean" || value === null) return undefined;
  if (typeof value === "number") return Number.isFinite(value) ? undefined : ` is ${value}`;
  if (typeof value !== "object") return value === undefined ? " is undefined" : ` is a ${typeof value}`;
  if (depth > MAX_DEPTH) return ` is circular or nested more than ${MAX_DEPTH} deep`;
  if (Array.isArray(value)) {
    for (let i = 0; i < value.length; i++) {
      const why = whyNotJson(value[i], depth + 1);
      if (why) return depth > 8 ? why : `[${i}]${why}`;
    }
    return undefined;
  }
  // Not `=== Object.prototype`: under Jest, plain objects come from more than one realm.
  const prototype: unknown = Object.getPrototypeOf(value);
  if (prototype !== null && Object.getPrototypeOf(prototype) !== null) return ` is a ${value.constructor.name}`;
  for (const key in value) {
    const field: unknown = Reflect.get(value, key);
    const why = field === undefined ? undefined : whyNotJson(field, depth + 1);
    if (why) return depth > 8 ? why : `.${key}${why}`;
  }
  return undefined;
}

/** Equality of JSON values, whatever the order of their keys. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, i) => sameJson(item, b[i]));
  if (!isRecord(a) || !isRecord(b)) return false;
  return Object.keys({ ...a, ...b }).every((key) => sameJson(a[key], b[key]));
}

const MAX_STARTS = 64;

/** Yields each outermost JSON object or array that stands in prose or fences, in order. */
export function* findJson(text: string): Generator {
  const opener = /[{[]/g;
  // Each unclosed bracket costs a scan to the end, so only so many are tried.
  for (let unclosed = 0, match = opener.exec(text); match && unclosed < MAX_STARTS; match = opener.exec(text)) {
    const end = endOfJson(text, match.index);
    const value = end === -1 ? undefined : tryParseJson(text.slice(match.index, end));
    if (value === undefined) {
      // What is inside broken JSON is not a value of its own.
      if (/^[[\s]*\{\s*"/.test(text.slice(match.index, match.index + 50)))
        opener.lastIndex = end === -1 ? text.length : end;
      else if (end === -1 || end - match.index > 1000) unclosed++;
      continue;
    }
    yield value;
    opener.lastIndex = end;
  }
}

/** The index just past the bracket that closes the one at `start`, or -1. */
export function endOfJson(text: string, start: number): number {
  let depth = 0;
  let inString = false;
  for (let i = start; i < text.length; i++) {
    const char = text[i];
    if (inString) {
      if (char === "\\") i++;
      else if (char === '"') inString = false;
    } else if (char === '"') inString = true;
    else if (char === "{" || char === "[") depth++;
    else if ((char === "}" || char === "]") && --depth === 0) return i + 1;
  }
  return -1;
}

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** A whole number with more digits than JavaScript keeps, as an id often is. Zeros at its end lose nothing. */
function losesDigits(token: string): boolean {
  const digits = /^-?(\d{16,})(\.0+)?$/.exec(token)?.[1];
  return digits !== undefined && !Number.isSafeInteger(Number(digits)) && /[1-9]/.test(digits.slice(15));
}

/** The first number in JSON text that parsing would change. */
export function findLongInteger(json: string): string | undefined {
  return /\d{16}/.test(json) ? json.match(STRING_OR_NUMBER)?.find(losesDigits) : undefined;
}

/** Makes a string of each number that parsing would change, which keeps its digits. */
export function quoteLongIntegers(json: string): string {
  return json.replace(STRING_OR_NUMBER, (token) => (losesDigits(token) ? `"${token}"` : token));
}

export function longIntegerAdvice(digits: string): string {
  return `The number ${digits.slice(0, 80)} has too many digits to be read exactly. Write it as a string, in quotes.`;
}

/** The value of JSON text, or else the text itself: also where the value is infinite, or nested too deep to be written. */
export function jsonOrText(text: string): Json {
  const value = tryParseJson(text);
  // `whyNotJson` has passed it.
  return whyNotJson(value) ? text : (value as Json);
}
