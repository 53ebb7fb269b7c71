/** Plays one history from its start to its end. */
import { errorMessage } from "../core/internal.ts";
import { digest, sleep } from "../util/index.ts";
import { ConfigError } from "../index.ts";
import type { Write } from "./disk.ts";
import * as faults from "./faults.ts";
import { checkFinalRules } from "./final-rules.ts";
import { type ActionKind, Dice, type History } from "./history.ts";
import type { Ledger } from "./ledger.ts";
import type { SimulationOptions } from "./options.ts";
import { settle } from "./settle.ts";
import * as staff from "./staff.ts";
import { Stage } from "./stage.ts";
import { Actor, Timeline } from "./timeline.ts";
import * as users from "./users.ts";

/** Many times what ten simulated minutes of three busy servers take. */
const MAX_TIMERS = 300_000;
const CHECK_WITHIN_MS = 30_000;

const ACTIONS: Record<ActionKind, (stage: Stage, dice: Dice) => void | Promise<void>> = {
  send: users.send,
  resend: users.resend,
  stop: users.stop,
  regenerate: users.regenerate,
  edit: users.edit,
  delete: users.deleteChat,
  snoop: users.snoop,
  approve: (stage, dice) => staff.answerSome(stage, dice, "approve"),
  editCall: (stage, dice) => staff.answerSome(stage, dice, "edit"),
  deny: (stage, dice) => staff.answerSome(stage, dice, "deny"),
  cancel: staff.cancel,
  resume: staff.resume,
  fork: staff.fork,
  erase: staff.erase,
  ...faults,
};

export interface Played {
  readonly history: History;
  readonly story: readonly string[];
  readonly problem: Ledger["problem"];
  readonly writes: readonly Write[];
  /** The names of the tools that a model was offered, and of those that have given a result which is no error. */
  readonly offered: ReadonlySet<string>;
  readonly succeeded: ReadonlySet<string>;
  readonly hasSeenWorldChange: boolean;
  /** Two plays that went the same way have the same one. */
  readonly fingerprint: () => string;
}

export async function play(history: History, options: SimulationOptions): Promise<Played> {
  const timeline = new Timeline(new Dice(~history.seed).random);
  const outside = new Actor(timeline, "outside");
  const world = await makeWorld(options);
  const stage = outside.run(() => new Stage(history, options, { outside, world }));
  const { ledger, disk } = stage;
  const playing = outside.run(() => playOn(stage, history));
  if (await timeline.runUntil(playing, MAX_TIMERS)) await playing;
  else ledger.broken("settles", "The servers never come to rest.");
  if (!ledger.problem && options.check) await checkWorld(ledger, () => options.check!(world));
  const { writes } = disk;
  const fingerprint = (): string =>
    digest(JSON.stringify([ledger.story, ledger.problem, writes.map(({ method, at }) => [method, at])]));
  return {
    history,
    story: ledger.story,
    problem: ledger.problem,
    writes,
    offered: stage.models.offered,
    succeeded: stage.witness.succeeded,
    hasSeenWorldChange: stage.witness.acts.some(({ hasChangedWorld }) => hasChangedWorld),
    fingerprint,
  };
}

async function makeWorld({ world }: SimulationOptions): Promise<unknown> {
  try {
    return await world?.();
  } catch (cause) {
    throw new ConfigError(
      "invalid_option",
      `The simulation's \`world\` threw: ${errorMessage(cause)}. Mend that function.`,
      { cause },
    );
  }
}

async function playOn(stage: Stage, { actions, seed }: History): Promise<void> {
  const { ledger, outside } = stage;
  for (const { kind, afterMs, seed: own } of actions) {
    await outside.sleep(afterMs);
    if (ledger.problem) return;
    const acting = ACTIONS[kind](stage, new Dice(own));
    // Nobody waits for the answer to another's request.
    if (kind === "timePasses") await acting;
  }
  await settle(stage, seed);
  if (!ledger.problem) await checkFinalRules(stage);
}

/** A check may also say what is wrong by throwing, as an assertion does. */
async function checkWorld(ledger: Ledger, check: () => unknown): Promise<void> {
  const answered = new AbortController();
  const tooSlow = sleep(CHECK_WITHIN_MS, answered.signal).then(
    () => `Your check gave no answer in ${CHECK_WITHIN_MS / 1000} s.`,
  );
  const verdict = await Promise.race([Promise.resolve().then(check), tooSlow]).catch(
    (error: unknown) => `Your check threw: ${errorMessage(error)}`,
  );
  answered.abort();
  if (verdict !== true)
    ledger.broken("check", typeof verdict === "string" && verdict ? verdict : "Your check did not give true.");
}
