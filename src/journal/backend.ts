import type { Entry, EntryBody, EntryOf, Header, HistoryRef, Rating, RunStatus, Transcript } from "./entry.ts";
import type { Booking, LedgerQuery, LedgerSum } from "./ledger.ts";
import type { Found, Shelf, ShelfQuery, ShelfReader, Shelving } from "./shelves.ts";
import type { Whose } from "./whose.ts";

export type MaybePromise<T> = T | Promise<T>;

export type RowStatus = RunStatus | "queued";

/** What a run's header says of it, for queries. */
export interface RunLabels extends Whose {
  readonly kind: string;
  readonly name: string;
  readonly session?: string;
  /** How its input begins. */
  readonly excerpt?: string;
  /** Which runners take it up: see `routeOf`. */
  readonly route?: string;
  readonly whenBusy?: Header["whenBusy"];
}

export interface RunRow extends RunLabels {
  readonly id: string;
  readonly status: RowStatus;
  /** Goes up each time the run changes hands. A write with an older one is refused. */
  readonly epoch: number;
  /** The process that drives it, or that waits to begin it. */
  readonly driver?: string;
  /** A cancel has been stored, and its driver has not ended it yet. No step can start. */
  readonly isCancelling?: boolean;
  /** When it can go on: its earliest deadline, or 0 once it has an answer. */
  readonly wakeAt?: number;
  /** When to look whether people have been told of its waits. */
  readonly notifyAt?: number;
  /** The rating that its reply was last given. */
  readonly feedback?: Rating;
  /** What had gone wrong in it when it last ended or paused: see `Problems`. */
  readonly problems?: string;
  /** The number of its last entry. */
  readonly lastSeq: number;
  readonly createdAt: number;
  /** When its driver last showed that it was alive, or the run ended. */
  readonly updatedAt: number;
}

export interface RunFilter extends Whose {
  readonly status?: RowStatus;
  /** Only runs that are queued, running or paused. */
  readonly isUnfinished?: boolean;
  /** Only runs with one of these routes. */
  readonly routes?: readonly string[];
  readonly session?: string;
  readonly program?: string;
  readonly feedback?: Rating;
  /** A cause such as "tool:refund", a kind of cause such as "tool", or "any". */
  readonly problem?: string;
  /** Leaves out the trials of evals and the verdicts on them. */
  readonly withoutTrials?: boolean;
  /** Only the runs with these ids. */
  readonly ids?: readonly string[];
  /** Only runs that were made at or after `from`, and before `to`. */
  readonly from?: number;
  readonly to?: number;
  /** Words that are each in the id, the name, the session, the owner, the excerpt or the problems, in any case. */
  readonly search?: string;
  /** Only runs with a wait that has been answered since they were last claimed, or whose deadline is this or earlier. */
  readonly dueBy?: number;
  /** Only runs whose `notifyAt` is this or earlier. */
  readonly notifyBy?: number;
  /** Only runs that were made before the one with this id. */
  readonly after?: string;
  readonly limit?: number;
}

/** A session belongs to the owner and the tenant of the run that it points to. */
export interface SessionFilter extends Whose {
  /** Only names that sort after this one. */
  readonly after?: string;
  readonly limit?: number;
}

/** A session follows the run that last had it (`{ runId }`), or is fixed to a place in one, as a new fork is. */
export type SessionHead = { readonly runId: string; readonly seq?: undefined } | HistoryRef;

export interface Lease {
  readonly runId: string;
  readonly epoch: number;
}

/** The runs that were made in one span of time, which begins at `at`. */
export interface Activity {
  readonly at: number;
  readonly runs: number;
  readonly failed: number;
  readonly costUsd: number;
  /** How many of them have used a model that has no prices. */
  readonly unpricedRuns: number;
}

/** A part of a run that goes on from a place in another. It reaches from entry `seq` to the run's next stretch. */
export interface Stretch {
  readonly runId: string;
  readonly seq: number;
  /** Absent once the stretch no longer needs it. */
  readonly base?: { readonly runId: string; readonly seq: number };
  /** From this entry on, its transcripts stand alone, as its conversation was shortened. */
  readonly aloneFrom?: number;
}

/** What refers to some runs for its history. */
export interface Dependents {
  readonly stretches: readonly Stretch[];
  readonly sessions: readonly { readonly name: string; readonly head: SessionHead }[];
}

/** What a write changes in a run's row. A field that is left out stays, and `null` clears it. */
export interface RowChange {
  readonly status?: RowStatus;
  readonly epoch?: number;
  readonly driver?: string | null;
  readonly isCancelling?: boolean;
  /** A number is the latest time: an earlier one that the row has stays. */
  readonly wakeAt?: number | null;
  readonly notifyAt?: number | null;
  readonly problems?: string | null;
  readonly feedback?: Rating;
}

export interface RunWrite {
  readonly runId: string;
  /** What the row must still be. "new" makes the run, whose id must be free. With neither, the run must only exist. */
  readonly from?: "new" | (Pick<RunRow, "epoch"> & Partial<Pick<RunRow, "status" | "lastSeq" | "notifyAt">>);
  /** Its first entry, in place of any that it has. */
  readonly header?: Header;
  /** Later entries to put in the place of those with the same `seq`, when the history that they refer to is erased. */
  readonly rewrite?: readonly EntryOf<"came_back">[];
  readonly append?: readonly EntryBody[];
  readonly set?: RowChange;
  readonly spend?: Booking;
}

/** Points a session that is still at `from` to `to`. Without `from` it is new, and without `to` it is deleted. */
export interface SessionWrite {
  readonly name: string;
  readonly from: SessionHead | undefined;
  readonly to: SessionHead | undefined;
}

/** Says that a run which some scheduler holds has been cancelled or erased. */
export interface Notice {
  readonly runId: string;
  readonly route: string;
}

/** Changes that are made together, or not at all. Nothing may be left that refers to a run which is gone. */
export interface Commit {
  readonly runs?: readonly RunWrite[];
  readonly sessions?: readonly SessionWrite[];
  /** With an `epoch`, the run must not have changed hands since. */
  readonly deletions?: readonly { readonly runId: string; readonly epoch?: number }[];
  /** The stretches that give up their bases. */
  readonly releases?: readonly Pick<Stretch, "runId" | "seq">[];
  readonly notices?: readonly Notice[];
  /** The owner must have fewer than `max` runs that are queued or running. */
  readonly room?: Whose & { readonly owner: string; readonly max: number };
  /** Changes a setting that is still `from`. */
  readonly setting?: { readonly name: string; readonly from: string | undefined; readonly to: string };
  /** Deletes a tenant's or an owner's shelves and ledger. What an owner has spent stays in their tenant's total, as nobody's. */
  readonly forget?: Whose;
  readonly shelving?: Shelving;
  /** Deletes the items of any shelf that have one of these origins. */
  readonly unshelve?: readonly string[];
  /** The session must have no queued message but these. */
  readonly mailbox?: { readonly session: string; readonly runIds: readonly string[] };
  /** The commit is safe from a power cut before it returns. */
  readonly sync?: boolean;
  /** The first of `runs` is written by its driver. So it follows that one's appends, and outlasts a short outage. */
  readonly isByDriver?: boolean;
}

/** Messages between the processes that share a store. They are not stored, and any of them may be lost. */
export interface Channel {
  publish(text: string): void;
  /** Returns the function that ends the listening. */
  listen(listener: (text: string) => void): () => void;
}

/**
 * Rows and atomic writes, with no policy: that is in the layers above, so that it is the same on every database.
 * Each method is one transaction. One that returns `false` has changed nothing.
 */
export interface Backend {
  /** Its whole path, if it is a file. */
  readonly file?: string;
  /** Its URL without a password, if it is on a server. */
  readonly url?: string;
  readonly channel?: Channel;
  /** Gives the number of the last entry of each of its `runs`, or `false` if anything was not as it expects. */
  commit(commit: Commit): MaybePromise<number[] | false>;
  /**
   * A driver's quick way to append. It is refused unless the lease still holds, and a `started` entry also once the run
   * is being cancelled. With `sync`, the entry is safe from a power cut before this returns.
   */
  append(lease: Lease, entry: EntryBody, how: { sync?: boolean }): MaybePromise<boolean>;
  /** Appends an answer, unless that key has one. Returns the answer that stands, if the run exists and is the one meant. */
  answer(
    runId: string,
    entry: Extract<EntryBody, { type: "answered" }>,
    meant?: MeantRun,
  ): MaybePromise<Entry | undefined>;
  heartbeat(lease: Lease): MaybePromise<boolean>;
  /** The ids of the runs that are being cancelled. */
  cancelling(): MaybePromise<string[]>;
  run(id: string): MaybePromise<RunRow | undefined>;
  /** Newest first. */
  runs(filter: RunFilter): MaybePromise<RunRow[]>;
  /** In order, from the one after `afterSeq`. */
  entries(runId: string, afterSeq?: number, limit?: number): MaybePromise<Entry[]>;
  /**
   * For `ref` and the places that its transcript builds on, by their `placeKey`: the stretch's first entry, the entry
   * that is referred to, and the results of steps between them, in no order. This takes a fixed number of queries.
   */
  transcripts(ref: HistoryRef): MaybePromise<Map<string, EntryBody[]>>;
  sumUsage(query: LedgerQuery): MaybePromise<LedgerSum[]>;
  readShelf<Query extends ShelfQuery>(
    shelf: Shelf,
    query: Query,
    ...values: Parameters<ShelfReader[Query]>
  ): MaybePromise<Found<Query>>;
  /** Oldest first, for the spans of `spanMs` that have runs. */
  activity(filter: RunFilter, spanMs: number): MaybePromise<Activity[]>;
  /** The runs that have one of these among their `origins`. */
  copies(origins: readonly string[]): MaybePromise<RunRow[]>;
  /** Those of these runs, or all. */
  stretches(runIds?: readonly string[]): MaybePromise<Stretch[]>;
  dependents(runIds: readonly string[]): MaybePromise<Dependents>;
  /** Runs `deletions`, also on a full disk. An erasure throws unless no trace of their text stays. */
  reclaiming?(deletions: () => Promise<void>, purpose: "erase" | "prune"): Promise<void>;
  notices(routes: readonly string[]): MaybePromise<Notice[]>;
  deleteNotice(runId: string): MaybePromise<void>;
  /** What one process tells the others of itself, as JSON text. It is nobody's data. */
  setting(name: string): MaybePromise<string | undefined>;
  putSetting(name: string, json: string): MaybePromise<void>;
  /** Throws unless the store can be written. */
  probe(): MaybePromise<void>;
  session(name: string): MaybePromise<SessionHead | undefined>;
  /** In the order of their names. */
  sessions(filter: SessionFilter): MaybePromise<string[]>;
  close(): MaybePromise<void>;
}

export function placeKey({ runId, seq }: HistoryRef): string {
  return `${seq} ${runId}`;
}

/** The place that a stretch goes on from, if this entry begins one and that place is in a run. */
export function baseOf(entry: EntryBody | Header): HistoryRef | undefined {
  const history = "history" in entry ? entry.history : undefined;
  return history && "runId" in history ? history : undefined;
}

export function transcriptOf(entry: EntryBody): Transcript | undefined {
  return entry.type === "ended" || entry.type === "stepped_aside" ? entry.transcript : undefined;
}

/** Puts the parts of a commit together. */
export function joinCommits(...parts: readonly Commit[]): Commit {
  return {
    ...Object.assign({}, ...parts),
    runs: parts.flatMap(({ runs = [] }) => runs),
    sessions: parts.flatMap(({ sessions = [] }) => sessions),
    notices: parts.flatMap(({ notices = [] }) => notices),
    unshelve: parts.flatMap(({ unshelve = [] }) => unshelve),
  };
}

/** Keeps a slow process's answer from a run that has changed hands, or from a new run with an erased one's id. */
export interface MeantRun {
  /** That of the driver's lease. */
  readonly epoch?: number;
  /** The time of the run's first entry, for a process that has only read the run. */
  readonly openedAt?: number;
}
