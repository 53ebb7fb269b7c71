export { Agent, type AgentRun } from "./agent/agent.ts";
export { type ChatResponseOptions, toChatResponse } from "./agent/chat-response.ts";
export type {
  AgentOptions,
  AgentRunOptions,
  AnswerOf,
  FromDeps,
  Handoff,
  HandoffTarget,
  Prompt,
  Tools,
} from "./agent/options.ts";
export type { Extension, Hooks, ModelCall, TextFilter, ThisRun, TurnNote, Verdict } from "./agent/extension.ts";
export type { GoalContext } from "./agent/loop-state.ts";
export type { PartialOutput } from "./agent/partial-output.ts";
export type { AiSdkTool } from "./core/ai-sdk-tool.ts";
export type { RedactionRule } from "./core/redaction.ts";
export type {
  Approval,
  Context,
  ErrorClass,
  OnCrash,
  Question,
  RaceResult,
  Retry,
  StepOptions,
} from "./core/context.ts";
export {
  AgentLiteError,
  APIConnectionError,
  APIEmptyResponseError,
  APIStatusError,
  APITimeoutError,
  ChatProviderError,
  ConfigError,
  ContextOverflowError,
  ReplayError,
  RunPausedError,
  RunStoppedError,
  type StatusErrorOptions,
  StoreError,
} from "./core/errors.ts";
export type { ErrorCode } from "./core/error-code.ts";
export type { EventBody, RunEvent } from "./core/event.ts";
export type { Json, JsonObject } from "./util/json.ts";
export {
  type AssistantMessage,
  type Content,
  type ContentPart,
  type Finish,
  type MediaPart,
  type DataPart,
  type ProviderCallPart,
  type ProviderResultPart,
  type SourcePart,
  type PromptMessage,
  type ProviderData,
  type ReasoningPart,
  type TextPart,
  extractText,
  hasToolCalls,
  type Message,
  type MessageInput,
  type Reply,
  type ToolCall,
  type ToolMessage,
} from "./core/message.ts";
export type { Decision, Outcome, RunUsage, StopReason, Wait, WaitRequest } from "./core/outcome.ts";
export { type Action, parseAction } from "./core/parse-action.ts";
export { parseMessage } from "./core/parse-message.ts";
export type { ChatProvider, ChatRequest, Delta, FactsQuery, ModelFacts, ToolSpec } from "./core/provider.ts";
export type { Checked, Infer, Schema } from "./core/schema.ts";
export type { ModelSettings, ReasoningEffort, ToolChoice } from "./core/settings.ts";
export { type Tool, tool, type ClientToolDefinition, type ToolDefinition } from "./core/tool.ts";
export { toolError, toolOk, type ToolResult } from "./core/tool-result.ts";
export { type ToolLimits, Toolset } from "./core/toolset.ts";
export type { Billing, Prices, Rates, Usage } from "./core/usage.ts";
export { Budget, type BudgetLimits } from "./journal/budget.ts";
export type { RunOptions } from "./runs/program.ts";
export type { ForkOptions } from "./runs/fork.ts";
export type { FollowRunOptions, RecordedError, RunRecord, RunRecordBody } from "./journal/records.ts";
export type { SendOptions } from "./journal/signals.ts";
export type { TranscriptMessage } from "./sessions/transcript.ts";
export type { Run } from "./runs/run.ts";
export type { Runnable } from "./runs/runnable.ts";
export type { UsageFilter, UsageSum } from "./journal/ledger.ts";
export type { Quota } from "./journal/quota.ts";
export type { DepsFor } from "./journal/whose.ts";
export type { Erased, EraseTarget } from "./runs/erase.ts";
export {
  createMemoryStore,
  type ListOptions,
  type ListRunsOptions,
  type RunDetails,
  type RunSummary,
  type Store,
} from "./runs/store.ts";
export { OpenAIProvider, type OpenAIProviderOptions } from "./providers/openai/provider.ts";
export { type AiSdkModel, AiSdkProvider, type AiSdkProviderOptions } from "./providers/ai-sdk/provider.ts";
export { AnthropicProvider, type AnthropicProviderOptions } from "./providers/anthropic/provider.ts";
export type { CallFacts, KeptCall, Rating, RunStatus, StepKind } from "./journal/entry.ts";
export { textInUrl } from "./core/text-files.ts";
