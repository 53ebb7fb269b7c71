import { errorMessage, StoreError } from "../core/errors.ts";
import type { Decision } from "../core/outcome.ts";
import { maskSecrets, unmaskSecrets } from "../core/secrets.ts";
import type { Backend, Lease, RunRow, SessionMove } from "./backend.ts";
import type { EntryBody, EntryOf, Header } from "./entry.ts";
import { isOwned, LEASE_MS, newOwner, releaseOwner } from "./owner.ts";
import { Past } from "./past.ts";

/** One process's hold on one stored run: what happened before, and the right to append. */
export class Journal {
  readonly past: Past;
  /** Set by the first write that fails. Nothing is written after it, as if the process had died there. */
  broken: Error | undefined;
  /** Whether this process has added anything. */
  hasWritten = false;
  onBroken: ((error: Error) => void) | undefined;
  /** The keys of the providers that the run has used. They are masked in whatever is written. */
  readonly secrets = new Set<string>();
  readonly #backend: Backend;
  readonly #lease: Lease;
  readonly #owner: string | undefined;
  readonly #heartbeat: ReturnType<typeof setInterval> | undefined;

  private constructor(backend: Backend, past: Past, hold: Lease & { owner?: string }) {
    this.#backend = backend;
    this.past = past;
    this.#lease = hold;
    this.#owner = hold.owner;
    if (hold.owner === undefined) return;
    this.#heartbeat = setInterval(() => void this.#beat(), LEASE_MS / 6);
    this.#heartbeat.unref?.();
  }

  /** Starts a run. Gives nothing if another process took the id or the session first. */
  static async create(
    backend: Backend,
    { runId, header, move }: { runId: string; header: Header; move?: SessionMove },
  ): Promise<Journal | undefined> {
    const { kind, name, session, history } = header;
    const first = { type: "opened", ...header } as const;
    const base = history && "runId" in history ? history.runId : undefined;
    const now = Date.now();
    return holding(async (owner) => {
      const times = { createdAt: now, updatedAt: now };
      const row: RunRow = { id: runId, kind, name, session, base, status: "running", epoch: 1, owner, ...times };
      if (!(await backend.create(row, first, move))) return undefined;
      return new Journal(backend, new Past(runId, [{ ...first, seq: 1, at: now }]), { runId, epoch: 1, owner });
    });
  }

  /** Takes over a run that nobody drives, which fences off its last owner. Gives nothing if somebody does. */
  static async claim(backend: Backend, row: RunRow): Promise<Journal | undefined> {
    if (isOwned(row)) return undefined;
    const runId = row.id;
    return holding(async (owner) => {
      if (!(await backend.claim({ runId, epoch: row.epoch }, owner))) return undefined;
      return new Journal(backend, await readPast(backend, runId), { runId, epoch: row.epoch + 1, owner });
    });
  }

  /** For replaying a run that is done, which needs no owner. */
  static readOnly(backend: Backend, runId: string, past: Past): Journal {
    return new Journal(backend, past, { runId, epoch: -1 });
  }

  /** Something from `past`, as it was before its secrets were masked. */
  reveal<T>(value: T): T {
    return value === undefined ? value : unmaskSecrets(value, this.secrets);
  }

  get isReadOnly(): boolean {
    return this.#owner === undefined;
  }

  async append(entry: EntryBody, sync = false): Promise<number> {
    if (this.broken) throw this.broken;
    try {
      const seq = await this.#backend.append(this.#lease, maskSecrets(entry, this.secrets), sync);
      if (seq === false) throw this.#fenced();
      this.hasWritten = true;
      return seq;
    } catch (error) {
      throw this.#break(error);
    }
  }

  /** Returns the answer that stands, which is another's if that came first. No decision means that the wait expired. */
  async answer(key: string, decision: Decision | undefined): Promise<EntryOf<"answered">> {
    try {
      return await deliver(this.#backend, this.#lease.runId, { key, decision });
    } catch (error) {
      throw this.#break(error);
    }
  }

  close(): void {
    clearInterval(this.#heartbeat);
    if (this.#owner !== undefined) releaseOwner(this.#owner);
  }

  async #beat(): Promise<void> {
    try {
      if (!(await this.#backend.heartbeat(this.#lease))) this.#break(this.#fenced());
    } catch {
      // The store may be busy for a moment. If it is really gone, the next append says so.
    }
  }

  #fenced(): StoreError {
    const { runId } = this.#lease;
    return new StoreError("run_taken_over", `Another process took over run ${runId}, so this one stopped driving it.`);
  }

  #break(cause: unknown): Error {
    if (this.broken) return this.broken;
    const message = `The store could not be written: ${errorMessage(cause)}. Mend that, then resume the run.`;
    this.broken = cause instanceof StoreError ? cause : new StoreError("store_failed", message, { cause });
    this.onBroken?.(this.broken);
    return this.broken;
  }
}

export async function readPast(backend: Backend, runId: string): Promise<Past> {
  const entries = await backend.entries(runId);
  if (entries.length === 0) {
    throw new StoreError("run_not_found", `The store has no run "${runId}". List its runs to see their ids.`);
  }
  return new Past(runId, entries);
}

export async function deliver(
  backend: Backend,
  runId: string,
  answer: { key: string; decision: Decision | undefined },
): Promise<EntryOf<"answered">> {
  // A backend returns the `answered` entry of that key.
  return (await backend.answer(runId, { type: "answered", ...answer })) as EntryOf<"answered">;
}

async function holding(open: (owner: string) => Promise<Journal | undefined>): Promise<Journal | undefined> {
  const owner = newOwner();
  let journal: Journal | undefined;
  try {
    return (journal = await open(owner));
  } finally {
    if (!journal) releaseOwner(owner);
  }
}
