/** Deletes old runs, and keeps each one that can still go on or whose messages something needs. */
import type { Backend, RunRow, Stretch } from "../journal/backend.ts";
import { isDriven } from "../journal/driver.ts";
import { isUnfinished, JOINED, ORIGINS } from "../journal/labels.ts";

/** Deletes the runs that were last active before the time `before` and that nothing needs, and returns their ids. */
export async function pruneRuns(backend: Backend, before: number): Promise<string[]> {
  const deleted: string[] = [];
  const deleteAll = async (): Promise<void> => {
    const rows = await backend.runs({});
    const stretches = await backend.stretches();
    const needed = await neededRuns(backend, { rows, stretches, before });
    const releasesOn = groupBy(
      stretches.filter(({ runId }) => needed.has(runId)),
      ({ base }) => base?.runId,
    );
    // The runs of one conversation may refer to each other in a circle, so they go together.
    const conversationOf = (row: RunRow): unknown => (row.kind === "graph" ? row : (row.session ?? row));
    let groups = [
      ...groupBy(
        rows.filter(({ id }) => !needed.has(id)),
        conversationOf,
      ).values(),
    ];
    // A group that a later one still refers to, or that did not fit on a full disk, is tried again after the others.
    for (let left = Infinity; groups.length < left; ) {
      left = groups.length;
      const refused: RunRow[][] = [];
      for (const group of groups) {
        const deletions = group.map(({ id, epoch }) => ({ runId: id, epoch }));
        const releases = group.flatMap(({ id }) => releasesOn.get(id) ?? []);
        const unshelve = group.map(({ id }) => ORIGINS.record(id));
        if (await backend.commit({ deletions, releases, unshelve })) for (const { id } of group) deleted.push(id);
        else refused.push(group);
      }
      groups = refused;
    }
  };
  await (backend.reclaiming?.(deleteAll, "prune") ?? deleteAll());
  return deleted;
}

interface Stored {
  readonly rows: readonly RunRow[];
  readonly stretches: readonly Stretch[];
  readonly before: number;
}

async function neededRuns(backend: Backend, { rows, stretches, before }: Stored): Promise<Set<string>> {
  const stretchesOf = groupBy(
    stretches.toSorted((a, b) => a.seq - b.seq),
    ({ runId }) => runId,
  );
  const isDone = new Set(rows.filter(({ status }) => status === "done").map(({ id }) => id));
  const { sessions } = await backend.dependents(rows.map(({ id }) => id));
  const names = new Set(sessions.map(({ name }) => name));
  const needed = new Set<string>();
  const followed = new Set<Stretch>();
  const places: { runId: string; seq?: number }[] = sessions.map(({ head }) => head);
  const follow = (stretch: Stretch): void => {
    if (stretch.base && !followed.has(stretch)) places.push(stretch.base);
    followed.add(stretch);
  };
  /** A run that may be shown from its start, or resumed, needs all that its stretches go on from. */
  const keepWhole = (runId: string): void => {
    needed.add(runId);
    stretchesOf.get(runId)?.forEach(follow);
  };
  for (const row of rows) {
    // A paused or crashed run is over if its session has gone, as it can then never be resumed.
    const hasLostSession = row.kind === "agent" && row.session !== undefined && !names.has(row.session);
    if (row.updatedAt > before || isDriven(row) || (isUnfinished(row) && !hasLostSession)) keepWhole(row.id);
  }
  for (const { runId, seq = Infinity } of places) {
    if (!isDone.has(runId)) keepWhole(runId);
    needed.add(runId);
    const stretch = stretchesOf.get(runId)?.findLast((each) => each.seq <= seq);
    // Once a conversation has been shortened, what follows it does not need the runs before it.
    if (stretch && (stretch.aloneFrom ?? Infinity) > Math.min(seq, Number.MAX_SAFE_INTEGER)) follow(stretch);
  }
  // A message that has joined a run can be edited, and is known again, for as long as that run is there.
  for (const { id } of rows.filter((row) => row.kind === JOINED && !needed.has(row.id))) {
    const [header] = await backend.entries(id, 0, 1);
    if (header?.type === "opened" && needed.has(header.joined?.hostId ?? "")) needed.add(id);
  }
  return needed;
}

function groupBy<Item, Key>(items: readonly Item[], keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)?.push(item);
  }
  return groups;
}
