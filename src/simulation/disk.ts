/** The one store of a history, and the unreliable way by which each process reaches it. */
import { StoreError } from "../index.ts";
import { type Backend, type Commit, type EntryBody, MemoryBackend, type Shelf } from "../runs/internal.ts";
import type { Actor } from "./timeline.ts";

const WRITES = new Set(["commit", "append", "answer", "heartbeat", "deleteNotice", "putSetting"]);
/** Each is a new promise, as a shared one would keep every dead process in memory. */
const never = (): Promise<never> => new Promise(() => {});

export interface Write {
  readonly method: string;
  readonly values: readonly unknown[];
  readonly at: number;
}

/** What is to go wrong at a coming write to a journal. */
export interface Trap {
  /** Is asked at each such write, with what that stores. */
  readonly springsAt: (entry: EntryBody | undefined) => boolean;
  /** Whether the write still reaches the store. */
  readonly isStored: boolean;
  /** The process may die here. If it lives on, it is told that the write has failed. */
  readonly onSprung: (entry: EntryBody | undefined) => void;
}

/** One process's way to the store. */
export interface Line {
  readonly actor: Actor;
  trap?: Trap;
  slowUntil: number;
}

export class Disk {
  readonly backend = new MemoryBackend();
  /** Every write that has been made, so that they can be made again on another store. */
  readonly writes: Write[] = [];
  downUntil = 0;
  readonly #onStored: (runId: string, entry: EntryBody) => void;

  constructor(onStored: (runId: string, entry: EntryBody) => void) {
    this.#onStored = onStored;
  }

  /** Those that have been written to. */
  shelves(): Shelf[] {
    const written = this.writes.flatMap(
      ({ method, values }) => (method === "commit" && (values[0] as Commit).shelving?.shelf) || [],
    );
    return [...new Map(written.map((shelf) => [JSON.stringify(shelf), shelf])).values()];
  }

  reachedBy(line: Line): Backend {
    /** A driver's writes to its run arrive in their order, as they do over one connection. */
    const lastWrites = new Map<string, Promise<unknown>>();
    const call = (method: string, values: unknown[]): Promise<unknown> => {
      const runId = drivenRun(method, values);
      if (runId === undefined) return this.#call(line, method, values);
      const next = (): Promise<unknown> => this.#call(line, method, values);
      const result = lastWrites.get(runId)?.then(next, next) ?? next();
      lastWrites.set(runId, result);
      return result;
    };
    return new Proxy(this.backend, {
      get: (target, method: string) =>
        typeof Reflect.get(target, method) === "function" ? (...values: unknown[]) => call(method, values) : undefined,
    });
  }

  async #call(line: Line, method: string, values: unknown[]): Promise<unknown> {
    const { actor } = line;
    const { timeline } = actor;
    const isWrite = WRITES.has(method);
    // A delay lets other work come between two calls. The many looks of the sweep mostly go without one.
    const isSlow = timeline.now < line.slowUntil;
    const delayChance = isSlow ? 0.7 : isWrite ? 0.25 : method === "runs" || method === "cancelling" ? 0.03 : 0.1;
    const delay = (): Promise<void> | undefined =>
      timeline.random() < delayChance ? actor.sleep(timeline.random() * (isSlow ? 400 : 8)) : undefined;
    await delay();
    if (actor.isDead) return never();
    if (timeline.now < this.downUntil) throw new StoreError("store_failed", "The simulated store is down.");

    const entries = isWrite ? entriesOf(method, values) : [];
    const isJournals = method === "commit" || entries.length > 0;
    const entry = entries[0]?.[1];
    const trap = isJournals && line.trap?.springsAt(entry) ? line.trap : undefined;
    const result: unknown =
      trap?.isStored === false ? false : Reflect.apply(Reflect.get(this.backend, method), this.backend, values);
    const isRefused = result === false || (method === "answer" && result === undefined);
    if (isWrite && !isRefused) {
      this.writes.push({ method, values, at: timeline.now });
      for (const [runId, each] of entries) this.#onStored(runId, each);
    }
    if (trap) {
      line.trap = undefined;
      trap.onSprung(entry);
      if (!actor.isDead) throw new StoreError("store_failed", "The simulated store did not answer.");
    }
    if (isWrite) await delay();
    return actor.isDead ? never() : result;
  }
}

// The casts below follow the signatures of `Backend`.

function drivenRun(method: string, [first]: unknown[]): string | undefined {
  if (method === "append") return (first as { runId: string }).runId;
  return method === "commit" && (first as Commit).isByDriver ? (first as Commit).runs?.[0]?.runId : undefined;
}

function entriesOf(method: string, [first, second]: unknown[]): [runId: string, entry: EntryBody][] {
  if (method === "append") return [[(first as { runId: string }).runId, second as EntryBody]];
  if (method === "answer") return [[first as string, second as EntryBody]];
  const writes = method === "commit" ? ((first as Commit).runs ?? []) : [];
  return writes.flatMap(({ runId, append = [] }) => append.map((entry): [string, EntryBody] => [runId, entry]));
}
