import type {
  ChatProvider,
  ContentPart,
  Context,
  Extension,
  Json,
  Message,
  ModelSettings,
  Schema,
  Tool,
} from "../../index.ts";
import type { NodeFunction, RoutedEdge } from "../../graph/index.ts";

/** What a pipeline adds to the state, besides each stage's output under that stage's name. */
export interface PipelineProgress {
  /** The last stage that ended, or "" at first. */
  readonly previous: string;
  /** How often each stage has ended. */
  readonly visits: Readonly<Record<string, number>>;
}

/** A new conversation, another stage's continued, or a copy of one that leaves the original as it is. */
export type StageSession = "new" | { readonly continue: string } | { readonly fork: string };

/** A stage's name, `END`, or a pure function that picks one. */
export type Next<State> = string | RoutedEdge<State & PipelineProgress>;

export interface CodeStage<State> {
  readonly run: NodeFunction<State & PipelineProgress>;
  readonly next: Next<State>;
}

/** An agent that fills in a form. */
export interface AgentStage<State> {
  /** Liquid, with the state as its variables. */
  readonly template: string;
  readonly output: Schema;
  /** The only tools that its agent gets. */
  readonly tools?: readonly Tool[] | ((state: State & PipelineProgress, context: Context) => Promise<readonly Tool[]>);
  /** Its agent's extensions. */
  readonly use?: readonly Extension[];
  /** Images or files that go with its prompt. */
  readonly attachments?: (state: State & PipelineProgress) => readonly ContentPart[];
  readonly settings?: ModelSettings;
  /** @default 20 */
  readonly maxTurns?: number;
  /** Before its last turn, the agent is asked for its answer. */
  readonly wrapsUp?: boolean;
  /** The schema of `output` goes in the prompt, and not in the system prompt, so that a continued session stays cached. */
  readonly keepsPrefix?: boolean;
  /** @default "new" */
  readonly session?: StageSession | ((state: State & PipelineProgress) => StageSession);
  /** @default the pipeline's */
  readonly provider?: ChatProvider;
  /** Code that acts on the output, which the state then has. */
  readonly after?: (
    state: State & PipelineProgress,
    context: Context,
    conversation: readonly Message[],
  ) => ReturnType<NodeFunction<State & PipelineProgress>>;
  /** Gives an output to go on with when the agent gave none. Otherwise the run ends there. */
  readonly salvage?: (
    state: State & PipelineProgress,
    context: Context,
  ) => Json | undefined | Promise<Json | undefined>;
  readonly next: Next<State>;
}

export type Stage<State> = AgentStage<State> | CodeStage<State>;

export interface PipelineLogger {
  info(message: string): void;
  warn(message: string): void;
}

export const DEFAULT_LOGGER: PipelineLogger = { info() {}, warn: (message) => console.warn(message) };

export const RERUN = { onCrash: "rerun" } as const;
