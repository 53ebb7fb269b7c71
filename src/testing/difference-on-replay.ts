/** Tells whether today's code would have made a stored run's requests, with no model call and no effect of a step. */
import type { Store } from "../index.ts";
import { hideSecrets } from "../core/internal.ts";
import { MemoryBackend, Store as EngineStore } from "../runs/internal.ts";
import { skippingClock } from "./clock.ts";
import { Player } from "./player.ts";
import { exportRun } from "./recording.ts";

const AS_IT_IS = (text: string): string => text;

/** Gives the first difference, in words. A run that has made no model call is not replayed, as that would do it again. */
export async function differenceOnReplay(
  store: Store,
  runId: string,
  run: (options: { store: Store }) => Promise<unknown>,
): Promise<string | undefined> {
  const recorded = await exportRun(store, runId);
  if (!recorded.steps.some(({ kind }) => kind === "model")) return undefined;
  const isDone = (await store.getRun(runId))?.status === "done";
  // The failure that ended the run is tried again on a resume, so it is no part of what must stay the same.
  const steps = isDone ? recorded.steps : recorded.steps.filter(({ kind, error }) => !error || kind === "model");
  const settings = {
    path: "the stored trial",
    liveTools: false,
    normalize: AS_IT_IS,
    scrub: { hide: hideMasks, reveal: AS_IT_IS },
  };
  const player = new Player({ ...recorded, steps }, settings);
  await run({ store: new EngineStore(new MemoryBackend(), () => player.intercept, skippingClock()) }).catch(() => {});
  const difference = player.verdict();
  // A run that is not done has no record of its later steps.
  if (!difference || (!isDone && difference.code !== "request_changed")) return undefined;
  return difference.message.replace(/\nIf that is intended.*/, "").replace(/^\w/, (letter) => letter.toLowerCase());
}

/** The store has a mask where the live request has a key. */
function hideMasks(text: string): string {
  return hideSecrets(text).replace(/\*\*\*\w{4}\*\*\*/g, "***");
}
