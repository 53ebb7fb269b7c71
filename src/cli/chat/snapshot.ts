/** The files of a folder as they were last looked at, which tells what a command has changed. It needs no git. */
import { lstatSync } from "node:fs";
import { join } from "node:path";
import { type FileChange, tryRead, type Workspace } from "../../workspace/internal.ts";

const MAX_BYTES = 200_000_000;

interface Held {
  /** It changes whenever the file is written. */
  readonly stamp: string;
  readonly mode: number;
  /** Absent for a file that is too large to keep. */
  readonly bytes: Buffer | undefined;
}

export interface Difference {
  readonly changes: FileChange[];
  /** The paths that have changed, and are too large to be put back. */
  readonly unkept: string[];
}

export class Snapshot {
  readonly #workspace: Workspace;
  #files = new Map<string, Held>();

  constructor(workspace: Workspace) {
    this.#workspace = workspace;
  }

  /** Looks again, reading only what has been written since, and gives the difference. */
  renew(): Difference {
    const [before, now] = [this.#files, new Map<string, Held>()];
    const difference: Difference = { changes: [], unkept: [] };
    let room = MAX_BYTES;
    for (const path of new Set([...before.keys(), ...this.#workspace.list()])) {
      const old = before.get(path);
      const held = this.#look(path, { old, hasRoom: room > 0 });
      if (held) now.set(path, held);
      room -= held?.bytes?.length ?? 0;
      if (held === old || (held?.bytes && old?.bytes?.equals(held.bytes))) continue;
      if ((old && !old.bytes) || (held && !held.bytes)) difference.unkept.push(path);
      else difference.changes.push({ path, before: old?.bytes, after: held?.bytes, mode: old?.mode });
    }
    this.#files = now;
    return difference;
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
    return { stamp, mode: Number(stats.mode), bytes: hasRoom ? tryRead(this.#workspace, path) : undefined };
  }
}
