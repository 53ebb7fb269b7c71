/** The attempts at runs that this process has under way, for either runner. No request owns one. */
import { released } from "../journal/time-limit.ts";
import { onAbort } from "../util/abort.ts";
import { errorCode, errorMessage } from "../core/errors.ts";
import type { RunEvent } from "../core/event.ts";
import type { RunRow } from "../journal/backend.ts";
import { asItIs } from "../journal/journal.ts";
import { isScheduled, QUEUED } from "../journal/labels.ts";
import { storeError } from "../journal/stored-error.ts";
import type { RunOptions } from "../runs/program.ts";
import type { Store } from "../runs/store.ts";
import { failToOpen } from "../sessions/endings.ts";
import { StoredRun } from "../sessions/stored-run.ts";
import type { LiveRuns } from "./live-runs.ts";
import { Probation } from "./probation.ts";
import { isStoreFault, type LogLine, type Servable } from "./runner.ts";

export interface AttemptSpec {
  readonly row: RunRow;
  /** The key of its program. */
  readonly key: string;
  /** Gives the program, and what the run needs beside what is stored. */
  readonly prepare: () => Promise<{ program: Pick<Servable, "resume">; options: RunOptions }>;
  readonly onEvent?: (event: RunEvent) => void;
  /** Aborts when the attempt is to let go of the run, which is no cancel. */
  readonly signal?: AbortSignal;
}

export interface Attempt {
  /** Resolves when the run's code is entered, or the attempt has ended without that. */
  readonly begun: Promise<void>;
  /** Gives the error that has kept the attempt from storing an ending, if one has. It never rejects. */
  readonly ended: Promise<unknown>;
}

/** These say nothing against the run, which stays due. */
const NOT_THE_RUNS_FAULT = /^(store_|run_taken_over$|run_busy$|folder_busy$)/;
const OUTCOMES = /^(run_paused|run_stopped)$/;
const PROGRESS: readonly RunEvent["type"][] = ["tool_result", "node_end"];

export class Attempts {
  readonly #store: Store;
  readonly #live: LiveRuns;
  readonly #log: (line: LogLine) => void;
  readonly #underWay = new Map<string, Attempt & { readonly controller: AbortController }>();
  readonly #probation = new Probation();
  /** The runs that this process could not let go of, because the store had failed. That was no death. */
  readonly #lostToStore = new Set<string>();

  constructor(store: Store, live: LiveRuns, log: (line: LogLine) => void) {
    this.#store = store;
    this.#live = live;
    this.#log = log;
  }

  get(runId: string): Attempt | undefined {
    return this.#underWay.get(runId);
  }

  add(spec: AttemptSpec): Attempt {
    const { id } = spec.row;
    const controller = new AbortController();
    const unlink = spec.signal && onAbort(spec.signal, () => controller.abort(released()));
    let onBegun = (): void => {};
    const begun = new Promise<void>((resolve) => (onBegun = resolve));
    this.#live.hold(id);
    const ended = this.#drive(spec, controller.signal, onBegun).then((error) => {
      unlink?.();
      if (this.#underWay.get(id) === attempt) this.#underWay.delete(id);
      this.#live.letGo(id, isStoreFault(error) ? error : undefined);
      onBegun();
      return error;
    });
    const attempt = { controller, begun, ended };
    this.#underWay.set(id, attempt);
    return attempt;
  }

  /** Waits for the attempts to end. Those that take longer let go of their runs, which stay due. */
  async drain(timeoutMs: number): Promise<void> {
    const timer = setTimeout(() => {
      for (const { controller } of this.#underWay.values()) controller.abort(released());
    }, timeoutMs);
    await this.untilIdle();
    clearTimeout(timer);
  }

  async untilIdle(): Promise<void> {
    while (this.#underWay.size > 0) await Promise.all(Array.from(this.#underWay.values(), ({ ended }) => ended));
  }

  async #drive(spec: AttemptSpec, signal: AbortSignal, onBegun: () => void): Promise<unknown> {
    const { row, key: agent } = spec;
    const { id: runId, owner, tenant } = row;
    const startedAt = Date.now();
    let end: Extract<RunEvent, { type: "run_end" }> | undefined;
    let endProbation = (): void => {};
    let hasProgram = false;
    const onEvent = (event: RunEvent): void => {
      if (event.depth === 0 && event.type === "run_start") onBegun();
      if (event.depth === 0 && event.type === "run_end") end = event;
      if (PROGRESS.includes(event.type)) endProbation();
      this.#live.add(event);
      return spec.onEvent?.(event);
    };
    let thrown: unknown;
    try {
      endProbation = await this.#afterCrash(row, signal);
      signal.throwIfAborted();
      const { program, options } = await spec.prepare();
      hasProgram = true;
      const all = { ...options, store: this.#store, intent: "take_up", signal, onEvent, storeState: true };
      // Every program takes these options.
      await program.resume(runId, all as never);
    } catch (error) {
      thrown = OUTCOMES.test(errorCode(error) ?? "") ? undefined : error;
    }
    endProbation();

    const code = errorCode(thrown);
    const isReleased = code === "store_released";
    if (end || (thrown && !isReleased)) {
      const failure = isReleased ? undefined : thrown;
      const status = isReleased ? "released" : failure ? "failed" : end?.status;
      const error = failure ? errorMessage(failure) : undefined;
      const durationMs = Date.now() - startedAt;
      this.#log({
        event: "run",
        runId,
        agent,
        owner,
        tenant,
        status,
        code: isReleased ? undefined : (code ?? end?.code),
        error,
        durationMs,
        usage: end?.usage,
      });
    }
    if (thrown === undefined) return undefined;
    if (NOT_THE_RUNS_FAULT.test(code ?? "")) {
      if (end && code?.startsWith("store_") && !isReleased) this.#lostToStore.add(runId);
      return thrown;
    }
    if (end) return undefined;
    try {
      // The deps may come from a database that is away. Only a run that somebody is waiting for fails of that.
      if (!hasProgram && code !== "unknown_program" && !(await this.#isAwaited(row))) return thrown;
      await failToOpen(this.#store.backend, row, storeError(thrown));
      return undefined;
    } catch (error) {
      return error;
    }
  }

  /** Whether it is a new message, or a run that a person has asked to resume. */
  async #isAwaited(row: RunRow): Promise<boolean> {
    if (row.status !== "queued") return false;
    const { past } = (await StoredRun.read(this.#store.backend, row)) ?? {};
    return past !== undefined && (past.isAsked || (row.kind === QUEUED && !isScheduled(past.header)));
  }

  /** Waits until a run whose process has died may be tried, and gives the function that lets the next one in. */
  async #afterCrash(row: RunRow, signal: AbortSignal): Promise<() => void> {
    const { backend } = this.#store;
    if (row.status !== "running" || row.driver === undefined) return () => {};
    if (this.#lostToStore.has(row.id)) {
      await backend.commit({ runs: [{ runId: row.id, from: asItIs(row), set: { driver: null } }] });
      this.#lostToStore.delete(row.id);
      return () => {};
    }
    const run = await StoredRun.read(backend, row);
    const resumedAt = run?.entries.findLast(({ type }) => type === "resumed")?.at ?? row.createdAt;
    return this.#probation.admit({ deaths: (run?.past.deaths ?? 0) + 1, resumedAt }, signal);
  }
}
