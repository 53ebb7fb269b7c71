/** The calls of `run` and `resume` that this process has under way. No request owns one. */
import type { RunEvent, Store } from "../index.ts";
import { errorCode, errorMessage } from "../core/internal.ts";
import { released } from "../runs/internal.ts";
import type { LiveRuns } from "./live-runs.ts";
import type { LogLine } from "./options.ts";

export interface Launch {
  readonly controller: AbortController;
  /** Resolves when the run's code is entered, which may be never. */
  readonly begun: Promise<void>;
  /** Gives the error, if it failed. It never rejects. */
  readonly ended: Promise<unknown>;
}

export interface LaunchSpec {
  readonly runId: string;
  readonly agent: string;
  readonly owner: string | undefined;
  readonly call: (options: { signal: AbortSignal; onEvent: (event: RunEvent) => void }) => Promise<unknown>;
}

const NO_FAILURE = /^(run_paused|run_stopped|store_released)$/;

export class Launches {
  readonly #store: Store;
  readonly #live: LiveRuns;
  readonly #log: (line: LogLine) => void;
  readonly #byRun = new Map<string, Launch>();
  readonly #countByOwner = new Map<string | undefined, number>();
  /** The runs that a launch is driving for a message that steers them. */
  readonly #hosts = new Set<string>();

  constructor(store: Store, live: LiveRuns, log: (line: LogLine) => void) {
    this.#store = store;
    this.#live = live;
    this.#log = log;
  }

  get(runId: string): Launch | undefined {
    return this.#byRun.get(runId);
  }

  countOf(owner: string): number {
    return this.#countByOwner.get(owner) ?? 0;
  }

  add(spec: LaunchSpec): Launch {
    const controller = new AbortController();
    let onBegun = (): void => {};
    const begun = new Promise<void>((resolve) => (onBegun = resolve));
    this.#count(spec.owner, 1);
    const ended = this.#drive(spec, controller.signal, onBegun).finally(() => {
      this.#byRun.delete(spec.runId);
      this.#count(spec.owner, -1);
    });
    const launch = { controller, begun, ended };
    this.#byRun.set(spec.runId, launch);
    return launch;
  }

  /** Waits for the runs to end. Those that take longer are left for the next process. */
  async drain(timeoutMs: number): Promise<void> {
    const timer = setTimeout(() => {
      for (const runId of this.#hosts) this.#store.driving.get(runId)?.abort(released());
      for (const { controller } of this.#byRun.values()) controller.abort(released());
    }, timeoutMs);
    while (this.#byRun.size > 0) await Promise.all(Array.from(this.#byRun.values(), ({ ended }) => ended));
    clearTimeout(timer);
  }

  async #drive({ runId, agent, owner, call }: LaunchSpec, signal: AbortSignal, onBegun: () => void): Promise<unknown> {
    const startedAt = Date.now();
    const held = new Set([runId]);
    let end: Extract<RunEvent, { type: "run_end" }> | undefined;
    const onEvent = (event: RunEvent): void => {
      if (event.depth === 0 && event.type === "run_end") end = event;
      if (event.depth === 0 && event.type === "run_start") {
        if (!held.has(event.runId)) {
          held.add(event.runId);
          this.#hosts.add(event.runId);
          this.#live.hold(event.runId);
        }
        onBegun();
      }
      this.#live.add(event);
    };
    this.#live.hold(runId);
    const thrown = await call({ signal, onEvent }).then(
      () => undefined,
      (error: unknown) => error,
    );
    for (const id of held) {
      this.#hosts.delete(id);
      this.#live.letGo(id);
    }

    const failure = NO_FAILURE.test(errorCode(thrown) ?? "") ? undefined : thrown;
    if (!end && !failure) return undefined;
    const isReleased = errorCode(thrown) === "store_released";
    this.#log({
      event: "run",
      runId: end?.runId ?? runId,
      agent,
      owner,
      status: isReleased ? "released" : failure ? "failed" : end?.status,
      code: isReleased ? undefined : (errorCode(failure) ?? end?.code),
      error: failure ? errorMessage(failure) : undefined,
      durationMs: Date.now() - startedAt,
      usage: end?.usage,
    });
    return failure;
  }

  #count(owner: string | undefined, change: number): void {
    const count = (this.#countByOwner.get(owner) ?? 0) + change;
    if (count > 0) this.#countByOwner.set(owner, count);
    else this.#countByOwner.delete(owner);
  }
}
