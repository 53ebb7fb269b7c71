import type { Json } from "../util/json.ts";
import type { AssistantMessage, ToolCall, ToolMessage } from "./message.ts";
import type { Outcome, RunUsage, Wait } from "./outcome.ts";
import type { Usage } from "./usage.ts";

export type EventBody =
  /** An agent or a graph begins, or is taken up again. */
  | { readonly type: "run_start"; readonly kind: string; readonly input: Json; readonly session?: string }
  /** `code` is the reason for a stop, or the code of the error. */
  | {
      readonly type: "run_end";
      readonly status: Outcome<unknown>["status"];
      readonly code?: string;
      readonly usage: RunUsage;
    }
  | { readonly type: "turn_start"; readonly model: string; readonly provider: string }
  /** The model has given its reply, or failed with `code`. Its calls come next. */
  | { readonly type: "turn_end"; readonly reply?: AssistantMessage; readonly code?: string }
  | { readonly type: "text" | "reasoning"; readonly text: string }
  | { readonly type: "arguments"; readonly index: number; readonly name: string; readonly text: string }
  /** The model call starts over: discard this turn's text, reasoning and arguments so far. */
  | { readonly type: "retry"; readonly error: string; readonly delayMs: number }
  | { readonly type: "usage"; readonly usage: Usage; readonly costUsd?: number }
  /** `key` is the call's place, which the paths of runs nested in it begin with. */
  | { readonly type: "tool_call"; readonly key: string; readonly call: ToolCall }
  /** If the tool has thrown, `stack` says where, with the innermost function first. It is not stored. */
  | {
      readonly type: "tool_result";
      readonly key: string;
      readonly call: ToolCall;
      readonly result: ToolMessage;
      readonly stack?: readonly string[];
    }
  | { readonly type: "compaction"; readonly messagesBefore: number; readonly messagesAfter: number }
  /** The run goes on, but the user should know this: an image was left out, or the model's context is very small. */
  | { readonly type: "warning"; readonly text: string }
  /** The run was resumed with another system prompt, model, tools or settings. */
  | { readonly type: "changed"; readonly fields: readonly string[] }
  | {
      readonly type: "child";
      readonly id: string;
      readonly parent: string;
      readonly agent: string;
      readonly status: "running" | "completed" | "failed" | "cancelled";
    }
  /** Another agent goes on with the conversation. */
  | { readonly type: "handoff"; readonly from: string; readonly to: string }
  /** From `context.emit`. */
  | { readonly type: "progress"; readonly name: string; readonly data: Json }
  | { readonly type: "wait"; readonly wait: Wait }
  | { readonly type: "node_start" | "node_end"; readonly node: string };

/** Something that is happening now, as JSON. What a resumed run only reads back from its journal makes no event. */
export type RunEvent = EventBody & {
  readonly runId: string;
  readonly owner?: string;
  readonly tenant?: string;
  /** Where in the run, such as `turn-2/tool-1/agent-1/turn-1`. */
  readonly path: string;
  /** The name of the agent or graph. */
  readonly source: string;
  /** 0 for the outermost run, 1 for a run nested in it, and so on. */
  readonly depth: number;
};
