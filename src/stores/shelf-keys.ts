/** What stands for a shelf's words and names in a database's indexes. */
import { hash } from "node:crypto";
import type { Shelf } from "../journal/shelves.ts";

/**
 * Gives each term a 48-bit key that no other shelf has for it. So the index holds no word, and a search reads only its
 * own shelf's lists, however many others have the same words.
 */
export function termKeysOf({ name, owner, tenant }: Shelf): (term: string) => string {
  const prefix = JSON.stringify([name, owner, tenant]);
  const known = new Map<string, string>();
  return (term) => {
    const key = known.get(term) ?? hash("sha256", prefix + term, "hex").slice(0, 12);
    known.set(term, key);
    return key;
  };
}

/** A key of fixed length for an id, which may be long and hold any character. */
export function idKeyOf(id: string): string {
  return hash("sha256", JSON.stringify(id), "base64url").slice(0, 20);
}
