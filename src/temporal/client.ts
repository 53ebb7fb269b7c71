/// <reference lib="esnext.disposable" preserve="true" />
import type * as Sdk from "@temporalio/client";
import {
  AgentLiteError,
  Budget,
  type BudgetLimits,
  ConfigError,
  type Decision,
  type Json,
  type JsonObject,
  type MessageInput,
  type Outcome,
  parseMessage,
  type SendOptions,
  type Store,
  StoreError,
  type Wait,
} from "../index.ts";
import {
  checkKeys,
  checkLimit,
  checkName,
  errorCode,
  errorMessage,
  sameJson,
  sleep,
  whyNotJson,
} from "../core/internal.ts";
import {
  checkRunOptions,
  enqueue,
  type Entry,
  JOINED,
  NO_LIMIT,
  NO_USAGE,
  Past,
  queuedId,
  readHeader,
  readPast,
  runIdFor,
  unqueue,
} from "../runs/internal.ts";
import { storedFailure } from "./activities.ts";
import {
  checkConnection,
  CONNECTION_OPTIONS,
  DEFAULT_QUEUE,
  isUnanswered,
  missingSdk,
  temporalFailed,
  type TemporalOptions,
} from "./connection.ts";
import { type Order, WAKE, WORKFLOW } from "./protocol.ts";

const POLL_MS = 500;
/** How long a cancelled run gets to stop before it is submitted anew. */
const WIND_DOWN_MS = 5000;

export interface TemporalClientOptions extends TemporalOptions {
  /** How long a worker may be silent before its runs go to another. @default 30000 */
  readonly takeoverMs?: number;
}

export interface SubmitOptions {
  /** The same id again makes no second run. It resumes one that failed, stopped or was cancelled, with its first program and input. */
  readonly runId?: string;
  readonly session?: string;
  /** As for an agent's run. Following a message that has steered another run gives that run's outcome. */
  readonly whenBusy?: "reject" | "queue" | "steer";
  readonly owner?: string;
  readonly budget?: BudgetLimits;
  /** For an agent's run without a session. */
  readonly history?: readonly MessageInput[];
  readonly metadata?: JsonObject;
}

export interface FollowOptions {
  /** Ends the following, and not the run. */
  readonly signal?: AbortSignal;
  /** Told of each step that starts, from the run's beginning. */
  readonly onStep?: (step: { readonly key: string; readonly kind: string; readonly name?: string }) => void;
}

/**
 * Connects to Temporal, to hand runs to workers.
 *
 * @example
 * await using client = await connectTemporal({ address: "localhost:7233", store });
 * const outcome = await client.follow(await client.submit("support", "Refund order 17"));
 */
export async function connectTemporal(options: TemporalClientOptions): Promise<TemporalClient> {
  const { address, apiKey, tls, namespace } = options;
  checkKeys("connectTemporal", options, [...CONNECTION_OPTIONS, "takeoverMs"]);
  checkConnection(options);
  checkLimit("takeoverMs", options.takeoverMs, 3000);
  const sdk = await import("@temporalio/client").catch(missingSdk);
  const connection = await sdk.Connection.connect({ address, apiKey, tls }).catch((cause: unknown) => {
    throw temporalFailed(address, cause);
  });
  return new TemporalClient(sdk, new sdk.Client({ connection, namespace }), options);
}

export class TemporalClient {
  readonly #sdk: typeof Sdk;
  readonly #client: Sdk.Client;
  readonly #options: TemporalClientOptions;
  readonly #store: Store;

  /** @internal */
  constructor(sdk: typeof Sdk, client: Sdk.Client, options: TemporalClientOptions) {
    this.#sdk = sdk;
    this.#client = client;
    this.#options = options;
    this.#store = options.store;
  }

  /** Queues a run of one of the workers' programs, and gives its id. */
  async submit(program: string, input: Json, options: SubmitOptions = {}): Promise<string> {
    checkKeys("submit", options, ["runId", "session", "whenBusy", "owner", "budget", "history", "metadata"]);
    const { session, owner, metadata } = options;
    checkRunOptions({ metadata });
    const whenBusy = options.whenBusy === "reject" ? undefined : options.whenBusy;
    if (whenBusy !== undefined && (session === undefined || !["queue", "steer"].includes(whenBusy))) {
      throw new ConfigError("invalid_option", 'whenBusy must be "reject", or "queue" or "steer" with a session.');
    }
    const { takeoverMs = 30_000 } = this.#options;
    const runId = runIdFor(options);
    for (const [name, value] of Object.entries({
      runId,
      program,
      session: session ?? "none",
      owner: owner ?? "none",
    })) {
      checkName(name, value);
      if (typeof value !== "string" || !/^\P{Cc}{1,500}$/u.test(value))
        throw new ConfigError("invalid_option", `${name} must be one line of 1 to 500 characters.`);
    }
    if (options.budget instanceof Budget)
      throw new ConfigError("invalid_option", "A Budget cannot be shared with a worker. Pass its limits.");
    const limits = Object.entries(new Budget(options.budget ?? {}).limits);
    const budget = Object.fromEntries(limits.map(([name, limit]) => [name, limit === Infinity ? NO_LIMIT : limit]));
    const why = input === undefined ? " is missing" : whyNotJson(input);
    if (why) throw new ConfigError("not_json", `A run's input must be JSON, but input${why}.`);

    const { backend } = this.#store;
    const history = options.history?.map((message) => parseMessage(message));
    const header = { name: program, input, session, owner, whenBusy, history, metadata, options: this.#place };
    const isFirst = await enqueue(backend, runId, header);
    // A run that exists has its input. If it is to be resumed, that row still keeps it from being pruned meanwhile.
    const { status } = (await backend.run(runId)) ?? {};
    if (status && status !== "failed" && status !== "stopped") await unqueue(backend, runId);
    try {
      await this.#start({ runId, program, budget, takeoverMs });
    } catch (error) {
      // The workflow may have started all the same, and then needs its input.
      if (isUnanswered(error)) {
        const next = `Run ${runId} may have been queued: submit it again with that id, or cancel it.`;
        throw new AgentLiteError("temporal_failed", `${errorMessage(error)} ${next}`, { cause: error });
      }
      if (isFirst) await unqueue(backend, runId);
      throw error;
    }
    return runId;
  }

  /** Waits until the run has ended, or is paused for a person, a timer or a signal. */
  async follow(
    runId: string,
    { signal = new AbortController().signal, onStep }: FollowOptions = {},
  ): Promise<Outcome<Json>> {
    const { backend } = this.#store;
    const following = new AbortController();
    const closing = this.#closing(runId, following.signal);
    const entries: Entry[] = [];
    try {
      for (let closed: Awaited<typeof closing> | undefined; ; ) {
        // The run outlasts an outage of the store, and so does following it.
        const news = await Promise.resolve(backend.entries(runId, entries.length)).catch((error: unknown) => {
          if (closed || errorCode(error) !== "store_failed") throw error;
          return [];
        });
        for (const entry of news) {
          entries.push(entry);
          if (entry.type === "started") onStep?.({ key: entry.key, kind: entry.kind, name: entry.name });
        }
        const joined = entries[0]?.type === "opened" && entries[0].kind === JOINED && entries[0].joined;
        if (joined) {
          const { hostId, refused: detail } = joined;
          if (detail === undefined) return await this.follow(hostId, { signal, onStep });
          return { status: "stopped", reason: "input_refused", detail, runId, usage: NO_USAGE };
        }
        if (closed) return await this.#outcome(runId, closed.error);
        // A message that was not sent through Temporal may have ended the run, and its workflow would not know.
        const ending = news.at(-1);
        if (ending?.type === "ended" && ending.status === "stopped") await this.wake(runId);
        const waits = openWaits(entries);
        if (waits && !(await this.#cancelled(runId))) {
          const { ending: pause, usage } = new Past(runId, entries);
          const reply = pause?.status === "paused" ? pause.reply : undefined;
          return {
            status: "paused",
            waits,
            ...(reply !== undefined && { reply }),
            runId,
            usage: usage.get("") ?? NO_USAGE,
          };
        }
        closed = await Promise.race([
          closing,
          sleep(POLL_MS, AbortSignal.any([signal, following.signal])).then(() => undefined),
        ]);
      }
    } finally {
      following.abort();
    }
  }

  /** Answers a wait and wakes the run. Returns `false` if another answer, or the deadline, came first. */
  async decide(runId: string, waitId: string, decision: Decision): Promise<boolean> {
    const stands = await this.#store.decide(runId, waitId, decision);
    await this.wake(runId);
    return stands;
  }

  /** Sends a value to `context.receive`, and wakes the run. */
  async send(runId: string, channel: string, value: Json, options?: SendOptions): Promise<void> {
    await this.#store.send(runId, channel, value, options);
    await this.wake(runId);
  }

  /** Has a paused run look for answers and signals that were given through the store. */
  async wake(runId: string): Promise<void> {
    await this.#call(this.#client.workflow.getHandle(runId).signal(WAKE), this.#sdk.WorkflowNotFoundError);
  }

  /** Its tools' signals abort within about two seconds. A run that has ended stays as it is. */
  async cancel(runId: string): Promise<void> {
    const { backend } = this.#store;
    if (await this.#askToCancel(runId)) return;
    const queued = (await backend.run(queuedId(runId))) && (await readHeader(backend, queuedId(runId)));
    // A run that was queued anywhere else may have a workflow there, which needs its input.
    const isQueued = queued && sameJson(queued.options, this.#place) && (await unqueue(backend, runId));
    const row = await backend.run(runId);
    if (row?.status === "running" || row?.status === "paused" || (queued && !isQueued)) {
      const next = "Check the address and the namespace, or stop the process that runs it.";
      throw new ConfigError("invalid_option", `Run ${runId} is not on this Temporal. ${next}`);
    }
    // This throws, as there is no such run.
    if (!row && !isQueued) await readPast(backend, runId);
  }

  async close(): Promise<void> {
    await this.#client.connection.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Starts the run's workflow, unless it has one that will go on. */
  async #start(order: Order): Promise<void> {
    const { WorkflowExecutionAlreadyStartedError, WorkflowNotFoundError } = this.#sdk;
    const { workflow } = this.#client;
    const { runId: workflowId } = order;
    const { queue: taskQueue = DEFAULT_QUEUE } = this.#options;
    // It is the journal that knows a run which is done, and a workflow for one only reads its answer.
    const options = { workflowId, taskQueue, args: [order], workflowIdReusePolicy: "ALLOW_DUPLICATE" as const };
    const start = (): Promise<unknown> =>
      this.#call(workflow.start(WORKFLOW, options), WorkflowExecutionAlreadyStartedError);
    if (await start()) return;

    const other = await this.#cancelled(workflowId);
    if (!other) return;
    // That one is on its way out, which takes a worker, and there may be none.
    await this.#closing(workflowId, AbortSignal.timeout(WIND_DOWN_MS));
    await this.#call(workflow.getHandle(workflowId, other.runId).terminate("Submitted again"), WorkflowNotFoundError);
    await start();
  }

  /** Says whether it has a workflow. */
  async #askToCancel(runId: string): Promise<boolean> {
    const asked = this.#client.workflow.getHandle(runId).cancel();
    return (await this.#call(asked, this.#sdk.WorkflowNotFoundError)) !== undefined;
  }

  /** The run's workflow, if that was asked to cancel. */
  async #cancelled(runId: string): Promise<Sdk.WorkflowExecutionDescription | undefined> {
    const found = await this.#call(this.#client.workflow.getHandle(runId).describe(), this.#sdk.WorkflowNotFoundError);
    return found?.raw.workflowExtendedInfo?.cancelRequested ? found : undefined;
  }

  /** Never rejects. */
  async #closing(runId: string, signal: AbortSignal): Promise<{ error?: unknown }> {
    try {
      await this.#client.withAbortSignal(signal, () => this.#client.workflow.getHandle(runId).result());
      return {};
    } catch (error) {
      return { error };
    }
  }

  /** The store says how a run ended, unless the workflow did before the run could. */
  async #outcome(runId: string, error: unknown): Promise<Outcome<Json>> {
    const { WorkflowFailedError, WorkflowNotFoundError, ApplicationFailure } = this.#sdk;
    if (error && !(error instanceof WorkflowFailedError || error instanceof WorkflowNotFoundError))
      throw temporalFailed(this.#options.address, error);
    const run = await this.#store.getRun(runId);
    const common = { runId, usage: run?.usage ?? NO_USAGE };
    if (run?.status === "done") return { status: "done", answer: run.answer ?? null, ...common };
    const cause = error instanceof Error ? error.cause : undefined;
    if (cause instanceof ApplicationFailure && cause.type !== run?.reason) {
      const stored =
        run && run.status !== "queued" && storedFailure(await readPast(this.#store.backend, runId), cause.type ?? "");
      return {
        status: "failed",
        error: stored || new AgentLiteError(cause.type ?? "failed", cause.message),
        ...common,
      };
    }
    if (error instanceof WorkflowFailedError)
      return { status: "stopped", reason: run?.reason ?? "cancelled", ...common };
    const why = error
      ? `Temporal has no run "${runId}". Submit it first.`
      : `The store has no run "${runId}". Name the workers' store.`;
    throw new StoreError("run_not_found", why);
  }

  /** Where a queued run's workflow is. */
  get #place(): JsonObject {
    return { address: this.#options.address, namespace: this.#options.namespace ?? "default" };
  }

  async #call<T>(request: Promise<T>, harmless: new (...args: never[]) => Error): Promise<T | undefined> {
    try {
      return await request;
    } catch (error) {
      if (error instanceof harmless) return undefined;
      throw temporalFailed(this.#options.address, error);
    }
  }
}

/** Its waits, if it has paused and nothing has happened since that will have a worker take it up again. */
function openWaits(entries: readonly Entry[]): readonly Wait[] | undefined {
  // A signal that nothing waits for leaves it paused.
  const last = entries.findLast((entry) => entry.type !== "answered" || entry.channel === undefined);
  if (last?.type !== "ended" || last.status !== "paused") return undefined;
  const sent = entries.slice(last.seq).map((entry) => entry.type === "answered" && entry.channel);
  if (last.waits.some((wait) => wait.kind === "signal" && sent.includes(wait.name))) return undefined;
  const answered = new Set(entries.flatMap((entry) => (entry.type === "answered" ? [entry.key] : [])));
  return last.waits.every(({ id, deadline = Infinity }) => !answered.has(id) && deadline > Date.now())
    ? last.waits
    : undefined;
}
