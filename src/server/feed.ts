/** Follows runs for their readers. A reader holds only its place, so a slow one costs nothing more. */
import type { RunRecord, StopReason, Store } from "../index.ts";
import { describeStop, onAbort, sleep } from "../core/internal.ts";
import { NO_USAGE } from "../runs/internal.ts";
import { shuttingDown } from "./http-error.ts";
import { type LiveRuns, Watch } from "./live-runs.ts";
import { RunView } from "./run-view.ts";
import { ShownText } from "./shown-text.ts";
import type { Disclosure, Update } from "./update.ts";

const QUEUE_POLL_MS = 50;
const KEEP_ALIVE_MS = 10_000;

/** Each batch has what was there to read. An empty one only says that the run is still going. The last ends with `end`. */
export type Updates = AsyncGenerator<readonly Update[]>;

export class Feed {
  readonly #store: Store;
  readonly #live: LiveRuns;
  readonly #disclosure: Disclosure;
  readonly #closing = new AbortController();

  constructor(store: Store, live: LiveRuns, disclosure: Disclosure) {
    this.#store = store;
    this.#live = live;
    this.#disclosure = disclosure;
  }

  /** All that a run has done so far. It ends with `end` only if the run has settled. */
  async read(runId: string): Promise<Update[]> {
    const view = new RunView(runId, this.#disclosure);
    const updates = view.addRecords((await this.#store.getRecords(runId)) ?? []);
    return this.#isSettled(runId, view) ? updates.concat(view.finish()) : updates;
  }

  /** A run from its beginning, until it has settled. For a message that has steered another run, it is that run. */
  async *run(runId: string, signal: AbortSignal): Updates {
    yield* this.#follow(runId, signal, (updates) => updates);
  }

  /** The reply to one message, until the run settles or takes a later message. */
  async *reply(messageId: string, signal: AbortSignal): Updates {
    let hasBegun = false;
    yield* this.#follow(messageId, signal, (updates, view) => {
      const own = hasBegun ? -1 : updates.findIndex((each) => each.type === "message" && each.id === messageId);
      hasBegun ||= own >= 0;
      // A run that ends without having shown the message still ends its reply.
      const rest = hasBegun ? updates.slice(own + 1) : updates.filter(({ type }) => type === "end");
      const next = rest.find((each) => each.type === "message");
      return next ? [...rest.slice(0, rest.indexOf(next)), { ...view.endAs("steered"), seq: next.seq }] : rest;
    });
  }

  /** The text of the outermost agent's model call that is under way in this process, with the key of its turn. */
  draft(runId: string): { turn: string; text: string } | undefined {
    const draft = this.#live.draftOf(runId);
    const [shown] = draft ? new ShownText({ sendReasoning: false }).catchUp(draft) : [];
    return draft && shown?.type === "text" ? { turn: draft.turn, text: shown.text } : undefined;
  }

  /** Ends every feed that has not ended, with an error that tells its client to connect again. */
  close(): void {
    this.#closing.abort(shuttingDown());
  }

  async *#follow(messageId: string, signal: AbortSignal, pick: (all: Update[], view: RunView) => Update[]): Updates {
    let records = await this.#store.getRecords(messageId);
    for (let waitedMs = 0; startOf(records)?.kind === "queued"; waitedMs += QUEUE_POLL_MS) {
      if (waitedMs % KEEP_ALIVE_MS === 0) yield [];
      this.#closing.signal.throwIfAborted();
      await sleep(QUEUE_POLL_MS, signal);
      records = await this.#store.getRecords(messageId);
    }
    const { hostId: runId = messageId, refused } = startOf(records)?.joined ?? {};
    if (refused !== undefined) return yield [stopped(messageId, "input_refused", refused)];

    const view = new RunView(runId, this.#disclosure);
    const watch = new Watch();
    const wake = (): void => watch.wake({ isStale: true });
    const unsubscribe = [this.#live.watch(runId, watch), onAbort(signal, wake), onAbort(this.#closing.signal, wake)];
    try {
      for (let yieldedAt = Date.now(); !signal.aborted; await watch.next()) {
        const updates = pick(await this.#news(runId, view, watch), view);
        if (updates.length > 0 || Date.now() - yieldedAt >= KEEP_ALIVE_MS) {
          yield updates;
          yieldedAt = Date.now();
        }
        if (updates.at(-1)?.type === "end") return;
        if (!watch.isStale) this.#closing.signal.throwIfAborted();
      }
    } finally {
      for (const each of unsubscribe) each();
    }
  }

  async #news(runId: string, view: RunView, watch: Watch): Promise<Update[]> {
    if (!watch.isStale) return view.addDraft(this.#live.draftOf(runId));
    watch.isStale = false;
    // This is asked before the store is read, so that a run which has just been resumed is not taken to be over.
    const wasHeld = this.#live.isHeld(runId);
    const records = await this.#store.getRecords(runId, { after: view.seq });
    // It has been erased, or was cancelled in the queue.
    if (!records) return [stopped(runId, "cancelled")];
    const draft = this.#live.draftOf(runId);
    const updates = [...view.continueDraft(), ...view.addRecords(records), ...view.addDraft(draft)];
    return !wasHeld && this.#isSettled(runId, view) ? updates.concat(view.finish()) : updates;
  }

  #isSettled(runId: string, view: RunView): boolean {
    return !this.#live.isHeld(runId) && view.isSettled(this.#store.clock.now());
  }
}

function startOf(records: readonly RunRecord[] | undefined): Extract<RunRecord, { type: "run_start" }> | undefined {
  return records?.[0]?.type === "run_start" ? records[0] : undefined;
}

function stopped(runId: string, reason: StopReason, problem = describeStop(reason)): Update {
  return { type: "end", runId, status: "stopped", reason, problem, waits: [], usage: NO_USAGE, seq: 0 };
}
