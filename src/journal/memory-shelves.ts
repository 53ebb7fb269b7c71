/** The shelves of a store that is kept in memory. */
import {
  dotProduct,
  type Embedding,
  type Found,
  type Item,
  LENGTHS,
  type NewPassage,
  nearestOf,
  type Passage,
  type PassageFilter,
  type Shelf,
  type ShelfReader,
  type Shelving,
} from "./shelves.ts";
import type { Whose } from "./whose.ts";

interface Held extends NewPassage {
  readonly number: number;
  readonly item: Omit<Item, "passages">;
  embedding?: Embedding;
}

export class MemoryShelves {
  readonly #shelves = new Map<string, MemoryShelf>();
  #made = 0;

  reader(shelf: Shelf): ShelfReader {
    return this.#shelves.get(keyOf(shelf)) ?? new MemoryShelf(shelf);
  }

  shelve({ shelf: given, items = [], embeddings = [] }: Shelving): void {
    const shelf = this.#shelves.get(keyOf(given)) ?? new MemoryShelf(given);
    if (items.length > 0) this.#shelves.set(keyOf(given), shelf);
    for (const { passages, ...item } of items) {
      shelf.put(
        item.id,
        passages.map((passage) => ({ ...passage, item, number: ++this.#made })),
      );
    }
    for (const { number, ...embedding } of embeddings) shelf.embed(number, embedding);
  }

  unshelve(origins: readonly string[]): void {
    const doomed = new Set(origins);
    for (const shelf of this.#shelves.values()) shelf.deleteFrom(doomed);
  }

  forget({ owner, tenant }: Whose): void {
    for (const [key, { whose }] of this.#shelves) {
      if (whose.owner === (owner ?? whose.owner) && whose.tenant === (tenant ?? whose.tenant))
        this.#shelves.delete(key);
    }
  }
}

class MemoryShelf implements ShelfReader {
  readonly whose: Whose;
  /** All of these keep their passages oldest first. */
  readonly #passages = new Map<number, Held>();
  readonly #items = new Map<string, readonly Held[]>();
  readonly #byTerm = new Map<string, Set<Held>>();
  readonly #byGroup = new Map<string, Set<Held>>();
  #length = 0;

  constructor(whose: Whose) {
    this.whose = whose;
  }

  put(id: string, passages: readonly Held[]): void {
    for (const old of this.#items.get(id) ?? []) {
      this.#passages.delete(old.number);
      this.#length -= old.length;
      for (const term of old.terms) removeFrom(this.#byTerm, term, old);
      removeFrom(this.#byGroup, old.item.group, old);
    }
    this.#items.delete(id);
    if (passages.length > 0) this.#items.set(id, passages);
    for (const passage of passages) {
      this.#passages.set(passage.number, passage);
      this.#length += passage.length;
      for (const term of passage.terms) addTo(this.#byTerm, term, passage);
      addTo(this.#byGroup, passage.item.group, passage);
    }
  }

  embed(number: number, embedding: Embedding): void {
    const passage = this.#passages.get(number);
    if (passage) passage.embedding = embedding;
  }

  deleteFrom(origins: ReadonlySet<string>): void {
    for (const [id, [first]] of this.#items)
      if (first?.item.origins.some((each) => origins.has(each))) this.put(id, []);
  }

  size(): Found<"size"> {
    return { passages: this.#passages.size, length: this.#length };
  }

  postings(terms: readonly string[], limit: number): number[][] {
    const postingOf = ({ number, length }: Held): number => number * LENGTHS + length;
    return terms.map((term) => Array.from(this.#byTerm.get(term) ?? [], postingOf).slice(-limit));
  }

  nearest({ embedder, vector }: Embedding, limit: number): Found<"nearest"> {
    const scored = [...this.#passages.values()].flatMap(({ number, embedding }) =>
      embedding?.embedder === embedder ? { number, cosine: dotProduct(vector, embedding.vector) } : [],
    );
    return nearestOf(scored, limit);
  }

  sample(): Found<"sample"> {
    const embedded = [...this.#passages.values()].filter(({ embedding }) => embedding);
    const first = embedded.find(({ embedding }) => embedding?.embedder === embedded.at(-1)?.embedding?.embedder);
    return first?.embedding && { ...copyOf(first), ...first.embedding };
  }

  passages({ numbers, itemIds, notEmbeddedBy, before = Infinity, limit }: PassageFilter): Passage[] {
    const named = numbers?.flatMap((number) => this.#passages.get(number) ?? []);
    const found = named ?? itemIds?.flatMap((id) => this.#items.get(id) ?? []) ?? this.#passages.values();
    return [...new Set(found)]
      .filter(({ number, embedding }) => number < before && (!notEmbeddedBy || embedding?.embedder !== notEmbeddedBy))
      .sort((a, b) => b.number - a.number)
      .slice(0, limit)
      .map(copyOf);
  }

  numbersIn(group: string): number[] {
    return Array.from(this.#byGroup.get(group) ?? [], ({ number }) => number);
  }

  neighbours(numbers: readonly number[]): Found<"neighbours"> {
    return numbers.flatMap((number) => {
      const passage = this.#passages.get(number);
      if (!passage) return [];
      const group = this.numbersIn(passage.item.group);
      const place = group.indexOf(number);
      return { number, before: group[place - 1] ?? null, after: group[place + 1] ?? null };
    });
  }
}

function keyOf({ name, owner, tenant }: Shelf): string {
  return JSON.stringify([name, owner, tenant]);
}

function copyOf({ number, text, data }: Held): Passage {
  return { number, text, data: structuredClone(data) };
}

function addTo(index: Map<string, Set<Held>>, key: string, passage: Held): void {
  index.set(key, (index.get(key) ?? new Set<Held>()).add(passage));
}

function removeFrom(index: Map<string, Set<Held>>, key: string, passage: Held): void {
  if (index.get(key)?.delete(passage) && index.get(key)?.size === 0) index.delete(key);
}
