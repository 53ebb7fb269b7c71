/** What a model step stores of its request: only what the journal does not have yet. */
import { type JsonObject, sameJson } from "../util/json.ts";
import type { ToolSpec } from "../core/provider.ts";
import type { Sent } from "../journal/entry.ts";
import type { Scope } from "../journal/scope.ts";
import type { ModelCall } from "./extension.ts";
import type { LoopState } from "./loop-state.ts";

/** What the journal needs to tell this request from the one before: new messages and changed settings. */
export function describeRequest<Deps>(
  turn: Scope,
  key: string,
  state: LoopState<Deps>,
): { input: JsonObject; sent?: Sent } {
  const { agent, recorded, conversation } = state;
  const now: Record<string, unknown> = {
    model: agent.provider.model,
    systemPrompt: state.systemPrompt ?? null,
    tools: specsOf(agent.tools.list()),
    toolInstructions: agent.tools.instructions,
    settings: state.settings ?? null,
    toolMode: agent.toolMode,
    earlier: state.earlier,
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
  if (isReplayed && past.start.sent?.hasNoToolInstructions) recorded.toolInstructions = undefined;
  // JSON has no way to say that a field has become `undefined`.
  const hasLostInstructions = now.toolInstructions === undefined && fields.includes("toolInstructions");
  if (!hasLostInstructions && !state.openCalls) return { input };
  return {
    input,
    sent: { hasNoToolInstructions: hasLostInstructions || undefined, openCalls: state.openCalls?.count },
  };
}

/** How a request that a hook has sent differs from the one that the hooks were given. */
export function describeChanges(given: ModelCall, sent: ModelCall): JsonObject {
  const changes: Record<string, unknown> = { model: sent.provider.model };
  if (sent.systemPrompt !== given.systemPrompt) changes.systemPrompt = sent.systemPrompt ?? null;
  if (!sameJson(sent.settings, given.settings)) changes.settings = sent.settings ?? null;
  if (!sameJson(specsOf(sent.tools), specsOf(given.tools))) changes.tools = specsOf(sent.tools);
  if (sent.messages !== given.messages) changes.replaced = replacedMessages(given.messages, sent.messages);
  // Messages, specs and settings are all plain JSON.
  return changes as JsonObject;
}

/** The messages from `from` up to `to` gave way to `by`. Nothing if the two lists are the same. */
function replacedMessages(before: ModelCall["messages"], after: ModelCall["messages"]): object | undefined {
  const shorter = Math.min(before.length, after.length);
  let from = 0;
  while (from < shorter && sameJson(before[from], after[from])) from++;
  let keptAtEnd = 0;
  while (from + keptAtEnd < shorter && sameJson(before.at(-1 - keptAtEnd), after.at(-1 - keptAtEnd))) keptAtEnd++;
  const to = before.length - keptAtEnd;
  const by = after.slice(from, after.length - keptAtEnd);
  return from === to && by.length === 0 ? undefined : { from, to, by };
}

const specs = new WeakMap<readonly ToolSpec[], ToolSpec[]>();

/** The same array for the same list, which makes comparing it with the last turn's free. */
function specsOf(tools: readonly ToolSpec[]): ToolSpec[] {
  const known =
    specs.get(tools) ?? tools.map(({ name, description, parameters }) => ({ name, description, parameters }));
  specs.set(tools, known);
  return known;
}
