/** The files of a folder as they were last looked at, which tells what a command has changed. It needs no git. */
import { existsSync, lstatSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type FileChange, findRoot, tryRead, type Workspace } from "../../workspace/internal.ts";

const MAX_BYTES = 200_000_000;
/** A file's times come from a coarser clock than ours. */
const CLOCK_LAG_MS = 20;
const TOO_LARGE = "it was too large to keep a copy of.";
const IGNORED = "it was ignored by git, so there is no copy of it.";
const OTHER_BRANCH = "a command has changed the branch. Change it back with git.";
const CUT_OFF = "it changed after a command had begun that was cut off, so there is no copy of it.";

interface Held {
  /** It changes whenever the file is written. */
  readonly stamp: string;
  readonly mode: number;
  readonly inode: bigint;
  readonly bornAt: number;
  readonly writtenAt: number;
  /** Absent for a file that is too large to keep. */
  readonly bytes: Buffer | undefined;
}

export interface Difference {
  readonly changes: FileChange[];
  /** The files that have changed and cannot be put back. */
  readonly unkept: { readonly path: string; readonly why: string }[];
}

/** What is enough to tell, in another process, which files have changed since a look. */
export interface Listing {
  readonly paths: readonly string[];
  readonly at: number;
}

export class Snapshot {
  readonly #workspace: Workspace;
  #files = new Map<string, Held>();
  #lookedAt = 0;
  #branch = "";

  constructor(workspace: Workspace) {
    this.#workspace = workspace;
  }

  get listing(): Listing {
    return { paths: [...this.#files.keys()], at: this.#lookedAt };
  }

  /** Looks again, reading only what has been written since, and gives the difference. */
  renew(): Difference {
    const [before, now] = [this.#files, new Map<string, Held>()];
    const [since, branch] = [this.#lookedAt - CLOCK_LAG_MS, this.#branch];
    [this.#lookedAt, this.#branch] = [Date.now(), branchOf(this.#workspace.root)];
    const inodes = new Set(Array.from(before.values(), ({ inode }) => inode));
    const difference: Difference = { changes: [], unkept: [] };
    let room = MAX_BYTES;
    for (const path of new Set([...before.keys(), ...this.#workspace.list()])) {
      const old = before.get(path);
      const held = this.#look(path, { old, hasRoom: room > 0 });
      if (held) now.set(path, held);
      room -= held?.bytes?.length ?? 0;
      if (held === old || (held?.bytes && old?.bytes?.equals(held.bytes) && old.mode === held.mode)) continue;
      // A file that has only stopped being ignored is not new, and to take it back would delete it.
      const wasIgnored = !old && held !== undefined && held.bornAt < since && !inodes.has(held.inode);
      if (wasIgnored && held.writtenAt < since) continue;
      const isTooLarge = (old && !old.bytes) || (held && !held.bytes);
      const why = wasIgnored ? IGNORED : isTooLarge ? TOO_LARGE : branch !== this.#branch && OTHER_BRANCH;
      if (why) difference.unkept.push({ path, why });
      else difference.changes.push({ path, before: old?.bytes, after: held?.bytes, mode: old?.mode });
    }
    this.#files = now;
    return difference;
  }

  /** For a command whose process died before it could look again. */
  changedSince({ paths, at }: Listing): Difference {
    const changed = [...new Set([...paths, ...this.#workspace.list()])].filter(
      (path) => (this.#look(path, { old: undefined, hasRoom: false })?.writtenAt ?? Infinity) >= at - CLOCK_LAG_MS,
    );
    return { changes: [], unkept: changed.map((path) => ({ path, why: CUT_OFF })) };
  }

  #look(path: string, { old, hasRoom }: { old: Held | undefined; hasRoom: boolean }): Held | undefined {
    let stats;
    try {
      stats = lstatSync(join(this.#workspace.root, path), { bigint: true });
    } catch {
      return undefined;
    }
    if (!stats.isFile()) return undefined;
    const stamp = [stats.ino, stats.size, stats.ctimeNs].join();
    if (stamp === old?.stamp) return old;
    return {
      stamp,
      mode: Number(stats.mode),
      inode: stats.ino,
      // Some file systems do not know when a file was made.
      bornAt: Number(stats.birthtimeMs || stats.ctimeMs),
      writtenAt: Number(stats.ctimeMs),
      bytes: hasRoom ? tryRead(this.#workspace, path) : undefined,
    };
  }
}

function branchOf(root: string): string {
  const head = join(findRoot(root), ".git/HEAD");
  return existsSync(head) ? readFileSync(head, "utf8") : "";
}
