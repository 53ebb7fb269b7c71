import type { Context } from "../core/context.ts";
import type { AssistantMessage, Message, Reply, ToolCall, ToolMessage } from "../core/message.ts";
import type { ChatProvider, ToolSpec } from "../core/provider.ts";
import type { ModelSettings } from "../core/settings.ts";
import type { Tool } from "../core/tool.ts";
import type { RedactionRule } from "../core/redaction.ts";
import type { Store } from "../runs/store.ts";

/** One request to a model. A hook passes on a changed copy. */
export interface ModelCall {
  readonly provider: ChatProvider;
  readonly systemPrompt: string | undefined;
  readonly messages: readonly Message[];
  readonly tools: readonly ToolSpec[];
  readonly settings: ModelSettings | undefined;
  /** It asks for a summary of the conversation, and not for the agent's next reply. */
  readonly isSummary?: true;
  /**
   * For a hook that `streams` and still changes the reply's text. It gets the text that has not been shown yet, and says
   * what to show for it now, and which end of it to hold back until more has come.
   */
  readonly filterText?: TextFilter;
}

export type TextFilter = (text: string) => { readonly shown: string; readonly held: string };

/** Exactly `true` accepts. A string is the reason for a refusal. */
export type Verdict = boolean | string;

/** With `isLast`, the model's reply to the text is the run's answer, unless an `answer` hook refuses it. */
export interface TurnNote {
  readonly text: string;
  readonly isLast?: boolean;
}

/** What a `run` hook can know of its run. */
export interface ThisRun {
  /**
   * The messages that the run has been sent and that have passed the checks, with the ids of their runs. The list grows
   * as the run goes on, also in a replay. Notes and summaries are not in it, though they have the user's role.
   */
  readonly prompts: readonly { readonly id: string; readonly message: Message }[];
  /** It is inside another run, so its prompt was written by code or by a model, and not by a person. */
  readonly isNested: boolean;
  /** That of the outermost run. */
  readonly store: Store | undefined;
  /** The conversation as the model has it now. Once `next` has returned, it ends with the answer. */
  messages(): readonly Message[];
}

/** The hooks that can be given for all runs, or by `run` for one. */
export interface Hooks<Deps = unknown> {
  /** They hide the agent's own tools of the same names. */
  readonly tools?: readonly Tool<Deps>[];
  /** Checks each message of the user's before the model gets it. A refusal stops the run with `input_refused`. */
  input?(message: Message, context: Context<Deps>): Verdict | Promise<Verdict>;
  /** Stands round each model call. `next` may be called never, once or again. */
  model?(
    call: ModelCall,
    next: (call: ModelCall) => Promise<AssistantMessage>,
    context: Context<Deps>,
  ): Promise<AssistantMessage | Reply>;
  /** Says that `model` passes replies on as they are, so their text need not be held back until it returns. */
  readonly streams?: boolean;
  /** Stands round each tool call, whose arguments have their defaults. `next` checks the arguments, waits for any approval and runs the tool. */
  tool?(call: ToolCall, next: (call: ToolCall) => Promise<ToolMessage>, context: Context<Deps>): Promise<ToolMessage>;
  /** Checks the answer, and any text beside a tool call. Refused text is dropped, and a refused answer is asked for again. */
  answer?(answer: unknown, context: Context<Deps>): Verdict | Promise<Verdict>;
  /** Gives text to put before the model. A resume calls it again for each turn, so what may differ belongs in `context.step`. */
  beforeTurn?(context: Context<Deps>): string | TurnNote | undefined | Promise<string | TurnNote | undefined>;
  /** Gives a message for a model that may not finish yet. It has no limit but `maxIterations`, and a resume calls it again. */
  beforeFinish?(context: Context<Deps>): string | undefined | Promise<string | undefined>;
}

/**
 * Something that an agent is given with `use`. The first in that list is the outermost.
 *
 * @example
 * const timed: Extension = { name: "timed", tool: (call, next) => measure(call.name, () => next(call)) };
 */
export interface Extension<Deps = unknown> extends Hooks<Deps> {
  /** It is part of the keys of the steps that its hooks take. */
  readonly name: string;
  /** A pure function, which sees all text that comes into a run before anything stores it. */
  redact?(text: string): string;
  /** All that `redact` does, as data. It is stored with a run, so that a process without this code can apply it. */
  readonly redactionRules?: readonly RedactionRule[];
  /** Its hooks only check, so they take their steps anew when another extension of its name comes or goes. */
  readonly readOnly?: boolean;
  /**
   * Has `run` entered even if its agent is only a handoff's target, and may never speak. The hooks that it gives apply
   * while that agent is in charge. Otherwise an agent with a `run` hook cannot be a target.
   */
  readonly runsForHandoffs?: boolean;
  /** Stands round the whole run, and is entered again on a resume. Call `next` once, with any hooks for this run alone. */
  run?<T>(next: (hooks?: Hooks<Deps>) => Promise<T>, context: Context<Deps>, run: ThisRun): Promise<T>;
}
