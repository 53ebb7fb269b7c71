import type { Entry, EntryBody, HistoryRef, RunStatus } from "./entry.ts";

export type MaybePromise<T> = T | Promise<T>;

export interface RunRow {
  readonly id: string;
  readonly kind: string;
  readonly name: string;
  readonly session: string | undefined;
  /** The run whose transcript this one starts from. */
  readonly base: string | undefined;
  readonly status: RunStatus;
  /** Goes up each time the run is claimed. A write with an older one is refused. */
  readonly epoch: number;
  readonly owner: string | undefined;
  readonly createdAt: number;
  /** When the owner last showed that it was alive, or the run ended. */
  readonly updatedAt: number;
}

export interface RunFilter {
  readonly status?: RunStatus;
  readonly session?: string;
  readonly limit?: number;
}

/** A session follows the run that last had it (`{ runId }`), or is fixed to a place in one, as a new fork is. */
export type SessionHead = { readonly runId: string; readonly seq?: undefined } | HistoryRef;

/** Gives a session to a new run, if it is still at `from`, and if that run has not been claimed since `fromEpoch`. */
export interface SessionMove {
  readonly name: string;
  readonly from: SessionHead | undefined;
  readonly fromEpoch: number | undefined;
}

export interface Lease {
  readonly runId: string;
  readonly epoch: number;
}

/**
 * Rows and atomic writes, with no policy: that is in `Store` and `Journal`, so that it is the same on every database.
 * Each method is one transaction. One that returns `false` has changed nothing.
 */
export interface Backend {
  /** Its whole path, if it is a file. */
  readonly file?: string;
  /** Adds a run with its first entry, unless the id is taken, its base is gone or the session has moved. */
  create(row: RunRow, first: EntryBody, session?: SessionMove): MaybePromise<boolean>;
  /** Moves the run from `lease.epoch` to the next, makes it `running` and appends `resumed`. */
  claim(lease: Lease, owner: string): MaybePromise<boolean>;
  /**
   * Appends if the lease still holds, else returns `false`. An `ended` entry also sets the status, gives up ownership
   * and returns its sequence number; for others any number will do. With `sync`, the entry is on disk, safe from a power cut, before this returns.
   */
  append(lease: Lease, entry: EntryBody, sync: boolean): MaybePromise<number | false>;
  /** Appends an answer without a lease, unless that key has one. Returns the answer that stands. */
  answer(runId: string, entry: Extract<EntryBody, { type: "answered" }>): MaybePromise<Entry>;
  heartbeat(lease: Lease): MaybePromise<boolean>;
  run(id: string): MaybePromise<RunRow | undefined>;
  /** Newest first. */
  runs(filter: RunFilter): MaybePromise<RunRow[]>;
  /** In order, from the one after `afterSeq`. */
  entries(runId: string, afterSeq?: number): MaybePromise<Entry[]>;
  /** Deletes the run unless it was claimed since, or a run or a session refers to it. */
  deleteRun(lease: Lease): MaybePromise<boolean>;
  session(name: string): MaybePromise<SessionHead | undefined>;
  sessions(): MaybePromise<string[]>;
  /** Unless the name is taken. */
  createSession(name: string, head: SessionHead): MaybePromise<boolean>;
  deleteSession(name: string): MaybePromise<boolean>;
  close(): MaybePromise<void>;
}

/** The kind of a row that holds a submitted run's input, until a worker has made the run. */
export const QUEUED = "queued";

export function queuedId(runId: string): string {
  return `${QUEUED}:${runId}`;
}
