import { onAbort, sleep } from "../../util/abort.ts";

/** Decides when each request of one provider may leave. */
export class Limiter {
  readonly #maxConcurrent: number;
  readonly #perMinute: number;
  #active = 0;
  readonly #waiting = new Set<() => void>();
  /** When the last minute's requests left. */
  readonly #sentAt: number[] = [];
  #pausedUntil = 0;

  constructor(maxConcurrent = Infinity, perMinute = Infinity) {
    this.#maxConcurrent = maxConcurrent;
    this.#perMinute = perMinute;
  }

  /** Holds back every request, so that a hundred callers do not each find the rate limit for themselves. */
  pause(ms: number): void {
    this.#pausedUntil = Math.max(this.#pausedUntil, performance.now() + ms);
  }

  /** Waits for its turn, in order of arrival, and then sends. */
  async run<T>(signal: AbortSignal, send: () => Promise<T>): Promise<T> {
    if (this.#active < this.#maxConcurrent) this.#active++;
    else await this.#waitForPlace(signal);
    try {
      for (let ms = this.#delayMs(); ms > 0; ms = this.#delayMs()) await sleep(Math.ceil(ms), signal);
      if (this.#perMinute !== Infinity) this.#sentAt.push(performance.now());
      return await send();
    } finally {
      if (this.#waiting.size > 0) this.#waiting.values().next().value?.();
      else this.#active--;
    }
  }

  #waitForPlace(signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const admit = (): void => (this.#waiting.delete(admit), unsubscribe(), resolve());
      this.#waiting.add(admit);
      const unsubscribe = onAbort(signal, () => (this.#waiting.delete(admit), reject(signal.reason)));
    });
  }

  #delayMs(): number {
    if (this.#pausedUntil === 0 && this.#perMinute === Infinity) return 0;
    const now = performance.now();
    while (this.#sentAt.length > 0 && this.#sentAt[0]! <= now - 60_000) this.#sentAt.shift();
    const freeAt = this.#sentAt.length >= this.#perMinute ? this.#sentAt[0]! + 60_000 : 0;
    return Math.max(this.#pausedUntil, freeAt) - now;
  }
}
