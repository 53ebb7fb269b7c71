/** Tells Temporal what the store says of a run. The row is the outbox, so any process can deliver what another did not. */
import type * as Sdk from "@temporalio/client";
import type { JsonObject } from "../../index.ts";
import { record, text } from "../../util/index.ts";
import { nextInSession, Sweeper } from "../internal.ts";
import { isSubmitted, isUnfinished, readHeader, ROUTES, type RunRow } from "../../runs/internal.ts";
import { DEFAULT_QUEUE, temporalFailed, type TemporalOptions } from "./connection.ts";
import { type Order, WAKE, WORKFLOW } from "./protocol.ts";

const DEFAULT_TAKEOVER_MS = 30_000;
/** A run that is due has this long to be taken up by itself. Its delivery is then repeated, less and less often. */
const REDELIVER_MS = { first: 1000, longest: 60_000 };
const DELIVERIES_AT_ONCE = 20;

type Options = TemporalOptions & { readonly takeoverMs?: number };

export function placeOf({
  namespace = "default",
  queue = DEFAULT_QUEUE,
  takeoverMs = DEFAULT_TAKEOVER_MS,
}: Options): JsonObject {
  return { namespace, queue, takeoverMs };
}

export class Outbox {
  readonly #sdk: typeof Sdk;
  readonly #client: Sdk.Client;
  readonly #options: Options;
  /** By run and epoch, when a run that stays due is next delivered, and the wait before that. */
  #redeliveries = new Map<string, { readonly at: number; readonly waitMs: number }>();

  constructor(sdk: typeof Sdk, client: Sdk.Client, options: Options) {
    this.#sdk = sdk;
    this.#client = client;
    this.#options = options;
  }

  /** Wakes the run's workflow. One is started for a run that can go on and has none. */
  async deliver(runId: string): Promise<void> {
    const { backend } = this.#options.store;
    const row = await backend.run(runId);
    const start = row && isSubmitted(row) && isUnfinished(row) ? await this.#startOptions(row) : undefined;
    try {
      const { workflow } = this.#client;
      if (start) await workflow.signalWithStart(WORKFLOW, { ...start, signal: WAKE, signalArgs: [] });
      else await workflow.getHandle(runId).signal(WAKE);
    } catch (error) {
      if (!(error instanceof this.#sdk.WorkflowNotFoundError)) throw temporalFailed(this.#options.address, error);
    }
  }

  async deliverNextIn(session: string): Promise<void> {
    for (const { id } of await nextInSession(this.#options.store.backend, session)) await this.deliver(id);
  }

  /** Delivers for these programs what nobody else has, until the function that it gives is called. */
  sweep(programs: readonly string[]): () => Promise<void> {
    const { store } = this.#options;
    const routes = programs.map(ROUTES.submitted);
    const onFound = async (rows: RunRow[]): Promise<void> => {
      const overdue = this.#overdue(rows);
      for (let at = 0; at < overdue.length; at += DELIVERIES_AT_ONCE) {
        await Promise.allSettled(overdue.slice(at, at + DELIVERIES_AT_ONCE).map(({ id }) => this.deliver(id)));
      }
      // The workflow of a run that has been cancelled or erased finds that out when it is woken, and ends.
      for (const { runId } of await store.backend.notices(routes)) {
        await this.deliver(runId);
        await store.backend.deleteNotice(runId);
      }
    };
    // Whatever has failed stays in the store, and the next look finds it again.
    const sweeper = new Sweeper({ store, routes, skips: () => false, onFound, onError() {} }).start();
    return () => sweeper.stop();
  }

  #overdue(rows: readonly RunRow[]): RunRow[] {
    const now = Date.now();
    const before = this.#redeliveries;
    // Crashed runs are not in every look, so a run is forgotten only once it is long overdue.
    this.#redeliveries = new Map([...before].filter(([, { at }]) => at > now - REDELIVER_MS.longest));
    return rows.filter(({ id, epoch }) => {
      const known = before.get(`${epoch} ${id}`);
      if (known && known.at > now) return false;
      const waitMs = known ? Math.min(known.waitMs * 4, REDELIVER_MS.longest) : REDELIVER_MS.first;
      this.#redeliveries.set(`${epoch} ${id}`, { at: now + waitMs, waitMs });
      return known !== undefined;
    });
  }

  /** Gives nothing for a run of another namespace. One from before format 3 does not say where it is. */
  async #startOptions({
    id: runId,
    route = "",
  }: RunRow): Promise<Sdk.WorkflowStartOptions<(order: Order) => Promise<void>> | undefined> {
    const own = placeOf(this.#options);
    const stored = record((await readHeader(this.#options.store.backend, runId)).options);
    const { namespace, queue, takeoverMs } = { ...own, ...record(stored.temporal ?? stored) };
    if (namespace !== own.namespace) return undefined;
    const order = { runId, program: route.slice(ROUTES.submitted("").length), takeoverMs: Number(takeoverMs) };
    return { workflowId: runId, taskQueue: text(queue), args: [order], workflowIdReusePolicy: "ALLOW_DUPLICATE" };
  }
}
