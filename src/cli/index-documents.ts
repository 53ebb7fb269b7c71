/** `agentlite index`: makes a collection of documents follow a folder. */
import { basename, dirname, resolve } from "node:path";
import type { Config } from "../config/index.ts";
import { ConfigError } from "../index.ts";
import { documents, type Synced } from "../memory/index.ts";
import { plural } from "../util/index.ts";
import { configFor } from "./config.ts";
import type { Flags } from "./flags.ts";
import { EXIT, type Io, note, printable, printJson } from "./io.ts";
import { withStore } from "./open-store.ts";
import { ProgressBar } from "./progress-bar.ts";

export type IndexFlags = Flags & { readonly name?: string; readonly url?: string };

interface Source {
  readonly name: string;
  readonly folder: string;
  readonly baseUrl: string | undefined;
}

export async function indexDocuments(folder: string | undefined, flags: IndexFlags, io: Io): Promise<number> {
  const config = await configFor({ config: flags.config, trust: true }, io);
  const sources = sourcesOf(config, { ...flags, folder });
  const embed = await config.createEmbedder();
  const results = await withStore(flags, { creates: true }, async (store) => {
    const all: (Synced & { name: string })[] = [];
    const bar = new ProgressBar(io.stderr);
    for (const { name, folder: each, baseUrl } of sources) {
      const syncing = documents({ store, name, embed }).sync(each, {
        tenant: flags.tenant,
        baseUrl,
        signal: io.signal,
        onProgress: ({ done, total, path }) => bar.draw(done, total, path),
      });
      all.push({ name, ...(await syncing.finally(() => bar.clear())) });
    }
    return all;
  });

  const hasFailed = results.some(({ failed }) => failed.length > 0);
  if (flags.json) printJson(io, { status: hasFailed ? "failed" : "done", runId: null, collections: results });
  else for (const result of results) report(result, io);
  return hasFailed ? EXIT.goalMissed : EXIT.done;
}

function sourcesOf(
  config: Config,
  { folder, name, url, config: file = "." }: IndexFlags & { folder?: string },
): Source[] {
  const configured = Object.entries(config.data.documents ?? {}).map(([each, settings]) => ({
    name: each,
    folder: resolve(dirname(file), settings.folder),
    baseUrl: url ?? settings.url,
  }));
  const named = configured.filter((each) => each.name === (name ?? each.name));
  if (folder !== undefined) {
    const known = named.find((each) => name !== undefined || each.folder === resolve(folder));
    return [{ name: name ?? known?.name ?? basename(resolve(folder)), folder, baseUrl: url ?? known?.baseUrl }];
  }
  if (named.length > 0) return named;
  throw new ConfigError(
    "invalid_option",
    "Name a folder, as in `agentlite index docs`, or list one under `documents` in agentlite.yaml.",
  );
}

function report({ name, changed, unchanged, deleted, skipped, failed }: Synced & { name: string }, io: Io): void {
  for (const { path, error } of failed) note(io, printable(`${path} could not be read. ${error}`), "yellow");
  if (skipped.length > 0) {
    const some = skipped.slice(0, 5).join(", ") + (skipped.length > 5 ? ", …" : "");
    note(
      io,
      printable(`Skipped ${plural(skipped.length, "file")} of other types than text, Markdown, HTML and PDF: ${some}`),
    );
  }
  const counts = `${changed.length} indexed, ${unchanged.length} unchanged, ${deleted.length} deleted, ${failed.length} failed`;
  io.stdout.write(printable(`${name}: ${counts}\n`));
}
