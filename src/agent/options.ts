import type { AiSdkTool } from "../core/ai-sdk-tool.ts";
import type { Content, MessageInput } from "../core/message.ts";
import type { ChatProvider } from "../core/provider.ts";
import type { Infer, Schema } from "../core/schema.ts";
import type { ModelSettings } from "../core/settings.ts";
import type { Tool } from "../core/tool.ts";
import type { ToolLimits, Toolset } from "../core/toolset.ts";
import type { RunOptions } from "../runs/program.ts";
import type { Store } from "../runs/store.ts";
import type { Extension } from "./extension.ts";
import type { GoalContext } from "./loop-state.ts";

export type Prompt = Content;

/** The type of an agent's answer: its `output`'s, or a string. */
export type AnswerOf<Output> = Output extends Schema ? Infer<Output> : string;

/** An agent to hand off to, or a function that gives one, for agents that hand off to each other. */
export type Handoff<Deps> = HandoffTarget<Deps> | (() => HandoffTarget<Deps>);

/** Any `Agent` whose deps this one has. */
export interface HandoffTarget<Deps> {
  readonly name: string;
  asTool(): Tool<Deps>;
}

/** A `Toolset` is used as it is, so later changes to it reach the agent. An object holds AI SDK tools. */
export type Tools<Deps> = readonly Tool<Deps>[] | Toolset<Deps> | Readonly<Record<string, AiSdkTool>>;

/** It is called each time that a run begins or is resumed. */
export type FromDeps<Deps, T> = (deps: Deps) => T | Promise<T>;

export interface AgentOptions<Deps = unknown, Output extends Schema | undefined = undefined> {
  /** A function chooses it for each run, from the run's deps. */
  readonly provider: ChatProvider | FromDeps<Deps, ChatProvider>;
  /** Labels its events and stored runs. @default "agent" */
  readonly name?: string;
  /** Names that it had before, whose stored runs it may resume. */
  readonly formerNames?: readonly string[];
  /** What it is for, as other agents are told. */
  readonly description?: string;
  readonly systemPrompt?: string | ((deps: Deps) => string | Promise<string>);
  /** A function chooses them for each run, from the run's deps. */
  readonly tools?: Tools<Deps> | FromDeps<Deps, Tools<NoInfer<Deps>>>;
  readonly toolLimits?: ToolLimits;
  /** "text" puts the tools in the prompt, for a model without native tool calls. @default "native" */
  readonly toolMode?: "native" | "text";
  /** Overrides the provider's settings for this agent. */
  readonly settings?: ModelSettings;
  /** The most turns in one run. @default 50 */
  readonly maxIterations?: number;
  /** The answer's schema. */
  readonly output?: Output;
  /** @internal The caller tells the model the schema, so the system prompt does not. */
  readonly isOutputInPrompt?: boolean;
  /** How often an answer that fails `output` goes back to the model. @default 2 */
  readonly maxOutputRetries?: number;
  /** The run is done only when this returns exactly `true`. A string goes to the model as the reason why not. */
  readonly until?: (answer: NoInfer<AnswerOf<Output>>, context: GoalContext<Deps>) => unknown;
  /** How many answers `until` may refuse before the run is stopped. @default 5 */
  readonly maxGoalChecks?: number;
  /** The most messages to keep; older ones are summarised. */
  readonly maxHistory?: number;
  /** The store of runs that name none. */
  readonly store?: Store;
  /** Its extensions, the outermost first. */
  readonly use?: readonly Extension<Deps>[];
  /** The agents that it may pass the conversation to. Each becomes a tool, `transfer_to_NAME`. */
  readonly handoffs?: readonly Handoff<NoInfer<Deps>>[];
}

/** The last argument of `run`, `stream`, `start` and `resume`. */
export interface AgentRunOptions<Deps = unknown> extends RunOptions<Deps> {
  /** Continues this named conversation, in place of the agent's own history. */
  readonly session?: string;
  /**
   * What to do while another run of the session works: "reject" fails, "steer" gives that run the message, and "queue"
   * waits for it. A paused run steps aside, and only "queue" waits for that too. @default "reject"
   */
  readonly whenBusy?: "reject" | "queue" | "steer";
  /** Starts from these messages, in place of the agent's own history. */
  readonly history?: readonly MessageInput[];
  /** Overrides the agent's settings for this run. */
  readonly settings?: ModelSettings;
}
