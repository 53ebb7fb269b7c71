// Temporal stores all that is in this file, and replays it into later versions of the workflow.
import type { BudgetLimits } from "../../index.ts";

export const WORKFLOW = "agentliteRun";
/** The signal that says that the store has news of the run. */
export const WAKE = "wake";

/** All that Temporal is told of a run. Its input, its transcript and its answer are in the store. */
export interface Order {
  readonly runId: string;
  readonly program: string;
  /** Only in the orders from before store format 3, whose runs may have no stored limits. */
  readonly budget?: BudgetLimits;
  readonly takeoverMs: number;
}

export type Driven =
  | { readonly status: "done" }
  /** `wakeAt` is the earliest deadline of its waits. */
  | { readonly status: "paused"; readonly wakeAt?: number }
  | { readonly status: "stopped" | "failed"; readonly code: string; readonly message: string };

export interface Activities {
  agentliteDrive(this: void, order: Order): Promise<Driven>;
  /** Cancels the run of a workflow that has been cancelled in Temporal itself. */
  agentliteAbandon(this: void, order: Order): Promise<void>;
}
