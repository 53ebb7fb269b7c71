/** Opens a store without upgrading its format, as the release that is running on it could not read it afterwards. */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Store } from "../runs/store.ts";
import { isPostgresUrl } from "./rows.ts";
import { openSqliteStore } from "./sqlite.ts";
import { explain } from "./sqlite-connection.ts";
import { withFile } from "./sqlite-driver.ts";
import { formatOf, MIGRATIONS } from "./sqlite-schema.ts";

/** An older SQLite file is read from a copy, which is then deleted. An older PostgreSQL database is refused. */
export async function withUnchangedStore<T>(place: string, use: (store: Store) => Promise<T>): Promise<T> {
  const useAndClose = (store: Store): Promise<T> => use(store).finally(() => store.close());
  if (isPostgresUrl(place)) {
    const { openPostgres } = await import("./postgres-open.ts");
    const { requireFormat } = await import("./postgres-schema.ts");
    return useAndClose(await openPostgres(place, {}, requireFormat));
  }
  // Only its owner can read this folder.
  const folder = mkdtempSync(join(tmpdir(), "agentlite-check-"));
  try {
    return await useAndClose(await openSqliteStore(fileToOpen(place, join(folder, "runs.db"))));
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

function fileToOpen(path: string, copy: string): string {
  try {
    return withFile(path, (db) => {
      if (formatOf(db, path, MIGRATIONS.length) === MIGRATIONS.length) return path;
      // Unlike a copy of the file, this has what is still in the log, and is whole while others write.
      db.function("copy_path", () => copy);
      db.exec("VACUUM INTO copy_path()");
      return copy;
    });
  } catch (cause) {
    throw explain(cause, path);
  }
}
