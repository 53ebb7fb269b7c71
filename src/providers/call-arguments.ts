import { endOfJson, isRecord, sameJson, tryParseJson } from "../util/json.ts";

/**
 * Joins the fragments of one call's arguments. Their plain sum is taken whenever it is a JSON object, so nothing that
 * a conforming server sends is ever changed. The habits of other servers are undone only when it is not.
 */
export function joinArguments(fragments: readonly string[], wasCut: boolean): string {
  const sum = fragments.join("");
  const value = tryParseJson(sum);
  if (isRecord(value)) return sum;
  if (wasCut) return sum;
  if (value === null || !sum.trim()) return "{}";
  // Encoded twice.
  if (typeof value === "string") return value.trim() ? (isObject(value) ? value : sum) : "{}";
  // Each fragment held all the text so far, or the last one gave it all again.
  const last = fragments.at(-1)!;
  const before = fragments.slice(0, -1);
  if (isObject(last) && (before.every((each) => last.startsWith(each)) || last.startsWith(before.join(""))))
    return last;
  // Placeholders such as `{}`, or copies, stand beside the real object.
  const objects = splitObjects(sum);
  const full = objects.filter((each) => !/^\{\s*\}$/.test(each));
  const latest = full.at(-1) ?? objects[0];
  if (latest === undefined)
    return before.length > 0 && /^(\{\s*\}|null|"")$/.test(before[0]!) ? joinArguments(fragments.slice(1), false) : sum;
  return full.every((each) => isContainedIn(tryParseJson(each), tryParseJson(latest))) ? latest : sum;
}

export function isObject(json: string): boolean {
  return isRecord(tryParseJson(json));
}

/** The objects that the text consists of, or none if it holds anything else. */
export function splitObjects(text: string): string[] {
  const objects: string[] = [];
  for (let rest = text.trim(); rest; ) {
    const object = rest.slice(0, Math.max(0, endOfJson(rest, 0)));
    if (!isObject(object)) return [];
    objects.push(object);
    rest = rest.slice(object.length).trimStart();
  }
  return objects;
}

/** Whether `earlier` is a snapshot of `later`, taken while that was being written. */
function isContainedIn(earlier: unknown, later: unknown): boolean {
  return (
    isRecord(earlier) && isRecord(later) && Object.keys(earlier).every((key) => sameJson(earlier[key], later[key]))
  );
}
