/** What reaches a session's run from outside while it works or waits: new messages, and the ends of waiting calls. */
import { type ToolCall, type ToolMessage, userMessage } from "../core/message.ts";
import type { Wait } from "../core/outcome.ts";
import type { Backend } from "../journal/backend.ts";
import type { News } from "../journal/entry.ts";
import type { Halt } from "../journal/frame.ts";
import type { Scope } from "../journal/scope.ts";
import { markJoined, messageOf, type QueuedMessage, queuedMessages } from "../sessions/mailbox.ts";
import { step } from "../journal/step.ts";
import { toError } from "../journal/stored-error.ts";
import { redactMessage, refusalOfInput } from "./hooks.ts";
import { hasBegun, hookCaller, type LoopState } from "./loop-state.ts";
import { callEnded } from "./prompts.ts";

/** A call as its turn left it. */
export interface CallState {
  readonly call: ToolCall;
  readonly number: number;
  readonly result?: ToolMessage;
  /** What the model is told if the run ends now. */
  readonly fallback: string;
}

export class Inbox<Deps> {
  readonly #backend: Backend;
  readonly #session: string;
  readonly #state: LoopState<Deps>;
  /** The calls that the model was told are waiting, until it is told how they ended. */
  readonly #waiting = new Map<string, CallState>();
  readonly #waits: Wait[] = [];

  constructor(backend: Backend, session: string, state: LoopState<Deps>) {
    this.#backend = backend;
    this.#session = session;
    this.#state = state;
  }

  get waitingCalls(): number {
    return this.#waiting.size;
  }

  /** The numbers of the calls that the run goes on without, so that it can answer a message that came while they wait. */
  async leaveWaiting(turn: Scope, calls: readonly CallState[], halt: Halt | undefined): Promise<readonly number[]> {
    const hasNews = async (): Promise<boolean> =>
      this.#endedCalls().length > 0 || (await this.#messages(turn)).length > 0;
    if (!turn.has("waiting") && !(halt?.status === "paused" && (await hasNews()))) return [];
    if (halt && halt.status !== "paused") return [];
    const unfinished = calls.filter(({ result }) => !result).map(({ number }) => number);
    const numbers = await step(turn, { key: "waiting", onCrash: "rerun" }, () => unfinished);
    for (const number of numbers) this.#waiting.set(turn.keyOf(`tool-${number}`), calls[number - 1]!);
    if (halt) this.#waits.push(...halt.waits);
    return numbers;
  }

  /** Puts the news into the conversation. Says whether there was any for the model. */
  async deliver(turn: Scope): Promise<boolean> {
    if (hasBegun(turn) && !turn.has("news")) return false;
    const queued = turn.hasFinished("news") ? [] : await this.#messages(turn);
    if (!turn.has("news") && queued.length === 0 && this.#endedCalls().length === 0) return false;

    const news = await step(turn, { key: "news", onCrash: "rerun" }, (scope) => this.#take(scope, queued));
    const { conversation } = this.#state;
    for (const key of news.calls) this.#tellOfEnd(key);
    for (const { runId, message, refused } of news.messages) {
      // If this fails, the message stays in the queue, so it must not be in the conversation too.
      await markJoined(this.#backend, runId, { hostId: turn.env.run.id, refused });
      if (refused === undefined) conversation.add(message);
      if (refused === undefined && message.role === "user") conversation.prompt = message;
    }
    return (
      news.calls.length > 0 ||
      news.messages.some(({ message, refused }) => message.role === "user" && refused === undefined)
    );
  }

  /** A turn that fails must not cost the approval or the timer that an earlier call waits for, so the run stays paused. */
  keepWaiting(scope: Scope, error: unknown): Error | undefined {
    if (this.#waits.length === 0 || scope.frame.halt || scope.signal.aborted) return undefined;
    return scope.raise({ status: "paused", waits: [], error: toError(error) });
  }

  /** A pause lists what the waiting calls wait for. At any other end, the conversation says what became of them. */
  close(scope: Scope): void {
    if (scope.frame.halt?.status === "paused") scope.frame.raise({ status: "paused", waits: this.#waits });
    else for (const key of this.#waiting.keys()) this.#tellOfEnd(key);
  }

  /** Appended messages ask for no reply, so they are taken only with a later message that does. */
  async #messages(turn: Scope): Promise<QueuedMessage[]> {
    const queued = await queuedMessages(this.#backend, this.#session);
    // A message is erased with its owner's runs, so no other run may hold it.
    const owners = [undefined, turn.env.run.journal?.past.header.owner];
    const forThisRun = queued.filter(({ header }) => header.whenBusy !== "queue" && owners.includes(header.owner));
    return forThisRun.slice(0, forThisRun.findLastIndex(({ header }) => header.whenBusy === "steer") + 1);
  }

  #endedCalls(): string[] {
    return [...this.#waiting].filter(([, { result }]) => result).map(([key]) => key);
  }

  async #take(scope: Scope, queued: readonly QueuedMessage[]): Promise<News> {
    const caller = hookCaller(this.#state);
    const messages: News["messages"][number][] = [];
    for (const { runId, row, header } of queued) {
      const message = redactMessage(caller.extensions, messageOf(header));
      const place = scope.child(encodeURIComponent(runId));
      const refused = header.whenBusy === "steer" ? await refusalOfInput(place, caller, message) : undefined;
      messages.push({ runId, at: row.createdAt, message, refused });
    }
    return { messages, calls: this.#endedCalls() };
  }

  #tellOfEnd(key: string): void {
    const waiting = this.#waiting.get(key);
    if (!waiting) return;
    this.#waiting.delete(key);
    const { call, result, fallback } = waiting;
    const content = [...userMessage(callEnded(call)).content, ...(result ?? userMessage(fallback)).content];
    this.#state.conversation.add({ role: "user", content });
  }
}
