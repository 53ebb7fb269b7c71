import { createMemoryStore } from "agentlite";
import { END, Graph } from "agentlite/graph";
import { openSqliteStore } from "agentlite/sqlite";
import { testClock } from "agentlite/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { tempDir, untilAborted } from "../support/basics.ts";
import { serve, until } from "../support/served.ts";

const HOUR_MS = 3_600_000;

async function sleeper({ isSlow }, { sleep, signal }) {
  await sleep("wait", HOUR_MS);
  return isSlow ? untilAborted(signal) : {};
}
const graphNamed = (name) => new Graph<any>({ name, entry: "sleeper", nodes: { sleeper }, edges: { sleeper: END } });

async function onSqlite() {
  const store = await openSqliteStore(`${tempDir()}/runs.db`);
  onTestFinished(() => store.close());
  return store;
}

describe.each([
  ["in memory", async () => createMemoryStore()],
  ["on SQLite", onSqlite],
])("%s", (_, open) => {
  test("one owner's woken runs that never end do not keep another's timer from firing", async () => {
    const { store, advance } = testClock(await open());
    const graph = graphNamed("ours");
    for (let count = 0; count < 300; count++) await graph.start({ isSlow: true }, { store, owner: "hog" }).outcome;
    advance(HOUR_MS / 2);
    await graph.start({}, { store, owner: "ann", runId: "ann" }).outcome;
    await serve({ graph }, { store });
    advance(HOUR_MS / 2);
    await until(async () => expect(await store.listRuns({ status: "running" })).toHaveLength(100));
    advance(HOUR_MS / 2);
    await until(async () => expect((await store.getRun("ann"))!.status).toBe("done"));
  });

  test("the due runs of another program are not even read", async () => {
    const { store, advance } = testClock(await open());
    const [ours, theirs] = [graphNamed("ours"), graphNamed("theirs")];
    await ours.start({}, { store, runId: "ours" }).outcome;
    for (let count = 0; count < 50; count++) await theirs.start({}, { store }).outcome;
    const listed = vi.spyOn(store.backend, "runs");
    advance(HOUR_MS);
    await serve({ ours }, { store });
    await until(async () => expect((await store.getRun("ours"))!.status).toBe("done"));
    expect(new Set(listed.mock.results.flatMap(({ value }) => value.map(({ name }) => name)))).toEqual(
      new Set(["ours"]),
    );
  });
});
