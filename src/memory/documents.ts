import { createHash } from "node:crypto";
import { checkKeys, checkName } from "../core/internal.ts";
import { ConfigError, type Context, type Extension, type Hooks, type Store, type ThisRun } from "../index.ts";
import { Masking, type Passage, type Shelf } from "../runs/internal.ts";
import { type Embed, Embedder } from "./by-meaning.ts";
import { bestOf } from "./by-words.ts";
import { documentHooks } from "./retrieval.ts";
import { checkResultLimit, Library, type Search } from "./library.ts";
import { passagesOf } from "./passages.ts";
import type { Synced, SyncOptions } from "./sync-folder.ts";

const DOCUMENT_CHARS = 10_000_000;
const LABEL_CHARS = 2000;

export interface DocumentsOptions {
  /** Without it, the documents are those in the store of each run, and the methods cannot be called. */
  readonly store?: Store;
  /** One store can hold several collections. The model sees this name. */
  readonly name: string;
  /** With it, passages are found by their meaning too. */
  readonly embed?: Embed;
  /** How many passages the agent is given before a reply, and by each search. @default 5 */
  readonly limit?: number;
}

export interface Document {
  readonly id: string;
  /** Plain text or Markdown. */
  readonly text: string;
  readonly title?: string;
  readonly url?: string;
  /** Only this tenant finds it. A document with no tenant is found by all. */
  readonly tenant?: string;
}

/** A part of a document, with that document's `id`, `title` and `url`. */
export interface FoundPassage extends Omit<Document, "tenant"> {
  /** The headings that it stands under, joined by " > ". */
  readonly heading?: string;
}

/** An extension for `use`, with methods for your own code. */
export interface Documents extends Extension {
  /** Adds a document, or replaces the one that has its id and tenant. Says whether anything has changed. */
  put(document: Document): Promise<boolean>;
  /** Says whether there was one. */
  delete(document: string | Pick<Document, "id" | "tenant">): Promise<boolean>;
  /** The passages that fit best, best first. */
  search(search: {
    readonly query: string;
    readonly tenant?: string;
    readonly limit?: number;
  }): Promise<FoundPassage[]>;
  /** Makes the collection follow a folder of text, Markdown, HTML and PDF files. Only what has changed is read. */
  sync(folder: string, options?: SyncOptions): Promise<Synced>;
}

/**
 * Gives an agent the passages of your documents that fit each message, and a tool to search further.
 *
 * @example
 * const handbook = documents({ store, name: "handbook" });
 * await handbook.put({ id: "leave", title: "Leave", text: "Everyone has 30 days of leave." });
 * const agent = new Agent({ provider, use: [handbook] });
 */
export function documents(options: DocumentsOptions): Documents {
  checkKeys("documents", options, ["store", "name", "embed", "limit"]);
  checkName("The name of the documents", options?.name);
  checkResultLimit(options.limit ?? 5);
  return new Collection(options);
}

class Collection implements Documents {
  readonly name: string;
  readonly runsForHandoffs = true;
  readonly #options: DocumentsOptions;
  readonly #embedder: Embedder | undefined;

  constructor(options: DocumentsOptions) {
    this.name = `documents:${options.name}`;
    this.#options = options;
    this.#embedder = options.embed === undefined ? undefined : new Embedder(options.embed);
  }

  run<T>(next: (hooks?: Hooks) => Promise<T>, { tenant }: Context, run: ThisRun): Promise<T> {
    const library = this.#library(run.store);
    const search = (query: string, onWarning: Search["onWarning"]): Promise<FoundPassage[]> =>
      this.#find(library, { query, tenant, onWarning });
    return next(documentHooks({ name: this.#options.name, search }, run));
  }

  async put(document: Document): Promise<boolean> {
    checkKeys("documents.put", document, ["id", "title", "url", "text", "tenant"]);
    return this.#put(document ?? {});
  }

  async delete(document: string | Pick<Document, "id" | "tenant">): Promise<boolean> {
    const which = typeof document === "string" ? { id: document } : (document ?? {});
    checkKeys("documents.delete", which, ["id", "tenant"]);
    checkName("A document's id", which.id);
    return this.#library().erase(this.#shelf(which), [which.id]);
  }

  async search(search: Parameters<Documents["search"]>[0]): Promise<FoundPassage[]> {
    checkKeys("documents.search", search, ["query", "tenant", "limit"]);
    return this.#find(this.#library(), search ?? {});
  }

  async sync(folder: string, options: SyncOptions = {}): Promise<Synced> {
    checkKeys("documents.sync", options, ["tenant", "baseUrl", "onProgress", "signal"]);
    const { syncFolder } = await import("./sync-folder.ts");
    const { tenant } = options;
    const target = {
      library: this.#library(),
      shelf: this.#shelf(options),
      put: (document: Document) => this.#put({ ...document, tenant }),
    };
    return syncFolder(target, folder, options);
  }

  async #put(document: Document): Promise<boolean> {
    checkDocument(document);
    const { id, title, url, text } = document;
    const library = this.#library();
    const shelf = this.#shelf(document);
    const version = createHash("sha256")
      .update(JSON.stringify([title, url, text]))
      .digest("base64url");
    const [known] = await library.backend.readShelf(shelf, "passages", { itemIds: [id], limit: 1 });
    if (known?.data.version === version) return false;
    const passages = passagesOf(new Masking().mask({ text }).text).map((section) => {
      const headings = section.headings.join(" > ") || undefined;
      const heading = [title === section.headings[0] ? undefined : title, headings].filter(Boolean).join(" > ");
      return { text: section.text, data: { id, title, url, version, headings, heading } };
    });
    await library.put(shelf, [{ id, group: id, origins: [], passages }]);
    return known !== undefined || passages.length > 0;
  }

  async #find(library: Library, search: Search & { tenant?: string; limit?: number }): Promise<FoundPassage[]> {
    const { tenant, limit = this.#options.limit ?? 5 } = search;
    checkResultLimit(limit);
    const shelves = [this.#shelf({}), ...(tenant === undefined ? [] : [this.#shelf({ tenant })])];
    const numbers = bestOf(await library.score(shelves, search), limit).map(([number]) => number);
    return (await library.read(shelves, numbers)).map(toFound);
  }

  #library(runsStore?: Store): Library {
    return new Library(this.#options.store ?? runsStore, this.#embedder);
  }

  #shelf({ tenant }: { readonly id?: string; readonly tenant?: string }): Shelf {
    if (tenant !== undefined) checkName("tenant", tenant);
    return { name: this.name, tenant };
  }
}

function checkDocument({ id, title, url, text }: Document): void {
  checkName("A document's id", id);
  const refuse = (what: string): ConfigError => new ConfigError("invalid_option", `Document "${id}" ${what}.`);
  if (typeof text !== "string") throw refuse("needs a `text`, which is a string");
  if (text.length > DOCUMENT_CHARS) throw refuse(`has over ${DOCUMENT_CHARS} characters. Split it into several`);
  const isLabel = (value: unknown): boolean =>
    value === undefined || (typeof value === "string" && value.length <= LABEL_CHARS);
  if (![id, title, url].every(isLabel))
    throw refuse(`needs an id, a title and a url that are texts of at most ${LABEL_CHARS} characters`);
  // A client makes a link of it.
  if (url !== undefined && /^(javascript|data|vbscript):$/.test(URL.parse(url)?.protocol ?? ""))
    throw refuse("has a url that would run code. Give it the address of a page");
}

function toFound({ text, data: { id, title, url, headings } }: Passage): FoundPassage {
  const fields = Object.entries({ id, title, url, heading: headings }).filter(([, value]) => value !== undefined);
  // `#put` has written these fields.
  return { ...Object.fromEntries(fields), text } as FoundPassage;
}
