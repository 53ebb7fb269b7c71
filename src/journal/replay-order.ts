/**
 * Keeps one body of the user's code on the way that it took before. It gets its results in the order in which they were
 * recorded, so a race has the same winner, and nothing new acts until it has come to every recorded step.
 */
import type { Frame } from "./frame.ts";
import type { Past } from "./past.ts";

/**
 * Code may wait for things that are no steps. It will not come to a recorded step if it has asked for nothing for twice
 * as long as it once took to get there, within these bounds. A check waits less.
 */
const STALL_MS = { run: { least: 500, most: 120_000 }, check: { least: 50, most: 5000 } };

interface Recorded {
  readonly key: string;
  readonly beganAt: number;
  readonly endedAt: number;
}

interface Parked {
  readonly key: string;
  readonly frame: Frame;
  readonly signal: AbortSignal;
  readonly release: (isInOrder: boolean) => void;
}

type Place = Pick<Parked, "frame" | "signal">;

export class ReplayOrder {
  /** The recorded results that the code has not been given, the next one last. */
  readonly #due: Recorded[];
  /** The recorded steps and nested runs that the code has not come to, each with the number of its start. */
  readonly #unreached = new Map<string, number>();
  /** Results that wait for their turn, by key and oldest first. */
  readonly #results = new Map<string, Parked>();
  /** New steps that wait for the replay. */
  readonly #held = new Set<Parked>();
  readonly #stallMs: (missed: readonly string[]) => number;
  /** How many of the body's steps, waits and nested runs have begun and not been given to it. */
  #open = 0;
  #given = 0;
  #lastEndedAt = 0;
  #isPassing = false;
  #stall: ReturnType<typeof setTimeout> | undefined;

  constructor(past: Past, { path, isCheck }: { path: string; isCheck: boolean }) {
    const all = past.lastSeq > 1 ? past.keysAt(path) : [];
    // Our own keys have a colon.
    const keys = all.filter((key) => !key.includes(":", path.length));
    for (const key of keys) {
      const beganAt = past.steps.get(key)?.startedAt ?? past.nested.get(key)?.seq;
      if (beganAt !== undefined && !past.obsolete.has(key)) this.#unreached.set(key, beganAt);
    }
    const released = all.reduce((last, key) => Math.max(last, releasedAt(past, key)), 0);
    for (const [key, beganAt] of this.#unreached) if (beganAt < released) this.#unreached.delete(key);
    this.#due = keys.flatMap((key) => recordedAt(past, key) ?? []).sort((a, b) => b.endedAt - a.endedAt);
    const { least, most } = isCheck ? STALL_MS.check : STALL_MS.run;
    this.#stallMs = (missed) =>
      Math.min(most, least + 2 * missed.reduce((longest, key) => Math.max(longest, past.timeToReach(key)), 0));
  }

  /** Whether other work of the body is under way. */
  get isCrowded(): boolean {
    return this.#open > 1;
  }

  /** Whether there are recorded steps that the code has not come to. */
  get isReplaying(): boolean {
    return this.#unreached.size > 0;
  }

  /** Begins `work` at once, and passes on how it ends when that is its turn. */
  async inTurn<T>(key: string, { frame, signal }: Place, work: () => Promise<T>): Promise<T> {
    const givenBefore = this.#given;
    this.#open++;
    this.#unreached.delete(key);
    try {
      const working = work();
      if (this.#held.size > 0 || this.#stall) this.#passSoon();
      return await working;
    } finally {
      const isAlone = this.#open === 1 && this.#given === givenBefore;
      if (isAlone && this.#followsDirectly(key)) this.#give(key);
      else {
        frame.enter();
        await new Promise((release) => (this.#results.set(key, { key, frame, signal, release }), this.#passSoon()));
        frame.leave();
      }
    }
  }

  /** Waits until the code has come to every recorded step. If it never does, this gives the key of one that it misses. */
  async untilReplayed(key: string, { frame, signal }: Place): Promise<string | undefined> {
    frame.enter();
    const isInOrder = await new Promise(
      (release) => (this.#held.add({ key, frame, signal, release }), this.#passSoon()),
    );
    frame.leave();
    return isInOrder ? undefined : this.#unreached.keys().next().value;
  }

  /** A person has said that the run may go on without the steps that it misses. */
  forgetUnreached(): void {
    this.#unreached.clear();
  }

  /** Whether the result is next, and was not beside the last one when it was recorded. */
  #followsDirectly(key: string): boolean {
    const next = this.#due.at(-1);
    return next === undefined || (next.key === key && next.beganAt > this.#lastEndedAt);
  }

  #give(key: string): void {
    if (this.#due.at(-1)?.key === key) this.#lastEndedAt = this.#due.pop()!.endedAt;
    this.#open--;
    this.#given++;
  }

  /** Each result gets a task of its own, so that all that follows from it has happened before the next. */
  #passSoon(): void {
    clearTimeout(this.#stall);
    this.#stall = undefined;
    if (this.#isPassing) return;
    this.#isPassing = true;
    (globalThis.setImmediate ?? setTimeout)(() => {
      this.#isPassing = false;
      this.#passOne();
    });
  }

  #passOne(): void {
    for (const each of this.#held) {
      if (this.#unreached.size > 0 && !isOver(each)) continue;
      this.#held.delete(each);
      each.release(true);
    }
    const [oldest] = this.#results.values();
    // A body that is ending comes to nothing more.
    if (oldest && isOver(oldest)) this.#skipUnasked();
    const next = this.#due.length > 0 ? this.#results.get(this.#due.at(-1)!.key) : oldest;
    if (next) {
      this.#results.delete(next.key);
      this.#give(next.key);
      next.release(true);
      if (this.#results.size + this.#held.size > 0) this.#passSoon();
    } else if (this.#open > 0 && this.#open === this.#results.size + this.#held.size) {
      const missed = this.#results.size > 0 ? this.#due.slice(-1).map(({ key }) => key) : [...this.#unreached.keys()];
      this.#stall = setTimeout(() => this.#onStall(), this.#stallMs(missed));
    }
  }

  #onStall(): void {
    if (this.#results.size > 0) this.#skipUnasked();
    else {
      for (const { release } of this.#held) release(false);
      this.#held.clear();
    }
    this.#passSoon();
  }

  #skipUnasked(): void {
    while (this.#due.length > 0 && !this.#results.has(this.#due.at(-1)!.key)) this.#due.pop();
  }
}

function isOver({ frame, signal }: Place): boolean {
  return frame.halt !== undefined || signal.aborted;
}

/** The id of the wait in which a person is asked whether a new step may run, though the code misses a recorded one. */
export function releaseOf(key: string): string {
  return `${key}:rerun-0`;
}

function releasedAt({ answers }: Past, key: string): number {
  const { decision, seq = 0 } = (key.endsWith(releaseOf("")) && answers.get(key)) || {};
  return typeof decision === "object" && decision.approved ? seq : 0;
}

function recordedAt(past: Past, key: string): Recorded | undefined {
  if (past.obsolete.has(key)) return undefined;
  const step = past.steps.get(key);
  const hasResult = step?.end?.type === "finished" || step?.end?.type === "failed";
  const nestedEnd = past.nestedEnds.get(key);
  const beganAt = step?.startedAt ?? past.waits.get(key)?.seq ?? past.nested.get(key)?.seq;
  const endedAt = hasResult
    ? step.endedAt
    : (past.answers.get(key)?.seq ?? (nestedEnd?.status === "done" ? nestedEnd.seq : undefined));
  return beganAt === undefined || endedAt === undefined ? undefined : { key, beganAt, endedAt };
}
