/**
 * What a store keeps to be searched. A shelf holds one owner's or one tenant's passages of one kind, and no query reads
 * across shelves. A backend only looks terms up: what they are, and how passages are ranked, is decided in `memory/`.
 */
import type { JsonObject } from "../util/json.ts";
import type { Whose } from "./whose.ts";

export interface Shelf extends Whose {
  readonly name: string;
}

export interface Embedding {
  /** Vectors can be compared only if this is the same. */
  readonly embedder: string;
  /** Its length is 1. */
  readonly vector: readonly number[];
}

export interface NewPassage {
  readonly text: string;
  readonly data: JsonObject;
  /** Each of them once. */
  readonly terms: readonly string[];
  /** How many words it has, below `LENGTHS`. */
  readonly length: number;
  readonly embedding?: Embedding;
}

/** A message, a fact or a document. Its passages take the place of those that its id had, so with none it is deleted. */
export interface Item {
  readonly id: string;
  /** The passages of one group follow each other, as the messages of a chat do. */
  readonly group: string;
  /** It is deleted with any of these: see `ORIGINS`. */
  readonly origins: readonly string[];
  readonly passages: readonly NewPassage[];
}

export interface Shelving {
  readonly shelf: Shelf;
  readonly items?: readonly Item[];
  /** For passages that are already there. One that has been deleted meanwhile is passed over. */
  readonly embeddings?: readonly (Embedding & { readonly number: number })[];
}

export interface Passage {
  /** It is never given to another passage of the store. */
  readonly number: number;
  readonly text: string;
  readonly data: JsonObject;
}

export interface PassageFilter {
  readonly numbers?: readonly number[];
  readonly itemIds?: readonly string[];
  /** Only those that have no vector from this embedder. */
  readonly notEmbeddedBy?: string;
  /** Only those with a lower number. */
  readonly before?: number;
  readonly limit?: number;
}

/** A posting is a passage's number times this, plus its length. So a passage can be scored without being read. */
export const LENGTHS = 4096;

/** The queries of one shelf. */
export interface ShelfReader {
  /** How many passages there are, and the sum of their lengths. */
  size(): { passages: number; length: number };
  /** For each term, the postings of the newest passages that have it. */
  postings(terms: readonly string[], limit: number): number[][];
  /** The nearest first. */
  nearest(to: Embedding, limit: number): { number: number; cosine: number }[];
  /** The oldest passage whose vector is from the embedder of the newest one that has a vector. */
  sample(): (Passage & Embedding) | undefined;
  /** Newest first. */
  passages(filter: PassageFilter): Passage[];
  numbersIn(group: string): number[];
  /** For each passage, the numbers of the one before it and the one after it in its group. */
  neighbours(numbers: readonly number[]): { number: number; before: number | null; after: number | null }[];
}

export type ShelfQuery = keyof ShelfReader;
export type Found<Query extends ShelfQuery> = ReturnType<ShelfReader[Query]>;
export type AsyncShelfReader = {
  [Query in ShelfQuery]: (...values: Parameters<ShelfReader[Query]>) => Promise<Found<Query>>;
};

/** Asks a reader by the name of a query, which lets one method of a backend stand for all of them. */
export function askReader<Result>(
  reader: ShelfReader | AsyncShelfReader,
  query: ShelfQuery,
  values: unknown[],
): Result {
  return Reflect.apply(reader[query], reader, values);
}

export function dotProduct(one: ArrayLike<number>, other: ArrayLike<number>): number {
  let sum = 0;
  for (let index = 0; index < one.length; index++) sum += one[index]! * other[index]!;
  return sum;
}

/** Of two that are as near, the newer comes first. */
export function nearestOf(scored: Found<"nearest">, limit: number): Found<"nearest"> {
  return scored.sort((a, b) => b.cosine - a.cosine || b.number - a.number).slice(0, limit);
}
