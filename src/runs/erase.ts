/** Removes a tenant's, a person's, a session's or a run's data, and keeps whole what else was built on it. */
import { ConfigError, errorCode, StoreError } from "../core/errors.ts";
import type { Message } from "../core/message.ts";
import { checkKeys, checkName } from "../core/options.ts";
import { areOtherOwners, whose, type Whose } from "../journal/whose.ts";
import { randomId } from "../util/text.ts";
import {
  type Backend,
  baseOf,
  type Commit,
  type RunRow,
  type RunWrite,
  type SessionWrite,
} from "../journal/backend.ts";
import type { Header } from "../journal/entry.ts";
import { readHeader } from "../journal/journal.ts";
import { APPENDED, ORIGINS } from "../journal/labels.ts";
import { cancelRun, noticesFor } from "../sessions/endings.ts";
import { hasBase, loadHistory, transcriptAt } from "../sessions/history.ts";
import { stretchStart } from "../sessions/read-session.ts";

/** An `owner` without a `tenant` is whoever has that name, in any tenant or in none. */
export type EraseTarget =
  | { readonly owner: string; readonly tenant?: string }
  | { readonly tenant: string }
  | { readonly session: string }
  | { readonly runId: string };

export interface Erased {
  readonly runs: readonly string[];
  readonly sessions: readonly string[];
}

/** A try fails when a new run has just been started on what is being erased. */
const MAX_TRIES = 10;

/** What goes. */
interface Doomed {
  readonly rows: ReadonlyMap<string, RunRow>;
  readonly sessions: ReadonlySet<string>;
}

export async function erase(backend: Backend, target: EraseTarget): Promise<Erased> {
  checkTarget(target);
  let erased: Erased = { runs: [], sessions: [] };
  const eraseAll = async (): Promise<void> => {
    for (let tries = 1; tries <= MAX_TRIES; tries++) {
      const doomed = await findDoomed(backend, target);
      if ("runId" in target) await checkNotCopied(backend, target.runId, doomed);
      const rows = [...doomed.rows.values()];
      // A tool that is under way is told to stop. Queued messages go first, or the next would begin.
      if (tries === 1 && rows.some(({ status }) => status === "running")) {
        for (const row of rows.filter(({ status }) => status === "queued")) await tryToCancel(backend, row);
        await Promise.all(rows.filter(({ status }) => status === "running").map((row) => tryToCancel(backend, row)));
        continue;
      }
      const commit = await planErasure(backend, doomed, { cutsOut: "runId" in target });
      // A message has begun since the reading, and would go on without its session.
      const isOutdated = commit.sessions?.some(
        ({ from }) => from && from.seq === undefined && !doomed.rows.has(from.runId),
      );
      const unshelve = [...doomed.rows.keys(), ...("runId" in target ? [target.runId] : [])].map(ORIGINS.run);
      if ("session" in target) unshelve.push(ORIGINS.session(target.session));
      if (isOutdated || !(await backend.commit({ ...commit, forget: peopleOf(target), unshelve }))) continue;
      const sessions = commit.sessions?.flatMap(({ name, to }) => (to ? [] : name)) ?? [];
      erased = { runs: [...erased.runs, ...doomed.rows.keys()], sessions: [...erased.sessions, ...sessions] };
      // A message may have been posted between the reading and the writing.
      if ((await findDoomed(backend, target)).rows.size === 0) return;
    }
    throw new StoreError(
      "session_busy",
      "New runs keep being started on this data, so it is not all erased. Stop them first.",
    );
  };
  await (backend.reclaiming?.(eraseAll, "erase") ?? eraseAll());
  return erased;
}

/** A cancel takes room, which a full disk lacks. The deletion fences the run's driver off in any case. */
async function tryToCancel(backend: Backend, { id }: RunRow): Promise<void> {
  try {
    await cancelRun(backend, id);
  } catch (error) {
    if (errorCode(error) !== "store_full") throw error;
  }
}

/** An `undefined` that was taken for "any" would erase everyone. */
function checkTarget(target: EraseTarget): void {
  checkKeys("erase", target, ["tenant", "owner", "session", "runId"]);
  const given = Object.entries(target ?? {});
  if (
    given.length !== 1 &&
    given
      .map(([field]) => field)
      .sort()
      .join() !== "owner,tenant"
  ) {
    throw new ConfigError(
      "invalid_option",
      "erase takes exactly one of tenant, owner, session and runId, or an owner with their tenant.",
    );
  }
  for (const [field, name] of given) checkName(field, name);
}

function peopleOf(target: EraseTarget): Whose | undefined {
  return "owner" in target || "tenant" in target ? target : undefined;
}

function originOf({ owner, tenant }: Whose): string {
  if (owner === undefined) return ORIGINS.tenant(tenant ?? "");
  return tenant === undefined ? ORIGINS.owner(owner) : ORIGINS.member(owner, tenant);
}

/** The target's own runs, and then all that has copied text from one of them, such as a fork or an eval's trial. */
async function findDoomed(backend: Backend, target: EraseTarget): Promise<Doomed> {
  const people = peopleOf(target);
  const sessions = new Set(people ? await backend.sessions(people) : "session" in target ? [target.session] : []);
  let found =
    "runId" in target
      ? [await backend.run(target.runId)].filter((row) => row !== undefined)
      : await backend.runs(target);
  // A session may have had runs before it had an owner or a tenant.
  for (const session of people ? sessions : []) {
    found = found.concat((await backend.runs({ session })).filter((row) => !areOtherOwners(row, people)));
  }
  const rows = new Map<string, RunRow>();
  let origins = [...sessions].map(ORIGINS.session);
  if (people) origins.push(originOf(people));
  if ("runId" in target) origins.push(ORIGINS.run(target.runId));
  do {
    for (const row of found) rows.set(row.id, row);
    origins = origins.concat(found.map(({ id }) => ORIGINS.run(id)));
    found = (await backend.copies(origins)).filter(({ id }) => !rows.has(id));
    origins = [];
  } while (found.length > 0);
  return { rows, sessions };
}

/**
 * What stays and went on from a doomed run gets another place to go on from. With `cutsOut`, that is where the doomed
 * stretch began. Otherwise it is another conversation, which began as a fork, and gets its own copy of what it has.
 */
async function planErasure(backend: Backend, doomed: Doomed, { cutsOut }: { cutsOut: boolean }): Promise<Commit> {
  const runIds = [...doomed.rows.keys()];
  const dependents = await backend.dependents(runIds);
  const instead = (place: { runId: string; seq?: number }): Promise<Header["history"]> =>
    cutsOut ? placeBefore(backend, place, doomed) : loadHistory(backend, { ...place, seq: place.seq ?? 0 });

  const runs: RunWrite[] = [];
  for (const { runId, seq } of dependents.stretches.filter((each) => !doomed.rows.has(each.runId))) {
    const [start] = await backend.entries(runId, seq - 1, 1);
    const base = start && baseOf(start);
    if (!base) continue;
    const history = await instead(base);
    if (start.type === "opened") runs.push({ runId, header: { ...start, history } });
    if (start.type === "came_back") runs.push({ runId, rewrite: [{ ...start, history: history ?? [] }] });
  }
  const sessions = new Map<string, SessionWrite>();
  for (const name of doomed.sessions) {
    const from = await backend.session(name);
    if (from) sessions.set(name, { name, from, to: undefined });
  }
  for (const { name, head: from } of dependents.sessions.filter((each) => !doomed.sessions.has(each.name))) {
    const history = cutsOut || from.seq !== undefined ? await instead(from) : undefined;
    const copy = Array.isArray(history) && !cutsOut ? copyFor(name, history, doomed.rows.get(from.runId)) : undefined;
    if (copy) runs.push(copy);
    const to = copy ? { runId: copy.runId, seq: 2 } : history && "runId" in history ? history : undefined;
    sessions.set(name, { name, from, to });
  }
  const deletions = runIds.map((runId) => ({ runId }));
  return {
    runs,
    sessions: [...sessions.values()],
    deletions,
    notices: noticesFor([...doomed.rows.values()]),
    sync: true,
  };
}

/** A session is a pointer to a run, so the copy for a fork that has had no run yet is stored as one. */
function copyFor(session: string, items: Message[], original: RunRow | undefined): RunWrite {
  return {
    runId: `copy_${randomId()}`,
    from: "new",
    header: { format: 3, kind: "copy", name: "copy", input: null, session, ...whose(original) },
    append: [{ type: "ended", status: "done", transcript: { continues: false, items } }],
    set: { status: "done" },
  };
}

/** Where the doomed stretches that lead up to a place began. */
async function placeBefore(
  backend: Backend,
  place: { runId: string; seq?: number },
  doomed: Doomed,
): Promise<Header["history"]> {
  const start = stretchStart(await backend.entries(place.runId), place.seq ?? Infinity);
  const base = baseOf(start);
  if (!base) return start.history;
  if (!(await hasBase(backend, place.runId, start.seq))) return undefined;
  return doomed.rows.has(base.runId) ? placeBefore(backend, base, doomed) : base;
}

/**
 * Another run holds this one's words if it has taken it in as a message, has shortened the conversation, or has kept
 * its calls after a rewind.
 */
async function checkNotCopied(backend: Backend, runId: string, { rows }: Doomed): Promise<void> {
  const refuse = (copy: string, what: string): StoreError => {
    const session = rows.get(runId)?.session;
    const next = session === undefined ? "Erase that run first." : `Erase its session, "${session}", instead.`;
    return new StoreError("run_copied", `Run ${copy} has ${what} of run ${runId}, so nothing was erased. ${next}`);
  };
  const joined = rows.has(runId) ? (await readHeader(backend, runId)).joined : undefined;
  if (joined && joined.refused === undefined && (await backend.run(joined.hostId))) {
    throw refuse(joined.hostId, "the message");
  }
  for (const { id } of [...rows.values()].filter((row) => row.kind === APPENDED && row.id !== runId)) {
    if ((await transcriptAt(backend, { runId: id, seq: 2 }))?.kept) throw refuse(id, "the calls");
  }
  const seen = new Set([runId]);
  for (let ids = [runId]; ids.length > 0; ) {
    const later = (await backend.dependents(ids)).stretches.filter((stretch) => !rows.has(stretch.runId));
    const copy = later.find(({ aloneFrom }) => aloneFrom !== undefined);
    if (copy) throw refuse(copy.runId, "a summary");
    ids = later.map((stretch) => stretch.runId).filter((id) => !seen.has(id));
    for (const id of ids) seen.add(id);
  }
}
