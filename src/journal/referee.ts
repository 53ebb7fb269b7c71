/**
 * Decides which of a race's waits ends next. They end one at a time, in the order in which their answers came, so the
 * first answer wins even if the run was away for several. While any branch works, the others wait in place.
 */

import type { Wait } from "../core/outcome.ts";
import { abandonable } from "../util/abort.ts";
import { enclosing } from "./past.ts";
import type { Scope } from "./scope.ts";

const POLL_MS = 100;

interface Waiter {
  readonly branch: string;
  /** When what it waits for came, if it has. */
  readonly readyAt: () => number | undefined;
  readonly release: () => void;
}

export class Referee {
  readonly #scope: Scope;
  /** The keys of the branches that have not ended or paused. */
  readonly #branches: Set<string>;
  readonly #waiters = new Set<Waiter>();
  #lookNow = (): void => {};
  /** The branch whose wait has ended last, and when. */
  #woken: { readonly branch: string; readonly at: number } | undefined;

  /** `scope` is that of the race. */
  constructor(scope: Scope, branches: readonly string[]) {
    this.#scope = scope;
    this.#branches = new Set(branches);
    for (const branch of branches) (scope.env.run.referees ??= new Map()).set(branch, this);
  }

  leave(branch: string): void {
    this.#branches.delete(branch);
    this.#scope.env.run.referees?.delete(branch);
    if (this.#isIdle) this.#lookNow();
  }

  /** Resolves once every branch has left. A store that fails aborts the branches, so this never rejects. */
  async watch(): Promise<void> {
    while (this.#branches.size > 0) {
      if (!this.#isIdle) await this.#nextLook();
      if (this.#waiters.size > 0) await this.#look().catch(() => this.#release(this.#waiters));
    }
  }

  async untilTurn(scope: Scope, { branch, readyAt }: Omit<Waiter, "release">): Promise<void> {
    let waiter!: Waiter;
    const turn = new Promise<void>((release) => this.#waiters.add((waiter = { branch, readyAt, release })));
    if (this.#isIdle) this.#lookNow();
    try {
      await abandonable(turn, scope.signal, 0);
    } catch (error) {
      this.#waiters.delete(waiter);
      scope.frame.interrupted = true;
      throw error;
    }
  }

  get #isIdle(): boolean {
    const waiting = new Set(Array.from(this.#waiters, ({ branch }) => branch));
    return [...this.#branches].every((branch) => waiting.has(branch));
  }

  #nextLook(): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, POLL_MS);
      this.#lookNow = (): void => (clearTimeout(timer), resolve());
    });
  }

  async #look(): Promise<void> {
    const scope = this.#scope;
    await scope.env.run.journal?.catchUp();
    // A race round this one may still have a branch that works.
    if (!this.#first() && this.#isIdle) await takeTurn(scope, scope.path, () => this.#first()?.at);
    const first = this.#first();
    if (first && !this.#isBehindWoken(first.at)) {
      this.#woken = { branch: first.waiter.branch, at: scope.env.run.clock.now() };
      this.#release([first.waiter]);
    }
    // Nothing has come for any of them, so each finds that it has to pause.
    if (!first && this.#isIdle) this.#release(this.#waiters);
  }

  /** An answer that was already there has come second, so it does not cut short the branch that the first has woken. */
  #isBehindWoken(answeredAt: number): boolean {
    const woken = this.#woken;
    if (!woken || answeredAt > woken.at || !this.#branches.has(woken.branch)) return false;
    return ![...this.#waiters].some(({ branch }) => branch === woken.branch);
  }

  #first(): { waiter: Waiter; at: number } | undefined {
    const ready = [...this.#waiters].map((waiter) => ({ waiter, at: waiter.readyAt() ?? Infinity }));
    return ready.filter(({ at }) => at < Infinity).sort((a, b) => a.at - b.at)[0];
  }

  #release(waiters: Iterable<Waiter>): void {
    for (const waiter of waiters) {
      this.#waiters.delete(waiter);
      waiter.release();
    }
  }
}

/** Inside a race, resolves when it is this wait's turn to end, or when the race has to pause. Elsewhere it gives nothing. */
export function turnInRace(scope: Scope, wait: Wait): Promise<void> | undefined {
  const { journal, clock } = scope.env.run;
  return takeTurn(scope, wait.id, () => {
    const answer = journal?.past.answers.get(wait.id) ?? journal?.lateAnswers.get(wait.id);
    const given = answer ?? (wait.kind === "signal" ? journal?.firstSignal(wait.name, wait.deadline) : undefined);
    if (given) return given.sentAt ?? given.at;
    return (wait.deadline ?? Infinity) <= clock.now() ? wait.deadline : undefined;
  });
}

function takeTurn(scope: Scope, key: string, readyAt: Waiter["readyAt"]): Promise<void> | undefined {
  const { referees } = scope.env.run;
  const branch = referees?.size ? enclosing(key).findLast((path) => referees.has(path)) : undefined;
  return branch === undefined ? undefined : referees?.get(branch)?.untilTurn(scope, { branch, readyAt });
}
