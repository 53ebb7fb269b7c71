import {
  type Budget,
  type BudgetLimits,
  type ChatProvider,
  ConfigError,
  type Context,
  type Message,
  type Store,
} from "../index.ts";
import { checkKeys, checkLimit, checkName } from "../core/internal.ts";
import { isRecord } from "../util/index.ts";
import type { Case } from "./case.ts";
import type { Trial } from "./report.ts";
import type { Scorer } from "./scorer.ts";

/** An agent, a team or a graph. */
export interface Evaluable<Answer> {
  run(input: never, options: never): Promise<Answer>;
}

/** Pass it as the last argument of each run, which makes that run a part of the trial. */
export interface TrialOptions<Deps = unknown> extends Context<Deps> {
  /** The conversation before this message, if there is one. */
  readonly history?: readonly Message[];
}

/** What `evaluate` runs, on which cases, and how the answers are scored. */
export interface EvalOptions<
  Input = unknown,
  Expected = unknown,
  Answer = unknown,
  Name extends string = string,
  Deps = unknown,
> {
  /** @default "eval" */
  readonly name?: string;
  readonly agent?: Evaluable<Answer>;
  /** In place of `agent`. It gives the answer, which must be JSON. */
  readonly run?: (input: Input, options: TrialOptions<Deps>) => Answer | Promise<Answer>;
  /** A list, or the path of a file of JSON Lines, YAML or CSV. */
  readonly cases: readonly Case<Input, Expected>[] | string;
  readonly scorers: { readonly [name in Name]: Scorer<NoInfer<Input>, NoInfer<Expected>, NoInfer<Answer>> };
  /** Trials of each case. @default 1 */
  readonly repeat?: number;
  /** Trials at once. @default 4 */
  readonly concurrency?: number;
  /** For the whole eval: its trials, its judges, and what an earlier run of it has spent. */
  readonly budget?: BudgetLimits | Budget;
  readonly store?: Store;
  /** The same store and id again continue the eval. @default its name */
  readonly id?: string;
  /** Your own label for the agent. With it, stored trials are reused for as long as it stays the same. */
  readonly version?: string;
  /** Runs every trial anew, though the stored ones would do. */
  readonly fresh?: boolean;
  readonly deps?: Deps;
  /** Plays the `user` of the cases that have one. `maxTurns` (10) is the most messages that they send. */
  readonly user?: { readonly provider: ChatProvider; readonly maxTurns?: number };
  readonly signal?: AbortSignal;
  /** Is told of each trial once it is scored. */
  readonly onTrial?: (trial: Trial, progress: { readonly done: number; readonly total: number }) => void;
}

const OPTIONS =
  "name agent run cases scorers repeat concurrency budget store id version fresh deps user signal onTrial";
const MAX_REPEAT = 1000;

export function checkEvalOptions(options: EvalOptions): void {
  const refuse = (what: string): ConfigError => new ConfigError("invalid_option", `evaluate needs ${what}.`);
  checkKeys("evaluate", options, OPTIONS.split(" "));
  const { agent, run, scorers, repeat = 1, concurrency, store, user } = options ?? {};
  if (agent ? run !== undefined || typeof agent.run !== "function" : typeof run !== "function") {
    throw refuse("either an `agent`, or a function `run(input, options)`");
  }
  const all = isRecord(scorers) ? Object.values(scorers) : [];
  if (all.length === 0 || !all.every((scorer) => typeof scorer === "function")) {
    throw refuse("`scorers`: functions by name, such as { exact: equals() }");
  }
  if (!Number.isInteger(repeat) || repeat < 1 || repeat > MAX_REPEAT)
    throw refuse(`a \`repeat\` from 1 to ${MAX_REPEAT}`);
  checkLimit("concurrency", concurrency);
  for (const field of ["name", "id", "version"] as const)
    if (options[field] !== undefined) checkName(field, options[field]);
  if (store && typeof store.getRun !== "function") throw refuse("an open `store`. Await the function that opens it");
  if (user && typeof user.provider?.chat !== "function") throw refuse("a `provider` in `user`");
  checkLimit("user.maxTurns", user?.maxTurns);
}
