import { linkSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ConfigError, errorCode } from "../core/errors.ts";
import { digest, randomId } from "../core/text.ts";
import { isOwned, newOwner, releaseOwner } from "../journal/owner.ts";

/** Holds a folder for one fix, and gives the function that lets it go. A dead holder is replaced at once. */
export function lockFolder(root: string): () => void {
  const path = join(tmpdir(), `agentlite-fix-${process.getuid?.() ?? 0}-${digest(root)}.lock`);
  const draft = `${path}.${randomId()}`;
  const owner = newOwner();
  writeFileSync(draft, owner, { flag: "wx" });
  try {
    for (;;) {
      try {
        // A link appears with its content, where a new file would be empty for a moment.
        linkSync(draft, path);
        return () => (rmSync(path, { force: true }), releaseOwner(owner));
      } catch (error) {
        if (errorCode(error) !== "EEXIST") throw error;
      }
      if (isOwned({ owner: readFileSync(path, "utf8"), updatedAt: Date.now() })) {
        releaseOwner(owner);
        throw new ConfigError("folder_busy", `Another fix is working in ${root}. Wait for it to end.`);
      }
      rmSync(path, { force: true });
    }
  } finally {
    rmSync(draft);
  }
}
