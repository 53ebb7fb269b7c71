/** The work of one tick. */

import type { RunRow } from "../journal/backend.ts";
import { FairQueue } from "./fair-queue.ts";
import type { TickTime } from "./runner.ts";

interface Work {
  readonly find: () => Promise<RunRow[]>;
  /** Resolves when the attempt has ended. It never rejects. */
  readonly drive: (row: RunRow) => Promise<void>;
}

/** Goes on in rounds, as the end of one run can make another due. The first runs begin however little time there is. */
export async function driveAllDue({ lastStepAt }: TickTime, { find, drive }: Work): Promise<void> {
  const queue = new FairQueue();
  const hasTime = (): boolean => Date.now() < lastStepAt;
  const fillPlaces = async (): Promise<void> => {
    const driving: Promise<void>[] = [];
    for (let row; (row = queue.take()); ) driving.push(driveInPlace(row));
    await Promise.all(driving);
  };
  const driveInPlace = async (row: RunRow): Promise<void> => {
    await drive(row);
    queue.leave(row);
    if (hasTime()) await fillPlaces();
  };
  // A run that is still as it was after its turn would get no further with another.
  const tried = new Set<string>();
  const stateOf = ({ id, epoch, lastSeq }: RunRow): string => `${epoch} ${lastSeq} ${id}`;
  do {
    const rows = (await find()).filter((row) => !tried.has(stateOf(row)));
    if (rows.length === 0) return;
    for (const row of rows) tried.add(stateOf(row));
    queue.refill(rows);
    await fillPlaces();
  } while (hasTime());
}
