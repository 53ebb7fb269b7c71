/** One turn's model call as a step: plain, or inside the extensions' hooks. */
import { ChatProviderError, describeStop, errorCode, errorMessage } from "../core/errors.ts";
import { type AssistantMessage, extractText, hasToolCalls } from "../core/message.ts";
import { parseReply } from "../core/parse-message.ts";
import { withPassingNote } from "../core/passing-note.ts";
import type { ModelSettings } from "../core/settings.ts";
import type { Prices } from "../core/usage.ts";
import type { Scope } from "../journal/scope.ts";
import { step } from "../journal/step.ts";
import { callModel } from "./call-model.ts";
import { describeRequest } from "./describe-request.ts";
import type { ModelCall } from "./extension.ts";
import { requestThroughHooks } from "./hooked-request.ts";
import { hasHook } from "./hooks.ts";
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
  const isChecked = hasHook(extensions, "answer");
  const isHeld = isChecked || extensions.some(({ extension }) => extension.model && !extension.streams);
  const asking: Asking<Deps> = { key, prices, settings, mustFinish, turn, state, isHeld, partial: { text: "" } };
  const hooked = hasHook(extensions, "model") || undefined;
  const { journal } = turn.env.run;
  const { input, sent: described } = (journal && describeRequest(turn, key, state)) ?? {};
  const sent = isChecked ? ({ ...described, isChecked } as const) : described;
  const recorded = turn.hasFinished(key) ? journal?.past.steps.get(turn.keyOf(key))?.start : undefined;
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
      const message = await (hooked ? askThroughHooks(scope, call, asking) : request(scope, call, asking));
      if ((isHeld || hooked) && !isChecked) showInPlace(extractText(message), asking);
      return message;
    });
    conversation.add(reply, turn.keyOf(key));
    if ((recorded ? recorded.sent?.isChecked : isChecked) && extractText(reply).trim()) conversation.held = reply;
    conversation.cutText = undefined;
    state.stream?.endReply();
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
export function showText<Deps>(turn: Scope, { stream }: LoopState<Deps>, text: string): void {
  if (!text) return;
  stream?.add(text);
  turn.emit({ type: "text", text });
}

function showInPlace<Deps>(text: string, { turn, state, partial }: Asking<Deps>): void {
  if (text.trim() === partial.text.trim()) return;
  if (text.startsWith(partial.text)) return showText(turn, state, text.slice(partial.text.length));
  takeBack({ turn, state, partial }, "An extension replaced the reply.");
  showText(turn, state, text);
}

function takeBack<Deps>({ turn, state, partial }: Pick<Asking<Deps>, "turn" | "state" | "partial">, why: string): void {
  if (!partial.text) return;
  state.stream?.retract(partial.text);
  turn.emit({ type: "retry", error: why, delayMs: 0 });
  partial.text = "";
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
      stream: state.stream,
      filterText: call.filterText,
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

function askThroughHooks<Deps>(scope: Scope, first: ModelCall, asking: Asking<Deps>): Promise<AssistantMessage> {
  return requestThroughHooks(scope, first, {
    caller: hookCaller(asking.state),
    prices: asking.prices,
    beforeRequest: (lastError) => takeBack(asking, lastError ? errorMessage(lastError) : "An extension asked again."),
    send: (inner, call, prices) => request(inner, call, { ...asking, prices }),
  });
}
