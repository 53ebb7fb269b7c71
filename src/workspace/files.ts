import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import ignore, { type Ignore } from "ignore";
import { AgentLiteError, ConfigError, errorCode } from "../core/errors.ts";

const MAX_FILE_BYTES = 5_000_000;
const MAX_FILES = 100_000;
const OFF_LIMITS = /(^|\/)(\.git|\.agentlite|\.env(?!\.(example|sample|template)$)(\.[^/]*|rc)?)(\/|$)/i;
const INSTALLED = /(^|\/)(node_modules|__pycache__|\.venv)(\/|$)/;

/** What the file tools work on: a folder, or edits that are staged over one. Paths are from the root, with `/`. */
export interface Files {
  /** The path's one true spelling. Throws if it leads outside the root, or is off limits. */
  locate(path: string): string;
  /** `undefined` if there is no such file. */
  read(path: string): Buffer | undefined;
  write(path: string, bytes: Buffer): void;
  list(): string[];
}

/** The top level of the git repository around a folder, else the folder. */
export function findRoot(folder: string): string {
  const real = fs.realpathSync(folder);
  for (let each = real; ; each = dirname(each)) {
    if (fs.existsSync(join(each, ".git"))) return each;
    if (each === dirname(each)) return real;
  }
}

/** A folder that nothing leads out of: not `..`, an absolute path or a symbolic link. */
export class Workspace implements Files {
  readonly root: string;

  constructor(root: string) {
    if (!fs.statSync(root, { throwIfNoEntry: false })?.isDirectory()) {
      throw new ConfigError("invalid_option", `${root} is not a folder. Name the project's root.`);
    }
    this.root = fs.realpathSync(root);
  }

  locate(path: string): string {
    const written = resolve(this.root, path);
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

  /** Whole or not at all, even if the process dies. The file keeps its mode. */
  write(path: string, bytes: Buffer): void {
    const full = join(this.root, this.locate(path));
    const before = fs.statSync(full, { throwIfNoEntry: false });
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

  /** The files that are not ignored, installed or off limits, in order. */
  list(): string[] {
    const paths = this.#listWithGit() ?? this.#walk("", []);
    return paths
      .filter((path) => !OFF_LIMITS.test(path) && !INSTALLED.test(path))
      .slice(0, MAX_FILES)
      .sort();
  }

  /** The project's notes for agents, if it has any. */
  instructions(): string | undefined {
    return tryRead(this, "AGENTS.md")?.toString().trim().slice(0, 20_000) || undefined;
  }

  #listWithGit(): string[] | undefined {
    if (!fs.existsSync(join(findRoot(this.root), ".git"))) return undefined;
    try {
      const { PATH, HOME, XDG_CONFIG_HOME } = process.env;
      const args = ["-c", "core.fsmonitor=false", "ls-files", "-z", "--cached", "--others", "--exclude-standard"];
      const output = execFileSync("git", args, {
        cwd: this.root,
        env: { PATH, HOME, XDG_CONFIG_HOME },
        encoding: "utf8",
        maxBuffer: 2 ** 28,
        stdio: "pipe",
      });
      const paths = [...new Set(output.split("\0"))].filter(
        (path) => path && fs.lstatSync(join(this.root, path), { throwIfNoEntry: false })?.isFile(),
      );
      return paths.length > 0 ? paths : undefined;
    } catch {
      return undefined;
    }
  }

  #walk(folder: string, outer: readonly { folder: string; rules: Ignore }[], found: string[] = []): string[] {
    const own = tryRead(this, `${folder}.gitignore`);
    const sets = own ? [...outer, { folder, rules: ignore().add(own.toString()) }] : outer;
    for (const entry of fs.readdirSync(join(this.root, folder), { withFileTypes: true })) {
      const path = `${folder}${entry.name}${entry.isDirectory() ? "/" : ""}`;
      if (found.length >= MAX_FILES || OFF_LIMITS.test(path) || INSTALLED.test(path) || /^\.+$/.test(entry.name))
        continue;
      const verdicts = sets.map((set) => set.rules.test(path.slice(set.folder.length)));
      if (verdicts.findLast(({ ignored, unignored }) => ignored || unignored)?.ignored) continue;
      if (entry.isFile()) found.push(path);
      else if (entry.isDirectory() && canList(join(this.root, path))) this.#walk(path, sets, found);
    }
    return found;
  }
}

/** Writes that are kept in memory, over files that stay as they are. */
export class Staged implements Files {
  readonly changes = new Map<string, Buffer>();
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

  write(path: string, bytes: Buffer): void {
    this.changes.set(this.locate(path), bytes);
  }

  list(): string[] {
    return [...new Set([...this.#base.list(), ...this.changes.keys()])].sort();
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

function canList(folder: string): boolean {
  try {
    fs.accessSync(folder, fs.constants.R_OK | fs.constants.X_OK);
    return true;
  } catch {
    return false;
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
