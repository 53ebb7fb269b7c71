/** The bad luck of a history. */
import type { EntryBody } from "../runs/internal.ts";
import type { Trap } from "./disk.ts";
import type { Dice } from "./history.ts";
import type { Stage } from "./stage.ts";
import type { Witness } from "./witness.ts";
import { describeWrite } from "./words.ts";

const HOUR = 3_600_000;

export function death({ cluster, ledger, witness }: Stage, dice: Dice): void {
  const isStored = dice.chance(0.4);
  const springsAt = someWrite(dice, witness);
  // Whichever server comes to such a write first is the one that dies.
  for (const server of cluster.servers) {
    const onSprung = (entry: EntryBody | undefined): void => {
      ledger.tell(`${server.name} dies just ${isStored ? "after" : "before"} it stores ${describeWrite(entry)}.`);
      for (const { line } of cluster.servers) line.trap = undefined;
      server.kill();
    };
    server.line.trap = { springsAt, isStored, onSprung };
  }
}

export function unknownWrite({ cluster, ledger, witness }: Stage, dice: Dice): void {
  const { name, line } = cluster.some(dice);
  const isStored = dice.chance(0.7);
  const onSprung = (entry: EntryBody | undefined): void =>
    ledger.tell(
      `${name} gets no answer to its write of ${describeWrite(entry)}, which is ${isStored ? "" : "not "}stored.`,
    );
  line.trap = { springsAt: someWrite(dice, witness), isStored, onSprung };
}

export function slowness({ cluster, ledger }: Stage, dice: Dice): void {
  const { name, line } = cluster.some(dice);
  const seconds = dice.between(1, 6);
  ledger.tell(`${name} is slow for ${seconds} s.`);
  line.slowUntil = Date.now() + seconds * 1000;
}

export function freeze({ cluster, ledger }: Stage, dice: Dice): void {
  const { name, line } = cluster.some(dice);
  // The longer one outlasts its leases.
  const seconds = dice.pick([4, 8, 35]);
  ledger.tell(`${name} is frozen for ${seconds} s.`);
  line.actor.frozenUntil = Date.now() + seconds * 1000;
}

export function deploy({ cluster, ledger }: Stage, dice: Dice): void {
  const server = cluster.some(dice);
  ledger.tell(`${server.name} is replaced by a deploy.`);
  cluster.deploy(server, dice.pick([0, 200, 2000]));
}

export function modelDown({ models, ledger }: Stage, dice: Dice): void {
  const seconds = dice.between(1, 6);
  ledger.tell(`The model is down for ${seconds} s.`);
  models.downUntil = Date.now() + seconds * 1000;
}

export function modelCutOff({ models, ledger }: Stage): void {
  ledger.tell("The model's next reply is cut off.");
  models.cutOffs++;
}

export function storeDown({ disk, ledger }: Stage, dice: Dice): void {
  const seconds = dice.between(1, 5);
  ledger.tell(`The store is down for ${seconds} s.`);
  disk.downUntil = Date.now() + seconds * 1000;
}

/** The clock leaps only while nothing works, so that no timer of a working process fires late. */
export async function timePasses(stage: Stage, dice: Dice): Promise<void> {
  const { ledger, outside, models } = stage;
  for (let waitedMs = 0; !stage.isQuiet && waitedMs < 5000; waitedMs += 250) await outside.sleep(250);
  // An outage that has lasted for days rightly fails its runs.
  if (!stage.isQuiet || stage.openWaits().some(({ wait }) => wait.id.startsWith(":outage-"))) return;
  const hours = dice.pick([2, 50]);
  ledger.tell(`${hours} hours pass.`);
  const outageLeftMs = models.downUntil - Date.now();
  outside.timeline.now += hours * HOUR;
  // An outage that is under way meets the timers that have come due.
  if (outageLeftMs > 0) models.downUntil = Date.now() + outageLeftMs;
}

/** Either one of the next few writes, or the worst moment, which is when a tool or a step has just acted. */
function someWrite(dice: Dice, { acts }: Witness): Trap["springsAt"] {
  if (dice.chance(0.4)) return (entry) => entry?.type === "finished" && acts.some(({ key }) => key === entry.key);
  let left = dice.between(1, 12);
  return () => --left <= 0;
}
