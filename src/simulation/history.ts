/** A history is a list of what users, staff and bad luck do. It is made from a seed, and any part of it is one too. */
import type { Quota } from "../index.ts";
import { seededRandom } from "../testing/internal.ts";

/** How often each comes, beside the others. */
const WEIGHTS = {
  send: 10,
  resend: 2,
  stop: 3,
  regenerate: 3,
  edit: 1.5,
  delete: 1,
  snoop: 1,
  approve: 5,
  editCall: 1,
  deny: 1.5,
  cancel: 1.5,
  resume: 1,
  fork: 1.5,
  erase: 1,
  death: 4,
  unknownWrite: 1.5,
  slowness: 0.7,
  freeze: 0.7,
  deploy: 1,
  modelDown: 1.5,
  modelCutOff: 1,
  storeDown: 1,
  timePasses: 1.5,
};

/** Most faults lie where two things come close together. */
const GAPS_MS = [0, 0, 3, 20, 100, 400, 1000, 2500];
const ACTIONS = { least: 4, most: 16 };

export type ActionKind = keyof typeof WEIGHTS;

export interface Action {
  readonly kind: ActionKind;
  /** Since the action before it. */
  readonly afterMs: number;
  /** Its choices come from this, so that they stay the same when other actions are left out. */
  readonly seed: number;
}

export interface History {
  readonly seed: number;
  readonly servers: number;
  readonly owners: number;
  readonly usesTemporal: boolean;
  readonly hasTenants: boolean;
  /** The servers have a daily schedule, and tell of waits. */
  readonly hasBackground: boolean;
  readonly quota: Quota | undefined;
  readonly actions: readonly Action[];
}

/** Numbers and choices that are the same for the same seed. */
export class Dice {
  readonly random: () => number;

  constructor(seed: number) {
    // Neighbouring seeds must not give sequences that are only shifted.
    this.random = seededRandom(Math.floor(seededRandom(seed)() * 2 ** 32));
  }

  /** Both ends can come. */
  between(least: number, most: number): number {
    return least + Math.floor(this.random() * (most - least + 1));
  }

  chance(probability: number): boolean {
    return this.random() < probability;
  }

  pick<T>(items: readonly [T, ...T[]]): T;
  pick<T>(items: readonly T[]): T | undefined;
  pick<T>(items: readonly T[]): T | undefined {
    return items[this.between(0, items.length - 1)];
  }

  /** The last one every other time. */
  pickRecent<T>(items: readonly T[]): T | undefined {
    return this.chance(0.5) ? items.at(-1) : this.pick(items);
  }
}

/** Each history has only some kinds of action, so that those meet each other more often. */
export function historyFrom(seed: number): History {
  const dice = new Dice(seed);
  // These are the keys of the object above.
  const all = Object.keys(WEIGHTS) as ActionKind[];
  const kinds = all.filter((kind) => kind === "send" || dice.chance(kind === "approve" ? 0.8 : 0.4));
  const lots = kinds.flatMap((kind) => Array<ActionKind>(Math.round(WEIGHTS[kind] * 10)).fill(kind));
  const actions = Array.from({ length: dice.between(ACTIONS.least, ACTIONS.most) }, (_, index) => ({
    kind: index === 0 && dice.chance(0.8) ? "send" : dice.pick(lots)!,
    afterMs: dice.pick(GAPS_MS)!,
    seed: dice.between(0, 2 ** 30),
  }));
  const hasTenants = dice.chance(0.4);
  const of = hasTenants && dice.chance(0.5) ? "tenant" : "owner";
  return {
    seed,
    hasTenants,
    hasBackground: dice.chance(0.2),
    quota: dice.chance(0.15) ? { of, per: "day", maxModelCalls: dice.between(1, 6) } : undefined,
    servers: dice.between(1, 3),
    owners: dice.pick([1, 1, 2, 3]),
    usesTemporal: dice.chance(0.2),
    actions,
  };
}

/** Histories that are a little simpler than this one, the simplest first. */
export function* simplerThan(history: History): Generator<History> {
  const { actions } = history;
  for (let size = Math.ceil(actions.length / 2); size >= 1; size = Math.floor(size / 2)) {
    for (let at = Math.floor((actions.length - 1) / size) * size; at >= 0; at -= size) {
      const rest = actions.toSpliced(at, size);
      yield { ...history, actions: rest };
      // What follows may have to come at the same time as before.
      const gapMs = actions.slice(at, at + size).reduce((sum, { afterMs }) => sum + afterMs, 0);
      const next = rest[at];
      if (next && gapMs > 0) yield { ...history, actions: rest.with(at, { ...next, afterMs: next.afterMs + gapMs }) };
    }
  }
  if (history.usesTemporal) yield { ...history, usesTemporal: false };
  if (history.hasBackground) yield { ...history, hasBackground: false };
  if (history.quota) yield { ...history, quota: undefined };
  if (history.hasTenants && history.quota?.of !== "tenant") yield { ...history, hasTenants: false };
  if (history.owners > 1) yield { ...history, owners: 1 };
  for (let servers = 1; servers < history.servers; servers++) yield { ...history, servers };
}
