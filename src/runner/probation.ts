/**
 * Tries the runs that were under way at repeated deaths of a process one at a time, so that the next death counts
 * against its cause and not against all of them.
 */
import { onAbort } from "../util/abort.ts";

/**
 * How long a run that has seen this many deaths is left alone before the next is let in. The last try before a run
 * is set aside has no limit, so that no run is set aside for another's fault.
 */
const ALONE_MS: Readonly<Record<number, number>> = { 2: 500, 3: 4000, 4: Infinity };
/** The runs that one look at the store finds arrive within this time. */
const GATHER_MS = 50;

interface Suspect {
  readonly deaths: number;
  /** When it was last taken up. */
  readonly resumedAt: number;
}

export class Probation {
  readonly #waiting = new Map<() => void, Suspect>();
  #isOccupied = false;

  /** Resolves when the run may be tried, or the signal aborts. Call what it gives once the run has finished a step, or has ended. */
  async admit(suspect: Suspect, signal: AbortSignal): Promise<() => void> {
    const aloneMs = ALONE_MS[suspect.deaths];
    if (aloneMs === undefined) return () => {};
    let unsubscribe = (): void => {};
    const isAdmitted = await new Promise<boolean>((resolve) => {
      const admit = (): void => resolve(true);
      this.#waiting.set(admit, suspect);
      unsubscribe = onAbort(signal, () => this.#waiting.delete(admit) && resolve(false));
      setTimeout(() => this.#admitNext(), GATHER_MS);
    });
    unsubscribe();
    let isOver = !isAdmitted;
    const end = (): void => {
      if (isOver) return;
      isOver = true;
      clearTimeout(timer);
      this.#isOccupied = false;
      this.#admitNext();
    };
    const timer = isAdmitted && aloneMs < Infinity ? setTimeout(end, aloneMs) : undefined;
    return end;
  }

  /** The one that was taken up last before the death is its likeliest cause, and goes first. */
  #admitNext(): void {
    if (this.#isOccupied || this.#waiting.size === 0) return;
    const [admit] = [...this.#waiting].reduce((a, b) => (b[1].resumedAt >= a[1].resumedAt ? b : a));
    this.#waiting.delete(admit);
    this.#isOccupied = true;
    admit();
  }
}
