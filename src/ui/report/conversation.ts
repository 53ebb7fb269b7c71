/** A model step stores only what was new. This adds an agent's steps up to the conversation that its loop had. */
import type { JsonObject, Message } from "../../index.ts";
import { applyPlan, fingerprint, type Plan, withNotes } from "../../agent/internal.ts";
import { list, record, sameJson } from "../../util/index.ts";
import { callName, compactionName, TURN_STEP } from "../../views/internal.ts";
import { withoutText } from "../../core/internal.ts";
import { childNamed, modelCallsOf, turnsOf } from "./find.ts";
import type { Item, Report } from "./model.ts";

export interface Conversation {
  messages: Message[];
  /** The message that shortening keeps word for word. */
  prompt: Message | undefined;
  /** The model, the system prompt, the tools and the settings, as the steps have stored them. */
  readonly fields: Record<string, unknown>;
  readonly notes: string[];
}

/** The conversation as the model call or the compaction `until` found it. Without one, as the agent left it. */
export function conversationOf(report: Report, agent: Item, until?: Item): Conversation {
  const conversation = startOf(report, agent);
  /** The turn whose calls have no results in the conversation yet. */
  let lastTurn: Item | undefined;
  for (const turn of turnsOf(agent)) {
    const calls = modelCallsOf(turn);
    const steered = steeringIn(turn);
    if (calls.length === 0 && !turn.children.some((child) => child === until)) continue;
    const added = messagesIn(calls[0]);
    const isFirst = lastTurn === undefined;
    if (isFirst && agent.input !== null) conversation.prompt = added.find(({ role }) => role === "user");
    if (steered) conversation.prompt = added.findLast((message) => sameJson(message, steered));
    const cameBack = turn.children.some(({ returned }) => returned?.hasHistory);
    if (!cameBack) addResults(conversation, lastTurn, added);
    addLateResults(conversation, turn, report);
    if (cameBack) conversation.messages.push(...added);
    lastTurn = turn;
    if (calls.length === 0) {
      conversation.notes.push("Messages that came after the last reply are stored with the next, so may be missing.");
    } else if (!followCalls(conversation, turn, until)) continue;
    return conversation;
  }
  addResults(conversation, lastTurn, []);
  return conversation;
}

/** Goes through a turn's compactions and model calls. Says whether it has come to `until`. */
function followCalls(conversation: Conversation, turn: Item, until: Item | undefined): boolean {
  const calls = modelCallsOf(turn);
  for (const [index, call] of calls.entries()) {
    const compaction = childNamed(turn, compactionName(index + 1));
    const { messages: _added, ...changes } = record(call.input);
    Object.assign(conversation.fields, changes);
    if (call.sent?.hasNoToolInstructions) conversation.fields.toolInstructions = undefined;
    if (until && compaction === until) return true;
    // A compaction stores its plan.
    if (compaction?.value) conversation.messages = applyPlan(conversation, compaction.value as Plan);
    if (call === until) return true;
    if (call.refusedParts) leaveOut(conversation, call);
    if (call.status !== "done") continue;
    if (!until || !calls.includes(until)) {
      conversation.messages.push(replyOf(turn, call));
      return false;
    }
    conversation.notes.push("The call before this one has since been made again, so what it was refused is not known.");
  }
  return turn.children.some((child) => child === until);
}

/** Each call has one result, in the order of the calls. One that no step returned is among the `added` messages. */
function addResults({ messages }: Conversation, turn: Item | undefined, added: readonly Message[]): void {
  const reply = messages.at(-1);
  const calls = turn && reply?.role === "assistant" ? (reply.toolCalls ?? []) : [];
  const rest = [...added];
  for (const [index, call] of calls.entries()) {
    const [next] = rest;
    const step = turn && childNamed(turn, callName(index + 1));
    if (next?.role === "tool" && next.toolCallId === call.id) messages.push(...rest.splice(0, 1));
    else if (step?.value) messages.push(messageOf(step));
  }
  messages.push(...rest);
}

/** What the model was told, before this turn, of the calls that the conversation had gone on without. */
function addLateResults(conversation: Conversation, turn: Item, { laterHistories }: Report): void {
  for (const { seq, hasHistory, messages } of turn.children.flatMap(({ returned }) => returned ?? [])) {
    const history = laterHistories?.[seq];
    if (hasHistory) conversation.messages = [...(history ?? [])];
    if (hasHistory && !history) conversation.notes.push("The conversation that it went on from has been pruned.");
    conversation.messages.push(...messages);
  }
}

function leaveOut(conversation: Conversation, { refusedParts = [], error = "" }: Item): void {
  const { messages, prompt } = conversation;
  conversation.messages = withNotes(messages, { places: refusedParts, message: error });
  if (prompt) conversation.prompt = conversation.messages[messages.indexOf(prompt)];
}

function startOf(report: Report, agent: Item): Conversation {
  const [firstCall] = turnsOf(agent).flatMap(modelCallsOf);
  const { earlier } = record(firstCall?.input);
  const start = { messages: [], prompt: undefined, fields: {}, notes: [] };
  if (agent === report.root && report.history.length > 0) return { ...start, messages: [...report.history] };
  if (typeof earlier !== "string") return start;
  const continued = agentsBefore(report.root, agent)
    .reverse()
    .find((each) => fingerprint(finalConversation(report, each).messages) === earlier);
  if (continued) {
    const { messages, notes } = finalConversation(report, continued);
    return { ...start, messages: [...messages], notes: [...notes] };
  }
  const count = Number.parseInt(earlier, 10);
  const note = `It went on from an earlier conversation, which is not stored with this run. Messages missing: ${count}.`;
  return { ...start, notes: [note] };
}

const finalConversations = new WeakMap<Item, Conversation>();

function finalConversation(report: Report, agent: Item): Conversation {
  const conversation = finalConversations.get(agent) ?? conversationOf(report, agent);
  finalConversations.set(agent, conversation);
  return conversation;
}

/** A nested run's history is not stored, but it is often what an earlier one in the same run has left. */
function agentsBefore(root: Item, agent: Item): Item[] {
  const inside = (item: Item): Item[] => item.children.flatMap((child) => [child, ...inside(child)]);
  const agents = inside(root).filter((item) => turnsOf(item).length > 0);
  return agents.slice(0, Math.max(0, agents.indexOf(agent)));
}

/** The last message from a user that reached the agent before this turn, while it was at work. */
function steeringIn(turn: Item): unknown {
  const news = list(record(childNamed(turn, TURN_STEP.news)?.value).messages).map(record);
  return news.findLast(({ message, refused }) => refused === undefined && record(message).role === "user")?.message;
}

function messagesIn(call: Item | undefined): Message[] {
  // The loop stored these.
  return list(record(call?.input).messages) as Message[];
}

function replyOf(turn: Item, call: Item): Message {
  const reply = messageOf(call);
  const isWithheld = reply.role === "assistant" && childNamed(turn, TURN_STEP.check)?.isWithheld;
  return isWithheld ? withoutText(reply, { keepsCalls: reply.toolCalls !== undefined }) : reply;
}

function messageOf(step: Item): Message {
  // A model step and a tool step each return a message.
  return step.value as JsonObject as unknown as Message;
}
