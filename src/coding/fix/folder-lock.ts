import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ConfigError } from "../../index.ts";
import { digest } from "../../util/index.ts";
import { isDriven, newDriver, releaseDriver } from "../../runs/internal.ts";

/** Long enough to outwait a process that was killed while it looked at the holder. */
const RETRIES = { retries: 150, factor: 1, minTimeout: 50 };

export interface FolderLock {
  /** The store file of a holder that was killed. */
  readonly abandonedStore: string | undefined;
  release(): void;
}

/** Holds a folder for one fix, whose journal is in `storeFile`. A dead holder is replaced at once. */
export async function lockFolder(root: string, storeFile = ""): Promise<FolderLock> {
  const path = join(tmpdir(), `agentlite-fix-${process.getuid?.() ?? 0}-${digest(root)}.lock`);
  // One process at a time reads and replaces the holder. Held for the whole fix, this lock would outlast a kill by seconds.
  const { lock } = (await import("proper-lockfile")).default;
  const unlock = await lock(path, { realpath: false, stale: 5000, retries: RETRIES });
  try {
    const [holder, itsStore] = existsSync(path) ? readFileSync(path, "utf8").split("\n") : [];
    if (holder && isDriven({ driver: holder, updatedAt: Date.now() }))
      throw new ConfigError("folder_busy", `Another fix is working in ${root}. Wait for it to end.`);
    const driver = newDriver();
    rmSync(path, { force: true });
    writeFileSync(path, `${driver}\n${storeFile}`, { flag: "wx" });
    return {
      abandonedStore: itsStore && itsStore !== storeFile ? itsStore : undefined,
      release() {
        rmSync(path, { force: true });
        releaseDriver(driver);
      },
    };
  } finally {
    await unlock();
  }
}
