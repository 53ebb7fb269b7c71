import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { type Context, tool } from "agentlite";
import { z } from "zod";
import { readText } from "./read-text.ts";
import { search } from "./search.ts";

export interface Library {
  readonly passages: readonly { readonly source: string; readonly text: string }[];
}

/** Each paragraph of each `.md` and `.txt` file in a folder. */
export async function readLibrary(folder: string): Promise<Library> {
  const all = await readdir(folder, { recursive: true }).catch(() => []);
  const names = all.filter((name) => /\.(md|txt)$/i.test(name)).sort();
  if (names.length === 0) throw new Error(`There are no .md or .txt files in ${folder}. Name a folder of sources.`);
  const texts = await Promise.all(names.map((name) => readText(join(folder, name))));
  const passages = names.flatMap((source, i) =>
    texts[i]!.split(/\n\s*\n/).map((paragraph) => ({ source, text: paragraph.replace(/\s+/g, " ").trim() })),
  );
  return { passages: passages.filter(({ text }) => text) };
}

export const searchSources = tool({
  name: "search_sources",
  description: "Find passages in the trusted sources.",
  input: z.object({ query: z.string() }),
  onCrash: "rerun",
  run({ query }, { deps }: Context<Library>) {
    const hits = search(deps.passages, query);
    return hits.length > 0 ? hits : "No source mentions this.";
  },
});
