import { createMemoryStore, type Extension } from "agentlite";
import { type MockMessage, MockProvider } from "agentlite/testing";
import fc from "fast-check";
import { expect, test } from "vitest";
import { pathTo } from "../../src/ui/report/find.ts";
import type { Item, Report } from "../../src/ui/report/model.ts";
import { reportRun } from "../../src/ui/report/report.ts";
import { startProgram } from "../journal/build-program.ts";
import { type AgentPlan, programs, withIds } from "../journal/random-program.ts";
import { Witness } from "../journal/witness.ts";
import { Observer } from "./observer.ts";
import { itemsOf, received, shown } from "./support.ts";

const RUNS = Number(process.env.AGENTLITE_PROPERTY_RUNS ?? 40);
const SEED = Number(process.env.AGENTLITE_PROPERTY_SEED ?? 1);
const MAX_PROCESSES = 8;
const runId = "run";

const requestNumbers = fc.array(fc.integer({ min: 1, max: 12 }), { maxLength: 2 });
const stories = fc.record({
  program: fc.oneof(programs(1), programs(1), programs(2)),
  /** The write at which each of the first processes dies. */
  deaths: fc.array(fc.option(fc.integer({ min: 2, max: 30 }), { freq: 2 }), { maxLength: 3 }),
  /** A person's decisions, used in a cycle. */
  decisions: fc.array(fc.constantFrom(true, true, false), { minLength: 1, maxLength: 5 }),
  maxModelCalls: fc.option(fc.integer({ min: 1, max: 8 }), { freq: 2 }),
  failingRequests: requestNumbers,
  cutRequests: requestNumbers,
  toolMode: fc.constantFrom("native" as const, "text" as const),
  maxHistory: fc.constantFrom(undefined, 5),
  isHooked: fc.boolean(),
});

type Story = typeof stories extends fc.Arbitrary<infer Value> ? Value : never;

const rewriting: Extension = {
  name: "rewriting",
  model: (call, next) => next({ ...call, systemPrompt: "Be brief.", messages: call.messages.slice(-3) }),
  tool: (call, next) => next(call),
};

/** It goes by the number of the turn, so that it also works on a conversation that was shortened or made into text. */
function replyIn(turn: number, { members, turns }: AgentPlan): MockMessage | string {
  const spawns = members.map(({ id }) => ({ name: "agent__spawn", arguments: { agent: id, prompt: id } }));
  const own = turns.map((tools) => tools.map(({ id }) => ({ name: id, arguments: { amount: 1 } })));
  const endings = members.map((_, n) => ({
    name: n ? "agent__cancel" : "agent__collect",
    arguments: { id: `a${n + 1}` },
  }));
  const replies = [spawns, ...own, endings].filter((calls) => calls.length > 0);
  if (turn <= replies.length) return { toolCalls: replies[turn - 1] };
  return JSON.stringify(turn === replies.length + 1 ? { total: 1 } : { total: 1, note: "checked" });
}

function witnessFor(story: Story, observer: Observer): Witness {
  const witness = new Witness();
  let requests = 0;
  witness.optionsFor = (plan) => ({
    toolMode: story.toolMode,
    maxHistory: story.maxHistory,
    use: story.isHooked ? [rewriting] : [],
    provider: new MockProvider((call) => {
      const key = observer.sawRequest(call);
      if (story.failingRequests.includes(++requests)) return new Error("Down");
      if (key.includes("/compact/model")) return "A summary.";
      if (story.cutRequests.includes(requests)) return { content: "Half of", finish: "length" };
      return replyIn(Number(/.*turn-(\d+)/.exec(key)![1]), plan);
    }),
  });
  return witness;
}

/** The statuses that are true of an item, which the observer last saw as `seen`. */
function trueStatuses(report: Report, item: Item, seen: string): string[] {
  const isDeniedInside = item.isHooked && item.children.some(({ status }) => status === "denied");
  if (seen === "failed" && isDeniedInside) return ["denied"];
  if (seen !== "paused") return [seen];
  const around = pathTo(report.root, item.key).slice(0, -1);
  const isInEndedStep = around.some(({ kind, value }) => kind === "tool" && value !== undefined);
  if (isInEndedStep || report.run?.status === "done") return ["cancelled"];
  // The observer does not see a lead cancel a member that has paused, and is no longer running.
  return item.key.includes("child-a2") ? ["paused", "cancelled"] : ["paused"];
}

function check(report: Report, observer: Observer): void {
  const items = itemsOf(report.root).slice(1);
  const steps = items.filter(({ kind }) => kind !== "group" && kind !== "note" && kind !== "resume");
  expect(steps.map(({ key }) => key).sort()).toEqual([...observer.statuses.keys()].sort());
  for (const item of steps) {
    // A nested run that a crash catches between two steps has no entry to be judged by.
    if (item.kind === "run" && observer.isDead) continue;
    const seen = observer.statuses.get(item.key)!;
    // A nested run that was entered again, and did nothing new before a crash, is also still as it was.
    const earlier = observer.beforeEntry.get(item.key) ?? seen;
    const allowed = [seen, earlier].flatMap((status) => trueStatuses(report, item, status));
    // A nested run's pause is stored with the step around it, before which its process may have died.
    const around = observer.statuses.get(item.key.replace(/\/[^/]*$/, ""));
    if (item.kind === "run" && seen === "paused" && around === "crashed" && item.status === "crashed") {
      observer.statuses.set(item.key, "crashed");
      continue;
    }
    expect(allowed, `${item.key}, which is ${seen}`).toContain(item.status);
  }
  for (const [key, call] of observer.requests) {
    // What a summary was made of is known in full only once the model call after it has begun.
    const isEarlySummary =
      key.includes("/compact/model") && !observer.statuses.has(key.replace(/compact\/model.*$/, "model"));
    if (isEarlySummary) expect(shown(report, key).notes).toEqual([expect.stringContaining("may be missing")]);
    else expect(shown(report, key), key).toEqual(received(call));
  }
}

async function play(story: Story): Promise<void> {
  const plan = withIds(story.program);
  const store = createMemoryStore();
  const observer = new Observer();
  const witness = witnessFor(story, observer);
  let decided = 0;
  for (let n = 0; n < MAX_PROCESSES; n++) {
    const budget = story.maxModelCalls ? { maxModelCalls: story.maxModelCalls + n * 4 } : undefined;
    const options = { store: observer.newProcess(store, story.deaths[n]), runId, budget, onEvent: observer.onEvent };
    const outcome = await startProgram(plan, witness, options);
    const report = await reportRun(store, runId);
    expect(report.root.status).toBe(observer.isDead ? "crashed" : outcome.status);
    check(report, observer);
    if (outcome.status === "done") return;
    for (const { id } of report.waits) {
      const isApproved = story.decisions[decided++ % story.decisions.length]!;
      await store.decide(runId, id, isApproved);
      observer.statuses.set(id, isApproved ? "done" : "denied");
    }
  }
}

test("after each process, every step has its true status and every model call the request that was sent", {
  timeout: 60_000 + RUNS * 500,
}, async () => {
  await fc.assert(fc.asyncProperty(stories, play), { numRuns: RUNS, seed: SEED, endOnFailure: true });
});
