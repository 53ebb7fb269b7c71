/** Makes a collection follow a folder. */
import { readdir, realpath, stat } from "node:fs/promises";
import { basename, extname, join, sep } from "node:path";
import { errorCode, errorMessage } from "../core/internal.ts";
import { ConfigError, StoreError } from "../index.ts";
import type { Shelf } from "../runs/internal.ts";
import { text as textOf } from "../util/index.ts";
import type { Document } from "./documents.ts";
import type { Library } from "./library.ts";
import { canRead, readDocumentFile } from "./read-file.ts";

const FILE_BYTES = 100_000_000;

export interface SyncOptions {
  /** Only this tenant finds the folder's documents. */
  readonly tenant?: string;
  /** Where the folder is on the web. A document's `url` is its path from there. */
  readonly baseUrl?: string;
  readonly onProgress?: (progress: { readonly done: number; readonly total: number; readonly path: string }) => void;
  readonly signal?: AbortSignal;
}

/** Files by their paths in the folder, which are also their documents' ids. */
export interface Synced {
  readonly changed: string[];
  readonly unchanged: string[];
  readonly deleted: string[];
  /** They are of another type, such as pictures. */
  readonly skipped: string[];
  /** What was indexed of them before stays. */
  readonly failed: { readonly path: string; readonly error: string }[];
}

interface Target {
  readonly library: Library;
  readonly shelf: Shelf;
  readonly put: (document: Document) => Promise<boolean>;
}

export async function syncFolder(
  { library, shelf, put }: Target,
  folder: string,
  options: SyncOptions,
): Promise<Synced> {
  const { baseUrl, onProgress, signal } = options;
  if (baseUrl !== undefined && !/^(https?:\/\/|\/)/.test(baseUrl))
    throw new ConfigError(
      "invalid_option",
      `The base URL must start with https://, http:// or /, but is "${baseUrl}".`,
    );
  const root = await rootOf(folder);
  const synced: Synced = { changed: [], unchanged: [], deleted: [], skipped: [], failed: [] };
  const paths = await filesIn(root, "", synced);
  // The stamps of the files that have been read are kept beside the documents. So documents that code has put stay.
  const stampShelf = { ...shelf, name: `files of ${shelf.name}` };
  const stored = await library.backend.readShelf(stampShelf, "passages", {});
  const stamps = new Map(stored.map(({ data }) => [textOf(data.id), data.stamp]));
  const keepStamp = (id: string, stamp: string): Promise<void> =>
    library.put(stampShelf, [{ id, group: id, origins: [], passages: [{ text: "", data: { id, stamp } }] }], {
      embeds: false,
    });

  const syncFile = async (path: string): Promise<boolean> => {
    const id = idOf(path);
    const file = await realpath(join(root, path));
    if (!file.startsWith(root + sep)) throw new Error("It is a link to a file outside the folder.");
    const status = await stat(file);
    if (!status.isFile() || status.size > FILE_BYTES) throw new Error("It is no plain file, or is larger than 100 MB.");
    const stamp = [status.size, status.mtimeMs, status.ctimeMs, baseUrl].join(" ");
    const isIndexed = async (): Promise<boolean> =>
      (await library.backend.readShelf(shelf, "passages", { itemIds: [id], limit: 1 })).length > 0;
    if (stamps.get(id) === stamp && (await isIndexed())) return false;
    const { text, title = basename(id, extname(id)) } = await readDocumentFile(join(root, path));
    const url = baseUrl && `${baseUrl.replace(/\/$/, "")}/${path.split("/").map(encodeURIComponent).join("/")}`;
    // If the process dies between the next two writes, this stamp lets a later sync delete the document.
    if (!stamps.has(id)) await keepStamp(id, "");
    const hasChanged = await put({ id, title: title.slice(0, 300), url, text });
    await keepStamp(id, stamp);
    return hasChanged;
  };
  for (const [done, path] of paths.entries()) {
    signal?.throwIfAborted();
    onProgress?.({ done, total: paths.length, path });
    try {
      synced[(await syncFile(path)) ? "changed" : "unchanged"].push(path);
    } catch (error) {
      // Every other file would fail too.
      if (error instanceof StoreError || errorCode(error) === "embed_failed") throw error;
      synced.failed.push({ path, error: errorMessage(error) });
    }
  }

  const present = new Set(paths.map(idOf));
  const isInUnreadFolder = (id: string): boolean => synced.failed.some(({ path }) => id.startsWith(`${idOf(path)}/`));
  synced.deleted.push(...[...stamps.keys()].filter((id) => !present.has(id) && !isInUnreadFolder(id)).sort());
  for (const each of [shelf, stampShelf]) await library.erase(each, synced.deleted);
  await library.embedAll(shelf, () => signal?.throwIfAborted());
  return synced;
}

async function rootOf(folder: string): Promise<string> {
  const root = await realpath(folder).catch(() => undefined);
  if (root !== undefined && (await stat(root)).isDirectory()) return root;
  throw new ConfigError("invalid_option", `${folder} is not a folder. Name the one that holds the documents.`);
}

/** Hidden files and installed packages are passed over, and links to folders are not followed. */
async function filesIn(root: string, folder: string, synced: Synced): Promise<string[]> {
  const entries = await readdir(join(root, folder), { withFileTypes: true }).catch((error: unknown) => {
    if (folder === "") throw new ConfigError("invalid_option", `${root} cannot be read (${errorMessage(error)}).`);
    synced.failed.push({ path: folder, error: errorMessage(error) });
    return [];
  });
  const found: string[][] = [];
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = folder === "" ? entry.name : `${folder}/${entry.name}`;
    if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
    if (entry.isDirectory()) found.push(await filesIn(root, path, synced));
    else if (canRead(path)) found.push([path]);
    else synced.skipped.push(path);
  }
  return found.flat();
}

/** macOS and Linux spell accents in a name differently. */
function idOf(path: string): string {
  return path.normalize("NFC");
}
