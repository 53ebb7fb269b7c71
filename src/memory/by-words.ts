/** Scores passages by BM25. Its counts come from the searched shelves alone, so nobody else's data can change an order. */
import { type Backend, LENGTHS, type Shelf } from "../runs/internal.ts";
import { queryWordsOf, REPEATS, repeatedTerm } from "./terms.ts";

/** The scores of passages, by their numbers. */
export type Scores = Map<number, number>;

/** How soon a word's repeats stop counting, and how much a passage's length counts against it. */
const SATURATION = 1.2;
const LENGTH_WEIGHT = 0.5;
/** A word that this many passages have says little. It counts only in a query of such words, and only for the newest. */
const MOST_POSTINGS = 20_000;

export async function scoreByWords(backend: Backend, shelves: readonly Shelf[], query: string): Promise<Scores> {
  const sizes = await Promise.all(shelves.map(async (shelf) => backend.readShelf(shelf, "size")));
  const passages = sizes.reduce((sum, size) => sum + size.passages, 0);
  const meanLength = Math.max(1, sizes.reduce((sum, size) => sum + size.length, 0) / passages);
  const filled = shelves.filter((_, index) => sizes[index]!.passages > 0);

  const words = await postingsOf(backend, filled, queryWordsOf(query));
  const found = [...words].filter(([, postings]) => postings.length > 0);
  const telling = found.filter(([, postings]) => postings.length < MOST_POSTINGS);
  const counted = telling.length > 0 ? telling : found;
  const repeatTerms = telling.flatMap(([word]) => REPEATS.slice(1).map((times) => repeatedTerm(word, times)));
  const lists = new Map([...counted, ...(await postingsOf(backend, filled, repeatTerms))]);

  const scores: Scores = new Map();
  for (const [word, { length: count }] of counted) {
    const rarity = Math.log(1 + (Math.max(0, passages - count) + 0.5) / (count + 0.5));
    for (const [step, times] of REPEATS.entries()) {
      const fewer = REPEATS[step - 1] ?? 0;
      for (const posting of lists.get(repeatedTerm(word, times)) ?? []) {
        const number = Math.floor(posting / LENGTHS);
        const length = posting - number * LENGTHS;
        const damping = SATURATION * (1 - LENGTH_WEIGHT + (LENGTH_WEIGHT * length) / meanLength);
        // The passage is in the list of each lower count too, so each list adds what its count gains over the last.
        const gain = times / (times + damping) - fewer / (fewer + damping);
        scores.set(number, (scores.get(number) ?? 0) + rarity * gain);
      }
    }
  }
  return scores;
}

async function postingsOf(
  backend: Backend,
  shelves: readonly Shelf[],
  terms: string[],
): Promise<Map<string, number[]>> {
  const ofShelves = await Promise.all(
    shelves.map(async (shelf) => backend.readShelf(shelf, "postings", terms, MOST_POSTINGS)),
  );
  return new Map(
    terms.map((term, index) => [term, ([] as number[]).concat(...ofShelves.map((lists) => lists[index]!))]),
  );
}

/** The `limit` highest, best first. Of two with one score, the newer comes first. */
export function bestOf(scores: Scores, limit: number): [number: number, score: number][] {
  const least = Float64Array.from(scores.values()).sort().at(-limit) ?? -Infinity;
  const best: [number, number][] = [];
  scores.forEach((score, number) => score >= least && best.push([number, score]));
  return best.sort((a, b) => b[1] - a[1] || b[0] - a[0]).slice(0, limit);
}
