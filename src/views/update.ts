/** What a run's owner may see of it. Every protocol is a translation of these. */
import { describeStop } from "../core/errors.ts";
import type { Json } from "../util/json.ts";
import type { ContentPart, SourcePart } from "../core/message.ts";
import type { Decision, RunUsage, StopReason, Wait } from "../core/outcome.ts";
import { NO_USAGE } from "../journal/budget.ts";

/** A call of the outermost agent, or one at any depth that has asked for approval. */
export interface ShownCall {
  /** Its place in the run. */
  readonly key: string;
  /** The model's id for it, or its key if that is missing or not unique in the run. */
  readonly id: string;
  readonly name: string;
  readonly input: Json;
}

export interface OpenWait {
  /** It names the run too, so an answer to an earlier run is never taken for one to this. */
  readonly token: string;
  readonly wait: Wait;
  /** What an approval is for. */
  readonly call?: ShownCall;
  /** What the client is to run. */
  readonly clientCall?: ShownCall;
}

/** The run's prompt, or a message that has steered it. What follows is the reply to it. */
export interface MessageUpdate {
  readonly type: "message";
  /** The id of the run that the message began, or would have begun. */
  readonly id: string;
  readonly role: "user" | "assistant";
  readonly content: readonly ContentPart[];
  /** The reason of a check that kept it from the model. What follows is then still the reply to the one before. */
  readonly refused?: string;
}

export interface EndUpdate {
  readonly type: "end";
  readonly runId: string;
  /** `steered`: the run goes on in another reply, which is to a later message or is a late one. */
  readonly status: "done" | "paused" | "stopped" | "failed" | "steered";
  readonly answer?: Json;
  readonly reason?: StopReason;
  /** Why there is no answer, in words that a client may see. A paused run has one if its last turn failed. */
  readonly problem?: string;
  readonly waits: readonly OpenWait[];
  readonly usage: RunUsage;
}

export type UpdateBody =
  | MessageUpdate
  /** The run speaks again, after others have had its chat. What follows is a reply of its own, with this id. */
  | { readonly type: "late"; readonly id: string }
  /** The model is asked. */
  | { readonly type: "turn" }
  | { readonly type: "text" | "reasoning"; readonly text: string }
  /** This turn's text and reasoning so far no longer count: the call was cut off, or its answer was refused. */
  | { readonly type: "retract" }
  | Omit<SourcePart, "providerData">
  | { readonly type: "call"; readonly call: ShownCall }
  | {
      readonly type: "result";
      readonly call: ShownCall;
      readonly status: "ok" | "error" | "denied";
      readonly output: Json;
    }
  /** The run has paused, with these waits that it had not shown before. */
  | { readonly type: "waits"; readonly waits: readonly OpenWait[] }
  /** With no decision, its time has come, or its signal. */
  | ({ readonly type: "wait_end"; readonly decision?: Decision } & OpenWait)
  | { readonly type: "progress"; readonly name: string; readonly data: Json }
  | EndUpdate;

/** `seq` is that of the last record that had been read. */
export type Update = UpdateBody & { readonly seq: number };

/** What decides how much a client is told. */
export interface Disclosure {
  readonly sendReasoning: boolean;
  readonly onError: ((error: Error) => string) | undefined;
}

export function waitToken(runId: string, waitId: string): string {
  return `${runId}/${waitId}`;
}

/** The id of the reply that follows this update, if that is another than the one before. */
export function replyBegunBy(update: Update): string | undefined {
  const begins = update.type === "late" || (update.type === "message" && update.refused === undefined);
  return begins ? update.id : undefined;
}

/** The end of a reply whose run has gone on to another, which begins at `seq`. */
export function steered(runId: string, seq: number, usage = NO_USAGE): Update {
  return { type: "end", runId, status: "steered", waits: [], usage, seq };
}

export function stopped(runId: string, reason: StopReason, problem = describeStop(reason)): Update {
  return { type: "end", runId, status: "stopped", reason, problem, waits: [], usage: NO_USAGE, seq: 0 };
}
