/** Makes the pages of the runs that fell short, as many as fit in an eval's page. */
import type { Store } from "../index.ts";
import { reportRun, toHtml } from "../ui/report/internal.ts";
import { failuresOf, type Result } from "./results.ts";

export const MAX_RUNS = 100;
export const MAX_MEGABYTES = 10;

/** By run id, each page as the value of an attribute. The models take turns, so that each has its share of the room. */
export async function runPagesOf(results: readonly Result[], store: Store): Promise<Map<string, string>> {
  const ranked = results.flatMap(({ report }) => failuresOf(report).map(({ runId }, rank) => ({ runId, rank })));
  const pages = new Map<string, string>();
  let room = MAX_MEGABYTES * 1_000_000;
  for (const { runId } of ranked.sort((a, b) => a.rank - b.rank).slice(0, MAX_RUNS)) {
    // Nothing else is changed, since the page's policy knows its script by a hash.
    const page = toHtml(await reportRun(store, runId))
      .replaceAll("&", "&amp;")
      .replaceAll('"', "&#34;")
      .replaceAll("<", "&lt;");
    const bytes = Buffer.byteLength(page);
    if (bytes > room) continue;
    room -= bytes;
    pages.set(runId, page);
  }
  return pages;
}

/** A frame is also held to the policy of the page around it, which must therefore allow what a run's page does. */
export function allowedByRunPages(pages: ReadonlyMap<string, string>, directive: "script-src" | "style-src"): string {
  const [page = ""] = pages.values();
  return new RegExp(`${directive}( '[^']+')`).exec(page)?.[1] ?? "";
}
