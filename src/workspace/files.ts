import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { AgentLiteError, ConfigError, errorCode } from "../core/errors.ts";
import { canAccess, findRoot, listFiles, OFF_LIMITS } from "./list-files.ts";

const MAX_FILE_BYTES = 5_000_000;

/** What the file tools work on: a folder, or edits that are staged over one. Paths are from the root, with `/`. */
export interface Files {
  /** The path's one true spelling. Throws if it leads outside the root, or is off limits. */
  locate(path: string): string;
  /** `undefined` if there is no such file. */
  read(path: string): Buffer | undefined;
  write(path: string, bytes: Buffer): void;
  /** Throws if the file is read-only. */
  checkWritable(path: string): void;
  /** In order. `under` is a file or a folder as `locate` spells it. What git ignores is left out, unless that names it. */
  list(under?: string): string[];
}

/** One change of a file. A side is `undefined` where there is no file. */
export interface FileChange {
  readonly path: string;
  readonly before: Buffer | undefined;
  readonly after: Buffer | undefined;
  /** That which the file had before. */
  readonly mode?: number;
}

/** A folder that nothing leads out of: not `..`, an absolute path or a symbolic link. */
export class Workspace implements Files {
  readonly root: string;
  readonly #onWrite: ((change: FileChange) => void) | undefined;

  constructor(root: string, onWrite?: (change: FileChange) => void) {
    if (!fs.statSync(root, { throwIfNoEntry: false })?.isDirectory()) {
      throw new ConfigError("invalid_option", `${root} is not a folder. Name the project's root.`);
    }
    this.root = fs.realpathSync(root);
    this.#onWrite = onWrite;
  }

  locate(path: string): string {
    // A model writes "é" as one character, and a file's name may have it as two.
    const spellings = [path, path.normalize("NFD"), path.normalize()].map((each) => resolve(this.root, each));
    const written = (/[^ -~]/.test(path) && spellings.find((each) => fs.existsSync(each))) || spellings[0]!;
    const inside = relative(this.root, followLinks(written)).split(sep).join("/");
    if (inside === ".." || inside.startsWith("../") || isAbsolute(inside))
      throw refuse(path, "is outside the workspace");
    if (OFF_LIMITS.test(inside) || OFF_LIMITS.test(basename(written))) throw refuse(path, "is off limits");
    return inside;
  }

  read(path: string): Buffer | undefined {
    const full = join(this.root, this.locate(path));
    const stats = fs.statSync(full, { throwIfNoEntry: false });
    if (stats && !stats.isFile()) throw refuse(path, "is not a file");
    if (stats && stats.size > MAX_FILE_BYTES) throw refuse(path, "is over 5 MB");
    return stats && fs.readFileSync(full);
  }

  checkWritable(path: string): void {
    const full = join(this.root, this.locate(path));
    if (fs.existsSync(full) && !canAccess(full, fs.constants.W_OK)) throw refuse(path, "is read-only");
  }

  /** Whole or not at all, even if the process dies. The file keeps its mode. */
  write(path: string, bytes: Buffer): void {
    // A rename would replace a read-only file.
    this.checkWritable(path);
    const full = join(this.root, this.locate(path));
    const before = fs.statSync(full, { throwIfNoEntry: false });
    const oldBytes = this.#onWrite && this.read(path);
    const temporary = join(dirname(full), `.agentlite-${randomUUID()}.tmp`);
    fs.mkdirSync(dirname(full), { recursive: true });
    try {
      fs.writeFileSync(temporary, bytes, { flush: true });
      if (before) {
        if (process.getuid?.() === 0) fs.chownSync(temporary, before.uid, before.gid);
        fs.chmodSync(temporary, before.mode);
        // Python's cache takes a file of the same size and second for the same file.
        const seconds = Math.max(Date.now() / 1000, Math.floor(before.mtimeMs / 1000) + 1);
        fs.utimesSync(temporary, seconds, seconds);
      }
      fs.renameSync(temporary, full);
    } finally {
      fs.rmSync(temporary, { force: true });
    }
    this.#onWrite?.({ path: this.locate(path), before: oldBytes, after: bytes });
  }

  /** Also removes the folders that this leaves empty, as far out as `outermost`. */
  remove(path: string, outermost?: string): void {
    const inside = this.locate(path);
    fs.rmSync(join(this.root, inside), { force: true });
    for (
      let folder = dirname(inside);
      outermost && `${folder}/`.startsWith(`${outermost}/`);
      folder = dirname(folder)
    ) {
      if (fs.readdirSync(join(this.root, folder)).length > 0) return;
      fs.rmdirSync(join(this.root, folder));
    }
  }

  list(under = ""): string[] {
    const stats = fs.statSync(join(this.root, under), { throwIfNoEntry: false });
    if (!stats?.isDirectory()) return stats?.isFile() ? [under] : [];
    // Listed from inside, a folder that is ignored has files too.
    return listFiles(join(this.root, under)).map((path) => (under ? `${under}/${path}` : path));
  }

  /** The notes for agents of this folder, after those of the folders around it in its repository. */
  instructions(): string | undefined {
    const top = findRoot(this.root);
    const outer = top === this.root ? undefined : new Workspace(dirname(this.root)).instructions();
    return [outer, this.notesIn("")].filter(Boolean).join("\n\n") || undefined;
  }

  notesIn(folder: string): string | undefined {
    return tryRead(this, join(folder, "AGENTS.md"))?.toString().trim().slice(0, 20_000) || undefined;
  }
}

/** Writes that are kept in memory, over files that stay as they are. */
export class Staged implements Files {
  readonly changes = new Map<string, Buffer>();
  /** What each changed file held when it was first written to, which is what its changes were made from. */
  readonly originals = new Map<string, Buffer | undefined>();
  readonly #base: Files;

  constructor(base: Files) {
    this.#base = base;
  }

  locate(path: string): string {
    return this.#base.locate(path);
  }

  read(path: string): Buffer | undefined {
    return this.changes.get(this.locate(path)) ?? this.#base.read(path);
  }

  checkWritable(path: string): void {
    this.#base.checkWritable(path);
  }

  write(path: string, bytes: Buffer): void {
    this.checkWritable(path);
    const inside = this.locate(path);
    if (!this.originals.has(inside)) this.originals.set(inside, this.#base.read(inside));
    this.changes.set(inside, bytes);
  }

  list(under = ""): string[] {
    const staged = [...this.changes.keys()].filter((path) => !under || `${path}/`.startsWith(`${under}/`));
    return [...new Set([...this.#base.list(under), ...staged])].sort();
  }
}

/** For searching, where a file that cannot be read is only one that does not match. */
export function tryRead(files: Files, path: string): Buffer | undefined {
  try {
    return files.read(path);
  } catch {
    return undefined;
  }
}

/** Like `realpath`, for a path whose end may not exist yet, or may be a link to something that does not. */
function followLinks(path: string): string {
  try {
    return fs.realpathSync.native(path);
  } catch (error) {
    if (errorCode(error) !== "ENOENT") throw error;
  }
  const real = join(followLinks(dirname(path)), basename(path));
  const isLink = fs.lstatSync(real, { throwIfNoEntry: false })?.isSymbolicLink();
  return isLink ? followLinks(resolve(dirname(real), fs.readlinkSync(real))) : real;
}

function refuse(path: string, why: string): AgentLiteError {
  return new AgentLiteError("path_refused", `${path} ${why}.`);
}
