/** Turns a run's records, and the text that is streaming now, into what its owner may see. */
import {
  AgentLiteError,
  type AssistantMessage,
  extractText,
  type Json,
  type Message,
  parseMessage,
  type RecordedError,
  type RunRecord,
  type Wait,
} from "../index.ts";
import { describeStop, isRecord, parseContent, parseReply } from "../core/internal.ts";
import { addUsage, NO_USAGE } from "../runs/internal.ts";
import { CallList } from "./call-list.ts";
import type { Draft } from "./live-runs.ts";
import { ShownText } from "./shown-text.ts";
import type { Disclosure, EndUpdate, MessageUpdate, Update, UpdateBody } from "./update.ts";

type RecordOf<Type> = Extract<RunRecord, { type: Type }>;

/** A turn of the outermost agent. */
interface Turn {
  readonly key: string;
  readonly text: ShownText;
  isAsking: boolean;
  /** An answer that a check may still refuse. */
  held?: AssistantMessage;
  isBeingChecked?: boolean;
  /** Its reply stands. */
  isAccepted?: boolean;
  error?: RecordedError;
}

const TURN_STEP = /^(turn-\d+)\/(model|until|news)(?:-\d+)?$/;

export class RunView {
  /** The last record that has been added. */
  seq = 0;
  readonly #runId: string;
  readonly #disclosure: Disclosure;
  readonly #calls: CallList;
  /** The channels that have had a signal since the run last ended. */
  readonly #signalled = new Set<string>();
  #turn: Turn | undefined;
  #ending: RecordOf<"run_end"> | undefined;
  #usage = NO_USAGE;
  #isGraph = false;

  constructor(runId: string, disclosure: Disclosure) {
    this.#runId = runId;
    this.#disclosure = disclosure;
    this.#calls = new CallList(runId, disclosure);
  }

  /** Whether it has ended, or has paused with nothing that will have it resumed at once. */
  isSettled(now: number): boolean {
    const isOver = (wait: Wait): boolean =>
      this.#calls.hasEnded(wait) ||
      (wait.deadline ?? Infinity) <= now ||
      (wait.kind === "signal" && this.#signalled.has(wait.name));
    return this.#ending !== undefined && !this.#ending.waits?.some(isOver);
  }

  addRecords(records: readonly RunRecord[]): Update[] {
    return records.flatMap((record) => {
      this.seq = record.seq;
      return this.#numbered(this.#add(record));
    });
  }

  addDraft(draft: Draft | undefined): Update[] {
    const turn = this.#turn;
    return turn?.isAsking && draft?.turn === turn.key ? this.#numbered(turn.text.catchUp(draft)) : [];
  }

  /** The rest of a draft that is being shown. Once the reply's record is added, that would wait for the reply's check. */
  continueDraft(): Update[] {
    return this.#turn?.isAsking ? this.#numbered(this.#turn.text.continueDraft()) : [];
  }

  /** The last updates of a run that has settled. */
  finish(): Update[] {
    if (!this.#ending) return [];
    const { status, answer, reason } = this.#ending;
    const waits = status === "paused" ? this.#calls.waits : [];
    const end = { ...this.endAs(status), answer, reason, problem: this.#problem(this.#ending), waits };
    return this.#numbered([...(status === "paused" ? [] : this.#calls.unfinished()), end]);
  }

  endAs(status: EndUpdate["status"]): EndUpdate {
    return { type: "end", runId: this.#runId, status, waits: [], usage: this.#usage };
  }

  #numbered(updates: readonly UpdateBody[]): Update[] {
    return updates.map((update) => ({ ...update, seq: this.seq }));
  }

  #add(record: RunRecord): UpdateBody[] {
    switch (record.type) {
      case "run_start":
        this.#isGraph = record.kind === "graph";
        return [promptOf(record)];
      case "run_resume":
        this.#ending = undefined;
        return [];
      case "run_end":
        return this.#endRun(record);
      case "step_start":
        return this.#startStep(record.key);
      case "step_end":
        if (record.usage) this.#usage = addUsage(this.#usage, record.usage);
        return [...this.#endStep(record), ...this.#calls.endStep(record)];
      case "wait_end":
        return this.#calls.endWait(record.id, record.decision);
      case "signal":
        this.#signalled.add(record.channel);
        return [];
      case "progress":
        return [{ type: "progress", name: record.name, data: record.data }];
      default:
        return [];
    }
  }

  #startStep(stepKey: string): UpdateBody[] {
    const [, key, step] = TURN_STEP.exec(stepKey) ?? [];
    const last = this.#turn;
    if (step === "until" && last) last.isBeingChecked = true;
    if (step === "news") return this.#accept();
    if (step !== "model" || key === undefined) return [];
    // The model is asked again, so what it last said was cut off or refused.
    const retraction = last && !last.isAccepted ? last.text.retract() : [];
    this.#turn = { key, text: new ShownText(this.#disclosure), isAsking: true };
    return last?.key === key ? retraction : [...retraction, { type: "turn" }];
  }

  #endStep({ key, status, value, error }: RecordOf<"step_end">): UpdateBody[] {
    const step = TURN_STEP.exec(key)?.[2];
    const turn = this.#turn;
    if (step === "news" && status === "finished") return messagesIn(value);
    if (!turn || step === undefined) return [];
    if (step === "model") Object.assign(turn, { isAsking: false, error });
    if (status !== "finished") return [];
    if (step === "until") {
      turn.isBeingChecked = false;
      if (value === true) return this.#accept();
      turn.held = undefined;
      return turn.isAccepted ? [] : turn.text.retract();
    }
    turn.held = parseReply(value);
    const { toolCalls } = turn.held;
    return toolCalls ? [...this.#accept(), ...this.#calls.addCalls(turn.key, toolCalls)] : [];
  }

  #endRun(ending: RecordOf<"run_end">): UpdateBody[] {
    const { status, answer, waits = [], cutText } = ending;
    this.#ending = ending;
    this.#signalled.clear();
    if (status === "done" && this.#isGraph) return answer ? [{ type: "text", text: JSON.stringify(answer) }] : [];
    const cut = cutText === undefined ? [] : (this.#turn?.text.complete({ text: cutText }) ?? []);
    if (status === "stopped" || status === "failed") return cut;
    return [...cut, ...this.#accept(), ...this.#calls.pause(waits)];
  }

  #accept(): UpdateBody[] {
    const turn = this.#turn;
    if (!turn?.held || turn.isBeingChecked || turn.isAccepted) return [];
    turn.isAccepted = true;
    const reasoning = turn.held.content.map((part) => (part.type === "reasoning" ? part.text : "")).join("");
    return turn.text.complete({ reasoning, text: extractText(turn.held) });
  }

  #problem({ status, reason, detail, error: failure }: RecordOf<"run_end">): string | undefined {
    if (reason) return detail ?? describeStop(reason);
    const error = status === "paused" ? this.#turn?.error : failure;
    if (!error) return undefined;
    return this.#disclosure.onError?.(new AgentLiteError(error.code ?? "failed", error.message)) ?? "The agent failed.";
  }
}

/** The message that a run, or a queued one, begins with. A graph's is its first state. */
export function promptOf({ runId: id, kind, input }: RecordOf<"run_start">): MessageUpdate {
  if (!isRecord(input)) return { type: "message", id, role: "user", content: parseContent(input ?? "") };
  if (kind !== "graph" && isChatMessage(input)) return toUpdate(id, parseMessage(input));
  const isPrompt = typeof input.prompt === "string" && Object.keys(input).length === 1;
  return { type: "message", id, role: "user", content: parseContent(isPrompt ? input.prompt : JSON.stringify(input)) };
}

/** A graph that waits for a worker is not yet known as one, and its state may have fields of these names. */
function isChatMessage({ role, content }: Record<string, unknown>): boolean {
  return (role === "user" || role === "assistant") && Array.isArray(content) && content.every(isRecord);
}

function messagesIn(news: Json | undefined): MessageUpdate[] {
  // This is what the step `news` returns.
  const { messages } = news as unknown as { messages: { runId: string; message: Message; refused?: string }[] };
  return messages.filter(({ refused }) => refused === undefined).map(({ runId, message }) => toUpdate(runId, message));
}

function toUpdate(id: string, { role, content }: Message): MessageUpdate {
  return { type: "message", id, role: role === "assistant" ? role : "user", content };
}
