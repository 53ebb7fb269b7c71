import type { DepsFor, Outcome, RunEvent, Store } from "../../index.ts";

/** An agent, a team, a graph or a pipeline. */
export interface Runnable {
  start(input: never, options: never): { readonly outcome: Promise<Outcome<unknown>> };
  resume(runId: string, options: never): Promise<unknown>;
}

/** What a worker runs, and with what. */
export interface WorkerSetup {
  readonly store: Store;
  readonly programs: Readonly<Record<string, Runnable>>;
  readonly deps?: unknown;
  /** Gives the deps of one owner's runs, in place of `deps`. */
  readonly depsFor?: DepsFor;
  readonly onEvent?: (event: RunEvent) => void;
}
