/** Applies a commit on PostgreSQL. Each statement checks its own conditions, and the foreign keys check the references. */
import { errorCode } from "../core/errors.ts";
import {
  baseOf,
  type Commit,
  type RunLabels,
  type RunWrite,
  type SessionHead,
  type SessionWrite,
  transcriptOf,
} from "../journal/backend.ts";
import type { EntryBody } from "../journal/entry.ts";
import { labelsOf } from "../journal/labels.ts";
import { type Blobs, encodeEntry } from "./blobs.ts";
import { book, forget } from "./postgres-ledger.ts";
import type { Query } from "./postgres-schema.ts";
import { forgetShelves, shelve, unshelve } from "./postgres-shelves.ts";
import { ACTIVE } from "./queries.ts";

/** The SQLSTATEs of a write that another has got in the way of: a broken reference, a taken key and a deadlock. */
export const CONFLICT = ["23503", "23505", "40P01"];
/** The first half of the advisory lock on one owner's count of runs. */
const ROOM_LOCK = 0x41674c75;

const CREATE = `INSERT INTO agentlite_runs (id, kind, name, status, epoch, created_at, updated_at, last_seq,
    session, data_owner, tenant, excerpt, route, when_busy, driver, wake_at)
  VALUES ($1, $2, $3, $4, $5, $6, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15) ON CONFLICT DO NOTHING RETURNING number, last_seq`;

/** `$2` has the row's changes and `$3` what it must still be, as JSON. `$6` numbers the write, if a driver makes it. */
const UPDATE = `UPDATE agentlite_runs SET
    last_seq = last_seq + $4,
    status = coalesce(change ->> 'status', status),
    updated_at = CASE WHEN change ? 'status' THEN $5 ELSE updated_at END,
    epoch = coalesce((change ->> 'epoch')::integer, epoch),
    last_write = CASE WHEN change ? 'epoch' THEN 0 ELSE coalesce($6, last_write) END,
    driver = CASE WHEN change ? 'driver' THEN change ->> 'driver' ELSE driver END,
    is_cancelling = coalesce((change ->> 'isCancelling')::boolean, is_cancelling),
    notify_at = CASE WHEN change ? 'notifyAt' THEN (change ->> 'notifyAt')::bigint ELSE notify_at END,
    feedback = coalesce(change ->> 'feedback', feedback),
    problems = CASE WHEN change ? 'problems' THEN change ->> 'problems' ELSE problems END,
    wake_at = CASE WHEN change -> 'wakeAt' = 'null' THEN NULL ELSE least((change ->> 'wakeAt')::bigint, wake_at) END
  FROM (SELECT $2::jsonb AS change, $3::jsonb AS expected) AS given
  WHERE id = $1 AND epoch = coalesce((expected ->> 'epoch')::integer, epoch) AND status = coalesce(expected ->> 'status', status)
    AND last_seq = coalesce((expected ->> 'lastSeq')::integer, last_seq) AND ($6::bigint IS NULL OR last_write < $6)
    AND (NOT expected ? 'notifyAt' OR notify_at = (expected ->> 'notifyAt')::bigint)
  RETURNING number, last_seq`;

const RELABEL = `UPDATE agentlite_runs SET (kind, name, session, data_owner, tenant, excerpt, route, when_busy) = ($2, $3, $4, $5, $6, $7, $8, $9)
  WHERE number = $1`;
const PUT_ENTRY = `INSERT INTO agentlite_entries VALUES ($1, $2, $3, $4, $6, $5)
  ON CONFLICT (run, seq) DO UPDATE SET body = excluded.body`;
const PUT_STRETCH = `INSERT INTO agentlite_stretches VALUES ($1, $2, $3, $4)
  ON CONFLICT (run, seq) DO UPDATE SET base = excluded.base, base_seq = excluded.base_seq`;
const NOTE_ALONE = `UPDATE agentlite_stretches SET alone_from = CASE WHEN $3 THEN NULL ELSE coalesce(alone_from, $2) END
  WHERE run = $1 AND seq = (SELECT max(seq) FROM agentlite_stretches WHERE run = $1) AND (alone_from IS NULL) <> $3`;
const RELEASE =
  "UPDATE agentlite_stretches SET base = NULL WHERE run = (SELECT number FROM agentlite_runs WHERE id = $1) AND seq = $2";
const DELETE = `DELETE FROM agentlite_runs USING unnest($1::text[], $2::integer[]) AS doomed (id, epoch)
  WHERE agentlite_runs.id = doomed.id AND agentlite_runs.epoch = coalesce(doomed.epoch, agentlite_runs.epoch) RETURNING doomed.epoch`;

/** `query` must be inside a transaction, which is to be rolled back if this gives `false`. */
export async function applyCommit(query: Query, commit: Commit, driversWrite?: number): Promise<number[] | false> {
  const { runs = [], sessions = [], deletions = [], releases = [], notices = [], room, mailbox, setting } = commit;
  if (setting && !(await changeSetting(query, setting))) return false;
  if (room && !(await hasRoom(query, room))) return false;
  // A server posts under the lock that `hasRoom` takes, so no message of the owner's slips in after this check.
  if (mailbox && (await hasOtherMessages(query, mailbox))) return false;
  const rows: Row[] = [];
  for (const write of runs) {
    const row = await writeRun(query, write, write === runs[0] ? driversWrite : undefined);
    if (!row) return false;
    rows.push(row);
  }
  for (const write of sessions) if (!(await writeSession(query, write))) return false;
  for (const { runId, seq } of releases) await query(RELEASE, runId, seq);
  for (const { runId, route } of notices) {
    await query("INSERT INTO agentlite_notices VALUES ($1, $2) ON CONFLICT DO NOTHING", runId, route);
  }
  if (deletions.length > 0 && !(await deleteRuns(query, deletions))) return false;
  if (commit.unshelve?.length) await unshelve(query, commit.unshelve);
  if (commit.shelving) await shelve(query, commit.shelving);
  if (commit.forget) await forgetShelves(query, commit.forget);
  // Many runs share a line of the ledger, so it is locked last: for the shortest time, and never in a circle.
  for (const [index, { spend }] of runs.entries()) if (spend) await book(query, rows[index]!.number, spend);
  if (commit.forget) await forget(query, commit.forget);
  return rows.map((row) => row.last_seq);
}

function changeSetting(query: Query, { name, from, to }: NonNullable<Commit["setting"]>): Promise<boolean> {
  if (from === undefined)
    return changes(
      query("INSERT INTO agentlite_settings VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING 1", name, to),
    );
  return changes(
    query("UPDATE agentlite_settings SET json = $2 WHERE name = $1 AND json = $3 RETURNING 1", name, to, from),
  );
}

async function deleteRuns(query: Query, deletions: NonNullable<Commit["deletions"]>): Promise<boolean> {
  const epochs = deletions.map(({ epoch }) => epoch ?? null);
  const deleted = await query<{ epoch: number | null }>(
    DELETE,
    deletions.map(({ runId }) => runId),
    epochs,
  );
  const expected = epochs.filter((epoch) => epoch !== null).length;
  return deleted.filter(({ epoch }) => epoch !== null).length === expected;
}

async function hasRoom(query: Query, { owner, tenant, max }: NonNullable<Commit["room"]>): Promise<boolean> {
  await query(`SELECT pg_advisory_xact_lock(${ROOM_LOCK}, hashtext($1))`, owner);
  const sql = `SELECT count(*)::integer FROM agentlite_runs
    WHERE data_owner = $1 AND tenant IS NOT DISTINCT FROM $2 AND ${ACTIVE} AND when_busy IS DISTINCT FROM 'append'`;
  return (await query<{ count: number }>(sql, owner, tenant))[0]!.count < max;
}

function hasOtherMessages(query: Query, { session, runIds }: NonNullable<Commit["mailbox"]>): Promise<boolean> {
  const sql = "SELECT 1 FROM agentlite_runs WHERE session = $1 AND status = 'queued' AND id <> ALL ($2::text[])";
  return changes(query(sql, session, runIds));
}

/** Gives the run's row, or nothing if the run is not as the write expects. */
async function writeRun(query: Query, write: RunWrite, driversWrite: number | undefined): Promise<Row | undefined> {
  const { runId, from, header, rewrite = [], append = [], set = {} } = write;
  const { kind, name, ...labels }: RunLabels = header ? labelsOf(header) : { kind: "", name: "" };
  const optional = [labels.session, labels.owner, labels.tenant, labels.excerpt, labels.route, labels.whenBusy];
  const now = Date.now();
  const [row] = await (from === "new"
    ? query<Row>(
        CREATE,
        runId,
        kind,
        name,
        set.status,
        set.epoch ?? 1,
        now,
        1 + append.length,
        ...optional,
        set.driver,
        set.wakeAt,
      )
    : query<Row>(UPDATE, runId, JSON.stringify(set), JSON.stringify(from ?? {}), append.length, now, driversWrite));
  if (!row) return undefined;
  const { number, last_seq: lastSeq } = row;

  const put = async (entry: EntryBody, seq: number, { isNew }: { isNew: boolean }): Promise<void> => {
    const { body, blobs } = encodeEntry(entry);
    const answers = entry.type === "answered" ? JSON.stringify(entry.key) : null;
    await query(PUT_ENTRY, number, seq, now, body, entry.type === "finished", answers);
    await addBlobs(query, runId, blobs);
    const base = baseOf(entry);
    if (base) await query(PUT_STRETCH, number, seq, base.runId, base.seq);
    else if (!isNew) await query(RELEASE, runId, seq);
    const transcript = transcriptOf(entry);
    if (transcript) await query(NOTE_ALONE, number, seq, transcript.continues);
  };
  if (header && from !== "new") await query(RELABEL, number, kind, name, ...optional);
  // A message that has not begun has no other entry with a long text, and its own may be redacted now.
  if (header && from !== "new" && lastSeq === 1 + append.length)
    await query("DELETE FROM agentlite_blobs WHERE run = $1", number);
  if (header) await put({ ...header, type: "opened" }, 1, { isNew: from === "new" });
  if (header?.origins && from === "new") {
    await query(
      "INSERT INTO agentlite_origins SELECT $1, unnest($2::text[]) ON CONFLICT DO NOTHING",
      number,
      header.origins,
    );
  }
  for (const entry of rewrite) await put(entry, entry.seq, { isNew: false });
  for (const [index, entry] of append.entries()) await put(entry, lastSeq - append.length + index + 1, { isNew: true });
  return row;
}

interface Row {
  readonly number: string;
  readonly last_seq: number;
}

async function writeSession(query: Query, { name, from, to }: SessionWrite): Promise<boolean> {
  const isAt = "name = $1 AND run = $2 AND seq IS NOT DISTINCT FROM $3 AND length IS NOT DISTINCT FROM $4";
  if (from && to) {
    const sql = `UPDATE agentlite_sessions SET run = $5, seq = $6, length = $7 WHERE ${isAt} RETURNING 1`;
    return changes(query(sql, name, ...columnsOf(from), ...columnsOf(to)));
  }
  if (from) return changes(query(`DELETE FROM agentlite_sessions WHERE ${isAt} RETURNING 1`, name, ...columnsOf(from)));
  if (!to) return !(await changes(query("SELECT 1 FROM agentlite_sessions WHERE name = $1", name)));
  const sql = "INSERT INTO agentlite_sessions VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING 1";
  return changes(query(sql, name, ...columnsOf(to)));
}

function columnsOf(head: SessionHead): unknown[] {
  return [head.runId, head.seq, "length" in head ? head.length : undefined];
}

export async function addBlobs(query: Query, runId: string, blobs: Blobs): Promise<void> {
  const sql =
    "INSERT INTO agentlite_blobs SELECT number, $2, $3 FROM agentlite_runs WHERE id = $1 ON CONFLICT DO NOTHING";
  for (const [hash, json] of blobs) await query(sql, runId, hash, json);
}

export async function changes(rows: Promise<readonly unknown[]>): Promise<boolean> {
  return (await rows).length > 0;
}

/** `false` where the write was refused with one of these SQLSTATEs. */
export function unless<T>(states: readonly string[], write: Promise<T>): Promise<T | false> {
  return write.catch((error: unknown) =>
    error instanceof Error && states.includes(errorCode(error.cause) ?? "") ? false : Promise.reject(error),
  );
}
