/** A long text, such as an image as a `data:` URL, stands in several of a run's entries. It is stored once, beside them. */
import { createHash } from "node:crypto";
import { StoreError } from "../core/errors.ts";
import { mapStrings } from "../core/secrets.ts";
import type { EntryBody } from "../journal/entry.ts";

/** Above the usual limit on a tool's output, which is stored once in any case. */
const LEAST_BLOB_CHARS = 65_536;
/** In an entry, this and a hash stand for the text. */
const MARK = "\0blob:";

/** Each text as JSON, by its hash. */
export type Blobs = ReadonlyMap<string, string>;

/** An entry as it is stored, with the hashes of the texts that were taken out of it. */
type Stored = EntryBody & { blobs?: string[] };

const NONE: Blobs = new Map();

/** The texts that were read last, oldest first, so that all the readers of a run hold one copy of its photo. */
const recent = new Map<string, string>();
const RECENT = { maxChars: 32_000_000, forgetAfterMs: 60_000 };
let forgetting: ReturnType<typeof setTimeout> | undefined;

export function encodeEntry(entry: EntryBody): { body: string; blobs: Blobs } {
  const whole = JSON.stringify(entry);
  if (whole.length < LEAST_BLOB_CHARS) return { body: whole, blobs: NONE };
  const blobs = new Map<string, string>();
  const body = JSON.stringify(entry, (_key, value: unknown) => {
    if (typeof value !== "string" || value.length < LEAST_BLOB_CHARS) return value;
    const json = JSON.stringify(value);
    const hash = createHash("sha256").update(json).digest("hex");
    blobs.set(hash, json);
    return MARK + hash;
  });
  if (blobs.size === 0) return { body, blobs };
  return { body: `${body.slice(0, -1)},"blobs":${JSON.stringify([...blobs.keys()])}}`, blobs };
}

export function hashesIn(lists: Iterable<readonly Stored[]>): string[] {
  const hashes = new Set<string>();
  for (const entries of lists) for (const { blobs } of entries) if (blobs) for (const hash of blobs) hashes.add(hash);
  return [...hashes];
}

/** Puts the texts back into the entries, in place. */
export function restoreBlobs(
  lists: Iterable<readonly Stored[]>,
  rows: readonly { hash: string; json: string }[],
): void {
  const texts = new Map<string, string>(rows.map(({ hash, json }) => [MARK + hash, sharedText(hash, json)]));
  for (const entries of lists) {
    for (const entry of entries) {
      if (!entry.blobs) continue;
      if (entry.blobs.some((hash) => !texts.has(MARK + hash))) {
        throw new StoreError("store_corrupt", "A long text is missing from the store. Restore it from a backup.");
      }
      delete entry.blobs;
      Object.assign(
        entry,
        mapStrings(entry, (text) => texts.get(text) ?? text),
      );
    }
  }
}

function sharedText(hash: string, json: string): string {
  const text: string = recent.get(hash) ?? JSON.parse(json);
  recent.delete(hash);
  recent.set(hash, text);
  let chars = [...recent.values()].reduce((sum, each) => sum + each.length, 0);
  for (const [oldest, { length }] of recent) {
    if (chars <= RECENT.maxChars) break;
    recent.delete(oldest);
    chars -= length;
  }
  clearTimeout(forgetting);
  forgetting = setTimeout(() => recent.clear(), RECENT.forgetAfterMs).unref();
  return text;
}
