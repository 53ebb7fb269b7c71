import {
  type Activity,
  type Backend,
  baseOf,
  type Commit,
  type Dependents,
  type Lease,
  type MeantRun,
  type Notice,
  placeKey,
  type RunFilter,
  type RunRow,
  type RunWrite,
  type SessionFilter,
  type SessionHead,
  type Stretch,
  transcriptOf,
} from "./backend.ts";
import { addUsage, hasUnpricedTokens, NO_USAGE } from "./budget.ts";
import { canCommit, changedRow, isMeant } from "./commit-rules.ts";
import type { Entry, EntryBody, HistoryRef } from "./entry.ts";
import { isUnfinished, labelsOf } from "./labels.ts";
import type { DailySpend, LedgerQuery, LedgerSum } from "./ledger.ts";
import { fits, MemoryLedger } from "./memory-ledger.ts";
import { MemoryShelves } from "./memory-shelves.ts";
import { isOfTrial, problemText, wordsOf } from "./run-search.ts";
import { askReader, type Found, type Shelf, type ShelfQuery } from "./shelves.ts";
import type { Whose } from "./whose.ts";

interface HeldRun {
  readonly number: number;
  row: RunRow;
  /** By their first entries, in order. */
  readonly stretches: Map<number, Stretch>;
  /** JSON text, so that entries come back exactly as they would from a database. */
  readonly lines: string[];
  /** The sequence number of each wait's answer. */
  readonly answers: Map<string, number>;
  spend?: DailySpend;
  origins?: readonly string[];
}

export class MemoryBackend implements Backend {
  readonly #settings = new Map<string, string>();
  readonly #runs = new Map<string, HeldRun>();
  readonly #sessions = new Map<string, SessionHead>();
  /** Oldest first. Each message asks for the unfinished runs of its session, and must not pay for the others. */
  readonly #unfinished = new Set<HeldRun>();
  readonly #notices = new Map<string, Notice>();
  readonly #ledger = new MemoryLedger();
  readonly #shelves = new MemoryShelves();
  #made = 0;

  commit(commit: Commit): number[] | false {
    if (!canCommit(this, commit)) return false;
    const { runs = [], sessions = [], deletions = [], releases = [], notices = [], setting, forget } = commit;
    const lastSeqs = runs.map((write) => this.#write(write));
    for (const { name, to } of sessions) {
      if (to) this.#sessions.set(name, to);
      else this.#sessions.delete(name);
    }
    for (const { runId, seq } of releases) this.#runs.get(runId)?.stretches.set(seq, { runId, seq });
    for (const { runId } of deletions) {
      const run = this.#runs.get(runId);
      if (run) this.#unfinished.delete(run);
      this.#runs.delete(runId);
    }
    for (const notice of notices) this.#notices.set(notice.runId, notice);
    if (setting) this.putSetting(setting.name, setting.to);
    if (commit.unshelve?.length) this.#shelves.unshelve(commit.unshelve);
    if (commit.shelving) this.#shelves.shelve(commit.shelving);
    if (forget) for (const kept of [this.#ledger, this.#shelves]) kept.forget(forget);
    return lastSeqs;
  }

  /** Takes in a run from another store, with the times of its entries. It must not refer to another run. */
  load(row: RunRow, entries: readonly Entry[]): void {
    const lines = entries.map((entry) => JSON.stringify(entry));
    const answers = new Map(entries.flatMap((entry) => (entry.type === "answered" ? [[entry.key, entry.seq]] : [])));
    this.#runs.set(row.id, { number: ++this.#made, row, stretches: new Map(), lines, answers });
  }

  append(lease: Lease, entry: EntryBody): boolean {
    const run = this.#held(lease);
    if (!run || (entry.type === "started" && run.row.isCancelling)) return false;
    push(run, entry);
    return true;
  }

  answer(runId: string, entry: Extract<EntryBody, { type: "answered" }>, meant: MeantRun = {}): Entry | undefined {
    const run = this.#runs.get(runId);
    if (!run || !isMeant(this, run.row, meant)) return undefined;
    if (!run.answers.has(entry.key)) run.row = { ...run.row, wakeAt: 0 };
    const seq = run.answers.get(entry.key) ?? push(run, entry);
    return JSON.parse(run.lines[seq - 1]!);
  }

  heartbeat(lease: Lease): boolean {
    const run = this.#held(lease);
    if (run) run.row = { ...run.row, updatedAt: Date.now() };
    return run !== undefined;
  }

  cancelling(): string[] {
    return [...this.#unfinished].filter(({ row }) => row.isCancelling).map(({ row }) => row.id);
  }

  run(id: string): RunRow | undefined {
    return this.#runs.get(id)?.row;
  }

  runs(filter: RunFilter): RunRow[] {
    const { status, session, owner, program, from = 0, to = Infinity, search, dueBy, routes, after, limit } = filter;
    const { tenant, feedback, notifyBy, problem, ids, withoutTrials } = filter;
    const rows = Array.from(
      filter.isUnfinished ? this.#unfinishedInOrder() : this.#runs.values(),
      ({ row }) => row,
    ).reverse();
    return rows
      .slice(rows.findIndex(({ id }) => id === after) + 1)
      .filter((row) => fits(row.status, status) && fits(row.session, session) && fits(row.owner, owner))
      .filter((row) => fits(row.tenant, tenant) && fits(row.feedback, feedback))
      .filter(({ notifyAt = Infinity }) => notifyBy === undefined || notifyAt <= notifyBy)
      .filter(({ name, createdAt }) => fits(name, program) && createdAt >= from && createdAt < to)
      .filter((row) => wordsOf(search).every((word) => searchedText(row).includes(word.toLowerCase())))
      .filter(({ problems }) => !problem || (problems && ` ${problems} `.includes(problemText(problem))))
      .filter((row) => (!ids || ids.includes(row.id)) && !(withoutTrials && isOfTrial(row)))
      .filter(({ route = "" }) => !routes || routes.includes(route))
      .filter(({ wakeAt = Infinity }) => dueBy === undefined || wakeAt <= dueBy)
      .slice(0, limit);
  }

  entries(runId: string, afterSeq = 0, limit = Infinity): Entry[] {
    const lines = this.#runs.get(runId)?.lines.slice(afterSeq, afterSeq + limit) ?? [];
    // `push` wrote these lines.
    return lines.map((line) => JSON.parse(line) as Entry);
  }

  /** Memory is as quick to ask again, so this gives only the one stretch. */
  transcripts(ref: HistoryRef): Map<string, EntryBody[]> {
    const starts = [...(this.#runs.get(ref.runId)?.stretches.keys() ?? [])];
    const first = starts.findLast((seq) => seq <= ref.seq) ?? 1;
    const entries = this.entries(ref.runId, first - 1, ref.seq - first + 1);
    const needed = entries.filter(({ type, seq }) => type === "finished" || seq === first || seq === ref.seq);
    return new Map([[placeKey(ref), needed]]);
  }

  sumUsage(query: LedgerQuery): LedgerSum[] {
    return this.#ledger.sum(query);
  }

  readShelf<Query extends ShelfQuery>(shelf: Shelf, query: Query, ...values: unknown[]): Found<Query> {
    return askReader(this.#shelves.reader(shelf), query, values);
  }

  activity(filter: RunFilter, spanMs: number): Activity[] {
    const spans = new Map<number, Activity>();
    for (const { id, status, createdAt } of this.runs(filter)) {
      const at = createdAt - (createdAt % spanMs);
      const { runs = 0, failed = 0, costUsd = 0, unpricedRuns = 0 } = spans.get(at) ?? {};
      const spent = [...(this.#runs.get(id)?.spend?.values() ?? [])].reduce(addUsage, NO_USAGE);
      spans.set(at, {
        at,
        runs: runs + 1,
        failed: failed + Number(status === "failed"),
        costUsd: costUsd + (spent.costUsd ?? 0),
        unpricedRuns: unpricedRuns + Number(hasUnpricedTokens(spent)),
      });
    }
    return [...spans.values()].sort((a, b) => a.at - b.at);
  }

  copies(origins: readonly string[]): RunRow[] {
    const wanted = new Set(origins);
    return [...this.#runs.values()]
      .filter((run) => run.origins?.some((each) => wanted.has(each)))
      .map(({ row }) => row);
  }

  stretches(runIds?: readonly string[]): Stretch[] {
    const runs = runIds ? runIds.flatMap((id) => this.#runs.get(id) ?? []) : [...this.#runs.values()];
    return runs.flatMap(({ stretches }) => [...stretches.values()]);
  }

  dependents(runIds: readonly string[]): Dependents {
    const ids = new Set(runIds);
    return {
      stretches: this.stretches().filter(({ base }) => base && ids.has(base.runId)),
      sessions: [...this.#sessions].filter(([, head]) => ids.has(head.runId)).map(([name, head]) => ({ name, head })),
    };
  }

  notices(routes: readonly string[]): Notice[] {
    return [...this.#notices.values()].filter(({ route }) => routes.includes(route));
  }

  deleteNotice(runId: string): void {
    this.#notices.delete(runId);
  }

  setting(name: string): string | undefined {
    return this.#settings.get(name);
  }

  putSetting(name: string, json: string): void {
    this.#settings.set(name, json);
  }

  probe(): void {}

  countActive({ owner, tenant }: Whose): number {
    return this.runs({ owner, isUnfinished: true }).filter(
      (row) => row.tenant === tenant && row.status !== "paused" && row.whenBusy !== "append",
    ).length;
  }

  session(name: string): SessionHead | undefined {
    return this.#sessions.get(name);
  }

  sessions({ owner, tenant, after = "", limit }: SessionFilter): string[] {
    const found = [...this.#sessions].filter(
      ([name, { runId }]) =>
        name > after && fits(this.run(runId)?.owner, owner) && fits(this.run(runId)?.tenant, tenant),
    );
    return found
      .map(([name]) => name)
      .sort()
      .slice(0, limit);
  }

  close(): void {}

  #held({ runId, epoch }: Lease): HeldRun | undefined {
    const run = this.#runs.get(runId);
    return run?.row.epoch === epoch ? run : undefined;
  }

  #unfinishedInOrder(): HeldRun[] {
    return [...this.#unfinished].sort((a, b) => a.number - b.number);
  }

  #write({ runId, header, rewrite = [], append = [], set = {}, spend }: RunWrite): number {
    const run = this.#runs.get(runId) ?? this.#create(runId);
    const first = header && ({ ...header, type: "opened", seq: 1, at: run.row.createdAt } as const);
    for (const entry of first ? [first, ...rewrite] : rewrite) {
      run.lines[entry.seq - 1] = JSON.stringify(entry);
      noteStretch(run, entry, entry.seq);
    }
    for (const entry of append) noteStretch(run, entry, push(run, entry));
    run.row = { ...changedRow(run.row, set), ...(header && labelsOf(header)), lastSeq: run.lines.length };
    if (spend) {
      this.#ledger.book(spend, run.spend ?? new Map());
      run.spend = new Map(spend.days);
    }
    run.origins ??= header?.origins;
    if (isUnfinished(run.row)) this.#unfinished.add(run);
    else this.#unfinished.delete(run);
    return run.lines.length;
  }

  #create(id: string): HeldRun {
    const now = Date.now();
    const row: RunRow = {
      id,
      kind: "",
      name: "",
      status: "queued",
      epoch: 1,
      lastSeq: 0,
      createdAt: now,
      updatedAt: now,
    };
    const run = { number: ++this.#made, row, stretches: new Map(), lines: [], answers: new Map() };
    this.#runs.set(id, run);
    return run;
  }
}

/** Keeps the run's stretches in step with an entry that begins one or has a transcript. */
function noteStretch({ row: { id: runId }, stretches }: HeldRun, entry: EntryBody, seq: number): void {
  const base = baseOf(entry);
  if (base || stretches.has(seq)) stretches.set(seq, { ...stretches.get(seq), runId, seq, base });
  const transcript = transcriptOf(entry);
  const last = transcript && [...stretches.values()].at(-1);
  if (last) stretches.set(last.seq, { ...last, aloneFrom: transcript.continues ? undefined : (last.aloneFrom ?? seq) });
}

function searchedText({ id, name, session, owner, excerpt, problems }: RunRow): string {
  return [id, name, session, owner, excerpt, problems].join(" ").toLowerCase();
}

function push(run: HeldRun, entry: EntryBody): number {
  const lastSeq = run.lines.push(JSON.stringify({ ...entry, seq: run.lines.length + 1, at: Date.now() }));
  run.row = { ...run.row, lastSeq };
  if (entry.type === "answered") run.answers.set(entry.key, lastSeq);
  return lastSeq;
}
