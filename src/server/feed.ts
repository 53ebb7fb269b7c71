/** Follows runs for their readers. A reader holds only its place, so a slow one costs nothing more. */
import type { Store } from "../index.ts";
import { onAbort } from "../util/index.ts";
import { type LiveRuns, type Runner, Watch } from "../runner/internal.ts";
import { QUEUED, StoreInside } from "../runs/internal.ts";
import { type Disclosure, replyBegunBy, RunFold, steered, stopped, type Update } from "../views/internal.ts";
import { shuttingDown } from "./http-error.ts";
import { RunView } from "./run-view.ts";
import { ShownText } from "./shown-text.ts";

const KEEP_ALIVE_MS = 10_000;

/** Where a reply begins: at a message, whose id is also that of its row, or where a run speaks late. */
export interface ReplyStart {
  readonly id: string;
  readonly runId: string;
}

/** Each batch has what was there to read. An empty one only says that the run is still going. The last ends with `end`. */
export type Updates = AsyncGenerator<readonly Update[]>;

export class Feed {
  readonly #store: Store;
  readonly #inside: StoreInside;
  readonly #live: LiveRuns;
  readonly #runner: Runner;
  readonly #disclosure: Disclosure;
  readonly #closing = new AbortController();

  constructor({ store, live, runner }: { store: Store; live: LiveRuns; runner: Runner }, disclosure: Disclosure) {
    this.#store = store;
    this.#inside = new StoreInside(store);
    this.#live = live;
    this.#runner = runner;
    this.#disclosure = disclosure;
  }

  viewOf(fold: RunFold): RunView {
    return new RunView(fold, this.#disclosure);
  }

  /** Whether the run has ended, or waits for something that has not come. */
  isSettled(fold: RunFold): boolean {
    return !this.#live.isHeld(fold.runId) && fold.isSettled(this.#store.clock.now());
  }

  /** A run from its beginning, until it has settled. For a message that has steered another run, it is that run. */
  async *run(runId: string, signal: AbortSignal): Updates {
    yield* this.#follow(runId, signal, (updates) => updates);
  }

  /** One reply, until its run settles or begins another. With `withLate`, a late reply counts as a part of it. */
  async *reply({ id, runId }: ReplyStart, signal: AbortSignal, { withLate = false } = {}): Updates {
    let hasBegun = false;
    const beginsAnother = (update: Update): boolean =>
      replyBegunBy(update) !== undefined && !(withLate && update.type === "late");
    yield* this.#follow(runId, signal, (updates, view) => {
      const own = hasBegun ? -1 : updates.findIndex((each) => replyBegunBy(each) === id);
      hasBegun ||= own >= 0;
      // A run that ends without having shown the message still ends its reply.
      const rest = hasBegun ? updates.slice(own + 1) : updates.filter(({ type }) => type === "end");
      const next = rest.find(beginsAnother);
      return next ? [...rest.slice(0, rest.indexOf(next)), steered(view.fold.runId, next.seq, view.fold.usage)] : rest;
    });
  }

  /** The text of the outermost agent's model call that is under way, with the key of its turn. */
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
    let row = await this.#inside.row(messageId);
    if (row?.kind === QUEUED) {
      yield* this.#watching(messageId, signal, async (watch) => {
        watch.isStale = false;
        row = await this.#inside.row(messageId);
        return row?.kind === QUEUED && row.status === "queued" ? [] : undefined;
      });
    }
    const { hostId: runId = messageId, refused } = (await this.#inside.hostOf(row)) ?? {};
    if (refused !== undefined) return yield [stopped(messageId, "input_refused", refused)];
    const view = this.viewOf(new RunFold(runId));
    const { createdAt } = (runId === messageId ? row : await this.#inside.row(runId)) ?? {};
    yield* this.#watching(runId, signal, async (watch) => pick(await this.#news(view, watch, createdAt), view));
  }

  /** Calls `look` whenever the run may have news, until that gives an `end` or nothing. */
  async *#watching(runId: string, signal: AbortSignal, look: (watch: Watch) => Promise<Update[] | undefined>): Updates {
    const watch = new Watch();
    const wake = (): void => watch.wake({ isStale: true });
    const unsubscribe = [this.#live.watch(runId, watch), onAbort(signal, wake), onAbort(this.#closing.signal, wake)];
    try {
      for (let yieldedAt = Date.now(); !signal.aborted; await watch.next()) {
        const attending = this.#runner.attend(runId);
        if (attending) await attending;
        const updates = await look(watch);
        if (!updates) return;
        if (updates.length > 0 || Date.now() - yieldedAt >= KEEP_ALIVE_MS) {
          yield updates;
          yieldedAt = Date.now();
        }
        if (updates.at(-1)?.type === "end") return;
        if (watch.failure !== undefined) throw watch.failure;
        if (!watch.isStale) this.#closing.signal.throwIfAborted();
      }
    } finally {
      for (const each of unsubscribe) each();
    }
  }

  async #news(view: RunView, watch: Watch, createdAt: number | undefined): Promise<Update[]> {
    const { fold } = view;
    const { runId } = fold;
    if (!watch.isStale) return view.addDraft(this.#live.draftOf(runId));
    watch.isStale = false;
    // This is asked before the store is read, so that a run which has just been resumed is not taken to be over.
    const wasHeld = this.#live.isHeld(runId);
    const records = await this.#store.getRecords(runId, { after: fold.seq });
    // It has been erased. A message that is sent again after that is another run with the same id.
    const isAnother = !wasHeld && records?.length === 0 && (await this.#inside.row(runId))?.createdAt !== createdAt;
    if (!records || isAnother) return [stopped(runId, "cancelled")];
    const draft = this.#live.draftOf(runId);
    const updates = [...view.continueDraft(), ...view.addRecords(records), ...view.addDraft(draft)];
    return !wasHeld && this.isSettled(fold) ? updates.concat(view.finish()) : updates;
  }
}
