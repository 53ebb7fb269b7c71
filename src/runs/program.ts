import type { RunEvent } from "../core/event.ts";
import type { Quota } from "../journal/quota.ts";
import type { Json, JsonObject } from "../util/json.ts";
import type { Decision, Outcome, Wait } from "../core/outcome.ts";
import type { Budget, BudgetLimits } from "../journal/budget.ts";
import type { Header, Transcript } from "../journal/entry.ts";
import type { Scope } from "../journal/scope.ts";
import type { ChatProvider } from "../core/provider.ts";
import type { Redactor } from "../core/redaction.ts";
import type { Store } from "./store.ts";

/** The last argument of every run. A tool's or a node's `context` can stand in its place. */
export interface RunOptions<Deps = unknown> {
  readonly signal?: AbortSignal;
  /** With a store, the limits are kept with the run. Those that are given on a resume replace the same ones. */
  readonly budget?: BudgetLimits | Budget;
  /** Makes the run durable. */
  readonly store?: Store;
  /** With a store, the same id and input again give the same run. That resumes it, unless it was cancelled. */
  readonly runId?: string;
  /** Whose data this is, for `erase`, for listing and for sums of usage. A session keeps its owner. */
  readonly owner?: string;
  /** The customer that the owner belongs to. The same owner's name in another tenant is another person. */
  readonly tenant?: string;
  /** Limits on what the owner or the tenant spends over all runs. It is kept with the run, and replaced if a resume gives one. */
  readonly quota?: Quota | readonly Quota[];
  /** The conversation that the run belongs to. A graph's run is only listed and erased with it. */
  readonly session?: string;
  /** Your own object, for tools, checks and nested runs. It is never stored. */
  readonly deps?: Deps;
  /** Every agent of the run, at any depth, calls this model in place of its own. Give it again on a resume. */
  readonly provider?: ChatProvider;
  /** Answers to a paused run's waits, by their ids. */
  readonly decisions?: Readonly<Record<string, Decision>>;
  /** Asked before the run pauses. Give a decision to go on at once, or `undefined` to pause. */
  readonly onWait?: (wait: Wait) => Decision | undefined | Promise<Decision | undefined>;
  /** Gets the events of this run and of those nested in it. What it throws fails the run. */
  readonly onEvent?: (event: RunEvent) => void;
  /** Your own notes on a new run, which `store.getRun` gives back. The field `agentlite` is ours. */
  readonly metadata?: JsonObject;
  /** Takes a stored run from a process that still looks alive, for a scheduler that knows it to be gone. */
  readonly takeOver?: boolean;
  /** Stores a graph's final state as the run's answer, for readers that lack the code to rebuild it. */
  readonly storeState?: boolean;
  /**
   * @internal Why a stored run is opened. A caller's `start` is the default, and never undoes a cancel, as `resume`
   * does. A runner's `take_up` goes on only with what is due, and does not wait.
   */
  readonly intent?: "start" | "resume" | "take_up";
  /** @internal What a resume has read from the store, if its program may make another input out of that. */
  readonly storedInput?: Json;
  /** @internal From this time on, the process lets go of the run before its next step. */
  readonly lastStepAt?: number;
  /** @internal What a new run has copied text from. */
  readonly origins?: readonly string[];
}

/** Something that can be run on a journal: an agent with its prompt, a graph with its first state. */
export interface Program<Answer> {
  readonly header: Header;
  /** The input before it was redacted. */
  readonly givenInput?: Json;
  /** The names under which its stored runs may have been begun. */
  readonly formerNames?: readonly string[];
  /** A nested run's input that its header leaves out. Only a digest is stored, to tell the run from another. */
  readonly unstoredInput?: unknown;
  /** They hold for all that is nested in the run, too. */
  readonly redactors?: readonly Redactor[];
  /** It shows only text that has passed a check, so that of nested runs is not shown. */
  readonly checksText?: boolean;
  /** Kept out of the store. */
  readonly secrets?: readonly string[];
  /** Set if its run adds to the conversation of `header.session`, and so has to take that session. */
  readonly takesSession?: boolean;
  /** Before a stored run without a session is created: where its history is. */
  pin?(store: Store): Promise<Pick<Header, "history" | "agent">>;
  /** Drives another run of its session with none of the caller's options, if it has that one's code. */
  adopt?(runId: string): Promise<Outcome<unknown>>;
  /** Runs the program, from the start each time. */
  body(scope: Scope): Promise<Answer>;
  /** What to store when the body has ended, in any way. */
  closing?(): { answer?: Json; transcript?: Transcript; cutText?: string; waitsForSession?: boolean };
  /** After the ending was stored as entry `seq`. */
  onStored?(runId: string, seq: number): void;
  /** Gives a done run's answer from what `closing` stored. Without it, the body is replayed. */
  restore?(answer: Json, ending: StoredEnding): Promise<Answer>;
}

/** A run's last argument, which may be left out unless the program has deps. */
export type LastArgument<Options, Deps> = undefined extends Deps
  ? [options?: Options]
  : [options: Options & { readonly deps: Deps }];

export type StoredRunOptions = RunOptions & { readonly store: Store; readonly runId: string };

export interface StoredEnding {
  readonly runId: string;
  readonly seq: number;
  readonly header: Header;
}
