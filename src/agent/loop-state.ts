import type { Json } from "../util/json.ts";
import type { Message } from "../core/message.ts";
import type { ChatProvider } from "../core/provider.ts";
import type { CompiledSchema } from "../core/schema.ts";
import type { ModelSettings } from "../core/settings.ts";
import type { ToolLimits, Toolset } from "../core/toolset.ts";
import { compactionName, modelName } from "../journal/keys.ts";
import type { Scope } from "../journal/scope.ts";
import type { Conversation } from "./conversation.ts";
import type { HookCaller, Used } from "./hooks.ts";
import type { FromDeps, Tools } from "./options.ts";
import type { TextStream } from "./text-stream.ts";

/** What an `until` check is given beside the answer. */
export interface GoalContext<Deps> {
  readonly history: readonly Message[];
  readonly deps: Deps;
  readonly signal: AbortSignal;
}

/** An agent's options, checked and with their defaults. */
export interface Definition<Deps> {
  readonly name: string;
  readonly formerNames: readonly string[] | undefined;
  readonly description: string | undefined;
  readonly systemPrompt: string | ((deps: Deps) => string | Promise<string>) | undefined;
  readonly provider: ChatProvider;
  readonly tools: Toolset<Deps>;
  /** Where these are set, each run has what they give in place of `provider` and `tools`. */
  readonly providerFor?: FromDeps<Deps, ChatProvider>;
  readonly toolsFor?: FromDeps<Deps, Tools<Deps>>;
  readonly toolLimits: ToolLimits | undefined;
  readonly toolMode: "native" | "text";
  readonly settings: ModelSettings | undefined;
  readonly maxIterations: number;
  readonly output: CompiledSchema | undefined;
  readonly isOutputInPrompt: boolean | undefined;
  readonly maxOutputRetries: number;
  /** `never` stands for the answer's type, which `output` has checked by the time that this is called. */
  readonly until: ((answer: never, context: GoalContext<Deps>) => unknown) | undefined;
  readonly maxGoalChecks: number;
  readonly maxHistory: number | undefined;
  readonly extensions: readonly Used<Deps>[];
  /** A function, as two agents may hand off to each other. */
  readonly handoffs: () => readonly Definition<Deps>[];
}

/** The part of the loop's state that a handoff replaces. */
export interface Speaker<Deps> {
  agent: Definition<Deps>;
  systemPrompt: string | undefined;
  /** The agent's, and over them the run's. */
  settings: ModelSettings | undefined;
}

/** Everything that one run of the loop works with. */
export interface LoopState<Deps> extends Speaker<Deps> {
  readonly deps: Deps;
  readonly conversation: Conversation;
  readonly speakerFor: (agent: Definition<Deps>) => Promise<Speaker<Deps>>;
  readonly stream: TextStream | undefined;
  /** For one turn: the session's open calls, which its request lists and the conversation does not keep. */
  readonly openCalls?: { readonly count: number; readonly note: string };
  /** Stands for the history that the run started from. */
  readonly earlier: string | undefined;
  /** The request's settings as the journal has them so far; a model step stores only those that differ. */
  readonly recorded: Record<string, Json | undefined>;
}

export function wholeSystemPrompt<Deps>({ systemPrompt, agent }: LoopState<Deps>): string | undefined {
  const { instructions } = agent.tools;
  return systemPrompt && instructions ? `${systemPrompt}\n\n${instructions}` : (systemPrompt ?? instructions);
}

export function hookCaller<Deps>(
  { agent, deps }: Pick<LoopState<Deps>, "agent" | "deps">,
  toolCallId?: string,
): HookCaller<Deps> {
  return { extensions: agent.extensions, deps, toolCallId };
}

/** Whether an earlier process has begun this turn, so that nothing new may be put before its model call. */
export function hasBegun(turn: Scope): boolean {
  return turn.has(modelName(1)) || turn.has(compactionName(1));
}

/** Whether an earlier process has got this turn's reply. */
export function hasReply(turn: Scope): boolean {
  let attempt = 1;
  while (turn.has(modelName(attempt)) && !turn.hasFinished(modelName(attempt))) attempt++;
  return turn.hasFinished(modelName(attempt));
}
