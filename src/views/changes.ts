/** What the fold makes of a run's records. */
import type { Json } from "../util/json.ts";
import type { AssistantMessage, ContentPart, Message, ToolCall, ToolMessage } from "../core/message.ts";
import type { Decision, Wait } from "../core/outcome.ts";
import type { CallFacts } from "../journal/entry.ts";
import type { RecordedError } from "../journal/records.ts";

/** A model call with its tools, of the outermost agent or of one inside it. */
export interface Turn {
  readonly key: string;
  /** The key of the nested run that it belongs to, or "" for the outermost agent. */
  readonly agent: string;
  /** A reply that is only `replied` may still be checked. One that is `accepted` stands. */
  status: "asking" | "failed" | "replied" | "checking" | "accepted" | "refused";
  /** The number of the record with which the model was last asked. */
  askedAt: number;
  /** The messages of its request that no step had returned, such as the prompt. */
  given: readonly Message[];
  /** The specs of its request's tools, if they were new to the run. */
  readonly tools: readonly Readonly<Record<string, unknown>>[];
  /** Its reply's text counts for nothing until a check has passed it. */
  readonly isChecked: boolean;
  /** Its calls have gone on without their text, which a check has refused. */
  isWithheld?: true;
  reply?: { readonly key: string; readonly message: AssistantMessage; readonly at: number };
  error?: RecordedError;
}

export interface Call {
  /** Its place in the run. */
  readonly key: string;
  /** The model's id for it, or its key if that is missing or not unique in the run. */
  readonly id: string;
  /** As the model made it. A step that asks to be run again was made by no model. */
  readonly made?: ToolCall;
  /** What runs, or would run: a hook or a person may have changed the model's call. */
  name: string;
  input: Json;
  /** `paused` is inside the tool, and `running` may also be a call whose process has died. */
  status: "new" | "running" | "paused" | "interrupted" | "finished" | "failed" | "denied" | "withdrawn";
  /** A tool that can act has been entered for it. */
  hasBegun: boolean;
  /** It has taken steps of its own. */
  hasSteps: boolean;
  result?: ToolMessage;
  facts?: CallFacts;
  /** Why a person denied it. */
  reason?: string;
}

export interface FoldedWait {
  readonly wait: Wait;
  readonly askedAt: number;
  /** What an approval is for. */
  call?: Call;
  isOpen: boolean;
  decision?: Decision;
  by?: string;
}

/** What somebody has said to the run: its prompt, or a message that it took from the mailbox. */
export interface Said {
  readonly type: "message";
  /** The id of the run that the message began, or would have begun. */
  readonly id: string;
  readonly at: number;
  readonly role: "user" | "assistant";
  readonly content: readonly ContentPart[];
  /** The reason of a check that kept it from the model. */
  readonly refused?: string;
}

/** What the outermost agent's conversation gains from one record. Each has its own copy of a call as it then was. */
export type ChangeBody =
  | Said
  /** The run speaks again after it had stepped aside. What follows is a reply of its own, with this id. */
  | { readonly type: "late"; readonly id: string; readonly at: number }
  | { readonly type: "turn"; readonly key: string }
  /** The text of this turn stands, unless a `retract` follows one that `isCut`. */
  | {
      readonly type: "reply";
      readonly turn: string;
      readonly at: number;
      readonly content: readonly ContentPart[];
      readonly isCut?: true;
    }
  /** This turn's text so far no longer counts: the call was cut off, or its answer was refused. */
  | { readonly type: "retract" }
  | { readonly type: "call"; readonly call: Readonly<Call> }
  | { readonly type: "result"; readonly call: Readonly<Call> }
  /** The run has paused, with these waits that it had not paused on before. */
  | { readonly type: "waits"; readonly waits: readonly Readonly<FoldedWait>[] }
  | { readonly type: "wait_end"; readonly ended: Readonly<FoldedWait> }
  | { readonly type: "progress"; readonly name: string; readonly data: Json };

/** `seq` is that of its record. */
export type Change = ChangeBody & { readonly seq: number };

export function hasEnded({ status }: Pick<Call, "status">): boolean {
  return status === "finished" || status === "failed" || status === "denied" || status === "withdrawn";
}

/** A tool that waits is entered again from its first line, so before its wait only its steps can have acted. */
export function mayHaveActed({ status, hasBegun, hasSteps }: Call): boolean {
  const wasOnlyWaiting = (status === "paused" || status === "withdrawn") && !hasSteps;
  return hasBegun && !wasOnlyWaiting;
}
