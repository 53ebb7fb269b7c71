/** What a server and the command ask of a store beside its public methods, so that none of them touches its backend. */
import { isForkId } from "../journal/run-id.ts";
import { jsonOrText, type Json } from "../util/json.ts";
import type { Message } from "../core/message.ts";
import type { Activity, Commit, RunFilter, RunRow } from "../journal/backend.ts";
import type { BudgetLimits } from "../journal/budget.ts";
import type { Entry, Header } from "../journal/entry.ts";
import { readHeader, readPast } from "../journal/journal.ts";
import { JOINED, ORIGINS } from "../journal/labels.ts";
import { MemoryBackend } from "../journal/memory-backend.ts";
import type { Past } from "../journal/past.ts";
import { askToResume, canGoOn } from "../sessions/endings.ts";
import { hasBase, loadHistory } from "../sessions/history.ts";
import { unfinishedRuns } from "../sessions/mailbox.ts";
import { readOpenCalls } from "../sessions/open-calls.ts";
import { foldRun, type ReadRun, type ReadSession, readSession } from "../sessions/read-session.ts";
import { planRewind } from "../sessions/rewind.ts";
import { stopReply } from "../sessions/stop-reply.ts";
import { readSessionState, type SessionState } from "../sessions/turns.ts";
import type { Redactor } from "../core/redaction.ts";
import { noteKeysInEnvironment } from "../core/secrets.ts";
import type { Clock } from "../journal/clock.ts";
import { decide, type GivenAnswer } from "../journal/decision.ts";
import { Masking } from "../journal/masking.ts";
import { record } from "../util/wire-values.ts";
import { checkEditedNames } from "../views/edits.ts";
import { addFeedback, type Feedback } from "./feedback.ts";
import type { Store } from "./store.ts";

/** A call that waits in a session, as an approver of another is shown it. */
export interface OtherCall {
  readonly runId: string;
  readonly name: string;
  readonly arguments: Json;
}

export class StoreInside {
  readonly #backend: Store["backend"];

  readonly #clock: Clock;

  constructor(store: Store) {
    this.#clock = store.clock;
    this.#backend = store.backend;
  }

  /** Its whole path, if it is a file. */
  get file(): string | undefined {
    return this.#backend.file;
  }

  /** The same for two stores that have the same runs. */
  get identity(): unknown {
    return this.#backend.file ?? this.#backend.url ?? this.#backend;
  }

  /** A run's status, without reading any of its entries. */
  async row(runId: string): Promise<RunRow | undefined> {
    return this.#backend.run(runId);
  }

  header(runId: string): Promise<Header> {
    return readHeader(this.#backend, runId);
  }

  /** For a message that has steered another run: that run, and why it refused the message, if it did. */
  async hostOf(row: RunRow | undefined): Promise<Header["joined"]> {
    return row?.kind === JOINED ? (await this.header(row.id)).joined : undefined;
  }

  past(runId: string): Promise<Past> {
    return readPast(this.#backend, runId);
  }

  async run(runId: string): Promise<ReadRun | undefined> {
    return foldRun(runId, await this.#backend.entries(runId));
  }

  /** As `store.decide`, with redactors beside those that the run has stored. */
  async decide(runId: string, answer: GivenAnswer, redactors: readonly Redactor[]): Promise<boolean> {
    noteKeysInEnvironment();
    const edited = record(answer.decision).arguments === undefined ? undefined : await this.run(runId);
    if (edited) checkEditedNames(edited.fold, answer.waitId, answer.decision);
    const hold = { backend: this.#backend, runId, masking: new Masking(), clock: this.#clock };
    return decide(hold, await readPast(this.#backend, runId), answer, redactors);
  }

  addFeedback(runId: string, feedback: Feedback): Promise<void> {
    return addFeedback(this.#backend, runId, feedback);
  }

  stopReply(runId: string): Promise<boolean> {
    return stopReply(this.#backend, runId);
  }

  session(name: string): Promise<ReadSession> {
    return readSession(this.#backend, name);
  }

  sessionState(name: string): Promise<SessionState> {
    return readSessionState(this.#backend, name);
  }

  async rows(filter: RunFilter): Promise<RunRow[]> {
    return this.#backend.runs(filter);
  }

  async forksOf(runId: string): Promise<RunRow[]> {
    const copies = (await this.#backend.copies([ORIGINS.run(runId)])).filter(({ id }) => isForkId(id));
    const headers = await Promise.all(copies.map(({ id }) => this.header(id)));
    return copies.filter((_, index) => headers[index]?.forkedFrom?.runId === runId);
  }

  /** The calls that the other runs of a run's session are waiting in. */
  async otherCalls({ id, session }: Pick<RunRow, "id" | "session">): Promise<OtherCall[]> {
    const rows = session === undefined ? [] : await unfinishedRuns(this.#backend, session);
    const open = await readOpenCalls(
      this.#backend,
      rows.filter((row) => row.id !== id),
      { withHolder: true },
    );
    const waiting = open.filter(({ waits }) => waits.length > 0);
    return waiting.map(({ runId, made }) => ({ runId, name: made.name, arguments: jsonOrText(made.arguments) }));
  }

  /** The conversations that a run went on from when it came back, by the `seq` of each such record after `after`. */
  async historiesAtReturns(runId: string, after = 0): Promise<Record<number, Message[]>> {
    const histories: Record<number, Message[]> = {};
    for (const entry of await this.#backend.entries(runId, after)) {
      if (entry.type !== "came_back" || !entry.history) continue;
      const isPruned = "runId" in entry.history && !(await hasBase(this.#backend, runId, entry.seq));
      if (!isPruned) histories[entry.seq] = await loadHistory(this.#backend, entry.history);
    }
    return histories;
  }

  /** Whether its session still has a place for it. */
  canGoOn(run: Pick<RunRow, "id" | "kind" | "session">, past: Past): Promise<boolean> {
    return canGoOn(this.#backend, run, past);
  }

  /** A copy that stands alone. Nobody drives it, and it has no limits, as a resume can raise them. */
  async copyInMemory(
    run: Omit<RunRow, "status" | "epoch" | "lastSeq" | "problems">,
    entries: readonly Entry[],
  ): Promise<MemoryBackend> {
    const copied: Entry[] = [];
    for (const entry of entries) {
      const history = "history" in entry &&
        entry.history && { history: await loadHistory(this.#backend, entry.history) };
      copied.push({
        ...entry,
        ...history,
        ...("budget" in entry && { budget: undefined }),
        ...("quotas" in entry && { quotas: undefined }),
      });
    }
    const copy = new MemoryBackend();
    copy.load({ ...run, problems: undefined, status: "paused", epoch: 1, lastSeq: entries.length }, copied);
    if (run.session !== undefined)
      copy.commit({ sessions: [{ name: run.session, from: undefined, to: { runId: run.id } }] });
    return copy;
  }

  planRewind(session: string, messageId: string): Promise<Commit> {
    return planRewind(this.#backend, session, messageId);
  }

  /** Whichever runner has the run's program then takes it up. */
  askToResume(runId: string, budget?: BudgetLimits): Promise<void> {
    return askToResume(this.#backend, runId, { budget });
  }

  /** Leaves a mark among a run's records, for any process to find. The run itself never asks for it. */
  async mark(runId: string, { channel, id }: { channel: string; id: string }): Promise<void> {
    await this.#backend.answer(runId, { type: "answered", key: `signal:${channel}:${id}`, channel, value: null });
  }

  async activity(filter: RunFilter, spanMs: number): Promise<Activity[]> {
    return this.#backend.activity(filter, spanMs);
  }

  /** Throws unless the store can be written. */
  async probe(): Promise<void> {
    await this.#backend.probe();
  }
}
