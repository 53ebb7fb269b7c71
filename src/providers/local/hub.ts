import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { type FileHandle, open, rename, rm, stat } from "node:fs/promises";
import { follow, sleep } from "../../util/abort.ts";
import { AgentLiteError, errorCode, errorMessage } from "../../core/errors.ts";
import { fetchThroughProxy } from "../http/proxy-fetch.ts";
import { count, list, record, text } from "../../util/wire-values.ts";
import { localError } from "./local-error.ts";

export interface HubFile {
  readonly repo: string;
  readonly path: string;
  readonly size: number;
  /** SHA-256 for a large file, and git's blob id for a small one. */
  readonly checksum: string;
}

const SILENCE_MS = 120_000;
const MAX_TRIES_WITHOUT_PROGRESS = 3;

/** The Hugging Face hub, or the mirror that `HF_ENDPOINT` names. */
export class Hub {
  readonly #url: string;
  readonly #signal: AbortSignal;

  constructor(url: string | undefined, signal: AbortSignal) {
    this.#url = (url ?? (process.env.HF_ENDPOINT || "https://huggingface.co")).replace(/\/+$/, "");
    this.#signal = signal;
  }

  async list(repo: string): Promise<HubFile[]> {
    const body = await this.#get(repo, { path: `api/models/${repo}/tree/main?recursive=true` }, (response) =>
      response.json(),
    );
    return list(body)
      .map(record)
      .filter((entry) => entry.type === "file" && /^[\w-][\w.-]*(\/[\w-][\w.-]*)*$/.test(text(entry.path)))
      .map(({ path, size, lfs, oid }) => ({
        repo,
        path: text(path),
        size: count(size) ?? 0,
        checksum: text(record(lfs).oid ?? oid),
      }));
  }

  /** Continues `target.part` from where it ends. The file takes its name only once its checksum is right. */
  async download(file: HubFile, target: string, onBytes: (doneBytes: number) => void): Promise<void> {
    if ((await sizeOf(target)) === file.size) return onBytes(file.size);
    const part = `${target}.part`;
    for (let tries = 1, from = await sizeOf(part); from < file.size; tries++) {
      const handle = await open(part, "a");
      const failure: unknown = await this.#append(file, { handle, from, onBytes }).catch((error: unknown) => error);
      await handle.close();
      const reached = await sizeOf(part);
      if (reached > from) tries = 0;
      from = reached;
      if (from >= file.size) break;
      if (failure && errorCode(failure) !== "hub_unreachable") throw failure;
      if (tries >= MAX_TRIES_WITHOUT_PROGRESS) throw failure ?? this.#unreachable("the download keeps ending early");
      await sleep(tries * 200, this.#signal);
    }
    if ((await checksumOf(part, file)) === file.checksum) return rename(part, target);
    await rm(part);
    throw localError("bad_checksum", `${file.path} of ${file.repo} arrived damaged, and was deleted. Try again.`);
  }

  #append(
    file: HubFile,
    to: { handle: FileHandle; from: number; onBytes: (doneBytes: number) => void },
  ): Promise<void> {
    const request = { path: `${file.repo}/resolve/main/${file.path}`, from: to.from };
    return this.#get(file.repo, request, async (response, onActivity) => {
      // A server that ignores the range sends the whole file.
      let done = response.status === 206 ? to.from : 0;
      await to.handle.truncate(done);
      for await (const bytes of response.body ?? []) {
        await to.handle.appendFile(bytes);
        done += bytes.length;
        if (done > file.size) return;
        to.onBytes(done);
        onActivity();
      }
      await to.handle.sync();
    });
  }

  async #get<T>(
    repo: string,
    { path, from }: { path: string; from?: number },
    read: (response: Response, onActivity: () => void) => Promise<T>,
  ): Promise<T> {
    const controller = new AbortController();
    const unlink = follow(controller, this.#signal);
    const silence = setTimeout(() => controller.abort(new Error("it stopped answering")), SILENCE_MS);
    const token = process.env.HF_TOKEN;
    const headers = { ...(token && { authorization: `Bearer ${token}` }), ...(from && { range: `bytes=${from}-` }) };
    try {
      const response = await fetchThroughProxy(`${this.#url}/${path}`, { headers, signal: controller.signal });
      if (response.ok) return await read(response, () => silence.refresh());
      if (response.status >= 500 || response.status === 429) throw new Error(`it answered ${response.status}`);
      const why = `The hub does not serve ${repo} (${response.status}). Check its name, or set HF_TOKEN if it is gated.`;
      throw localError("model_not_served", why);
    } catch (error) {
      this.#signal.throwIfAborted();
      if (error instanceof AgentLiteError || (error instanceof Error && "syscall" in error)) throw error;
      const cause = error instanceof Error ? (error.cause ?? error) : error;
      throw this.#unreachable(errorCode(cause) ?? errorMessage(cause), error);
    } finally {
      clearTimeout(silence);
      unlink();
      controller.abort();
    }
  }

  #unreachable(why: string, cause?: unknown): Error {
    const message = `The model hub at ${this.#url} cannot be reached (${why}). Try again; a download continues where it stopped.`;
    return localError("hub_unreachable", message, cause);
  }
}

export function sizeOf(path: string): Promise<number> {
  return stat(path).then(
    ({ size }) => size,
    () => 0,
  );
}

async function checksumOf(path: string, { checksum, size }: HubFile): Promise<string> {
  const hash = checksum.length === 64 ? createHash("sha256") : createHash("sha1").update(`blob ${size}\0`);
  for await (const bytes of createReadStream(path, { highWaterMark: 1 << 22 })) hash.update(bytes);
  return hash.digest("hex");
}
