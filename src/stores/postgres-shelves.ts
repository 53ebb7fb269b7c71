/** The shelves of a PostgreSQL database. A passage's terms are an array with a GIN index. */
import {
  type AsyncShelfReader,
  type Embedding,
  type Found,
  LENGTHS,
  type Passage,
  type PassageFilter,
  type Shelf,
  type Shelving,
} from "../journal/shelves.ts";
import type { Whose } from "../journal/whose.ts";
import { accountConditions } from "./ledger-queries.ts";
import { DIALECT, type Query } from "./postgres-schema.ts";
import { limitClause, where } from "./queries.ts";
import { idKeyOf, termKeysOf } from "./shelf-keys.ts";

const SHELF = "(SELECT shelf FROM agentlite_shelves WHERE name = $1 AND tenant_key = $2 AND data_owner_key = $3)";
const ON_SHELF = `FROM agentlite_passages AS own WHERE shelf = ${SHELF}`;

export async function shelve(query: Query, { shelf: given, items = [], embeddings = [] }: Shelving): Promise<void> {
  for (const { number, embedder, vector } of embeddings) {
    const sql = `UPDATE agentlite_passages SET embedder = $5, vector = $6 WHERE shelf = ${SHELF} AND number = $4`;
    await query(sql, ...keysOf(given), number, embedder, vector);
  }
  if (items.length === 0) return;
  // The update locks the shelf, so that two writers of one item do not both add it.
  const open = `INSERT INTO agentlite_shelves (name, tenant_key, data_owner_key) VALUES ($1, $2, $3)
    ON CONFLICT (tenant_key, data_owner_key, name) DO UPDATE SET name = $1 RETURNING shelf`;
  const { shelf } = (await query<{ shelf: string }>(open, ...keysOf(given)))[0]!;
  const itemKeys = items.map(({ id }) => idKeyOf(id));
  await query(deleting("shelf = $1 AND item_key = ANY ($2)"), shelf, itemKeys);
  const termKeyOf = termKeysOf(given);
  const rows = items.flatMap(({ id, group, origins, passages }) =>
    passages.map(({ text, data, terms, length, embedding }) => ({
      item_key: idKeyOf(id),
      group_key: idKeyOf(group),
      origins: origins.map(idKeyOf),
      json: JSON.stringify({ text, data }),
      terms: terms.map((term) => parseInt(termKeyOf(term), 16)),
      length,
      ...embedding,
    })),
  );
  const columns = "item_key, group_key, origins, json, terms, length, embedder, vector";
  await query(
    `WITH added AS (INSERT INTO agentlite_passages (shelf, ${columns})
        SELECT $1, ${columns} FROM json_populate_recordset(NULL::agentlite_passages, $2) RETURNING length)
      UPDATE agentlite_shelves SET passages = passages + count, length = length + sum
      FROM (SELECT count(*), coalesce(sum(length), 0) AS sum FROM added) AS total WHERE shelf = $1`,
    shelf,
    JSON.stringify(rows),
  );
}

export async function unshelve(query: Query, origins: readonly string[]): Promise<void> {
  await query(deleting("origins && $1::text[]"), origins.map(idKeyOf));
}

export async function forgetShelves(query: Query, whose: Whose): Promise<void> {
  const { sql, values } = where(accountConditions(whose, DIALECT), DIALECT.placeholder);
  await query(`DELETE FROM agentlite_shelves WHERE ${sql}`, ...values);
}

function deleting(condition: string): string {
  return `WITH gone AS (DELETE FROM agentlite_passages WHERE ${condition} RETURNING shelf, length)
    UPDATE agentlite_shelves SET passages = passages - count, length = length - sum
    FROM (SELECT shelf, count(*), sum(length) FROM gone GROUP BY shelf) AS total WHERE agentlite_shelves.shelf = total.shelf`;
}

export class PostgresShelf implements AsyncShelfReader {
  readonly #query: Query;
  readonly #shelf: Shelf;

  constructor(query: Query, shelf: Shelf) {
    this.#query = query;
    this.#shelf = shelf;
  }

  async size(): Promise<Found<"size">> {
    const sql = `SELECT passages::float8, length::float8 FROM agentlite_shelves WHERE shelf = ${SHELF}`;
    return (await this.#select<Found<"size">>(sql))[0] ?? { passages: 0, length: 0 };
  }

  async postings(terms: readonly string[], limit: number): Promise<number[][]> {
    // The keys are this shelf's alone. Any other condition or order would tempt the planner away from their index.
    const sql = `SELECT (SELECT json_agg(posting) FROM (SELECT number * ${LENGTHS} + length AS posting FROM agentlite_passages
          WHERE terms @> ARRAY[term] ORDER BY posting DESC LIMIT $2) AS newest) AS list
      FROM unnest($1::bigint[]) WITH ORDINALITY AS wanted (term, place) ORDER BY place`;
    const keys = terms.map(termKeysOf(this.#shelf)).map((key) => parseInt(key, 16));
    return (await this.#query<{ list: number[] | null }>(sql, keys, limit)).map(({ list }) => list ?? []);
  }

  async nearest({ embedder, vector }: Embedding, limit: number): Promise<Found<"nearest">> {
    const [pgvector] = await this.#query("SELECT 1 WHERE to_regprocedure('inner_product(vector, vector)') IS NOT NULL");
    const cosine = pgvector
      ? "inner_product(own.vector::vector, $5::real[]::vector)"
      : "(SELECT sum(a * b) FROM (SELECT unnest(own.vector) AS a, unnest($5::real[]) AS b) AS pairs)";
    const sql = `SELECT number::float8, ${cosine} AS cosine ${ON_SHELF} AND embedder = $4 ORDER BY 2 DESC, 1 DESC LIMIT $6`;
    return this.#select(sql, embedder, vector, limit);
  }

  async sample(): Promise<Found<"sample">> {
    const newest = `SELECT embedder ${ON_SHELF} AND embedder IS NOT NULL ORDER BY own.number DESC LIMIT 1`;
    const sql = `SELECT number::float8, json, embedder, vector ${ON_SHELF} AND embedder = (${newest}) ORDER BY own.number LIMIT 1`;
    const [row] = await this.#select<TextRow & Embedding>(sql);
    return row && { ...toPassage(row), embedder: row.embedder, vector: row.vector };
  }

  async passages({ numbers, itemIds, notEmbeddedBy, before, limit }: PassageFilter): Promise<Passage[]> {
    const sql = `SELECT number::float8, json ${ON_SHELF}
      AND ($4::bigint[] IS NULL OR number = ANY ($4)) AND ($5::text[] IS NULL OR item_key = ANY ($5))
      AND ($6::text IS NULL OR embedder IS DISTINCT FROM $6) AND ($7::bigint IS NULL OR number < $7)
      ORDER BY own.number DESC ${limitClause(limit)}`;
    return (await this.#select<TextRow>(sql, numbers, itemIds?.map(idKeyOf), notEmbeddedBy, before)).map(toPassage);
  }

  async numbersIn(group: string): Promise<number[]> {
    const sql = `SELECT number::float8 ${ON_SHELF} AND group_key = $4`;
    return (await this.#select<{ number: number }>(sql, idKeyOf(group))).map(({ number }) => number);
  }

  neighbours(numbers: readonly number[]): Promise<Found<"neighbours">> {
    const inGroup = "FROM agentlite_passages WHERE shelf = own.shelf AND group_key = own.group_key";
    const sql = `SELECT number::float8, (SELECT max(number) ${inGroup} AND number < own.number)::float8 AS before,
      (SELECT min(number) ${inGroup} AND number > own.number)::float8 AS after ${ON_SHELF} AND number = ANY ($4)`;
    return this.#select(sql, numbers);
  }

  /** The statement's first three values are those of `SHELF`. */
  #select<Row>(sql: string, ...values: unknown[]): Promise<Row[]> {
    return this.#query<Row>(sql, ...keysOf(this.#shelf), ...values);
  }
}

interface TextRow {
  readonly number: number;
  readonly json: string;
}

function toPassage({ number, json }: TextRow): Passage {
  return { number, ...JSON.parse(json) };
}

function keysOf({ name, tenant = "", owner = "" }: Shelf): string[] {
  return [name, tenant, owner];
}
