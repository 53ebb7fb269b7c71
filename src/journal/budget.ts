import { checkKeys, checkLimit } from "../core/options.ts";
import type { RunUsage, StopReason } from "../core/outcome.ts";

/** Limits that a run shares with every agent that it calls. */
export interface BudgetLimits {
  readonly maxModelCalls?: number;
  /** Input and output together, over all calls. */
  readonly maxTokens?: number;
  /** The same, less the input that was read from a cache, which costs a fraction of the rest. */
  readonly maxUncachedTokens?: number;
  /** Needs the prices of every model that is called. */
  readonly maxCostUsd?: number;
  /** Pauses and downtime do not count. */
  readonly maxTimeMs?: number;
}

const LIMITS = ["maxModelCalls", "maxTokens", "maxUncachedTokens", "maxCostUsd", "maxTimeMs"];

export const NO_USAGE: RunUsage = { inputTokens: 0, outputTokens: 0, cachedTokens: 0, totalTokens: 0, modelCalls: 0 };

export function addUsage(a: RunUsage, b: RunUsage): RunUsage {
  let sum: RunUsage = {
    inputTokens: a.inputTokens + b.inputTokens,
    outputTokens: a.outputTokens + b.outputTokens,
    cachedTokens: a.cachedTokens + b.cachedTokens,
    totalTokens: a.totalTokens + b.totalTokens,
    modelCalls: a.modelCalls + b.modelCalls,
  };
  const cacheWriteTokens = (a.cacheWriteTokens ?? 0) + (b.cacheWriteTokens ?? 0);
  if (cacheWriteTokens > 0) sum = { ...sum, cacheWriteTokens };
  if (a.costUsd === undefined && b.costUsd === undefined) return sum;
  const priced = { ...sum, costUsd: (a.costUsd ?? 0) + (b.costUsd ?? 0) };
  return hasUnpricedTokens(a) || hasUnpricedTokens(b) ? { ...priced, isCostPartial: true } : priced;
}

export function hasUnpricedTokens({ isCostPartial, costUsd, totalTokens }: RunUsage): boolean {
  return isCostPartial === true || (costUsd === undefined && totalTokens > 0);
}

export function checkLimits(limits: BudgetLimits, what = "budget"): void {
  checkKeys(`A ${what}`, limits, LIMITS);
  for (const [name, value] of Object.entries(limits)) checkLimit(`${what}.${name}`, value, 0);
}

/** The limit that forbids another model call. */
export function limitReached(limits: BudgetLimits, usage: RunUsage): StopReason | undefined {
  const { maxModelCalls = Infinity, maxCostUsd = Infinity } = limits;
  const { maxTokens = Infinity, maxUncachedTokens = Infinity } = limits;
  const { modelCalls, totalTokens, cachedTokens, costUsd = 0 } = usage;
  if (modelCalls >= maxModelCalls) return "max_model_calls";
  if (totalTokens >= maxTokens || totalTokens - cachedTokens >= maxUncachedTokens) return "max_tokens";
  return costUsd >= maxCostUsd ? "max_cost" : undefined;
}

/** JSON has no Infinity, so where a limit has to travel as JSON, this stands for none. */
export const NO_LIMIT = Number.MAX_SAFE_INTEGER;

/** The limits to store: those that are given now, and the stored ones that they do not replace. */
export function mergeLimits(stored: BudgetLimits = {}, given: Budget | BudgetLimits = {}): BudgetLimits | undefined {
  const changes = Object.entries(given instanceof Budget ? given.limits : given).filter(
    ([, limit]) => limit !== undefined,
  );
  const merged = Object.entries({ ...stored, ...Object.fromEntries(changes) });
  return merged.length > 0 ? Object.fromEntries(merged.filter(([, limit]) => limit < NO_LIMIT)) : undefined;
}

/** The stored limits that `given` says nothing about. */
export function remainingLimits(stored: BudgetLimits = {}, given: Budget | BudgetLimits = {}): BudgetLimits {
  const limits = given instanceof Budget ? given.limits : given;
  return Object.fromEntries(Object.entries(stored).filter(([name]) => Reflect.get(limits, name) === undefined));
}

/**
 * Limits that several runs share. For one run, pass the limits themselves as `budget`.
 *
 * @example
 * const budget = new Budget({ maxCostUsd: 5 });
 * await Promise.all(tickets.map((ticket) => triage().run(ticket, { budget })));
 */
export class Budget {
  readonly limits: BudgetLimits;
  #usage = NO_USAGE;
  #running = 0;
  #since = 0;
  #elapsedMs = 0;
  /** The stored runs whose earlier spend is already counted. */
  readonly #known = new Set<string>();

  constructor(limits: BudgetLimits) {
    checkLimits(limits);
    this.limits = limits;
  }

  get usage(): RunUsage {
    return this.#usage;
  }

  /** The time during which at least one of its runs was going. */
  get elapsedMs(): number {
    return this.#elapsedMs + (this.#running > 0 ? performance.now() - this.#since : 0);
  }

  /** @internal */
  enter(earlier?: Earlier): void {
    if (this.#running++ === 0) this.#since = performance.now();
    if (!earlier || this.#known.has(earlier.id)) return;
    this.#known.add(earlier.id);
    this.charge(earlier.usage);
    this.#elapsedMs += earlier.elapsedMs;
  }

  /** @internal */
  leave(): void {
    this.#elapsedMs = this.#running === 1 ? this.elapsedMs : this.#elapsedMs;
    this.#running--;
  }

  /** @internal */
  charge(usage: RunUsage): void {
    this.#usage = addUsage(this.#usage, usage);
  }
}

/** What a stored run used before this process took it up. */
export interface Earlier {
  readonly id: string;
  readonly usage: RunUsage;
  readonly elapsedMs: number;
}

/** Counts what one run uses, and passes it on to the runs around it. */
export class Meter {
  usage: RunUsage;
  readonly budget: Budget | undefined;
  /** This meter and those around it, outermost first. */
  readonly chain: readonly Meter[];

  constructor(parent: Meter | undefined, budget: Budget | BudgetLimits | undefined, earlier?: Earlier) {
    const outer = parent?.chain ?? [];
    this.chain = [...outer, this];
    this.usage = earlier?.usage ?? NO_USAGE;
    if (!budget || outer.some((meter) => meter.budget === budget)) return;
    this.budget = budget instanceof Budget ? budget : new Budget(budget);
    this.budget.enter(earlier);
  }

  charge(usage: RunUsage): void {
    for (const meter of this.chain) {
      meter.usage = addUsage(meter.usage, usage);
      meter.budget?.charge(usage);
    }
  }

  limits(limit: keyof BudgetLimits): boolean {
    return this.chain.some((meter) => (meter.budget?.limits[limit] ?? NO_LIMIT) < NO_LIMIT);
  }
}
