/** Removes a person's, a session's or a run's data, and keeps whole what else was built on it. */
import { ConfigError, StoreError } from "../core/errors.ts";
import type { Message } from "../core/message.ts";
import { checkKeys, checkName } from "../core/options.ts";
import { randomId } from "../core/text.ts";
import {
  type Backend,
  baseOf,
  type Erasure,
  QUEUED,
  queuedId,
  runIdOf,
  type RunRow,
  type SessionHead,
} from "../journal/backend.ts";
import type { Header, HistoryRef } from "../journal/entry.ts";
import { loadHistory } from "../sessions/history.ts";
import { readHeader } from "../journal/journal.ts";

export type EraseTarget = { readonly owner: string } | { readonly session: string } | { readonly runId: string };

export interface Erased {
  readonly runs: readonly string[];
  readonly sessions: readonly string[];
}

/** A try fails when a new run has just been started on what is being erased. */
const MAX_TRIES = 10;

export async function erase(backend: Backend, target: EraseTarget): Promise<Erased> {
  checkTarget(target);
  let erased: Erased = { runs: [], sessions: [] };
  const eraseAll = async (): Promise<boolean> => {
    for (let tries = 1; tries <= MAX_TRIES; tries++) {
      const erasure = "runId" in target ? await planForRun(backend, target.runId) : await planForAll(backend, target);
      if (!(await backend.erase(erasure))) continue;
      const runs = erasure.runIds.map(runIdOf);
      erased = { runs: [...new Set(runs)], sessions: erasure.sessions.flatMap(({ name, head }) => (head ? [] : name)) };
      return true;
    }
    throw new StoreError(
      "session_busy",
      "New runs keep being started on this data, so nothing was erased. Stop them first.",
    );
  };
  await (backend.reclaiming?.(eraseAll) ?? eraseAll());
  return erased;
}

/** An `undefined` that was taken for "any" would erase everyone. */
function checkTarget(target: EraseTarget): void {
  checkKeys("erase", target, ["owner", "session", "runId"]);
  const given = Object.entries(target ?? {});
  if (given.length !== 1)
    throw new ConfigError("invalid_option", "erase takes exactly one of owner, session and runId.");
  checkName(...given[0]!);
}

/** Another conversation that began as a fork of these is not theirs. It gets its own copy of what it has. */
async function planForAll(backend: Backend, target: { owner: string } | { session: string }): Promise<Erasure> {
  const names = "owner" in target ? await backend.sessions(target) : [target.session];
  const rows = await backend.runs(target);
  const sessions: Erasure["sessions"][number][] = [];
  for (const name of names) {
    const head = await backend.session(name);
    if (head) sessions.push({ name });
    // A session may have had runs before it had an owner.
    if ("owner" in target)
      rows.push(...(await backend.runs({ session: name })).filter(({ owner }) => owner === undefined));
  }
  const runIds = new Set(rows.map(({ id }) => id));
  const deletedNames = new Set(names);
  const dependents = await backend.dependents([...runIds]);

  const headers: Erasure["headers"][number][] = [];
  for (const { id: runId } of dependents.runs.filter(({ id }) => !runIds.has(id))) {
    const header = await readHeader(backend, runId);
    headers.push({ runId, header: { ...header, history: await loadHistory(backend, header.history) } });
  }
  for (const { name, head } of dependents.sessions.filter((each) => !deletedNames.has(each.name))) {
    if (head.seq === undefined) sessions.push({ name });
    else sessions.push({ name, head: await storeCopy(backend, name, head) });
  }
  return { runIds: [...runIds], headers, sessions };
}

/** A session is a pointer to a run, so the copy for a fork that has had no run yet is stored as one. */
async function storeCopy(backend: Backend, session: string, from: HistoryRef): Promise<SessionHead> {
  const items: Message[] = await loadHistory(backend, from);
  const { owner } = (await backend.run(from.runId)) ?? {};
  const runId = `copy_${randomId()}`;
  const names = { kind: "copy", name: "copy", session, owner };
  const row: RunRow = {
    id: runId,
    ...names,
    status: "running",
    epoch: 1,
    createdAt: Date.now(),
    updatedAt: Date.now(),
  };
  await backend.create(row, { type: "opened", format: 2, ...names, input: null });
  await backend.append(
    { runId, epoch: 1 },
    { type: "ended", status: "done", transcript: { continues: false, items } },
    {},
  );
  return { runId, seq: 2 };
}

/** The run is cut out of its conversation: what followed it goes on from where it began. */
async function planForRun(backend: Backend, runId: string): Promise<Erasure> {
  const rows = [await backend.run(runId), await backend.run(queuedId(runId))].filter((row) => row !== undefined);
  const runIds = rows.map(({ id }) => id);
  const row = rows.find(({ kind }) => kind !== QUEUED);
  if (!row) return { runIds, headers: [], sessions: [] };
  await checkNotCopied(backend, row);

  const header = await readHeader(backend, runId);
  const isPruned = baseOf(header) !== undefined && row.base === undefined;
  const before = isPruned ? undefined : header.history;
  const dependents = await backend.dependents([runId]);
  const headers: { runId: string; header: Header }[] = [];
  for (const { id } of dependents.runs) {
    headers.push({ runId: id, header: { ...(await readHeader(backend, id)), history: before } });
  }
  const head = before && "runId" in before ? before : undefined;
  return { runIds, headers, sessions: dependents.sessions.map(({ name }) => ({ name, head })) };
}

/** A later run that shortened the conversation holds this run's words, or a summary of them. */
async function checkNotCopied(backend: Backend, { id, session }: RunRow): Promise<void> {
  for (let ids = [id]; ids.length > 0; ) {
    const { runs } = await backend.dependents(ids);
    const copy = runs.find(({ aloneFrom }) => aloneFrom !== undefined);
    if (copy) {
      const next = session === undefined ? "Erase that run first." : `Erase its session, "${session}", instead.`;
      throw new StoreError("run_copied", `Run ${copy.id} has a summary of run ${id}, so nothing was erased. ${next}`);
    }
    ids = runs.map((run) => run.id);
  }
}
