/** A set of keys that can be searched for in text at a cost that does not grow with their number. */

/** Every key is at least this long. Many begin alike, so they are filed by their ends. */
export const END_CHARS = 8;
/** Up to this many, a search for each is quicker. */
const FEW = 16;

export class KeyIndex {
  readonly #sorted: string[] = [];
  readonly #byEnd = new Map<string, string[]>();
  #longest = 0;

  get isEmpty(): boolean {
    return this.#sorted.length === 0;
  }

  has(key: string): boolean {
    return this.#byEnd.get(key.slice(-END_CHARS))?.includes(key) === true;
  }

  add(key: string): void {
    if (this.has(key)) return;
    const end = key.slice(-END_CHARS);
    this.#byEnd.set(end, [...(this.#byEnd.get(end) ?? []), key]);
    this.#sorted.splice(this.#placeOf(key), 0, key);
    this.#longest = Math.max(this.#longest, key.length);
  }

  clear(): void {
    this.#sorted.length = 0;
    this.#byEnd.clear();
  }

  foundIn(text: string): string[] {
    if (this.#sorted.length <= FEW) return this.#sorted.filter((key) => text.includes(key));
    const found = new Set<string>();
    for (let end = END_CHARS; end <= text.length; end++) {
      for (const key of this.#byEnd.get(text.slice(end - END_CHARS, end)) ?? [])
        if (text.endsWith(key, end)) found.add(key);
    }
    return [...found];
  }

  /** How much of the end of `text` could be the beginning of a key. */
  overlap(text: string): number {
    for (let length = Math.min(text.length, this.#longest); length > 0; length--) {
      const end = text.slice(-length);
      if (this.#sorted[this.#placeOf(end)]?.startsWith(end)) return length;
    }
    return 0;
  }

  /** The index of the first key that does not sort before this text. */
  #placeOf(text: string): number {
    let [low, high] = [0, this.#sorted.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#sorted[middle]! < text) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
