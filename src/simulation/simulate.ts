import type { Store } from "../index.ts";
import { compileSchema } from "../core/internal.ts";
import { loadMcpHttp } from "../server/internal.ts";
import { type History, historyFrom, simplerThan } from "./history.ts";
import type { Rule } from "./ledger.ts";
import { checkOptions, type SimulationOptions } from "./options.ts";
import { play, type Played } from "./play.ts";
import { withSimulatedGlobals } from "./simulated-globals.ts";
import { Actor, Timeline } from "./timeline.ts";
import { Reach } from "./reach.ts";

/** Each try at a simpler history is a whole play. */
const MAX_SHRINKING_PLAYS = 400;

export interface SimulationProblem {
  readonly rule: Rule;
  /** With this `seed` and one history, it is found again. */
  readonly seed: number;
  /** The shortest history that was found to break the rule, one event on a line, and last what is wrong. */
  readonly story: string;
  /** Whether it went the same way when it was played again. If not, a tool or a script is not deterministic. */
  readonly isRepeatable: boolean;
  /** Writes the runs of that history into an empty store, where the studio can show them. */
  readonly saveTo: (store: Store) => Promise<void>;
}

export interface SimulationReport {
  /** How many were played. It ends with the first that has a problem. */
  readonly histories: number;
  readonly problems: readonly SimulationProblem[];
  /** If no problem was found: what the histories could not try, such as a tool that never succeeded. */
  readonly warnings: readonly string[];
}

/**
 * Serves your agents in simulated processes, to simulated users and staff, under faults, and checks that nothing is done
 * twice, lost or leaked. It calls no real model. Your tools really run, with the `world` as their `deps`.
 *
 * @example
 * const { problems } = await simulate({ world: createShop, agents: () => ({ support: createAgent() }) });
 */
export async function simulate<World = undefined>(given: SimulationOptions<World>): Promise<SimulationReport> {
  checkOptions(given);
  // Its functions are only ever given the world that it has made.
  const options = given as SimulationOptions;
  const { seed: first = 1, histories = 200, onProgress, signal } = options;
  const reach = new Reach();
  await loadLazyParts();
  return withSimulatedGlobals(async () => {
    for (let count = 1; count <= histories; count++) {
      signal?.throwIfAborted();
      const played = await play(historyFrom(first + count - 1), options);
      reach.add(played);
      onProgress?.(count);
      if (played.problem) return { histories: count, problems: [await reportOn(played, options)], warnings: [] };
    }
    return { histories, problems: [], warnings: reach.warnings(options) };
  });
}

/** Loading takes real time, during which the simulated clock would run on. */
async function loadLazyParts(): Promise<void> {
  await loadMcpHttp();
  await compileSchema({ type: "object", properties: { id: { type: "string" } } }, "A schema").check({});
}

async function reportOn(found: Played, options: SimulationOptions): Promise<SimulationProblem> {
  const isRepeatable = (await play(found.history, options)).fingerprint() === found.fingerprint();
  const { history, story, problem, writes } = await shrink(found, options);
  const setting = settingOf(history);
  return {
    rule: problem!.rule,
    seed: history.seed,
    story: [...setting, ...story, problem!.detail].join("\n"),
    isRepeatable,
    saveTo: (store) => withSimulatedGlobals(() => writeAgain(writes, store)),
  };
}

function settingOf({ usesTemporal, hasTenants, hasBackground, quota }: History): string[] {
  return [
    usesTemporal && "The runs are on Temporal.",
    hasTenants && "Ann and Bob are in one tenant. Cy is in another, under the same name as Ann, and Sam is its admin.",
    hasBackground && "The server has a schedule, which sends a message for Ann after two seconds, and then each day.",
    quota && `Each ${quota.of} may make ${quota.maxModelCalls} model calls a day.`,
  ].filter((line) => typeof line === "string");
}

async function shrink(found: Played, options: SimulationOptions): Promise<Played> {
  let simplest = found;
  let candidates = simplerThan(simplest.history);
  for (let plays = 0; plays < MAX_SHRINKING_PLAYS && !options.signal?.aborted; plays++) {
    const { value: history, done } = candidates.next();
    if (done) break;
    const played = await play(history, options);
    if (played.problem?.rule !== found.problem?.rule) continue;
    simplest = played;
    candidates = simplerThan(history);
  }
  return simplest;
}

/** Each write is made at its simulated time. */
async function writeAgain(writes: Played["writes"], store: Store): Promise<void> {
  const { backend } = store;
  const actor = new Actor(new Timeline(() => 0), "writer");
  for (const { method, values, at } of writes) {
    actor.timeline.now = at;
    const write = (): unknown => Reflect.apply(Reflect.get(backend, method), backend, values);
    // A database server has its own clock, and its driver needs real timers.
    await (backend.file === undefined ? write() : actor.run(write));
  }
}
