/**
 * Makes runs at set times. The store keeps the time up to which a schedule has fired, and a firing moves that on in one
 * transaction with its runs. So each firing counts once, whichever processes try it and whenever they die.
 */

import { Cron } from "croner";
import { ConfigError, errorMessage } from "../core/errors.ts";
import { checkKeys, checkLimit } from "../core/options.ts";
import type { RunWrite } from "../journal/backend.ts";
import type { Quota } from "../journal/quota.ts";
import type { Store } from "../runs/store.ts";
import type { Json } from "../util/json.ts";

const CATCH_UP_MS = 7 * 86_400_000;
/** The time is also moved on this often between firings, so that a changed `cron` does not fire for the past. */
const MOVE_EVERY_MS = 60_000;
const RETRY_AFTER_MS = 5000;

export interface ScheduledRun {
  /** A prompt for an agent, or a first state for a graph. */
  readonly input: Json;
  readonly owner?: string;
  readonly tenant?: string;
  readonly quota?: Quota | readonly Quota[];
}

export interface ScheduleOptions<Name extends string = string> {
  /** Five fields, such as "0 9 * * MON-FRI", or six with the seconds first. */
  readonly cron: string;
  /** Such as "Europe/Berlin". @default "UTC" */
  readonly timeZone?: string;
  /** One of the handler's `agents`. */
  readonly agent: Name;
  /** Gives the runs of the firing that was due `at` this time. Several servers may ask, and one answer counts. */
  readonly runs: (firing: { readonly at: Date }) => readonly ScheduledRun[] | Promise<readonly ScheduledRun[]>;
  /** A firing that no server was there for is made up for, unless it is older than this. @default a week */
  readonly catchUpMs?: number;
}

interface Setup {
  readonly store: Store;
  /** Checks a run, and gives the write that queues it. */
  readonly writeFor: (run: ScheduledRun, at: number) => RunWrite;
  readonly onError: (error: unknown) => void;
}

export class Schedule {
  readonly #name: string;
  readonly #options: ScheduleOptions;
  readonly #setup: Setup;
  readonly #cron: Cron;
  /** A schedule that the store has never seen fires from this time on. */
  readonly #madeAt: number;
  #lookAt = 0;
  #looking: Promise<void> | undefined;

  constructor(name: string, options: ScheduleOptions, setup: Setup) {
    this.#name = name;
    this.#options = options;
    this.#setup = setup;
    this.#madeAt = setup.store.clock.now();
    this.#cron = checkedCron(name, options, this.#madeAt);
  }

  /** Fires as often as is due. It never rejects. */
  async look(): Promise<void> {
    const { store, onError } = this.#setup;
    if (store.clock.now() < this.#lookAt) return;
    this.#looking ??= this.#fireAllDue()
      .catch((error: unknown) => {
        this.#lookAt = store.clock.now() + RETRY_AFTER_MS;
        onError(error);
      })
      .finally(() => (this.#looking = undefined));
    await this.#looking;
  }

  async untilIdle(): Promise<void> {
    await this.#looking;
  }

  async #fireAllDue(): Promise<void> {
    const { store, onError } = this.#setup;
    const { catchUpMs = CATCH_UP_MS } = this.#options;
    const name = `schedule:${this.#name}`;
    for (;;) {
      const from = await store.backend.setting(name);
      const firedUntil = from === undefined ? this.#madeAt : Number(from);
      const now = store.clock.now();
      // A look always comes a moment after its firing.
      const oldest = now - Math.max(catchUpMs, MOVE_EVERY_MS);
      const at = this.#after(Math.max(firedUntil, oldest));
      const isDue = at <= now;
      const { runs, refusals } = isDue ? await this.#writesAt(at) : { runs: [], refusals: [] };
      const setting = { name, from, to: String(isDue ? at : Math.max(firedUntil, now)) };
      if (!(await store.backend.commit({ runs, setting, sync: isDue }))) continue;
      refusals.forEach((error) => onError(error));
      if (firedUntil < oldest && this.#after(firedUntil) <= oldest) onError(skipped(this.#name, oldest));
      if (isDue) continue;
      this.#lookAt = Math.min(at, now + MOVE_EVERY_MS);
      return;
    }
  }

  /** A run that is refused does not hold up the other owners' runs. */
  async #writesAt(at: number): Promise<{ runs: RunWrite[]; refusals: Error[] }> {
    const given = await this.#options.runs({ at: new Date(at) });
    if (!Array.isArray(given))
      throw new ConfigError("invalid_option", `\`runs\` must give a list, such as [{ owner, input }].`);
    const runs: RunWrite[] = [];
    const refusals: Error[] = [];
    for (const [index, run] of given.entries()) {
      try {
        runs.push(this.#setup.writeFor(run, at));
      } catch (cause) {
        const what = `runs[${index}] of the firing at ${new Date(at).toISOString()} was not started.`;
        refusals.push(new ConfigError("invalid_option", `${what} ${errorMessage(cause)}`, { cause }));
      }
    }
    return { runs, refusals };
  }

  #after(time: number): number {
    return this.#cron.nextRun(new Date(time))?.getTime() ?? Infinity;
  }
}

function checkedCron(name: string, options: ScheduleOptions, now: number): Cron {
  const refuse = (why: string): ConfigError => new ConfigError("invalid_option", `Schedule "${name}" ${why}.`);
  checkKeys(`Schedule "${name}"`, options, ["cron", "timeZone", "agent", "runs", "catchUpMs"]);
  const { cron: line, timeZone = "UTC", runs, catchUpMs } = options;
  checkLimit("catchUpMs", catchUpMs, 0);
  if (typeof runs !== "function") throw refuse("needs `runs`: a function that gives a list such as [{ owner, input }]");
  try {
    new Intl.DateTimeFormat("en", { timeZone });
  } catch {
    throw refuse(`has the unknown timeZone ${JSON.stringify(timeZone)}. Use a name such as "Europe/Berlin"`);
  }
  const example = 'Write five fields, such as "0 9 * * MON-FRI"';
  // The library would take a date for a single firing.
  if (typeof line !== "string" || line.includes(":")) throw refuse(`has no cron line. ${example}`);
  let cron: Cron;
  try {
    cron = new Cron(line, { timezone: timeZone });
  } catch (error) {
    throw refuse(
      `has a bad cron line, "${line}" (${errorMessage(error).replace(/^CronPattern: |\.$/g, "")}). ${example}`,
    );
  }
  if (!cron.nextRun(new Date(now))) throw refuse(`would never fire, as no coming day fits "${line}". ${example}`);
  return cron;
}

function skipped(name: string, until: number): ConfigError {
  const why = `Schedule "${name}" has skipped its firings up to ${new Date(until).toISOString()}, as no server was there for them.`;
  return new ConfigError("firings_skipped", `${why} Start those runs yourself if they are still wanted.`);
}
