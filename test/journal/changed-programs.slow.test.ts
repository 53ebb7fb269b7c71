import type { Outcome } from "agentlite";
import { fallback, guard, redact } from "agentlite/extensions";
import { testClock } from "agentlite/testing";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Store } from "../../src/runs/store.ts";
import { watchWrites } from "../../src/testing/watch-writes.ts";
import { HOUR, startProgram } from "./build-program.ts";
import { applyChange, changes } from "./random-change.ts";
import { type ProgramPlan, programs, toolsOf, withIds } from "./random-program.ts";
import { Witness } from "./witness.ts";

const RUNS = Number(process.env.AGENTLITE_PROPERTY_RUNS ?? 150);
const SEED = Number(process.env.AGENTLITE_PROPERTY_SEED ?? 1);
const MAX_PROCESSES = 200;
const runId = "run";
/** The changes after which `program_changed` is a right ending. After the others, the run must finish. */
const REFUSABLE = /inserted|reordered|program renamed|step renamed|output changed/;

/** A process dies at its write with this number, unless it has paused or ended by then. */
const kills = fc.record({ write: fc.integer({ min: 1, max: 16 }), isWritten: fc.boolean() });

const EXTENSIONS = [
  guard({ tool: () => true }),
  guard({ tool: () => true, input: () => true, output: () => true }),
  redact([/secret/]),
  fallback([]),
  {
    name: "audit",
    tool: async (call, next, { step }) => (await step("log", () => null, { onCrash: "rerun" }), next(call)),
  },
];

const stories = fc.record({
  program: fc.oneof(programs(1), programs(2)),
  /** What happens to each of the first processes, and what is deployed after it. */
  deploys: fc.array(fc.record({ kill: fc.option(kills), change: changes, use: fc.subarray(EXTENSIONS) }), {
    minLength: 1,
    maxLength: 5,
  }),
  /** A person's decisions, used in a cycle. */
  decisions: fc.array(fc.constantFrom(true, true, false), { minLength: 1, maxLength: 5 }),
  maxModelCalls: fc.option(fc.integer({ min: 1, max: 8 }), { freq: 2 }),
  /** Otherwise a resume names the budget only to raise it. */
  repeatsBudget: fc.boolean(),
  /** Picks the step at which the run is forked in the end. */
  forkAt: fc.nat(),
});

type ValueOf<Arbitrary> = Arbitrary extends fc.Arbitrary<infer Value> ? Value : never;
type Story = ValueOf<typeof stories>;

/** The store as one process sees it. */
function mortal(store: Store, witness: Witness, kill: ValueOf<typeof kills> | null | undefined): Store {
  let writes = 0;
  witness.isDead = false;
  return new Store(
    watchWrites(store.backend, (write) => {
      if (++writes === kill?.write) {
        witness.isDead = true;
        if (kill.isWritten) write();
      }
      if (witness.isDead) throw new Error("died");
      return write();
    }),
    undefined,
    store.clock,
  );
}

/** However a fork goes on, nothing acts in it unasked. */
async function tryFork(store: Store, plan: ProgramPlan, forkAt: number): Promise<string[]> {
  const keys = (await store.backend.entries(runId)).flatMap((entry) => (entry.type === "started" ? entry.key : []));
  if (keys.length === 0) return [];
  const witness = new Witness();
  witness.takesDetours = true;
  witness.effect = ({ id }) => void witness.faults.push(`a fork acted unasked: ${id}`);
  await startProgram(plan, witness, { store, runId: await store.forkRun(runId, { at: keys[forkAt % keys.length]! }) });
  return witness.faults;
}

/** Counted from the entries, so as not to rely on the run's own sums. A call that a kill lost is not among them. */
async function modelReplies(store: Store): Promise<number> {
  const entries = await store.backend.entries(runId);
  return entries.filter((entry) => entry.type === "finished" && entry.key.endsWith("/model")).length;
}

function endingOf(outcome: Outcome<unknown>): string {
  if (outcome.status === "failed") return Reflect.get(outcome.error, "code") ?? outcome.error.message;
  return outcome.status === "stopped" ? outcome.reason : outcome.status;
}

/** Resumes the run, process after process, until there is nothing more that a person could do for it. */
async function play({ program, deploys, decisions, maxModelCalls, repeatsBudget, forkAt }: Story) {
  const plan = withIds(program);
  const { store, advance } = testClock();
  const witness = new Witness();
  witness.takesDetours = true;
  const changesMade: string[] = [];
  let limit = maxModelCalls ?? Infinity;
  let isLimitNew = true;
  let decided = 0;
  let timesKilled = 0;
  let ending = "";
  for (let n = 0; n < MAX_PROCESSES; n++) {
    const { kill, change, use = [] } = deploys[n] ?? {};
    witness.optionsFor = () => ({ use });
    const budget = maxModelCalls && (repeatsBudget || isLimitNew) ? { maxModelCalls: limit } : undefined;
    const outcome = await startProgram(plan, witness, { store: mortal(store, witness, kill), runId, budget });
    const endingBefore = ending;
    ending = witness.isDead ? "killed" : endingOf(outcome);
    if (witness.isDead) timesKilled++;
    if ((await modelReplies(store)) > limit) witness.faults.push(`a limit was lost: ${limit} model calls`);

    // A process that dies at its first write may not have stored the limit that it was given.
    isLimitNew &&= witness.isDead && kill?.write === 1;
    if (ending === "max_model_calls") {
      limit += 4;
      isLimitNew = true;
    } else if (ending === "paused" && outcome.status === "paused") {
      for (const wait of outcome.waits) {
        const isApproved = decisions[decided++ % decisions.length]!;
        if (wait.kind === "timer" || (wait.kind === "signal" && !isApproved)) advance(2 * HOUR);
        if (wait.kind === "signal") await store.send(runId, wait.name, isApproved ? "sent" : "late");
        else if (wait.kind !== "timer" && (await store.decide(runId, wait.id, isApproved)))
          witness.decided(wait, isApproved);
      }
    } else if (ending === "step_interrupted") {
      // A resume asks whether to repeat the step. After a "no", it fails in the same way each time.
      if (endingBefore === ending && witness.refused.size > 0) break;
    } else if (ending !== "killed") break;
    if (change && applyChange(plan, change, witness.activity)) changesMade.push(change.name);
  }

  if (ending === "done" && plan.kind === "agent") {
    const skipped = toolsOf(plan).filter(({ id }) => witness.approvedUnheard.has(id));
    for (const { id } of skipped) witness.faults.push(`an approved call was skipped: ${id}`);
  }
  const mayBeRefused = changesMade.some((name) => REFUSABLE.test(name));
  const goodEndings = [
    "done",
    mayBeRefused && "program_changed",
    witness.refused.size > 0 && "step_interrupted",
    timesKilled >= 5 && "too_many_crashes",
  ];
  if (!goodEndings.includes(ending)) witness.faults.push(`the run did not finish: ${ending}`);
  return { faults: [...witness.faults, ...(await tryFork(store, plan, forkAt))], ending, changesMade };
}

test("however a run is stopped and its code changed, no effect is repeated, no refusal ignored and no limit lost", {
  timeout: 60_000 + RUNS * 100,
}, async ({ annotate }) => {
  const endings: Record<string, number> = {};
  const property = fc.asyncProperty(stories, async (story) => {
    const { faults, ending, changesMade } = await play(story);
    expect(faults).toEqual([]);
    const label = `${changesMade.length > 0 ? "changed" : "unchanged"}, ${ending}`;
    endings[label] = (endings[label] ?? 0) + 1;
  });
  await fc.assert(property, { numRuns: RUNS, seed: SEED });
  await annotate(JSON.stringify(endings));
});
