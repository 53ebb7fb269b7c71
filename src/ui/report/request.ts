/** What a model call sent to its provider. It reads only the report, so it also runs in a browser. */
import type { Message, ModelSettings, ToolSpec } from "../../index.ts";
import { asText, summaryPrompt } from "../../agent/internal.ts";
import { forcesCall, withChoiceInWords, withToolsInText } from "../../core/internal.ts";
import { list, record, text } from "../../util/index.ts";
import { turnNumber } from "../../views/internal.ts";
import { type Conversation, conversationOf } from "./conversation.ts";
import { modelCallsOf, nameOf, pathTo } from "./find.ts";
import type { Item, Report } from "./model.ts";

export interface ShownRequest {
  readonly model: string;
  readonly systemPrompt: string | undefined;
  readonly messages: readonly Message[];
  readonly tools: readonly ToolSpec[];
  readonly settings: ModelSettings | undefined;
  /** Whatever cannot be known of it, in words. */
  readonly notes: readonly string[];
}

/** Nothing if the key is not that of a model call. For the hooks round a call, it is the last request that they sent. */
export function requestOf(report: Report, key: string): ShownRequest | undefined {
  const path = pathTo(report.root, key);
  const [call, parent] = path.toReversed();
  if (call?.key !== key || call.kind !== "model" || !parent) return undefined;
  if (parent.kind === "model" && path.at(-3)?.kind !== "group") {
    // The hooks round a summary have sent it.
    const [, , compaction, , agent] = path.toReversed();
    return agent && withChanges(summaryRequest(conversationOf(report, agent, compaction), parent), call);
  }
  const isInTurn = parent.kind === "group";
  const [step, turn, agent] = path.toReversed().slice(isInTurn ? 0 : 1);
  if (!step || !turn || !agent) return undefined;
  const conversation = conversationOf(report, agent, step);
  if (step.kind !== "model") {
    const sent = modelCallsOf(call).at(-1);
    return sent ? withChanges(summaryRequest(conversation, call), sent) : summaryRequest(conversation, call);
  }

  const given = loopRequest(conversation, turn);
  const throughHooks = isInTurn ? modelCallsOf(call).at(-1) : call;
  const request = throughHooks ? withChanges(given, throughHooks) : given;
  const notes = [...request.notes];
  const openCalls = (throughHooks ?? call).sent?.openCalls ?? call.sent?.openCalls;
  if (openCalls)
    notes.push("It also listed the session's open calls, and had the tools that end them. That is not stored.");
  if (call.isHooked && !throughHooks) notes.push("The extensions were given this request, and sent none.");
  const sent = conversation.fields.toolMode === "text" ? withToolsInText(withChoiceInWords(request)) : request;
  return { ...sent, notes };
}

function loopRequest({ messages, fields, notes }: Conversation, turn: Item): ShownRequest {
  const { model, systemPrompt, tools, settings } = fromStored(fields);
  const instructions = text(fields.toolInstructions);
  // A forced call holds for the first turn only.
  const isChoiceSpent = forcesCall(settings?.toolChoice) && turnNumber(nameOf(turn)) !== 1;
  return {
    model,
    systemPrompt: instructions ? [systemPrompt, instructions].filter(Boolean).join("\n\n") : systemPrompt,
    messages,
    tools,
    settings: isChoiceSpent ? { ...settings, toolChoice: undefined } : settings,
    notes,
  };
}

/** A request that a hook has sent stores how it differs from the one that the hooks were given. */
function withChanges(given: ShownRequest, call: Item): ShownRequest {
  const { replaced, ...changes } = record(call.input);
  const { from = 0, to = 0, by } = record(replaced);
  // The step stored these messages.
  const messages = given.messages.toSpliced(Number(from), Number(to) - Number(from), ...(list(by) as Message[]));
  return { ...given, ...fromStored({ ...given, ...changes }), messages };
}

function summaryRequest({ messages, fields, notes }: Conversation, call: Item): ShownRequest {
  const { model, summarizes } = record(call.input);
  const maxChars = call.sent?.maxChars;
  const isKnown = typeof maxChars === "number";
  const { settings } = fromStored(fields);
  return {
    model: text(model),
    systemPrompt: undefined,
    messages: [summaryPrompt(asText(messages.slice(0, Number(summarizes))), isKnown ? maxChars : Infinity)],
    tools: [],
    settings: settings && { ...settings, toolChoice: undefined, stop: undefined },
    notes: isKnown ? notes : [...notes, "The middle of this text may have been left out, to make it fit."],
  };
}

function fromStored(fields: Record<string, unknown>): Omit<ShownRequest, "messages" | "notes"> {
  // The loop stored these, with `null` for what is absent.
  return {
    model: text(fields.model),
    systemPrompt: (fields.systemPrompt ?? undefined) as string | undefined,
    tools: list(fields.tools) as ToolSpec[],
    settings: (fields.settings ?? undefined) as ModelSettings | undefined,
  };
}
