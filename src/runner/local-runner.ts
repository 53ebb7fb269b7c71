/** Drives runs in this process. Any number of them may share a store. */
import { errorCode, StoreError } from "../core/errors.ts";
import type { ChatProvider } from "../core/provider.ts";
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
import { FairQueue } from "./fair-queue.ts";
import type { LiveRuns } from "./live-runs.ts";
import { OwnerDeps } from "./owner-deps.ts";
import { type LogLine, ourMetadata, type Runner, type Servable, type Submission } from "./runner.ts";
import { canGoOn, nextInSession, Sweeper } from "./sweeper.ts";

/** A run whose attempt could not store an ending is left alone for this long. */
const RETRY_AFTER_MS = 2000;
/** And so is one that cannot be read, or that this process lacks the model for. */
const UNFIT_FOR_MS = 60_000;

export interface LocalSetup {
  readonly store: Store;
  readonly agents: Readonly<Record<string, Servable>>;
  readonly depsFor: ((owner: string | undefined) => unknown) | undefined;
  readonly resumes: ((run: RunSummary) => boolean) | undefined;
  readonly live: LiveRuns;
  readonly models: ReadonlyMap<string, ChatProvider>;
  readonly log: (line: LogLine) => void;
  readonly onError: (error: unknown) => void;
}

export class LocalRunner implements Runner {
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
  readonly #waitingForDeps = new Map<string | undefined, Set<string>>();
  readonly #notBefore = new Map<string, number>();
  #isClosed = false;

  constructor(setup: LocalSetup) {
    const { store, live, log, onError, agents } = setup;
    this.#setup = setup;
    this.#store = store;
    this.#keys = keysByRoute(agents);
    this.#attempts = new Attempts(store, live, log);
    this.#deps = new OwnerDeps(setup.depsFor);
    this.#sweeper = new Sweeper({
      store,
      routes: [...this.#keys.keys()],
      onError,
      skips: (row) => this.#skips(row),
      onFound: async (rows) => {
        this.#queue.refill(rows);
        this.#fillPlaces();
        await this.#forgetWhatHasGone();
      },
    });
  }

  async submit({ runId, key, message, deps: given, room, alongWith }: Submission): ReturnType<Runner["submit"]> {
    const deps = given ?? (await this.#deps.of(message.owner));
    const options = { served: key, ...(deps !== undefined && { hasDeps: true }) };
    const result = await post(
      this.#store.backend,
      runId,
      { ...message, options },
      { driver: this.#driver, room, alongWith },
    );
    if (result === "stored") this.#held.set(runId, { deps });
    if (result !== "refused") await this.wake(runId);
    return result;
  }

  /** A run that is asked for by name needs no place in the queue, as its owner's limit has been checked. */
  async wake(runId: string): Promise<void> {
    const row = await this.#store.backend.run(runId);
    if (!row || this.#attempts.get(runId) || this.#isAnothers(row)) return;
    const blocker = row.status === "queued" ? await blockerOf(this.#store.backend, runId) : undefined;
    if (blocker) return isDriven(blocker) || this.#skips(blocker) ? undefined : this.wake(blocker.id);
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
    await askToResume(this.#store.backend, runId, { ...options, driver: this.#driver });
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
    const waiting = this.#deps.has(caller.owner) && this.#waitingForDeps.get(caller.owner);
    if (!waiting) return;
    this.#waitingForDeps.delete(caller.owner);
    for (const runId of waiting) this.wake(runId).catch(this.#setup.onError);
  }

  async close(timeoutMs: number): Promise<void> {
    this.#isClosed = true;
    await this.#sweeper.stop();
    await this.#attempts.drain(timeoutMs);
    await this.#letGoOfMessages().catch(this.#setup.onError);
    releaseDriver(this.#driver);
  }

  #skips(row: RunRow): boolean {
    const { id, owner } = row;
    if (this.#attempts.get(id) || this.#waitingForDeps.get(owner)?.has(id) || this.#isAnothers(row)) return true;
    if ((this.#notBefore.get(id) ?? 0) > Date.now() || !this.#keys.has(row.route ?? "")) return true;
    return row.driver !== this.#driver && this.#setup.resumes?.(summarize(row)) === false;
  }

  /** Whether a live process other than this runner holds it in the mailbox. */
  #isAnothers(row: RunRow): boolean {
    return row.status === "queued" && row.driver !== this.#driver && isDriven(row);
  }

  #fillPlaces(): void {
    for (let row; !this.#isClosed && (row = this.#queue.take()); ) void this.#driveInPlace(row);
  }

  async #driveInPlace(found: RunRow): Promise<void> {
    try {
      const row = await this.#store.backend.run(found.id);
      const isStillDue = row?.epoch === found.epoch && row.status === found.status;
      if (isStillDue) await (await this.#takeUp(row))?.ended;
    } catch (error) {
      this.#setup.onError(error);
    }
    this.#queue.leave(found);
    // A store on the disk answers at once, so requests get their turn between runs.
    setImmediate(() => this.#fillPlaces());
  }

  async #takeUp(row: RunRow): Promise<Attempt | undefined> {
    const { id, owner, session } = row;
    const found = await this.#programFor(row);
    if (found === "deps") this.#waitForDeps(row);
    if (found === "program") this.#notBefore.set(id, Date.now() + UNFIT_FOR_MS);
    if (typeof found === "string" || this.#isClosed || this.#attempts.get(id)) return undefined;
    const { key, provider } = found;
    const held = this.#held.get(id);
    const prepare = async (): Promise<{ program: Servable; options: object }> => {
      const deps = held ? held.deps : await this.#deps.of(owner);
      return { program: this.#setup.agents[key]!, options: { deps, provider } };
    };
    const onEvent = ({ type }: { type: string }): void => {
      if (type === "run_start") this.#held.delete(id);
    };
    const attempt = this.#attempts.add({ row, key, prepare, onEvent });
    attempt.ended.then((error) => this.#afterAttempt({ id, session }, error)).catch(this.#setup.onError);
    return attempt;
  }

  async #afterAttempt({ id, session }: Pick<RunRow, "id" | "session">, error: unknown): Promise<void> {
    const code = errorCode(error);
    if (error !== undefined && code !== "run_taken_over")
      this.#notBefore.set(id, Date.now() + (code === "store_corrupt" ? UNFIT_FOR_MS : RETRY_AFTER_MS));
    if (error !== undefined || session === undefined || this.#isClosed) return;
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
    return hasDeps === true && !this.#deps.has(row.owner) ? "deps" : { key, provider };
  }

  #waitForDeps({ id: runId, owner }: RunRow): void {
    const waiting = this.#waitingForDeps.get(owner) ?? new Set();
    if (waiting.has(runId)) return;
    this.#waitingForDeps.set(owner, waiting.add(runId));
    const error = "The run needs its owner's deps, so it waits for their next request. Give createHandler a depsFor.";
    this.#setup.log({ event: "error", runId, owner, code: "deps_missing", error });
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
