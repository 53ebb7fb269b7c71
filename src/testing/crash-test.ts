import {
  ConfigError,
  type Decision,
  type Json,
  type Outcome,
  type RunOptions,
  type RunRecord,
  type Wait,
} from "../index.ts";
import { errorCode, errorMessage, needsPerson } from "../core/internal.ts";
import { excerpt, record, sameJson } from "../util/index.ts";
import { answerOf, type Interceptor, MemoryBackend, Store } from "../runs/internal.ts";
import { MovableClock } from "./clock.ts";
import { seededRandom } from "./random.ts";
import { type RecordedStep, recordedSteps } from "./recording.ts";
import { playModel } from "./stand-in.ts";
import { watchWrites } from "./watch-writes.ts";

/** What `crashTest` runs and crashes, and what must hold afterwards. */
export interface CrashTest<World, Input> {
  /** A fresh world: whatever outlives the process. Runs get it as their `deps`. */
  readonly world: () => World | Promise<World>;
  /** A fresh agent or graph, as a new process would build it. */
  readonly program: (world: World) => {
    start(input: Input, options: RunOptions<World> & { deps: World }): { outcome: Promise<Outcome<unknown>> };
  };
  readonly input: Input;
  /** The effects that the world has seen, as a list of JSON values in any order. */
  readonly observe: (world: World) => readonly unknown[] | Promise<readonly unknown[]>;
  /** Plays the person. By default calls are approved, uncertain ones are not repeated, and a question gets its first option. */
  readonly decide?: (wait: Wait) => Decision;
  /** Gives the signal that `context.receive` waits for. Without one its time runs out. Timers pass by themselves. */
  readonly send?: (wait: Wait & { readonly kind: "signal" }) => Json | undefined;
  /** Past this many crash points, a sample of them is tried. @default 200 */
  readonly maxPoints?: number;
  /** Picks that sample. @default 1 */
  readonly seed?: number;
}

export interface CrashProblem {
  /** Such as `before write 5 (finished turn-1/tool-1)`. */
  readonly point: string;
  readonly kind: "did_not_finish" | "ended_differently" | "repeated_effect";
  readonly detail: string;
}

export interface CrashReport {
  /** How many crash points were tried. */
  readonly points: number;
  readonly problems: readonly CrashProblem[];
}

interface Crash {
  readonly write: number;
  readonly when: "before" | "after";
}

interface Trial {
  readonly outcome: Outcome<unknown>;
  readonly effects: readonly unknown[];
  readonly records: readonly RunRecord[];
  readonly writes: readonly string[];
  /** A step was left uncertain and not repeated, so the conversation is no longer the first run's. */
  readonly wasReported: boolean;
  readonly hasPaused: boolean;
}

const RUN_ID = "crash-test";
const MAX_RESUMES = 1000;

/**
 * Runs a program once, and then again with a crash before and after each write to its journal. Each time it builds the
 * program anew on the same world and resumes it. Only the first run calls the model.
 *
 * @example
 * const { problems } = await crashTest({ world: createShop, program: supportAgent, input: "Refund order 17", observe: (shop) => shop.refunds });
 */
export async function crashTest<World, Input>(test: CrashTest<World, Input>): Promise<CrashReport> {
  const first = await trial(test);
  // A program that cannot finish even without a crash proves nothing.
  answerOf(first.outcome);
  const replies = new Map(recordedSteps(first.records).map((step) => [step.key, step]));
  const random = seededRandom(test.seed ?? 1);
  const crashes = first.writes
    .flatMap((_, write): Crash[] => [
      { write, when: "before" },
      { write, when: "after" },
    ])
    .map((crash) => ({ crash, lot: random() }))
    .sort((a, b) => a.lot - b.lot)
    .slice(0, test.maxPoints ?? 200)
    .map(({ crash }) => crash)
    .sort((a, b) => a.write - b.write || b.when.localeCompare(a.when));

  const problems: CrashProblem[] = [];
  // What a pause makes happen again has also happened again in the first run, so only a run with no pause shows it.
  const repeated = first.hasPaused ? repeatedEffect(await trial(test, { replies }), first, "pause") : undefined;
  if (repeated) problems.push({ point: "at a pause", ...repeated });
  for (const crash of crashes) {
    const again = await trial(test, { crash, replies });
    const problem = compare(first, again);
    if (problem)
      problems.push({ point: `${crash.when} write ${crash.write + 1} (${again.writes[crash.write]})`, ...problem });
  }
  return { points: crashes.length, problems };
}

async function trial<World, Input>(
  test: CrashTest<World, Input>,
  { crash, replies }: { crash?: Crash; replies?: ReadonlyMap<string, RecordedStep> } = {},
): Promise<Trial> {
  const world = await test.world();
  const disk = new MemoryBackend();
  const answersInPlace = replies !== undefined && crash === undefined;
  const clock = new MovableClock(answersInPlace ? Infinity : undefined);
  const decide = test.decide ?? decideByDefault;
  const onWait = answersInPlace ? decide : undefined;
  const writes: string[] = [];
  const intercept = replies && playModels(replies, answersInPlace ? test.send : undefined);
  // The first run keeps its program across pauses, so that a mock's queue goes on where it was.
  const kept = replies ? undefined : test.program(world);
  let crashedAt = Infinity;
  let decisions: Record<string, Decision> = {};
  let outcome: Outcome<unknown>;
  let hasPaused = false;
  for (let lives = 1; ; lives++) {
    let isDead = false;
    const backend = watchWrites(disk, (write, label) => {
      if (!isDead && writes.push(label) - 1 !== crash?.write) return write();
      if (!isDead && crash?.when === "after") write();
      isDead = true;
      crashedAt = disk.entries(RUN_ID).length;
      throw new Error("The process died here");
    });
    const store = new Store(backend, intercept && (() => intercept), clock);
    outcome = await (kept ?? test.program(world)).start(test.input, {
      store,
      runId: RUN_ID,
      deps: world,
      decisions,
      onWait,
    }).outcome;
    if (isDead) continue;
    if (outcome.status !== "paused" || lives >= MAX_RESUMES) break;
    hasPaused = true;
    const asked = outcome.waits.filter(needsPerson);
    decisions = Object.fromEntries(asked.map((wait) => [wait.id, decide(wait)]));
    if (asked.length === 0) await playWorld(outcome.waits, { store: new Store(disk), clock, send: test.send });
  }
  const records = (await new Store(disk).getRecords(RUN_ID)) ?? [];
  const effects = await test.observe(world);
  if (!Array.isArray(effects)) throw new ConfigError("invalid_option", "observe must return a list of effects.");
  return { outcome, effects: [...effects], records, writes, hasPaused, wasReported: wasReported(records, crashedAt) };
}

/** Sends the signals that the run waits for, or else moves the clock to its first deadline. */
async function playWorld(
  waits: readonly Wait[],
  { store, clock, send }: { store: Store; clock: MovableClock; send: CrashTest<unknown, unknown>["send"] },
): Promise<void> {
  let hasSent = false;
  for (const wait of waits) {
    const value = wait.kind === "signal" ? send?.(wait) : undefined;
    if (wait.kind !== "signal" || value === undefined) continue;
    await store.send(RUN_ID, wait.name, value, { id: wait.id });
    hasSent = true;
  }
  if (hasSent) return;
  const first = Math.min(...waits.map(({ deadline = Infinity }) => deadline));
  if (first === Infinity)
    throw new ConfigError("invalid_option", "The run waits for a signal. Give crashTest a `send` function.");
  clock.moveTo(first);
}

/** With `send`, a signal is there as soon as it is waited for. */
function playModels(
  replies: ReadonlyMap<string, RecordedStep>,
  send: CrashTest<unknown, unknown>["send"],
): Interceptor {
  return (step, scope, body) => {
    const { kind, name } = record(step.input);
    if (step.kind === "wait" && kind === "signal")
      return send?.({ id: scope.path, kind, name: String(name), arguments: null });
    if (step.kind !== "model" || step.hooked) return body();
    const error = {
      name: "ReplayError",
      code: "step_missing",
      message: `The first run made no model call at ${scope.path}.`,
    };
    return playModel(replies.get(scope.path) ?? { ...step, key: scope.path, error }, scope, body);
  };
}

function decideByDefault(wait: Wait): Decision {
  if (wait.kind === "client") return "null";
  if (wait.kind !== "question") return wait.kind === "approval";
  if (wait.options?.[0] !== undefined) return wait.options[0];
  throw new ConfigError(
    "invalid_option",
    `The run asks "${excerpt(wait.question)}". Give crashTest a \`decide\` function.`,
  );
}

function wasReported(records: readonly RunRecord[], crashedAt: number): boolean {
  const open = new Set<string>();
  for (const record of records) {
    const isBeforeCrash = record.seq <= crashedAt;
    if (record.type === "step_start") {
      if (isBeforeCrash) open.add(record.key);
      else open.delete(record.key);
    }
    if (record.type === "step_end" && isBeforeCrash && record.status !== "interrupted") open.delete(record.key);
  }
  return open.size > 0 && crashedAt !== Infinity;
}

const REMEDY = 'Put the effect in a step of its own: await context.step("name", () => …).';

function show(value: unknown): string {
  return excerpt(JSON.stringify(value) ?? "nothing");
}

function times({ effects }: Trial, effect: unknown): number {
  return effects.filter((each) => sameJson(each, effect)).length;
}

function repeatedEffect(first: Trial, again: Trial, cause: "crash" | "pause"): Omit<CrashProblem, "point"> | undefined {
  const extra = again.effects.find((effect) => times(again, effect) > Math.max(1, times(first, effect)));
  if (extra === undefined && again.effects.length <= first.effects.length) return undefined;
  const what =
    extra === undefined
      ? `There were ${again.effects.length} effects, and ${first.effects.length}`
      : `${show(extra)} happened ${times(again, extra)} times, and ${times(first, extra)}`;
  return { kind: "repeated_effect", detail: `${what} without a ${cause}. ${REMEDY}` };
}

function compare(first: Trial, again: Trial): Omit<CrashProblem, "point"> | undefined {
  const repeated = repeatedEffect(first, again, "crash");
  if (repeated) return repeated;
  const isStuck = again.outcome.status === "failed" && errorCode(again.outcome.error) === "step_interrupted";
  if (again.wasReported && !isStuck) return undefined;

  const ending = ({ outcome }: Trial): unknown =>
    outcome.status === "done" ? outcome.answer : outcome.status === "stopped" ? outcome.reason : outcome.status;
  if (again.outcome.status !== first.outcome.status) {
    return {
      kind: "did_not_finish",
      detail: again.outcome.status === "failed" ? errorMessage(again.outcome.error) : show(ending(again)),
    };
  }
  if (!sameJson(ending(first), ending(again))) {
    return {
      kind: "ended_differently",
      detail: `It ended with ${show(ending(again))}, and not ${show(ending(first))}.`,
    };
  }
  const lost = first.effects.find((effect) => times(again, effect) < times(first, effect));
  return lost === undefined ? undefined : { kind: "ended_differently", detail: `${show(lost)} did not happen.` };
}
