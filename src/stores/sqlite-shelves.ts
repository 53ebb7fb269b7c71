/** The shelves of a SQLite file. Terms are in an FTS5 index, whose rowids are the postings. */
import {
  dotProduct,
  type Embedding,
  type Found,
  type Item,
  LENGTHS,
  nearestOf,
  type Passage,
  type PassageFilter,
  type Shelf,
  type ShelfReader,
  type Shelving,
} from "../journal/shelves.ts";
import type { Whose } from "../journal/whose.ts";
import { accountConditions } from "./ledger-queries.ts";
import { limitClause, where } from "./queries.ts";
import { idKeyOf, termKeysOf } from "./shelf-keys.ts";
import type { SqliteConnection } from "./sqlite-connection.ts";
import type { Value } from "./sqlite-driver.ts";
import { DIALECT, keyOf, LISTED } from "./sqlite-schema.ts";
import type { SqliteSpace } from "./sqlite-space.ts";

const SHELF = "(SELECT shelf FROM shelves WHERE name_key = ? AND tenant_key = ? AND data_owner_key = ?)";
const VECTORS_AT_ONCE = 2000;

/** Its methods are called inside the transaction of a commit. */
export class SqliteShelfWriter {
  readonly #db: SqliteConnection;
  readonly #space: SqliteSpace;

  constructor(db: SqliteConnection, space: SqliteSpace) {
    this.#db = db;
    this.#space = space;
  }

  shelve({ shelf: given, items = [], embeddings = [] }: Shelving): void {
    const keys = keysOf(given);
    if (items.length > 0) this.#db.run("INSERT OR IGNORE INTO shelves VALUES (NULL, ?, ?, ?, 0, 0)", ...keys);
    const { shelf } = this.#db.all<{ shelf: number | null }>(`SELECT ${SHELF} AS shelf`, ...keys)[0]!;
    if (shelf === null) return;
    const termKeyOf = termKeysOf(given);
    const itemKeys = JSON.stringify(items.map(({ id }) => idKeyOf(id)));
    this.#delete(`shelf = ? AND item_key IN ${LISTED}`, shelf, itemKeys);
    for (const item of items) this.#add(shelf, item, termKeyOf);
    for (const { number, ...embedding } of embeddings) {
      this.#space.remove("vectors", "passage = ? AND shelf = ?", number, shelf);
      this.#addVector(shelf, number, embedding);
    }
  }

  unshelve(origins: readonly string[]): void {
    const keys = JSON.stringify(origins.map(idKeyOf));
    this.#delete(`number IN (SELECT passage FROM passage_origins WHERE origin_key IN ${LISTED})`, keys);
  }

  forget(whose: Whose): void {
    const { sql, values } = where(accountConditions(whose, DIALECT), DIALECT.placeholder);
    this.#delete(`shelf IN (SELECT shelf FROM shelves WHERE ${sql})`, ...values);
    this.#db.run(`DELETE FROM shelves WHERE ${sql}`, ...values);
  }

  #add(shelf: number, { id, group, origins, passages }: Item, termKeyOf: (term: string) => string): void {
    const db = this.#db;
    for (const { text, data, terms, length, embedding } of passages) {
      const sql = "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?)";
      const number = db.insert(sql, shelf, idKeyOf(id), idKeyOf(group), length);
      const keys = terms.map(termKeyOf).join(" ");
      db.run("INSERT INTO passage_texts VALUES (?, ?, ?)", number, JSON.stringify({ text, data }), keys);
      db.run(
        "INSERT INTO passage_terms (rowid, terms) VALUES (CAST(? AS INTEGER), ?)",
        number * LENGTHS + length,
        keys,
      );
      db.run("UPDATE shelves SET passages = passages + 1, length = length + ? WHERE shelf = ?", length, shelf);
      for (const origin of origins)
        db.run("INSERT OR IGNORE INTO passage_origins VALUES (?, ?)", number, idKeyOf(origin));
      if (embedding) this.#addVector(shelf, number, embedding);
    }
  }

  #addVector(shelf: number, number: number, { embedder, vector }: Embedding): void {
    const sql = "INSERT INTO vectors SELECT NULL, number, shelf, ?, ? FROM passages WHERE number = ? AND shelf = ?";
    this.#db.run(sql, embedder, new Uint8Array(Float32Array.from(vector).buffer), number, shelf);
  }

  #delete(condition: string, ...values: Value[]): void {
    const db = this.#db;
    const doomed = db.all<{ number: number }>(`SELECT number FROM passages WHERE ${condition}`, ...values);
    if (doomed.length === 0) return;
    const numbers = JSON.stringify(doomed.map(({ number }) => number));
    // An index without content has to be told which terms a row had.
    db.run(
      `INSERT INTO passage_terms (passage_terms, rowid, terms) SELECT 'delete', number * ${LENGTHS} + length, terms
        FROM passages JOIN passage_texts USING (number) WHERE number IN ${LISTED} ORDER BY number`,
      numbers,
    );
    db.run(
      `UPDATE shelves SET passages = passages - gone.count, length = length - gone.sum
        FROM (SELECT shelf, count(*) AS count, sum(length) AS sum FROM passages WHERE number IN ${LISTED} GROUP BY shelf) AS gone
        WHERE shelves.shelf = gone.shelf`,
      numbers,
    );
    this.#space.remove("passage_texts", `number IN ${LISTED}`, numbers);
    this.#space.remove("vectors", `passage IN ${LISTED}`, numbers);
    db.run(`DELETE FROM passage_origins WHERE passage IN ${LISTED}`, numbers);
    db.run(`DELETE FROM passages WHERE number IN ${LISTED}`, numbers);
  }
}

export class SqliteShelf implements ShelfReader {
  readonly #db: SqliteConnection;
  readonly #shelf: Shelf;
  /** The values of `SHELF`. */
  readonly #keys: string[];

  constructor(db: SqliteConnection, shelf: Shelf) {
    this.#db = db;
    this.#shelf = shelf;
    this.#keys = keysOf(shelf);
  }

  size(): Found<"size"> {
    const [row] = this.#db.all<Found<"size">>(
      `SELECT passages, length FROM shelves WHERE shelf = ${SHELF}`,
      ...this.#keys,
    );
    return { passages: row?.passages ?? 0, length: row?.length ?? 0 };
  }

  postings(terms: readonly string[], limit: number): number[][] {
    const sql = `SELECT json_group_array(rowid) AS list
      FROM (SELECT rowid FROM passage_terms WHERE passage_terms MATCH ? ORDER BY rowid DESC LIMIT CAST(? AS INTEGER))`;
    const keys = terms.map(termKeysOf(this.#shelf));
    return keys.map((key) => JSON.parse(this.#db.all<{ list: string }>(sql, key, limit)[0]!.list));
  }

  nearest({ embedder, vector }: Embedding, limit: number): Found<"nearest"> {
    const sql = `SELECT passage AS number, vector FROM vectors
      WHERE shelf = ${SHELF} AND embedder = ? AND passage > ? ORDER BY passage LIMIT ${VECTORS_AT_ONCE}`;
    const wanted = Float32Array.from(vector);
    let best: Found<"nearest"> = [];
    for (let after: number | undefined = 0; after !== undefined; ) {
      const rows: { number: number; vector: Uint8Array }[] = this.#db.all(sql, ...this.#keys, embedder, after);
      const scored = rows.map((row) => ({ number: row.number, cosine: dotProduct(wanted, floatsOf(row.vector)) }));
      best = nearestOf([...best, ...scored], limit);
      after = rows.at(-1)?.number;
    }
    return best;
  }

  sample(): Found<"sample"> {
    const sql = `SELECT number, json, embedder, vector FROM vectors JOIN passage_texts ON number = passage
      WHERE shelf = ${SHELF} AND embedder = (SELECT embedder FROM vectors WHERE shelf = ${SHELF} ORDER BY passage DESC LIMIT 1)
      ORDER BY passage LIMIT 1`;
    const [row] = this.#db.all<TextRow & { embedder: string; vector: Uint8Array }>(sql, ...this.#keys, ...this.#keys);
    return row && { ...toPassage(row), embedder: row.embedder, vector: [...floatsOf(row.vector)] };
  }

  passages({ numbers, itemIds, notEmbeddedBy, before, limit }: PassageFilter): Passage[] {
    const { sql, values } = where(
      [
        [`number IN ${LISTED}`, numbers && JSON.stringify(numbers)],
        [`item_key IN ${LISTED}`, itemIds && JSON.stringify(itemIds.map(idKeyOf))],
        [
          "NOT EXISTS (SELECT 1 FROM vectors WHERE vectors.shelf = passages.shelf AND passage = number AND embedder = ?)",
          notEmbeddedBy,
        ],
        ["number < CAST(? AS INTEGER)", before?.toString()],
      ],
      DIALECT.placeholder,
    );
    // The plus sign keeps the planner from walking the whole shelf to save a sort.
    const order = itemIds ? "+number" : "number";
    const query = `SELECT number, json FROM passages CROSS JOIN passage_texts USING (number)
      WHERE shelf = ${SHELF} AND ${sql} ORDER BY ${order} DESC ${limitClause(limit)}`;
    return this.#db.all<TextRow>(query, ...this.#keys, ...values).map(toPassage);
  }

  numbersIn(group: string): number[] {
    const sql = `SELECT number FROM passages WHERE shelf = ${SHELF} AND group_key = ?`;
    return this.#db.all<{ number: number }>(sql, ...this.#keys, idKeyOf(group)).map(({ number }) => number);
  }

  neighbours(numbers: readonly number[]): Found<"neighbours"> {
    const inGroup = "FROM passages INDEXED BY passages_by_group WHERE shelf = own.shelf AND group_key = own.group_key";
    const sql = `SELECT number, (SELECT max(number) ${inGroup} AND number < own.number) AS before,
        (SELECT min(number) ${inGroup} AND number > own.number) AS after
      FROM passages AS own WHERE shelf = ${SHELF} AND number IN ${LISTED}`;
    return this.#db.all(sql, ...this.#keys, JSON.stringify(numbers));
  }
}

interface TextRow {
  readonly number: number;
  readonly json: string;
}

function toPassage({ number, json }: TextRow): Passage {
  return { number, ...JSON.parse(json) };
}

function keysOf({ name, tenant, owner }: Shelf): string[] {
  return [name, tenant, owner].map((each) => (each === undefined ? "" : keyOf(each)));
}

function floatsOf({ buffer, byteOffset, byteLength }: Uint8Array): Float32Array {
  return new Float32Array(buffer, byteOffset, byteLength / Float32Array.BYTES_PER_ELEMENT);
}
