import { errorCode, errorMessage, StoreError } from "../core/errors.ts";
import type { Json } from "../util/json.ts";
import { needsNotice } from "../core/outcome.ts";
import {
  type Backend,
  type Commit,
  joinCommits,
  type Lease,
  type MeantRun,
  type RunRow,
  type RunWrite,
} from "./backend.ts";
import { watchForCancel } from "./cancel-watch.ts";
import { LEASE_MS, newDriver, releaseDriver } from "./driver.ts";
import type { EntryBody, EntryOf, Header } from "./entry.ts";
import { firstEpoch } from "./epoch.ts";
import type { Masking } from "./masking.ts";
import { Past } from "./past.ts";
import { isSpent } from "./quota.ts";
import { whose } from "./whose.ts";

/** A write is a sign of life too, for code that keeps the heartbeat's timer from firing. It is recorded this often. */
const WRITE_BEAT_MS = 1000;

/** The run, and the secrets to keep out of it. */
export interface Hold {
  readonly backend: Backend;
  readonly runId: string;
  readonly masking: Masking;
}

/** How a wait is to end. With neither a decision nor a signal, its time has run out. */
export type Answer = Pick<
  EntryOf<"answered">,
  "key" | "decision" | "by" | "sentAt" | "signalKey" | "withdraws" | "held"
>;

/** One process's hold on one stored run: what happened before, and the right to append. */
export class Journal {
  readonly past: Past;
  readonly masking: Masking;
  /** Set by the first write that fails. Nothing is written after it, as if the process had died there. */
  broken: Error | undefined;
  /** Whether this process has added anything. */
  hasWritten = false;
  /** The answers to waits that have been stored since this process took the run, as far as `catchUp` has read. */
  readonly lateAnswers = new Map<string, EntryOf<"answered">>();
  /** In a fork that asks first, the steps that a person has approved. That covers the steps directly inside them. */
  approvedSteps: Set<string> | undefined;
  /** What the model is told in place of making a call again, by the call's signature. It holds at any depth. */
  readonly standingCalls = new Map<string, string>();
  /** A timer has waited in place, so another run may have taken the session meanwhile. */
  hasSlept = false;
  /** Aborts when the run is cancelled, or can no longer be written. */
  readonly controller = new AbortController();
  readonly #backend: Backend;
  readonly #lease: Lease;
  readonly #driver: string | undefined;
  readonly #heartbeat: ReturnType<typeof setInterval> | undefined;
  readonly #openWaits = new Set<string>();
  readonly #heldSince = Date.now();
  #beatAt = Date.now();
  /** The last entry that has been looked at for what others have written. */
  #readUpTo: number;
  #unwatch: (() => void) | undefined;

  private constructor(hold: Hold, past: Past, claim?: { epoch: number; driver: string }) {
    this.#backend = hold.backend;
    this.masking = hold.masking;
    this.masking.readsFormat1 = past.header.format === undefined;
    this.past = past;
    this.#readUpTo = past.lastSeq;
    for (const id of past.waits.keys()) if (!past.answers.has(id)) this.#openWaits.add(id);
    this.#lease = { runId: hold.runId, epoch: claim?.epoch ?? -1 };
    this.#driver = claim?.driver;
    if (!claim) return;
    this.#heartbeat = setInterval(() => void this.#beat(), LEASE_MS / 6);
    this.#heartbeat.unref?.();
    this.#unwatch = watchForCancel(hold.backend, hold.runId, this.controller);
  }

  /**
   * Starts a run, or begins the one that is `queued`, together with the changes in `alongWith`. Gives nothing if
   * another process came first.
   */
  static async begin(
    hold: Hold,
    header: Header,
    { queued, alongWith = {} }: { queued?: RunRow; alongWith?: Commit } = {},
  ): Promise<Journal | undefined> {
    const { backend, runId, masking } = hold;
    const first = { format: 3, ...header, type: "opened" } as const;
    const epoch = queued ? queued.epoch + 1 : firstEpoch();
    return driving(async (driver) => {
      const set = { status: "running", epoch, driver, wakeAt: null } as const;
      const write: RunWrite = { runId, from: queued ? asItIs(queued) : "new", header: masking.mask(first), set };
      const [lastSeq] = (await backend.commit(joinCommits({ runs: [write] }, alongWith))) || [];
      if (lastSeq === undefined) return undefined;
      // A message may have been sent signals, or cancelled and resumed, while it was queued.
      const later = lastSeq > 1 ? await backend.entries(runId, 1) : [];
      const past = new Past(runId, [{ ...first, seq: 1, at: queued?.createdAt ?? Date.now() }, ...later]);
      return new Journal(hold, past, { epoch, driver });
    });
  }

  /** Takes over a run, which fences off its last driver. Gives nothing if the run is no longer as `row` says. */
  static async claim(
    hold: Hold,
    row: RunRow,
    limits: Pick<EntryOf<"resumed">, "budget" | "quotas"> = {},
  ): Promise<Journal | undefined> {
    const { backend, runId, masking } = hold;
    const epoch = row.epoch + 1;
    const afterDeath = (row.status === "running" && row.driver !== undefined) || undefined;
    return driving(async (driver) => {
      const set = { status: "running", epoch, driver, wakeAt: null } as const;
      const write: RunWrite = { runId, from: asItIs(row), append: [{ type: "resumed", ...limits, afterDeath }], set };
      if (!(await backend.commit({ runs: [write] }))) return undefined;
      return new Journal(hold, await readPast(backend, runId, masking), { epoch, driver });
    });
  }

  /** For replaying a run that is done, which needs no claim. */
  static readOnly(hold: Hold, past: Past): Journal {
    return new Journal(hold, past);
  }

  get isReadOnly(): boolean {
    return this.#driver === undefined;
  }

  /** A step's start is not appended once the run has been cancelled. The run is then aborted, and this gives `false`. */
  async append(entry: EntryBody, sync = false): Promise<boolean> {
    if (this.broken) throw this.broken;
    if (Date.now() - this.#beatAt > WRITE_BEAT_MS) void this.#beat();
    if (entry.type === "waiting") this.#openWaits.add(entry.key);
    this.past.problems.add(entry);
    const more = this.#changesWith(entry);
    if (more) return (await this.commit({ append: [entry], ...more })) !== undefined;
    try {
      if (await this.#backend.append(this.#lease, this.masking.mask(entry), { sync })) {
        // A resume that gets no further than before says again how its nested runs ended.
        if (entry.type !== "nested_ended") this.hasWritten = true;
        return true;
      }
      await this.#checkLease();
      this.controller.abort();
      return false;
    } catch (error) {
      throw this.#break(error);
    }
  }

  /**
   * Writes to this run and to others in one transaction. It gives the number of this run's last entry, or nothing if
   * the others were not as `alongWith` expects.
   */
  async commit(own: Pick<RunWrite, "append" | "set" | "spend">, alongWith: Commit = {}): Promise<number | undefined> {
    if (this.broken) throw this.broken;
    const { runId, epoch } = this.#lease;
    const write = { ...own, runId, from: { epoch }, append: own.append?.map((entry) => this.masking.mask(entry)) };
    try {
      const lastSeqs = await this.#backend.commit(joinCommits({ runs: [write], isByDriver: true }, alongWith));
      if (lastSeqs) this.hasWritten = true;
      else await this.#checkLease();
      return lastSeqs ? lastSeqs[0] : undefined;
    } catch (error) {
      throw this.#break(error);
    }
  }

  /** Reads what other processes have written to the run since this one last looked. */
  async catchUp(): Promise<void> {
    try {
      for (const entry of await this.#backend.entries(this.#lease.runId, this.#readUpTo)) {
        if (entry.seq <= this.#readUpTo) continue;
        this.#readUpTo = entry.seq;
        if (entry.type === "answered" && entry.channel === undefined) this.lateAnswers.set(entry.key, entry);
        else this.past.addFromOutside(entry);
      }
    } catch (error) {
      throw this.#break(error);
    }
  }

  /** Returns the answer that stands, which is another's if that came first. */
  async answer(answer: Answer): Promise<EntryOf<"answered">> {
    try {
      const hold = { backend: this.#backend, runId: this.#lease.runId, masking: this.masking };
      this.#openWaits.delete(answer.key);
      return await deliver(hold, answer, { epoch: this.#lease.epoch });
    } catch (error) {
      throw this.#break(errorCode(error) === "run_not_found" ? this.#fenced() : error);
    }
  }

  /** Stands in for the sender of a signal, when a recording is replayed. */
  async sendToItself(signal: { key: string; channel: string; value: Json }): Promise<void> {
    await this.#backend.answer(this.#lease.runId, { type: "answered", ...signal });
  }

  /** The first signal on the channel that no wait has received, unless it came after the deadline. */
  firstSignal(channel: string, deadline = Infinity): EntryOf<"answered"> | undefined {
    for (const signal of this.past.openSignals.values()) {
      if (signal.channel === channel && (signal.sentAt ?? signal.at) <= deadline) return signal;
    }
    return undefined;
  }

  /** The ids of the waits inside a step that this process has not seen end. */
  waitsUnder(key: string): string[] {
    return [...this.#openWaits].filter((id) => id.startsWith(`${key}/`));
  }

  /** Whether one of the run's quotas forbids another model call. */
  async isOverQuota(now: number): Promise<boolean> {
    const { quotas, header } = this.past;
    try {
      for (const quota of quotas) if (await isSpent(this.#backend, quota, { ...whose(header), now })) return true;
      return false;
    } catch (error) {
      throw this.#break(error);
    }
  }

  close(): void {
    clearInterval(this.#heartbeat);
    this.#unwatch?.();
    if (this.#driver !== undefined) releaseDriver(this.#driver);
  }

  /** What has to be stored in one transaction with this entry. */
  #changesWith(entry: EntryBody): Pick<RunWrite, "set" | "spend"> | undefined {
    if (entry.type === "waiting" && needsNotice(entry.wait)) return { set: { notifyAt: 0 } };
    if (!("spend" in entry) || !entry.spend) return undefined;
    const { past } = this;
    const elapsedMs = (past.elapsedMs.get("") ?? 0) + Date.now() - this.#heldSince;
    past.addSpend(entry.spend, { at: entry.spentAt ?? Date.now(), elapsedMs });
    // Quotas have to see each call at once. Any other run books its calls when it ends or pauses, which costs less.
    return past.quotas.length > 0 || past.header.tenant !== undefined ? { spend: past.booking } : undefined;
  }

  async #beat(): Promise<void> {
    this.#beatAt = Date.now();
    try {
      if (!(await this.#backend.heartbeat(this.#lease))) this.#break(this.#fenced());
    } catch {
      // The store may be busy for a moment. If it is really gone, the next append says so.
    }
  }

  async #checkLease(): Promise<void> {
    const row = await this.#backend.run(this.#lease.runId);
    if (row?.epoch !== this.#lease.epoch) throw this.#fenced();
  }

  #fenced(): StoreError {
    const message = `Another process took over run ${this.#lease.runId}, or erased it, so this one stopped driving it.`;
    return new StoreError("run_taken_over", message);
  }

  #break(cause: unknown): Error {
    if (this.broken) return this.broken;
    const message = `The store could not be written: ${errorMessage(cause)}. Mend that, then resume the run.`;
    this.broken = cause instanceof StoreError ? cause : new StoreError("store_failed", message, { cause });
    this.controller.abort(this.broken);
    return this.broken;
  }
}

/** With `masking`, the secrets that this process has are put back. */
export async function readPast(backend: Backend, runId: string, masking?: Masking): Promise<Past> {
  const entries = await backend.entries(runId);
  if (entries.length === 0) throw runNotFound(runId);
  return new Past(runId, masking ? entries.map((entry) => masking.reveal(entry)) : entries);
}

export async function readHeader(backend: Backend, runId: string): Promise<Header> {
  const entries = await backend.entries(runId, 0, 1);
  if (entries.length === 0) throw runNotFound(runId);
  return new Past(runId, entries).header;
}

export function runNotFound(runId: string): StoreError {
  return new StoreError("run_not_found", `The store has no run "${runId}". List its runs to see their ids.`);
}

/** The condition that a run has neither changed hands nor ended since `row` was read. */
export function asItIs({ epoch, status }: RunRow): Exclude<RunWrite["from"], "new" | undefined> {
  return { epoch, status };
}

export function otherOwner(what: string): StoreError {
  return new StoreError("owner_mismatch", `${what} belongs to another owner. Use another name for this one.`);
}

export async function deliver(
  { backend, runId, masking }: Hold,
  answer: Answer,
  meant?: MeantRun,
): Promise<EntryOf<"answered">> {
  const standing = await backend.answer(runId, masking.mask({ type: "answered", ...answer } as const), meant);
  if (standing?.type !== "answered") throw runNotFound(runId);
  return masking.reveal(standing);
}

async function driving(open: (driver: string) => Promise<Journal | undefined>): Promise<Journal | undefined> {
  const driver = newDriver();
  let journal: Journal | undefined;
  try {
    return (journal = await open(driver));
  } finally {
    if (!journal) releaseDriver(driver);
  }
}
