/** Ends the faults, answers every wait, and lets time pass until nothing is left to do. */
import { isUnfinished } from "../runs/internal.ts";
import { Dice } from "./history.ts";
import { answer } from "./staff.ts";
import type { Stage } from "./stage.ts";
import { capitalized, describeRun } from "./words.ts";

/** Longer than a lease, the longest back-off of Temporal, and any sleep that a tool takes in place. */
const QUIET_WITHIN_MS = 10 * 60_000;
const LET_GO_MS = 1000;
/** How often every open wait is answered. A program that always waits again is left waiting. */
const MAX_ROUNDS = 12;
/** A request can lead to many model calls, through tools and sub-agents, but not to any number. */
const MODEL_CALLS_PER_REQUEST = 250;

export async function settle(stage: Stage, seed: number): Promise<void> {
  const { cluster, ledger, outside, models, temporal } = stage;
  const dice = new Dice(seed);
  if (temporal) temporal.isReliable = true;
  for (let round = 0; round <= MAX_ROUNDS && !ledger.problem; round++) {
    if (!(await untilQuiet(stage))) return;
    const open = stage.openWaits();
    stage.background?.checkTold(open);
    if (open.length === 0 || round === MAX_ROUNDS) break;
    const answerable = open.filter(({ wait }) => wait.kind !== "timer");
    for (const each of answerable)
      await answer(stage, each, { dice, verdict: each.wait.kind === "rerun" ? "deny" : "approve" });
    if (answerable.length === 0)
      outside.timeline.now = Math.max(Date.now(), Math.ceil(Math.min(...open.map(({ wait }) => wait.deadline ?? 0))));
  }
  for (const { line } of cluster.servers) line.trap = undefined;
  models.cutOffs = 0;
  // A server holds a run for a moment after its last write, and until then shows its reply as under way.
  await outside.sleep(LET_GO_MS);
  // The timer of a run that has slept through an outage may have come just now.
  while (!ledger.problem && stage.rows().some(({ status }) => status === "running")) {
    if (!(await untilQuiet(stage))) return;
    await outside.sleep(LET_GO_MS);
  }

  const waiting = new Set(stage.openWaits().map(({ row }) => row.id));
  // A fork waits for the resume that follows its making, and that may have been lost.
  const stuck = stage.rows().find((row) => isUnfinished(row) && !waiting.has(row.id) && !row.id.startsWith("fork_"));
  if (stuck) ledger.broken("settles", `${capitalized(describeRun(stuck))} is ${stuck.status}, and waits for nothing.`);
}

/** Says `false` if the promise is broken first. */
async function untilQuiet(stage: Stage): Promise<boolean> {
  const { ledger, outside, models, client, cluster, disk } = stage;
  const hasRecovered = (): boolean =>
    Date.now() >= disk.downUntil &&
    cluster.servers.every(
      ({ line: { actor, slowUntil } }) => !actor.isDead && Math.max(actor.frozenUntil, slowUntil) <= Date.now(),
    );
  for (const giveUpAt = Date.now() + QUIET_WITHIN_MS; !ledger.problem; await outside.sleep(250)) {
    if (stage.isQuiet && hasRecovered()) return true;
    if (models.calls > MODEL_CALLS_PER_REQUEST * (ledger.wishes.length + 1)) {
      ledger.broken("settles", `The model has been called ${models.calls} times, with no end in sight.`);
    }
    if (Date.now() < Math.max(giveUpAt, stage.witness.progressedAt + QUIET_WITHIN_MS)) continue;
    const busy = stage
      .rows()
      .find((row) => isUnfinished(row) && (row.status !== "paused" || (row.wakeAt ?? Infinity) <= Date.now()));
    const [call] = client.open;
    const what = busy ? `${describeRun(busy)} is still ${busy.status}` : `${call?.route} has not ended`;
    ledger.broken("settles", `No step has finished for ten minutes, and ${what}.`);
  }
  return false;
}
