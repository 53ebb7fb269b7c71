/** What a commit expects and what it makes of a row, for the backends that have a store to themselves while they write. */
import { sameJson } from "../util/json.ts";
import {
  baseOf,
  type Commit,
  type Dependents,
  type MeantRun,
  type RowChange,
  type RunFilter,
  type RunRow,
  type RunWrite,
  type SessionHead,
} from "./backend.ts";

interface Reader {
  run(id: string): RunRow | undefined;
  runs(filter: RunFilter): RunRow[];
  session(name: string): SessionHead | undefined;
  dependents(runIds: readonly string[]): Dependents;
  /** How many of an owner's runs are queued or running. */
  countActive(whose: NonNullable<Commit["room"]>): number;
  setting(name: string): string | undefined;
}

export function canCommit(store: Reader, commit: Commit): boolean {
  const { runs = [], sessions = [], deletions = [], room, mailbox, setting } = commit;
  if (!runs.every((write) => isAsExpected(store.run(write.runId), write))) return false;
  if (!sessions.every(({ name, from }) => sameJson(store.session(name), from))) return false;
  if (room && store.countActive(room) >= room.max) return false;
  if (setting && store.setting(setting.name) !== setting.from) return false;
  const queued = mailbox ? store.runs({ session: mailbox.session, status: "queued" }) : [];
  if (queued.some(({ id }) => !mailbox?.runIds.includes(id))) return false;

  const exists = (runId: string): boolean => runs.some((write) => write.runId === runId) || !!store.run(runId);
  const entries = runs.flatMap(({ header, rewrite = [], append = [] }) => [
    ...(header ? [header] : []),
    ...rewrite,
    ...append,
  ]);
  const places = [...entries.map(baseOf), ...sessions.map(({ to }) => to)];
  if (!places.every((place) => !place || exists(place.runId))) return false;
  return deletions.length === 0 || canDelete(store, commit);
}

export function isAsExpected(row: RunRow | undefined, { from }: RunWrite): boolean {
  if (from === "new" || !row) return from === "new" && !row;
  const { epoch = row.epoch, status = row.status, lastSeq = row.lastSeq, notifyAt = row.notifyAt } = from ?? {};
  return epoch === row.epoch && status === row.status && lastSeq === row.lastSeq && notifyAt === row.notifyAt;
}

function canDelete(store: Reader, { runs = [], sessions = [], deletions = [], releases = [] }: Commit): boolean {
  if (deletions.some(({ runId, epoch }) => epoch !== undefined && store.run(runId)?.epoch !== epoch)) return false;
  const deleted = new Set(deletions.map(({ runId }) => runId));
  const rebased = new Set([
    ...releases.map(({ runId, seq }) => `${seq} ${runId}`),
    ...runs.flatMap(({ runId, header, rewrite = [] }) => [
      ...(header ? [`1 ${runId}`] : []),
      ...rewrite.map(({ seq }) => `${seq} ${runId}`),
    ]),
  ]);
  const moved = new Set(sessions.map(({ name }) => name));
  const dependents = store.dependents([...deleted]);
  return (
    dependents.stretches.every(({ runId, seq }) => deleted.has(runId) || rebased.has(`${seq} ${runId}`)) &&
    dependents.sessions.every(({ name }) => moved.has(name))
  );
}

/** Only a change of status is a sign of life, so that a write by somebody else does not make a dead driver look alive. */
export function changedRow<Row extends Omit<RunRow, "id" | "kind" | "name" | "lastSeq">>(
  row: Row,
  change: RowChange,
): Row {
  const { status = row.status, epoch = row.epoch, driver = row.driver, isCancelling = row.isCancelling } = change;
  const { notifyAt = row.notifyAt, feedback = row.feedback, problems = row.problems } = change;
  const updatedAt = change.status === undefined ? row.updatedAt : Date.now();
  return {
    ...row,
    status,
    epoch,
    driver: driver ?? undefined,
    isCancelling,
    wakeAt: wakeTime(row, change),
    notifyAt: notifyAt ?? undefined,
    feedback,
    problems: problems ?? undefined,
    updatedAt,
  };
}

function wakeTime({ wakeAt: stored }: Pick<RunRow, "wakeAt">, { wakeAt }: RowChange): number | undefined {
  if (wakeAt === undefined) return stored;
  return wakeAt === null ? undefined : Math.min(wakeAt, stored ?? Infinity);
}

export function isMeant(
  store: { entries(runId: string, afterSeq: number, limit: number): readonly { at: number }[] },
  row: RunRow,
  { epoch = row.epoch, openedAt }: MeantRun,
): boolean {
  return epoch === row.epoch && (openedAt === undefined || store.entries(row.id, 0, 1)[0]?.at === openedAt);
}
