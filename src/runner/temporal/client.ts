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
  type Quota,
  type SendOptions,
  type Store,
} from "../../index.ts";
import { checkKeys, checkLimit, checkName, errorCode, errorMessage, redactorsFor } from "../../core/internal.ts";
import { sleep, whyNotJson } from "../../util/index.ts";
import {
  checkedQuotas,
  checkRunOptions,
  handoversOf,
  NO_LIMIT,
  NO_USAGE,
  readPast,
  runIdFor,
  storedOutcome,
} from "../../runs/internal.ts";
import { askToResume, post } from "../../sessions/internal.ts";
import { redactedInput } from "../../agent/internal.ts";
import {
  checkConnection,
  CONNECTION_OPTIONS,
  isUnanswered,
  missingSdk,
  temporalFailed,
  type TemporalOptions,
} from "./connection.ts";
import { Outbox, placeOf } from "./outbox.ts";
import { publishedRules } from "./published-rules.ts";

const POLL_MS = { first: 20, longest: 250 };

export interface TemporalClientOptions extends TemporalOptions {
  /** How long a worker may be silent before its runs go to another. @default 30000 */
  readonly takeoverMs?: number;
}

export interface SubmitOptions {
  /** The same id again makes no second run. It resumes one that has failed or hit a limit, and other input is refused. */
  readonly runId?: string;
  readonly session?: string;
  /** As for an agent's run. Following a message that has steered another run gives that run's outcome. */
  readonly whenBusy?: "reject" | "queue" | "steer";
  readonly owner?: string;
  readonly tenant?: string;
  readonly quota?: Quota | readonly Quota[];
  readonly budget?: BudgetLimits;
  /** For an agent's run without a session. */
  readonly history?: readonly MessageInput[];
  readonly metadata?: JsonObject;
}

export interface FollowOptions {
  /** Ends the following, and not the run. */
  readonly signal?: AbortSignal;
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
  /** Where the workflows of its runs are, which is stored with each. */
  readonly place: JsonObject;
  readonly #client: Sdk.Client;
  readonly #store: Store;
  readonly #outbox: Outbox;

  /** @internal */
  constructor(sdk: typeof Sdk, client: Sdk.Client, options: TemporalClientOptions) {
    this.place = placeOf(options);
    this.#client = client;
    this.#store = options.store;
    this.#outbox = new Outbox(sdk, client, options);
  }

  /** Queues a run of one of the workers' programs, and gives its id. */
  async submit(program: string, input: Json, options: SubmitOptions = {}): Promise<string> {
    const runId = runIdFor(options);
    checkSubmission({ runId, program, input }, options);
    const { session, owner, tenant, metadata } = options;
    const { backend } = this.#store;
    const whenBusy = options.whenBusy === "reject" ? undefined : options.whenBusy;
    const history = options.history?.map((message) => parseMessage(message));
    const budget = storableLimits(options.budget);
    const redacts = await publishedRules(this.#store, program);
    const sent = {
      name: program,
      ...redactedInput(redactorsFor(redacts), { input, history }),
      redacts,
      session,
      owner,
      tenant,
      quotas: checkedQuotas(options.quota, options),
      whenBusy,
      budget,
      metadata,
      isUnredacted: true,
    } as const;
    const result = await post(backend, runId, { ...sent, options: { submitted: program, temporal: this.place } });
    if (result === "repeated") {
      const { ending, isCancelled } = await readPast(backend, runId);
      const canResume = (ending?.status === "failed" || ending?.status === "stopped") && !isCancelled;
      if (canResume) await askToResume(backend, runId, { budget });
    }
    try {
      await this.wake(runId);
    } catch (error) {
      if (isUnanswered(error)) {
        const next = `Run ${runId} is stored, and a worker will begin it once Temporal answers. Cancel it if it should not run.`;
        throw new AgentLiteError("temporal_failed", `${errorMessage(error)} ${next}`, { cause: error });
      }
      // Temporal has refused it, as for a namespace that it does not have, so no worker would ever find it.
      const row = result === "stored" ? await backend.run(runId) : undefined;
      if (row && handoversOf(row) === 0) await backend.commit({ deletions: [{ runId, epoch: row.epoch }] });
      throw error;
    }
    return runId;
  }

  /** Has the workers take up a run that has failed, stopped or been cancelled, with these limits in place of its own. */
  async resume(runId: string, options: { readonly budget?: BudgetLimits } = {}): Promise<void> {
    checkName("runId", runId);
    checkKeys("resume", options, ["budget"]);
    await askToResume(this.#store.backend, runId, { budget: storableLimits(options.budget) });
    await this.wake(runId);
  }

  /** Waits until the run has ended, or is paused for a person, a timer or a signal. */
  async follow(runId: string, options: FollowOptions = {}): Promise<Outcome<Json>> {
    checkKeys("follow", options, ["signal"]);
    const { signal = new AbortController().signal } = options;
    let hasSeenRun = false;
    for (let pollMs = POLL_MS.first; ; pollMs = Math.min(pollMs * 1.5, POLL_MS.longest)) {
      try {
        const outcome = await this.#outcomeOf(runId);
        if (outcome) return outcome;
        hasSeenRun = true;
      } catch (error) {
        const code = errorCode(error);
        if (code === "run_not_found" && hasSeenRun)
          return { status: "stopped", reason: "cancelled", runId, usage: NO_USAGE };
        // The run outlasts an outage of the store, and so does following it.
        if (code !== "store_failed") throw error;
      }
      await sleep(pollMs, signal);
    }
  }

  /** Answers a wait and wakes the run. Returns `false` if another answer, or the deadline, came first. */
  async decide(
    runId: string,
    waitId: string,
    decision: Decision,
    options?: { readonly by?: string },
  ): Promise<boolean> {
    const stands = await this.#store.decide(runId, waitId, decision, options);
    await this.wake(runId);
    return stands;
  }

  /** Sends a value to `context.receive`, and wakes the run. */
  async send(runId: string, channel: string, value: Json, options?: SendOptions): Promise<void> {
    await this.#store.send(runId, channel, value, options);
    await this.wake(runId);
  }

  /** Has a run look at once for what was given through the store. The workers would find that within a few seconds. */
  wake(runId: string): Promise<void> {
    return this.#outbox.deliver(runId);
  }

  /** Returns once the run has stopped, as `store.cancel` does. A run that has ended stays as it is. */
  async cancel(runId: string): Promise<void> {
    await this.#store.cancel(runId);
    await this.wake(runId);
  }

  async close(): Promise<void> {
    await this.#client.connection.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Gives nothing while the run is going on, or is about to. */
  async #outcomeOf(runId: string): Promise<Outcome<Json> | undefined> {
    const { backend } = this.#store;
    const row = await backend.run(runId);
    const isDue = row?.status === "paused" && (row.wakeAt ?? Infinity) <= Date.now();
    if (row?.status === "running" || row?.status === "queued" || isDue) return undefined;
    // This throws if there is no such run.
    const past = await readPast(backend, runId);
    const { joined } = past.header;
    if (joined && joined.refused === undefined) return this.#outcomeOf(joined.hostId);
    return row?.lastSeq === past.lastSeq ? storedOutcome(row, past) : undefined;
  }
}

function checkSubmission(given: { runId: string; program: string; input: Json }, options: SubmitOptions): void {
  checkKeys("submit", options, [
    "runId",
    "session",
    "whenBusy",
    "owner",
    "tenant",
    "quota",
    "budget",
    "history",
    "metadata",
  ]);
  const { session, owner = "none", tenant = "none", metadata, whenBusy = "reject" } = options;
  const { runId, program, input } = given;
  checkRunOptions({ metadata });
  if (whenBusy !== "reject" && (session === undefined || !["queue", "steer"].includes(whenBusy))) {
    throw new ConfigError("invalid_option", 'whenBusy must be "reject", or "queue" or "steer" with a session.');
  }
  for (const [name, value] of Object.entries({ runId, program, session: session ?? "none", owner, tenant })) {
    checkName(name, value);
    if (!/^\P{Cc}{1,500}$/u.test(value))
      throw new ConfigError("invalid_option", `${name} must be one line of 1 to 500 characters.`);
  }
  const why = input === undefined ? " is missing" : whyNotJson(input);
  if (why) throw new ConfigError("not_json", `A run's input must be JSON, but input${why}.`);
}

function storableLimits(budget: BudgetLimits | undefined): BudgetLimits | undefined {
  if (budget instanceof Budget)
    throw new ConfigError("invalid_option", "A Budget cannot be shared with a worker. Pass its limits.");
  const limits = Object.entries(new Budget(budget ?? {}).limits);
  return budget && Object.fromEntries(limits.map(([name, limit]) => [name, limit === Infinity ? NO_LIMIT : limit]));
}
