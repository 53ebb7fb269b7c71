/** What memory and documents share: putting items on a store's shelves, and finding passages there. */
import { checkLimit, errorCode, errorMessage } from "../core/internal.ts";
import { ConfigError, type JsonObject, type Store } from "../index.ts";
import type { Backend, Item, Passage, Shelf } from "../runs/internal.ts";
import { type Embedder, headed } from "./by-meaning.ts";
import { bestOf, scoreByWords, type Scores } from "./by-words.ts";
import { termsOf } from "./terms.ts";

/** How many passages each way of searching puts forward. */
const CANDIDATES = 200;
const MEANING_WEIGHT = 1;
/** A search embeds this many passages that lack a vector. Until their turn comes, the others are found by their words. */
const EMBEDDED_BY_A_SEARCH = 256;
const MOST_RESULTS = 200;
const QUERY_CHARS = 20_000;

export interface NewItem extends Omit<Item, "passages"> {
  /** `data.heading` is searched along with the text, and `alsoFoundBy` only by its words. */
  readonly passages: readonly { readonly text: string; readonly data: JsonObject; readonly alsoFoundBy?: string }[];
}

export interface Search {
  readonly query: string;
  /** The numbers of passages that are not wanted. */
  readonly except?: readonly number[];
  /** With this, a search whose embedder fails goes on by words. */
  readonly onWarning?: (text: string) => void;
}

export class Library {
  readonly backend: Backend;
  readonly #embedder: Embedder | undefined;

  constructor(store: Store | undefined, embedder: Embedder | undefined) {
    if (!store?.backend)
      throw new ConfigError("no_store", "Memory and documents are kept in a store. Pass an open one as { store }.");
    this.backend = store.backend;
    this.#embedder = embedder;
  }

  /** With `whileRunExists`, nothing is written once that run has been erased. */
  async put(
    shelf: Shelf,
    given: readonly NewItem[],
    { embeds = true, whileRunExists }: { embeds?: boolean; whileRunExists?: string } = {},
  ): Promise<void> {
    const texts = given.flatMap(({ passages }) => passages.map(({ text, data }) => headed(data.heading, text)));
    const embeddings = embeds ? await this.#embedder?.embeddingsFor(this.backend, shelf, texts) : undefined;
    let next = 0;
    const items = given.map((item) => ({
      ...item,
      passages: item.passages.map(({ text, data, alsoFoundBy = "" }) => {
        const index = next++;
        return { text, data, ...termsOf(`${texts[index]} ${alsoFoundBy}`), embedding: embeddings?.[index] };
      }),
    }));
    const runs = whileRunExists === undefined ? [] : [{ runId: whileRunExists }];
    // PostgreSQL refuses a commit that has met another in a deadlock.
    while (!(await this.backend.commit({ runs, shelving: { shelf, items } }))) {
      if (whileRunExists !== undefined && !(await this.backend.run(whileRunExists))) return;
    }
  }

  /** Deletes items down to the file's bytes. Says whether there were any. */
  async erase(shelf: Shelf, ids: readonly string[]): Promise<boolean> {
    const [found] = await this.backend.readShelf(shelf, "passages", { itemIds: ids, limit: 1 });
    const items = ids.map((id) => ({ id, group: id, origins: [], passages: [] }));
    const remove = (): Promise<void> => this.put(shelf, items);
    if (found) await (this.backend.reclaiming?.(remove, "erase") ?? remove());
    return found !== undefined;
  }

  /** Embeds the passages that were put with no embedder, or with another. */
  async embedAll(shelf: Shelf, onProgress?: (embedded: number) => void): Promise<number> {
    let total = 0;
    for (let count; (count = await this.#embedder?.catchUp(this.backend, shelf, EMBEDDED_BY_A_SEARCH)); ) {
      total += count;
      onProgress?.(total);
    }
    return total;
  }

  /** Each way of searching gives its best passage 1, and the two scores are added. */
  async score(shelves: readonly Shelf[], { query: given, except = [], onWarning }: Search): Promise<Scores> {
    if (typeof given !== "string") throw new ConfigError("invalid_option", "A search needs a `query`, which is text.");
    const query = given.slice(-QUERY_CHARS);
    if (query.trim() === "") return new Map();
    const byWords = await scoreByWords(this.backend, shelves, query);
    const byMeaning = await this.#scoreByMeaning(shelves, { text: query, limit: CANDIDATES + except.length }).catch(
      (error: unknown) => {
        if (!onWarning || errorCode(error) !== "embed_failed") throw error;
        onWarning(`${errorMessage(error)} This search went by words alone.`);
        return new Map<number, number>();
      },
    );
    for (const number of except) for (const scores of [byWords, byMeaning]) scores.delete(number);

    const words = bestOf(byWords, CANDIDATES);
    const near = bestOf(byMeaning, CANDIDATES);
    const mostByWords = words[0]?.[1] ?? 1;
    // Unrelated texts have a cosine that differs from model to model, so the furthest candidate stands for nothing.
    const [nearest, furthest] = [near[0]?.[1] ?? 0, near.length < CANDIDATES ? 0 : near.at(-1)![1]];
    const scores: Scores = new Map(words.map(([number, score]) => [number, score / mostByWords]));
    for (const [number, cosine] of near.filter(([, each]) => each > furthest)) {
      const meaning = (cosine - furthest) / (nearest - furthest);
      scores.set(number, (byWords.get(number) ?? 0) / mostByWords + MEANING_WEIGHT * meaning);
    }
    return scores;
  }

  /** In the order of `numbers`, without those that have been deleted. */
  async read(shelves: readonly Shelf[], numbers: readonly number[]): Promise<Passage[]> {
    const found = new Map<number, Passage>();
    for (const shelf of numbers.length > 0 ? shelves : []) {
      for (const passage of await this.backend.readShelf(shelf, "passages", { numbers }))
        found.set(passage.number, passage);
    }
    return numbers.flatMap((number) => found.get(number) ?? []);
  }

  async #scoreByMeaning(shelves: readonly Shelf[], query: { text: string; limit: number }): Promise<Scores> {
    if (!this.#embedder) return new Map();
    for (const shelf of shelves) await this.#embedder.catchUp(this.backend, shelf, EMBEDDED_BY_A_SEARCH);
    return this.#embedder.score(this.backend, shelves, query);
  }
}

export function checkResultLimit(limit: number): void {
  checkLimit("limit", limit);
  if (limit > MOST_RESULTS)
    throw new ConfigError("invalid_option", `A search gives at most ${MOST_RESULTS} results. Lower its limit.`);
}
