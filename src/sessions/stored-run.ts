/** Reads a run that some other code drives, or that nobody does. */
import type { Message } from "../core/message.ts";
import { parseMessage } from "../core/parse-message.ts";
import type { Backend, RunRow } from "../journal/backend.ts";
import type { Entry, Header, Transcript } from "../journal/entry.ts";
import { turnName, turnNumber } from "../journal/keys.ts";
import { Past } from "../journal/past.ts";
import { toRecord } from "../journal/records.ts";
import { finalResult, waitingResult } from "../views/call-state.ts";
import { type Call, hasEnded } from "../views/changes.ts";
import { awaitsCheck, RunFold } from "../views/run-fold.ts";
import { withoutText } from "../core/call-prompts.ts";

/** A run's row, and its entries up to the last that the row knows of. */
export class StoredRun {
  readonly row: RunRow;
  readonly entries: readonly Entry[];
  readonly past: Past;
  #fold: RunFold | undefined;

  private constructor(row: RunRow, entries: readonly Entry[]) {
    this.row = row;
    this.entries = entries;
    this.past = new Past(row.id, entries);
  }

  /** Gives nothing if the run has been deleted since the row was read. */
  static async read(backend: Backend, row: RunRow | undefined): Promise<StoredRun | undefined> {
    const entries = row ? await backend.entries(row.id, 0, row.lastSeq) : [];
    return row && entries.length > 0 ? new StoredRun(row, entries) : undefined;
  }

  get fold(): RunFold {
    const { id } = this.row;
    return (this.#fold ??= RunFold.of(
      id,
      this.entries.map((entry) => toRecord(id, entry)),
    ));
  }

  /** The place that the run's last stretch goes on from. */
  get base(): Header["history"] {
    return this.#lastReturn?.history ?? this.past.header.history;
  }

  /** The outermost agent's calls that have not ended, or whose ends the model has not been told. */
  get outstandingCalls(): Call[] {
    const { fold } = this;
    const last = fold.lastTurn ? fold.callsOf(fold.lastTurn).filter((call) => !hasEnded(call)) : [];
    return [...new Set([...this.untoldCalls, ...last])];
  }

  /** The calls that the conversation shows as waiting, whether or not they have ended since. */
  get untoldCalls(): Call[] {
    const told = new Set([...this.past.returns.values()].flat().flatMap(({ calls }) => calls));
    return [...this.past.leftCalls].flatMap((key) => (told.has(key) ? [] : (this.fold.calls.get(key) ?? [])));
  }

  /** Whether it is running, and all that it does is to sleep in its calls or to wait there for others. */
  get isResting(): boolean {
    const waits = this.outstandingCalls.filter((call) => !hasEnded(call)).map((call) => this.fold.waitsOf(call));
    const isAsking = this.fold.lastTurn?.status === "asking";
    return (
      !isAsking && waits.every(({ length }) => length > 0) && waits.flat().some(({ wait }) => wait.kind === "timer")
    );
  }

  /**
   * What the run's last stretch has said, from its records alone. A call with no result is shown as waiting if the
   * run will go on, and otherwise with what is known of it.
   */
  transcriptSoFar({ goesOn }: { goesOn: boolean }): Transcript {
    const { fold, past } = this;
    const items: (string | Message)[] = [];
    const began = this.#lastReturn;
    const lastReturn = turnNumber(fold.returns.at(-1)?.turn ?? "") ?? 0;
    const lastTurn = Math.max(1, lastReturn, (turnNumber(fold.lastTurn?.key ?? "") ?? 0) + 1);
    for (let number = turnNumber(began?.turn ?? "") ?? 1; number <= lastTurn; number++) {
      const key = turnName(number);
      const turn = fold.turns.get(key);
      const isBeforeStretch = key === began?.turn;
      if (!isBeforeStretch) items.push(...(turn ? this.#givenTo(turn.key, turn.given) : this.#notYetGiven(number)));
      const returns = fold.returns.filter((each) => each.turn === key && each.seq >= (began?.seq ?? 0));
      items.push(...returns.flatMap(({ messages }) => messages));
      if (!turn?.reply) continue;
      if (awaitsCheck(turn)) items.push(withoutText(turn.reply.message, { keepsCalls: false }));
      else items.push(turn.isWithheld ? turn.reply.message : turn.reply.key);
      for (const call of fold.callsOf(turn)) {
        const isWaiting = past.leftCalls.has(call.key) || (goesOn && !hasEnded(call));
        if (isWaiting) items.push(waitingResult(call.made!));
        else items.push(call.result ? call.key : finalResult(call, call.made!));
      }
    }
    const waiting = goesOn ? this.outstandingCalls.map(({ key }) => key) : undefined;
    return { continues: true, items, agent: fold.agentInCharge(), waiting, kept: past.keptForNext };
  }

  get #lastReturn(): Extract<Entry, { type: "came_back" }> | undefined {
    return this.entries.filter((entry) => entry.type === "came_back").findLast(({ history }) => history !== undefined);
  }

  /** The results of calls are put in from the calls themselves. Those before the first turn close a given history. */
  #givenTo(turn: string, given: readonly Message[]): Message[] {
    return given.filter(({ role }) => role !== "tool" || turn === turnName(1));
  }

  /** The messages for a turn that has not asked the model yet. */
  #notYetGiven(number: number): Message[] {
    const { fold, past } = this;
    const news = (fold.news.get(turnName(number)) ?? []).filter(({ refused }) => refused === undefined);
    const hasPrompt = number === 1 && past.header.input !== null && !fold.isPromptHeld;
    return [...(hasPrompt ? [messageOf(past.header)] : []), ...news.map(({ message }) => message)];
  }
}

/** An appended message is stored whole, and any other as the user's prompt. */
export function messageOf({ whenBusy, kind, input }: Header): Message {
  const isWhole = whenBusy === "append" || kind === "appended";
  return parseMessage(isWhole ? input : { role: "user", content: input });
}
