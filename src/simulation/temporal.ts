/** Stands in for the Temporal service and the run's workflow. It loses and repeats deliveries. The workers' code is real. */
import type { Store } from "../index.ts";
import { LiveRuns } from "../runner/internal.ts";
import {
  type Activities,
  createActivities,
  type Driven,
  type Order,
  Outbox,
  placeOf,
  type Runnable,
} from "../runner/temporal/internal.ts";
import type { HandlerOptions } from "../server/index.ts";
import { follow } from "../util/index.ts";
import type { Actor } from "./timeline.ts";

const TAKEOVER_MS = 5000;
const LONGEST_RETRY_MS = 60_000;

interface Worker {
  readonly actor: Actor;
  /** Aborts when it shuts down. */
  readonly stopping: AbortController;
  readonly drive: (order: Order, context: object) => ReturnType<Activities["agentliteDrive"]>;
}

interface Workflow {
  isWoken: boolean;
  wake?: () => void;
}

interface WorkerSetup {
  readonly store: Store;
  readonly programs: Readonly<Record<string, Runnable>>;
  readonly deps: unknown;
}

export class TemporalStandIn {
  isReliable = false;
  readonly #service: Actor;
  readonly #workers = new Set<Worker>();
  readonly #workflows = new Map<string, Workflow>();

  constructor(service: Actor) {
    this.#service = service;
  }

  /** Makes the process a worker. It gives what its handler needs, and the function that stops the worker. */
  join(actor: Actor, setup: WorkerSetup): { temporal: HandlerOptions["temporal"]; stop: () => Promise<void> } {
    const options = { address: "simulated", store: setup.store, takeoverMs: TAKEOVER_MS };
    const workflow = {
      signalWithStart: (_type: string, { args: [order] }: { args: [Order] }) =>
        this.#deliver(actor, order.runId, order),
      getHandle: (runId: string) => ({ signal: () => this.#deliver(actor, runId) }),
    };
    let current: object | undefined;
    const activitySdk = {
      Context: { current: () => current },
      ApplicationFailure: { retryable: (code: string) => new Error(code) },
    };
    // These are the parts of Temporal's SDK that the outbox and the activities use.
    const outbox = new Outbox(
      { WorkflowNotFoundError: class extends Error {} } as never,
      { workflow } as never,
      options,
    );
    const activities = createActivities(activitySdk as never, { ...setup, outbox, live: new LiveRuns(setup.store) });
    const drive: Worker["drive"] = (order, context) => ((current = context), activities.agentliteDrive(order));
    const worker = { actor, drive, stopping: new AbortController() };
    this.#workers.add(worker);
    const stopSweeping = outbox.sweep(Object.keys(setup.programs));
    return {
      temporal: { place: placeOf(options), wake: (runId) => outbox.deliver(runId) },
      stop: async () => {
        this.#workers.delete(worker);
        worker.stopping.abort();
        await stopSweeping();
        await actor.sleep(2500);
      },
    };
  }

  async #deliver(from: Actor, runId: string, order?: Order): Promise<void> {
    const lot = this.isReliable ? 1 : from.timeline.random();
    await from.sleep(5);
    if (lot < 0.05) throw new Error("The delivery was lost.");
    this.#signal(runId, order);
    if (lot < 0.1) throw new Error("The answer to the delivery was lost.");
    if (lot < 0.2) this.#service.after(lot * 10_000, () => this.#signal(runId, order));
  }

  #signal(runId: string, order: Order | undefined): void {
    const open = this.#workflows.get(runId);
    if (open) {
      open.isWoken = true;
      return open.wake?.();
    }
    if (!order) return;
    const workflow = { isWoken: false };
    this.#workflows.set(runId, workflow);
    this.#service.after(0, () => void this.#run(order, workflow));
  }

  /** As `agentliteRun` does it. */
  async #run(order: Order, workflow: Workflow): Promise<void> {
    for (;;) {
      workflow.isWoken = false;
      const driven = await this.#driveUntilItAnswers(order);
      if (driven.status !== "paused") return void this.#workflows.delete(order.runId);
      if (workflow.isWoken) continue;
      await new Promise<void>((resolve) => {
        workflow.wake = resolve;
        if (driven.wakeAt !== undefined) this.#service.after(Math.max(1, driven.wakeAt - Date.now()), resolve);
      });
    }
  }

  async #driveUntilItAnswers(order: Order): Promise<Driven> {
    for (let attempt = 1; ; attempt++) {
      const driven = await this.#tryToDrive(order, attempt);
      if (driven) return driven;
      await this.#service.sleep(Math.min(1000 * 2 ** (attempt - 1), LONGEST_RETRY_MS));
    }
  }

  /** Gives nothing if the activity has failed, or its worker has sent no heartbeat for too long. */
  async #tryToDrive(order: Order, attempt: number): Promise<Driven | undefined> {
    let worker: Worker | undefined;
    while (!(worker = this.#someWorker())) await this.#service.sleep(500);
    const { actor, drive, stopping } = worker;
    const givenUp = new AbortController();
    let beatAt = Date.now();
    const heartbeat = (): void => {
      if (Date.now() - beatAt > TAKEOVER_MS) givenUp.abort();
      else beatAt = Date.now();
    };
    // Node would keep a signal of `AbortSignal.any` for good, and with it the whole history.
    follow(givenUp, stopping.signal);
    const context = { cancellationSignal: givenUp.signal, info: { attempt }, heartbeat };
    return new Promise((resolve) => {
      const end = (driven?: Driven): void => {
        watch.isCleared = true;
        this.#service.after(5, () => resolve(driven));
      };
      const watch = this.#service.after(1000, () => Date.now() - beatAt > TAKEOVER_MS && end(), { repeats: true });
      actor.after(5, () => void drive(order, context).then(end, () => end()));
    });
  }

  #someWorker(): Worker | undefined {
    const polling = [...this.#workers].filter(({ actor }) => !actor.isDead && actor.frozenUntil <= Date.now());
    return polling[Math.floor(Math.random() * polling.length)];
  }
}
