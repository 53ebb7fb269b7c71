/** Tells readers when a run has news, and holds the text that is streaming, which the store does not have yet. */
import type { RunEvent } from "../core/event.ts";
import type { Store } from "../runs/store.ts";
import { type Draft, TextRelay, WANT_EVERY_MS } from "./text-relay.ts";

/** How often the store is asked about a run that another process drives. */
const POLL_MS = 100;
/** A reader is woken at least this often, so that it can keep its connection alive. */
const KEEP_ALIVE_MS = 15_000;
/** A write to a socket costs more than all else that is done for a token, so tokens this close together share one. */
const GATHER_TEXT_MS = 50;

/** One reader's view of whether there is something to read. */
export class Watch {
  /** The store may have records that this reader has not read. */
  isStale = true;
  /** Why the run cannot go on for now, if this process has found that the store fails. */
  failure: unknown;
  #isWoken = false;
  #wake: (() => void) | undefined;

  wake({ isStale }: { isStale: boolean }): void {
    this.isStale ||= isStale;
    this.#isWoken = true;
    this.#wake?.();
  }

  async next(): Promise<void> {
    if (!this.#isWoken) await new Promise<void>((resolve) => (this.#wake = resolve));
    this.#isWoken = false;
  }
}

export class LiveRuns {
  readonly #drafts = new Map<string, Draft>();
  /** How many attempts of this process are sending the events of each run. */
  readonly #held = new Map<string, number>();
  readonly #watches = new Map<string, Set<Watch>>();
  /** The runs with text that their readers have not been told of. */
  readonly #gathering = new Set<string>();
  #timer: ReturnType<typeof setInterval> | undefined;
  #ticks = 0;
  readonly #relay: TextRelay | undefined;

  constructor(store: Store) {
    const { channel } = store.backend;
    this.#relay =
      channel &&
      new TextRelay(channel, {
        ownDraft: (runId) => this.#drafts.get(runId),
        reads: (runId) => this.#watches.has(runId) && !this.isHeld(runId),
        onText: (runId, { isNewDraft }) => this.#wake(runId, { isStale: isNewDraft }),
      });
  }

  close(): void {
    this.#relay?.close();
  }

  draftOf(runId: string): Draft | undefined {
    return this.isHeld(runId) ? this.#drafts.get(runId) : this.#relay?.draftOf(runId);
  }

  isHeld(runId: string): boolean {
    return this.#held.has(runId);
  }

  /** From now until `letGo`, this process tells of all that the run does, and its readers need not poll. */
  hold(runId: string): void {
    this.#held.set(runId, (this.#held.get(runId) ?? 0) + 1);
  }

  letGo(runId: string, failure?: unknown): void {
    for (const watch of this.#watches.get(runId) ?? []) watch.failure = failure;
    const count = (this.#held.get(runId) ?? 1) - 1;
    if (count > 0) this.#held.set(runId, count);
    else this.#held.delete(runId);
    if (count === 0) this.#drafts.delete(runId);
    this.#wake(runId, { isStale: true });
  }

  add(event: RunEvent): void {
    const { type, runId, depth, path } = event;
    if (type === "arguments" || type === "usage") return;
    if (type === "text" || type === "reasoning") {
      if (depth > 0) return;
      const count = this.#drafts.get(runId)?.pieces.push({ type, text: event.text });
      // The first piece is what a user waits for, so it goes out at once.
      return count === 1 ? this.#sendText(runId) : this.#gather(runId);
    }
    if (depth === 0 && (type === "turn_start" || type === "retry")) this.#drafts.set(runId, { turn: path, pieces: [] });
    this.#wake(runId, { isStale: true });
  }

  /** Returns the function that ends the watching. */
  watch(runId: string, watch: Watch): () => void {
    const watches = this.#watches.get(runId) ?? new Set();
    this.#watches.set(runId, watches.add(watch));
    this.#timer ??= setInterval(() => this.#tick(), POLL_MS);
    if (!this.isHeld(runId)) this.#relay?.want(runId);
    return () => {
      if (watches.delete(watch) && watches.size === 0) {
        this.#watches.delete(runId);
        this.#relay?.forget(runId);
      }
      if (this.#watches.size > 0) return;
      clearInterval(this.#timer);
      this.#timer = undefined;
    };
  }

  #gather(runId: string): void {
    if (this.#gathering.size === 0) setTimeout(() => this.#sendGathered(), GATHER_TEXT_MS).unref();
    this.#gathering.add(runId);
  }

  #sendGathered(): void {
    for (const runId of this.#gathering) this.#sendText(runId);
    this.#gathering.clear();
  }

  #sendText(runId: string): void {
    this.#wake(runId, { isStale: false });
    this.#relay?.send(runId);
  }

  #tick(): void {
    const isKeepAlive = ++this.#ticks % (KEEP_ALIVE_MS / POLL_MS) === 0;
    const repeatsWishes = this.#ticks % (WANT_EVERY_MS / POLL_MS) === 0;
    for (const runId of this.#watches.keys()) {
      if (repeatsWishes && !this.isHeld(runId)) this.#relay?.want(runId);
      if (isKeepAlive || !this.isHeld(runId)) this.#wake(runId, { isStale: true });
    }
  }

  #wake(runId: string, news: { isStale: boolean }): void {
    for (const watch of this.#watches.get(runId) ?? []) watch.wake(news);
  }
}
