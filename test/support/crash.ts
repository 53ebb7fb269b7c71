import { Store } from "../../src/runs/store.ts";
import { watchWrites } from "../../src/testing/watch-writes.ts";

/** The store as a process sees it that dies just before the write with this label, such as `finished turn-1/tool-1`. */
export function dyingBefore(store, label) {
  let isDead = false;
  return new Store(
    watchWrites(store.backend, (write, each) => {
      if ((isDead ||= each === label)) throw new Error("died");
      return write();
    }),
  );
}

export const journalOf = async (store, runId) =>
  (await store.backend.entries(runId)).map(({ type, key }) => (key ? `${type} ${key}` : type));
