/** Sees a stored run through the mailbox and its attempts, until it has an outcome for the caller. */
import { isRelease } from "../journal/time-limit.ts";
import { sleep } from "../util/abort.ts";
import { errorCode, StoreError } from "../core/errors.ts";
import type { Outcome, Wait } from "../core/outcome.ts";
import type { Backend, RunRow } from "../journal/backend.ts";
import { Meter, NO_USAGE } from "../journal/budget.ts";
import { isDriven, LEASE_MS, newDriver, releaseDriver } from "../journal/driver.ts";
import { type Journal, readHeader, readPast, runNotFound } from "../journal/journal.ts";
import { Masking } from "../journal/masking.ts";
import type { Past } from "../journal/past.ts";
import { storeError } from "../journal/stored-error.ts";
import { cancelRun, failToOpen } from "../sessions/endings.ts";
import { blockerOf } from "../sessions/take-session.ts";
import { attempt } from "./attempt.ts";
import { openRun, type Waiter } from "./open-run.ts";
import { storedOutcome } from "./outcome-of.ts";
import type { Program, StoredRunOptions } from "./program.ts";

const FIRST_POLL_MS = 10;
const LONGEST_POLL_MS = 500;

export async function driveStored<Answer>(
  program: Program<Answer>,
  options: StoredRunOptions,
): Promise<Outcome<Answer>> {
  const call = new StoredCall(program, options);
  try {
    return await call.untilOutcome();
  } catch (error) {
    return await call.giveUp(error);
  } finally {
    call.close();
  }
}

class StoredCall<Answer> implements Waiter {
  readonly passed = new Set<string>();
  hasSeenRun = false;
  isFollowing = false;
  readonly #program: Program<Answer>;
  readonly #backend: Backend;
  #options: StoredRunOptions;
  #pollMs = FIRST_POLL_MS;
  #held: { readonly driver: string; readonly heartbeat: ReturnType<typeof setInterval> } | undefined;

  constructor(program: Program<Answer>, options: StoredRunOptions) {
    this.#program = program;
    this.#options = options;
    this.#backend = options.store.backend;
  }

  async untilOutcome(): Promise<Outcome<Answer>> {
    const { runId, intent } = this.#options;
    for (;;) {
      const opening = await openRun(this.#program, this.#options, this);
      if (opening.type === "ended") return opening.outcome;
      if (opening.type === "again") continue;
      // A runner holds no worker for a run that has to wait. It comes back when the store says that the run can go on.
      if (opening.type !== "open" && intent === "take_up")
        return { status: "paused", waits: [], runId, usage: NO_USAGE };
      if (opening.type === "joined") return this.#outcomeOfHost(opening.hostId);
      if (opening.type === "wait") {
        this.isFollowing = opening.blocker.id === runId;
        await this.#waitFor(opening.blocker);
        continue;
      }
      const outcome = await this.#drive(opening.journal, opening.isUnattended);
      if (outcome) return outcome;
    }
  }

  /** A message that its caller has given up, or that cannot begin, must not hold up the ones behind it. */
  async giveUp(error: unknown): Promise<Outcome<Answer>> {
    const { runId, signal } = this.#options;
    const cancelled = { status: "stopped", reason: "cancelled", runId, usage: NO_USAGE } as const;
    if (errorCode(error) === "run_not_found" && this.hasSeenRun) return cancelled;
    if (signal?.aborted && error === signal.reason && !isRelease(error)) {
      if ((await this.#backend.run(runId))?.status === "queued") await cancelRun(this.#backend, runId);
      return cancelled;
    }
    const isOwnMessage = this.#held !== undefined && !/^(store_|run_mismatch)/.test(errorCode(error) ?? "");
    const row = isOwnMessage ? await this.#backend.run(runId) : undefined;
    if (row?.status === "queued") await failToOpen(this.#backend, row, storeError(error));
    throw error;
  }

  driver(): string {
    if (this.#held) return this.#held.driver;
    const driver = newDriver();
    const beat = async (): Promise<void> => {
      const row = await this.#backend.run(this.#options.runId);
      if (row?.driver === driver) await this.#backend.heartbeat({ runId: row.id, epoch: row.epoch });
    };
    // If the store is down, the next look at the mailbox says so.
    this.#held = { driver, heartbeat: setInterval(() => void beat().catch(() => {}), LEASE_MS / 6) };
    return driver;
  }

  close(): void {
    if (!this.#held) return;
    clearInterval(this.#held.heartbeat);
    releaseDriver(this.#held.driver);
  }

  /** Gives nothing if the run has paused and can go on. */
  async #drive(journal: Journal, isUnattended: boolean): Promise<Outcome<Answer> | undefined> {
    const { runId, intent } = this.#options;
    const { past } = journal;
    if (journal.isReadOnly && this.#program.restore) return this.#restore(runId, past, journal.masking);
    this.hasSeenRun = true;
    this.isFollowing = false;
    const driver = (): string | undefined => (intent === "take_up" ? undefined : this.driver());
    const { outcome, isQueued } = await attempt(this.#program, this.#options, {
      journal,
      isUnattended,
      driver,
    }).finally(() => journal.close());
    // What the caller asked for is done. A cancel or a takeover from now on stands.
    this.#options = { ...this.#options, intent: intent === "take_up" ? intent : "start", takeOver: false };
    if (outcome.status !== "paused") return outcome;
    if (await this.#wasAnsweredMeanwhile(outcome.waits, past)) return undefined;
    if (!isQueued || intent === "take_up") return outcome;
    this.isFollowing = true;
    for (let blocker; (blocker = await blockerOf(this.#backend, runId, this.passed)); ) await this.#waitFor(blocker);
    return undefined;
  }

  /** Someone who answered while other branches were still running could not resume the run, so this call does. */
  async #wasAnsweredMeanwhile(waits: readonly Wait[], { lastSeq, answers }: Past): Promise<boolean> {
    const late = (await this.#backend.entries(this.#options.runId, lastSeq)).filter(
      (entry) => entry.type === "answered",
    );
    const unseen = late.filter(({ key }) => !answers.has(key));
    const isAnswered = (wait: Wait): boolean =>
      unseen.some(({ key, channel }) => key === wait.id || (wait.kind === "signal" && channel === wait.name));
    return waits.some(isAnswered) || unseen.some(({ withdraws }) => withdraws !== undefined);
  }

  async #restore(runId: string, past: Past, masking: Masking): Promise<Outcome<Answer>> {
    const { header, ending } = past;
    const stored = ending?.status === "done" ? masking.reveal(ending).answer : undefined;
    // Only a program with `restore` comes here, or has a message joined to one of its runs.
    const answer = await this.#program.restore!(stored ?? null, { runId, seq: ending?.seq ?? 0, header });
    // A batch that is run again after a restart has still spent what its finished runs did.
    const meter = new Meter(undefined, this.#options.budget, past.earlier(runId, ""));
    meter.budget?.leave();
    return { status: "done", answer, runId, usage: meter.usage };
  }

  async #outcomeOfHost(hostId: string): Promise<Outcome<Answer>> {
    for (;;) {
      const row = await this.#backend.run(hostId);
      if (!row) throw runNotFound(hostId);
      const past =
        row.status === "running" || row.status === "queued" ? undefined : await readPast(this.#backend, hostId);
      const outcome = past && storedOutcome(row, past);
      if (past && outcome)
        return outcome.status === "done" ? this.#restore(hostId, past, new Masking(this.#program.secrets)) : outcome;
      if (this.passed.has(hostId)) {
        throw new StoreError(
          "run_crashed",
          `This message has joined run ${hostId}, whose process has died. Resume that run.`,
        );
      }
      await this.#waitFor(row);
    }
  }

  /** A run that has lost its process is driven here if it needs nothing of its caller's, and is otherwise passed. */
  async #waitFor(blocker: RunRow): Promise<void> {
    const { runId, signal = new AbortController().signal } = this.#options;
    const isOrphan =
      blocker.id !== runId && blocker.status !== "paused" && blocker.driver !== undefined && !isDriven(blocker);
    if (!isOrphan) {
      await sleep(this.#pollMs, signal);
      this.#pollMs = Math.min(this.#pollMs * 1.5, LONGEST_POLL_MS);
      return;
    }
    const { needsCaller } = await readHeader(this.#backend, blocker.id);
    if (!needsCaller) await this.#program.adopt?.(blocker.id);
    const after = await this.#backend.run(blocker.id);
    if (after?.epoch === blocker.epoch && !isDriven(after)) this.passed.add(blocker.id);
  }
}
