/** Simulated time. Code runs in an actor, whose timers wait here and fire one at a time, in the order of their times. */
import { AsyncLocalStorage } from "node:async_hooks";
import { setImmediate as realImmediate, setTimeout as realTimeout } from "node:timers/promises";
import type { Process } from "../runs/internal.ts";

/** Every history begins at the same time, so that a seed gives the same ids. */
const START = Date.UTC(2026, 0, 5, 9);
/** What Node calls the reads of files, the lookups and the writes that are under way. */
const REAL_WORK = /Req|Wrap$/;
const ALWAYS_THERE = /^(TTY|Pipe|TCPSocket|TCPServer|Signal|Process|UDP|FSEvent)Wrap$/;

export const actors = new AsyncLocalStorage<Actor>();

export class Timer {
  isCleared = false;
  at = 0;
  readonly actor: Actor;
  readonly callback: () => void;
  readonly delayMs: number;
  readonly repeats: boolean;

  constructor(actor: Actor, callback: () => void, { delayMs, repeats }: { delayMs: number; repeats: boolean }) {
    this.actor = actor;
    this.callback = callback;
    this.delayMs = delayMs;
    this.repeats = repeats;
  }

  ref(): this {
    return this;
  }

  unref(): this {
    return this;
  }

  hasRef(): boolean {
    return true;
  }

  refresh(): this {
    const { timeline } = this.actor;
    timeline.remove(this);
    timeline.add(this, timeline.now + this.delayMs);
    return this;
  }
}

/** A process, or somebody outside all of them. */
export class Actor implements Process {
  readonly timeline: Timeline;
  readonly id: Process["id"];
  readonly held = new Set<string>();
  /** None of its timers fires any more. */
  isDead = false;
  /** Until then none of its timers fires. */
  frozenUntil = 0;

  constructor(timeline: Timeline, name: string) {
    this.timeline = timeline;
    this.id = { machine: name, pid: 0, started: undefined, realm: name };
  }

  run<T>(work: () => T): T {
    return actors.run(this, work);
  }

  after(delayMs: number, callback: () => void, { repeats = false } = {}): Timer {
    const timer = new Timer(this, callback, { delayMs, repeats });
    this.timeline.add(timer, this.timeline.now + delayMs);
    return timer;
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.after(ms, resolve));
  }
}

export class Timeline {
  now = START;
  readonly random: () => number;
  /** The next to fire is last. */
  readonly #timers: Timer[] = [];

  constructor(random: () => number) {
    this.random = random;
  }

  add(timer: Timer, at: number): void {
    timer.at = at;
    const later = this.#timers.findLastIndex((each) => each.at > at);
    this.#timers.splice(later + 1, 0, timer);
  }

  remove(timer: Timer): void {
    const index = this.#timers.indexOf(timer);
    if (index !== -1) this.#timers.splice(index, 1);
  }

  /** Fires timers until `work` has ended. It says `false` if that takes more than `maxTimers`, or if none is left. */
  async runUntil(work: Promise<unknown>, maxTimers: number): Promise<boolean> {
    let hasEnded = false;
    const end = (): boolean => (hasEnded = true);
    work.then(end, end);
    const atRest = realWork();
    for (let fired = 0; fired < maxTimers; fired++) {
      await realImmediate();
      // A tool may read a file, which takes no simulated time.
      while (realWork() > atRest) await realTimeout(1);
      if (hasEnded) return true;
      if (!this.#fireNext()) return false;
    }
    return false;
  }

  #fireNext(): boolean {
    for (let timer; (timer = this.#timers.pop()); ) {
      const { actor } = timer;
      if (timer.isCleared || actor.isDead) continue;
      if (actor.frozenUntil > Math.max(this.now, timer.at)) {
        this.add(timer, actor.frozenUntil);
        continue;
      }
      this.now = Math.max(this.now, timer.at);
      if (timer.repeats) this.add(timer, this.now + Math.max(1, timer.delayMs));
      actor.run(timer.callback);
      return true;
    }
    return false;
  }
}

function realWork(): number {
  return process.getActiveResourcesInfo().filter((name) => REAL_WORK.test(name) && !ALWAYS_THERE.test(name)).length;
}
