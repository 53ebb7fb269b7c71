/** What a model has seen of each file, so that no write replaces what somebody has changed since. */
import { createHash } from "node:crypto";
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import { AgentLiteError } from "../core/errors.ts";
import { clipMiddle } from "../util/text.ts";
import type { Files } from "./files.ts";

const MAX_SHOWN_CHARS = 8000;
/** Past this, a file is remembered by its fingerprint, and shown whole if it has changed. */
const MAX_KEPT_BYTES = 200_000;
const MAX_FILES = 500;

interface Known {
  /** By path, those of the files that the model was shown without a tool. */
  readonly fingerprints?: Readonly<Record<string, string>>;
  /** Whether a file that no tool has shown may have changed since the model learnt of it in some other way. */
  readonly mayBeNewer?: (path: string) => boolean;
}

export function fingerprintOf(bytes: Buffer | undefined): string {
  return bytes ? createHash("sha256").update(bytes).digest("hex").slice(0, 16) : "";
}

export class SeenFiles {
  readonly #seen = new Map<string, { readonly fingerprint: string; readonly bytes?: Buffer }>();
  readonly #mayBeNewer: Known["mayBeNewer"];

  constructor({ fingerprints = {}, mayBeNewer }: Known = {}) {
    for (const [path, fingerprint] of Object.entries(fingerprints)) this.#seen.set(path, { fingerprint });
    this.#mayBeNewer = mayBeNewer;
  }

  note(files: Files, path: string): void {
    const [inside, bytes] = [files.locate(path), files.read(path)];
    const isKept = bytes !== undefined && bytes.length <= MAX_KEPT_BYTES;
    this.#seen.delete(inside);
    this.#seen.set(inside, { fingerprint: fingerprintOf(bytes), bytes: isKept ? bytes : undefined });
    if (this.#seen.size > MAX_FILES) this.#seen.delete(this.#seen.keys().next().value!);
  }

  isCurrent(files: Files, path: string): boolean {
    const [inside, now] = [files.locate(path), files.read(path)];
    const seen = this.#seen.get(inside);
    if (!now) return true;
    return seen ? seen.fingerprint === fingerprintOf(now) : !this.#mayBeNewer?.(inside);
  }

  /** Throws if the file has changed. The error shows how, so the model has then seen it. */
  check(files: Files, path: string): void {
    if (this.isCurrent(files, path)) return;
    const [before, now] = [this.#seen.get(files.locate(path))?.bytes?.toString(), String(files.read(path))];
    const options = { headerOptions: FILE_HEADERS_ONLY, maxEditLength: 2000 };
    const shown = (before !== undefined && createTwoFilesPatch(path, path, before, now, "", "", options)) || now;
    const isWhole = shown.length <= MAX_SHOWN_CHARS;
    if (isWhole) this.note(files, path);
    const next = isWhole ? "Keep that in what you write" : "Read it again first";
    throw new AgentLiteError(
      "file_changed",
      `${path} has changed since you saw it, so nothing was written. ${next}:\n${clipMiddle(shown, MAX_SHOWN_CHARS)}`,
    );
  }
}
