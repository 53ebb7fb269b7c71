import { sameJson } from "../core/json.ts";
import type { Backend, Lease, RunFilter, RunRow, SessionHead, SessionMove } from "./backend.ts";
import type { Entry, EntryBody } from "./entry.ts";

interface HeldRun {
  row: RunRow;
  /** JSON text, so that entries come back exactly as they would from a database. */
  readonly lines: string[];
  /** The sequence number of each wait's answer. */
  readonly answers: Map<string, number>;
}

export class MemoryBackend implements Backend {
  readonly #runs = new Map<string, HeldRun>();
  readonly #sessions = new Map<string, SessionHead>();

  create(row: RunRow, first: EntryBody, session?: SessionMove): boolean {
    if (this.#runs.has(row.id) || (row.base !== undefined && !this.#runs.has(row.base))) return false;
    if (session) {
      const head = this.#sessions.get(session.name);
      if (!sameJson(head, session.from)) return false;
      if (head && session.fromEpoch !== undefined && this.run(head.runId)?.epoch !== session.fromEpoch) return false;
      this.#sessions.set(session.name, { runId: row.id });
    }
    const run = { row, lines: [], answers: new Map() };
    this.#runs.set(row.id, run);
    push(run, first);
    return true;
  }

  claim(lease: Lease, owner: string): boolean {
    const run = this.#held(lease);
    if (!run) return false;
    run.row = { ...run.row, status: "running", epoch: lease.epoch + 1, owner, updatedAt: Date.now() };
    push(run, { type: "resumed" });
    return true;
  }

  append(lease: Lease, entry: EntryBody): number | false {
    const run = this.#held(lease);
    if (!run) return false;
    if (entry.type === "ended") run.row = { ...run.row, status: entry.status, owner: undefined, updatedAt: Date.now() };
    return push(run, entry);
  }

  answer(runId: string, entry: Extract<EntryBody, { type: "answered" }>): Entry {
    const run = this.#runs.get(runId)!;
    const seq = run.answers.get(entry.key) ?? push(run, entry);
    run.answers.set(entry.key, seq);
    return JSON.parse(run.lines[seq - 1]!);
  }

  heartbeat(lease: Lease): boolean {
    const run = this.#held(lease);
    if (run) run.row = { ...run.row, updatedAt: Date.now() };
    return run !== undefined;
  }

  run(id: string): RunRow | undefined {
    return this.#runs.get(id)?.row;
  }

  runs({ status, session, limit }: RunFilter): RunRow[] {
    return Array.from(this.#runs.values(), ({ row }) => row)
      .filter((row) => row.status === (status ?? row.status) && row.session === (session ?? row.session))
      .reverse()
      .slice(0, limit);
  }

  entries(runId: string, afterSeq = 0): Entry[] {
    // `push` wrote these lines.
    return (
      this.#runs
        .get(runId)
        ?.lines.slice(afterSeq)
        .map((line) => JSON.parse(line) as Entry) ?? []
    );
  }

  deleteRun(lease: Lease): boolean {
    const isBase = [...this.#runs.values()].some(({ row }) => row.base === lease.runId);
    const isHead = [...this.#sessions.values()].some(({ runId }) => runId === lease.runId);
    return !isBase && !isHead && this.#held(lease) !== undefined && this.#runs.delete(lease.runId);
  }

  session(name: string): SessionHead | undefined {
    return this.#sessions.get(name);
  }

  sessions(): string[] {
    return [...this.#sessions.keys()].sort();
  }

  createSession(name: string, head: SessionHead): boolean {
    if (this.#sessions.has(name)) return false;
    this.#sessions.set(name, head);
    return true;
  }

  deleteSession(name: string): boolean {
    return this.#sessions.delete(name);
  }

  close(): void {}

  #held({ runId, epoch }: Lease): HeldRun | undefined {
    const run = this.#runs.get(runId);
    return run?.row.epoch === epoch ? run : undefined;
  }
}

function push({ lines }: HeldRun, entry: EntryBody): number {
  return lines.push(JSON.stringify({ ...entry, seq: lines.length + 1, at: Date.now() }));
}
