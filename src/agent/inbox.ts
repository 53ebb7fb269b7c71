/** A run's place in its session: the messages that reach it, the calls that it has left waiting, and its way back. */
import { callEnded } from "../core/call-prompts.ts";
import { sameJson } from "../util/json.ts";
import { type Message, userMessage } from "../core/message.ts";
import type { Wait } from "../core/outcome.ts";
import type { Backend, RunRow } from "../journal/backend.ts";
import { isDriven } from "../journal/driver.ts";
import type { Halt } from "../journal/frame.ts";
import type { Journal } from "../journal/journal.ts";
import { TURN_STEP, turnName } from "../journal/keys.ts";
import { QUEUED } from "../journal/labels.ts";
import type { Return } from "../journal/past.ts";
import type { Scope } from "../journal/scope.ts";
import { toError } from "../journal/stored-error.ts";
import { sessionMovedOn } from "../sessions/endings.ts";
import { loadHistory } from "../sessions/history.ts";
import { unfinishedRuns } from "../sessions/mailbox.ts";
import { type Handover, takeSession } from "../sessions/take-session.ts";
import { hasBegun, hasReply, type LoopState } from "./loop-state.ts";
import type { Slot } from "./run-call.ts";
import { withOpenCalls } from "./session-tools.ts";
import { takeSteering } from "./steering.ts";

/** What a turn is to do: answer something new, go on with its work, or give way to the next. */
export type TurnStart = "news" | "work" | "skip";

export class Inbox<Deps> {
  /** The run has paused only because another has its session. */
  waitsForSession = false;
  readonly #backend: Backend;
  readonly #journal: Journal;
  readonly #session: string;
  readonly #state: LoopState<Deps>;
  /** The calls that the model was told are waiting, by key, until it is told how they ended. */
  readonly #left = new Map<string, Slot>();
  readonly #waits: Wait[] = [];
  /** Set while calls wait and the model has nothing new to answer. `reply` is what it has just said. */
  #idle: { readonly reply?: string } | undefined;
  /** The session's unfinished runs, as they were at the start of this turn. */
  #rows: readonly RunRow[] = [];

  constructor(place: { backend: Backend; journal: Journal; session: string }, state: LoopState<Deps>) {
    this.#backend = place.backend;
    this.#journal = place.journal;
    this.#session = place.session;
    this.#state = state;
  }

  get hasWaitingCalls(): boolean {
    return this.#left.size > 0;
  }

  /** Puts what is new into the conversation. It pauses the run if that has nothing to do but wait. */
  async beginTurn(turn: Scope, next: Scope): Promise<TurnStart> {
    const { past } = this.#journal;
    const isLast = !hasBegun(next) && !next.has(TURN_STEP.news) && !past.returns.has(next.path);
    this.#rows = isLast ? await unfinishedRuns(this.#backend, this.#session) : [];
    const isLive = isLast && !hasReply(turn);

    // A message must not share the fate of a waiting call, so a run with one takes none.
    const maySteer = isLive && !hasBegun(turn) && !past.aside && !this.hasWaitingCalls && turn.path !== turnName(1);
    const mailbox = { backend: this.#backend, rows: this.#rows, maySteer };
    let hasNews = await takeSteering(turn, this.#state, mailbox);
    const stoppedAt = past.stoppedTurns.get(turn.path) ?? 0;
    for (const told of past.returns.get(turn.path) ?? [])
      hasNews = ((await this.#tell(told)) && told.seq > stoppedAt) || hasNews;
    if (stoppedAt > 0) this.#idle = {};
    if (isLive && this.#mustComeBack(hasNews)) hasNews = (await this.#tell(await this.#comeBack(turn))) || hasNews;

    if (hasNews) this.#idle = undefined;
    if (!this.#idle) return hasNews ? "news" : "work";
    // In format 2, a turn whose only news was refused had no model call.
    if (!isLast) return "skip";
    if (this.#waits.length === 0) throw turn.stop("cancelled");
    throw turn.raise({ status: "paused", waits: [], ...this.#idle });
  }

  /** The state for one turn, whose request lists the session's open calls and has the tools that end them. */
  forTurn(turn: Scope): Promise<LoopState<Deps>> | LoopState<Deps> {
    const { id } = turn.env.run;
    const rows = this.#rows.filter((row) => row.kind !== QUEUED && (row.id !== id || this.hasWaitingCalls));
    return withOpenCalls(this.#state, { backend: this.#backend, journal: this.#journal, runId: id, rows });
  }

  /** Gives the calls that the conversation has gone on without, as another run took the session while they waited. */
  async leaveWaiting(slots: readonly Slot[], halt: Halt | undefined): Promise<readonly Slot[]> {
    if (this.#journal.hasSlept) await this.#journal.catchUp();
    const left = slots.filter(({ key }) => this.#journal.past.leftCalls.has(key));
    if (left.length === 0 || (halt && halt.status !== "paused")) return [];
    for (const slot of left) this.#left.set(slot.key, slot);
    if (halt) this.#waits.push(...halt.waits);
    this.#idle = {};
    return left;
  }

  /** The model has replied, and the run goes on waiting for its other calls. */
  rest(reply: string | undefined): void {
    this.#idle = { reply };
  }

  /**
   * A turn that fails, or that a limit stops, must not cost the approval or the timer that an earlier call waits for.
   * The run then stays paused.
   */
  keepWaiting({ frame, signal }: Scope, error: unknown): void {
    if (this.#waits.length === 0 || signal.aborted || frame.halt?.status === "failed") return;
    if (frame.halt?.status !== "paused") frame.halt = { status: "paused", waits: [], error: toError(error) };
    frame.raise({ status: "paused", waits: this.#waits });
  }

  /** The keys of the calls that the conversation shows as waiting. */
  get waitingKeys(): string[] {
    return [...this.#left.keys()];
  }

  /** A withdrawn call asks for no reply, so it alone brings no run back. */
  #mustComeBack(hasNews: boolean): boolean {
    const { aside, withdrawnCalls } = this.#journal.past;
    if ([...this.#left.values()].some(({ key, result }) => result && !withdrawnCalls.has(key))) return true;
    return aside !== undefined && (hasNews || !this.#idle);
  }

  /** Records the ends of the left calls, and takes the session back in the same transaction if another run has had it. */
  async #comeBack(turn: Scope): Promise<Return> {
    const { past } = this.#journal;
    const { id: runId, intercept } = turn.env.run;
    // A check of new code goes no further than the journal does.
    if (intercept?.watcher) throw turn.raise({ status: "paused", waits: [] });
    const ended = [...this.#left.values()].filter(({ result }) => result);
    const calls = ended.map(({ key }) => key);
    const messages = [...this.#unheard(), ...ended.map(lateResult)];
    for (;;) {
      turn.checkLive(turn.path);
      const handover = past.aside && (await this.#takeSession(turn, runId));
      const entry = {
        type: "came_back",
        turn: turn.path,
        calls,
        messages,
        history: handover && (handover.history ?? []),
        kept: handover?.kept,
      } as const;
      const seq = await this.#journal.commit({ append: [entry] }, handover?.commit);
      if (seq === undefined) continue;
      past.aside = undefined;
      if (handover) past.keptInPassing = handover.kept;
      return { ...entry, seq };
    }
  }

  async #takeSession(turn: Scope, runId: string): Promise<Handover> {
    const own = this.#rows.find(({ id }) => id === runId);
    if (!own || !(await this.#backend.session(this.#session))) {
      throw turn.raise({ status: "failed", error: sessionMovedOn(this.#session, runId) });
    }
    // A late result waits for no run that has lost its process. That one takes its own turn when it is taken up.
    const passes = (row: RunRow): boolean => !isDriven(row);
    const handover = await takeSession(this.#backend, this.#session, {
      runId,
      owner: own.owner,
      tenant: own.tenant,
      passes,
      isComingBack: true,
    });
    if (!("blocker" in handover)) return handover;
    this.waitsForSession = true;
    throw turn.raise({ status: "paused", waits: [] });
  }

  /** What the run has added since it stepped aside, such as a prompt whose check was waiting. */
  #unheard(): Message[] {
    const { aside } = this.#journal.past;
    if (!aside) return [];
    const heard = aside.transcript?.items ?? [];
    const added = this.#state.conversation.unrecorded;
    return added.filter((message) => message.role === "user" && !heard.some((item) => sameJson(item, message)));
  }

  /** Says whether the model has something to answer. */
  async #tell({ seq, calls, messages, history }: Return): Promise<boolean> {
    const { conversation } = this.#state;
    if (history) conversation.goOnFrom(await loadHistory(this.#backend, history), seq);
    const slots = calls.flatMap((key) => this.#left.get(key) ?? []);
    if (messages) conversation.addRecorded(messages);
    else for (const slot of slots) conversation.add(lateResult(slot));
    for (const key of calls) this.#left.delete(key);
    return calls.length > 0;
  }
}

/** A late result is a message from the user's side, as no provider takes a result away from its call. Its tag says whose it is. */
function lateResult({ call, result }: Slot): Message {
  return { role: "user", content: [...userMessage(callEnded(call)).content, ...(result?.content ?? [])] };
}
