import { createMemoryStore } from "agentlite";
import { checkRuns } from "agentlite/testing";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Store } from "../../src/runs/store.ts";
import { watchWrites } from "../../src/testing/watch-writes.ts";
import { startProgram } from "./build-program.ts";
import { applyChange, changes } from "./random-change.ts";
import { programs, withIds } from "./random-program.ts";
import { Witness } from "./witness.ts";

const RUNS = Number(process.env.AGENTLITE_PROPERTY_RUNS ?? 100);
const SEED = Number(process.env.AGENTLITE_PROPERTY_SEED ?? 1);
const runId = "run";

const stories = fc.record({
  program: fc.oneof(programs(1), programs(2)),
  killedAt: fc.option(fc.integer({ min: 2, max: 30 })),
  change: changes,
});

/** Notes what a check must never do. */
class StrictWitness extends Witness {
  override effect({ id }): void {
    this.faults.push(`an effect happened: ${id}`);
  }
}

test("a check fails the runs that a resume fails before any new step, and passes none that a resume fails", {
  timeout: 60_000 + RUNS * 100,
}, async ({ annotate }) => {
  const verdicts: Record<string, number> = {};
  const property = fc.asyncProperty(stories, async ({ program, killedAt, change }) => {
    const plan = withIds(program);
    const store = createMemoryStore();
    const witness = new Witness();
    let writes = 0;
    const mortal = watchWrites(store.backend, (write) => {
      if (++writes >= (killedAt ?? Infinity)) throw new Error("died");
      return write();
    });
    if ((await startProgram(plan, witness, { store: new Store(mortal), runId })).status === "done") return;
    const checkWith = async (seen: Witness) => {
      const start = (_, options) => ({ outcome: startProgram(plan, seen, options) });
      return (await checkRuns({ store, programs: { main: { start } }, entersCode: true })).runs[0]!;
    };
    const strict = new StrictWitness();
    expect(await checkWith(strict)).toMatchObject({ verdict: "fine" });
    expect(strict.faults.filter((fault) => fault.startsWith("an effect"))).toEqual([]);

    applyChange(plan, change, witness.activity);
    const { verdict } = await checkWith(new Witness());
    const before = await store.backend.entries(runId);
    const outcome = await startProgram(plan, witness, { store, runId });
    const isRefused = outcome.status === "failed" && Reflect.get(outcome.error, "code") === "program_changed";
    const added = await store.backend.entries(runId, before.length);
    const tookStep = added.some(({ type }) => type === "finished" || type === "waiting");
    if (verdict === "fails") expect(isRefused).toBe(true);
    if (isRefused) expect(verdict).toMatch(tookStep ? /fails|stranded|unchecked/ : /fails/);
    verdicts[verdict] = (verdicts[verdict] ?? 0) + 1;
  });
  await fc.assert(property, { numRuns: RUNS, seed: SEED });
  await annotate(JSON.stringify(verdicts));
});
