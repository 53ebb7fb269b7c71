/// <reference lib="esnext.disposable" preserve="true" />
import { ConfigError } from "../core/errors.ts";
import { giverOf } from "../journal/decision.ts";
import type { UsageFilter, UsageSum } from "../journal/ledger.ts";
import type { Json, JsonObject } from "../util/json.ts";
import { type Content, hasToolCalls, type Message } from "../core/message.ts";
import { checkKeys, checkLimit, checkName } from "../core/options.ts";
import type { Decision, RunUsage, StopReason, Wait } from "../core/outcome.ts";
import { parseMessage } from "../core/parse-message.ts";
import type { Backend, RunRow } from "../journal/backend.ts";
import { NO_USAGE } from "../journal/budget.ts";
import { type Clock, REAL_CLOCK } from "../journal/clock.ts";
import { isDriven } from "../journal/driver.ts";
import type { Rating, RunStatus } from "../journal/entry.ts";
import { readHeader, readPast, runNotFound } from "../journal/journal.ts";
import { MemoryBackend } from "../journal/memory-backend.ts";
import { metadataOf } from "../journal/metadata.ts";
import { followRun, type FollowRunOptions, readRecords, type RunRecord } from "../journal/records.ts";
import { isForkId, newRunId } from "../journal/run-id.ts";
import type { Interceptor } from "../journal/scope.ts";
import { send, type SendOptions } from "../journal/signals.ts";
import { cancelRun } from "../sessions/endings.ts";
import { loadStartingHistory } from "../sessions/history.ts";
import { asInput, post, rulesOfSession } from "../sessions/mailbox.ts";
import { deleteSession, forkSession } from "../sessions/names.ts";
import { rewindSession } from "../sessions/rewind.ts";
import { flushAppended } from "../sessions/take-session.ts";
import { loadSession, readTranscript, type TranscriptMessage } from "../sessions/transcript.ts";
import { redactMessage, redactorsFor } from "../core/redaction.ts";
import { erase, type Erased, type EraseTarget } from "./erase.ts";
import { type ForkOptions, forkRun } from "./fork.ts";
import { openWaitsOf } from "./outcome-of.ts";
import { pruneRuns } from "./prune.ts";
import { StoreInside } from "./for-servers.ts";
import { checkRunOptions } from "./run-options.ts";
import { sumUsage } from "./sum-usage.ts";

export interface ListOptions {
  readonly tenant?: string;
  readonly owner?: string;
  readonly limit?: number;
  /** For the next page: the last run's id, or the last session's name, of the page before. */
  readonly after?: string;
}

export interface ListRunsOptions extends ListOptions {
  readonly status?: RunSummary["status"];
  readonly session?: string;
  readonly program?: string;
  /** Only runs whose reply was last given this rating. */
  readonly feedback?: Rating;
  /** Only runs in which this went wrong: one of their `problems`, a kind such as "tool", or "any". */
  readonly problem?: string;
  /** Leaves out the trials of evals. */
  readonly withoutTrials?: boolean;
  /** Only runs that began at or after `from`, and before `to`, in milliseconds since 1970. */
  readonly from?: number;
  readonly to?: number;
  /** Words to find, in any order and case, in the id, the program's name, the session, the owner, the excerpt or the problems. */
  readonly search?: string;
  /** Only the paused runs that can go on: a timer or a deadline has passed, or an answer or a signal has come. */
  readonly isDue?: boolean;
}

export interface RunSummary {
  readonly id: string;
  readonly kind: string;
  readonly name: string;
  readonly session?: string;
  readonly owner?: string;
  readonly tenant?: string;
  /** The rating that its reply was last given. */
  readonly feedback?: Rating;
  /** What had gone wrong when it last ended or paused, each as a kind (tool, provider, guard, limit or error) and a name: "tool:refund". */
  readonly problems?: readonly string[];
  /** The first 200 characters of its input. */
  readonly excerpt?: string;
  /** It is a copy of another run, made by `forkRun`. */
  readonly isFork?: true;
  /** `crashed`: it never ended, and no live process has it. `queued`: it waits for its session or for a runner. */
  readonly status: RunStatus | "crashed" | "queued";
  /** Milliseconds since 1970. */
  readonly createdAt: number;
  readonly updatedAt: number;
}

export interface RunDetails extends RunSummary {
  readonly input: Json;
  readonly metadata?: JsonObject;
  readonly usage: RunUsage;
  /** What it still waits for. */
  readonly waits: readonly Wait[];
  /** An agent's answer. A graph's final state is stored only with `storeState`; running it again rebuilds that. */
  readonly answer?: Json;
  readonly reason?: StopReason;
  readonly error?: string;
}

/** Where runs and sessions are kept. Get one from `createMemoryStore` or `openSqliteStore`. */
export class Store {
  /** @internal */
  readonly backend: Backend;
  /** @internal Gives each run its interceptor. */
  readonly interceptorFor: ((runId: string) => Interceptor) | undefined;

  /** @internal */
  readonly clock: Clock;

  /** @internal */
  constructor(backend: Backend, interceptorFor?: (runId: string) => Interceptor, clock = REAL_CLOCK) {
    this.clock = clock;
    this.backend = backend;
    this.interceptorFor = interceptorFor;
  }

  /** @internal The same runs, for the test kit: on another clock, or through a backend that wraps this one. */
  changed({
    clock = this.clock,
    backend = (own) => own,
  }: {
    clock?: Clock;
    backend?: (own: Backend) => Backend;
  }): Store {
    return new Store(backend(this.backend), this.interceptorFor, clock);
  }

  /** Newest first. */
  async listRuns(options: ListRunsOptions = {}): Promise<RunSummary[]> {
    checkListOptions("listRuns", options, [
      "status",
      "session",
      "program",
      "from",
      "to",
      "search",
      "isDue",
      "feedback",
      "problem",
      "withoutTrials",
    ]);
    for (const name of ["from", "to"] as const) checkLimit(name, options[name], 0);
    const { isDue, status = isDue ? "paused" : undefined, limit = Infinity, ...fields } = options;
    // A crashed run is stored as a running one.
    const filter = {
      ...fields,
      status: status === "crashed" ? "running" : status,
      dueBy: isDue ? this.clock.now() : undefined,
    };
    const pageSize = Math.min(Math.ceil(limit) + 1, 1000);
    const runs: RunSummary[] = [];
    let { after } = options;
    if (after !== undefined && !(await this.#rowOf(after))) throw runNotFound(after);
    for (;;) {
      const rows = await this.backend.runs({ ...filter, after, limit: pageSize });
      for (const row of rows) {
        const run = summarize(row);
        if (run.status !== (status ?? run.status)) continue;
        if (runs.push(run) >= limit) return runs;
      }
      if (rows.length < pageSize) return runs;
      after = rows.at(-1)?.id;
    }
  }

  async getRun(runId: string): Promise<RunDetails | undefined> {
    const row = await this.#rowOf(runId);
    if (!row) return undefined;
    const past = await readPast(this.backend, row.id);
    const { header, usage } = past;
    const metadata = metadataOf(header);
    const ending = row.status === "running" || row.status === "queued" ? undefined : past.ending;
    return {
      ...summarize(row),
      input: header.input,
      ...(metadata && { metadata }),
      usage: usage.get("") ?? NO_USAGE,
      waits: openWaitsOf(row, past),
      ...(ending?.status === "done" ? { answer: ending.answer } : {}),
      ...(ending?.status === "stopped" ? { reason: ending.reason } : {}),
      ...(ending?.status === "failed" ? { error: ending.error.message } : {}),
    };
  }

  /**
   * Answers one of a run's waits, from any process; resuming the run then acts on it. The first answer stands, so
   * giving it twice is harmless. Returns `false` if another answer, or the deadline, came first. `by` goes on record.
   */
  async decide(
    runId: string,
    waitId: string,
    decision: Decision,
    options: { readonly by?: string } = {},
  ): Promise<boolean> {
    checkName("runId", runId);
    checkKeys("decide", options, ["by"]);
    return new StoreInside(this).decide(runId, { waitId, decision, by: giverOf(options) }, []);
  }

  /**
   * Stops a run from any process, whether it is queued, works or waits. When this returns the run has ended, and a step
   * that was under way is shown as uncertain. Only `resume` undoes it. A run that has ended stays as it is.
   */
  async cancel(runId: string): Promise<void> {
    const row = await this.#rowOf(runId);
    if (!row) throw runNotFound(runId);
    await cancelRun(this.backend, runId);
    if (row.session !== undefined) await flushAppended(this.backend, row.session);
  }

  /**
   * A run's records from its beginning, and then each new one, until the run ends or pauses. It works from any process.
   *
   * @example
   * for await (const record of store.follow(runId)) console.log(record.seq, record.type);
   */
  follow(runId: string, options: FollowRunOptions = {}): AsyncGenerator<RunRecord> {
    return followRun(this.backend, runId, options);
  }

  /** The records that a run has now, without waiting for more, or `undefined` if there is no such run. */
  async getRecords(runId: string, options: { readonly after?: number } = {}): Promise<RunRecord[] | undefined> {
    checkName("runId", runId);
    checkKeys("getRecords", options, ["after"]);
    checkLimit("after", options.after, 0);
    return readRecords(this.backend, runId, options.after ?? 0);
  }

  /** The conversation that a run started from, or `undefined` if it has been pruned or there is no such run. */
  async getStartingHistory(runId: string): Promise<Message[] | undefined> {
    const row = await this.#rowOf(runId);
    return row && loadStartingHistory(this.backend, row.id, await readHeader(this.backend, row.id));
  }

  /** Sends a value to `context.receive`, from any process. It is kept until the run asks for it. */
  async send(runId: string, channel: string, value: Json, options: SendOptions = {}): Promise<void> {
    return send(this, { runId, channel, value }, options);
  }

  /** Copies what a run did before the step `at` into a new run, and gives that run's id. Resume it to go on. */
  async forkRun(runId: string, options: ForkOptions): Promise<string> {
    return forkRun(this.backend, runId, options);
  }

  /** What people said and saw in a session, whatever was compacted, or `undefined` if there is no such session. */
  async getTranscript(session: string): Promise<TranscriptMessage[] | undefined> {
    checkName("session", session);
    return readTranscript(this.backend, session);
  }

  /** Adds a message, such as a colleague's reply, with no model call. It ends no run, and the model sees it with the next message. */
  async appendMessage(
    session: string,
    message: { readonly role: "user" | "assistant"; readonly content: Content },
    options: { readonly owner?: string; readonly tenant?: string } = {},
  ): Promise<void> {
    checkKeys("appendMessage", options, ["owner", "tenant"]);
    checkName("session", session);
    checkRunOptions(options);
    const parsed = parseMessage(message);
    if ((parsed.role !== "user" && parsed.role !== "assistant") || hasToolCalls(parsed)) {
      throw new ConfigError(
        "invalid_message",
        "Only a message of the user or the assistant, without calls, can be appended.",
      );
    }
    const redacts = await rulesOfSession(this.backend, session);
    await post(this.backend, newRunId(), {
      name: "message",
      input: asInput(redactMessage(redactorsFor(redacts), parsed)),
      redacts,
      session,
      ...options,
      whenBusy: "append",
    });
    await flushAppended(this.backend, session);
  }

  /**
   * Deletes runs that ended longer ago than `olderThanMs`, and returns their ids. It keeps the runs that can still be
   * resumed, and any that a session or a kept run needs for its history.
   */
  async prune({ olderThanMs }: { olderThanMs: number }): Promise<string[]> {
    checkLimit("olderThanMs", olderThanMs ?? NaN, 0);
    return pruneRuns(this.backend, this.clock.now() - olderThanMs);
  }

  /**
   * Removes all the runs and sessions of a tenant or an owner, or one session with its runs, or one run, whatever state they are in.
   *
   * @example
   * const { runs, sessions } = await store.erase({ owner: "customer-17" });
   */
  async erase(target: EraseTarget): Promise<Erased> {
    return erase(this.backend, target);
  }

  /** What has been spent, from the ledger. That keeps the numbers of runs which have been pruned or deleted. */
  async sumUsage(filter: UsageFilter = {}): Promise<UsageSum[]> {
    return sumUsage(this.backend, filter);
  }

  /** In the order of their names. */
  async listSessions(options: ListOptions = {}): Promise<string[]> {
    checkListOptions("listSessions", options, []);
    return this.backend.sessions(options);
  }

  /** The conversation, with the messages of a run that is under way, or `undefined` if there is no such session. */
  async getSession(name: string): Promise<Message[] | undefined> {
    checkName("session", name);
    return loadSession(this.backend, name);
  }

  /** Starts session `to` from the first `turns` model replies of `from`, with their tool results, or from all of it. */
  async forkSession(from: string, to: string, options: { turns?: number } = {}): Promise<void> {
    for (const name of [from, to]) checkName("session", name);
    checkKeys("forkSession", options, ["turns"]);
    const { turns } = options;
    checkLimit("turns", turns);
    return forkSession(this.backend, { from, to, turns });
  }

  /**
   * Takes a session back to just before one of its user's messages, by that message's id in the transcript, so that it
   * can be sent again or changed. It ends the waits of that message and later ones. Calls that may have acted are not undone, and the model is told of them.
   */
  async rewindSession(name: string, options: { readonly before: string }): Promise<void> {
    checkKeys("rewindSession", options, ["before"]);
    for (const [what, text] of Object.entries({ session: name, before: options.before })) checkName(what, text);
    return rewindSession(this.backend, name, options.before);
  }

  /** Forgets the name, ends its paused runs, and says whether it existed. Its messages stay in their runs until those are pruned. */
  async deleteSession(name: string): Promise<boolean> {
    checkName("session", name);
    return deleteSession(this.backend, name);
  }

  async close(): Promise<void> {
    await this.backend.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #rowOf(runId: string): Promise<RunRow | undefined> {
    checkName("runId", runId);
    return this.backend.run(runId);
  }
}

function checkListOptions(method: string, options: ListRunsOptions, more: readonly string[]): void {
  checkKeys(method, options, ["tenant", "owner", "limit", "after", ...more]);
  checkLimit("limit", options.limit);
  for (const name of ["tenant", "owner", "session", "program", "search", "problem", "after"] as const)
    if (options[name] !== undefined) checkName(name, options[name]);
}

/** A store that lasts as long as the process: for tests, and for pauses and sessions that need not survive it. */
export function createMemoryStore(): Store {
  return new Store(new MemoryBackend());
}

export function summarize(row: RunRow): RunSummary {
  const { id, kind, name, session, owner, tenant, feedback, excerpt, createdAt, updatedAt } = row;
  const status = row.status === "running" && !isDriven(row) ? "crashed" : row.status;
  return {
    id,
    kind,
    name,
    ...(session && { session }),
    ...(owner && { owner }),
    ...(tenant && { tenant }),
    ...(feedback && { feedback }),
    ...(row.problems && { problems: row.problems.split(" ") }),
    ...(excerpt && { excerpt }),
    ...(isForkId(id) && { isFork: true }),
    status,
    createdAt,
    updatedAt,
  };
}
