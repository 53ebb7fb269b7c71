import type { Json } from "./json.ts";
import type { Usage } from "./usage.ts";

/** What a run and everything nested in it has used. */
export interface RunUsage extends Usage {
  readonly modelCalls: number;
  /** Absent when no model that was called has prices. */
  readonly costUsd?: number;
}

export type StopReason =
  | "cancelled"
  | "max_iterations"
  | "max_steps"
  | "max_model_calls"
  | "max_tokens"
  | "max_cost"
  | "max_time"
  | "goal_not_met"
  | "length"
  | "content_filter";

export type WaitRequest =
  /** May this call run? */
  | { readonly kind: "approval"; readonly name: string; readonly arguments: Json }
  /** A crash interrupted this step, which may have taken effect. May it run again? */
  | { readonly kind: "rerun"; readonly name: string; readonly arguments: Json }
  | { readonly kind: "question"; readonly question: string; readonly options?: readonly string[] };

/** Something that a run needs from a person. `deadline` is in milliseconds since 1970. */
export type Wait = WaitRequest & { readonly id: string; readonly deadline?: number };

/** A yes or no for an approval or a rerun; text for a question. */
export type Decision = boolean | { readonly approved: boolean; readonly reason?: string } | string;

export type Outcome<Answer> = { readonly runId: string; readonly usage: RunUsage } & (
  | { readonly status: "done"; readonly answer: Answer }
  | { readonly status: "paused"; readonly waits: readonly Wait[] }
  | { readonly status: "stopped"; readonly reason: StopReason }
  | { readonly status: "failed"; readonly error: Error }
);
