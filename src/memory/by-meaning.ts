/** Gives passages their vectors, and sees to it that those of two embedders are never compared. */
import { errorMessage } from "../core/internal.ts";
import { AgentLiteError, ConfigError } from "../index.ts";
import { type Backend, dotProduct, type Embedding, type Shelf } from "../runs/internal.ts";
import { randomId } from "../util/index.ts";
import type { Scores } from "./by-words.ts";

/** Gives a vector for each text, in order. */
export type Embed = (texts: string[]) => Promise<readonly ArrayLike<number>[]>;

const TEXTS_AT_ONCE = 64;
/** Most models read no further than this, and some refuse what is longer. */
const EMBEDDED_CHARS = 2000;
/** The same model may round differently on another machine. Another model is far further off. */
const SAME_MODEL_COSINE = 0.995;
/** The model behind a function can change while the process runs, so it is looked at again this often. */
const TRUSTED_FOR_MS = 10_000;
const MOST_KNOWN_NAMES = 10_000;
const SHORTENED_CHARS = 300;

export class Embedder {
  readonly #embed: Embed;
  /** What its vectors are stored under, on a shelf that has none of them yet. */
  #ownName = randomId();
  /** Whether the vectors that are stored under a name are this embedder's. */
  readonly #known = new Map([[this.#ownName, { isOurs: true, at: Date.now() }]]);
  /** By shelf, so that searches side by side do not embed the same passages. */
  readonly #catchingUp = new WeakMap<Backend, Map<string, Promise<number>>>();

  constructor(embed: Embed) {
    if (typeof embed !== "function")
      throw new ConfigError(
        "invalid_option",
        "embed must be a function from texts to vectors, such as localEmbedder().",
      );
    this.#embed = embed;
  }

  async embeddingsFor(backend: Backend, shelf: Shelf, texts: readonly string[]): Promise<Embedding[]> {
    if (texts.length === 0) return [];
    const embedder = await this.#nameOn(backend, shelf);
    return (await this.#vectorsOf(texts)).map((vector) => ({ embedder, vector }));
  }

  /** Embeds up to `limit` passages that have no vector of this embedder's, newest first. Says how many there were. */
  catchUp(backend: Backend, shelf: Shelf, limit: number): Promise<number> {
    const underWay = this.#catchingUp.get(backend) ?? new Map<string, Promise<number>>();
    const key = JSON.stringify(shelf);
    const work = underWay.get(key) ?? this.#embedMissing(backend, shelf, limit).finally(() => underWay.delete(key));
    this.#catchingUp.set(backend, underWay.set(key, work));
    return work;
  }

  async #embedMissing(backend: Backend, shelf: Shelf, limit: number): Promise<number> {
    const embedder = await this.#nameOn(backend, shelf);
    const passages = await backend.readShelf(shelf, "passages", { notEmbeddedBy: embedder, limit });
    const vectors = await this.#vectorsOf(passages.map(({ text, data }) => headed(data.heading, text)));
    const embeddings = passages.map(({ number }, index) => ({ number, embedder, vector: vectors[index]! }));
    if (embeddings.length > 0) await backend.commit({ shelving: { shelf, embeddings } });
    return embeddings.length;
  }

  /** The cosines of the nearest passages of each shelf. */
  async score(backend: Backend, shelves: readonly Shelf[], query: { text: string; limit: number }): Promise<Scores> {
    const scores: Scores = new Map();
    const [vector = []] = await this.#vectorsOf([query.text]);
    for (const shelf of shelves) {
      const embedder = await this.#nameOn(backend, shelf);
      const nearest = await backend.readShelf(shelf, "nearest", { embedder, vector }, query.limit);
      for (const { number, cosine } of nearest) scores.set(number, cosine);
    }
    return scores;
  }

  /** A function does not say which model it calls, so it is known by the vector that it gives for a stored passage. */
  async #nameOn(backend: Backend, shelf: Shelf): Promise<string> {
    const sample = await backend.readShelf(shelf, "sample");
    if (!sample) return this.#ownName;
    const known = this.#known.get(sample.embedder);
    if (known && Date.now() - known.at < TRUSTED_FOR_MS) return known.isOurs ? sample.embedder : this.#ownName;
    const [now = []] = await this.#vectorsOf([headed(sample.data.heading, sample.text)]);
    // A vector of zeros says nothing either way.
    const isBlank = [...now, ...sample.vector].every((each) => each === 0);
    const isSame = now.length === sample.vector.length && dotProduct(now, sample.vector) > SAME_MODEL_COSINE;
    const isOurs = isBlank ? known?.isOurs === true : isSame;
    if (known?.isOurs && !isOurs) this.#ownName = randomId();
    if (this.#known.size >= MOST_KNOWN_NAMES) this.#known.clear();
    this.#known.set(sample.embedder, { isOurs, at: Date.now() });
    if (!this.#known.has(this.#ownName)) this.#known.set(this.#ownName, { isOurs: true, at: Date.now() });
    return isOurs ? sample.embedder : this.#ownName;
  }

  async #vectorsOf(texts: readonly string[]): Promise<number[][]> {
    const vectors: number[][] = [];
    for (let from = 0; from < texts.length; from += TEXTS_AT_ONCE) {
      const batch = texts.slice(from, from + TEXTS_AT_ONCE).map((text) => text.slice(0, EMBEDDED_CHARS).toWellFormed());
      const given = await this.#ask(batch).catch(() => this.#askOneByOne(batch));
      vectors.push(...checkedVectors(given, batch.length).map(withUnitLength));
    }
    return vectors;
  }

  /** A text that an embedder refuses while it is up must not block the others. At worst, it is found by its words alone. */
  async #askOneByOne(texts: readonly string[]): Promise<unknown[]> {
    const [probe = []] = checkedVectors(await this.#ask(["Hello"]), 1);
    const vectors: unknown[] = [];
    for (const text of texts) {
      const given = await this.#ask([text])
        .catch(() => this.#ask([text.slice(0, SHORTENED_CHARS).toWellFormed()]))
        .catch(async () => (await this.#ask(["Hello"]), [probe.map(() => 0)]));
      vectors.push(...checkedVectors(given, 1));
    }
    return vectors;
  }

  async #ask(texts: string[]): Promise<unknown> {
    try {
      return await this.#embed(texts);
    } catch (cause) {
      throw new AgentLiteError("embed_failed", `The embedder failed. ${errorMessage(cause)}`, { cause });
    }
  }
}

/** What is indexed of a passage: its text, after its headings or its speaker. */
export function headed(heading: unknown, text: string): string {
  return typeof heading === "string" && heading !== "" ? `${heading}: ${text}` : text;
}

function checkedVectors(given: unknown, count: number): number[][] {
  const vectors = Array.isArray(given) ? given.map((vector) => Array.from<number>(vector ?? [])) : [];
  const size = vectors[0]?.length;
  const isWhole = (vector: number[]): boolean => vector.length === size && vector.every(Number.isFinite);
  if (vectors.length === count && size && vectors.every(isWhole)) return vectors;
  const expected = `one list of numbers for each of the ${count} texts, all of one length`;
  throw new AgentLiteError("embed_failed", `The embedder must give ${expected}. Check what it returns.`);
}

function withUnitLength(vector: number[]): number[] {
  const length = Math.sqrt(dotProduct(vector, vector)) || 1;
  // They are stored with 32 bits, and PostgreSQL refuses what is too small for those.
  return vector.map((each) => Math.fround(each / length));
}
