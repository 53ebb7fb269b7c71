/** Lets runs that write in the same moment share one transaction, and one sync of the disk. */
import { setImmediate } from "node:timers";
import type { SqliteConnection } from "./sqlite-connection.ts";

export interface Write<T> {
  readonly runId: string;
  readonly sync: boolean;
  /** It changes nothing but the database, as it is done again if another write of its batch fails. */
  readonly work: () => T;
}

interface Waiting extends Write<unknown> {
  readonly resolve: (result: unknown) => void;
  readonly reject: (error: unknown) => void;
}

export class SqliteBatch {
  readonly #db: SqliteConnection;
  #waiting: Waiting[] = [];
  #lastRunId: string | undefined;

  constructor(db: SqliteConnection) {
    this.#db = db;
  }

  /** Its result comes only once it is committed, so no step acts before its start is on the disk. */
  add<T>(write: Write<T>): T | Promise<T> {
    // A run that has the store to itself has nobody to wait for.
    const isAlone = this.#waiting.length === 0 && write.runId === (this.#lastRunId ?? write.runId);
    this.#lastRunId = write.runId;
    if (isAlone) return this.#alone(write);
    if (this.#waiting.length === 0) setImmediate(() => this.flush());
    // Each write is resolved with the result of its own work.
    return new Promise<unknown>((resolve, reject) => this.#waiting.push({ ...write, resolve, reject })) as Promise<T>;
  }

  /** Commits what waits, in its order. */
  flush(): void {
    const writes = this.#waiting;
    this.#waiting = [];
    const results = writes.length > 1 ? this.#together(writes) : undefined;
    for (const [index, write] of writes.entries()) {
      try {
        write.resolve(results ? results[index] : this.#alone(write));
      } catch (error) {
        write.reject(error);
      }
    }
  }

  #alone<T>({ sync, work }: Write<T>): T {
    this.#db.setSyncing(sync);
    return work();
  }

  /** It gives nothing if the transaction was rolled back. Each write then finds out alone whether the fault is its own. */
  #together(writes: readonly Waiting[]): unknown[] | undefined {
    let hasBegun = false;
    try {
      this.#db.setSyncing(writes.some(({ sync }) => sync));
      return this.#db.atomically(() => {
        hasBegun = true;
        return writes.map(({ work }) => work());
      });
    } catch (error) {
      if (hasBegun) return undefined;
      // The file is locked or closed, and each write would wait for as long again.
      for (const { reject } of writes) reject(error);
      return [];
    }
  }
}
