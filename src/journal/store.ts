/// <reference lib="esnext.disposable" preserve="true" />
import { ConfigError, StoreError } from "../core/errors.ts";
import { checkLimit } from "../core/options.ts";
import type { Json } from "../core/json.ts";
import type { Message } from "../core/message.ts";
import type { Decision, RunUsage, StopReason, Wait } from "../core/outcome.ts";
import { type Backend, QUEUED, queuedId, type RunFilter, type RunRow } from "./backend.ts";
import { NO_USAGE } from "./budget.ts";
import { decide } from "./decision.ts";
import type { RunStatus } from "./entry.ts";
import { loadHistory, pinSession } from "./history.ts";
import { readPast } from "./journal.ts";
import { MemoryBackend } from "./memory-backend.ts";
import { isOwned } from "./owner.ts";
import type { Interceptor } from "./scope.ts";

export interface RunSummary {
  readonly id: string;
  readonly kind: string;
  readonly name: string;
  readonly session?: string;
  /** `crashed`: it never ended, and no live process has it. `queued`: no worker has taken it yet. */
  readonly status: RunStatus | "crashed" | "queued";
  /** Milliseconds since 1970. */
  readonly createdAt: number;
  readonly updatedAt: number;
}

export interface RunDetails extends RunSummary {
  readonly input: Json;
  readonly usage: RunUsage;
  /** What it still waits for. */
  readonly waits: readonly Wait[];
  /** An agent's answer. A graph's final state is stored only by a worker; running it again rebuilds that. */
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
  constructor(backend: Backend, interceptorFor?: (runId: string) => Interceptor) {
    this.backend = backend;
    this.interceptorFor = interceptorFor;
  }

  /** Newest first. */
  async listRuns(filter: Omit<RunFilter, "status"> & { status?: RunSummary["status"] } = {}): Promise<RunSummary[]> {
    const { status, session, limit } = filter;
    checkLimit("limit", limit);
    // Two statuses share a stored one, and a worker's run may still have its queued row beside it.
    const stored = status === "crashed" ? "running" : status === "queued" ? "paused" : status;
    const isShared = stored === "running" || stored === "paused";
    const runs: RunSummary[] = [];
    for (const row of await this.backend.runs({
      status: stored,
      session,
      limit: isShared ? undefined : limit && 2 * limit,
    })) {
      const run = summarize(row);
      if (run.status !== (status ?? run.status) || (row.kind === QUEUED && (await this.backend.run(run.id)))) continue;
      if (runs.push(run) === limit) break;
    }
    return runs;
  }

  async getRun(runId: string): Promise<RunDetails | undefined> {
    const row = (await this.backend.run(runId)) ?? (await this.backend.run(queuedId(runId)));
    if (!row) return undefined;
    const { header, usage, ending: last, settled, answers } = await readPast(this.backend, row.id);
    const ending = row.status === "running" ? undefined : last;
    return {
      ...summarize(row),
      input: header.input,
      usage: usage.get("") ?? NO_USAGE,
      waits: settled?.status === "paused" ? settled.waits.filter(({ id }) => !answers.has(id)) : [],
      ...(ending?.status === "done" ? { answer: ending.answer } : {}),
      ...(ending?.status === "stopped" ? { reason: ending.reason } : {}),
      ...(ending?.status === "failed" ? { error: ending.error.message } : {}),
    };
  }

  /**
   * Answers one of a run's waits, from any process; resuming the run then acts on it. The first answer stands, so
   * giving it twice is harmless. Returns `false` if another answer, or the deadline, came first.
   */
  async decide(runId: string, waitId: string, decision: Decision): Promise<boolean> {
    return decide(this.backend, { runId, past: await readPast(this.backend, runId) }, [waitId, decision]);
  }

  /**
   * Deletes runs that ended longer ago than `olderThanMs`, and returns their ids. It keeps paused, crashed and queued runs,
   * and any that a session or a kept run needs for its history.
   */
  async prune({ olderThanMs }: { olderThanMs: number }): Promise<string[]> {
    checkLimit("olderThanMs", olderThanMs ?? NaN, 0);
    const before = Date.now() - olderThanMs;
    const deleted: string[] = [];
    // Newest first, so a run goes before the one that it refers to.
    for (const { id, status, epoch, updatedAt } of await this.backend.runs({})) {
      if (status === "running" || status === "paused" || updatedAt > before) continue;
      if (await this.backend.run(queuedId(id))) continue;
      if (await this.backend.deleteRun({ runId: id, epoch })) deleted.push(id);
    }
    return deleted;
  }

  async listSessions(): Promise<string[]> {
    return this.backend.sessions();
  }

  /** The conversation, or `undefined` if there is no such session. */
  async getSession(name: string): Promise<Message[] | undefined> {
    const head = await this.backend.session(name);
    return head && loadHistory(this.backend, await pinSession(this.backend, head));
  }

  /** Starts session `to` from the first `turns` model replies of `from`, with their tool results, or from all of it. */
  async forkSession(from: string, to: string, { turns }: { turns?: number } = {}): Promise<void> {
    checkLimit("turns", turns);
    const ref = await pinSession(this.backend, await this.backend.session(from));
    if (!ref) throw new StoreError("session_not_found", `There is no conversation in session "${from}" to fork.`);
    const length = turns === undefined ? ref.length : endOfTurn(await loadHistory(this.backend, ref), turns);
    if (!(await this.backend.createSession(to, { ...ref, length }))) {
      throw new StoreError(
        "session_exists",
        `Session "${to}" already exists. Choose another name, or delete it first.`,
      );
    }
  }

  /** Forgets the name, and says whether it existed. Its messages stay in their runs until those are pruned. */
  async deleteSession(name: string): Promise<boolean> {
    return this.backend.deleteSession(name);
  }

  async close(): Promise<void> {
    await this.backend.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

/** A store that lasts as long as the process: for tests, and for pauses and sessions that need not survive it. */
export function createMemoryStore(): Store {
  return new Store(new MemoryBackend());
}

function summarize(row: RunRow): RunSummary {
  const { kind, name, session, createdAt, updatedAt } = row;
  const id = kind === QUEUED ? row.id.slice(queuedId("").length) : row.id;
  const status = kind === QUEUED ? "queued" : row.status === "running" && !isOwned(row) ? "crashed" : row.status;
  return { id, kind, name, ...(session === undefined ? {} : { session }), status, createdAt, updatedAt };
}

function endOfTurn(messages: readonly Message[], turn: number): number {
  const replies = messages.flatMap((message, index) => (message.role === "assistant" ? [index] : []));
  let end = replies[turn - 1];
  if (end === undefined) {
    throw new ConfigError("invalid_option", `Cannot fork at turn ${turn}: the session has ${replies.length}.`);
  }
  while (messages[++end]?.role === "tool");
  return end;
}
