import { ChatProviderError, ContextOverflowError, describeStop, errorCode } from "../core/errors.ts";
import { isRecord, type JsonObject, sameJson } from "../core/json.ts";
import { type AssistantMessage, hasToolCalls } from "../core/message.ts";
import { parseReply } from "../core/parse-message.ts";
import type { ToolSpec } from "../core/provider.ts";
import type { Scope } from "../journal/scope.ts";
import { step } from "../journal/step.ts";
import { callModel, checkPrices } from "./call-model.ts";
import { compact, isTooLong } from "./compaction.ts";
import type { Task } from "./task.ts";

const MAX_OVERFLOWS = 3;

/** Fails the step rather than finishing it, so that a resume with a higher limit asks again. */
class UnfinishedReply extends ChatProviderError {
  readonly reply: AssistantMessage;

  constructor(reply: AssistantMessage & { finish: "length" | "content_filter" }) {
    super(describeStop(reply.finish), { code: "reply_unfinished" });
    this.reply = reply;
  }
}

/**
 * Gets the next reply into the conversation, which is shortened first if it is too long, or when the server says so.
 * With `mustFinish`, an answer that a limit or a filter cut short stops the run.
 */
export async function askModel<Deps>(
  turn: Scope,
  task: Task<Deps>,
  { mustFinish }: { mustFinish: boolean },
): Promise<AssistantMessage> {
  if (turn.has("compact") || (!turn.has("model") && isTooLong(task))) await compact(turn, "compact", task);
  for (let attempt = 1; ; attempt++) {
    try {
      return await modelStep(turn, task, { key: attempt === 1 ? "model" : `model-${attempt}`, mustFinish });
    } catch (error) {
      if (errorCode(error) === "reply_unfinished" && isRecord(error)) {
        const reply = parseReply(error.reply);
        task.conversation.add(reply);
        throw turn.stop(reply.finish === "length" ? "length" : "content_filter", error);
      }
      if (!(error instanceof ContextOverflowError) || attempt > MAX_OVERFLOWS) throw error;
      if (!(await compact(turn, `compact-${attempt + 1}`, task, error))) throw error;
    }
  }
}

async function modelStep<Deps>(
  turn: Scope,
  task: Task<Deps>,
  { key, mustFinish }: { key: string; mustFinish: boolean },
): Promise<AssistantMessage> {
  const { agent, conversation, systemPrompt } = task;
  const { provider, settings, toolMode } = agent;
  checkPrices(turn, provider);
  const input = turn.env.run.journal ? describeRequest(turn, key, task) : undefined;
  const partial = { text: "" };
  try {
    const reply = await step(turn, { key, kind: "model", onCrash: "rerun", input }, async (scope) => {
      turn.emit({ type: "turn_start", model: provider.model, provider: provider.name ?? "unknown" });
      const messages = conversation.messages.slice();
      const request = { systemPrompt, messages, tools: agent.tools.list(), outputSchema: agent.output?.json, settings };
      const message = await callModel(scope, { provider, toolMode, request, turn, partial, onText: task.onText }).catch(
        (error: unknown) => {
          turn.emit({ type: "turn_end", code: errorCode(error) });
          throw error;
        },
      );
      turn.emit({ type: "turn_end", reply: message });
      const { finish } = message;
      if (!mustFinish || hasToolCalls(message) || finish === "stop" || finish === "tool_calls") return message;
      throw new UnfinishedReply({ ...message, finish });
    });
    conversation.add(reply, turn.keyOf(key));
    return reply;
  } catch (error) {
    if (turn.signal.aborted && partial.text.trim()) {
      conversation.add(parseReply({ content: partial.text, finish: "length" }));
    }
    throw error;
  }
}

/** What the journal needs to tell this request from the one before: new messages and changed settings. */
function describeRequest<Deps>(turn: Scope, key: string, task: Task<Deps>): JsonObject {
  const { agent, recorded, conversation } = task;
  const now: Record<string, unknown> = {
    model: agent.provider.model,
    systemPrompt: task.systemPrompt ?? null,
    tools: specsOf(agent.tools.list()),
    settings: agent.settings ?? null,
    toolMode: agent.toolMode,
    earlier: task.earlier,
  };
  const fields = Object.keys(now).filter((field) => !sameJson(now[field], recorded[field]));
  const messages = conversation.takeUnrecorded();
  // Messages, specs and settings are all plain JSON.
  const changes = Object.fromEntries(fields.map((field) => [field, now[field]])) as JsonObject;
  const input = (messages.length ? { ...changes, messages } : changes) as JsonObject;

  const past = turn.env.run.journal?.past.steps.get(turn.keyOf(key));
  const isReplayed = past?.end?.type === "finished" || past?.end?.type === "failed";
  if (!isReplayed && fields.length > 0 && "model" in recorded) turn.emit({ type: "changed", fields });
  Object.assign(recorded, isReplayed ? past.start.input : changes);
  return input;
}

const specs = new WeakMap<readonly ToolSpec[], ToolSpec[]>();

/** The same array for the same list, which makes comparing it with the last turn's free. */
function specsOf(tools: readonly ToolSpec[]): ToolSpec[] {
  const known =
    specs.get(tools) ?? tools.map(({ name, description, parameters }) => ({ name, description, parameters }));
  specs.set(tools, known);
  return known;
}
