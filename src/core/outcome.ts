import type { Json, JsonObject } from "../util/json.ts";
import type { Usage } from "./usage.ts";

/** What a run and everything nested in it has used. */
export interface RunUsage extends Usage {
  readonly modelCalls: number;
  /** Absent when no model that was called has prices. */
  readonly costUsd?: number;
  /** `costUsd` leaves out the models that have no prices. */
  readonly isCostPartial?: true;
}

export type StopReason =
  | "cancelled"
  | "max_iterations"
  | "max_steps"
  | "max_model_calls"
  | "max_tokens"
  | "max_cost"
  | "max_time"
  | "quota"
  | "goal_not_met"
  | "length"
  | "content_filter"
  | "input_refused";

export type WaitRequest =
  /** May this call run? */
  | { readonly kind: "approval"; readonly name: string; readonly arguments: Json }
  /** A crash interrupted this step, which may have taken effect. May it run again? */
  | { readonly kind: "rerun"; readonly name: string; readonly arguments: Json }
  | { readonly kind: "question"; readonly question: string; readonly options?: readonly string[] }
  /** A call of a tool that runs on the client. Its decision is the result, as JSON or text, or else a refusal with a reason. */
  | { readonly kind: "client"; readonly name: string; readonly arguments: Json }
  /** `context.sleep`. `name` is its key, and the wait's `deadline` is when the run can go on. */
  | { readonly kind: "timer"; readonly name: string; readonly arguments: null }
  /** `context.receive`. `name` is the channel. */
  | { readonly kind: "signal"; readonly name: string; readonly arguments: null };

/** Something that a run needs from a person, a clock or another program. `deadline` is in milliseconds since 1970. */
export type Wait = WaitRequest & { readonly id: string; readonly deadline?: number };

/**
 * A yes or no for an approval or a rerun; text for a question. An approval's `arguments` replace the model's, and `by`
 * names who has given it, for the record.
 */
export type Decision =
  | boolean
  | { readonly approved: boolean; readonly reason?: string; readonly arguments?: JsonObject; readonly by?: string }
  | string;

/** How a run ended. Switch on `status`: only a run that is `done` has an answer. */
export type Outcome<Answer> = { readonly runId: string; readonly usage: RunUsage } & (
  | { readonly status: "done"; readonly answer: Answer }
  /** `reply` is what an agent said to a message that came while it was waiting, and `error` is why it could not say anything. */
  | { readonly status: "paused"; readonly waits: readonly Wait[]; readonly reply?: string; readonly error?: Error }
  /** For `input_refused`, `detail` is the reason that the check gave. */
  | { readonly status: "stopped"; readonly reason: StopReason; readonly detail?: string }
  | { readonly status: "failed"; readonly error: Error }
);

/** Whether it is a person who ends this wait, by a decision. */
export function needsPerson({ kind }: WaitRequest): boolean {
  return kind !== "timer" && kind !== "signal";
}

/** Whether its decision is text, and not a yes or a no. */
export function takesText({ kind }: WaitRequest): boolean {
  return kind === "question" || kind === "client";
}

/** Whether somebody has to be told of it. The page that is to run a tool learns of that from its stream. */
export function needsNotice(wait: WaitRequest): boolean {
  return needsPerson(wait) && wait.kind !== "client";
}
