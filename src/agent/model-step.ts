/** One turn's model call as a step: plain, or inside the extensions' hooks. */
import { ChatProviderError, ConfigError, describeStop, errorCode, errorMessage } from "../core/errors.ts";
import type { JsonObject } from "../util/json.ts";
import { type AssistantMessage, extractText, hasToolCalls } from "../core/message.ts";
import { parseReply } from "../core/parse-message.ts";
import { withPassingNote } from "../core/passing-note.ts";
import { secretsOf } from "../core/secrets.ts";
import type { ModelSettings } from "../core/settings.ts";
import type { Prices } from "../core/usage.ts";
import type { Scope } from "../journal/scope.ts";
import { step } from "../journal/step.ts";
import { callModel, modelFacts } from "./call-model.ts";
import { describeChanges, describeRequest } from "./describe-request.ts";
import type { ModelCall } from "./extension.ts";
import { hasHook, throughHooks } from "./hooks.ts";
import { hookCaller, type LoopState, wholeSystemPrompt } from "./loop-state.ts";

/** Fails the step rather than finishing it, so that a resume with a higher limit asks again. */
class UnfinishedReply extends ChatProviderError {
  readonly reply: AssistantMessage;

  constructor(reply: AssistantMessage & { finish: "length" | "content_filter" }) {
    super(describeStop(reply.finish), { code: "reply_unfinished" });
    this.reply = reply;
  }
}

export interface ModelStep {
  readonly key: string;
  readonly prices: Prices | undefined;
  readonly settings: ModelSettings | undefined;
  /** An answer that a limit or a filter cut short stops the run, and any other is checked. */
  readonly mustFinish: boolean;
}

/** What the requests of one step share. */
interface Asking<Deps> extends ModelStep {
  readonly turn: Scope;
  readonly state: LoopState<Deps>;
  /** Nothing is shown while it streams, as a hook may still change or refuse it. */
  readonly isHeld: boolean;
  /** The text that has been shown. */
  readonly partial: { text: string };
}

export async function modelStep<Deps>(turn: Scope, state: LoopState<Deps>, spec: ModelStep): Promise<AssistantMessage> {
  const { agent, conversation } = state;
  const { key, prices, settings, mustFinish } = spec;
  const { extensions } = agent;
  const isChecked = mustFinish && hasHook(extensions, "answer");
  const isHeld = isChecked || extensions.some(({ extension }) => extension.model && !extension.streams);
  const asking: Asking<Deps> = { key, prices, settings, mustFinish, turn, state, isHeld, partial: { text: "" } };
  const hooked = hasHook(extensions, "model") || undefined;
  const { input, sent } = (turn.env.run.journal && describeRequest(turn, key, state)) ?? {};
  try {
    const reply = await step(turn, { key, kind: "model", onCrash: "rerun", input, sent, hooked }, async (scope) => {
      const { openCalls } = state;
      const messages = openCalls
        ? withPassingNote(conversation.messages, openCalls.note)
        : conversation.messages.slice();
      const call = {
        provider: agent.provider,
        systemPrompt: wholeSystemPrompt(state),
        messages,
        tools: agent.tools.list(),
        settings,
      };
      const message = await (hooked ? requestThroughHooks(scope, call, asking) : request(scope, call, asking));
      const awaitsCheck = isChecked && !hasToolCalls(message);
      if ((isHeld || hooked) && !awaitsCheck) showInPlace(extractText(message), asking);
      return message;
    });
    conversation.add(reply, turn.keyOf(key));
    conversation.cutText = undefined;
    return reply;
  } catch (error) {
    conversation.cutText = asking.partial.text || undefined;
    if (turn.signal.aborted && asking.partial.text.trim()) {
      conversation.add(parseReply({ content: asking.partial.text, finish: "length" }));
    }
    throw error;
  }
}

/** Shows text that was held back. */
export function showText<Deps>(turn: Scope, { onText }: LoopState<Deps>, text: string): void {
  if (!text) return;
  onText?.(text);
  turn.emit({ type: "text", text });
}

function showInPlace<Deps>(text: string, { turn, state, partial }: Asking<Deps>): void {
  if (text.trim() === partial.text.trim()) return;
  if (partial.text) turn.emit({ type: "retry", error: "An extension replaced the reply.", delayMs: 0 });
  showText(turn, state, text);
}

async function request<Deps>(scope: Scope, call: ModelCall, asking: Asking<Deps>): Promise<AssistantMessage> {
  const { turn, state, prices, partial, isHeld, mustFinish } = asking;
  const { provider, systemPrompt, messages, tools, settings } = call;
  const { toolMode, output } = state.agent;
  turn.emit({ type: "turn_start", model: provider.model, provider: provider.name ?? "unknown" });
  const sent = { systemPrompt, messages, tools, outputSchema: output?.json, settings };
  let message: AssistantMessage;
  try {
    message = await callModel(scope, {
      provider,
      prices,
      toolMode,
      request: sent,
      turn,
      partial,
      isHeld,
      onText: state.onText,
    });
  } catch (error) {
    turn.emit({ type: "turn_end", code: errorCode(error) });
    throw error;
  }
  turn.emit({ type: "turn_end", reply: isHeld ? { ...message, content: [] } : message });
  const { finish } = message;
  if (!mustFinish || hasToolCalls(message) || finish === "stop" || finish === "tool_calls") return message;
  throw new UnfinishedReply({ ...message, finish });
}

/** Each request that a hook makes is a step of its own, which is billed by the provider that it went to. */
async function requestThroughHooks<Deps>(
  scope: Scope,
  first: ModelCall,
  asking: Asking<Deps>,
): Promise<AssistantMessage> {
  const { turn, state, partial } = asking;
  const { journal, failures } = scope.env.run;
  const failedKeys: string[] = [];
  let lastError: unknown;
  let requests = 0;

  const innermost = async (call: ModelCall): Promise<AssistantMessage> => {
    checkModelCall(call);
    const key = `call-${++requests}`;
    if (partial.text) {
      // A reader of `stream` cannot be told to drop what it has.
      if (state.onText && lastError) throw lastError;
      turn.emit({
        type: "retry",
        error: lastError ? errorMessage(lastError) : "An extension asked again.",
        delayMs: 0,
      });
      partial.text = "";
    }
    for (const secret of secretsOf(call.provider)) journal?.masking.keys.add(secret);
    const { prices } = call.provider === first.provider ? asking : await modelFacts(scope, call.provider, key);
    const input: JsonObject | undefined = journal && describeChanges(first, call);
    try {
      const spec = { key, kind: "model", onCrash: "rerun", input } as const;
      return await step(scope, spec, (inner) => request(inner, call, { ...asking, prices }));
    } catch (error) {
      failedKeys.push(scope.keyOf(key));
      lastError = error;
      throw error;
    }
  };
  const chain = throughHooks(scope, hookCaller(state), {
    hook: "model",
    innermost,
    layer: async (extension, { call, next, context }) => parseReply(await extension.model?.(call, next, context)),
  });
  try {
    return await chain(first);
  } catch (error) {
    // If this ends the run, a resume tries all of them again, and not just the last fallback.
    for (const key of failedKeys) failures.failed(scope.path, key, error);
    throw error;
  }
}

function checkModelCall(call: ModelCall): void {
  if (typeof call?.provider?.chat === "function" && Array.isArray(call.messages) && Array.isArray(call.tools)) return;
  throw new ConfigError("invalid_option", "A model hook must pass a whole call on, as in next({ ...call, provider }).");
}
