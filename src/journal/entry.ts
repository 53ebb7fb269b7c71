import type { ToolSpec } from "../core/provider.ts";
import type { Json, JsonObject } from "../util/json.ts";
import type { Message } from "../core/message.ts";
import type { Decision, RunUsage, StopReason, Wait } from "../core/outcome.ts";
import type { ModelSettings } from "../core/settings.ts";
import type { RedactionRule } from "../core/redaction.ts";
import type { BudgetLimits } from "./budget.ts";
import type { Maskable } from "./masking.ts";
import type { Quota } from "./quota.ts";
import type { StoredError } from "./stored-error.ts";

// Everything in this file is stored. A change needs a new format version and a migration: see docs/store-format.md.

export type StepKind = "step" | "model" | "tool" | "node";

export type Rating = "good" | "bad";

/** The first `length` messages (or all) of the transcript in entry `seq` of a run. */
export interface HistoryRef {
  readonly runId: string;
  readonly seq: number;
  readonly length?: number;
}

/** A conversation without copies: a string is the key of the step that returned the message. */
export interface Transcript {
  /** Whether `items` follow the history that the run started from, or replace it. */
  readonly continues: boolean;
  readonly items: readonly (string | Message)[];
  /** The agent that a handoff has left in charge. */
  readonly agent?: string;
  /** The keys of the calls that it shows as waiting, and whose results are still to come. */
  readonly waiting?: readonly string[];
  /** The calls that may have acted, and that a rewind has dropped. Each run passes them on until one has replied. */
  readonly kept?: readonly KeptCall[];
}

/** A call that may have acted, and whose own turn is no longer in the conversation. */
export interface KeptCall {
  readonly id: string;
  readonly name: string;
  /** As the model wrote them, and as a person has changed them. */
  readonly arguments: Json;
  readonly edited?: JsonObject;
  /** Its result, or what is known of it, as the model is told. */
  readonly result: string;
  readonly isError?: true;
  /** An agent inside another made it, so the run's owner sees neither its arguments nor its result. */
  readonly isInner?: true;
  /** The page has it at an earlier place. */
  readonly wasShown?: true;
}

/** What is known of a call beside its result. */
export interface CallFacts {
  /** The arguments that a person gave it. The first part of its result tells the model of them. */
  readonly edited?: JsonObject;
  /** It was interrupted, and may have taken effect. */
  readonly isUncertain?: true;
  /** The agent that it has passed the conversation to. */
  readonly handoff?: string;
  /** It is a check, and an extension has refused the reply's text, which the conversation then goes without. */
  readonly isWithheld?: true;
}

/** The messages that a working run took from its session's mailbox. It is the result of a turn's step `news`. */
export interface News {
  readonly messages: readonly {
    readonly runId: string;
    readonly at: number;
    readonly message: Message;
    /** The reason of a check that kept it from the model. */
    readonly refused?: string;
    readonly isNote?: true;
  }[];
}

/** What is needed to build the program again and give it the same work. */
export interface Header extends Maskable {
  /** Absent in a run of format 1. */
  readonly format?: 2 | 3;
  readonly kind: string;
  readonly name: string;
  readonly input: Json;
  readonly cwd?: string;
  /** How the command was set up, without secrets. */
  readonly options?: Json;
  readonly metadata?: JsonObject;
  /** A graph's nodes and edges. */
  readonly shape?: Json;
  readonly session?: string;
  readonly history?: HistoryRef | readonly Message[];
  /** Whether `history` is the agent's own, which the run then adds to. */
  readonly usesOwnHistory?: boolean;
  /** Whose data the run is. */
  readonly owner?: string;
  readonly tenant?: string;
  readonly budget?: BudgetLimits;
  readonly quotas?: readonly Quota[];
  /** Those that the run was given, over its agent's. */
  readonly settings?: ModelSettings;
  /** The agent that begins, where an earlier handoff has left another in charge. */
  readonly agent?: string;
  /** How a queued message is to reach its session. One to "append" has a whole message as its input. */
  readonly whenBusy?: "queue" | "steer" | "append";
  /** Stands for the input as it was sent to the mailbox, which `input` may no longer be. */
  readonly sentDigest?: string;
  /** What is taken out of the answers, signals and messages that other processes send it. */
  readonly redacts?: readonly RedactionRule[];
  /** No program has seen the input yet, so it is still to be redacted. */
  readonly isUnredacted?: true;
  /** Its caller gave it `deps` or a `provider`, which are not stored, so no other caller may drive it. */
  readonly needsCaller?: true;
  /** The questions, as `RUN/WAIT`, that this message may be the answer to. Without the list, it may answer any. */
  readonly mayAnswer?: readonly string[];
  /** The tools that the message's client has brought, which run there. */
  readonly clientTools?: readonly ToolSpec[];
  /** The calls from before a rewind, which the run shows and does not make again. */
  readonly kept?: readonly KeptCall[];
  /** An appended message that tells the model of these calls. It is ours, and no person said it. */
  readonly noteOn?: readonly KeptCall[];
  /** The run that took this one's message into its own conversation, and why it refused it, if it did. */
  readonly joined?: { readonly hostId: string; readonly refused?: string };
  readonly forkedFrom?: { readonly runId: string; readonly at: string };
  /** What it has copied text from, as `ORIGINS` names it. Erasing any of those erases this run. */
  readonly origins?: readonly string[];
  /** In this fork, each tool call, node and `context.step` needs an approval before it acts. */
  readonly asksFirst?: true;
}

export type Ending =
  | { readonly status: "done"; readonly answer?: Json }
  | {
      readonly status: "paused";
      readonly waits: readonly Wait[];
      readonly reply?: string;
      /** Why its last turn gave no reply, while other calls still wait. */
      readonly error?: StoredError;
      /** It sleeps through an outage, which began at this time. */
      readonly outageSince?: number;
      /** The user has stopped its reply while other calls wait. This turn asks the model only if there is later news. */
      readonly stoppedTurn?: string;
    }
  | { readonly status: "stopped"; readonly reason: StopReason; readonly detail?: string }
  | { readonly status: "failed"; readonly error: StoredError };

export type RunStatus = "running" | Ending["status"];

/** How a nested run or a step was ended, without the answer or the waits, which other entries have. */
export interface InnerEnding {
  readonly status: Ending["status"];
  readonly reason?: StopReason;
  readonly error?: StoredError;
}

/** What a reader needs beside a model step's input to tell its request. A replay does not compare it. */
export type Sent = {
  /** The tools' instructions, which an earlier request had, are no longer in the system prompt. */
  readonly hasNoToolInstructions?: true;
  /** The text to summarise was cut to this length. */
  readonly maxChars?: number;
  /** How many open calls of the session a note listed. The note is not stored, as it quotes other runs. */
  readonly openCalls?: number;
  /** The reply's text counts for nothing until the turn's check has passed it. */
  readonly isChecked?: true;
};

export interface StepStart extends Maskable {
  readonly kind: StepKind;
  readonly name?: string;
  readonly input?: Json;
  /** What a tool's schema has made of its `input`, if that is something else. The call keeps it when it is entered again. */
  readonly parsed?: Json;
  /** A tool call that was only going to be refused, and so cannot have acted. */
  readonly refused?: true;
  /** It is `readOnly`, or a tool of ours that changes nothing outside the run, such as a handoff. */
  readonly cannotAct?: true;
  /** The step is the extensions' hooks around a model call or a tool call. The calls that they made are steps inside it. */
  readonly hooked?: true;
  readonly sent?: Sent;
}

/** `retries` has the errors after which a model call started over. */
export type StepEnd = Maskable & {
  readonly spend?: RunUsage;
  /** When that was spent, where its run goes by a test's clock. */
  readonly spentAt?: number;
  readonly retries?: readonly string[];
} /** `route` is the label that a node's edge gave. */ & (
    | {
        readonly type: "finished";
        readonly value?: Json;
        readonly route?: string;
        readonly facts?: CallFacts;
        /** Private text was taken out of the value, so no code may be given it. */
        readonly isRedacted?: true;
      }
    | { readonly type: "failed"; readonly error: StoredError }
    /** A pause inside it, what it was `haltedBy`, or a failure after which it `willRetry`. Its body is entered again. */
    | { readonly type: "suspended"; readonly haltedBy?: InnerEnding; readonly willRetry?: true }
    /** Cancelled, so nobody knows whether it took effect. */
    | { readonly type: "interrupted" }
  );

export type EntryBody =
  | ({ readonly type: "opened" } & Header)
  /** With `budget` or `quotas`, the run has other limits from here on. `afterDeath` says that its last process never let go of it. */
  | {
      readonly type: "resumed";
      readonly budget?: BudgetLimits;
      readonly quotas?: readonly Quota[];
      readonly afterDeath?: true;
    }
  /** The run is in the mailbox again: a person has `asked` for it to be resumed, or else it waits for its session. */
  | {
      readonly type: "queued";
      readonly asked?: true;
      readonly budget?: BudgetLimits;
      readonly quotas?: readonly Quota[];
    }
  /**
   * Another run has taken the session, and shows these `calls` as waiting. `transcript` is where it goes on from, if
   * this run has no ending that says so.
   */
  | { readonly type: "stepped_aside"; readonly calls: readonly string[]; readonly transcript?: Transcript }
  /**
   * Before this `turn`, the model is given `messages`, which tell it the ends of these `calls`. With a `history`, the
   * run has taken its session back, and goes on from there.
   */
  | {
      readonly type: "came_back";
      readonly turn: string;
      readonly calls: readonly string[];
      readonly messages: readonly Message[];
      readonly history?: HistoryRef | readonly Message[];
      /** It has come between a rewind and the next message, and passes that rewind's calls on. */
      readonly kept?: readonly KeptCall[];
    }
  /** The session has dropped the run's message, so the run can never go on. */
  | { readonly type: "dropped" }
  /** The application has been told of this wait. */
  | { readonly type: "notified"; readonly waitId: string }
  /** What somebody thinks of the run's reply. */
  | { readonly type: "feedback"; readonly rating: Rating; readonly comment?: string; readonly by?: string }
  /** The answer of the turn at `key` does not fit the schema, and the model is given this `feedback`. */
  | { readonly type: "refused"; readonly key: string; readonly feedback: Message }
  /**
   * `retry` lists the failed steps that ended the run, which are tried again on resume. `stalled` marks a resume that
   * failed before it added anything, and so says nothing of the conversation or the waits.
   */
  | ({
      readonly type: "ended";
      readonly retry?: readonly string[];
      readonly transcript?: Transcript;
      readonly stalled?: true;
      /** What had been shown of a reply that was cancelled or cut off. */
      readonly cutText?: string;
    } & Ending)
  | ({ readonly type: "started"; readonly key: string } & StepStart)
  | ({ readonly key: string } & StepEnd)
  /** A run nested under `key`. */
  | {
      readonly type: "nested";
      readonly key: string;
      readonly kind: string;
      readonly name: string;
      readonly input?: Json;
      /** Stands for a graph's first state, which is not stored. */
      readonly inputDigest?: string;
      readonly redacts?: readonly RedactionRule[];
      readonly shape?: Json;
    }
  /** The run under `key` has failed or stopped, has ended in another way after it did, or is done beside other work. */
  | ({ readonly type: "nested_ended"; readonly key: string } & InnerEnding)
  /** A change to state that parallel work shares. The scope at path `owner` adds these up, in order. */
  | { readonly type: "noted"; readonly key: string; readonly owner: string; readonly value: Json }
  | {
      readonly type: "waiting";
      readonly key: string;
      readonly wait: Wait;
      /** A call's arguments as they were written, where its schema has made others of them. */
      readonly written?: Json;
      /** Those that hold where a signal is waited for. */
      readonly redacts?: readonly RedactionRule[];
    }
  | { readonly type: "emitted"; readonly key: string; readonly name: string; readonly data: Json }
  /**
   * The only entry that is written without driving the run, and only once for each key. It ends a wait with a
   * `decision`, with the signal under `signalKey`, or with neither when the time ran out. With a `channel` and a
   * `value`, it is a signal. `withdraws` is the key of a call that is to do nothing more, and `held` has those of the calls behind it.
   */
  | {
      readonly type: "answered";
      readonly key: string;
      readonly decision?: Decision;
      /** Who has given the decision. */
      readonly by?: string;
      readonly signalKey?: string;
      readonly withdraws?: string;
      readonly held?: readonly string[];
      readonly channel?: string;
      /** When it was given, where its run goes by a test's clock. */
      readonly sentAt?: number;
      readonly value?: Json;
    };

/** `seq` counts from 1 across the run; `at` is in milliseconds since 1970. */
export type Entry = EntryBody & Maskable & { readonly seq: number; readonly at: number };

export type EntryOf<Type extends Entry["type"]> = Extract<Entry, { type: Type }>;
