/** All that a handler does with no request: due runs, schedules and notices. */

import { checkKeys, errorCode, errorMessage, isBuilding } from "../core/internal.ts";
import { ConfigError, type RunDetails, type Wait } from "../index.ts";
import { Notifier, Schedule, type ScheduleOptions } from "../runner/internal.ts";
import { checkRunOptions, newRunId, postingWrite } from "../runs/internal.ts";
import { didYouMean, MAX_DELAY_MS, orUntil, whyNotJson } from "../util/index.ts";
import { makeLink } from "./links/signed-link.ts";
import type { HandlerOptions } from "./options.ts";
import { takeOverFromOlderCode } from "./reloads.ts";
import type { Service } from "./service.ts";

const LOOK_EVERY_MS = 500;
/** The last part of a tick's time, up to half of it, is for the steps under way to end. */
const WIND_DOWN_MS = 15_000;

export class Background {
  readonly #service: Service;
  readonly #schedules: readonly Schedule[];
  readonly #notifier: Notifier | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #isStopped = false;
  #unregister: (() => void) | undefined;

  constructor(service: Service, { schedules = {}, notify, links }: HandlerOptions) {
    const { store, runner } = service;
    this.#service = service;
    this.#schedules = Object.entries(schedules).map(([name, options]) => scheduleOf(service, name, options));
    const tell = (run: RunDetails, wait: Wait): unknown =>
      notify?.({ run, wait, link: (by) => makeLink(links, { run, waitId: wait.id, by, now: store.clock.now() }) });
    this.#notifier =
      notify &&
      new Notifier({
        store,
        routes: runner.routes,
        notify: tell,
        onError: (error, { id: runId, owner, tenant }) =>
          service.log({ event: "error", runId, owner, tenant, code: "notify_failed", error: errorMessage(error) }),
      });
  }

  start(): void {
    if (isBuilding()) return;
    const { runner, inside, agents } = this.#service;
    this.#unregister = takeOverFromOlderCode({
      store: inside.identity,
      names: Object.keys(agents),
      stop: () => void this.stop(),
    });
    runner.startLooking();
    if (this.#schedules.length > 0 || this.#notifier) this.#lookIn(0);
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    clearTimeout(this.#timer);
    this.#unregister?.();
    await this.#service.runner.stopLooking();
  }

  /** Waits for the firings and notices under way, which are done again by another process if this gives up. */
  async drain(timeoutMs: number): Promise<void> {
    const all = [...this.#schedules, this.#notifier].map(async (each) => each?.untilIdle());
    await within(timeoutMs, (signal) => orUntil(signal, Promise.all(all)));
  }

  async tick(timeoutMs: number): Promise<void> {
    if (isBuilding()) return;
    const lastStepAt = Date.now() + timeoutMs - Math.min(timeoutMs / 2, WIND_DOWN_MS);
    await within(timeoutMs, async (signal) => {
      const drive = async (): Promise<void> => {
        await orUntil(signal, Promise.all(this.#schedules.map((each) => each.look())));
        await this.#service.runner.tick({ lastStepAt, signal });
      };
      // Notices must not wait for runs that take all of each tick's time.
      await Promise.all([drive(), this.#notifyAll(signal)]);
      await this.#notifyAll(signal);
    });
  }

  async #notifyAll(signal: AbortSignal): Promise<void> {
    while (this.#notifier && !signal.aborted && (await this.#notifier.look()))
      await orUntil(signal, this.#notifier.untilIdle());
  }

  #lookIn(delayMs: number): void {
    if (!this.#isStopped) this.#timer = setTimeout(() => void this.#look(), delayMs).unref();
  }

  async #look(): Promise<void> {
    for (const schedule of this.#schedules) void schedule.look();
    await this.#notifier?.look().catch((error: unknown) => this.#service.explain(error));
    this.#lookIn(LOOK_EVERY_MS);
  }
}

function scheduleOf(service: Service, name: string, options: ScheduleOptions): Schedule {
  const { store, runner, agents } = service;
  const key = options?.agent;
  if (!Object.hasOwn(agents, key)) {
    const hint = didYouMean(String(key), Object.keys(agents)) || " Name one of `agents`.";
    throw new ConfigError("invalid_option", `Schedule "${name}" has the unknown agent ${JSON.stringify(key)}.${hint}`);
  }
  return new Schedule(name, options, {
    store,
    writeFor({ input, ...sender }, at) {
      checkKeys("A scheduled run", sender, ["owner", "tenant", "quota"]);
      checkRunOptions(sender);
      const why = input === undefined ? " is missing" : whyNotJson(input);
      if (why) throw new ConfigError("not_json", `A scheduled run's input must be JSON, but input${why}.`);
      const message = service.messageOf(sender, { name: key, input: service.inputOfTask(key, input) });
      return postingWrite(newRunId(), {
        ...message,
        options: { ...runner.optionsFor(key), schedule: name, dueAt: at },
      });
    },
    onError: (error) =>
      service.log({
        event: "error",
        agent: key,
        schedule: name,
        code: errorCode(error) ?? "schedule_failed",
        error: errorMessage(error),
      }),
  });
}

async function within(timeoutMs: number, work: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const timeUp = new AbortController();
  const timer = setTimeout(() => timeUp.abort(), Math.min(timeoutMs, MAX_DELAY_MS));
  await work(timeUp.signal).finally(() => clearTimeout(timer));
}
