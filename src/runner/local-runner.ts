/** Drives runs in this process. Any number of them may share a store. */
import { errorCode, StoreError } from "../core/errors.ts";
import type { RunEvent } from "../core/event.ts";
import type { ChatProvider } from "../core/provider.ts";
import { type DepsFor, ownerKey } from "../journal/whose.ts";
import { orUntil } from "../util/abort.ts";
import type { JsonObject } from "../util/json.ts";
import { record } from "../util/wire-values.ts";
import type { RunRow } from "../journal/backend.ts";
import { isDriven, newDriver, releaseDriver } from "../journal/driver.ts";
import { asItIs, readHeader } from "../journal/journal.ts";
import { ROUTES } from "../journal/labels.ts";
import { type RunDetails, type RunSummary, type Store, summarize } from "../runs/store.ts";
import { askToResume } from "../sessions/endings.ts";
import { post } from "../sessions/mailbox.ts";
import { blockerOf } from "../sessions/take-session.ts";
import { type Attempt, Attempts } from "./attempts.ts";
import { driveAllDue } from "./drive-all-due.ts";
import { FairQueue } from "./fair-queue.ts";
import type { LiveRuns } from "./live-runs.ts";
import { OwnerDeps } from "./owner-deps.ts";
import { type LogLine, ourMetadata, type Runner, type Servable, type Submission, type TickTime } from "./runner.ts";
import { canGoOn, nextInSession, Sweeper } from "./sweeper.ts";

/** A run whose attempt could not store an ending is left alone for this long. */
const RETRY_AFTER_MS = 2000;
/** And so is one that cannot be read, or that this process lacks the model for. */
const UNFIT_FOR_MS = 60_000;

export interface LocalSetup {
  readonly store: Store;
  readonly agents: Readonly<Record<string, Servable>>;
  readonly depsFor: DepsFor | undefined;
  readonly resumes: ((run: RunSummary) => boolean) | undefined;
  readonly onEvent: (event: RunEvent) => void;
  /** The host may freeze the process between requests, so a run is driven only while a request or a tick waits for it. */
  readonly needsAttending: boolean;
  readonly live: LiveRuns;
  readonly models: ReadonlyMap<string, ChatProvider>;
  readonly log: (line: LogLine) => void;
  readonly onError: (error: unknown) => void;
}

export class LocalRunner implements Runner {
  readonly routes: readonly string[];
  readonly #setup: LocalSetup;
  readonly #store: Store;
  readonly #attempts: Attempts;
  readonly #deps: OwnerDeps;
  readonly #sweeper: Sweeper;
  readonly #queue = new FairQueue();
  /** The keys of the programs, by the routes of their runs. */
  readonly #keys: ReadonlyMap<string, string>;
  /** The name under which it holds the messages that it has stored, so that they begin with their own requests' deps. */
  readonly #driver = newDriver();
  readonly #held = new Map<string, { readonly deps: unknown }>();
  /** By owner, the runs that can go on once a request has brought that owner's deps. */
  readonly #waitingForDeps = new Map<string, Set<string>>();
  readonly #notBefore = new Map<string, number>();
  #isLooking = false;
  #isClosed = false;

  constructor(setup: LocalSetup) {
    const { store, live, log, onError, agents } = setup;
    this.#setup = setup;
    this.#store = store;
    this.#keys = keysByRoute(agents);
    this.routes = [...this.#keys.keys()];
    this.#attempts = new Attempts(store, live, log);
    this.#deps = new OwnerDeps(setup.depsFor);
    this.#sweeper = new Sweeper({
      store,
      routes: this.routes,
      onError,
      skips: (row) => this.#skips(row),
      onFound: async (rows) => {
        this.#queue.refill(rows);
        this.#fillPlaces();
        await this.#forgetWhatHasGone();
      },
    });
  }

  optionsFor(key: string): JsonObject {
    return { served: key, ...(this.#setup.depsFor && { hasDeps: true }) };
  }

  startLooking(): void {
    this.#isLooking = true;
    this.#sweeper.start();
  }

  stopLooking(): Promise<void> {
    this.#isLooking = false;
    return this.#sweeper.stop();
  }

  async tick(time: TickTime): Promise<void> {
    const find = (): Promise<RunRow[]> => this.#sweeper.find({ withCrashed: true });
    await driveAllDue(time, { find, drive: (row) => this.#driveIfStillDue(row, time) });
    await this.#forgetWhatHasGone();
    // A run that a request has begun may have lost its reader since.
    await orUntil(time.signal, this.#attempts.untilIdle());
  }

  async submit({ runId, key, message, deps: given, room, alongWith }: Submission): ReturnType<Runner["submit"]> {
    const deps = given ?? (await this.#deps.of(message));
    const options = { served: key, ...(deps !== undefined && { hasDeps: true }) };
    const result = await post(
      this.#store.backend,
      runId,
      { ...message, options },
      { driver: this.#holder, room, alongWith },
    );
    if (result === "stored") this.#held.set(runId, { deps });
    if (result !== "refused") await this.wake(runId);
    return result;
  }

  async wake(runId: string): Promise<void> {
    if (!this.#setup.needsAttending) await this.#takeUpNow(runId);
  }

  attend(runId: string): Promise<void> | undefined {
    return this.#setup.needsAttending && !this.#attempts.get(runId) ? this.#takeUpNow(runId) : undefined;
  }

  /** A process that may be frozen must keep no message from the others. */
  get #holder(): string | undefined {
    return this.#setup.needsAttending ? undefined : this.#driver;
  }

  /** A run that is asked for by name needs no place in the queue, as its owner's limit has been checked. */
  async #takeUpNow(runId: string): Promise<void> {
    const row = await this.#store.backend.run(runId);
    if (!row || this.#attempts.get(runId) || this.#isAnothers(row)) return;
    const blocker = row.status === "queued" ? await blockerOf(this.#store.backend, runId) : undefined;
    if (blocker) return isDriven(blocker) || this.#skips(blocker) ? undefined : this.#takeUpNow(blocker.id);
    if (row.status !== "queued" && !(await canGoOn(this.#store, row))) return;
    const attempt = await this.#takeUp(row);
    // A run that is recovered may have to wait for others, which its caller need not.
    if (row.status !== "running") await attempt?.begun;
  }

  async resume(runId: string, options: Parameters<Runner["resume"]>[1] = {}): Promise<void> {
    const row = await this.#store.backend.run(runId);
    if (!row || this.#attempts.get(runId)) return;
    const found = await this.#programFor(row);
    if (typeof found === "string") {
      throw new StoreError(
        "not_served",
        "This server lacks that run's agent, model or deps. Resume it where it was begun.",
      );
    }
    await askToResume(this.#store.backend, runId, { ...options, driver: this.#holder });
    await this.wake(runId);
  }

  canRun(run: RunDetails): boolean {
    const ours = ourMetadata(run);
    const isNamed = run.kind !== "generate" && (ours === undefined || ours.module !== undefined);
    return this.#keys.has(
      isNamed ? ROUTES.named(run.name) : ROUTES.served(typeof ours?.served === "string" ? ours.served : ""),
    );
  }

  meet(caller: Parameters<Runner["meet"]>[0]): void {
    this.#deps.remember(caller);
    const waiting = this.#deps.has(caller) && this.#waitingForDeps.get(ownerKey(caller));
    if (!waiting) return;
    this.#waitingForDeps.delete(ownerKey(caller));
    for (const runId of waiting) this.wake(runId).catch(this.#setup.onError);
  }

  async close(timeoutMs: number): Promise<void> {
    this.#isClosed = true;
    await this.stopLooking();
    await this.#attempts.drain(timeoutMs);
    await this.#letGoOfMessages().catch(this.#setup.onError);
    releaseDriver(this.#driver);
  }

  #skips(row: RunRow): boolean {
    const { id } = row;
    if (this.#attempts.get(id) || this.#waitingForDeps.get(ownerKey(row))?.has(id) || this.#isAnothers(row))
      return true;
    if ((this.#notBefore.get(id) ?? 0) > Date.now() || !this.#keys.has(row.route ?? "")) return true;
    return row.driver !== this.#driver && this.#setup.resumes?.(summarize(row)) === false;
  }

  /** Whether a live process other than this runner holds it in the mailbox. */
  #isAnothers(row: RunRow): boolean {
    return row.status === "queued" && row.driver !== this.#driver && isDriven(row);
  }

  #fillPlaces(): void {
    for (let row; this.#isLooking && (row = this.#queue.take()); ) void this.#driveInPlace(row);
  }

  async #driveIfStillDue(found: RunRow, time?: TickTime): Promise<void> {
    try {
      const row = await this.#store.backend.run(found.id);
      const isStillDue = row?.epoch === found.epoch && row.status === found.status;
      if (isStillDue) await (await this.#takeUp(row, time))?.ended;
    } catch (error) {
      this.#setup.onError(error);
    }
  }

  async #driveInPlace(found: RunRow): Promise<void> {
    await this.#driveIfStillDue(found);
    this.#queue.leave(found);
    // A store on the disk answers at once, so requests get their turn between runs.
    setImmediate(() => this.#fillPlaces());
  }

  async #takeUp(row: RunRow, time?: TickTime): Promise<Attempt | undefined> {
    const { id, session } = row;
    const found = await this.#programFor(row);
    if (found === "deps") this.#waitForDeps(row);
    if (found === "program") this.#notBefore.set(id, Date.now() + UNFIT_FOR_MS);
    if (typeof found === "string" || this.#isClosed || this.#attempts.get(id)) return undefined;
    const { key, provider } = found;
    const held = this.#held.get(id);
    const prepare = async (): Promise<{ program: Servable; options: object }> => {
      const deps = held ? held.deps : await this.#deps.of(row);
      return { program: this.#setup.agents[key]!, options: { deps, provider, lastStepAt: time?.lastStepAt } };
    };
    const onEvent = (event: RunEvent): void => {
      if (event.type === "run_start") this.#held.delete(id);
      this.#setup.onEvent(event);
    };
    const attempt = this.#attempts.add({ row, key, prepare, onEvent, signal: time?.signal });
    attempt.ended.then((error) => this.#afterAttempt({ id, session }, error)).catch(this.#setup.onError);
    return attempt;
  }

  async #afterAttempt({ id, session }: Pick<RunRow, "id" | "session">, error: unknown): Promise<void> {
    const code = errorCode(error);
    if (error !== undefined && code !== "run_taken_over" && code !== "store_released")
      this.#notBefore.set(id, Date.now() + (code === "store_corrupt" ? UNFIT_FOR_MS : RETRY_AFTER_MS));
    if (error !== undefined || session === undefined || !this.#isLooking) return;
    for (const row of await nextInSession(this.#store.backend, session)) {
      if (row.id !== id && !this.#skips(row)) await this.#takeUp(row);
    }
  }

  /** The program and the model that a run goes on with here, or what this process lacks for it. */
  async #programFor(row: RunRow): Promise<{ key: string; provider?: ChatProvider } | "program" | "deps"> {
    const held = this.#held.has(row.id);
    const { hasDeps, forkModel, module } = held
      ? record({})
      : record((await readHeader(this.#store.backend, row.id)).options);
    // A run of the command has no route, and is resumed here only because a person has asked for that.
    const key = this.#keys.get(row.route ?? (module === undefined ? "" : ROUTES.named(row.name)));
    const provider = typeof forkModel === "string" ? this.#setup.models.get(forkModel) : undefined;
    // A fork must not go on with the original's model unnoticed.
    if (key === undefined || (forkModel !== undefined && !provider)) return "program";
    return hasDeps === true && !this.#deps.has(row) ? "deps" : { key, provider };
  }

  #waitForDeps(row: RunRow): void {
    const { id: runId, owner, tenant } = row;
    const waiting = this.#waitingForDeps.get(ownerKey(row)) ?? new Set();
    if (waiting.has(runId)) return;
    this.#waitingForDeps.set(ownerKey(row), waiting.add(runId));
    const error = "The run needs its owner's deps, so it waits for their next request. Give createHandler a depsFor.";
    this.#setup.log({ event: "error", runId, owner, tenant, code: "deps_missing", error });
  }

  /** A message that it holds may have joined a run, or have been cancelled, in any process. */
  async #forgetWhatHasGone(): Promise<void> {
    for (const [runId, time] of this.#notBefore) if (time <= Date.now()) this.#notBefore.delete(runId);
    for (const runId of [...this.#held.keys()].filter((id) => !this.#attempts.get(id))) {
      if ((await this.#store.backend.run(runId))?.status !== "queued") this.#held.delete(runId);
    }
  }

  async #letGoOfMessages(): Promise<void> {
    const { backend } = this.#store;
    for (const runId of this.#held.keys()) {
      const row = await backend.run(runId);
      if (row?.driver === this.#driver)
        await backend.commit({ runs: [{ runId, from: asItIs(row), set: { driver: null } }] });
    }
  }
}

/** A run of the user's own code is known by its program's name, unless two programs have the same one. */
function keysByRoute(agents: LocalSetup["agents"]): Map<string, string> {
  const entries = Object.entries(agents);
  const keys = new Map(entries.map(([key]) => [ROUTES.served(key), key]));
  for (const [key, program] of entries.toReversed()) {
    const isUnique = entries.every(([, other]) => other === program || other.name !== program.name);
    if (program.name !== undefined && isUnique) keys.set(ROUTES.named(program.name), key);
  }
  return keys;
}
