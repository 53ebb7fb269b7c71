import type { Store } from "../index.ts";
import { originsOfCopy, StoreInside } from "../runs/internal.ts";

/** A case that was made of a run has that run's id. Its trials and reports hold the run's text, so they are erased with it. */
export async function originsOfCase(store: Store, caseId: string): Promise<string[]> {
  const row = await new StoreInside(store).row(caseId);
  return row ? originsOfCopy(row) : [];
}
