/** The one reader of a run's records. It turns them, one at a time, into turns, calls, waits and messages. */
import { isRecord, type Json } from "../util/json.ts";
import { extractText, type Message } from "../core/message.ts";
import type { Wait } from "../core/outcome.ts";
import { parseContent, parseMessage, parseReply } from "../core/parse-message.ts";
import { list, record } from "../util/wire-values.ts";
import { addUsage, NO_USAGE } from "../journal/budget.ts";
import type { News } from "../journal/entry.ts";
import {
  backgroundChildOf,
  callOfStep,
  outermostCallOf,
  stepOfWait,
  type TurnStep,
  turnStepOf,
} from "../journal/keys.ts";
import { APPENDED, QUEUED } from "../journal/labels.ts";
import type { RunRecord } from "../journal/records.ts";
import { withoutText } from "../core/call-prompts.ts";
import { CallFold } from "./call-fold.ts";
import type { Call, Change, ChangeBody, FoldedWait, Said, Turn } from "./changes.ts";

export type RecordOf<Type> = Extract<RunRecord, { type: Type }>;

export class RunFold {
  /** The number of the last record that has been added. */
  seq = 0;
  start: RecordOf<"run_start"> | undefined;
  /** How the run has ended or paused, unless it has been taken up again since. */
  ending: RecordOf<"run_end"> | undefined;
  usage = NO_USAGE;
  /** Those of every depth, by key. */
  readonly turns = new Map<string, Turn>();
  /** The outermost agent's last. */
  lastTurn: Turn | undefined;
  /** What the run took from its mailbox before each turn, by the key of that turn. */
  readonly news = new Map<string, News["messages"]>();
  readonly returns: RecordOf<"come_back">[] = [];
  /** The keys of the calls that the conversation has gone on without, and whose ends the model has not been told. */
  readonly untoldCalls = new Set<string>();
  /** Whether a check of the prompt has begun and not passed it. */
  isPromptHeld = false;
  readonly runId: string;
  readonly #calls = new CallFold();
  /** The channels that have had a signal since the run last ended. */
  readonly #signalled = new Set<string>();
  #hasComeBack = false;

  constructor(runId: string) {
    this.runId = runId;
  }

  static of(runId: string, records: readonly RunRecord[]): RunFold {
    const fold = new RunFold(runId);
    for (const each of records) fold.add(each);
    return fold;
  }

  /** Those of every depth, by key. */
  get calls(): ReadonlyMap<string, Call> {
    return this.#calls.calls;
  }

  /** Those of every depth, by id, with the ones that have ended. */
  get waits(): ReadonlyMap<string, FoldedWait> {
    return this.#calls.waits;
  }

  /** The calls that the conversation shows without a result. */
  get unfinishedCalls(): Call[] {
    return this.#calls.unfinished;
  }

  /** The waits that the run has paused on, and that have not ended. */
  get shownWaits(): FoldedWait[] {
    return this.#calls.shownWaits;
  }

  /** The open waits of one of the outermost agent's calls, at any depth inside it. */
  waitsOf(call: Pick<Call, "key">): FoldedWait[] {
    return [...this.waits.values()].filter(({ wait, isOpen }) => isOpen && this.#callAround(wait.id) === call.key);
  }

  /** The calls that agents inside one of the outermost agent's calls have made, at any depth. */
  callsInside({ key }: Pick<Call, "key">): Call[] {
    return [...this.calls.values()].filter((call) => call.key !== key && this.#callAround(call.key) === key);
  }

  /** The work of a team's child counts as inside the lead's call that waits for that child, or else for any. */
  #callAround(key: string): string | undefined {
    const child = backgroundChildOf(key);
    if (child === undefined) return outermostCallOf(key);
    const waiting = this.unfinishedCalls.filter(
      (call) => call.name === COLLECT && outermostCallOf(call.key) === call.key,
    );
    return (waiting.find(({ input }) => record(input).id === child) ?? waiting[0])?.key;
  }

  /** The agent that a handoff has last put in charge of the run at this key, if one has, `before` the turn with that key. */
  agentInCharge(run = "", { before }: { before?: string } = {}): string | undefined {
    const all = [...this.turns.values()].filter(({ agent }) => agent === run);
    const end = all.findIndex(({ key }) => key === before);
    const turns = end === -1 ? all : all.slice(0, end);
    // If a reply has several handoffs, its first counts.
    const targets = turns.map((turn) => this.callsOf(turn).find(({ facts }) => facts?.handoff)?.facts?.handoff);
    return targets.findLast(Boolean) ?? (run === "" ? this.start?.agent : undefined);
  }

  /** The schema that the model was last given for the tool that an approval is for. */
  schemaFor({ id, name }: Extract<Wait, { name: string }>): unknown {
    const { agent } = turnStepOf(callOfStep(stepOfWait(id))) ?? {};
    const tools = [...this.turns.values()].flatMap((turn) => (turn.agent === agent ? turn.tools : []));
    return tools.findLast((tool) => tool.name === name)?.parameters;
  }

  callsOf({ key, reply }: Turn): Call[] {
    return this.#calls.of(key, reply?.message.toolCalls?.length ?? 0);
  }

  /** Whether it has ended, or has paused with nothing that will have it resumed at once. */
  isSettled(now: number): boolean {
    const isOver = (wait: Wait): boolean =>
      this.waits.get(wait.id)?.isOpen === false ||
      (wait.deadline ?? Infinity) <= now ||
      (wait.kind === "signal" && this.#signalled.has(wait.name));
    return this.ending !== undefined && !this.ending.waits?.some(isOver);
  }

  /** Takes the next record, and gives what the outermost agent's conversation gains from it. */
  add(next: RunRecord): Change[] {
    this.seq = next.seq;
    return this.#changesOf(next).map((change) => Object.assign(change, { seq: next.seq }));
  }

  #changesOf(next: RunRecord): ChangeBody[] {
    switch (next.type) {
      case "run_start":
        this.start = next;
        return [...promptOf(next), ...this.#calls.showKept(next.kept ?? [])];
      case "run_resume":
      case "run_queued":
        return this.#goOn(next);
      case "run_end":
        return this.#endRun(next);
      case "step_start":
        return this.#startStep(next);
      case "step_end":
        if (next.usage) this.usage = addUsage(this.usage, next.usage);
        return [...this.#endStep(next), ...this.#calls.endStep(next)];
      case "answer_refused":
        return this.#refuse(this.turns.get(next.key));
      case "wait":
        this.#calls.addWait(next.wait, next.at);
        return [];
      case "wait_end":
        return this.#calls.endWait(next);
      case "signal":
        this.#signalled.add(next.channel);
        return [];
      case "progress":
        return [{ type: "progress", name: next.name, data: next.data }];
      case "step_aside":
        for (const key of next.calls) this.untoldCalls.add(key);
        return [];
      case "come_back":
        for (const key of next.calls) this.untoldCalls.delete(key);
        this.returns.push(next);
        this.#hasComeBack = true;
        return [{ type: "late", id: lateReplyId(this.runId, next.seq), at: next.at }];
      default:
        return [];
    }
  }

  /** The wait for an outage to pass has no record of its end, as the next attempt ends it. */
  #goOn({ type }: RunRecord): ChangeBody[] {
    const outage = type === "run_resume" ? this.shownWaits.find(({ wait }) => isOutageWait(wait)) : undefined;
    this.ending = undefined;
    return outage ? this.#calls.endWait({ id: outage.wait.id }) : [];
  }

  #startStep(start: RecordOf<"step_start">): ChangeBody[] {
    this.#calls.startStep(start);
    const step = turnStepOf(start.key);
    if (step?.part === "model" && start.kind === "model") return this.#ask(step, start);
    const turn = step && this.turns.get(step.turn);
    if (step?.part === "until" && turn?.status === "replied") turn.status = "checking";
    if (step?.agent !== "") return [];
    if (step.part === "input") this.isPromptHeld = true;
    return step.part === "news" ? this.#accept(this.lastTurn) : [];
  }

  #ask({ turn: key, agent }: TurnStep, { seq, input, sent }: RecordOf<"step_start">): ChangeBody[] {
    const earlier = this.turns.get(key);
    const given = list(record(input).messages).map((message) => parseMessage(message));
    const tools = [...(earlier?.tools ?? []), ...list(record(input).tools).map(record)];
    // A request that is made again after an overflow has only what is new since the first.
    const turn: Turn = {
      key,
      agent,
      status: "asking",
      askedAt: seq,
      isChecked: sent?.isChecked === true,
      tools,
      given: given.length > 0 ? given : (earlier?.given ?? []),
    };
    this.turns.set(key, turn);
    if (agent !== "") return [];
    const last = this.lastTurn;
    const isNewTurn = last?.key !== key || this.#hasComeBack;
    this.lastTurn = turn;
    this.#hasComeBack = false;
    // The model is asked again, so what it last said was cut off or refused.
    const retraction: ChangeBody[] = last && last.status !== "accepted" ? [{ type: "retract" }] : [];
    return isNewTurn ? [...retraction, { type: "turn", key }] : retraction;
  }

  #endStep({ key, status, value, error, at }: RecordOf<"step_end">): ChangeBody[] {
    const step = turnStepOf(key);
    if (!step) return [];
    const isOutermost = step.agent === "";
    const isFinished = status === "finished";
    if (isOutermost && isFinished && step.part === "input") this.isPromptHeld = value !== undefined;
    if (isOutermost && isFinished && step.part === "news") return this.#takeNews(step.turn, value);
    const turn = this.turns.get(step.turn);
    if (turn && step.part === "until" && isFinished) {
      if (turn.status === "checking" && turn.reply?.message.toolCalls) return this.#releaseCalls(turn, value === true);
      if (value !== true) return this.#refuse(turn);
      if (turn.status === "checking") turn.status = "replied";
      return this.#accept(turn);
    }
    if (!turn || step.part !== "model") return [];
    turn.status = isFinished ? "replied" : "failed";
    turn.error = error;
    if (!isFinished) return [];
    const message = parseReply(value);
    turn.reply = { key, message, at };
    return !message.toolCalls || awaitsCheck(turn) ? [] : this.#releaseCalls(turn, true);
  }

  #releaseCalls(turn: Turn, keepsText: boolean): ChangeBody[] {
    const { key, agent, reply } = turn;
    if (!reply) return [];
    if (!keepsText) {
      turn.reply = { ...reply, message: withoutText(reply.message, { keepsCalls: true }) };
      turn.isWithheld = true;
    }
    turn.status = "replied";
    return [
      ...this.#accept(turn),
      ...this.#calls.addCalls(key, reply.message.toolCalls ?? [], { isShown: agent === "" }),
    ];
  }

  #takeNews(turn: string, value: Json | undefined): ChangeBody[] {
    // This is what the step returns.
    const { messages } = value as unknown as News;
    this.news.set(turn, messages);
    const said = messages.filter(({ isNote }) => !isNote);
    return said.map(({ runId, at, message, refused }) => ({ ...saidOf(runId, at, message), refused }));
  }

  #endRun(ending: RecordOf<"run_end">): ChangeBody[] {
    const { status, answer, waits = [], cutText, at } = ending;
    this.ending = ending;
    this.#signalled.clear();
    if (status === "done" && this.start?.kind === "graph") {
      return answer ? [{ type: "reply", turn: "answer", at, content: parseContent(JSON.stringify(answer)) }] : [];
    }
    const turn = this.lastTurn?.key;
    const cut: ChangeBody[] =
      cutText !== undefined && turn ? [{ type: "reply", turn, at, content: parseContent(cutText), isCut: true }] : [];
    if (status === "stopped" || status === "failed") return cut;
    return [...cut, ...this.#accept(this.lastTurn), ...this.#calls.pause(waits, at)];
  }

  #accept(turn: Turn | undefined): ChangeBody[] {
    if (turn?.status !== "replied" || !turn.reply) return [];
    turn.status = "accepted";
    const { message, at } = turn.reply;
    return turn.agent === "" ? [{ type: "reply", turn: turn.key, at, content: message.content }] : [];
  }

  /** Text that stands beside a call has been shown, and stays. */
  #refuse(turn: Turn | undefined): ChangeBody[] {
    if (!turn || turn.status === "accepted") return [];
    turn.status = "refused";
    return turn.agent === "" ? [{ type: "retract" }] : [];
  }
}

/** The tool with which a team's lead waits for a child. */
export const COLLECT = "agent__collect";

export const OUTAGE = "outage";

/** No key of a user's begins with a colon. */
export function outageWaitId(attempt: number): string {
  return `:${OUTAGE}-${attempt}`;
}

function isOutageWait({ id }: Wait): boolean {
  return id.startsWith(`:${OUTAGE}-`);
}

/** Whether the turn has text that no check has passed. */
export function awaitsCheck({ isChecked, status, reply }: Turn): boolean {
  return isChecked && status !== "accepted" && reply !== undefined && extractText(reply.message).trim() !== "";
}

export function lateReplyId(runId: string, seq: number): string {
  return `${runId}/late-${seq}`;
}

/** The message that a run, or a queued one, begins with. A graph's is its first state. */
function promptOf({ runId: id, kind, input, at, noteOn }: RecordOf<"run_start">): Said[] {
  if (input === null || noteOn) return [];
  const said = (content: unknown): Said[] => [
    { type: "message", id, at, role: "user", content: parseContent(content) },
  ];
  if (!isRecord(input)) return said(typeof input === "string" || Array.isArray(input) ? input : JSON.stringify(input));
  if ((kind === APPENDED || kind === QUEUED) && isWholeMessage(input)) return [saidOf(id, at, parseMessage(input))];
  const isPrompt = typeof input.prompt === "string" && Object.keys(input).length === 1;
  return said(isPrompt ? input.prompt : JSON.stringify(input));
}

/** A queued graph is not yet known as one, and its state may have fields of these names. */
function isWholeMessage({ role, content }: Record<string, unknown>): boolean {
  return (role === "user" || role === "assistant") && Array.isArray(content) && content.every(isRecord);
}

function saidOf(id: string, at: number, { role, content }: Message): Said {
  return { type: "message", id, at, role: role === "assistant" ? role : "user", content };
}
